// Decides when a walk is worth its time. Times are in seconds, and `age` counts from the start of the process.
#pragma once

#include <cstdint>

namespace pinprobe::inspector {

class Pace {
 public:
  // How long to wait before the next look at the bytes in use.
  static double findLookInterval(double age);
  // Takes one such look. Returns how long a walk may take now, or 0 if none is due.
  double look(double age, uint64_t inUseBytes);
  void noteWalk(double age, double cost, bool ranOutOfTime);

  // A loop of handled failures must not cost a walk each.
  bool admitFailure(double age, uint64_t inUseBytes);
  void noteFailureWalk(double cost);

  bool hasSkippedFailure() const { return hasSkippedFailure_; }
  // More is in use than at the last walk, or much of the most that ever was.
  bool hasGrown(uint64_t inUseBytes) const;

 private:
  // A part of the run's time, which walks use up.
  struct Allowance {
    double share;
    double spent = 0;
    bool covers(double age, double seconds) const { return spent + seconds <= age * share; }
  };

  uint64_t walkedBytes_ = 0;  // in use at the last walk, or at a deep fall since
  uint64_t lookedBytes_ = 0, highestBytes_ = 0;
  // Longer tries after a walk ran out of time have their own allowance, so that a block that no walk can find soon
  // takes nothing from a leak that starts later. Together the two stay under 1%.
  Allowance usual_{0.0065}, longer_{0.0025};
  double usualSeconds_ = 0;   // twice what the last walk that had enough time took
  double longerSeconds_ = 0;  // twice what the longest walk since then took, or 0
  bool isLonger_ = false, hasWalkedSettled_ = false;
  double usualCost_ = 0, lastChangeAge_ = 0;
  double lastHighAge_ = 0, shortestFall_ = 0;

  unsigned failureWalks_ = 0;
  uint64_t failureBytes_ = 0;
  double failuresSpent_ = 0, lastFailureAge_ = 0, lastFailureCost_ = 0;
  bool hasSkippedFailure_ = false;
};

}  // namespace pinprobe::inspector
