#include "blocks.h"

#include "../os/hot.h"
#include "trace.h"

namespace pinprobe::tracer {
namespace {

thread_local const char* requestingCache = nullptr;

}  // namespace

void setRequestingCache(const char* cache) { requestingCache = cache; }

const char* findRequestingCache() { return requestingCache; }

void noteCache(const char* cache, std::string_view problem) {
  withTrace([&](Trace& trace) { trace.account.noteCache(cache, problem); });
}

PINPROBE_HOT void takeBlock(const char* cache, Extent block, uint64_t askedBytes) {
  withTrace([&](Trace& trace) { trace.account.takeBlock(cache, block, askedBytes); });
}

PINPROBE_HOT void returnBlock(uint64_t address) {
  withTrace([&](Trace& trace) { trace.account.returnBlock(address); });
}

void noteIdleBuffer(const char* cache, uint64_t address) {
  withTrace([&](Trace& trace) { trace.account.giveToCache(cache, address); });
}

std::optional<std::vector<HeldBlock>> listInUse(ledger::Memory memory) {
  Trace* const trace = ownTrace;
  // The ledger loses nothing when this fails, so withTrace must not count it as a dropped record.
  try {
    if (trace) return trace->account.listInUse(memory);
  } catch (const std::bad_alloc&) {
  }
  return std::nullopt;
}

void recordKeepers(ledger::Memory memory, std::string_view json) {
  const ledger::Type type = memory == ledger::Memory::Pinned ? ledger::Type::Keepers : ledger::Type::GpuKeepers;
  withTrace([&](Trace& trace) { trace.account.recordObservation(type, json); });
}

}  // namespace pinprobe::tracer
