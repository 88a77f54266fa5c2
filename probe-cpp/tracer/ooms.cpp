#include "ooms.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cupti.h"

namespace pinprobe::tracer {
namespace {

void noteRecord(journal::Journal& journal, const journal::Record& record) {
  char digits[2 * sizeof record];
  const auto* const bytes = reinterpret_cast<const unsigned char*>(&record);
  for (size_t at = 0; at < sizeof digits; ++at) digits[at] = "0123456789abcdef"[bytes[at / 2] >> (at % 2 ? 0 : 4) & 15];
  journal.note("call", "record", std::string_view(digits, sizeof digits));
}

// Queries only. The probe's experiments would change the user's process.
void askDriver(journal::Journal& journal, const cu::Api& driver, const evidence::Request& request, bool withLog) {
  int mode = cupti::kRelaxedCapture;
  if (withLog) evidence::captureDriverLog(journal, driver);
  const bool relaxed = exchangeCaptureMode && exchangeCaptureMode(&mode) == cu::kSuccess;
  evidence::captureStatusName(journal, driver, "failure", cu::kOutOfMemory);
  evidence::captureDriverFigures(journal, driver, request);
  cu::Device device = 0;
  if (evidence::ask(journal, journal::kEvidence, "cuCtxGetDevice", driver.cuCtxGetDevice, &device)) {
    journal.note("call", "device", static_cast<uint64_t>(device));
  }
  if (relaxed) exchangeCaptureMode(&mode);
}

}  // namespace

journal::Journal scopeToOom(const journal::Journal& journal, unsigned index, char (&prefix)[16]) {
  std::snprintf(prefix, sizeof prefix, "oom%u.", index);
  return journal.withNotesUnder(prefix);
}

bool OomLog::countAndCompare(journal::Journal& journal, const journal::Record& record, const Decoded& call) {
  journal.recordFailure(journal::FailureKind::Status, &record);
  ++journal.header().cyclesCompleted;
  followTest();
  const Kept& last = kept_[(count_ - 1) % kMostEarly];
  return firstOpen_ < count_ && last.api == call.entry.api && last.bytes == call.entry.bytes;
}

unsigned OomLog::keep(journal::Journal& journal, const journal::Record& record, const Decoded& call,
                      const Holdings& holdings, const cu::Api* driver) {
  makeRoom(journal);
  const unsigned index = count_++;
  if (count_ - firstOpen_ > kMostEarly) ++firstOpen_;
  const evidence::Request request = holdings.requestOf(call);
  kept_[index % kMostEarly] = {call.entry.api, call.entry.bytes, request.onHost};
  char prefix[16];
  journal::Journal own = scopeToOom(journal, index, prefix);
  noteRecord(own, record);
  if (*test_) own.note("call", "test", test_);
  if (!driver) return index;
  evidence::captureResources(own, holdings.total(request), holdings.reservations, request);
  holdings.noteGroups(own);
  constexpr unsigned kMostWithLog = 8;
  askDriver(own, *driver, request, index < std::min(kMostWithLog, earlyCount_));
  return index;
}

// The OOM that a program dies of is among its last, however many it got over.
void OomLog::makeRoom(journal::Journal& journal) {
  constexpr uint32_t kRoomForOne = 4 << 10;
  const uint32_t used = journal.header().notesUsed, capacity = journal.header().notesCapacity;
  if (count_ == earlyCount_) {
    if (count_ < kMostEarly && used < capacity / 3 * 2) ++earlyCount_;
    firstLate_ = earlyCount_;
    lateNotesAt_ = used;
    return;
  }
  if (count_ - firstLate_ < kMostLate && capacity - used >= kRoomForOne) return;
  const bool isFirstGap = firstLate_ == earlyCount_;
  firstLate_ += (count_ - firstLate_ + 1) / 2;
  journal.dropNotes(lateNotesAt_, [this](std::string_view line) {
    const unsigned long index = line.substr(0, 3) == "oom" ? std::strtoul(line.data() + 3, nullptr, 10) : 0;
    return index >= earlyCount_ && index < firstLate_;
  });
  if (isFirstGap) journal.note("trace", "full", 1);
}

void OomLog::recordSuccess(journal::Journal& journal, const Decoded& call, const Holdings& holdings) {
  for (unsigned index = firstOpen_; index < count_; ++index) {
    Kept& kept = kept_[index % kMostEarly];
    if (kept.api != call.entry.api || kept.onHost != holdings.requestOf(call).onHost) continue;
    followTest();
    if (index < firstOpen_) return;
    char prefix[16];
    scopeToOom(journal, index, prefix).note("call", "recovered", 1);
    kept.api = nullptr;
  }
  while (firstOpen_ < count_ && !kept_[firstOpen_ % kMostEarly].api) ++firstOpen_;
}

// pytest keeps this variable current, and the processes that a test starts inherit it.
void OomLog::followTest() {
  char test[sizeof test_] = {};
  os::copyVariable("PYTEST_CURRENT_TEST", test, sizeof test);
  if (std::strcmp(test, test_) == 0) return;
  std::memcpy(test_, test, sizeof test);
  firstOpen_ = count_;
}

}  // namespace pinprobe::tracer
