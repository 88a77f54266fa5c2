// Stands in for the toolkit's import library: each function calls the driver's own of the same name.
// It loads the system's CUDA driver, or the library that the variable REPRO_DRIVER names.
#include <cstdio>
#include <cstdlib>

#include "cuda.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#endif

namespace {

#ifdef _WIN32
HMODULE loadDriver() {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);  // a crash must not wait for a click
  const wchar_t* const path = _wgetenv(L"REPRO_DRIVER");
  if (path && *path) return LoadLibraryExW(_wfullpath(nullptr, path, 0), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  return LoadLibraryExW(L"nvcuda.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
}
void* findSymbol(HMODULE library, const char* name) { return reinterpret_cast<void*>(GetProcAddress(library, name)); }
#else
void* loadDriver() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a hung program must not outlive whoever started it
  const char* const path = std::getenv("REPRO_DRIVER");
  return dlopen(path && *path ? path : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
}
void* findSymbol(void* library, const char* name) { return dlsym(library, name); }
#endif

// Loaded before main, as a linked library would be: the program may go on to use up its descriptors.
const auto driver = loadDriver();

void* require(const char* name) {
  if (void* const function = driver ? findSymbol(driver, name) : nullptr) return function;
  std::fprintf(stderr, driver ? "This CUDA driver has no %s.\n" : "Cannot load the CUDA driver to call %s.\n", name);
  std::exit(2);
}

}  // namespace

#define FORWARD(symbol, parameters, names)                                              \
  extern "C" CUresult symbol parameters {                                               \
    static const auto function = reinterpret_cast<decltype(&symbol)>(require(#symbol)); \
    return function names;                                                              \
  }
STAND_IN_FUNCTIONS(FORWARD)
