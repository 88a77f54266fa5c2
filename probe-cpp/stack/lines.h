// Writing the lines that stack.h describes, within its limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pinprobe::stack {

// A deeper stack keeps this many frames at each end. The outer ones say which test or thread it is.
constexpr size_t kInnerFrames = 113;
constexpr size_t kOuterFrames = 12;
constexpr size_t kMostNameBytes = 250;
constexpr size_t kMostPathBytes = 1700;

// Each adds a tab and one field. Text is cut at a whole character, and a control character becomes `?`.
void addNumber(std::string& line, uint64_t number, int base);
void addText(std::string& line, std::string_view text, size_t mostBytes);
void addWideText(std::string& line, std::wstring_view text, size_t mostBytes);

// Takes frames from the innermost on, and writes those that are kept.
template <typename Frame>
class BothEnds {
 public:
  void add(const Frame& frame) { kept_[slotOf(count_++)] = frame; }
  size_t count() const { return count_; }

  template <typename Write>
  void write(std::string& lines, Write writeFrame) const {
    for (size_t index = 0; index < count_; ++index) {
      if (index == kInnerFrames && count_ > kInnerFrames + kOuterFrames) {
        lines += "g\n";
        index = count_ - kOuterFrames;
      }
      writeFrame(kept_[slotOf(index)]);
      lines += '\n';
    }
  }

 private:
  static size_t slotOf(size_t index) { return index < kInnerFrames ? index : kInnerFrames + index % kOuterFrames; }

  Frame kept_[kInnerFrames + kOuterFrames];
  size_t count_ = 0;
};

}  // namespace pinprobe::stack
