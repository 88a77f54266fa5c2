// A fast fail (0xC0000409) and heap corruption (0xC0000374) bypass every handler. They show in the exit code alone.
#include <csignal>
#include <cstdlib>
#include <cwchar>

#include "../os.h"
#include "win32.h"

// psapi.h needs windows.h first.
#include <psapi.h>

namespace pinprobe::os {
namespace {

constexpr DWORD kFatalAppExit = 0x40000015;
constexpr DWORD kInvalidRuntimeParameter = 0xC0000417;

void (*reportCrash)(const Crash&) = nullptr;

// Asks the kernel, not the loader, whose lock the dying process may hold. The buffers are static as the stack may be
// gone.
Crash locateCrash(DWORD code, void* address) {
  static wchar_t path[32768];
  static char name[MAX_PATH * 3];
  MEMORY_BASIC_INFORMATION region;
  if (!address || !VirtualQuery(address, &region, sizeof region) || region.Type != MEM_IMAGE ||
      !K32GetMappedFileNameW(GetCurrentProcess(), region.AllocationBase, path, ARRAYSIZE(path))) {
    return {code, nullptr, 0};
  }
  const wchar_t* separator = std::wcsrchr(path, L'\\');
  WideCharToMultiByte(CP_UTF8, 0, separator ? separator + 1 : path, -1, name, sizeof name - 1, nullptr, nullptr);
  return {code, name, static_cast<uint64_t>(static_cast<char*>(address) - static_cast<char*>(region.AllocationBase))};
}

[[noreturn]] void dieOf(DWORD code, void* address) {
  static LONG dyingThread = 0;
  const LONG self = static_cast<LONG>(GetCurrentThreadId());
  const LONG first = InterlockedCompareExchange(&dyingThread, self, 0);
  if (first == 0) reportCrash(locateCrash(code, address));
  // A second thread to crash gives the first one time to report.
  if (first != 0 && first != self) Sleep(5000);
  exitNow(static_cast<int>(code));
}

LONG WINAPI onException(EXCEPTION_POINTERS* exception) {
  dieOf(exception->ExceptionRecord->ExceptionCode, exception->ExceptionRecord->ExceptionAddress);
}

// The search for a handler itself needs stack, which the thread may not have. So an overflow is taken before it.
LONG WINAPI onFirstChance(EXCEPTION_POINTERS* exception) {
  const bool overflow = exception->ExceptionRecord->ExceptionCode == EXCEPTION_STACK_OVERFLOW;
  return overflow ? onException(exception) : EXCEPTION_CONTINUE_SEARCH;
}

// A pure virtual call and std::terminate end here too, by way of abort().
void onAbort(int) { dieOf(kFatalAppExit, nullptr); }

void onInvalidParameter(const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {
  dieOf(kInvalidRuntimeParameter, nullptr);
}

}  // namespace

void reportCrashes(void (*report)(const Crash&)) {
  reportCrash = report;
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  _set_error_mode(_OUT_TO_STDERR);
  // Room for the handler after this thread's stack has overflowed.
  ULONG spareStackBytes = 64 * 1024;
  SetThreadStackGuarantee(&spareStackBytes);
  AddVectoredExceptionHandler(0, onFirstChance);
  SetUnhandledExceptionFilter(onException);
  std::signal(SIGABRT, onAbort);
  _set_invalid_parameter_handler(onInvalidParameter);
}

}  // namespace pinprobe::os
