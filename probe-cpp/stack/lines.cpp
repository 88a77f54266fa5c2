#include "lines.h"

#include <charconv>

namespace pinprobe::stack {
namespace {

// Returns the end of what it wrote, which is at most 4 bytes.
char* encodeUtf8(uint32_t code, char* out) {
  // Python holds a file name's undecodable bytes as these surrogates.
  if (code >= 0xdc80 && code <= 0xdcff) {
    *out++ = static_cast<char>(code & 0xff);
  } else if (code < 0x80 || (code >= 0xd800 && code <= 0xdfff)) {
    *out++ = code < ' ' || code >= 0x80 ? '?' : static_cast<char>(code);
  } else {
    const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = static_cast<char>((0xff80 >> following) | (code >> (6 * following)));
    for (int left = following - 1; left >= 0; --left) *out++ = static_cast<char>(0x80 | ((code >> (6 * left)) & 0x3f));
  }
  return out;
}

}  // namespace

void addNumber(std::string& line, uint64_t number, int base) {
  char digits[24] = {'\t'};
  line.append(digits, std::to_chars(digits + 1, digits + sizeof digits, number, base).ptr - digits);
}

void addText(std::string& line, std::string_view text, size_t mostBytes) {
  while (mostBytes > 0 && mostBytes < text.size() && (text[mostBytes] & 0xc0) == 0x80) --mostBytes;
  line += '\t';
  for (const char byte : text.substr(0, mostBytes)) line += static_cast<unsigned char>(byte) < ' ' ? '?' : byte;
}

void addWideText(std::string& line, std::wstring_view text, size_t mostBytes) {
  char field[kMostPathBytes + 8];
  char* out = field;
  *out++ = '\t';
  for (size_t index = 0; index < text.size() && out <= field + mostBytes; ++index) {
    uint32_t code = static_cast<uint32_t>(text[index]);
    if (code >= ' ' && code < 0x80) {
      *out++ = static_cast<char>(code);
      continue;
    }
    // Windows spells a character beyond 16 bits as two.
    if ((code >> 10) == 0x36 && index + 1 < text.size() && (text[index + 1] >> 10) == 0x37) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (text[++index] & 0x3ff);
    }
    out = encodeUtf8(code, out);
  }
  line.append(field, out - field);
}

}  // namespace pinprobe::stack
