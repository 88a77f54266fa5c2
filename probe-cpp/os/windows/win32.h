// windows.h, and the conversions between our UTF-8 and its wide strings.
// Nothing here links against more than kernel32: other system libraries are loaded when needed.
#pragma once

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <string>

namespace pinprobe::win32 {

inline std::wstring widen(const std::string& text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

inline std::string narrow(const std::wstring& wide) {
  const int size = static_cast<int>(wide.size());
  std::string text(wide.size() * 3, '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), size, text.data(), size * 3, nullptr, nullptr));
  return text;
}

// Calls `fill(buffer, capacity)`, an API that returns the length of the path it wrote. Empty on failure.
template <typename Fill>
std::wstring readPath(Fill fill) {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  const DWORD length = fill(path.data(), kLongestPath);
  return path.substr(0, length < kLongestPath ? length : 0);
}

inline std::wstring modulePath(HMODULE module) {
  return readPath([&](wchar_t* buffer, DWORD capacity) { return GetModuleFileNameW(module, buffer, capacity); });
}

// From the system folder only, so that a file of the same name beside the probe or in the job's folder is never run.
inline HMODULE loadSystemLibrary(const wchar_t* name) {
  return LoadLibraryExW(name, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
}

// Null when the library is, or when it has no such function.
template <typename Function>
Function* findFunction(HMODULE library, const char* name) {
  return library ? reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(library, name))) : nullptr;
}

class Handle {
 public:
  explicit Handle(HANDLE handle) : handle_(handle == INVALID_HANDLE_VALUE ? nullptr : handle) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (handle_) CloseHandle(handle_);
  }

  explicit operator bool() const { return handle_ != nullptr; }
  HANDLE get() const { return handle_; }

 private:
  HANDLE handle_;
};

}  // namespace pinprobe::win32
