// Takes the memory calls by putting our own functions into the driver's call slots. Only data is written: redirecting
// the call instruction itself crashed real programs. Our functions run outside the driver, so they may call it.
#include <array>
#include <set>
#include <utility>

#include "../os/hot.h"
#include "call_slot.h"
#include "hooks.h"

namespace pinprobe::tracer {
namespace {

#if defined(__linux__) && defined(__x86_64__)
constexpr bool kSystemHasSlots = true;
#else
constexpr bool kSystemHasSlots = false;
#endif

// No memory call has more than six arguments in registers, and only cuIpcOpenMemHandle has any on the stack: 64 bytes.
struct StackArguments {
  uint64_t words[8];
};
using SlotFunction = cu::Status(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, StackArguments);

struct Hook {
  CallType type;
  void** slot;
  SlotFunction* original;
};
constexpr size_t kMostHooks = 160;
Hook hooks[kMostHooks];
size_t hookCount = 0;

struct Queries {
  cu::Status (*getContext)(cu::Context*);
  cu::Status (*getDevice)(cu::Device*);
  cu::Status (*getPointerAttribute)(void*, int, cu::Address);
  cu::Status (*getPrimaryState)(cu::Device, unsigned*, int*);
  cu::Status (*retainPrimary)(cu::Context*, cu::Device);
  cu::Status (*releasePrimary)(cu::Device);
} queries;

class DriverSite final : public CallSite {
 public:
  cu::Context context() const override {
    cu::Context context = nullptr;
    queries.getContext(&context);
    return context;
  }
  std::optional<cu::Device> device() const override {
    cu::Device device = 0;
    return context() && queries.getDevice(&device) == cu::kSuccess ? std::optional(device) : std::nullopt;
  }
  std::optional<ledger::Memory> memoryAt(uint64_t address) const override {
    unsigned isManaged = 0, type = 0;
    if (queries.getPointerAttribute(&isManaged, cu::kPointerIsManaged, address) != cu::kSuccess ||
        queries.getPointerAttribute(&type, cu::kPointerMemoryType, address) != cu::kSuccess) {
      return std::nullopt;
    }
    if (isManaged) return ledger::Memory::Managed;
    return type == cu::kMemoryOnHost ? ledger::Memory::Pinned : ledger::Memory::Gpu;
  }
};

bool isPrimaryActive(cu::Device device) {
  unsigned flags = 0;
  int isActive = 0;
  return queries.getPrimaryState(device, &flags, &isActive) == cu::kSuccess && isActive;
}

// The context that this call may end. Retaining one that is active already changes nothing.
cu::Context findContextAtRisk(Ends ends, uint64_t firstArgument) {
  if (ends == Ends::GivenContext) return reinterpret_cast<cu::Context>(static_cast<uintptr_t>(firstArgument));
  const auto device = static_cast<cu::Device>(firstArgument);
  cu::Context context = nullptr;
  if (isPrimaryActive(device) && queries.retainPrimary(&context, device) == cu::kSuccess)
    queries.releasePrimary(device);
  return context;
}

// While takeSlots checks that a hook fires.
thread_local bool* firedInCheck = nullptr;

[[maybe_unused]] PINPROBE_HOT cu::Status passOn(const Hook& hook, const std::array<uint64_t, 6>& arguments,
                                                const StackArguments& onStack) {
  if (firedInCheck) {
    *firedInCheck = true;
    return cu::kSuccess;
  }
  const uint64_t first = arguments[0];
  const DriverSite site;
  cu::Context atRisk = nullptr;
  if (hook.type.ends != Ends::Nothing) withTrace([&](Trace&) { atRisk = findContextAtRisk(hook.type.ends, first); });
  const CallInFlight flight = enterCall(hook.type, arguments.data(), site);
  const cu::Status status = flight.isRefused ? cu::kOutOfMemory
                                             : hook.original(first, arguments[1], arguments[2], arguments[3],
                                                             arguments[4], arguments[5], onStack);
  if (atRisk && status == cu::kSuccess) {
    withTrace([&](Trace& trace) {
      const bool isStillThere =
          hook.type.ends == Ends::PrimaryContextIfLast && isPrimaryActive(static_cast<cu::Device>(first));
      if (!isStillThere) trace.endContext(atRisk, flight.sequence);
    });
  }
  exitCall(hook.type, arguments.data(), flight, status, site);
  return status;
}

template <size_t index>
cu::Status hookedCall(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, StackArguments onStack) {
  return passOn(hooks[index], {a, b, c, d, e, f}, onStack);
}

template <size_t... indexes>
constexpr std::array<SlotFunction*, kMostHooks> listHookedCalls(std::index_sequence<indexes...>) {
  return {hookedCall<indexes>...};
}
constexpr auto kHookedCalls = listHookedCalls(std::make_index_sequence < kSystemHasSlots ? kMostHooks : 0 > ());

std::atomic<SlotFunction*>& slotOf(const Hook& hook) {
  return *reinterpret_cast<std::atomic<SlotFunction*>*>(hook.slot);
}

template <typename Function>
bool bindQuery(void* driver, const char* name, Function*& function) {
  return (function = findFunction<Function>(driver, name)) != nullptr;
}

// The CUDA runtime asks the driver for its functions. Where the library is a front for another, as under WSL, it may
// be given ones that never pass through these slots.
bool isHandedOutAsExported(void* driver, const char* name) {
  const auto lookUp = findFunction<cu::Status(const char*, void**, int, uint64_t)>(driver, "cuGetProcAddress");
  void* handedOut = nullptr;
  return !lookUp || (lookUp(name, &handedOut, 12000, 0) == cu::kSuccess && handedOut == os::findSymbol(driver, name));
}

std::string findSlots(void* driver, size_t& count) {
  std::set<void**> slots;
  for (const std::string& symbol : listMemorySymbols()) {
    const void* const function = os::findSymbol(driver, symbol.c_str());
    if (!function) continue;
    void** const slot = findCallSlot(function);
    if (!slot || !os::isWritableData(slot) || !slots.insert(slot).second || count == kMostHooks) {
      return "the driver's " + symbol + " has a shape that pinprobe does not know";
    }
    hooks[count++] = {describeSymbol(symbol), slot, reinterpret_cast<SlotFunction*>(*slot)};
  }
  return "";
}

}  // namespace

std::string takeSlots(void* driver) {
  if (!kSystemHasSlots) return "the driver's call slots are known only on Linux x86-64";
  if (os::isWsl()) return "the driver's call slots are not known under WSL";
  cu::Status (*freeHost)(void*) = nullptr;
  if (!bindQuery(driver, "cuMemFreeHost", freeHost) || !bindQuery(driver, "cuCtxGetCurrent", queries.getContext) ||
      !bindQuery(driver, "cuCtxGetDevice", queries.getDevice) ||
      !bindQuery(driver, "cuPointerGetAttribute", queries.getPointerAttribute) ||
      !bindQuery(driver, "cuDevicePrimaryCtxGetState", queries.getPrimaryState) ||
      !bindQuery(driver, "cuDevicePrimaryCtxRetain", queries.retainPrimary) ||
      !bindQuery(driver, "cuDevicePrimaryCtxRelease_v2", queries.releasePrimary)) {
    return "the driver lacks a function that the tracer needs";
  }
  size_t count = 0;
  if (const std::string problem = findSlots(driver, count); !problem.empty()) return problem;
  if (!isHandedOutAsExported(driver, "cuMemHostAlloc")) return "the driver hands out other functions than it exports";

  for (size_t index = 0; index < count; ++index) slotOf(hooks[index]) = kHookedCalls[index];
  // Should the hook not fire, freeing a null pointer does no harm.
  bool hasFired = false;
  firedInCheck = &hasFired;
  freeHost(nullptr);
  firedInCheck = nullptr;
  if (hasFired) {
    hookCount = count;
    return "";
  }
  for (size_t index = 0; index < count; ++index) slotOf(hooks[index]) = hooks[index].original;
  return "the driver's calls do not pass through its call slots";
}

bool areSlotsIntact() {
  for (size_t index = 0; index < hookCount; ++index) {
    if (slotOf(hooks[index]) != kHookedCalls[index]) return false;
  }
  return true;
}

}  // namespace pinprobe::tracer
