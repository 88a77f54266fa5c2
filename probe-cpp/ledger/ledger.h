// Writes one process's ledger, and numbers what it has written before. The caller does the locking.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "file.h"

namespace pinprobe::ledger {

class Ledger {
 public:
  // `frames` are lines, innermost first. 0 when there was no room.
  uint32_t holder(std::string_view frames, std::string_view test, std::string_view api);
  void noteLibrary(const std::string& path);
  // What one call changed. The changes need no head, time or thread.
  void recordChanges(Type type, const std::vector<Change>& changes, uint32_t thread);
  void recordFailure(Type type, Failure failure);
  // How many buffers and pools the holders with this test have.
  int64_t countHeldBy(const std::string& test) const;

  File file;

 private:
  uint32_t text(std::string_view text);
  uint32_t stack(std::string_view frames);
  uint64_t nextTimeNs();
  bool publish(Type type, const void* record, size_t size);

  std::unordered_map<std::string, uint32_t> texts_;
  std::unordered_map<uint64_t, uint32_t> stacks_;  // by caller and frame
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> holders_;
  std::vector<uint32_t> testOfHolder_ = {0};
  std::unordered_map<uint32_t, int64_t> heldByTest_;
  std::set<std::string> libraries_;
  std::string key_, pending_;  // kept for their capacity
  uint64_t latestNs_ = 0;
};

}  // namespace pinprobe::ledger
