// Steps that do not call the driver.
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <iterator>
#include <thread>
#include <utility>

#include "session.h"

namespace pinprobe {
namespace {

// Byte i of the pattern is (i + seed) % 251. A prime, so that a copy that is off by any power of two shows.
constexpr unsigned kPatternPeriod = 251;

cu::Status fillBuffer(Session& session, Call& call) {
  const Value& buffer = call.in[0];
  session.requireHostRange(buffer, 0, 0);
  unsigned char* const bytes = buffer.as<unsigned char*>();
  unsigned next = static_cast<unsigned>(call.in[1].raw % kPatternPeriod);
  for (uint64_t index = 0; index < buffer.size; ++index) {
    bytes[index] = static_cast<unsigned char>(next);
    if (++next == kPatternPeriod) next = 0;
  }
  return cu::kSuccess;
}

// Gives the index of the first wrong byte, or the buffer's size.
cu::Status readBuffer(Session&, Call& call) {
  const unsigned char* const bytes = call.in[0].as<const unsigned char*>();
  unsigned next = static_cast<unsigned>(call.in[1].raw % kPatternPeriod);
  uint64_t index = 0;
  for (; index < call.in[0].size && bytes[index] == next; ++index) {
    if (++next == kPatternPeriod) next = 0;
  }
  call.out = number(index);
  return cu::kSuccess;
}

cu::Status verifyBuffer(Session& session, Call& call) {
  const Value& buffer = call.in[0];
  session.requireHostRange(buffer, 0, 0);
  const uint64_t seed = call.in[1].raw % kPatternPeriod + call.in[2].raw % kPatternPeriod;
  const uint64_t wrong = session.run("readBack", {buffer, number(seed)}).raw;
  if (wrong == buffer.size) return cu::kSuccess;
  char message[128];
  std::snprintf(message, sizeof message, "Byte %" PRIu64 " of the buffer is %u; the pattern has %u there.", wrong,
                buffer.as<const unsigned char*>()[wrong], static_cast<unsigned>((wrong + seed) % kPatternPeriod));
  session.mismatch(message);
}

cu::Status expectThat(bool holds, const char* relation, Session& session, const Call& call) {
  if (holds) return cu::kSuccess;
  char message[128];
  std::snprintf(message, sizeof message, "Plan line %" PRIu32 " expected %s%" PRIu64 " and got %" PRIu64 ".",
                session.line, relation, call.in[1].raw, call.in[0].raw);
  session.mismatch(message);
}

cu::Status takePages(Session&, Call& call) {
  void* const pages = os::allocatePages(call.in[0].raw);
  if (!pages) return cu::kOutOfMemory;
  call.out = handle(pages, call.in[0].raw, true);
  return cu::kSuccess;
}

cu::Status givePagesBack(Session&, Call& call) {
  os::freePages(call.in[0].as<void*>(), call.in[0].size);
  return cu::kSuccess;
}

cu::Status lowerLimit(Session& session, Call& call) {
  if (os::limitResource(static_cast<os::Resource>(call.in[0].raw), call.in[1].raw)) return cu::kSuccess;
  session.end(journal::Ending::Unsupported, "This operating system has no such limit to lower.");
}

// Once for each moment: a line in a repeat block must not use up the room for a failure's notes.
cu::Status recordAddressSpace(Session& session, Call& call) {
  static const char* const kSections[] = {"after-start", "after-device-pool", "after-graph-pool", "after-host-pool"};
  static bool recorded[std::size(kSections)];
  const uint64_t moment = call.in[0].raw;
  if (!std::exchange(recorded[moment], true)) evidence::captureCounters(session.journal, kSections[moment]);
  return cu::kSuccess;
}

cu::Status sleepFor(Session&, Call& call) {
  std::this_thread::sleep_for(std::chrono::milliseconds(static_cast<uint32_t>(call.in[0].raw)));
  return cu::kSuccess;
}

}  // namespace

std::vector<StepDefinition> hostSteps() {
  return {
      {"pages = allocatePages size:size", takePages, kPins},
      {"freePages buffer:pages!", givePagesBack},
      {"fill buffer:pooled|pinned|pages seed:number=1", fillBuffer},
      {"verify buffer:pooled|pinned|pages seed:number=1 offset:size=0", verifyBuffer, kComposite},
      {"value = readBack buffer:pooled|pinned|pages seed:number", readBuffer, kInternal},
      {"expect value:value equals:size|value",
       [](Session& s, Call& c) { return expectThat(c.in[0].raw == c.in[1].raw, "", s, c); }, kComposite},
      {"expectAtLeast value:value least:size|value",
       [](Session& s, Call& c) { return expectThat(c.in[0].raw >= c.in[1].raw, "at least ", s, c); }, kComposite},
      {"recordAddressSpace after:start(0)|device-pool(1)|graph-pool(2)|host-pool(3)", recordAddressSpace, kComposite},
      {"limit resource:address-space(0)|descriptors(1) headroom:size=0", lowerLimit, kComposite},
      {"sleep milliseconds:number", sleepFor},
  };
}

}  // namespace pinprobe
