#include <algorithm>
#include <cstring>

#include "../os.h"
#include "win32.h"

// psapi.h needs windows.h first.
#include <psapi.h>

namespace pinprobe::os {

// A statically linked C runtime has its own copy of the environment, which the program's changes do not reach.
void copyVariable(const char* name, char* buffer, size_t capacity) {
  wchar_t wideName[64] = {};
  std::copy_n(name, std::min(std::strlen(name), size_t{63}), wideName);
  wchar_t value[4096];
  DWORD length = GetEnvironmentVariableW(wideName, value, ARRAYSIZE(value));
  if (length >= ARRAYSIZE(value)) length = 0;
  int size = 0;
  // The conversion fails when the text does not fit, so it is shortened until it does.
  for (length = std::min(length, static_cast<DWORD>(capacity - 1)); length > 0 && size == 0; --length) {
    size = WideCharToMultiByte(CP_UTF8, 0, value, static_cast<int>(length), buffer, static_cast<int>(capacity - 1),
                               nullptr, nullptr);
  }
  buffer[size] = '\0';
}

std::vector<std::string> listFolder(const std::string& path) {
  std::vector<std::string> names;
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(win32::widen(path + "\\*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return names;
  do {
    if (entry.cFileName[0] != L'.') names.push_back(win32::narrow(entry.cFileName));
  } while (FindNextFileW(search, &entry));
  FindClose(search);
  return names;
}

std::vector<std::string> loadedLibraries() {
  std::vector<HMODULE> modules(4096);
  const DWORD capacity = static_cast<DWORD>(modules.size() * sizeof(HMODULE));
  DWORD needed = 0;
  if (!K32EnumProcessModules(GetCurrentProcess(), modules.data(), capacity, &needed)) return {};
  modules.resize(std::min(capacity, needed) / sizeof(HMODULE));
  std::vector<std::string> paths;
  for (const HMODULE module : modules) paths.push_back(win32::narrow(win32::modulePath(module)));
  return paths;
}

void stayLoaded() {
  static const wchar_t inThisModule = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &inThisModule, &module);
}

void afterFork(void (*)()) {}

void watchExitCode(void (*)(int, void*)) {}

size_t countUnwrittenOutput() { return 0; }

}  // namespace pinprobe::os
