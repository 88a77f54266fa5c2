// Turns a driver call's parameters into the arguments of the plan step of the same name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../evidence/reservations.h"
#include "../journal/journal.h"
#include "../ledger/format.h"

namespace pinprobe::tracer {

// What a call does to the process's holdings when it succeeds.
enum class Effect {
  None,
  Pin,
  Unpin,
  Allocate,     // GPU or managed memory, which its context's end frees
  CreateArray,  // the same, with a handle and no address
  AddToGraph,   // an allocation node
  Free,         // of any of those three, or of a pool's buffer
  CreatePhysical,
  RetainPhysical,
  ReleasePhysical,
  Map,
  Unmap,
  CreatePool,
  FindPool,
  DestroyPool,
  FromPool,
  OnStream,
  FreeAsync,
  Synchronize,
  ReserveRange,
  FreeRange,
  SetPool,
  BeginCapture,
  EndCapture,
  OtherNode,  // a graph node that neither allocates nor frees
};

struct Decoded {
  journal::Entry entry{};
  Effect effect = Effect::None;
  const uint64_t* made = nullptr;        // where the driver puts the result
  const size_t* size = nullptr;          // where the parameters of a pin have its size
  const uint64_t* start = nullptr;       // and those of a registration its address
  const size_t* pitch = nullptr;         // where the driver puts the size of each of `length` rows
  uint64_t handle = 0;                   // the buffer or pool that it works on
  uint64_t address = 0, length = 0;      // the range that it maps or unmaps
  uint64_t stream = 0;                   // 0 for all
  std::optional<ledger::Memory> memory;  // what it asks for, where the parameters alone tell
  std::optional<cu::Device> device;      // where the parameters name one
  std::optional<uint64_t> poolCap;
  std::optional<evidence::Reserver> reserver;  // where the parameters alone tell
};

using Decoder = void (*)(const void* parameters, Decoded& call);

// The context that a call ends when it succeeds.
enum class Ends { Nothing, GivenContext, PrimaryContext, PrimaryContextIfLast };

struct CallType {
  journal::ApiName api;
  Decoder decoder;  // null when only the name is recorded
  bool perThread;   // stream 0 means the thread's own stream
  bool isMemoryCall;
  bool isSynchronize;
  Ends ends;

  Decoded decode(const void* parameters) const;
};

// `symbol` is as the driver exports it, such as cuMemAllocAsync_ptsz.
CallType describeSymbol(std::string_view symbol);
// Every symbol of a memory call that a driver may export.
std::vector<std::string> listMemorySymbols();

}  // namespace pinprobe::tracer
