#include "file.h"

#include <cstring>
#include <new>

#include "../journal/journal.h"
#include "../os/hot.h"
#include "thin.h"

namespace pinprobe::ledger {
namespace {

// A suite may start thousands of processes that pin next to nothing.
constexpr size_t kFirstRegion = 16 << 10;
constexpr size_t kLargestRegion = 256 << 20;
constexpr unsigned kAppendsBetweenRetries = 64;

}  // namespace

bool File::open(const std::string& path, std::string_view processName, size_t thinAtBytes) {
  std::string error;
  path_ = path;
  thinAtBytes_ = thinAtBytes;
  region_ = {static_cast<char*>(os::mapFile(path, kFirstRegion, os::Open::New, error)), 0, kFirstRegion};
  if (!region_.bytes) return false;
  header_ = reinterpret_cast<Header*>(region_.bytes);
  header_->version = kVersion;
  header_->processId = os::processId();
  header_->startNs = journal::monotonicNs();
  header_->span = packSpan(0, 0);
  processName.copy(header_->name, sizeof header_->name - 1);
  std::atomic_thread_fence(std::memory_order_release);
  std::memcpy(header_->magic, kMagic, sizeof kMagic);
  return true;
}

PINPROBE_HOT bool File::append(std::string_view records) {
  // It moves on early: by the time of an OOM the process may have no descriptor or address space left to do so.
  const auto fits = [&](size_t room) { return sizeof(Header) + length_ + records.size() <= room; };
  if (!fits(region_.size / 4 * 3) && appendsUntilRetry_-- == 0) {
    appendsUntilRetry_ = moveOn(records.size()) ? 0 : kAppendsBetweenRetries;
  }
  if (!fits(region_.size)) return false;
  records.copy(region_.bytes + sizeof(Header) + length_, records.size());
  length_ += records.size();
  header_->span.store(packSpan(region_.offset, length_), std::memory_order_release);
  return true;
}

bool File::moveOn(size_t incoming) {
  std::string_view records(region_.bytes + sizeof(Header), length_);
  const bool thins = region_.size >= thinAtBytes_;
  std::string thinned;
  try {
    if (thins) records = thinned = thin(records);
  } catch (const std::bad_alloc&) {
    return false;
  }
  size_t size = thins ? region_.size : 4 * region_.size;
  while (sizeof(Header) + records.size() + incoming > size / 2) size *= 2;
  if (size > kLargestRegion) return false;

  Region next = spare_;
  if (next.size != size) {
    next = {static_cast<char*>(os::extendMappedFile(path_, fileEnd_, size)), fileEnd_, size};
    if (!next.bytes) return false;
    fileEnd_ += size;
    // The first region holds the header.
    if (spare_.offset != 0) os::unmapFile(spare_.bytes, spare_.size);
  }
  ++header_->moveCount;
  length_ = records.copy(next.bytes + sizeof(Header), records.size());
  header_->span.store(packSpan(next.offset, length_), std::memory_order_release);
  spare_ = region_;
  region_ = next;
  return true;
}

}  // namespace pinprobe::ledger
