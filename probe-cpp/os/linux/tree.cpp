// This process becomes the reaper of every orphan below it, so not even a daemon in a session of its own gets away.
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>

#include "../os.h"

namespace pinprobe::os {
namespace {

// Every process's id, under that of its parent.
std::multimap<pid_t, pid_t> listChildren() {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& name : listFolder("/proc")) {
    const pid_t id = std::atoi(name.c_str());
    std::string status, error;
    if (id <= 0 || !readFile("/proc/" + name + "/stat", 4096, status, error)) continue;
    // "ID (NAME) STATE PARENT ...", where the name may hold anything.
    const size_t state = status.rfind(')') + 2;
    if (state + 2 < status.size()) children.emplace(std::atoi(&status[state + 2]), id);
  }
  return children;
}

// Returns how many there were. A child's id cannot pass to another process before we have waited for it.
uint32_t killChildren() {
  uint32_t count = 0;
  for (const auto& [parent, id] : listChildren()) count += parent == getpid() && kill(id, SIGKILL) == 0;
  return count;
}

// All of them, since a shell that dies of SIGTERM passes it on to nobody. Parents come first: one that saw its child
// die would start its next step.
void askDescendantsToEnd(pid_t ancestor, const std::multimap<pid_t, pid_t>& children) {
  const auto [first, last] = children.equal_range(ancestor);
  for (auto child = first; child != last; ++child) {
    kill(child->second, SIGTERM);
    askDescendantsToEnd(child->second, children);
  }
}

bool reapAndCheckForChildren() {
  pid_t reaped;
  while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
  return reaped == 0;
}

// Returns the child, and in `problem` why it could not become the command.
pid_t startCommand(const std::vector<std::string>& command, const sigset_t& mask, int& problem) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  int report[2];
  const pid_t child = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
  if (child == 0) {
    // In a group of its own, a script's `kill 0` spares this process.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(words[0], words.data());
    problem = errno;
    _exit(write(report[1], &problem, sizeof problem) < 0 ? 126 : 127);
  }
  problem = child < 0 ? errno : 0;
  if (child < 0) return child;
  close(report[1]);
  if (read(report[0], &problem, sizeof problem) <= 0) problem = 0;
  close(report[0]);
  return child;
}

}  // namespace

TreeEnding runTree(const std::vector<std::string>& command, uint32_t parentId, const std::string& stopFile) {
  sigset_t awaited, original;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &original);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (static_cast<uint32_t>(getppid()) != parentId && kill(static_cast<pid_t>(parentId), 0) != 0 && errno == ESRCH) {
    return {TreeEnding::Stopped, 0, {}};
  }

  int problem = 0;
  const pid_t child = startCommand(command, original, problem);
  if (problem) return {TreeEnding::NotStarted, 0, std::strerror(problem)};
  const auto nextSignal = [&awaited] {
    const timespec pause{0, 50'000'000};
    return sigtimedwait(&awaited, nullptr, &pause);
  };
  while (access(stopFile.c_str(), F_OK) != 0) {
    const int signal = nextSignal();
    int status = 0;
    for (pid_t reaped; (reaped = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (reaped != child) continue;
      if (WIFSIGNALED(status)) return {TreeEnding::Signalled, static_cast<uint32_t>(WTERMSIG(status)), {}};
      return {TreeEnding::Exited, static_cast<uint32_t>(WEXITSTATUS(status)), {}};
    }
    if (signal > 0 && signal != SIGCHLD) return {TreeEnding::Stopped, 0, {}};
  }
  askDescendantsToEnd(getpid(), listChildren());
  for (int signal = 0; (signal <= 0 || signal == SIGCHLD) && reapAndCheckForChildren();) signal = nextSignal();
  return {TreeEnding::Stopped, 0, {}};
}

bool endTree(uint32_t graceMs) {
  for (uint32_t waitedMs = 0; waitedMs < graceMs && reapAndCheckForChildren(); waitedMs += 2) usleep(2000);
  const bool hadAny = reapAndCheckForChildren();
  // Each death hands us the next generation. One that may not be killed, as after sudo, is not waited for.
  while (reapAndCheckForChildren() && killChildren() > 0) usleep(2000);
  return hadAny;
}

}  // namespace pinprobe::os
