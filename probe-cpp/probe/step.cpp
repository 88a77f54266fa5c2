#include "step.h"

#include <cstdlib>

namespace pinprobe {

const std::vector<Step>& allSteps() {
  static const std::vector<Step> steps = [] {
    std::vector<Step> all;
    for (const auto topic :
         {contextSteps, poolSteps, bufferSteps, hostSteps, regionSteps, checkpointSteps, sweepSteps}) {
      for (const StepDefinition& definition : topic()) {
        Step step{definition, plan::parseSignature(definition.signature), {}, -1};
        step.api = journal::apiName(step.signature.name);
        for (size_t index = 0; index < step.signature.parameters.size(); ++index) {
          if (step.signature.parameters[index].name == "size") step.sizeIndex = static_cast<int>(index);
        }
        all.push_back(std::move(step));
      }
    }
    return all;
  }();
  return steps;
}

const Step& stepNamed(std::string_view name) {
  for (const Step& step : allSteps()) {
    if (step.signature.name == name) return step;
  }
  std::abort();
}

}  // namespace pinprobe
