// libFuzzer's target: any bytes are refused with a printable message, or give a plan that is safe to execute.
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "../../probe-cpp/plan/plan.h"

namespace {

using namespace pinprobe::plan;

void require(bool holds) {
  if (!holds) std::abort();
}

// steps.txt, in the working folder, has one signature a line.
std::vector<Signature> readSignatures() {
  std::vector<Signature> signatures;
  std::ifstream file("steps.txt");
  for (std::string line; std::getline(file, line);) signatures.push_back(parseSignature(line));
  require(!signatures.empty());
  signatures.emplace_back();  // as the probe hides an internal step
  return signatures;
}

// What executePlan indexes without looking.
void checkInstruction(const Instruction& instruction, const Plan& plan, const Signature& signature) {
  require(!signature.name.empty() && instruction.arguments.size() == signature.parameters.size());
  require(!instruction.resultSlot || *instruction.resultSlot < plan.slotCount);
  for (const auto& operands : instruction.arguments) {
    require(!operands.empty());
    for (const Operand& operand : operands) require(!operand.isHandle || operand.value < plan.slotCount);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Signature> signatures = readSignatures();
  std::string error;
  const auto plan = parsePlan({reinterpret_cast<const char*>(data), size}, signatures, error);
  if (!plan) {
    require(error.rfind("line ", 0) == 0 && error.size() < 200);
    require(std::all_of(error.begin(), error.end(), [](char c) { return c >= ' ' && c <= '~'; }));
    return 0;
  }
  require(plan->cycles <= kMaxCycles && (plan->cycle.empty() || plan->cycles > 0));
  for (const auto* section : {&plan->setup, &plan->cycle, &plan->teardown}) {
    for (const Instruction& each : *section) checkInstruction(each, *plan, signatures.at(each.step));
  }
  return 0;
}
