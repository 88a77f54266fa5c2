// Everything that differs between operating systems. `linux/` and `windows/` each implement all of it.
// Paths and text are UTF-8. A function that returns an error text leaves it untouched on success.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pinprobe::os {

// ---- process.cpp

// The command line without the program's name.
std::vector<std::string> arguments(int argc, char** argv);
// For a library, which has no `argv`. It starts with the program.
std::vector<std::string> readOwnCommand();
// Empty when unknown.
std::string currentFolder();
uint32_t processId();
uint32_t threadId();

// Ends this process and its children as soon as `parentId` ends, however that happens. Ctrl-C is left to the parent.
void endWithParent(uint32_t parentId);

// Exits without running any exit handler or destructor: the driver's own can hang after a failure.
[[noreturn]] void exitNow(int code);

// Starts this executable again with the same standard streams. Returns 0 when it cannot.
using Child = uintptr_t;
Child spawnSelf(const std::vector<std::string>& arguments);
// Does not wait. Once it has answered true, `child` is no longer valid.
bool hasExited(Child child);
void killProcess(uint32_t id);
// True when in doubt.
bool isAlive(uint32_t id);

// ---- modules.cpp
// For a library inside somebody else's process.

// Empty when it is not set. On Linux it can crash while another thread sets a variable. The driver runs the same risk
// as it starts, so use it only then.
std::string readVariable(const char* name);
// The names in a folder, less those that start with a dot. Empty when it cannot be read.
std::vector<std::string> listFolder(const std::string& path);
std::vector<std::string> loadedLibraries();
// Changes whenever a library is loaded. It is cheap enough for every driver call.
uint64_t countLibraryLoads();
// A handle for findSymbol, which keeps the library loaded. Null if it is not loaded. An empty path is the program.
// It waits for the lock that is held while a library starts, and that library may itself be waiting for the driver.
void* openLoadedLibrary(const std::string& path);
// Keeps the library that holds this code from being unloaded.
void stayLoaded();
// Starts a thread that takes none of the program's signals, and is never waited for. False when it cannot.
bool startThread(void (*run)());
// The process has run for at least this long.
double findLeastAgeSeconds();
void afterFork(void (*inChild)());
// Calls it when the process exits. Only glibc tells a library the code: elsewhere this does nothing.
void watchExitCode(void (*onExit)(int code, void*));
// The bytes that wait in the buffer of the program's `stdout`. 0 on Windows, where each module may have its own.
size_t countUnwrittenOutput();

// Whether the address is in the data of a loaded library, and can be written to. Always false on Windows.
bool isWritableData(const void* address);
bool isWsl();

// ---- environment.cpp

// On Linux, a watched value is cut to this many bytes.
constexpr size_t kLongestWatchedValue = 4000;

// Follows a variable that other threads may be setting. The caller does the locking.
class WatchedVariable {
 public:
  explicit WatchedVariable(const char* name);
  // Empty when it is not set. Where the system forbids a safe read, the value stays what it was at first.
  const std::string& read();

 private:
  const char* name_;
  std::string value_;
  // On Linux: `environ` as it was when the value was read, the variable's entry in it, and room for a later copy.
  std::vector<const char*> entries_, latestEntries_;
  [[maybe_unused]] const char* ownEntry_ = nullptr;
};

// ---- imports.cpp

// Stores a pointer in a loaded library's data, even where that is read-only.
bool replacePointer(void** place, void* pointer);
// Makes a loaded library call `replacement` wherever it calls the function that it imports under this name. Only its
// table of imports is written to. False when it imports no such function.
bool redirectImport(void* library, const char* name, void* replacement);

// ---- crash.cpp

struct Crash {
  uint32_t code;       // a signal number, or a Windows exception code
  const char* module;  // the faulting module's file name without its folder, or null
  uint64_t offset;
};

// Calls `report` from the dying thread, then lets the process die of the same cause, with no dialog.
// `report` must neither allocate nor lock.
void reportCrashes(void (*report)(const Crash&));

// ---- files.cpp

bool readFile(const std::string& path, size_t maxBytes, std::string& content, std::string& error);
// Creates missing parents too. An existing folder is fine.
void makeFolder(const std::string& path);
void removeFile(const std::string& path);
// Writes 8 bytes into a file that exists. A failure is ignored.
void overwriteNumber(const std::string& path, uint64_t offset, uint64_t number);

// Creates an empty file that stays locked until this process ends or calls exec. Its children do not hold the lock, and
// closing descriptors does not release it. Where that cannot be done, there is no file.
void createLockedFile(const std::string& path);
// Empty when it cannot be told.
std::optional<bool> isFileLocked(const std::string& path);

// Maps a file for writing, shared, so that what is stored outlives the process. Other processes can read it meanwhile.
// `New` replaces the file with `size` zero bytes that are really on disk, so a full disk fails here and not later.
// A size above `ulimit -f` fails too, with no signal, and leaves an empty file.
enum class Open { New, Existing };
void* mapFile(const std::string& path, size_t size, Open open, std::string& error);
// Lengthens such a file to `offset + size`, really on disk, and maps that part. Null on failure.
void* extendMappedFile(const std::string& path, uint64_t offset, size_t size);
void unmapFile(void* mapping, size_t size);

// An empty path loads the system's CUDA driver.
void* loadDriverLibrary(const std::string& path, std::string& error);
// NVIDIA's management library, which comes with the driver. Null where it is missing.
void* loadNvml();
void* findSymbol(void* library, const char* name);
// The file that `address` was loaded from, with links resolved. Empty when unknown.
std::string libraryPath(const void* address);
// The version of the installed display driver, such as "580.178.04". Empty when unknown.
std::string driverVersion(const std::string& libraryPath);

// ---- memory.cpp

// Ordinary readable and writable pages, not yet touched. Null on failure.
void* allocatePages(uint64_t size);
void freePages(void* pages, uint64_t size);
// True if the OS shows that no page of RAM lies at this address: it is unmapped, or untouched since it was mapped.
bool hasNoPage(uint64_t address);

// Lowers one of this process's limits to its current use plus `headroom`. False where the OS has no such limit.
enum class Resource { AddressSpace, Descriptors };
bool limitResource(Resource resource, uint64_t headroom);

// ---- nodes.cpp

// The NUMA nodes that have RAM. A set of nodes has a bit for each. It is empty on a machine with only one.
struct Nodes {
  static constexpr int kMost = 64;
  uint64_t present = 0;
  uint64_t allowed = 0;  // this thread's memory can come from no others
  uint64_t available[kMost] = {};
};
// It needs a free descriptor, and no heap.
Nodes readNodes();
// From now on, this thread's memory comes only from these nodes. False when the OS refuses.
bool bindToNodes(uint64_t nodes);

// ---- counters.cpp
// After openCounters(), these work with no heap, address space or descriptors left.

void openCounters();

constexpr uint64_t kUnavailable = UINT64_MAX;
constexpr uint64_t kUnlimited = UINT64_MAX - 1;

// Cheap enough to take between cycles. A reading that failed is kUnavailable.
struct Usage {
  uint64_t addressSpace;
  uint64_t resident;
  uint64_t descriptors;
};
Usage usage();

// Physical memory, each figure lowered to what a cgroup or job allows. Only NUMA nodes that may be used are available.
struct HostMemory {
  uint64_t total;
  uint64_t available;
};
std::optional<HostMemory> hostMemory();

// Receives one figure, named as in harness/shared/record/evidence.ts. The value may be kUnlimited or kUnavailable.
class FigureSink {
 public:
  virtual void figure(const char* name, uint64_t value) = 0;

 protected:
  ~FigureSink() = default;
};

// Every figure that the OS keeps about the machine and this process.
void collectCounters(FigureSink& sink);

// ---- adapter.cpp
// What Windows knows about the GPU with this LUID. These load libraries and call the display driver, so they can fail
// or hang: call them after collectCounters().

struct Luid {
  char bytes[8];
};
// sharedGpuBudget and sharedGpuUsed.
void collectAdapterCounters(const Luid& luid, FigureSink& sink);
// "WDDM", "TCC" or "MCDM". Null when unknown, and on Linux. `luid` is null when the driver gave none.
const char* driverModel(const Luid* luid, bool tcc);

}  // namespace pinprobe::os
