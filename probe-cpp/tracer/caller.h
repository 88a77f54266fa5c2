// Who is making a driver call: its stack, its test, and the frameworks that the process has loaded.
#pragma once

#include <string>
#include <vector>

#include "../ledger/ledger.h"

namespace pinprobe::tracer {

class Caller {
 public:
  // Call it with no lock held: it may wait for the system's loader.
  static Caller identify(bool hasFailed);
  // Its holder's number in the ledger.
  uint32_t enterInto(ledger::Ledger& ledger, const char* api) const;

 private:
  std::string frames_;
  std::string test_;
  std::vector<std::string> libraries_;
};

// Charges what any thread pins from now on to this test or fixture. With an empty name, PYTEST_CURRENT_TEST decides.
void setOwner(const char* name);

// `rank 1` under torchrun or MPI, `gw0` under xdist, and else empty.
std::string nameProcess();

}  // namespace pinprobe::tracer
