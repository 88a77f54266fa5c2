// A stand-in for the CUDA toolkit's cuda.h, with only what a reproducer uses. Link with forward.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

using cuuint64_t = uint64_t;
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
using CUmemoryPool = struct CUmemPoolHandle_st*;
using CUgraph = struct CUgraph_st*;
using CUgraphNode = struct CUgraphNode_st*;

#define CU_STREAM_LEGACY ((CUstream)0x1)
#define CU_STREAM_PER_THREAD ((CUstream)0x2)

enum CUresult : int { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1, CUDA_ERROR_OUT_OF_MEMORY = 2 };
enum CUdevice_attribute : int { CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID = 134 };
enum CUstream_flags { CU_STREAM_DEFAULT = 0, CU_STREAM_NON_BLOCKING = 1 };
enum CUipcMem_flags { CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1 };
enum CUmemAllocationType : int { CU_MEM_ALLOCATION_TYPE_PINNED = 1 };
enum CUmemLocationType : int {
  CU_MEM_LOCATION_TYPE_DEVICE = 1,
  CU_MEM_LOCATION_TYPE_HOST = 2,
  CU_MEM_LOCATION_TYPE_HOST_NUMA = 3,
};
enum CUmemAccess_flags : int {
  CU_MEM_ACCESS_FLAGS_PROT_NONE = 0,
  CU_MEM_ACCESS_FLAGS_PROT_READ = 1,
  CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
};
enum CUmemPool_attribute : int {
  CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
  CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
  CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH = 6,
  CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
  CU_MEMPOOL_ATTR_USED_MEM_HIGH = 8,
};
enum CUprocessState : int {
  CU_PROCESS_STATE_RUNNING = 0,
  CU_PROCESS_STATE_LOCKED = 1,
  CU_PROCESS_STATE_CHECKPOINTED = 2,
};

struct CUmemLocation {
  CUmemLocationType type;
  int id;
};
struct CUmemPoolProps {
  CUmemAllocationType allocType;
  int handleTypes;
  CUmemLocation location;
  void* win32SecurityAttributes;
  size_t maxSize;
  unsigned char reserved[56];
};
struct CUmemAccessDesc {
  CUmemLocation location;
  CUmemAccess_flags flags;
};
struct CUDA_MEM_ALLOC_NODE_PARAMS {
  CUmemPoolProps poolProps;
  const CUmemAccessDesc* accessDescs;
  size_t accessDescCount;
  size_t bytesize;
  CUdeviceptr dptr;
};
struct CUuuid {
  char bytes[16];
};
struct CUipcMemHandle {
  char reserved[64];
};
struct CUcheckpointGpuPair {
  CUuuid oldUuid;
  CUuuid newUuid;
};
struct CUcheckpointRestoreArgs {
  CUcheckpointGpuPair* gpuPairs;
  unsigned gpuPairsCount;
  char reserved[52];
};
struct CUcheckpointLockArgs {
  cuuint64_t reserved[8];
};
using CUcheckpointCheckpointArgs = CUcheckpointLockArgs;
using CUcheckpointUnlockArgs = CUcheckpointLockArgs;

#define cuDeviceGetUuid cuDeviceGetUuid_v2
#define cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
#define cuCtxPushCurrent cuCtxPushCurrent_v2
#define cuCtxPopCurrent cuCtxPopCurrent_v2
#define cuStreamDestroy cuStreamDestroy_v2
#define cuMemHostRegister cuMemHostRegister_v2
#define cuMemAlloc cuMemAlloc_v2
#define cuMemFree cuMemFree_v2
#define cuMemGetAddressRange cuMemGetAddressRange_v2
#define cuMemcpyHtoDAsync cuMemcpyHtoDAsync_v2
#define cuMemcpyDtoHAsync cuMemcpyDtoHAsync_v2
#define cuIpcOpenMemHandle cuIpcOpenMemHandle_v2

// X(exported symbol, parameters, their names)
#define STAND_IN_FUNCTIONS(X)                                                                                         \
  X(cuInit, (unsigned a), (a))                                                                                        \
  X(cuGetErrorName, (CUresult a, const char** b), (a, b))                                                             \
  X(cuDeviceGetCount, (int* a), (a))                                                                                  \
  X(cuDeviceGet, (CUdevice * a, int b), (a, b))                                                                       \
  X(cuDeviceGetUuid_v2, (CUuuid * a, CUdevice b), (a, b))                                                             \
  X(cuDeviceGetAttribute, (int* a, CUdevice_attribute b, CUdevice c), (a, b, c))                                      \
  X(cuDevicePrimaryCtxRetain, (CUcontext * a, CUdevice b), (a, b))                                                    \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice a), (a))                                                                  \
  X(cuCtxPushCurrent_v2, (CUcontext a), (a))                                                                          \
  X(cuCtxPopCurrent_v2, (CUcontext * a), (a))                                                                         \
  X(cuCtxGetDevice, (CUdevice * a), (a))                                                                              \
  X(cuCtxSynchronize, (), ())                                                                                         \
  X(cuStreamCreate, (CUstream * a, unsigned b), (a, b))                                                               \
  X(cuStreamSynchronize, (CUstream a), (a))                                                                           \
  X(cuStreamDestroy_v2, (CUstream a), (a))                                                                            \
  X(cuMemPoolCreate, (CUmemoryPool * a, const CUmemPoolProps* b), (a, b))                                             \
  X(cuMemGetDefaultMemPool, (CUmemoryPool * a, CUmemLocation * b, CUmemAllocationType c), (a, b, c))                  \
  X(cuDeviceGetDefaultMemPool, (CUmemoryPool * a, CUdevice b), (a, b))                                                \
  X(cuMemPoolSetAccess, (CUmemoryPool a, const CUmemAccessDesc* b, size_t c), (a, b, c))                              \
  X(cuMemPoolSetAttribute, (CUmemoryPool a, CUmemPool_attribute b, void* c), (a, b, c))                               \
  X(cuMemPoolGetAttribute, (CUmemoryPool a, CUmemPool_attribute b, void* c), (a, b, c))                               \
  X(cuMemPoolTrimTo, (CUmemoryPool a, size_t b), (a, b))                                                              \
  X(cuMemPoolDestroy, (CUmemoryPool a), (a))                                                                          \
  X(cuMemAllocFromPoolAsync, (CUdeviceptr * a, size_t b, CUmemoryPool c, CUstream d), (a, b, c, d))                   \
  X(cuMemAllocAsync, (CUdeviceptr * a, size_t b, CUstream c), (a, b, c))                                              \
  X(cuMemFreeAsync, (CUdeviceptr a, CUstream b), (a, b))                                                              \
  X(cuGraphCreate, (CUgraph * a, unsigned b), (a, b))                                                                 \
  X(cuGraphAddMemAllocNode,                                                                                           \
    (CUgraphNode * a, CUgraph b, const CUgraphNode* c, size_t d, CUDA_MEM_ALLOC_NODE_PARAMS* e), (a, b, c, d, e))     \
  X(cuGraphDestroy, (CUgraph a), (a))                                                                                 \
  X(cuMemHostAlloc, (void** a, size_t b, unsigned c), (a, b, c))                                                      \
  X(cuMemFreeHost, (void* a), (a))                                                                                    \
  X(cuMemHostRegister_v2, (void* a, size_t b, unsigned c), (a, b, c))                                                 \
  X(cuMemHostUnregister, (void* a), (a))                                                                              \
  X(cuMemAlloc_v2, (CUdeviceptr * a, size_t b), (a, b))                                                               \
  X(cuMemFree_v2, (CUdeviceptr a), (a))                                                                               \
  X(cuMemGetAddressRange_v2, (CUdeviceptr * a, size_t * b, CUdeviceptr c), (a, b, c))                                 \
  X(cuMemAddressReserve, (CUdeviceptr * a, size_t b, size_t c, CUdeviceptr d, unsigned long long e), (a, b, c, d, e)) \
  X(cuMemAddressFree, (CUdeviceptr a, size_t b), (a, b))                                                              \
  X(cuMemcpyHtoDAsync_v2, (CUdeviceptr a, const void* b, size_t c, CUstream d), (a, b, c, d))                         \
  X(cuMemcpyDtoHAsync_v2, (void* a, CUdeviceptr b, size_t c, CUstream d), (a, b, c, d))                               \
  X(cuIpcGetMemHandle, (CUipcMemHandle * a, CUdeviceptr b), (a, b))                                                   \
  X(cuIpcOpenMemHandle_v2, (CUdeviceptr * a, CUipcMemHandle b, unsigned c), (a, b, c))                                \
  X(cuIpcCloseMemHandle, (CUdeviceptr a), (a))                                                                        \
  X(cuCheckpointProcessGetState, (int a, CUprocessState* b), (a, b))                                                  \
  X(cuCheckpointProcessLock, (int a, CUcheckpointLockArgs* b), (a, b))                                                \
  X(cuCheckpointProcessCheckpoint, (int a, CUcheckpointCheckpointArgs* b), (a, b))                                    \
  X(cuCheckpointProcessRestore, (int a, CUcheckpointRestoreArgs* b), (a, b))                                          \
  X(cuCheckpointProcessUnlock, (int a, CUcheckpointUnlockArgs* b), (a, b))

#define STAND_IN_DECLARE(symbol, parameters, names) extern "C" CUresult symbol parameters;
STAND_IN_FUNCTIONS(STAND_IN_DECLARE)
#undef STAND_IN_DECLARE
