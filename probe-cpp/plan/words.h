// Splitting and reading the words of a plan.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pinprobe::plan {

// Keeps empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
// Splits at blanks. Blanks around `=` and `,` do not separate words.
std::vector<std::string> splitWords(std::string_view line);
std::string lowered(std::string_view text);
// Decimal or 0x hexadecimal, with a binary unit such as MiB where `units` allows one. Empty on overflow.
std::optional<uint64_t> parseNumber(std::string_view text, bool units);
// Drops a BOM, narrows UTF-16 (a plan is ASCII outside its comments), and ends every line in \n.
std::string decodeText(std::string_view bytes);

}  // namespace pinprobe::plan
