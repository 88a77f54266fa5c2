#include "ledger.h"

#include <algorithm>

#include "../journal/journal.h"
#include "records.h"

namespace pinprobe::ledger {
namespace {

// The number of `key`. A new one gets the next, provided that `write` publishes its record.
template <typename Table, typename Key, typename Write>
uint32_t intern(Table& table, const Key& key, Write write) {
  const auto [entry, isNew] = table.try_emplace(key, static_cast<uint32_t>(table.size() + 1));
  if (!isNew || write()) return entry->second;
  table.erase(entry);
  return 0;
}

// Any one record fits in this, so that writing one never allocates between taking a number and publishing it.
constexpr size_t kRecordRoom = 4096;

}  // namespace

uint32_t Ledger::holder(std::string_view frames, std::string_view test, std::string_view api) {
  if (pending_.capacity() < kRecordRoom) pending_.reserve(kRecordRoom);
  const Holder record{{}, stack(frames), text(test), text(api), 0};
  testOfHolder_.resize(holders_.size() + 2);
  const uint32_t holder = intern(holders_, std::make_tuple(record.stack, record.test, record.api),
                                 [&] { return publish(Type::Holder, &record, sizeof record); });
  if (holder != 0) testOfHolder_[holder] = record.test;
  return holder;
}

void Ledger::noteLibrary(const std::string& path) {
  if (!libraries_.insert(path).second) return;
  pending_.clear();
  appendText(pending_, Type::Library, path);
  file.append(pending_);
}

void Ledger::recordChanges(Type type, const std::vector<Change>& changes, uint32_t thread) {
  if (changes.empty()) return;
  const uint64_t timeNs = nextTimeNs();
  pending_.clear();
  for (Change change : changes) {
    change.timeNs = timeNs;
    change.thread = thread;
    heldByTest_[testOfHolder_[change.holder]] += change.buffers + change.pools;
    appendRecord(pending_, type, &change, sizeof change);
  }
  file.append(pending_);
}

void Ledger::recordFailure(Type type, Failure failure) {
  failure.timeNs = nextTimeNs();
  publish(type, &failure, sizeof failure);
}

int64_t Ledger::countHeldBy(const std::string& test) const {
  const auto known = texts_.find(test);
  if (known == texts_.end() && !test.empty()) return 0;
  const auto held = heldByTest_.find(test.empty() ? 0 : known->second);
  return held == heldByTest_.end() ? 0 : held->second;
}

uint32_t Ledger::text(std::string_view text) {
  if (text.empty()) return 0;
  return intern(texts_, key_.assign(text), [&] {
    pending_.clear();
    appendText(pending_, Type::Text, text);
    return file.append(pending_);
  });
}

uint32_t Ledger::stack(std::string_view frames) {
  uint32_t caller = 0;
  while (!frames.empty()) {
    frames.remove_suffix(1);
    const size_t start = frames.rfind('\n') + 1;
    const Stack record{{}, caller, text(frames.substr(start))};
    caller = intern(stacks_, uint64_t{caller} << 32 | record.frame,
                    [&] { return publish(Type::Stack, &record, sizeof record); });
    frames = frames.substr(0, start);
  }
  return caller;
}

uint64_t Ledger::nextTimeNs() { return latestNs_ = std::max(latestNs_ + 1, journal::monotonicNs()); }

bool Ledger::publish(Type type, const void* record, size_t size) {
  pending_.clear();
  appendRecord(pending_, type, record, size);
  return file.append(pending_);
}

}  // namespace pinprobe::ledger
