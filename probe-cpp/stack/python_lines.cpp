// The format is in CPython's InternalDocs/code_objects.md. Only an entry's first byte has its top bit set. That byte
// holds the entry's form and how many instructions it covers.
#include "python_lines.h"

#include <cstdint>

namespace pinprobe::stack {
namespace {

// Six bits a byte, lowest first. The lowest bit of the whole is the sign.
int readLineChange(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t at = 0; at < bytes.size() && at < 6; ++at) {
    value |= static_cast<uint32_t>(bytes[at] & 63) << (6 * at);
    if (!(bytes[at] & 64)) break;
  }
  const int size = static_cast<int>(value >> 1);
  return value & 1 ? -size : size;
}

}  // namespace

int findPythonLine(std::string_view table, int firstLine, size_t index) {
  constexpr int kSameLine = 10, kNoColumns = 13, kNoLocation = 15;
  int64_t line = firstLine;
  size_t covered = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    const int head = static_cast<unsigned char>(table[at]);
    if (head < 128) continue;
    const int form = (head >> 3) & 15;
    if (form > kSameLine && form < kNoLocation) {
      line += form < kNoColumns ? form - kSameLine : readLineChange(table.substr(at + 1));
    }
    covered += (head & 7) + 1;
    if (index < covered) return form == kNoLocation ? 0 : static_cast<int>(line);
  }
  return 0;
}

}  // namespace pinprobe::stack
