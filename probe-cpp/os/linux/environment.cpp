// setenv frees the array that getenv walks, so getenv can crash while another thread sets a variable. Here the kernel
// does the reading, and answers a stale pointer with an error.
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "../os.h"

namespace pinprobe::os {
namespace {

// Copies up to the end of the page, since the next may not be mapped. Returns how many bytes that was, or 0.
size_t copyWithinPage(const void* from, void* to, size_t capacity) {
  const size_t size = std::min(capacity, 4096 - reinterpret_cast<uintptr_t>(from) % 4096);
  const iovec local{to, size}, remote{const_cast<void*>(from), size};
  return static_cast<size_t>(std::max<ssize_t>(0, process_vm_readv(getpid(), &local, 1, &remote, 1, 0)));
}

// Copies items up to the first that is zero, or `most` of them.
template <typename Items, typename Item>
bool copyTerminated(const Item* from, Items& to, size_t most) {
  Item piece[256];
  to.clear();
  while (from && to.size() < most) {
    const size_t wanted = std::min(sizeof piece, (most - to.size()) * sizeof(Item));
    const size_t count = copyWithinPage(from + to.size(), piece, wanted) / sizeof(Item);
    if (count == 0) return false;
    const Item* const end = std::find(piece, piece + count, Item{});
    to.insert(to.end(), static_cast<const Item*>(piece), end);
    if (end != piece + count) break;
  }
  return true;
}

bool copyEntries(std::vector<const char*>& entries) {
  const char* const* const array = __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
  return copyTerminated(array, entries, 1 << 20);
}

}  // namespace

WatchedVariable::WatchedVariable(const char* name) : name_(name), value_(readVariable(name)) {}

const std::string& WatchedVariable::read() {
  // The C library never changes an entry's text. It points the array at a new one.
  if (!copyEntries(latestEntries_) || latestEntries_ == entries_) return value_;
  const std::string prefix = std::string(name_) + "=";
  std::string text;
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::vector<const char*> entries = latestEntries_;
    // A variable that was set lately is near the end.
    const auto found = std::find_if(entries.rbegin(), entries.rend(), [&](const char* entry) {
      if (std::count(entries_.begin(), entries_.end(), entry)) return entry == ownEntry_;
      return copyTerminated(entry, text, prefix.size()) && text == prefix;
    });
    const char* const entry = found == entries.rend() ? nullptr : *found;
    if (entry && !copyTerminated(entry + prefix.size(), text, kLongestWatchedValue)) continue;
    // An array that changed meanwhile may have been read half old and half new.
    if (!copyEntries(latestEntries_) || latestEntries_ != entries) continue;
    value_ = entry ? text : "";
    ownEntry_ = entry;
    entries_ = std::move(entries);
    break;
  }
  return value_;
}

}  // namespace pinprobe::os
