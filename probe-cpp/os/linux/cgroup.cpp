#include "cgroup.h"

#include <algorithm>
#include <iterator>

#include "kernel_file.h"

namespace pinprobe::os {
namespace {

struct CgroupNames {
  const char *limit, *usage, *events, *activeCache, *inactiveCache;
};
constexpr CgroupNames kVersion1{"/memory.limit_in_bytes", "/memory.usage_in_bytes", "/memory.oom_control",
                                "total_active_file ", "total_inactive_file "};
constexpr CgroupNames kVersion2{"/memory.max", "/memory.current", "/memory.events", "active_file ", "inactive_file "};

struct LimitedLevel {
  uint64_t limit;
  KernelFile usage, stat;
};

const CgroupNames* cgroupNames = nullptr;
LimitedLevel limitedLevels[4];
size_t limitedLevelCount = 0;
KernelFile cgroupEvents;

std::string_view field(std::string_view line, char separator, int index) {
  for (; index > 0; --index) line.remove_prefix(std::min(line.size(), line.find(separator) + 1));
  return line.substr(0, line.find(separator));
}

bool listsMemory(std::string_view list) {
  return ("," + std::string(list) + ",").find(",memory,") != std::string::npos;
}

template <typename Visit>
void readLines(const char* path, Visit visit) {
  KernelFile file;
  if (file.open(path)) file.forEachLine(visit);
  file.close();
}

}  // namespace

void openCgroup() {
  std::string path;
  readLines("/proc/self/cgroup", [&](std::string_view line) {
    const bool version1 = listsMemory(field(line, ':', 1));
    if (version1 || line.substr(0, 3) == "0::") {
      cgroupNames = version1 ? &kVersion1 : &kVersion2;
      path = line.substr(line.find(':', line.find(':') + 1) + 1);
    }
    return !version1;
  });

  std::string mount;
  readLines("/proc/self/mountinfo", [&](std::string_view line) {
    const std::string_view tail = line.substr(std::min(line.size(), line.find(" - ")));
    const std::string_view type = field(tail, ' ', 2);
    if (cgroupNames == &kVersion1 ? type != "cgroup" || !listsMemory(field(tail, ' ', 4)) : type != "cgroup2")
      return true;
    mount = field(line, ' ', 4);
    // A container sees only its own part of the hierarchy, mounted from that part's root.
    const std::string_view root = field(line, ' ', 3);
    if (root != "/") path = path.compare(0, root.size(), root) == 0 ? path.substr(root.size()) : "";
    return false;
  });
  if (mount.empty()) cgroupNames = nullptr;
  if (!cgroupNames) return;

  if (path == "/") path.clear();
  cgroupEvents.open(mount + path + cgroupNames->events);
  for (; limitedLevelCount < std::size(limitedLevels); path.erase(path.rfind('/'))) {
    KernelFile file;
    file.open(mount + path + cgroupNames->limit);
    LimitedLevel& level = limitedLevels[limitedLevelCount];
    level.limit = file.number();
    file.close();
    // Version 1 writes "no limit" as a number near 2^63.
    if (level.limit < uint64_t{1} << 62 && level.usage.open(mount + path + cgroupNames->usage)) {
      level.stat.open(mount + path + "/memory.stat");
      ++limitedLevelCount;
    }
    if (path.find('/') == std::string::npos) break;
  }
}

CgroupMemory cgroupMemory() {
  CgroupMemory tightest{cgroupNames && limitedLevelCount == 0 ? kUnlimited : kUnavailable, kUnavailable};
  uint64_t leastRoom = UINT64_MAX;
  for (size_t index = 0; index < limitedLevelCount; ++index) {
    const LimitedLevel& level = limitedLevels[index];
    uint64_t used = level.usage.number();
    if (used == kUnavailable) continue;
    for (const char* key : {cgroupNames->activeCache, cgroupNames->inactiveCache}) {
      const uint64_t cache = level.stat.number(key);
      if (cache != kUnavailable) used -= std::min(used, cache);
    }
    const uint64_t room = level.limit - std::min(level.limit, used);
    if (room >= leastRoom) continue;
    leastRoom = room;
    tightest = {level.limit, used};
  }
  return tightest;
}

uint64_t cgroupOomKills() { return cgroupEvents.number("oom_kill "); }

}  // namespace pinprobe::os
