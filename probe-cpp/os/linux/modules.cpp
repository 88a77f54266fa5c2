#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio_ext.h>

#include <cstdio>
#include <cstdlib>

#include "../os.h"

namespace pinprobe::os {

void copyVariable(const char* name, char* buffer, size_t capacity) {
  const char* const value = std::getenv(name);
  std::snprintf(buffer, capacity, "%s", value ? value : "");
}

std::vector<std::string> listFolder(const std::string& path) {
  std::vector<std::string> names;
  DIR* const folder = opendir(path.c_str());
  if (!folder) return names;
  while (const dirent* const entry = readdir(folder)) {
    if (entry->d_name[0] != '.') names.push_back(entry->d_name);
  }
  closedir(folder);
  return names;
}

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* module, size_t, void* list) {
    if (module->dlpi_name) static_cast<std::vector<std::string>*>(list)->push_back(module->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

void stayLoaded() {
  Dl_info module;
  if (dladdr(reinterpret_cast<void*>(stayLoaded), &module)) dlopen(module.dli_fname, RTLD_NOW | RTLD_NODELETE);
}

void afterFork(void (*inChild)()) { pthread_atfork(nullptr, nullptr, inChild); }

void watchExitCode([[maybe_unused]] void (*onExit)(int, void*)) {
#ifdef __GLIBC__
  on_exit(onExit, nullptr);
#endif
}

size_t countUnwrittenOutput() { return __fpending(stdout); }

}  // namespace pinprobe::os
