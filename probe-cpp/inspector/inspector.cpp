#include "inspector.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "../os/hot.h"
#include "../stack/python.h"
#include "../tracer/libraries.h"
#include "functions.h"
#include "pace.h"
#include "program.h"

namespace pinprobe::inspector {
namespace {

using ledger::Memory;
using Seconds = std::chrono::duration<double>;
using Lock = std::unique_lock<std::mutex>;

enum Job : unsigned {
  kLoad = 1 << 0,
  kWatchCupy = 1 << 1,
  kWalkAtFailure = 1 << 2,
  kWalkAtEnd = 1 << 3,
  kWalkAtHigh = 1 << 4,
  kWalkGpuAtFailure = 1 << 5,
  kWalkGpuAtEnd = 1 << 6,
  kWalkGpuAtHigh = 1 << 7,
  kNoteGpuOwners = 1 << 8,
  kHandOverGpuBlocks = 1 << 9,
  kReadLastError = 1 << 10,
};

constexpr double kLongestWalk = 5;
// The thread that asks may hold the GIL itself, or a lock that the GIL's holder wants.
constexpr Seconds kPatienceInHook{0.25};
// No thread of the program waits longer than this for the inspector, whatever happens to it.
constexpr Seconds kLongestWait{2 * kLongestWalk};

// Never destroyed: its thread runs until the process is gone.
struct State {
  std::string folder;
  bool hasGate = false, hasGpuGate = false, hasGpuLeakGate = false;
  double startedAt = 0;
  Program program;

  // The rest is under the lock.
  std::mutex lock;
  std::condition_variable changed;
  bool hasThread = false, hasGil = false;
  unsigned wanted = 0, running = 0;
  Threads stopped;  // the program's threads that are waiting for the jobs
  Pace pace, gpuPace;
};
State* state = nullptr;

enum class Stage { Off, AwaitsPython, Starting, On };
std::atomic<Stage> stage{Stage::Off};
std::atomic<bool> isPauseQueued{false}, hasSeenCupy{false}, awaitsWalkAtEnd{true}, hasMainEnded{false};
// What the last such job answered.
std::atomic<bool> foundNewGpuBlocks{false}, endedWithOom{false};
// Collections of this generation and of older ones may free a block that an earlier test left as garbage.
constexpr unsigned kNoGeneration = 3;
std::atomic<unsigned> youngestWatched{kNoGeneration};
thread_local bool isInspectorThread = false;

double findAge() { return readClock() - state->startedAt; }
uint64_t countInUse() { return tracer::ownTrace.load()->account.inUseBytes(); }
uint64_t countOnGpu() { return tracer::ownTrace.load()->account.gpuBytes(); }

// Adds the jobs, and waits until the inspector has none left.
void waitForJobs(unsigned jobs, Seconds patience) {
  Lock lock(state->lock);
  const auto isIdle = [] { return (state->wanted | state->running) == 0; };
  state->wanted |= jobs;
  Threads& stopped = state->stopped;
  const unsigned long self = python.PyThread_get_thread_ident();
  // It never grows here, where no memory may be left.
  if (stopped.size() < stopped.capacity()) stopped.push_back(self);
  state->changed.notify_all();
  if (state->changed.wait_for(lock, patience, [&] { return isIdle() || state->hasGil; })) {
    state->changed.wait_for(lock, kLongestWait, isIdle);
  }
  stopped.erase(std::remove(stopped.begin(), stopped.end(), self), stopped.end());
}

// No Python code runs in here, so a signal's handler runs afterwards, in the program's own frame.
template <typename Action>
void withoutGil(Action action) {
  const int savedErrno = errno;
  ThreadState* const thread = python.PyEval_SaveThread();
  action();
  python.PyEval_RestoreThread(thread);
  errno = savedErrno;
}

// The main thread stops at its next instruction until the jobs are done. Python also does this before it shuts down.
void pauseMainThread() {
  const auto pause = [](void*) {
    isPauseQueued = false;
    if (stage == Stage::On) withoutGil([] { waitForJobs(0, kLongestWait); });
    return 0;
  };
  if (!isPauseQueued.exchange(true) && python.Py_AddPendingCall(pause, nullptr) != 0) isPauseQueued = false;
}

Object* endMain(Object*, Object*) {
  if (stage != Stage::On) return makeNone();
  hasMainEnded = true;
  withoutGil([] {
    if (countOnGpu() > 0) waitForJobs(kReadLastError, kLongestWait);
    if (endedWithOom) tracer::withTrace([](tracer::Trace& trace) { trace.recordReportedOom(); });
    handOverGpuBlocks();
    tracer::withTrace([](tracer::Trace& trace) { trace.account.recordMainEnd(); });
    walkAtEnd();
    // Python is about to shut down, so no job may start from now on, and none may be left running.
    stage = Stage::Off;
    tracer::resumeReadingEnvironment();
    waitForJobs(0, kLongestWait);
  });
  return makeNone();
}

// Python tells of an import as it begins. A framework imports much more after the module that matters here.
void noticeImport() {
  tracer::withTrace(tracer::lookAtNewLibraries);
  if (!hasSeenCupy && hasImportedCupy() && !hasSeenCupy.exchange(true)) {
    withoutGil([] { waitForJobs(kWatchCupy, kLongestWait); });
  }
}

// The name, and the value unless it is being removed. They are strings on Windows, and bytes elsewhere.
void noticeVariable(Object* arguments) {
  Buffer name{}, value{};
  if (!python.PyArg_ParseTuple(arguments, "s*|s*", &name, &value)) return python.PyErr_Clear();
  tracer::withTrace([&](tracer::Trace&) { tracer::noteVariable(name.text(), value.text()); });
  python.PyBuffer_Release(&name);
  python.PyBuffer_Release(&value);
}

PINPROBE_HOT int noticeAuditEvent(const char* event, Object* arguments, void*) {
  if (stage != Stage::On) return 0;
  // Only an event proves that this hook is in place. An earlier hook can refuse it in silence.
  if (tracer::isReadingEnvironment()) tracer::withTrace([](tracer::Trace&) { tracer::stopReadingEnvironment(); });
  const std::string_view name(event);
  if (name == "import") noticeImport();
  if (name == "os.putenv" || name == "os.unsetenv") noticeVariable(arguments);
  return 0;
}

// One of gc.callbacks. Unless a freed block is missed at once, the running test could take the same block again, and
// leak it in the earlier test's name.
Object* noticeCollection(Object*, Object* arguments) {
  const char* phase = nullptr;
  Object* figures = nullptr;
  if (!python.PyArg_ParseTuple(arguments, "sO", &phase, &figures)) return nullptr;
  if (stage != Stage::On || isInspectorThread || std::strcmp(phase, "stop") != 0) return makeNone();
  const auto read = [&](const char* name) {
    Object* const figure = python.PyDict_GetItemString(figures, name);
    return figure ? python.PyLong_AsUnsignedLongLong(figure) : 0;
  };
  const auto generation = read("generation");
  if (generation < youngestWatched) return makeNone();
  // From 3.14 on, each collection of generation 1 may reach old objects.
  youngestWatched = generation == 2 ? kNoGeneration : 1;
  if (read("collected") > 0) withoutGil([] { waitForJobs(kNoteGpuOwners, kLongestWait); });
  return makeNone();
}

struct Round {
  unsigned jobs;
  double secondsAtHigh;
  bool isEndThorough;
  Threads stopped;
};

// False when a walk at a high ran out of time.
bool runJobs(const Round& round) {
  Program& program = state->program;
  if (round.jobs & kLoad) {
    program.load({describeMethod("end_main", endMain, kTakesNothing),
                  describeMethod("notice_collection", noticeCollection, kTakesTuple)},
                 round.stopped);
    python.PySys_AddAuditHook(noticeAuditEvent, nullptr);
    python.PyErr_Clear();
  }
  const bool hadCupyAtStart = (round.jobs & kLoad) && hasImportedCupy() && !hasSeenCupy.exchange(true);
  if (hadCupyAtStart || (round.jobs & kWatchCupy)) program.watchCupyCache();
  if (round.jobs & kReadLastError) endedWithOom = program.ask("has_ended_with_oom");
  if (round.jobs & kNoteGpuOwners) foundNewGpuBlocks = program.ask("note_owners");
  if (round.jobs & kHandOverGpuBlocks) program.ask("hand_over");
  if (round.jobs & kWalkAtFailure) program.walk(Memory::Pinned, "failure", kLongestWalk, true, round.stopped);
  if (round.jobs & kWalkGpuAtFailure) program.walk(Memory::Gpu, "failure", kLongestWalk, true, round.stopped);
  if (round.jobs & kWalkAtEnd) program.walk(Memory::Pinned, "end", kLongestWalk, round.isEndThorough, round.stopped);
  if (round.jobs & kWalkGpuAtEnd) program.walk(Memory::Gpu, "end", kLongestWalk, true, round.stopped);
  if (!(round.jobs & (kWalkAtHigh | kWalkGpuAtHigh))) return true;
  const Memory memory = round.jobs & kWalkAtHigh ? Memory::Pinned : Memory::Gpu;
  return program.walk(memory, "high", round.secondsAtHigh, false, round.stopped);
}

// The thread keeps one state for good: making one aborts the process when no memory is left.
void takeGil(ThreadState*& thread) {
  if (thread) return python.PyEval_RestoreThread(thread);
  python.PyGILState_Ensure();
  thread = python.PyEval_SaveThread();
  python.PyEval_RestoreThread(thread);
  // This hides it from sys.monitoring and threading.settrace_all_threads.
  if (python.PyThreadState_EnterTracing) python.PyThreadState_EnterTracing(thread);
}

void serve() {
  isInspectorThread = true;
  Round round{};
  round.stopped.reserve(state->stopped.capacity());
  ThreadState* thread = nullptr;
  Lock lock(state->lock);
  state->hasThread = true;
  for (;;) {
    state->changed.notify_all();
    state->changed.wait_for(lock, Seconds(Pace::findLookInterval(findAge())), [] { return state->wanted != 0; });
    round.jobs = std::exchange(state->wanted, 0);
    if (stage == Stage::Off || !python.Py_IsInitialized()) continue;
    if (!round.jobs && !hasMainEnded && (round.secondsAtHigh = state->pace.look(findAge(), countInUse())) > 0)
      round.jobs = kWalkAtHigh;
    if (!round.jobs && state->hasGpuGate && (round.secondsAtHigh = state->gpuPace.look(findAge(), countOnGpu())) > 0)
      round.jobs = kWalkGpuAtHigh;
    if (!(state->running = round.jobs)) continue;
    round.isEndThorough = state->hasGate || state->pace.hasSkippedFailure();

    lock.unlock();
    pauseMainThread();
    if (python.isFreeThreaded) {
      Lock waiting(state->lock);
      state->changed.wait_for(waiting, Seconds(0.02), [] { return !state->stopped.empty(); });
    }
    takeGil(thread);
    const double beganAt = readClock();
    lock.lock();
    state->hasGil = true;
    round.stopped = state->stopped;
    state->changed.notify_all();
    lock.unlock();
    bool wasInTime = true;
    try {
      wasInTime = runJobs(round);
    } catch (const std::exception&) {
      // No heap was left, and the report lacks these keepers.
    }
    const double cost = readClock() - beganAt;
    python.PyEval_SaveThread();

    lock.lock();
    if (round.jobs & kWalkAtHigh) state->pace.noteWalk(findAge(), cost, !wasInTime);
    if (round.jobs & kWalkGpuAtHigh) state->gpuPace.noteWalk(findAge(), cost, !wasInTime);
    if (round.jobs & kWalkGpuAtFailure) state->gpuPace.noteFailureWalk(cost);
    state->hasGil = false;
    state->running = 0;
  }
}

}  // namespace

void configure(const std::string& folder, bool hasGate, const std::string& gpuGate) {
  if (folder.empty()) return;
  state = new State;
  state->folder = folder;
  state->hasGate = hasGate;
  state->hasGpuGate = !gpuGate.empty();
  state->hasGpuLeakGate = gpuGate == "leak";
  state->startedAt = readClock() - os::findLeastAgeSeconds();
  state->stopped.reserve(64);
  stage = Stage::AwaitsPython;
}

void startIfPythonRuns() {
  Stage awaiting = Stage::AwaitsPython;
  const stack::RunningPython running = stage == awaiting ? stack::findRunningPython() : stack::RunningPython{};
  if (!running.library || !stage.compare_exchange_strong(awaiting, Stage::Starting)) return;
  state->wanted = kLoad;
  if (!bindPython(running.library, running.minorVersion) || !state->program.read(state->folder)) return;
  Lock lock(state->lock);
  if (!os::startThread(serve)) return;
  stage = Stage::On;
  // Its stack and its heap are then in place before the program can measure or limit its own address space.
  state->changed.wait_for(lock, kPatienceInHook, [] { return state->hasThread; });
  lock.unlock();
  pauseMainThread();
}

void walkAtFailure() {
  if (stage != Stage::On) return;
  const double age = findAge();
  if (const Lock lock(state->lock); !state->pace.admitFailure(age, countInUse())) return;
  waitForJobs(kWalkAtFailure, kPatienceInHook);
  const Lock lock(state->lock);
  state->pace.noteFailureWalk(findAge() - age);
}

void walkGpuAtFailure(bool mayWait) {
  if (stage != Stage::On || countOnGpu() == 0) return;
  Lock lock(state->lock);
  if (!state->gpuPace.admitFailure(findAge(), countOnGpu())) return;
  if (mayWait) {
    lock.unlock();
    return waitForJobs(kWalkGpuAtFailure, kLongestWait);
  }
  state->wanted |= kWalkGpuAtFailure;
  state->changed.notify_all();
  state->changed.wait_for(lock, kPatienceInHook, [] { return state->hasGil || (state->wanted | state->running) == 0; });
}

void noteGpuOwners() {
  if (stage != Stage::On || !state->hasGpuLeakGate || countOnGpu() == 0) return;
  waitForJobs(kNoteGpuOwners, kLongestWait);
  if (foundNewGpuBlocks) youngestWatched = 0;
}

void handOverGpuBlocks() {
  if (stage == Stage::On && state->hasGpuLeakGate) waitForJobs(kHandOverGpuBlocks, kLongestWait);
}

void walkAtEnd() {
  // pytest's session ends just before the main module does, and one walk serves both.
  if (stage != Stage::On || !awaitsWalkAtEnd.exchange(false)) return;
  Lock lock(state->lock);
  const bool walksPinned = state->hasGate || state->pace.hasSkippedFailure() || state->pace.hasGrown(countInUse());
  const bool walksGpu = (state->hasGpuGate || state->gpuPace.hasSkippedFailure()) && countOnGpu() > 0;
  lock.unlock();
  if (walksPinned) waitForJobs(kWalkAtEnd, kLongestWait);
  if (walksGpu) waitForJobs(kWalkGpuAtEnd, kLongestWait);
}

void skipWalkAtEnd() { awaitsWalkAtEnd = false; }

void abandon() { stage = Stage::Off; }

}  // namespace pinprobe::inspector
