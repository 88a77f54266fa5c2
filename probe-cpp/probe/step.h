// A step is one thing that a plan can say: a driver call, or a few lines of work around such calls.
#pragma once

#include <string_view>
#include <vector>

#include "../driver/api.h"
#include "../journal/journal.h"
#include "../plan/signature.h"

namespace pinprobe {

class Session;

// A number, or a handle with what the probe knows about it.
struct Value {
  uint64_t raw = 0;
  uint64_t size = 0;  // a buffer's length, a pool's cap (0 for none), or a context's device
  bool onHost = false;

  template <typename Pointer>
  Pointer as() const {
    return reinterpret_cast<Pointer>(static_cast<uintptr_t>(raw));
  }
  int asInt() const { return static_cast<int>(raw); }
};

inline Value number(uint64_t value) { return {value, 0, false}; }

inline Value handle(const void* pointer, uint64_t size = 0, bool onHost = false) {
  return {reinterpret_cast<uintptr_t>(pointer), size, onHost};
}

struct Call {
  Value in[journal::kMaxArguments];  // in the signature's order
  Value out;
};

enum StepFlags : unsigned {
  kPins = 1,       // takes `size` bytes of host memory, so the floor applies
  kComposite = 2,  // has no record of its own: it only checks values, or works through other steps
  kInternal = 4,   // used by other steps, and not available to a plan
};

struct StepDefinition {
  const char* signature;
  cu::Status (*run)(Session&, Call&);
  unsigned flags = 0;
};

struct Step {
  StepDefinition definition;
  plan::Signature signature;
  journal::ApiName api;
  int sizeIndex;  // of the parameter named `size`, or -1
};

const std::vector<Step>& allSteps();
// `name` must be a step's name.
const Step& stepNamed(std::string_view name);

// The definitions, by topic.
std::vector<StepDefinition> contextSteps();
std::vector<StepDefinition> poolSteps();
std::vector<StepDefinition> bufferSteps();
std::vector<StepDefinition> hostSteps();
std::vector<StepDefinition> regionSteps();
std::vector<StepDefinition> checkpointSteps();
std::vector<StepDefinition> sweepSteps();

}  // namespace pinprobe
