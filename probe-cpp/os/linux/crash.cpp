#include <dlfcn.h>
#include <signal.h>
#include <ucontext.h>

#include <cstring>

#include "../os.h"

namespace pinprobe::os {
namespace {

void (*crashReporter)(const Crash&) = nullptr;

uintptr_t programCounter([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
#elif defined(__aarch64__)
  return context.uc_mcontext.pc;
#else
  return 0;
#endif
}

// dladdr takes the loader's lock, which is recursive. Should another thread hold it for good, the case reads as hung.
void onFatalSignal(int signal, siginfo_t*, void* context) {
  Crash crash{static_cast<uint32_t>(signal), nullptr, 0};
  const uintptr_t address = programCounter(*static_cast<ucontext_t*>(context));
  Dl_info module;
  if (dladdr(reinterpret_cast<void*>(address), &module) && module.dli_fname) {
    const char* const slash = std::strrchr(module.dli_fname, '/');
    crash.module = slash ? slash + 1 : module.dli_fname;
    crash.offset = address - reinterpret_cast<uintptr_t>(module.dli_fbase);
  }
  crashReporter(crash);
  raise(signal);  // SA_RESETHAND has put the default action back
}

}  // namespace

void reportCrashes(void (*report)(const Crash&)) {
  crashReporter = report;
  static char spareStack[64 << 10];  // for a stack overflow
  stack_t stack{};
  stack.ss_sp = spareStack;
  stack.ss_size = sizeof spareStack;
  sigaltstack(&stack, nullptr);

  struct sigaction action {};
  action.sa_sigaction = onFatalSignal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS})
    sigaction(signal, &action, nullptr);
}

}  // namespace pinprobe::os
