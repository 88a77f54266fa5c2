#include "python.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>

#include "../os/hot.h"
#include "../os/os.h"
#include "lines.h"
#include "python_layout.h"
#include "python_lines.h"
#include "stack.h"
#include "system.h"

namespace pinprobe::stack {
namespace {

// Given the right type of object, none of these needs the GIL. They only read, except that a string keeps its hash,
// which any thread would find the same.
struct Python {
  const char* (*threadState)();
  int (*isInitialized)();
  ptrdiff_t (*copyString)(const void* string, wchar_t* buffer, ptrdiff_t capacity);
  int (*lineAtByte)(const void* code, int offset);
  ptrdiff_t (*hashString)(const void* string);
  const char *codeType, *stringType;
  void* library;
  std::string version;
  int minor;
  PythonLayout layout;
  char problem;  // the letter of the line that says why its frames cannot be read, or 0
};

std::atomic<const Python*> foundPython{nullptr};
std::atomic<bool> metWrongFrame{false};

template <typename Pointer>
bool bindSymbol(void* library, const char* name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(os::findSymbol(library, name));
  return pointer != nullptr;
}

const char* typeOf(const Python& python, const char* object) {
  return pointerAt(object, python.layout.objectHeader - 8);
}

// A build with other options, such as --with-trace-refs, moves the fields. Its code objects' size then differs.
bool passesSelfCheck(Python& python, void* library) {
  if (!findPythonLayout(python.minor, os::findSymbol(library, "_PyRuntime"), python.layout)) return false;
  return typeOf(python, python.codeType) == os::findSymbol(library, "PyType_Type") &&
         readAt<size_t>(python.codeType, python.layout.objectHeader + 16) == python.layout.code.basicSize;
}

// As the interpreter ends, it frees the states of other threads, though not their frames. It says so first, so a
// pointer that was read before it did is still good.
PINPROBE_HOT const char* findTopFrame(const Python& python) {
  const char* const state = python.isInitialized() ? python.threadState() : nullptr;
  const char* const top = state ? pointerAt(state, python.layout.thread.frame) : nullptr;
  std::atomic_thread_fence(std::memory_order_acquire);
  if (!top || !python.isInitialized()) return nullptr;
  return python.layout.thread.frameInCFrame == kAbsent ? top : pointerAt(top, python.layout.thread.frameInCFrame);
}

int lineOf(const Python& python, const char* frame, const char* code) {
  const PythonLayout& layout = python.layout;
  if (python.minor < 11) {
    return python.lineAtByte(code, readAt<int>(frame, layout.frame.position) * (python.minor == 10 ? 2 : 1));
  }
  const int copy = layout.frame.copyIndex == kAbsent ? 0 : readAt<int>(frame, layout.frame.copyIndex);
  const char* const first =
      copy > 0 ? pointerAt(pointerAt(code, layout.code.copies), 8 + 8 * size_t(copy)) : code + layout.code.basicSize;
  const char* const bytes = pointerAt(code, layout.code.lineTable);
  const std::string_view table(bytes + layout.objectHeader + 16, readAt<size_t>(bytes, layout.objectHeader));
  const uintptr_t offset = readAt<uintptr_t>(frame, layout.frame.position) - reinterpret_cast<uintptr_t>(first);
  return findPythonLine(table, readAt<int>(code, layout.code.firstLine), offset / 2);
}

void addString(const Python& python, std::string& line, const char* string, size_t mostBytes) {
  wchar_t text[kMostPathBytes];
  const ptrdiff_t length = python.copyString(string, text, static_cast<ptrdiff_t>(mostBytes));
  addWideText(line, {text, static_cast<size_t>(std::max<ptrdiff_t>(length, 0))}, mostBytes);
}

// Calls `visit(python, frame, code)` from the innermost frame on. False when the frames cannot be read.
template <typename Visit>
PINPROBE_HOT bool forEachFrame(Visit visit) {
  const Python* const found = foundPython;
  if (!found || found->problem || metWrongFrame) return false;
  const Python& python = *found;
  const PythonLayout& layout = python.layout;
  for (const char* frame = findTopFrame(python); frame; frame = pointerAt(frame, layout.frame.previous)) {
    // The interpreter's own frames, which Python code never sees: one for each entry from C...
    if (layout.frame.owner != kAbsent && readAt<char>(frame, layout.frame.owner) >= 3) continue;
    // The low bits are tags from 3.14 on.
    const char* const code = reinterpret_cast<const char*>(readAt<uintptr_t>(frame, layout.frame.code) & ~uintptr_t{7});
    if (!code || typeOf(python, code) != python.codeType) {
      metWrongFrame = true;
      return false;
    }
    // ...and from 3.13 on, one with no source under an `__init__` that is called often.
    if (python.minor >= 13 && readAt<int>(code, layout.code.firstLine) == 0 && lineOf(python, frame, code) == 0)
      continue;
    visit(python, frame, code);
  }
  return true;
}

}  // namespace

void lookForPython(const std::string& path) {
  void* const library = hasFoundPython() ? nullptr : os::openLoadedLibrary(path);
  Python python{};
  const char* (*getVersion)() = nullptr;
  if (!library || !bindSymbol(library, "Py_GetVersion", getVersion) ||
      !bindSymbol(library, "PyGILState_GetThisThreadState", python.threadState) ||
      !bindSymbol(library, "Py_IsInitialized", python.isInitialized)) {
    return;
  }
  python.library = library;
  python.version = getVersion();
  python.version = python.version.substr(0, python.version.find(' '));
  // Fields still move between a version's alphas and betas.
  const bool isKnown = std::sscanf(python.version.c_str(), "3.%d", &python.minor) == 1 && sizeof(void*) == 8 &&
                       python.minor >= kOldestPython && python.minor <= kNewestPython &&
                       python.version.find_first_of("ab") == std::string::npos;
  const bool isReadable = isKnown && bindSymbol(library, "PyUnicode_AsWideChar", python.copyString) &&
                          bindSymbol(library, "PyObject_Hash", python.hashString) &&
                          bindSymbol(library, "PyUnicode_Type", python.stringType) &&
                          bindSymbol(library, "PyCode_Addr2Line", python.lineAtByte) &&
                          bindSymbol(library, "PyCode_Type", python.codeType) && passesSelfCheck(python, library);
  python.problem = isReadable ? '\0' : isKnown ? 'c' : 'v';
  foundPython = new Python(python);
}

bool hasFoundPython() { return foundPython != nullptr; }

RunningPython findRunningPython() {
  const Python* const python = foundPython;
  if (!python || !python->isInitialized() || python->minor < kOldestPython) return {};
  // From 3.13 on, the inspector reads nothing by its offset.
  if (python->problem && python->minor < 13) return {};
  return {python->library, python->minor};
}

bool hasPythonFrames() {
  bool hasAny = false;
  return forEachFrame([&](const Python&, const char*, const char*) { hasAny = true; }) && hasAny;
}

bool addPythonFrames(std::string& lines) {
  struct Frame {
    const char *frame, *code;
  };
  BothEnds<Frame> frames;
  if (!forEachFrame([&](const Python&, const char* frame, const char* code) { frames.add({frame, code}); }))
    return false;
  const Python& python = *foundPython;
  frames.write(lines, [&](const Frame& kept) {
    lines += 'p';
    addNumber(lines, static_cast<uint64_t>(std::max(lineOf(python, kept.frame, kept.code), 0)), 10);
    addString(python, lines, pointerAt(kept.code, python.layout.code.name), kMostNameBytes);
    addString(python, lines, pointerAt(kept.code, python.layout.code.file), kMostPathBytes);
  });
  return frames.count() > 0;
}

// Code that was freed leaves its address to other code, so the file's name counts too.
PINPROBE_HOT uint64_t fingerprint() {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t value) { hash = mixHash(hash, value); };
  bool hasPlainNames = true;
  const bool isReadable = forEachFrame([&](const Python& python, const char* frame, const char* code) {
    const PythonLayout& layout = python.layout;
    // A string has its length and then its hash, which is -1 until something asks for it. A subclass of str is not
    // asked, because it could have a __hash__ of its own.
    const char* const file = pointerAt(code, layout.code.file);
    auto fileHash = readAt<ptrdiff_t>(file, layout.objectHeader + 8);
    if (fileHash == -1 && typeOf(python, file) == python.stringType) fileHash = python.hashString(file);
    hasPlainNames &= fileHash != -1;
    mix(static_cast<uint64_t>(fileHash));
    mix(reinterpret_cast<uintptr_t>(code));
    mix(readAt<uintptr_t>(code, layout.code.name));
    mix(readAt<uint32_t>(code, layout.code.firstLine));
    mix(readAt<uint32_t>(frame, layout.frame.position));
  });
  return isReadable && hasPlainNames ? hash : 0;
}

void addPythonProblem(std::string& lines) {
  const Python* const python = foundPython;
  if (!python || !(python->problem || metWrongFrame) || !python->isInitialized() || !python->threadState()) return;
  lines += python->problem ? python->problem : 'c';
  addText(lines, python->version, kMostNameBytes);
  lines += '\n';
}

}  // namespace pinprobe::stack
