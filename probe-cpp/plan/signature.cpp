#include "signature.h"

#include <algorithm>

#include "words.h"

namespace pinprobe::plan {
namespace {

Parameter parseParameter(std::string_view text) {
  Parameter parameter;
  const auto sides = split(text, '=');
  if (sides.size() > 1) parameter.fallback = sides[1];
  const auto nameAndType = split(sides[0], ':');
  parameter.name = nameAndType[0];
  std::string_view type = nameAndType[1];
  parameter.releases = type.back() == '!';
  if (parameter.releases) type.remove_suffix(1);
  for (const std::string_view choice : split(type, '|')) {
    const size_t open = choice.find('(');
    if (open == std::string_view::npos) {
      parameter.kinds.emplace_back(choice);
    } else {
      const auto value = parseNumber(choice.substr(open + 1, choice.size() - open - 2), false);
      parameter.words.emplace_back(choice.substr(0, open), value.value());
    }
  }
  return parameter;
}

}  // namespace

bool Parameter::accepts(std::string_view kind) const {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}

Signature parseSignature(std::string_view text) {
  const auto words = split(text, ' ');
  const bool hasResult = words.size() > 1 && words[1] == "=";
  Signature signature;
  if (hasResult) signature.result = words[0];
  size_t next = hasResult ? 2 : 0;
  signature.name = words[next++];
  for (; next < words.size(); ++next) signature.parameters.push_back(parseParameter(words[next]));
  return signature;
}

}  // namespace pinprobe::plan
