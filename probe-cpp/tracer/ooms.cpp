#include "ooms.h"

#include <cstdio>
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

int OomLog::recordFailure(journal::Journal& journal, const journal::Record& record, const Decoded& call,
                          const Holdings& holdings, const cu::Api* driver) {
  journal.recordFailure(journal::FailureKind::Status, &record);
  ++journal.header().cyclesCompleted;
  followTest();
  for (unsigned index = firstOpen_; index < count_; ++index) {
    if (kept_[index].api == call.entry.api && kept_[index].bytes == call.entry.bytes) return -1;
  }
  if (count_ == kMostKept) {
    if (firstOpen_ <= kMostKept) journal.note("trace", "full", 1);
    firstOpen_ = kMostKept + 1;
    return -1;
  }

  const evidence::Request request = holdings.requestOf(call);
  char prefix[16];
  journal::Journal own = scopeToOom(journal, count_, prefix);
  kept_[count_++] = {call.entry.api, call.entry.bytes, request.onHost};
  noteRecord(own, record);
  if (*test_) own.note("call", "test", test_);
  const int index = static_cast<int>(count_) - 1;
  if (!driver) return index;
  evidence::captureResources(own, holdings.total(request), request);
  holdings.noteGroups(own);
  constexpr unsigned kMostWithLog = 8;
  askDriver(own, *driver, request, count_ <= kMostWithLog);
  return index;
}

void OomLog::recordSuccess(journal::Journal& journal, const Decoded& call, const Holdings& holdings) {
  for (unsigned index = firstOpen_; index < count_; ++index) {
    Kept& kept = kept_[index];
    if (kept.api != call.entry.api || kept.onHost != holdings.requestOf(call).onHost) continue;
    followTest();
    if (index < firstOpen_) return;
    char prefix[16];
    scopeToOom(journal, index, prefix).note("call", "recovered", 1);
    kept.api = nullptr;
  }
  while (firstOpen_ < count_ && !kept_[firstOpen_].api) ++firstOpen_;
}

// pytest keeps this variable current, and the processes that a test starts inherit it.
void OomLog::followTest() {
  char test[sizeof test_] = {};
  os::copyVariable("PYTEST_CURRENT_TEST", test, sizeof test);
  if (std::strcmp(test, test_) == 0) return;
  std::memcpy(test_, test, sizeof test);
  if (firstOpen_ < count_) firstOpen_ = count_;
}

}  // namespace pinprobe::tracer
