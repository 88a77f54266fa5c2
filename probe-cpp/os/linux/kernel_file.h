// A file under /proc or /sys that is opened early and read again later, when no descriptor or heap may be left.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string_view>

#include "../os.h"

namespace pinprobe::os {

class KernelFile {
 public:
  bool open(const std::string& path) {
    close();
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    return descriptor_ >= 0;
  }

  void close() {
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = -1;
  }

  int descriptor() const { return descriptor_; }

  // Calls `visit` with each line, cut to 512 bytes, until it returns false. False when the file cannot be read.
  template <typename Visit>
  bool forEachLine(Visit visit) const {
    char block[4096];
    char line[512];
    size_t length = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(descriptor_, block, sizeof block, at)) > 0; at += got) {
      for (const char character : std::string_view(block, static_cast<size_t>(got))) {
        if (character != '\n') {
          if (length < sizeof line) line[length++] = character;
        } else if (visit(std::string_view(line, length))) {
          length = 0;
        } else {
          return true;
        }
      }
    }
    return got == 0;
  }

  // The number after `key` at the start of a line, in bytes if it is in kB. An empty key reads the first line.
  uint64_t number(std::string_view key = {}) const {
    uint64_t value = kUnavailable;
    forEachLine([&](std::string_view line) {
      if (line.substr(0, key.size()) != key) return true;
      line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t", key.size())));
      if (line == "max") value = kUnlimited;
      const bool parsed = std::from_chars(line.data(), line.data() + line.size(), value).ec == std::errc();
      if (parsed && line.find(" kB") != std::string_view::npos) value *= 1024;
      return false;
    });
    return value;
  }

 private:
  int descriptor_ = -1;
};

}  // namespace pinprobe::os
