// Marks a function that a library of ours offers to the process that loads it.
#pragma once

#ifdef _WIN32
#define PINPROBE_EXPORT extern "C" __declspec(dllexport)
#else
#define PINPROBE_EXPORT extern "C" __attribute__((visibility("default")))
#endif
