// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "python/native/library.h"
#include "python/native/session_lock.h"

namespace linnet::python {

namespace py = pybind11;

// A C interpreter, and all that must outlive it. Failures become Python's exceptions.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // `source` is a path, or else the model's bytes. -1 threads leave the choice to the library.
  Session(py::bytes source, bool is_path, int threads, bool preserves_all_tensors);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  TfLiteInterpreter* handle() const { return handle_; }
  SessionLock& lock() { return lock_; }

  // Makes a call that may move tensors' memory, with the GIL released. Refuses while views exist.
  template <typename Call>
  void run(const Call& call) {
    const std::lock_guard guard(lock_);
    if (view_count != 0) {
      throw std::runtime_error(
          "An array still refers to the interpreter's memory. Keep only the function that tensor() "
          "returns, or use get_tensor(), which copies.");
    }
    // Not gil_scoped_release: at exit, retaking the GIL ends a daemon thread by unwinding, which
    // must not happen in a destructor.
    PyThreadState* const state = PyEval_SaveThread();
    const TfLiteStatus status = call();
    PyEval_RestoreThread(state);
    if (status != kTfLiteOk) raise(PyExc_RuntimeError);
  }
  // Returns the pointer, or raises the reported error if it is null.
  template <typename T>
  T* found(T* pointer, PyObject* exception = PyExc_ValueError) {
    if (pointer == nullptr) raise(exception);
    return pointer;
  }

  // A tensor is "shown" once it is known to have a value. Fetching any other tensor makes it an
  // output of the graph, which recompiles the model.
  bool is_shown(int subgraph, int index) const { return shown_.contains({subgraph, index}); }
  void show(int subgraph, int index) { shown_.emplace(subgraph, index); }
  TfLiteTensor& fetch(int subgraph, int index);
  TfLiteContext& context(int subgraph);
  // A tensor's description, without making it an output.
  const TfLiteTensor& look_at(int subgraph, int index);

  int view_count = 0;
  bool has_new_inputs = true;  // Since the last run.
  py::dict kept;               // Delegates, and arrays that are tensors' memory.

 private:
  [[noreturn]] void raise(PyObject* exception);
  static void remember(void* self, const char* format, va_list arguments);

  py::bytes source_;
  SessionLock lock_;
  std::string messages_;
  std::set<std::pair<int, int>> shown_;
  TfLiteInterpreter* handle_ = nullptr;
};

inline std::span<const int> values_of(const TfLiteIntArray* array) {
  return array != nullptr ? std::span<const int>(array->data, array->size) : std::span<const int>();
}
std::span<const int> inputs_of(const Session& session);
std::span<const int> outputs_of(const Session& session);

// Names in a file need not be UTF-8.
py::str text_of(const char* text, const char* errors = "replace");

}  // namespace linnet::python
