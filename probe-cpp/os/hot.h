// Marks a function that runs at every step of a program's loop. By then the processor's caches have lost it, and it
// loads sooner when the linker has put it next to the others.
#pragma once

#ifdef __GNUC__
#define PINPROBE_HOT __attribute__((hot))
#else
#define PINPROBE_HOT
#endif
