#pragma once

#include "../plan/plan.h"
#include "session.h"

namespace pinprobe {

// The signatures that a plan may use, by index in allSteps(). An internal step's is nameless, so nothing matches it.
std::vector<plan::Signature> planSignatures();

// Runs the plan to its end, or ends the process at the first failure.
void executePlan(Session& session, const plan::Plan& plan);

}  // namespace pinprobe
