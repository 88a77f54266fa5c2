#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "../os.h"

namespace pinprobe::os {

bool readFile(const std::string& path, size_t maxBytes, std::string& content, std::string& error) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  char block[16 << 10];
  ssize_t length = -1;
  content.clear();
  while (file >= 0 && content.size() <= maxBytes && (length = read(file, block, sizeof block)) > 0) {
    content.append(block, static_cast<size_t>(length));
  }
  if (length != 0) error = length < 0 ? std::strerror(errno) : "larger than " + std::to_string(maxBytes) + " bytes";
  if (file >= 0) close(file);
  return length == 0;
}

void makeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno != ENOENT) return;
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
  mkdir(path.c_str(), 0777);
}

namespace {

// Sets errno when it fails.
void* mapPart(const std::string& path, int flags, bool allocates, off_t offset, size_t size) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0666);
  if (file < 0) return nullptr;
  int problem = allocates ? posix_fallocate(file, offset, static_cast<off_t>(size)) : 0;
  void* const mapping = problem ? nullptr : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  if (mapping == MAP_FAILED) problem = errno;
  close(file);
  errno = problem;
  return problem ? nullptr : mapping;
}

}  // namespace

void* mapFile(const std::string& path, size_t size, Open mode, std::string& error) {
  void* const mapping = mapPart(path, mode == Open::New ? O_CREAT | O_TRUNC : 0, mode == Open::New, 0, size);
  if (!mapping) error = std::strerror(errno);
  return mapping;
}

void* extendMappedFile(const std::string& path, uint64_t offset, size_t size) {
  // Passing `ulimit -f` would raise SIGXFSZ in the user's program.
  rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) return nullptr;
  return mapPart(path, 0, true, static_cast<off_t>(offset), size);
}

void unmapFile(void* mapping, size_t size) { munmap(mapping, size); }

void* loadDriverLibrary(const std::string& path, std::string& error) {
  void* const library = dlopen(path.empty() ? "libcuda.so.1" : path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) error = dlerror();
  return library;
}

void* findSymbol(void* library, const char* name) { return dlsym(library, name); }

std::string libraryPath(const void* address) {
  Dl_info module;
  char resolved[PATH_MAX];
  return dladdr(address, &module) && module.dli_fname && realpath(module.dli_fname, resolved) ? resolved : "";
}

// The driver's library is installed as libcuda.so.VERSION. Under WSL it is libcuda.so.1.1, which is no version.
std::string driverVersion(const std::string& libraryPath) {
  const std::string marker = "libcuda.so.";
  const size_t at = libraryPath.rfind(marker);
  const std::string version = at == std::string::npos ? "" : libraryPath.substr(at + marker.size());
  return version.size() > 3 ? version : "";
}

}  // namespace pinprobe::os
