// The part of CUPTI's ABI that the tracer uses, so that it builds without a toolkit.
// test/probe-cpp/cupti.tools.test.ts holds it to NVIDIA's headers.
#pragma once

#include "../driver/api.h"

namespace pinprobe::cupti {

using Result = int;
using Subscriber = struct SubscriberTag*;

constexpr Result kSuccess = 0;
constexpr Result kAlreadySubscribed = 39;
constexpr int kDriverDomain = 1;
constexpr int kResourceDomain = 3;
constexpr uint32_t kContextEnding = 2;  // in that domain. Its data start with the context
constexpr int kEnter = 0;
constexpr int kExit = 1;
constexpr int kRelaxedCapture = 2;
constexpr int kAllocationNode = 10;
// Callback ids are found by name, so a newer CUPTI needs no change here. CUDA 13.0 has 807.
constexpr uint32_t kMostIds = 2048;

struct CallbackData {
  int callbackSite;
  const char* functionName;
  const void* functionParams;
  void* functionReturnValue;
  const char* symbolName;
  cu::Context context;
  uint32_t contextUid;
  uint64_t* correlationData;  // ours, from a call's entry to its exit
  uint32_t correlationId;
};

using Callback = void(void* user, int domain, uint32_t id, const void* data);
using Subscribe = Result(Subscriber*, Callback*, void* user);
using EnableCallback = Result(uint32_t enable, Subscriber, int domain, uint32_t id);
using GetCallbackName = Result(int domain, uint32_t id, const char** name);

// A call's parameters, as CUPTI lays them out. Calls that begin alike share one.
// clang-format off
struct Allocate { uint64_t* made; size_t size; };
struct AllocateFlagged { uint64_t* made; size_t size; unsigned flags; };
struct AllocatePitch { uint64_t* made; size_t* pitch; size_t width; size_t height; };
struct AllocateAsync { uint64_t* made; size_t size; uint64_t stream; };
struct AllocateFromPool { uint64_t* made; size_t size; uint64_t pool; uint64_t stream; };
struct PhysicalProps { int type; int handleTypes; cu::Location location; };
struct CreatePhysical { uint64_t* made; size_t size; const PhysicalProps* props; };
struct Register { uint64_t handle; size_t size; unsigned flags; };
struct Handle { uint64_t handle; };
struct HandleAndSize { uint64_t handle; size_t size; };
struct Map { uint64_t address; size_t size; size_t offset; uint64_t handle; };
struct RetainHandle { uint64_t* made; uint64_t address; };
struct FreeAsync { uint64_t handle; uint64_t stream; };
struct CreatePool { uint64_t* made; const cu::PoolProps* props; };
struct PoolAt { uint64_t* made; const cu::Location* location; };
struct OnDevice { uint64_t* made; cu::Device device; };
struct OfDevice { cu::Device device; };
struct SetAccess { uint64_t pool; const cu::AccessDesc* list; size_t count; };
struct PoolAttribute { uint64_t pool; int attribute; const void* value; };
struct CreateStream { uint64_t* made; unsigned flags; };
struct AddAllocNode { void* made; uint64_t graph; void* dependencies; size_t count; const cu::AllocNodeParams* params; };
struct NodeParams { int type; int reserved[3]; cu::AllocNodeParams alloc; };
struct AddNode { void* made; uint64_t graph; void* dependencies; size_t count; const NodeParams* params; };
struct AddNodeWithEdges { void* made; uint64_t graph; void* dependencies; void* edges; size_t count; const NodeParams* params; };
// clang-format on

}  // namespace pinprobe::cupti
