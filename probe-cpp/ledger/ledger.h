// Writes one process's ledger, and numbers what it has written before. The caller does the locking.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "file.h"

namespace pinprobe::ledger {

class Ledger {
 public:
  // These three return a number, and write a record the first time. They return 0 when there was no room.
  uint32_t text(std::string_view text);
  // `frames` are lines, innermost first.
  uint32_t stack(std::string_view frames);
  uint32_t holder(const Holder& holder);

  // The same note is written only once.
  void note(std::string_view key, std::string_view value);
  // What one call changed. It fills in their heads, time and step, and returns the time.
  template <typename Changes>
  uint64_t recordChanges(Type type, Changes&& changes) {
    return recordChanges(type, changes.data(), changes.size());
  }
  // It fills in the time, and returns it.
  uint64_t recordFailure(Type type, FailedCall failure);
  void recordSessionEnd();
  void recordMainEnd();
  // The figures are still complete if there is no room for this.
  void recordObservation(Type type, std::string_view json);

  // The text that names the holder's test or fixture. 0 for none.
  uint32_t ownerOf(uint32_t holder) const { return ownerOfHolder_[holder]; }

  File file;

 private:
  struct SameHolder {
    size_t operator()(const Holder& holder) const;
    bool operator()(const Holder& one, const Holder& other) const;
  };

  uint64_t recordChanges(Type type, Change* changes, size_t count);
  uint64_t nextTimeNs();
  template <typename Record>
  bool publish(Type type, const Record& record, std::string_view text = {});
  bool append(std::string_view records);

  std::unordered_map<std::string, uint32_t> texts_;
  std::unordered_map<uint64_t, uint32_t> stacks_;  // by caller and frame
  std::unordered_map<Holder, uint32_t, SameHolder, SameHolder> holders_;
  std::vector<uint32_t> ownerOfHolder_ = {0};
  std::set<std::string> notes_;
  std::string key_, pending_;  // kept for their capacity
  uint64_t latestNs_ = 0;
};

}  // namespace pinprobe::ledger
