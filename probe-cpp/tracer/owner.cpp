#include "owner.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "../journal/journal.h"
#include "../os/hot.h"

namespace pinprobe::tracer {
namespace {

constexpr char kTestVariable[] = "PYTEST_CURRENT_TEST";
// pytest takes longer than this to go from one phase of a test to the next.
constexpr uint64_t kRereadAfterNs = 30'000;
// Most processes never run a test, and pytest takes longer than this to go from collecting to its first one.
constexpr uint64_t kRereadBeforeTestsNs = 5'000'000;

std::atomic<uint64_t> ownerChanges{0};
std::atomic<bool> readsEnvironment{false};

// The rest is under the lock, and never destroyed: other threads pin while the process exits.
std::mutex* ownerLock = new std::mutex;
Owner& ownerFromPlugin = *new Owner;
std::string& runningTest = *new std::string;
os::WatchedVariable* testVariable = nullptr;
uint64_t testReadNs = 0, rereadAfterNs = kRereadBeforeTestsNs;

// `tests/test_a.py::test_b (call)`. A very long name has lost its end, and its phase with it.
Owner parseTest(std::string_view text) {
  using ledger::Phase;
  constexpr std::pair<std::string_view, Phase> kEndings[] = {
      {" (setup)", Phase::Setup}, {" (call)", Phase::Call}, {" (teardown)", Phase::Teardown}};
  for (const auto& [ending, phase] : kEndings) {
    if (text.size() < ending.size() || text.substr(text.size() - ending.size()) != ending) continue;
    return {ledger::OwnerKind::Test, std::string(text.substr(0, text.size() - ending.size())), phase};
  }
  return text.empty() ? Owner{} : Owner{ledger::OwnerKind::Test, std::string(text)};
}

void setRunningTest(std::string_view text) {
  text = text.substr(0, os::kLongestWatchedValue);
  if (text == runningTest) return;
  runningTest = text;
  ++ownerChanges;
  rereadAfterNs = kRereadAfterNs;
}

const std::string& readRunningTest() {
  if (readsEnvironment) {
    setRunningTest(testVariable->read());
    testReadNs = journal::monotonicNs();
  }
  return runningTest;
}

bool hasOwnerFromPlugin() { return ownerFromPlugin.kind != ledger::OwnerKind::Process; }

}  // namespace

void startWatchingTests() {
  // After a fork, the lock may be held by a thread that did not come along.
  if (testVariable) ownerLock = new std::mutex;
  const std::lock_guard<std::mutex> guard(*ownerLock);
  testVariable = new os::WatchedVariable(kTestVariable);
  readsEnvironment = true;
}

void setOwner(Owner owner) {
  const std::lock_guard<std::mutex> guard(*ownerLock);
  ownerFromPlugin = std::move(owner);
  ++ownerChanges;
}

bool isReadingEnvironment() { return readsEnvironment; }

void resumeReadingEnvironment() { readsEnvironment = true; }

void stopReadingEnvironment() {
  const std::lock_guard<std::mutex> guard(*ownerLock);
  readRunningTest();
  readsEnvironment = false;
}

void noteVariable(std::string_view name, std::string_view value) {
  if (name != kTestVariable) return;
  const std::lock_guard<std::mutex> guard(*ownerLock);
  setRunningTest(value);
}

Owner findRunningTest() {
  const std::lock_guard<std::mutex> guard(*ownerLock);
  return parseTest(readRunningTest());
}

Owner findOwner() {
  const std::lock_guard<std::mutex> guard(*ownerLock);
  return hasOwnerFromPlugin() ? ownerFromPlugin : parseTest(readRunningTest());
}

PINPROBE_HOT uint64_t countOwnerChanges() {
  if (readsEnvironment) {
    const std::lock_guard<std::mutex> guard(*ownerLock);
    if (!hasOwnerFromPlugin() && journal::monotonicNs() - testReadNs >= rereadAfterNs) readRunningTest();
  }
  return ownerChanges;
}

}  // namespace pinprobe::tracer
