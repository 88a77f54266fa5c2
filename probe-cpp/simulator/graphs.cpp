// Graphs, for the address space that their first allocation node reserves. None is ever launched.
#include "call.h"

namespace pinprobe::sim {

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
  const cu::Location where = params->poolProps.location;
  return SimulatedCall("cuGraphAddMemAllocNode", Needs::Init,
                       {addressOf(graph), params->bytesize, static_cast<uint64_t>(where.id)})
      .run([&](Machine& state) {
        if (!state.settings.pools) return cu::kNotSupported;
        const bool isOnDevice = params->poolProps.allocType == cu::kAllocationPinned &&
                                where.type == cu::kLocationDevice && state.hasDevice(where.id);
        if (!state.graphs.count(graph) || !isOnDevice || params->bytesize == 0) return cu::kInvalidValue;
        cu::Address& pool = state.graphPools[where.id];
        if (!pool) pool = state.space.reserve(2 * state.settings.gpuMemory);
        if (!pool || params->bytesize > 2 * state.settings.gpuMemory) return cu::kOutOfMemory;
        params->dptr = pool;
        *node = state.newHandle<cu::GraphNode>();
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
