#include "pace.h"

#include <algorithm>

namespace pinprobe::inspector {
namespace {

constexpr double kShortestWalkAtHigh = 0.008, kLongestWalkAtHigh = 2;
// Libraries pin a few bytes for themselves, which no variable has.
constexpr double kLeastBytesAtHigh = 1 << 20;
// Use that has stopped rising gets a walk after this long, however little it rose.
constexpr double kSettledAfter = 0.25;
constexpr unsigned kFreeFailureWalks = 4;
constexpr double kFailuresShareOfRun = 0.05;

bool isWellAbove(uint64_t bytes, uint64_t base) { return bytes > base + base / 16; }

}  // namespace

double Pace::findLookInterval(double age) { return std::min(0.01 + age / 500, 1.0); }

double Pace::look(double age, uint64_t inUseBytes) {
  if (inUseBytes != lookedBytes_) lastChangeAge_ = age;
  lookedBytes_ = inUseBytes;
  highestBytes_ = std::max(highestBytes_, inUseBytes);
  // A leak may never reach the height of a warm-up, so rises count from a deep fall. Each fall must last longer than
  // the one before, so that a loop that rises and falls at each step soon gets no more walks.
  if (inUseBytes >= walkedBytes_ / 2) {
    lastHighAge_ = age;
  } else if (age - lastHighAge_ >= shortestFall_) {
    walkedBytes_ = inUseBytes;
    longerSeconds_ = 0;
    shortestFall_ = 2 * (age - lastHighAge_);
  }
  const double seconds = std::clamp(usualSeconds_, kShortestWalkAtHigh, kLongestWalkAtHigh);
  // A short run can pay for only a few walks. They must not all go on its first small steps.
  const double scarcity = usualCost_ / std::max({age * usual_.share - usual_.spent, usualCost_, seconds});
  const double leastBytes = std::max(kLeastBytesAtHigh, static_cast<double>(highestBytes_) * scarcity / 4);
  if (static_cast<double>(inUseBytes) < leastBytes) return 0;

  const bool hasRunOut = longerSeconds_ > 0;
  const double leastRise = std::max(4 * scarcity, hasRunOut ? 1 : 1.0 / 16);
  const bool hasRisen = static_cast<double>(inUseBytes) > static_cast<double>(walkedBytes_) * (1 + leastRise);
  // A list that was still being built at the last walk has a name by now.
  const bool isNew = inUseBytes > walkedBytes_ || (hasRunOut && !hasWalkedSettled_);
  const bool isDue = hasRisen || (isNew && age > lastChangeAge_ + kSettledAfter * (1 + 4 * scarcity));
  isLonger_ = hasRunOut && longerSeconds_ <= 2 * kLongestWalkAtHigh && longer_.covers(age, longerSeconds_);
  return isLonger_ ? longerSeconds_ : isDue && usual_.covers(age, seconds) ? seconds : 0;
}

void Pace::noteWalk(double age, double cost, bool ranOutOfTime) {
  (isLonger_ ? longer_ : usual_).spent += cost;
  walkedBytes_ = lookedBytes_;
  hasWalkedSettled_ = age - cost > lastChangeAge_ + kSettledAfter;
  longerSeconds_ = ranOutOfTime ? std::max(longerSeconds_, 2 * cost) : 0;
  if (!ranOutOfTime) usualSeconds_ = 2 * cost;
  if (!isLonger_) usualCost_ = cost;
}

bool Pace::admitFailure(double age, uint64_t inUseBytes) {
  const bool hasChanged = isWellAbove(inUseBytes, failureBytes_) || isWellAbove(failureBytes_, inUseBytes);
  const bool isAffordable = failureWalks_ < kFreeFailureWalks || failuresSpent_ < age * kFailuresShareOfRun;
  const bool isLongAgo = age - lastFailureAge_ > std::max(100 * lastFailureCost_, 1.0);
  hasSkippedFailure_ = failureWalks_ > 0 && !(isAffordable && (hasChanged || isLongAgo));
  if (hasSkippedFailure_) return false;
  ++failureWalks_;
  failureBytes_ = inUseBytes;
  lastFailureAge_ = age;
  return true;
}

void Pace::noteFailureWalk(double cost) { failuresSpent_ += lastFailureCost_ = cost; }

bool Pace::hasGrown(uint64_t inUseBytes) const { return inUseBytes > walkedBytes_ || inUseBytes > highestBytes_ / 2; }

}  // namespace pinprobe::inspector
