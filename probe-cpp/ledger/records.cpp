#include "records.h"

namespace pinprobe::ledger {

void appendBytes(std::string& records, Type type, std::string_view fixed, std::string_view text) {
  const size_t start = records.size();
  records.append(fixed);
  text = text.substr(0, kLongestText);
  if (!text.empty()) records.append(text).append((8 - text.size() % 8) % 8, '\0');
  sealRecord(&records[start], type, records.size() - start);
}

}  // namespace pinprobe::ledger
