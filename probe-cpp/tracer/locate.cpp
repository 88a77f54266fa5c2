#include "locate.h"

#include <algorithm>
#include <cctype>
#include <functional>

#include "../os/os.h"

namespace pinprobe::tracer {
namespace {

std::string lowerFileName(const std::string& path) {
  std::string name = path.substr(path.find_last_of("/\\") + 1);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

bool isDriver(const std::string& path) {
  const std::string name = lowerFileName(path);
  return name.rfind("libcuda.so", 0) == 0 || name == "nvcuda.dll" || name == "libpinprobe-sim.so" ||
         name == "pinprobe-sim.dll";
}

bool isCupti(const std::string& path) {
  const std::string name = lowerFileName(path);
  const bool isDll = name.size() > 4 && name.compare(name.size() - 4, 4, ".dll") == 0;
  // Older PyTorch wheels bundle it as libcupti-HASH.so.11.
  return name.rfind("libcupti.so", 0) == 0 || name.rfind("libcupti-", 0) == 0 ||
         (name.rfind("cupti64_", 0) == 0 && isDll);
}

void addOnce(std::vector<std::string>& list, const std::string& item) {
  if (!item.empty() && !std::count(list.begin(), list.end(), item)) list.push_back(item);
}

// pip's packages beside the libraries that are loaded, then toolkits. In a wheel, this library is one of those.
std::vector<std::string> listFolders(const std::vector<std::string>& loaded) {
  std::vector<std::string> sites, toolkits, folders;
  for (const std::string& path : loaded) {
    for (const std::string marker : {"site-packages", "dist-packages"}) {
      if (const size_t at = path.rfind(marker); at != std::string::npos) addOnce(sites, path.substr(0, at) + marker);
    }
    const std::string name = lowerFileName(path);
    if (name.find("cudart") == std::string::npos) continue;
    const std::string folder = path.substr(0, path.size() - name.size());
    // CUDA 13 for Windows has its runtime in bin/x64.
    addOnce(toolkits, folder + (lowerFileName(folder.substr(0, folder.size() - 1)) == "x64" ? "../.." : ".."));
  }
  addOnce(sites, readVariable("PINPROBE_SITE_PACKAGES"));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) addOnce(toolkits, readVariable(name));
  addOnce(toolkits, "/usr/local/cuda");

  for (const std::string& site : sites) {
    for (const std::string& package : os::listFolder(site + "/nvidia")) {
      for (const char* below : {"/lib", "/bin", "/bin/x86_64"}) folders.push_back(site + "/nvidia/" + package + below);
    }
    folders.push_back(site + "/torch/lib");
  }
  for (const std::string& toolkit : toolkits) {
    for (const char* below : {"/lib64", "/lib", "/extras/CUPTI/lib/x64", "/extras/CUPTI/lib64", "/bin", "/bin/x64",
                              "/Library/bin", "/Library/bin/x64"}) {
      folders.push_back(toolkit + below);
    }
  }
  return folders;
}

}  // namespace

std::string readVariable(const char* name) {
  std::string value(32768, '\0');
  os::copyVariable(name, value.data(), value.size());
  return value.c_str();
}

void* findLoadedDriver() {
  std::string error;
  for (const std::string& path : os::loadedLibraries()) {
    if (isDriver(path)) return os::loadDriverLibrary(path, error);
  }
  return nullptr;
}

std::vector<std::string> listCuptiCandidates() {
  if (const std::string chosen = readVariable("PINPROBE_CUPTI"); !chosen.empty()) return {chosen};
  const std::vector<std::string> loaded = os::loadedLibraries();
  if (const auto own = std::find_if(loaded.begin(), loaded.end(), isCupti); own != loaded.end()) return {*own};

  std::vector<std::string> candidates;
  for (const std::string& folder : listFolders(loaded)) {
    std::vector<std::string> names = os::listFolder(folder);
    std::sort(names.begin(), names.end(), std::greater<>());
    const auto newest = std::find_if(names.begin(), names.end(), isCupti);
    if (newest != names.end()) candidates.push_back(folder + "/" + *newest);
  }
#ifndef _WIN32
  for (const char* name : {"libcupti.so.13", "libcupti.so.12", "libcupti.so"}) candidates.push_back(name);
#endif
  return candidates;
}

}  // namespace pinprobe::tracer
