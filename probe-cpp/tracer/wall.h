// --refuse-above: a wall of pinned bytes for this process. A pin that would pass it is given a size that no machine
// has, so the driver itself refuses it, with its usual error and no side effect. CUPTI does not document that a
// callback can change a parameter, so every refusal is checked. The caller does the locking.
#pragma once

#include <optional>

#include "calls.h"

namespace pinprobe::tracer {

class Wall {
 public:
  // Reads PINPROBE_REFUSE_ABOVE. Without it there is no wall.
  Wall();
  const std::optional<uint64_t>& limit() const { return limit_; }

  // Before a pin. One that is let through counts from now, so that two threads cannot both take the last room.
  void admit(const Decoded& call, uint64_t pinnedBytes);
  // After any call, before its parameters are read, and with no lock: puts back what the program asked for.
  // Returns whether this call was meant to be refused.
  static bool restore();
  // After any call, under the same lock as its entry into the holdings.
  void leave();

 private:
  std::optional<uint64_t> limit_;
  uint64_t inFlight_ = 0;
};

}  // namespace pinprobe::tracer
