#include "neighbours.h"

#include <algorithm>

#include "../journal/journal.h"
#include "format.h"

namespace pinprobe::ledger {
namespace {

constexpr std::string_view kLockEnding = ".running";
// Looking at one lock takes less than this, unless the look was descheduled. That must not put the next one off for
// long.
constexpr uint64_t kLongestLookAtLockNs = 100'000;

}  // namespace

size_t lookAtLocks(const std::string& folder, const std::string& ownLock, uint64_t timeNs) {
  size_t count = 0;
  for (const std::string& name : os::listFolder(folder)) {
    const size_t stem = name.size() - std::min(name.size(), kLockEnding.size());
    if (name.compare(stem, std::string::npos, kLockEnding) != 0 || name == ownLock) continue;
    ++count;
    const std::optional<bool> isRunning = os::isFileLocked(folder + name);
    if (!isRunning) continue;
    const size_t field = *isRunning ? offsetof(Sightings, runningNs) : offsetof(Sightings, goneNs);
    os::overwriteNumber(folder + name.substr(0, stem), offsetof(Header, byLock) + field, timeNs);
    if (!*isRunning) os::removeFile(folder + name);
  }
  return count;
}

void Neighbours::join(const std::string& folder, const std::string& ownName) {
  folder_ = folder + "/";
  ownLock_ = ownName + std::string(kLockEnding);
  os::createLockedFile(folder_ + ownLock_);
}

void Neighbours::look(uint64_t timeNs) {
  if (timeNs < nextLookNs_) return;
  const uint64_t startNs = journal::monotonicNs();
  const size_t count = lookAtLocks(folder_, ownLock_, timeNs);
  const uint64_t endNs = journal::monotonicNs();
  nextLookNs_ = endNs + 400 * std::min<uint64_t>(endNs - startNs, (count + 2) * kLongestLookAtLockNs);
}

}  // namespace pinprobe::ledger
