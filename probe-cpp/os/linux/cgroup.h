// The memory limits of this process's cgroup and its ancestors, in either cgroup version.
#pragma once

#include "../os.h"

namespace pinprobe::os {

struct CgroupMemory {
  uint64_t limit;  // of the level with the least room; kUnlimited or kUnavailable where there is none to read
  uint64_t used;   // less the page cache, which the kernel can reclaim
};

void openCgroup();
CgroupMemory cgroupMemory();
uint64_t cgroupOomKills();

}  // namespace pinprobe::os
