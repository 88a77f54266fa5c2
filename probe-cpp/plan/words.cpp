#include "words.h"

#include <charconv>

namespace pinprobe::plan {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t at; (at = text.find(separator)) != std::string_view::npos; text.remove_prefix(at + 1)) {
    pieces.push_back(text.substr(0, at));
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string> splitWords(std::string_view line) {
  const auto joins = [](char character) { return character == '=' || character == ','; };
  std::vector<std::string> words;
  bool afterBlank = false;
  for (const char character : line) {
    if (character == ' ' || character == '\t') {
      afterBlank = true;
      continue;
    }
    if (words.empty() || (afterBlank && !joins(character) && !joins(words.back().back()))) words.emplace_back();
    words.back() += character;
    afterBlank = false;
  }
  return words;
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& character : result) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return result;
}

std::optional<uint64_t> parseNumber(std::string_view text, bool units) {
  const std::string word = lowered(text);
  const bool hexadecimal = word.rfind("0x", 0) == 0;
  const char* const stop = word.data() + word.size();
  uint64_t value = 0;
  const auto [rest, error] = std::from_chars(word.data() + (hexadecimal ? 2 : 0), stop, value, hexadecimal ? 16 : 10);
  if (error != std::errc()) return std::nullopt;
  if (rest == stop) return value;
  if (!units || hexadecimal) return std::nullopt;
  int shift = 0;
  for (const char* unit : {"b", "kib", "mib", "gib", "tib", "pib", "eib"}) {
    if (std::string_view(rest, static_cast<size_t>(stop - rest)) == unit && value <= UINT64_MAX >> shift) {
      return value << shift;
    }
    shift += 10;
  }
  return std::nullopt;
}

std::string decodeText(std::string_view bytes) {
  const bool little = bytes.substr(0, 2) == "\xFF\xFE";
  const bool wide = little || bytes.substr(0, 2) == "\xFE\xFF";
  if (bytes.substr(0, 3) == "\xEF\xBB\xBF") bytes.remove_prefix(3);
  if (wide) bytes.remove_prefix(2);
  const size_t width = wide ? 2 : 1;
  std::string text;
  char previous = 0;
  for (size_t at = 0; at + width <= bytes.size(); at += width) {
    char character = bytes[at];
    if (wide) character = bytes[at + (little ? 1 : 0)] == 0 ? bytes[at + (little ? 0 : 1)] : '?';
    // A no-break space, as pasted from a web page. UTF-8 puts \xC2 before it.
    if (!wide && bytes.substr(at, 2) == "\xC2\xA0") continue;
    if (character == '\xA0') character = ' ';
    if (character != '\n' || previous != '\r') text += character == '\r' ? '\n' : character;
    previous = character;
  }
  return text;
}

}  // namespace pinprobe::plan
