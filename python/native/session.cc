// SPDX-License-Identifier: Apache-2.0

#include "python/native/session.h"

namespace linnet::python {

Session::Session(py::bytes source, bool is_path, int threads, bool preserves_all_tensors)
    : source_(std::move(source)) {
  const char* bytes = PyBytes_AS_STRING(source_.ptr());
  const auto size = static_cast<size_t>(PyBytes_GET_SIZE(source_.ptr()));
  if (is_path && std::strlen(bytes) != size) throw py::value_error("The path has a NUL in it");
  PyThreadState* const state = PyEval_SaveThread();
  TfLiteModel* model = is_path ? api.ModelCreateFromFileWithErrorReporter(bytes, remember, this)
                               : api.ModelCreateWithErrorReporter(bytes, size, remember, this);
  if (model != nullptr) {
    TfLiteInterpreterOptions* options = api.InterpreterOptionsCreate();
    api.InterpreterOptionsSetErrorReporter(options, remember, this);
    api.InterpreterOptionsSetNumThreads(options, threads);
    api.LinnetInterpreterOptionsSetPreserveAllTensors(options, preserves_all_tensors);
    if (options != nullptr) handle_ = api.InterpreterCreate(model, options);
    api.InterpreterOptionsDelete(options);
  }
  const bool is_model = model != nullptr;
  api.ModelDelete(model);
  PyEval_RestoreThread(state);
  found(handle_, is_model ? PyExc_RuntimeError : PyExc_ValueError);
  for (const std::span<const int> indices : {inputs_of(*this), outputs_of(*this)}) {
    for (const int index : indices) show(0, index);
  }
}

Session::~Session() { api.InterpreterDelete(handle_); }

void Session::remember(void* self, const char* format, va_list arguments) {
  char* message = nullptr;
  if (vasprintf(&message, format, arguments) < 0) return;
  const std::unique_ptr<char, void (*)(void*)> owner(message, std::free);
  try {
    static_cast<Session*>(self)->messages_ = message;
  } catch (const std::bad_alloc&) {
    static_cast<Session*>(self)->messages_.clear();
  }
}

void Session::raise(PyObject* exception) {
  if (messages_.empty()) throw std::bad_alloc();
  PyErr_SetObject(exception, text_of(std::exchange(messages_, {}).c_str()).ptr());
  throw py::error_already_set();
}

TfLiteTensor& Session::fetch(int subgraph, int index) {
  return *found(api.LinnetInterpreterFetchTensor(handle_, subgraph, index));
}

TfLiteContext& Session::context(int subgraph) {
  return *found(api.LinnetInterpreterGetContext(handle_, subgraph));
}

const TfLiteTensor& Session::look_at(int subgraph, int index) {
  if (is_shown(subgraph, index)) return fetch(subgraph, index);
  const TfLiteContext& all = context(subgraph);
  if (static_cast<size_t>(index) < all.tensors_size) return all.tensors[index];
  throw py::value_error("There is no tensor " + std::to_string(index) + "; the model has " +
                        std::to_string(all.tensors_size));
}

std::span<const int> inputs_of(const Session& session) {
  return {api.InterpreterInputTensorIndices(session.handle()),
          static_cast<size_t>(api.InterpreterGetInputTensorCount(session.handle()))};
}

std::span<const int> outputs_of(const Session& session) {
  return {api.InterpreterOutputTensorIndices(session.handle()),
          static_cast<size_t>(api.InterpreterGetOutputTensorCount(session.handle()))};
}

py::str text_of(const char* text, const char* errors) {
  if (text == nullptr) return {};
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), errors);
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

}  // namespace linnet::python
