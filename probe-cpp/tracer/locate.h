// Finds the driver and CUPTI from inside the user's process.
#pragma once

#include <string>
#include <vector>

namespace pinprobe::tracer {

// Empty when it is not set.
std::string readVariable(const char* name);

// Null when no driver is loaded.
void* findLoadedDriver();

// Best first. The program's own CUPTI leads: another copy would take its place, or compete with it.
std::vector<std::string> listCuptiCandidates();

}  // namespace pinprobe::tracer
