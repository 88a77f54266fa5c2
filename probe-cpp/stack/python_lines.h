#pragma once

#include <cstddef>
#include <string_view>

namespace pinprobe::stack {

// The line of the instruction at `index`, by a code object's `co_linetable` in 3.11 or later. 0 when it has none.
// PyCode_Addr2Line is no substitute there: it reads caches that another thread may be building.
int findPythonLine(std::string_view table, int firstLine, size_t index);

}  // namespace pinprobe::stack
