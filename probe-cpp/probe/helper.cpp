#include "helper.h"

#include <chrono>
#include <thread>

namespace pinprobe {

void callHelper(Session& session, const char* role, uint64_t value, uint64_t device) {
  std::vector<std::string> arguments = {role, session.options.folder};
  const auto add = [&](const char* flag, uint64_t given) {
    arguments.insert(arguments.end(), {flag, std::to_string(given)});
  };
  add("--parent", os::processId());
  add("--floor", session.floor.bytes());
  add("--line", session.line);
  add("--value", value);
  add("--device", device);
  if (session.cycle != journal::kNoCycle) add("--cycle", static_cast<uint64_t>(session.cycle));
  if (!session.options.driver.empty()) arguments.insert(arguments.end(), {"--driver", session.options.driver});

  journal::Header& header = session.journal.header();
  header.mailboxFull = 0;
  const os::Child child = os::spawnSelf(arguments);
  if (!child) session.end(journal::Ending::CannotRun, "Cannot start the second process.");
  // A controller is waited for to its exit, so that none piles up over many cycles. An exporter has to stay.
  const bool stays = std::string_view(role) == "--exporter";
  while (!(stays && header.mailboxFull) && !os::hasExited(child)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (header.mailboxFull) return;
  const journal::Ending ending = header.ending;
  session.end(ending == journal::Ending::Running ? journal::Ending::HelperDied : ending);
}

void deliver(Session& session) { session.journal.header().mailboxFull = 1; }

}  // namespace pinprobe
