// The part of Python's C API that the inspector uses, found by name. It is the same in every supported version.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace pinprobe::inspector {

struct Object;
struct ThreadState;

// PyMethodDef.
struct Method {
  const char* name;
  void* function;
  int flags;
  const char* documentation;
};
constexpr int kTakesTuple = 1, kTakesKeywords = 2, kTakesNothing = 4, kTakesOne = 8;

// Py_buffer.
struct Buffer {
  void* data;
  Object* owner;
  ptrdiff_t bytes;
  void* rest[8];

  std::string_view text() const { return {static_cast<const char*>(data), static_cast<size_t>(bytes)}; }
};

#define PINPROBE_PYTHON_FUNCTIONS(X)                                        \
  X(int, Py_IsInitialized, ())                                              \
  X(int, Py_AddPendingCall, (int (*)(void*), void*))                        \
  X(int, PySys_AddAuditHook, (int (*)(const char*, Object*, void*), void*)) \
  X(int, PyGILState_Ensure, ())                                             \
  X(ThreadState*, PyEval_SaveThread, ())                                    \
  X(void, PyEval_RestoreThread, (ThreadState*))                             \
  X(unsigned long, PyThread_get_thread_ident, ())                           \
  X(void, Py_DecRef, (Object*))                                             \
  X(Object*, Py_BuildValue, (const char*, ...))                             \
  X(int, PyArg_ParseTuple, (Object*, const char*, ...))                     \
  X(Object*, Py_CompileString, (const char*, const char*, int))             \
  X(Object*, PyEval_EvalCode, (Object*, Object*, Object*))                  \
  X(Object*, PyEval_GetBuiltins, ())                                        \
  X(Object*, PyImport_GetModuleDict, ())                                    \
  X(Object*, PyModule_GetDict, (Object*))                                   \
  X(Object*, PyDict_GetItemString, (Object*, const char*))                  \
  X(int, PyDict_SetItemString, (Object*, const char*, Object*))             \
  X(int, PyList_Append, (Object*, Object*))                                 \
  X(Object*, PyTuple_GetItem, (Object*, ptrdiff_t))                         \
  X(Object*, PyBytes_FromString, (const char*))                             \
  X(Object*, PyUnicode_InternFromString, (const char*))                     \
  X(unsigned long long, PyLong_AsUnsignedLongLong, (Object*))               \
  X(Object*, PyObject_GetAttr, (Object*, Object*))                          \
  X(Object*, PyObject_GetAttrString, (Object*, const char*))                \
  X(Object*, PyObject_Call, (Object*, Object*, Object*))                    \
  X(Object*, PyObject_CallFunction, (Object*, const char*, ...))            \
  X(Object*, PyCFunction_NewEx, (const Method*, Object*, Object*))          \
  X(Object*, PyInstanceMethod_New, (Object*))                               \
  X(int, PyObject_CheckBuffer, (Object*))                                   \
  X(int, PyObject_GetBuffer, (Object*, Buffer*, int))                       \
  X(int, PyBuffer_IsContiguous, (const Buffer*, char))                      \
  X(void, PyBuffer_Release, (Buffer*))                                      \
  X(Object*, PyErr_NoMemory, ())                                            \
  X(Object*, PyErr_Occurred, ())                                            \
  X(void, PyErr_Clear, ())

struct PythonApi {
#define PINPROBE_DECLARE(result, name, parameters) result(*name) parameters;
  PINPROBE_PYTHON_FUNCTIONS(PINPROBE_DECLARE)
#undef PINPROBE_DECLARE
  void (*PyThreadState_EnterTracing)(ThreadState*);  // null before 3.11
  int minorVersion;
  bool isFreeThreaded;
};
inline PythonApi python;

// False when a function is missing.
bool bindPython(void* library, int minorVersion);

struct DropReference {
  void operator()(Object* object) const { python.Py_DecRef(object); }
};
using Reference = std::unique_ptr<Object, DropReference>;

inline Object* makeNone() { return python.Py_BuildValue(""); }

template <typename Function>
Method describeMethod(const char* name, Function* function, int flags) {
  return {name, reinterpret_cast<void*>(function), flags, nullptr};
}

}  // namespace pinprobe::inspector
