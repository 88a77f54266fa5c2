#include "records.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

namespace pinprobe::ledger {
namespace {

constexpr uint64_t kSlices = 128;
constexpr size_t kLongestText = 4000;

// Fills in the head of the record that runs from `start` to the end.
void seal(std::string& records, size_t start, Type type) {
  Head head{2166136261u, type, static_cast<uint16_t>(records.size() - start)};
  std::memcpy(&records[start], &head, sizeof head);
  for (size_t at = start + sizeof head.check; at < records.size(); at += 4) {
    uint32_t word;
    std::memcpy(&word, &records[at], 4);
    head.check = (head.check ^ word) * 16777619u;
  }
  std::memcpy(&records[start], &head, sizeof head);
}

// Calls `visit(type, bytes, change)` for each record. `change` is empty for any other kind.
template <typename Visit>
void forEachRecord(std::string_view records, Visit visit) {
  Head head;
  for (size_t at = 0; at < records.size(); at += head.size) {
    std::memcpy(&head, &records[at], sizeof head);
    std::optional<Change> change;
    if (head.type >= Type::Pin && head.type <= Type::Sum) std::memcpy(&change.emplace(), &records[at], sizeof(Change));
    visit(head.type, records.substr(at, head.size), change);
  }
}

// The times of each slice's first highest point and of its last change, in order.
std::vector<uint64_t> chooseMoments(std::string_view records) {
  struct Point {
    uint64_t timeNs;
    int64_t total;
  };
  std::vector<Point> points;
  forEachRecord(records, [&](Type, std::string_view, const std::optional<Change>& change) {
    if (!change) return;
    if (points.empty() || points.back().timeNs != change->timeNs) {
      points.push_back({change->timeNs, points.empty() ? 0 : points.back().total});
    }
    points.back().total += change->bytes;
  });
  std::vector<uint64_t> moments;
  for (auto from = points.begin(); from != points.end();) {
    const uint64_t endNs = from->timeNs + (points.back().timeNs - points.front().timeNs) / kSlices;
    const auto to = std::find_if(from, points.end(), [&](const Point& point) { return point.timeNs > endNs; });
    moments.push_back(
        std::max_element(from, to, [](const Point& a, const Point& b) { return a.total < b.total; })->timeNs);
    moments.push_back((to - 1)->timeNs);
    from = to;
  }
  return moments;
}

}  // namespace

void appendRecord(std::string& records, Type type, const void* record, size_t size) {
  records.append(static_cast<const char*>(record), size);
  seal(records, records.size() - size, type);
}

void appendText(std::string& records, Type type, std::string_view text) {
  const size_t start = records.size();
  text = text.substr(0, kLongestText);
  records.append(sizeof(Head), '\0').append(text).append((8 - text.size() % 8) % 8, '\0');
  seal(records, start, type);
}

std::string thin(std::string_view records) {
  const std::vector<uint64_t> moments = chooseMoments(records);
  std::string kept;
  std::map<uint32_t, Change> sums;
  uint64_t latestNs = 0;
  const auto writeSums = [&] {
    for (auto& [holder, sum] : sums) {
      sum.holder = holder;
      sum.timeNs = latestNs;
      if (sum.bytes || sum.buffers || sum.pools) appendRecord(kept, Type::Sum, &sum, sizeof sum);
    }
    sums.clear();
  };
  auto next = moments.begin();
  forEachRecord(records, [&](Type type, std::string_view bytes, const std::optional<Change>& change) {
    if (!change) {
      if (type > Type::Sum) writeSums();
      kept.append(bytes);
      return;
    }
    for (; *next < change->timeNs; ++next) writeSums();
    latestNs = change->timeNs;
    Change& sum = sums[change->holder];
    sum.bytes += change->bytes;
    sum.buffers += change->buffers;
    sum.pools += change->pools;
  });
  writeSums();
  return kept;
}

}  // namespace pinprobe::ledger
