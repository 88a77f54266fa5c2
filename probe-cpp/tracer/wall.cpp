#include "wall.h"

#include <cstdlib>
#include <utility>

#include "locate.h"

namespace pinprobe::tracer {
namespace {

constexpr size_t kImpossibleSize = size_t{1} << 50;
// From its own start, a range that long overlaps other registrations, and the driver answers that instead.
constexpr uint64_t kAboveAllMappings = uint64_t{1} << 48;

// The pin that this thread is in.
thread_local struct {
  uint64_t admitted;
  size_t* overwritten;
  size_t asked;
  uint64_t* moved;
  uint64_t start;
} ownPin = {};

}  // namespace

Wall::Wall() {
  const std::string text = readVariable("PINPROBE_REFUSE_ABOVE");
  if (!text.empty()) limit_ = std::strtoull(text.c_str(), nullptr, 10);
}

void Wall::admit(const Decoded& call, uint64_t pinnedBytes) {
  const uint64_t asked = call.entry.bytes, held = pinnedBytes + inFlight_;
  if (asked == 0 || !call.size) return;
  if (held <= *limit_ && asked <= *limit_ - held) {
    inFlight_ += ownPin.admitted = asked;
    return;
  }
  ownPin.overwritten = const_cast<size_t*>(call.size);
  ownPin.asked = std::exchange(*ownPin.overwritten, kImpossibleSize);
  ownPin.moved = const_cast<uint64_t*>(call.start);
  if (ownPin.moved) ownPin.start = std::exchange(*ownPin.moved, kAboveAllMappings);
}

bool Wall::restore() {
  size_t* const size = std::exchange(ownPin.overwritten, nullptr);
  if (size) *size = ownPin.asked;
  if (size && ownPin.moved) *ownPin.moved = ownPin.start;
  return size != nullptr;
}

void Wall::leave() { inFlight_ -= std::exchange(ownPin.admitted, 0); }

}  // namespace pinprobe::tracer
