// Contexts and streams.
#include "call.h"

namespace pinprobe::sim {
namespace {

constexpr uintptr_t kFirstContext = 0x100;

cu::Context contextOf(cu::Device device) {
  return reinterpret_cast<cu::Context>(kFirstContext + static_cast<uintptr_t>(device));
}

}  // namespace

PINPROBE_EXPORT cu::Status cuDevicePrimaryCtxRetain(cu::Context* context, cu::Device device) {
  noteHabit("device", std::to_string(device));
  return SimulatedCall("cuDevicePrimaryCtxRetain", Needs::Init, {static_cast<uint64_t>(device)})
      .run([&](Machine& state) {
        if (!state.hasDevice(device)) return cu::kInvalidDevice;
        ++state.retained[device];
        if (state.retained.size() > 1) state.habits["gpus"] = "all";
        *context = contextOf(device);
        return cu::kSuccess;
      });
}

PINPROBE_EXPORT cu::Status cuDevicePrimaryCtxRelease_v2(cu::Device device) {
  return SimulatedCall("cuDevicePrimaryCtxRelease", Needs::Init, {static_cast<uint64_t>(device)})
      .run([&](Machine& state) {
        if (!state.retained.count(device)) return cu::kInvalidContext;
        if (--state.retained[device] == 0) state.retained.erase(device);
        return cu::kSuccess;
      });
}

PINPROBE_EXPORT cu::Status cuCtxPushCurrent_v2(cu::Context context) {
  return SimulatedCall("cuCtxPushCurrent", Needs::Init, {addressOf(context)}).run([&](Machine& state) {
    const auto device = static_cast<cu::Device>(addressOf(context) - kFirstContext);
    if (!state.retained.count(device)) return cu::kInvalidContext;
    contextStack().push_back(device);
    state.habits["device"] = std::to_string(device);
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuCtxPopCurrent_v2(cu::Context* context) {
  return SimulatedCall("cuCtxPopCurrent", Needs::Context).run([&](Machine&) {
    if (context) *context = contextOf(contextStack().back());
    contextStack().pop_back();
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuCtxGetDevice(cu::Device* device) {
  SimulatedCall call("cuCtxGetDevice", Needs::Context);
  return call.run([&](Machine& state) {
    const int shift = (state.shared ? state.shared->gpuShift.load() : 0) + call.corrupt;
    *device = (contextStack().back() + shift) % static_cast<int>(state.visible.size());
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuCtxSynchronize() {
  return SimulatedCall("cuCtxSynchronize", Needs::Context).run([](Machine& state) {
    state.retireFrees(std::nullopt);
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuStreamCreate(cu::Stream* stream, unsigned flags) {
  return SimulatedCall("cuStreamCreate", Needs::Context, {flags}).run([&](Machine& state) {
    *stream = state.newHandle<cu::Stream>();
    state.streams.insert(*stream);
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuStreamSynchronize(cu::Stream stream) {
  return SimulatedCall("cuStreamSynchronize", Needs::Init, {addressOf(stream)}).run([&](Machine& state) {
    const cu::Status status = state.checkStream(stream);
    if (status == cu::kSuccess) state.retireFrees(stream);
    return status;
  });
}

PINPROBE_EXPORT cu::Status cuStreamDestroy_v2(cu::Stream stream) {
  return SimulatedCall("cuStreamDestroy", Needs::Init, {addressOf(stream)}).run([&](Machine& state) {
    return state.streams.erase(stream) ? cu::kSuccess : cu::kInvalidHandle;
  });
}

}  // namespace pinprobe::sim
