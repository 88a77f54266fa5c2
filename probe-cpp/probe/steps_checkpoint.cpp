// Checkpoint and restore of the probe, driven from a second process.
#include <cstdio>
#include <cstring>
#include <iterator>

#include "helper.h"

namespace pinprobe {
namespace {

cu::Status getUuid(Session& session, Call& call) {
  cu::Uuid uuid{};
  const cu::Status status = session.api.cuDeviceGetUuid(&uuid, call.in[0].asInt());
  if (status != cu::kSuccess) return status;
  std::memcpy(&call.out.raw, uuid.bytes, 8);
  std::memcpy(&call.out.size, uuid.bytes + 8, 8);
  return status;
}

cu::Uuid uuidOf(Session& session, const Value& device) {
  const Value halves = session.run("cuDeviceGetUuid", {device});
  cu::Uuid uuid;
  std::memcpy(uuid.bytes, &halves.raw, 8);
  std::memcpy(uuid.bytes + 8, &halves.size, 8);
  return uuid;
}

// Names every GPU, as the driver requires, and moves each to the next. With one GPU that is the identity.
std::vector<cu::GpuPair> rotationOfGpus(Session& session) {
  std::vector<cu::GpuPair> pairs(session.run("cuDeviceGetCount").raw);
  for (size_t index = 0; index < pairs.size(); ++index) {
    pairs[index].oldUuid = uuidOf(session, session.run("cuDeviceGet", {number(index)}));
    pairs[(index + pairs.size() - 1) % pairs.size()].newUuid = pairs[index].oldUuid;
  }
  return pairs;
}

bool sameGpu(const cu::Uuid& one, const cu::Uuid& other) { return std::memcmp(&one, &other, sizeof one) == 0; }

cu::Status requestCheckpoint(Session& session, Call& call) {
  const bool migrate = call.in[0].raw != 0;
  const auto currentGpu = [&] { return uuidOf(session, session.run("cuCtxGetDevice")); };
  cu::Uuid destination{};
  if (migrate) {
    const cu::Uuid origin = currentGpu();
    for (const cu::GpuPair& pair : rotationOfGpus(session)) {
      if (sameGpu(pair.oldUuid, origin)) destination = pair.newUuid;
    }
  }
  callHelper(session, "--controller", migrate);
  if (migrate && !sameGpu(currentGpu(), destination)) {
    session.mismatch("After the restore, the context is not on the GPU that the UUID map named.");
  }
  return cu::kSuccess;
}

cu::Status getProcessState(Session& session, Call& call) {
  int state = 0;
  const cu::Status status = session.api.cuCheckpointProcessGetState(call.in[0].asInt(), &state);
  if (status == cu::kSuccess) call.out = number(static_cast<unsigned>(state));
  return status;
}

// No timeout of its own: a lock that never comes is a hang for the supervisor to report.
cu::Status lockProcess(Session& session, Call& call) {
  cu::LockArgs arguments{};
  return session.api.cuCheckpointProcessLock(call.in[0].asInt(), &arguments);
}

cu::Status checkpointProcess(Session& session, Call& call) {
  cu::ReservedArgs arguments{};
  return session.api.cuCheckpointProcessCheckpoint(call.in[0].asInt(), &arguments);
}

cu::Status restoreProcess(Session& session, Call& call) {
  cu::RestoreArgs arguments{};
  arguments.gpuPairsCount = static_cast<unsigned>(call.in[1].raw);
  arguments.gpuPairs = call.in[2].as<cu::GpuPair*>();
  return session.api.cuCheckpointProcessRestore(call.in[0].asInt(), &arguments);
}

cu::Status unlockProcess(Session& session, Call& call) {
  cu::ReservedArgs arguments{};
  return session.api.cuCheckpointProcessUnlock(call.in[0].asInt(), &arguments);
}

void expectState(Session& session, const Value& target, int expected, const char* moment) {
  const char* const names[] = {"running", "locked", "checkpointed", "failed"};
  const uint64_t state = session.run("cuCheckpointProcessGetState", {target}).raw;
  if (state == static_cast<uint64_t>(expected)) return;
  char message[128];
  std::snprintf(message, sizeof message, "%s the process is %s; it should be %s.", moment,
                state < std::size(names) ? names[state] : "in an unknown state", names[expected]);
  session.mismatch(message);
}

}  // namespace

void controlCheckpoint(Session& session) {
  const Value target = number(session.options.parent.value_or(0));
  session.run("cuInit");
  std::vector<cu::GpuPair> pairs;
  if (session.options.value.value_or(0) != 0) pairs = rotationOfGpus(session);
  expectState(session, target, cu::kProcessRunning, "Before the lock");

  // A target that is left locked or half restored never runs again.
  session.victim = static_cast<uint32_t>(target.raw);
  session.run("cuCheckpointProcessLock", {target});
  expectState(session, target, cu::kProcessLocked, "After the lock");
  session.run("cuCheckpointProcessCheckpoint", {target});
  expectState(session, target, cu::kProcessCheckpointed, "After the checkpoint");
  session.run("cuCheckpointProcessRestore",
              {target, number(pairs.size()), handle(pairs.empty() ? nullptr : pairs.data())});
  expectState(session, target, cu::kProcessLocked, "After the restore");
  session.run("cuCheckpointProcessUnlock", {target});
  expectState(session, target, cu::kProcessRunning, "After the unlock");
  deliver(session);
  os::exitNow(0);
}

std::vector<StepDefinition> checkpointSteps() {
  return {
      {"checkpoint gpus:stay(0)|rotate(1)=stay", requestCheckpoint, kComposite},
      {"value = cuCheckpointProcessGetState pid:number", getProcessState},
      {"cuCheckpointProcessLock pid:number", lockProcess, kInternal},
      {"cuCheckpointProcessCheckpoint pid:number", checkpointProcess, kInternal},
      {"cuCheckpointProcessRestore pid:number gpuPairs:number map:pointer", restoreProcess, kInternal},
      {"cuCheckpointProcessUnlock pid:number", unlockProcess, kInternal},
      {"value = cuDeviceGetUuid device:device", getUuid, kInternal},
  };
}

}  // namespace pinprobe
