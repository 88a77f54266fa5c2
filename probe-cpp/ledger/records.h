// A run of ledger records in memory.
#pragma once

#include <string>
#include <string_view>

#include "format.h"

namespace pinprobe::ledger {

// Gives `record` its head, and appends it. `size` is a multiple of 8.
void appendRecord(std::string& records, Type type, const void* record, size_t size);
void appendText(std::string& records, Type type, std::string_view text);

// The same records with their changes summed between the moments that format.h says are kept.
std::string thin(std::string_view records);

}  // namespace pinprobe::ledger
