// Ledger records in memory.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "format.h"

namespace pinprobe::ledger {

constexpr size_t kLongestText = 32000;

// Fills in the head of a record that is otherwise complete.
inline void sealRecord(void* record, Type type, size_t size) {
  Head head{2166136261u, type, static_cast<uint16_t>(size)};
  std::memcpy(record, &head, sizeof head);
  for (size_t at = sizeof head.check; at < size; at += 4) {
    uint32_t word;
    std::memcpy(&word, static_cast<char*>(record) + at, 4);
    head.check = (head.check ^ word) * 16777619u;
  }
  std::memcpy(record, &head, sizeof head);
}

// Appends a record that starts with `fixed`, whose head it fills in, and goes on with `text`.
void appendBytes(std::string& records, Type type, std::string_view fixed, std::string_view text);

template <typename Record>
void appendRecord(std::string& records, Type type, const Record& record, std::string_view text = {}) {
  appendBytes(records, type, {reinterpret_cast<const char*>(&record), sizeof record}, text);
}

template <typename Record>
Record readRecord(std::string_view bytes) {
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  return record;
}

// Calls `visit(type, bytes)` for each.
template <typename Visit>
void forEachRecord(std::string_view records, Visit visit) {
  while (!records.empty()) {
    const auto head = readRecord<Head>(records);
    // Only another program can have written this, by overwriting the file.
    if (head.size < sizeof head || head.size > records.size()) return;
    visit(head.type, records.substr(0, head.size));
    records.remove_prefix(head.size);
  }
}

}  // namespace pinprobe::ledger
