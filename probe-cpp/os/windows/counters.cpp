#include <algorithm>

#include "../os.h"
#include "win32.h"

// psapi.h needs windows.h first.
#include <psapi.h>

namespace pinprobe::os {
namespace {

constexpr uint64_t kLowAddressEnd = uint64_t{1} << 40;
// A 64-bit process's handle table: 2^24 entries, less one in each page of 256.
constexpr uint64_t kHandleLimit = 16711680;

// VM_COUNTERS_EX of the driver kit. Unlike GetProcessMemoryInfo, it has the size of the address space.
struct VmCounters {
  SIZE_T peakVirtualSize;
  SIZE_T virtualSize;
  ULONG pageFaultCount;
  SIZE_T peakWorkingSetSize;
  SIZE_T workingSetSize;
  SIZE_T poolQuotasAndPagefile[6];
  SIZE_T privateUsage;
};
constexpr int kProcessVmCounters = 3;
using QueryProcess = LONG WINAPI(HANDLE, int, void*, ULONG, ULONG*);
QueryProcess* queryProcess = nullptr;

// For figures that cannot be 0 in a running process, where 0 means that the system does not keep them.
uint64_t unlessZero(uint64_t value) { return value == 0 ? kUnavailable : value; }

VmCounters readVmCounters() {
  VmCounters counters{};
  if (!queryProcess) return counters;
  const LONG status = queryProcess(GetCurrentProcess(), kProcessVmCounters, &counters, sizeof counters, nullptr);
  return status < 0 ? VmCounters{} : counters;
}

bool readMemoryStatus(MEMORYSTATUSEX& status) {
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) != 0;
}

struct Limit {
  uint64_t bytes;
  uint64_t used;

  uint64_t room() const { return used == kUnavailable ? bytes : bytes - std::min(bytes, used); }
};

uint64_t readJobMemory() {
  JOBOBJECT_LIMIT_VIOLATION_INFORMATION state{};
  const bool known =
      QueryInformationJobObject(nullptr, JobObjectLimitViolationInformation, &state, sizeof state, nullptr) != 0;
  return known ? unlessZero(state.JobMemory) : kUnavailable;
}

// Only the innermost job can be read. When that one has no limit, an outer one still may, so the limit is unavailable.
Limit readJobLimit() {
  Limit tightest{kUnavailable, kUnavailable};
  BOOL inJob = TRUE;
  if (IsProcessInJob(GetCurrentProcess(), nullptr, &inJob) && !inJob) return {kUnlimited, kUnavailable};
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  if (!QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr))
    return tightest;
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  if (flags & JOB_OBJECT_LIMIT_JOB_MEMORY) tightest = {job.JobMemoryLimit, readJobMemory()};
  if (flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) {
    const Limit own{job.ProcessMemoryLimit, unlessZero(readVmCounters().privateUsage)};
    if (own.room() < tightest.room()) tightest = own;
  }
  return tightest;
}

void collectCommit(FigureSink& sink) {
  PERFORMANCE_INFORMATION system{};
  const bool known = K32GetPerformanceInfo(&system, sizeof system) != 0;
  sink.figure("commitUsed", known ? unlessZero(system.CommitTotal * system.PageSize) : kUnavailable);
  sink.figure("commitLimit", known ? unlessZero(system.CommitLimit * system.PageSize) : kUnavailable);
}

// Only reads the map. Reserving at chosen addresses, to see what fits, has been seen to hang under WDDM.
void collectAddressMap(FigureSink& sink) {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  const uint64_t first = reinterpret_cast<uintptr_t>(system.lpMinimumApplicationAddress);
  const uint64_t end = reinterpret_cast<uintptr_t>(system.lpMaximumApplicationAddress) + 1;
  uint64_t used = 0, lowUsed = 0, hole = 0, lowHole = 0;
  uint64_t address = first;
  MEMORY_BASIC_INFORMATION region;
  while (address < end && VirtualQuery(reinterpret_cast<void*>(address), &region, sizeof region) && region.RegionSize) {
    const uint64_t next = std::min<uint64_t>(address + region.RegionSize, end);
    const uint64_t lowSize = std::min(next, kLowAddressEnd) - std::min(address, kLowAddressEnd);
    if (region.State == MEM_FREE) {
      hole = std::max(hole, next - address);
      lowHole = std::max(lowHole, lowSize);
    } else {
      used += next - address;
      lowUsed += lowSize;
    }
    address = next;
  }
  const bool whole = address == end;
  sink.figure("addressSpaceTotal", end - first);
  sink.figure("addressSpaceUsed", whole ? used : kUnavailable);
  sink.figure("addressSpaceLimit", kUnlimited);
  sink.figure("largestHole", whole ? hole : kUnavailable);
  sink.figure("lowAddressSpaceUsed", whole ? lowUsed : kUnavailable);
  sink.figure("lowLargestHole", whole ? lowHole : kUnavailable);
}

}  // namespace

void openCounters() {
  queryProcess = win32::findFunction<QueryProcess>(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationProcess");
}

Usage usage() {
  const VmCounters counters = readVmCounters();
  DWORD handles = 0;
  if (!GetProcessHandleCount(GetCurrentProcess(), &handles)) handles = 0;
  return {unlessZero(counters.virtualSize), unlessZero(counters.workingSetSize), unlessZero(handles)};
}

std::optional<HostMemory> hostMemory() {
  MEMORYSTATUSEX status{};
  if (!readMemoryStatus(status)) return std::nullopt;
  const Limit job = readJobLimit();
  return HostMemory{std::min<uint64_t>(status.ullTotalPhys, job.bytes),
                    std::min<uint64_t>(status.ullAvailPhys, job.room())};
}

void collectCounters(FigureSink& sink) {
  MEMORYSTATUSEX status{};
  const bool known = readMemoryStatus(status);
  sink.figure("ramTotal", known ? status.ullTotalPhys : kUnavailable);
  sink.figure("ramAvailable", known ? status.ullAvailPhys : kUnavailable);
  const Limit job = readJobLimit();
  sink.figure("containerLimit", job.bytes);
  sink.figure("containerUsed", job.used);
  const Usage now = usage();
  sink.figure("resident", now.resident);
  sink.figure("descriptors", now.descriptors);
  sink.figure("descriptorLimit", kHandleLimit);
  sink.figure("mapCountLimit", kUnlimited);
  collectAddressMap(sink);
  // Last, because Windows may use the heap to answer it.
  collectCommit(sink);
}

}  // namespace pinprobe::os
