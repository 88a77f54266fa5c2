// The test, fixture or import that is running, and so owns what any thread pins.
#pragma once

#include <string>
#include <string_view>

#include "../ledger/format.h"

namespace pinprobe::tracer {

struct Owner {
  ledger::OwnerKind kind = ledger::OwnerKind::Process;
  std::string name;
  ledger::Phase phase = ledger::Phase::Unknown;
};

// Call it as the driver starts, and again in a forked child.
void startWatchingTests();
// For the pytest plugin. Once it sets the process as the owner again, PYTEST_CURRENT_TEST decides.
void setOwner(Owner owner);
// Reading the environment takes a system call. Whoever stops that must note each variable that is set from then on, and
// with an empty value each that is removed.
bool isReadingEnvironment();
void stopReadingEnvironment();
void resumeReadingEnvironment();
void noteVariable(std::string_view name, std::string_view value);

// The test that pytest names in PYTEST_CURRENT_TEST. The processes that a test starts inherit that.
Owner findRunningTest();
// The owner that the plugin has set, or else the running test.
Owner findOwner();
// While this stays the same, so does the owner. It is cheap enough for a cached pin, but where the environment is still
// read, it may be a moment behind.
uint64_t countOwnerChanges();

}  // namespace pinprobe::tracer
