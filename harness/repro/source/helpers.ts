// The functions that a program may need besides `main`. Each is printed only when something uses it.

/** How the program names a call that never gives a status: by printing each one first, or from a watchdog. */
export type Alarm = { type: 'none' } | { type: 'announce' } | { type: 'watchdog'; seconds: number };

export type Helper = { name: string; code: string };

export type Needs = {
  hasLoop: boolean;
  /** A second process checkpoints the first. */
  killsTarget: boolean;
  /** Nothing but a status can fail it, so `check` reports that by itself. */
  onlyStatuses: boolean;
};

/** Each comes after all that it uses. */
export function listHelpers(alarm: Alarm, needs: Needs): Helper[] {
  const mark = (call: string): string => (alarm.type === 'announce' ? `\n  announce("${call}");` : '');
  const helpers: Record<string, string> = {
    ...listReporting(alarm, needs),
    allocatePages: `static void* allocatePages(size_t size) {${mark('allocatePages()')}
#ifdef _WIN32
  void* pages = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
#else
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
  check(pages && pages != (void*)-1 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY, "allocatePages()");
  return pages;
}`,
    freePages: `static void freePages(void* pages, [[maybe_unused]] size_t size) {${mark('freePages()')}
#ifdef _WIN32
  VirtualFree(pages, 0, MEM_RELEASE);
#else
  munmap(pages, size);
#endif
}`,
    fill: `static void fill(void* buffer, size_t size, size_t start) {${mark('fill()')}
  for (size_t i = 0; i < size; ++i) ((unsigned char*)buffer)[i] = (unsigned char)((start + i) % 251);
}`,
    verify: `static void verify(const void* buffer, size_t size, size_t start) {${mark('verify()')}
  for (size_t i = 0; i < size; ++i) {
    const unsigned actual = ((const unsigned char*)buffer)[i], expected = (unsigned)((start + i) % 251);
    if (actual != expected) fail("byte %zu of the buffer is %u, not %u", i, actual, expected);
  }
}`,
    expect: `static void expect(unsigned long long actual, unsigned long long expected) {
  if (actual != expected) fail("expected %llu and got %llu", expected, actual);
}`,
    extentOf: `static size_t extentOf(CUdeviceptr buffer) {
  CUdeviceptr base;
  size_t size;
  CHECK(cuMemGetAddressRange(&base, &size, buffer));
  return buffer >= base && buffer - base <= size ? size - (buffer - base) : 0;
}`,
    checkClaim: `static void checkClaim(const void* buffer, size_t extent, size_t offset, size_t size) {
  if (offset > extent || size > extent - offset)
    fail("a claim of %zu bytes at offset %zu is outside the %zu bytes at %p", size, offset, extent, buffer);
}`,
    ...LIMITS,
    ...SECOND_PROCESS,
    ...SWEEPS,
  };
  return Object.entries(helpers).map(([name, code]) => ({ name, code }));
}

function listReporting(alarm: Alarm, { hasLoop, killsTarget, onlyStatuses }: Needs): Record<string, string> {
  const watched = alarm.type === 'watchdog';
  const cycle = watched ? 'cycle.load()' : 'cycle';
  const endLine = hasLoop ? `std::printf(cycle < 0 ? "\\n" : " in cycle %d\\n", ${cycle});` : 'std::puts("");';
  const kill =
    '\n#ifndef _WIN32\n  if (lockedProcess) kill(lockedProcess, SIGKILL);  // it would never run again\n#endif';
  const before = { none: '', announce: 'announce(#call), ', watchdog: 'running = #call, ++calls, ' }[alarm.type];
  const status = 'call, name ? name : "an unknown status", (int)status';
  const report = `std::printf("FAILED: %s returned %s (%d)", ${status});
  ${endLine}
  std::fflush(stdout);
  std::_Exit(1);`;
  return {
    cycle: `static ${watched ? 'std::atomic<int> cycle{-1}' : 'int cycle = -1'};`,
    lockedProcess: 'static int lockedProcess = 0;',
    running: 'static std::atomic<const char*> running{nullptr};\nstatic std::atomic<unsigned> calls{0};',
    fail: `template <typename... Values>
[[noreturn]] static void fail(const char* format, Values... values) {
  std::printf("FAILED: ");
  std::printf(format, values...);
  ${endLine}
  std::fflush(stdout);${killsTarget ? kill : ''}
  std::_Exit(1);
}`,
    announce: `// The last line that this prints names the call that the process died in.
static void announce(const char* call) {
  std::printf("calling %s", call);
  ${endLine}
  std::fflush(stdout);
}`,
    watch: `static void watch() {
  for (unsigned seen = 0, ticks = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    const char* const call = running;
    ticks = call && seen == calls ? ticks + 1 : 0;
    seen = calls;
    if (ticks == ${watched ? alarm.seconds * 10 : 0}) fail("%s has not returned after %d s", call, ${watched ? alarm.seconds : 0});
  }
}`,
    check: `static void check(CUresult status, const char* call) {${watched ? '\n  running = nullptr;' : ''}
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(status, &name);
  ${onlyStatuses ? report : `fail("%s returned %s (%d)", ${status});`}
}`,
    CHECK: `#define CHECK(call) ${before ? `(${before}check(call, #call))` : 'check(call, #call)'}`,
  };
}

const LIMITS = {
  limitAddressSpace: `// As \`ulimit -v\` would: the process may grow by this much and no more.
static void limitAddressSpace([[maybe_unused]] size_t headroom) {
#ifndef _WIN32
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const size_t used = pages * sysconf(_SC_PAGESIZE);
  rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  if (limit.rlim_cur > used && limit.rlim_cur - used > headroom) limit.rlim_cur = used + headroom;
  setrlimit(RLIMIT_AS, &limit);
#endif
}`,
  limitDescriptors: `// As \`ulimit -n\` would: the process may open this many more files.
static void limitDescriptors([[maybe_unused]] size_t headroom) {
#ifndef _WIN32
  rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  rlim_t end = 0;
  while (end < limit.rlim_cur && (fcntl((int)end, F_GETFD) >= 0 || headroom-- > 0)) ++end;
  limit.rlim_cur = end;
  setrlimit(RLIMIT_NOFILE, &limit);
#endif
}`,
};

const SECOND_PROCESS = {
  program: 'static std::string program;  // the command that starts this program again',
  runExporter: `// The second process: it owns a buffer on the GPU, and prints the handle to it.
static int runExporter(size_t size, int ordinal) {
  CUdevice gpu;
  CUcontext context;
  CUdeviceptr buffer;
  void* staging;
  CUipcMemHandle handle;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&gpu, ordinal));
  CHECK(cuDevicePrimaryCtxRetain(&context, gpu));
  CHECK(cuCtxPushCurrent(context));
  CHECK(cuMemAlloc(&buffer, size));
  CHECK(cuMemHostAlloc(&staging, size, 0));
  fill(staging, size, 1);
  CHECK(cuMemcpyHtoDAsync(buffer, staging, size, CU_STREAM_LEGACY));
  CHECK(cuStreamSynchronize(CU_STREAM_LEGACY));
  CHECK(cuMemFreeHost(staging));
  CHECK(cuIpcGetMemHandle(&handle, buffer));
  std::putchar('=');
  for (const char byte : handle.reserved) std::printf(" %d", byte);
  while (std::puts("") != EOF) continue;  // blocks on the full pipe until the first process ends
  return 0;
}`,
  startExporter: `static CUipcMemHandle startExporter(size_t size, int ordinal) {
  FILE* pipe = popen((program + " export " + std::to_string(size) + " " + std::to_string(ordinal)).c_str(), "r");
  for (int letter; pipe && (letter = std::fgetc(pipe)) != EOF && letter != '=';) std::putchar(letter);
  CUipcMemHandle handle;
  for (int i = 0, byte; i < (int)sizeof handle; handle.reserved[i++] = (char)byte)
    if (!pipe || std::fscanf(pipe, "%d", &byte) != 1) fail("the second process %s", "ended early");
  return handle;
}`,
  uuidOf: `static CUuuid uuidOf(CUdevice gpu) {
  CUuuid uuid;
  CHECK(cuDeviceGetUuid(&uuid, gpu));
  return uuid;
}`,
  rotateGpus: `// Names every GPU, and moves each to the next.
static std::vector<CUcheckpointGpuPair> rotateGpus() {
  int count;
  CHECK(cuDeviceGetCount(&count));
  std::vector<CUcheckpointGpuPair> pairs(count);
  for (int i = 0; i < count; ++i) {
    CUdevice gpu;
    CHECK(cuDeviceGet(&gpu, i));
    pairs[(i + count - 1) % count].newUuid = pairs[i].oldUuid = uuidOf(gpu);
  }
  return pairs;
}`,
  expectState: `static void expectState(int pid, CUprocessState expected) {
  CUprocessState state;
  CHECK(cuCheckpointProcessGetState(pid, &state));
  if (state != expected) fail("the process is in state %d, not %d", (int)state, (int)expected);
}`,
  runController: `// The second process: it checkpoints and restores the first.
static int runController(int pid, std::vector<CUcheckpointGpuPair> pairs) {
  CUcheckpointLockArgs lock = {};
  CUcheckpointCheckpointArgs checkpoint = {};
  CUcheckpointRestoreArgs restore = {};
  CUcheckpointUnlockArgs unlock = {};
  restore.gpuPairs = pairs.empty() ? nullptr : pairs.data();
  restore.gpuPairsCount = (unsigned)pairs.size();
  expectState(pid, CU_PROCESS_STATE_RUNNING);
  CHECK(cuCheckpointProcessLock(lockedProcess = pid, &lock));
  expectState(pid, CU_PROCESS_STATE_LOCKED);
  CHECK(cuCheckpointProcessCheckpoint(pid, &checkpoint));
  expectState(pid, CU_PROCESS_STATE_CHECKPOINTED);
  CHECK(cuCheckpointProcessRestore(pid, &restore));
  expectState(pid, CU_PROCESS_STATE_LOCKED);
  CHECK(cuCheckpointProcessUnlock(pid, &unlock));
  expectState(pid, CU_PROCESS_STATE_RUNNING);
  return 0;
}`,
  checkpointSelf: `static void checkpointSelf(const char* gpus) {
  if (std::system((program + " " + gpus + " $PPID").c_str()) != 0) fail("the second process %s", "ended early");
}`,
  migrateSelf: `static void migrateSelf() {
  CUdevice gpu;
  CHECK(cuCtxGetDevice(&gpu));
  CUuuid origin = uuidOf(gpu), destination = {};
  for (const CUcheckpointGpuPair& pair : rotateGpus())
    if (std::memcmp(&pair.oldUuid, &origin, sizeof origin) == 0) destination = pair.newUuid;
  checkpointSelf("rotate");
  CHECK(cuCtxGetDevice(&gpu));
  const CUuuid actual = uuidOf(gpu);
  if (std::memcmp(&actual, &destination, sizeof actual) != 0) fail("the context is on the wrong GPU, %d", gpu);
}`,
};

const SWEEPS = {
  tolerate: `// While \`mayRefuse\` is set, out of memory and invalid value both only mean "too much".
static bool mayRefuse = false, wasRefused = false;
static CUresult tolerate(CUresult status) {
  wasRefused = mayRefuse && (status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_INVALID_VALUE);
  return wasRefused ? CUDA_SUCCESS : status;
}`,
  HostAllocator: `struct HostAllocator {
  void* take(size_t size) {
    void* buffer = nullptr;
    CHECK(tolerate(cuMemHostAlloc(&buffer, size, 0)));
    return wasRefused ? nullptr : buffer;
  }
  void giveBack(void* buffer, size_t) { CHECK(cuMemFreeHost(buffer)); }
};`,
  PageRegistrar: `struct PageRegistrar {
  void* take(size_t size) {
    void* pages = allocatePages(size);
    CHECK(tolerate(cuMemHostRegister(pages, size, 0)));
    if (wasRefused) freePages(pages, size);
    return wasRefused ? nullptr : pages;
  }
  void giveBack(void* pages, size_t size) {
    CHECK(cuMemHostUnregister(pages));
    freePages(pages, size);
  }
};`,
  PoolAllocator: `struct PoolAllocator {
  CUmemoryPool pool;
  CUstream stream;
  void* take(size_t size) {
    CUdeviceptr buffer = 0;
    CHECK(tolerate(cuMemAllocFromPoolAsync(&buffer, size, pool, stream)));
    return wasRefused ? nullptr : (void*)buffer;
  }
  void giveBack(void* buffer, size_t) {
    CHECK(cuMemFreeAsync((CUdeviceptr)buffer, stream));
    CHECK(cuStreamSynchronize(stream));
  }
};`,
  sweepSingle: `// Searches for the largest single allocation. Lower \`most\` on a machine with less free memory than that.
template <typename Allocator>
static void sweepSingle(Allocator allocator, size_t most) {
  mayRefuse = false;
  allocator.giveBack(allocator.take(MiB), MiB);
  mayRefuse = true;
  for (size_t granted = MiB, refused = 0, size = most; size > granted; size = (granted + refused) / 2 / MiB * MiB) {
    void* buffer = allocator.take(size);
    if (buffer) allocator.giveBack(buffer, size);
    (buffer ? granted : refused) = size;
    if (refused == 0 || refused - granted <= granted / 64) break;
  }
}`,
  sweepTotal: `// Pins as much as it can, in pieces. Lower \`most\` on a machine with less free memory than that.
template <typename Allocator>
static void sweepTotal(Allocator allocator, size_t most) {
  mayRefuse = false;
  allocator.giveBack(allocator.take(MiB), MiB);
  mayRefuse = true;
  std::vector<std::pair<void*, size_t>> buffers;
  for (size_t piece = 256 * MiB, left = most; piece >= MiB && left > 0;) {
    const size_t size = piece < left ? piece : left;
    if (void* buffer = allocator.take(size)) {
      buffers.push_back({buffer, size});
      left -= size;
    } else {
      piece /= 4;
    }
  }
  for (const auto& [buffer, size] : buffers) allocator.giveBack(buffer, size);
}`,
};
