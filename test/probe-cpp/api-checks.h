// Compile-time comparisons of probe-cpp/driver/api.h with cuda.h. headers.tools.test.ts adds one line for each entry.
#pragma once

#include <cuda.h>

#include <string_view>
#include <type_traits>

namespace cu = pinprobe::cu;

// The header's type in our terms: every enum is an int, and every handle and structure is its counterpart.
template <typename T>
struct Ours {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <typename T>
struct Ours<T*> {
  using Type = typename Ours<T>::Type*;
};
template <typename T>
struct Ours<const T> {
  using Type = const typename Ours<T>::Type;
};
template <typename Result, typename... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};

#define SAME_TYPE(ours, theirs) \
  template <>                   \
  struct Ours<theirs> {         \
    using Type = cu::ours;      \
  };                            \
  static_assert(sizeof(cu::ours) == sizeof(theirs) && alignof(cu::ours) == alignof(theirs), "layout of " #ours)

#define SAME_FIELD(ours, field, theirs, theirField)                                                      \
  static_assert(offsetof(cu::ours, field) == offsetof(theirs, theirField) &&                             \
                    std::is_same_v<decltype(cu::ours::field), Ours<decltype(theirs::theirField)>::Type>, \
                "layout of " #ours "::" #field)

#define SAME_SIGNATURE(ours, symbol) \
  static_assert(std::is_same_v<ours, Ours<decltype(&symbol)>::Type>, "signature of " #symbol)

// The header picks a call's current version with a macro, such as cuMemAlloc for cuMemAlloc_v2.
#define SPELL(text) #text
#define SAME_SYMBOL(name, symbol) static_assert(std::string_view(SPELL(name)) == #symbol, "symbol of " #name)

SAME_TYPE(Context, CUcontext);
SAME_TYPE(Stream, CUstream);
SAME_TYPE(Pool, CUmemoryPool);
SAME_TYPE(Graph, CUgraph);
SAME_TYPE(GraphNode, CUgraphNode);
SAME_TYPE(Location, CUmemLocation);
SAME_TYPE(PoolProps, CUmemPoolProps);
SAME_TYPE(AccessDesc, CUmemAccessDesc);
SAME_TYPE(AllocNodeParams, CUDA_MEM_ALLOC_NODE_PARAMS);
SAME_TYPE(Uuid, CUuuid);
SAME_TYPE(IpcHandle, CUipcMemHandle);
SAME_TYPE(LockArgs, CUcheckpointLockArgs);
SAME_TYPE(RestoreArgs, CUcheckpointRestoreArgs);
SAME_TYPE(ReservedArgs, CUcheckpointCheckpointArgs);
SAME_TYPE(ReservedArgs, CUcheckpointUnlockArgs);

SAME_FIELD(Location, type, CUmemLocation, type);
SAME_FIELD(Location, id, CUmemLocation, id);
SAME_FIELD(PoolProps, allocType, CUmemPoolProps, allocType);
SAME_FIELD(PoolProps, handleTypes, CUmemPoolProps, handleTypes);
SAME_FIELD(PoolProps, location, CUmemPoolProps, location);
SAME_FIELD(PoolProps, win32SecurityAttributes, CUmemPoolProps, win32SecurityAttributes);
SAME_FIELD(PoolProps, maxSize, CUmemPoolProps, maxSize);
SAME_FIELD(AccessDesc, location, CUmemAccessDesc, location);
SAME_FIELD(AccessDesc, flags, CUmemAccessDesc, flags);
SAME_FIELD(AllocNodeParams, poolProps, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps);
SAME_FIELD(AllocNodeParams, accessDescs, CUDA_MEM_ALLOC_NODE_PARAMS, accessDescs);
SAME_FIELD(AllocNodeParams, accessDescCount, CUDA_MEM_ALLOC_NODE_PARAMS, accessDescCount);
SAME_FIELD(AllocNodeParams, bytesize, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
SAME_FIELD(AllocNodeParams, dptr, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
SAME_FIELD(LockArgs, timeoutMs, CUcheckpointLockArgs, timeoutMs);

#if CUDA_VERSION >= 13000
SAME_TYPE(GpuPair, CUcheckpointGpuPair);
SAME_FIELD(GpuPair, oldUuid, CUcheckpointGpuPair, oldUuid);
SAME_FIELD(GpuPair, newUuid, CUcheckpointGpuPair, newUuid);
SAME_FIELD(RestoreArgs, gpuPairs, CUcheckpointRestoreArgs, gpuPairs);
SAME_FIELD(RestoreArgs, gpuPairsCount, CUcheckpointRestoreArgs, gpuPairsCount);
#endif
