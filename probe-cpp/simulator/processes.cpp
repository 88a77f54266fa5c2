// What reaches across processes: IPC handles and checkpoints.
#include <cstring>

#include "call.h"

namespace pinprobe::sim {
namespace {

struct Export {
  uint32_t owner;
  uint64_t serial;
  uint64_t size;

  std::string name() const { return "ipc" + std::to_string(serial); }
};

}  // namespace

// The importer sees the buffer as it was when the handle was made.
PINPROBE_EXPORT cu::Status cuIpcGetMemHandle(cu::IpcHandle* handle, cu::Address address) {
  Reported reported(Symbol::cuIpcGetMemHandle, handle, address);
  return SimulatedCall("cuIpcGetMemHandle", Needs::Context).run([&](Machine& state) {
    const auto found = state.allocations.find(address);
    if (found == state.allocations.end() || found->second.kind != Kind::OnDevice) return cu::kInvalidValue;
    const Export exported{system::processId(), ++state.handlesMade, found->second.size};
    void* const shared = system::createShared(exported.name(), exported.size);
    if (!shared) return cu::kOutOfMemory;
    std::memcpy(shared, pointerTo(address), exported.size);
    std::memcpy(handle, &exported, sizeof exported);
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuIpcOpenMemHandle_v2(cu::Address* address, cu::IpcHandle handle, unsigned flags) {
  Reported reported(Symbol::cuIpcOpenMemHandle_v2, address, handle, flags);
  return SimulatedCall("cuIpcOpenMemHandle", Needs::Context, {flags}).run([&](Machine& state) {
    Export exported;
    std::memcpy(&exported, &handle, sizeof exported);
    if (exported.owner == system::processId()) return cu::kInvalidContext;
    void* const shared = exported.owner ? system::openShared(exported.owner, exported.name(), exported.size) : nullptr;
    if (!shared) return cu::kInvalidValue;
    state.allocations[*address = addressOf(shared)] = {Kind::Imported, exported.size};
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuIpcCloseMemHandle(cu::Address address) {
  Reported reported(Symbol::cuIpcCloseMemHandle, address);
  return SimulatedCall("cuIpcCloseMemHandle", Needs::Context).run([&](Machine& state) {
    return state.free(address, Kind::Imported) ? cu::kSuccess : cu::kInvalidValue;
  });
}

#ifndef PINPROBE_SIM_WITHOUT_NEW_SYMBOLS
namespace {

template <typename Body>
cu::Status withProcess(SimulatedCall&& call, int pid, Body body) {
  return call.run([&](Machine&) {
    const auto id = static_cast<uint32_t>(pid);
    if (pid <= 0 || !system::processExists(id)) return cu::kOperatingSystem;
    auto* const target = static_cast<SharedState*>(system::openShared(id, "state", sizeof(SharedState)));
    if (!target) return cu::kNotInitialized;
    const cu::Status status = body(*target, call);
    system::closeShared(target, sizeof(SharedState));
    return status;
  });
}

cu::Status changeState(const char* api, int pid, int from, int to) {
  return withProcess({api, Needs::Nothing}, pid, [&](SharedState& target, SimulatedCall& call) {
    if (target.state != from) return cu::kIllegalState;
    if (!call.corrupt) target.state = to;
    return cu::kSuccess;
  });
}

}  // namespace

PINPROBE_EXPORT cu::Status cuCheckpointProcessGetState(int pid, int* state) {
  Reported reported(Symbol::cuCheckpointProcessGetState, pid, state);
  return withProcess({"cuCheckpointProcessGetState", Needs::Nothing}, pid, [&](SharedState& target, SimulatedCall&) {
    *state = target.state;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuCheckpointProcessLock(int pid, cu::LockArgs* arguments) {
  Reported reported(Symbol::cuCheckpointProcessLock, pid, arguments);
  return changeState("cuCheckpointProcessLock", pid, cu::kProcessRunning, cu::kProcessLocked);
}

PINPROBE_EXPORT cu::Status cuCheckpointProcessCheckpoint(int pid, cu::ReservedArgs* arguments) {
  Reported reported(Symbol::cuCheckpointProcessCheckpoint, pid, arguments);
  return changeState("cuCheckpointProcessCheckpoint", pid, cu::kProcessLocked, cu::kProcessCheckpointed);
}

PINPROBE_EXPORT cu::Status cuCheckpointProcessRestore(int pid, cu::RestoreArgs* arguments) {
  Reported reported(Symbol::cuCheckpointProcessRestore, pid, arguments);
  const unsigned pairs = arguments ? arguments->gpuPairsCount : 0;
  return withProcess(
      {"cuCheckpointProcessRestore", Needs::Nothing, {pairs}}, pid, [&](SharedState& target, SimulatedCall& call) {
        if (target.state != cu::kProcessCheckpointed) return cu::kIllegalState;
        const auto gpus = static_cast<int>(machine().visible.size());
        if (pairs != 0 && pairs != static_cast<unsigned>(gpus)) return cu::kInvalidValue;
        if (pairs != 0)
          target.gpuShift += arguments->gpuPairs->newUuid.bytes[15] - arguments->gpuPairs->oldUuid.bytes[15] + gpus;
        target.corrupt = call.corrupt;
        target.state = cu::kProcessLocked;
        return cu::kSuccess;
      });
}

PINPROBE_EXPORT cu::Status cuCheckpointProcessUnlock(int pid, cu::ReservedArgs* arguments) {
  Reported reported(Symbol::cuCheckpointProcessUnlock, pid, arguments);
  return changeState("cuCheckpointProcessUnlock", pid, cu::kProcessLocked, cu::kProcessRunning);
}
#endif

}  // namespace pinprobe::sim
