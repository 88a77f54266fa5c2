#include "calls.h"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <set>

#include "array_size.h"
#include "parameters.h"

namespace pinprobe::tracer {
namespace {

using namespace parameters;
using ledger::Memory;

// Stands for stream 0 until it is known which default stream that means.
constexpr uint64_t kDefaultStream = UINT64_MAX;

void setArguments(Decoded& call, std::initializer_list<uint64_t> arguments) {
  std::copy(arguments.begin(), arguments.end(), call.entry.arguments);
  call.entry.argumentCount = static_cast<uint16_t>(arguments.size());
}

uint64_t widen(int value) { return static_cast<uint64_t>(value); }

uint64_t onStream(Decoded& call, uint64_t stream) { return call.stream = stream ? stream : kDefaultStream; }

// Pinned host memory is the type PINNED at a host location, and nothing else.
Memory memoryAt(int allocationType, cu::Location where) {
  if (allocationType == cu::kAllocationManaged) return Memory::Managed;
  const bool onHost =
      where.type == cu::kLocationHost || where.type == cu::kLocationNuma || where.type == cu::kLocationOwnNuma;
  return onHost && allocationType == cu::kAllocationPinned ? Memory::Pinned : Memory::Gpu;
}

void askFor(Decoded& call, const uint64_t* made, uint64_t size, std::optional<Memory> memory) {
  call.made = made;
  call.entry.bytes = size;
  call.memory = memory;
  setArguments(call, {size});
}

void pin(const AllocateFlagged& given, Decoded& call) {
  askFor(call, given.made, given.size, Memory::Pinned);
  setArguments(call, {given.size, given.flags});
  call.size = &given.size;
  call.effect = Effect::Pin;
}

void pinPlainly(const Allocate& given, Decoded& call) {
  pin({given.made, given.size, 0}, call);
  call.size = &given.size;
}

void registerRange(const Register& given, Decoded& call) {
  askFor(call, nullptr, given.size, Memory::Pinned);
  setArguments(call, {given.handle, 0, given.size, given.flags});
  call.handle = given.handle;
  call.start = &given.handle;
  call.size = &given.size;
  call.effect = Effect::Pin;
}

void takeHandle(const Handle& given, Decoded& call) { setArguments(call, {call.handle = given.handle}); }

template <Effect effect>
void release(const Handle& given, Decoded& call) {
  takeHandle(given, call);
  call.effect = effect;
}

void unregisterRange(const Handle& given, Decoded& call) {
  release<Effect::Unpin>(given, call);
  setArguments(call, {given.handle, 0});
}

template <Memory memory>
void allocate(const Allocate& given, Decoded& call) {
  askFor(call, given.made, given.size, memory);
  call.effect = Effect::Allocate;
}

void allocateRows(const AllocatePitch& given, Decoded& call) {
  allocate<Memory::Gpu>({given.made, given.width * given.height}, call);
  call.pitch = given.pitch;
  call.length = given.height;
}

void createMipmap(const CreateMipmap& given, Decoded& call) {
  if (!given.shape) return;
  askFor(call, given.made, measureArray(*given.shape, given.levels), Memory::Gpu);
  call.effect = Effect::CreateArray;
}

void createArray(const CreateArray& given, Decoded& call) { createMipmap({given.made, given.shape, 1}, call); }

void createFlatArray(const CreateFlatArray& given, Decoded& call) {
  if (!given.shape) return;
  const ArrayShape shape{given.shape->width, given.shape->height, 0, given.shape->format, given.shape->channels, 0};
  createArray({given.made, &shape}, call);
}

void reserveRange(const Allocate& given, Decoded& call) {
  askFor(call, given.made, given.size, std::nullopt);
  call.effect = Effect::ReserveRange;
}

void freeRange(const HandleAndSize& given, Decoded& call) {
  release<Effect::FreeRange>({given.handle}, call);
  call.length = given.size;
}

void addAllocationNode(const AddAllocNode& given, Decoded& call) {
  if (!given.params) return;
  const int device = given.params->poolProps.location.id;
  askFor(call, reinterpret_cast<const uint64_t*>(&given.params->dptr), given.params->bytesize, Memory::Gpu);
  call.device = device;
  call.effect = Effect::AddToGraph;
  setArguments(call, {given.graph, given.params->bytesize, widen(device)});
  call.reserver = evidence::Reserver{evidence::Reserver::GraphPool, device, 0};
}

void addFreeNode(const AddFreeNode& given, Decoded& call) { release<Effect::Free>({given.address}, call); }

template <typename Parameters>
void addNode(const Parameters& given, Decoded& call) {
  static const journal::ApiName step = journal::apiName("cuGraphAddMemAllocNode");
  if (given.params && given.params->type == kFreeNode) return release<Effect::Free>({given.params->freedAddress}, call);
  if (!given.params || given.params->type != kAllocationNode) {
    call.effect = Effect::OtherNode;
    return;
  }
  call.entry.api = &step;
  addAllocationNode({nullptr, given.graph, nullptr, 0, &given.params->alloc}, call);
}

template <Effect effect>
void capture(const Handle& given, Decoded& call) {
  setArguments(call, {onStream(call, given.handle)});
  call.effect = effect;
}

void setPool(const void*, Decoded& call) { call.effect = Effect::SetPool; }

void createPhysical(const CreatePhysical& given, Decoded& call) {
  if (!given.props) return;
  const cu::Location location = given.props->location;
  askFor(call, given.made, given.size, memoryAt(given.props->type, location));
  setArguments(call, {given.size, widen(location.type), widen(location.id)});
  call.size = &given.size;
  if (location.type == cu::kLocationDevice) call.device = location.id;
  call.effect = Effect::CreatePhysical;
}

void retainPhysical(const RetainHandle& given, Decoded& call) {
  call.made = given.made;
  call.address = given.address;
  call.effect = Effect::RetainPhysical;
}

void mapPhysical(const Map& given, Decoded& call) {
  call.address = given.address;
  call.length = given.size;
  call.handle = given.handle;
  call.effect = Effect::Map;
}

void unmapPhysical(const HandleAndSize& given, Decoded& call) {
  call.address = given.handle;
  call.length = given.size;
  call.effect = Effect::Unmap;
}

void allocateAsync(const AllocateAsync& given, Decoded& call) {
  askFor(call, given.made, given.size, Memory::Gpu);
  setArguments(call, {given.size, onStream(call, given.stream)});
  call.effect = Effect::OnStream;
}

void allocateFromPool(const AllocateFromPool& given, Decoded& call) {
  askFor(call, given.made, given.size, std::nullopt);
  setArguments(call, {given.size, call.handle = given.pool, onStream(call, given.stream)});
  call.size = &given.size;
  call.effect = Effect::FromPool;
}

void freeAsync(const FreeAsync& given, Decoded& call) {
  setArguments(call, {call.handle = given.handle, onStream(call, given.stream)});
  call.effect = Effect::FreeAsync;
}

void lookUpPool(Decoded& call, const uint64_t* made, int allocationType, cu::Location location) {
  setArguments(call, {widen(location.type), widen(location.id)});
  call.made = made;
  call.memory = memoryAt(allocationType, location);
  if (location.type == cu::kLocationDevice) call.device = location.id;
  call.poolCap = 0;
  if (call.memory != Memory::Managed) call.reserver = evidence::Reserver::defaultAt(location);
  call.effect = Effect::FindPool;
}

void findPool(const PoolAt& given, Decoded& call) {
  if (given.location) lookUpPool(call, given.made, given.type, *given.location);
}

void findDevicePool(const OnDevice& given, Decoded& call) {
  lookUpPool(call, given.made, cu::kAllocationPinned, {cu::kLocationDevice, given.device});
  setArguments(call, {widen(given.device)});
}

void createPool(const CreatePool& given, Decoded& call) {
  if (!given.props) return;
  const cu::Location location = given.props->location;
  lookUpPool(call, given.made, given.props->allocType, location);
  setArguments(call, {widen(location.type), widen(location.id), given.props->maxSize});
  call.poolCap = given.props->maxSize;
  call.reserver = evidence::Reserver::created(call.memory == Memory::Pinned, *call.poolCap);
  call.effect = Effect::CreatePool;
}

// A plan's step names one device, so this records the first of the list.
void setAccess(const SetAccess& given, Decoded& call) {
  if (!given.list || given.count == 0) return;
  setArguments(call, {given.pool, widen(given.list->location.id), widen(given.list->flags)});
}

bool holdsSize(int attribute) { return attribute >= cu::kPoolReleaseThreshold && attribute <= cu::kPoolUsedHigh; }

void setAttribute(const PoolAttribute& given, Decoded& call) {
  if (!given.value) return;
  const uint64_t value = holdsSize(given.attribute) ? *static_cast<const uint64_t*>(given.value)
                                                    : widen(*static_cast<const int*>(given.value));
  setArguments(call, {given.pool, widen(given.attribute), value});
}

void getAttribute(const PoolAttribute& given, Decoded& call) {
  setArguments(call, {given.pool, widen(given.attribute)});
  if (holdsSize(given.attribute)) call.made = static_cast<const uint64_t*>(given.value);
}

void trim(const HandleAndSize& given, Decoded& call) { setArguments(call, {given.handle, given.size}); }

void retainContext(const OnDevice& given, Decoded& call) {
  call.made = given.made;
  call.device = given.device;
  setArguments(call, {widen(given.device)});
}

void releaseContext(const OfDevice& given, Decoded& call) { setArguments(call, {widen(given.device)}); }

void createStream(const CreateStream& given, Decoded& call) {
  call.made = given.made;
  setArguments(call, {given.flags});
}

void synchronizeStream(const Handle& given, Decoded& call) {
  setArguments(call, {onStream(call, given.handle)});
  call.effect = Effect::Synchronize;
}

void synchronizeContext(const void*, Decoded& call) { call.effect = Effect::Synchronize; }

template <typename Parameters, void (*decode)(const Parameters&, Decoded&)>
void decodeAs(const void* parameters, Decoded& call) {
  if (parameters) decode(*static_cast<const Parameters*>(parameters), call);
}

struct Known {
  std::string_view symbol;
  Decoder decoder;
  std::string_view step = {};  // where the plan has another name for it
};

// By exact version: the first versions of some of these have 32-bit parameters.
constexpr Known kKnown[] = {
    {"cuMemHostAlloc", decodeAs<AllocateFlagged, pin>},
    {"cuMemAllocHost_v2", decodeAs<Allocate, pinPlainly>, "cuMemHostAlloc"},
    {"cuMemFreeHost", decodeAs<Handle, release<Effect::Unpin>>},
    {"cuMemHostRegister", decodeAs<Register, registerRange>},
    {"cuMemHostRegister_v2", decodeAs<Register, registerRange>},
    {"cuMemHostUnregister", decodeAs<Handle, unregisterRange>},
    {"cuMemAlloc_v2", decodeAs<Allocate, allocate<Memory::Gpu>>},
    {"cuMemAllocPitch_v2", decodeAs<AllocatePitch, allocateRows>},
    {"cuMemAllocManaged", decodeAs<Allocate, allocate<Memory::Managed>>},
    {"cuArrayCreate_v2", decodeAs<CreateFlatArray, createFlatArray>},
    {"cuArray3DCreate_v2", decodeAs<CreateArray, createArray>},
    {"cuMipmappedArrayCreate", decodeAs<CreateMipmap, createMipmap>},
    {"cuArrayDestroy", decodeAs<Handle, release<Effect::Free>>},
    {"cuMipmappedArrayDestroy", decodeAs<Handle, release<Effect::Free>>},
    {"cuMemFree_v2", decodeAs<Handle, release<Effect::Free>>},
    {"cuMemAddressReserve", decodeAs<Allocate, reserveRange>},
    {"cuMemAddressFree", decodeAs<HandleAndSize, freeRange>},
    {"cuMemCreate", decodeAs<CreatePhysical, createPhysical>},
    {"cuMemRelease", decodeAs<Handle, release<Effect::ReleasePhysical>>},
    {"cuMemRetainAllocationHandle", decodeAs<RetainHandle, retainPhysical>},
    {"cuMemMap", decodeAs<Map, mapPhysical>},
    {"cuMemUnmap", decodeAs<HandleAndSize, unmapPhysical>},
    {"cuMemAllocAsync", decodeAs<AllocateAsync, allocateAsync>},
    {"cuMemAllocFromPoolAsync", decodeAs<AllocateFromPool, allocateFromPool>},
    {"cuMemFreeAsync", decodeAs<FreeAsync, freeAsync>},
    {"cuMemPoolCreate", decodeAs<CreatePool, createPool>},
    {"cuMemPoolDestroy", decodeAs<Handle, release<Effect::DestroyPool>>},
    {"cuMemGetDefaultMemPool", decodeAs<PoolAt, findPool>},
    {"cuMemGetMemPool", decodeAs<PoolAt, findPool>, "cuMemGetDefaultMemPool"},
    {"cuDeviceGetDefaultMemPool", decodeAs<OnDevice, findDevicePool>},
    {"cuDeviceGetMemPool", decodeAs<OnDevice, findDevicePool>, "cuDeviceGetDefaultMemPool"},
    {"cuDeviceSetMemPool", setPool},
    {"cuMemSetMemPool", setPool},
    {"cuGraphAddMemAllocNode", decodeAs<AddAllocNode, addAllocationNode>},
    {"cuGraphAddMemFreeNode", decodeAs<AddFreeNode, addFreeNode>},
    {"cuGraphAddNode", decodeAs<AddNode, addNode<AddNode>>},
    {"cuGraphAddNode_v2", decodeAs<AddNodeWithEdges, addNode<AddNodeWithEdges>>},
    {"cuStreamBeginCapture_v2", decodeAs<Handle, capture<Effect::BeginCapture>>},
    {"cuStreamBeginCaptureToGraph", decodeAs<Handle, capture<Effect::BeginCapture>>},
    {"cuStreamEndCapture", decodeAs<Handle, capture<Effect::EndCapture>>},
    {"cuMemPoolSetAccess", decodeAs<SetAccess, setAccess>},
    {"cuMemPoolSetAttribute", decodeAs<PoolAttribute, setAttribute>},
    {"cuMemPoolGetAttribute", decodeAs<PoolAttribute, getAttribute>},
    {"cuMemPoolTrimTo", decodeAs<HandleAndSize, trim>},
    {"cuDevicePrimaryCtxRetain", decodeAs<OnDevice, retainContext>},
    {"cuDevicePrimaryCtxRelease", decodeAs<OfDevice, releaseContext>},
    {"cuDevicePrimaryCtxRelease_v2", decodeAs<OfDevice, releaseContext>},
    {"cuStreamCreate", decodeAs<CreateStream, createStream>},
    {"cuStreamCreateWithPriority", decodeAs<CreateStream, createStream>, "cuStreamCreate"},
    {"cuStreamDestroy_v2", decodeAs<Handle, takeHandle>},
    {"cuStreamSynchronize", decodeAs<Handle, synchronizeStream>},
    {"cuCtxSynchronize", synchronizeContext},
    {"cuCtxSynchronize_v2", synchronizeContext},
};

// The other calls that take or give back much memory, in any version. Only their names and statuses are recorded.
constexpr std::string_view kNamedOnly[] = {"cuMemAlloc",
                                           "cuMemAllocHost",
                                           "cuMemAllocPitch",
                                           "cuMemFree",
                                           "cuMemMapArrayAsync",
                                           "cuMemSetAccess",
                                           "cuMemImportFromShareableHandle",
                                           "cuMemPoolImportFromShareableHandle",
                                           "cuMemPoolImportPointer",
                                           "cuArrayCreate",
                                           "cuArray3DCreate",
                                           "cuIpcOpenMemHandle",
                                           "cuIpcCloseMemHandle",
                                           "cuCtxCreate",
                                           "cuCtxDestroy",
                                           "cuCtxSetLimit",
                                           "cuDevicePrimaryCtxReset",
                                           "cuGraphInstantiate",
                                           "cuGraphInstantiateWithFlags",
                                           "cuGraphInstantiateWithParams",
                                           "cuModuleLoad",
                                           "cuModuleLoadData",
                                           "cuModuleLoadDataEx",
                                           "cuModuleLoadFatBinary"};

Ends findEnds(std::string_view name) {
  if (name == "cuCtxDestroy") return Ends::GivenContext;
  if (name == "cuDevicePrimaryCtxReset") return Ends::PrimaryContext;
  return name == "cuDevicePrimaryCtxRelease" ? Ends::PrimaryContextIfLast : Ends::Nothing;
}

}  // namespace

CallType describeSymbol(std::string_view symbol) {
  const size_t variant = std::min(symbol.find("_ptsz"), symbol.find("_ptds"));
  const std::string_view versioned = symbol.substr(0, variant), name = symbol.substr(0, symbol.find('_'));
  const auto known =
      std::find_if(std::begin(kKnown), std::end(kKnown), [&](const Known& each) { return each.symbol == versioned; });
  const bool isKnown = known != std::end(kKnown);
  const Decoder decoder = isKnown ? known->decoder : nullptr;
  return {journal::apiName(isKnown && !known->step.empty() ? known->step : name),
          decoder,
          variant != std::string_view::npos,
          isKnown || std::count(std::begin(kNamedOnly), std::end(kNamedOnly), name) > 0,
          decoder == decodeAs<Handle, synchronizeStream> || decoder == synchronizeContext,
          findEnds(name)};
}

std::vector<std::string> listMemorySymbols() {
  std::set<std::string> symbols;
  const auto addWithVariant = [&](const std::string& symbol) { symbols.insert({symbol, symbol + "_ptsz"}); };
  for (const Known& known : kKnown) addWithVariant(std::string(known.symbol));
  for (const std::string_view name : kNamedOnly) {
    for (const char* version : {"", "_v2", "_v3", "_v4", "_v5"}) addWithVariant(std::string(name) + version);
  }
  return {symbols.begin(), symbols.end()};
}

Decoded CallType::decode(const void* parameters) const {
  Decoded call;
  call.entry.api = &api;
  if (decoder) decoder(parameters, call);
  if (call.stream == kDefaultStream) {
    // The stream is the last argument of every step that has one.
    call.stream = perThread ? cu::kStreamPerThread : cu::kStreamLegacy;
    call.entry.arguments[call.entry.argumentCount - 1] = call.stream;
  }
  return call;
}

}  // namespace pinprobe::tracer
