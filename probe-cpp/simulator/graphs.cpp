// Graphs, for the address space that their first allocation node reserves. None is ever launched.
#include "call.h"

namespace pinprobe::sim {
namespace {

cu::Status addAllocationNode(Machine& state, cu::GraphNode* node, cu::Graph graph, cu::AllocNodeParams& params) {
  if (!state.settings.pools) return cu::kNotSupported;
  const cu::Location where = params.poolProps.location;
  const bool isOnDevice = params.poolProps.allocType == cu::kAllocationPinned && where.type == cu::kLocationDevice &&
                          state.hasDevice(where.id);
  if (!state.graphs.count(graph) || !isOnDevice) return cu::kInvalidValue;
  if (const cu::Status status = state.takeFromGraphPool(where.id, params.bytesize, &params.dptr)) return status;
  *node = state.newHandle<cu::GraphNode>();
  return cu::kSuccess;
}

}  // namespace

cu::Status Machine::takeFromGraphPool(cu::Device device, uint64_t size, cu::Address* address) {
  if (size == 0) return cu::kInvalidValue;
  cu::Address& pool = graphPools[device];
  if (!pool) pool = space.reserve(2 * settings.gpuMemory);
  if (!pool || size > 2 * settings.gpuMemory) return cu::kOutOfMemory;
  *address = pool;
  return cu::kSuccess;
}

PINPROBE_EXPORT cu::Status cuGraphCreate(cu::Graph* graph, unsigned flags) {
  Reported reported(Symbol::cuGraphCreate, graph, flags);
  return SimulatedCall("cuGraphCreate", Needs::Init, {flags}).run([&](Machine& state) {
    if (flags != 0) return cu::kInvalidValue;
    state.graphs.insert(*graph = state.newHandle<cu::Graph>());
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuGraphAddMemAllocNode(cu::GraphNode* node, cu::Graph graph,
                                                  const cu::GraphNode* dependencies, size_t count,
                                                  cu::AllocNodeParams* params) {
  Reported reported(Symbol::cuGraphAddMemAllocNode, node, graph, dependencies, count, params);
  return SimulatedCall("cuGraphAddMemAllocNode", Needs::Init,
                       {addressOf(graph), params->bytesize, static_cast<uint64_t>(params->poolProps.location.id)})
      .run([&](Machine& state) { return addAllocationNode(state, node, graph, *params); });
}

PINPROBE_EXPORT cu::Status cuGraphAddNode_v2(cu::GraphNode* node, cu::Graph graph, const cu::GraphNode* dependencies,
                                             const cu::EdgeData* edges, size_t count, cu::NodeParams* params) {
  Reported reported(Symbol::cuGraphAddNode_v2, node, graph, dependencies, edges, count, params);
  return SimulatedCall("cuGraphAddNode", Needs::Init, {addressOf(graph)}).run([&](Machine& state) {
    if (params->type == cu::kNodeAllocation) return addAllocationNode(state, node, graph, params->alloc);
    if (params->type != cu::kNodeEmpty) return cu::kNotSupported;
    *node = state.newHandle<cu::GraphNode>();
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuStreamBeginCapture_v2(cu::Stream stream, int mode) {
  Reported reported(Symbol::cuStreamBeginCapture_v2, stream, mode);
  return SimulatedCall("cuStreamBeginCapture", Needs::Context, {addressOf(stream)}).run([&](Machine& state) {
    return state.streams.count(stream) && state.capturing.insert(stream).second ? cu::kSuccess : cu::kInvalidValue;
  });
}

PINPROBE_EXPORT cu::Status cuStreamEndCapture(cu::Stream stream, cu::Graph* graph) {
  Reported reported(Symbol::cuStreamEndCapture, stream, graph);
  return SimulatedCall("cuStreamEndCapture", Needs::Context, {addressOf(stream)}).run([&](Machine& state) {
    if (!state.capturing.erase(stream)) return cu::kInvalidValue;
    state.graphs.insert(*graph = state.newHandle<cu::Graph>());
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuGraphDestroy(cu::Graph graph) {
  Reported reported(Symbol::cuGraphDestroy, graph);
  return SimulatedCall("cuGraphDestroy", Needs::Init, {addressOf(graph)}).run([&](Machine& state) {
    return state.graphs.erase(graph) ? cu::kSuccess : cu::kInvalidValue;
  });
}

}  // namespace pinprobe::sim
