#include "ledger.h"

#include <algorithm>

#include "../journal/journal.h"
#include "../os/hot.h"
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

constexpr size_t kLongestName = 4000;
// Any numbered record fits in this, so that writing one never allocates between taking a number and publishing it.
constexpr size_t kRecordRoom = 4096;

std::string_view fieldsOf(const Holder& holder) {
  return {reinterpret_cast<const char*>(&holder) + sizeof(Head), sizeof holder - sizeof(Head)};
}

}  // namespace

size_t Ledger::SameHolder::operator()(const Holder& holder) const {
  return std::hash<std::string_view>()(fieldsOf(holder));
}

bool Ledger::SameHolder::operator()(const Holder& one, const Holder& other) const {
  return fieldsOf(one) == fieldsOf(other);
}

template <typename Record>
bool Ledger::publish(Type type, const Record& record, std::string_view text) {
  pending_.clear();
  appendRecord(pending_, type, record, text);
  return append(pending_);
}

PINPROBE_HOT bool Ledger::append(std::string_view records) {
  if (file.append(records)) return true;
  ++file.header().dropped;
  return false;
}

uint32_t Ledger::text(std::string_view text) {
  if (pending_.capacity() < kRecordRoom) pending_.reserve(kRecordRoom);
  if (text.empty()) return 0;
  return intern(texts_, key_.assign(text.substr(0, kLongestName)), [&] { return publish(Type::Text, Head{}, key_); });
}

uint32_t Ledger::stack(std::string_view frames) {
  uint32_t caller = 0;
  while (!frames.empty()) {
    frames.remove_suffix(1);
    const size_t start = frames.rfind('\n') + 1;
    const Stack record{{}, caller, text(frames.substr(start))};
    caller = intern(stacks_, uint64_t{caller} << 32 | record.frame, [&] { return publish(Type::Stack, record); });
    frames = frames.substr(0, start);
  }
  return caller;
}

uint32_t Ledger::holder(const Holder& holder) {
  ownerOfHolder_.resize(holders_.size() + 2);
  const uint32_t number = intern(holders_, holder, [&] { return publish(Type::Holder, holder); });
  if (number != 0) ownerOfHolder_[number] = holder.memory == Memory::Pinned ? holder.owner : UINT32_MAX;
  return number;
}

void Ledger::note(std::string_view key, std::string_view value) {
  const auto [line, isNew] = notes_.insert(std::string(key).append("=").append(value));
  if (isNew) publish(Type::Note, Head{}, *line);
}

PINPROBE_HOT uint64_t Ledger::recordChanges(Type type, Change* changes, size_t count) {
  if (count == 0) return latestNs_;
  const uint64_t timeNs = nextTimeNs();
  for (Change* change = changes; change != changes + count; ++change) {
    change->timeNs = timeNs;
    change->step = static_cast<uint32_t>(file.header().steps.load(std::memory_order_relaxed));
    sealRecord(change, type, sizeof(Change));
  }
  append({reinterpret_cast<const char*>(changes), count * sizeof(Change)});
  return timeNs;
}

uint64_t Ledger::recordFailure(Type type, FailedCall failure) {
  failure.timeNs = nextTimeNs();
  publish(type, failure);
  return failure.timeNs;
}

void Ledger::recordSessionEnd() { publish(Type::SessionEnd, Observation{{}, nextTimeNs()}); }

void Ledger::recordMainEnd() { publish(Type::MainEnd, Observation{{}, nextTimeNs()}); }

void Ledger::recordObservation(Type type, std::string_view json) {
  if (json.size() > kLongestText) return;
  pending_.clear();
  appendRecord(pending_, type, Observation{{}, nextTimeNs()}, json);
  file.append(pending_);
}

uint64_t Ledger::nextTimeNs() { return latestNs_ = std::max(latestNs_ + 1, journal::monotonicNs()); }

}  // namespace pinprobe::ledger
