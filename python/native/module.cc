// SPDX-License-Identifier: Apache-2.0

// The module linnet._native. linnet/_native.pyi describes it.
#include <pybind11/stl.h>

#include "python/native/arrays.h"
#include "python/native/descriptions.h"
#include "python/native/shortcuts.h"

namespace linnet::python {
namespace {

using Dims = std::vector<int>;

// The codec error handler with which a name that is not UTF-8 survives a round trip.
constexpr const char* kKeepBytes = "surrogateescape";

// A TfLiteSignatureRunner, with its tensors' indices by name.
class Runner {
 public:
  Runner(std::shared_ptr<Session> session, const std::optional<std::string>& key)
      : session_(std::move(session)), handle_(nullptr, api.SignatureRunnerDelete) {
    const std::lock_guard guard(session_->lock());
    handle_.reset(session_->found(
        api.InterpreterGetSignatureRunner(session_->handle(), key ? key->c_str() : nullptr)));
    subgraph = api.LinnetSignatureRunnerGetSubgraphIndex(handle_.get());
    inputs = bindings(api.SignatureRunnerGetInputCount, api.SignatureRunnerGetInputName,
                      api.SignatureRunnerGetInputTensor);
    outputs = bindings(api.SignatureRunnerGetOutputCount, api.SignatureRunnerGetOutputName,
                       api.SignatureRunnerGetOutputTensor);
  }

  void resize(const std::string& name, const Dims& dims) {
    session_->run([&] {
      return api.SignatureRunnerResizeInputTensor(handle_.get(), name.c_str(), dims.data(),
                                                  static_cast<int>(dims.size()));
    });
  }
  void lend(const std::string& name, bool is_input, uintptr_t address, size_t bytes) {
    const TfLiteCustomAllocation memory{reinterpret_cast<void*>(address), bytes};
    const auto set = is_input ? api.SignatureRunnerSetCustomAllocationForInputTensor
                              : api.SignatureRunnerSetCustomAllocationForOutputTensor;
    session_->run([&] {
      return set(handle_.get(), name.c_str(), &memory, kTfLiteCustomAllocationFlagsSkipAlignCheck);
    });
  }
  void allocate() {
    session_->run([&] { return api.SignatureRunnerAllocateTensors(handle_.get()); });
  }
  void invoke() {
    session_->run([&] {
      session_->has_new_inputs = false;
      return api.SignatureRunnerInvoke(handle_.get());
    });
  }

  int subgraph;
  py::dict inputs, outputs;

 private:
  template <typename Count, typename Name, typename Tensor>
  py::dict bindings(Count count, Name name_at, Tensor tensor_named) {
    py::dict indices;
    for (int i = 0; static_cast<size_t>(i) < count(handle_.get()); ++i) {
      const char* name = name_at(handle_.get(), i);
      const TfLiteTensor* tensor = session_->found(tensor_named(handle_.get(), name));
      const int index = api.LinnetSignatureRunnerGetTensorIndex(handle_.get(), tensor);
      session_->show(subgraph, index);
      indices[text_of(name, kKeepBytes)] = index;
    }
    return indices;
  }

  std::shared_ptr<Session> session_;
  std::unique_ptr<TfLiteSignatureRunner, void (*)(TfLiteSignatureRunner*)> handle_;
};

void define_running(py::class_<Session, std::shared_ptr<Session>>& session) {
  session.def("add_delegate", [](Session& self, uintptr_t address) {
    self.run([&] {
      return api.InterpreterModifyGraphWithDelegate(self.handle(),
                                                    reinterpret_cast<TfLiteDelegate*>(address));
    });
  });
  session.def("resize", [](Session& self, int index, const Dims& dims) {
    self.run([&] {
      return api.LinnetInterpreterResizeTensor(self.handle(), index, dims.data(),
                                               static_cast<int>(dims.size()));
    });
  });
  session.def("allocate", [](Session& self) {
    self.run([&] { return api.InterpreterAllocateTensors(self.handle()); });
  });
  session.def("reset_variables", [](Session& self) {
    const std::lock_guard guard(self.lock());
    api.InterpreterResetVariableTensors(self.handle());
  });
}

void define_tensors(py::class_<Session, std::shared_ptr<Session>>& session) {
  session.def("shortcuts", make_shortcuts).def("view", view);
  session.def("is_shown", [](const Session& self, int index, int subgraph) {
    return self.is_shown(subgraph, index);
  });
  session.def("keep", [](Session& self, int index, int subgraph) {
    const std::lock_guard guard(self.lock());
    self.fetch(subgraph, index);
    self.show(subgraph, index);
  });
  session.def("write_strings", [](Session& self, int index, int subgraph, std::string_view packed) {
    const std::lock_guard guard(self.lock());
    if (api.TensorCopyFromBuffer(&self.fetch(subgraph, index), packed.data(), packed.size()) !=
        kTfLiteOk)
      throw std::bad_alloc();
  });
  session.def("describe", [](Session& self, int index, int subgraph) {
    const std::lock_guard guard(self.lock());
    return describe_tensor(self.look_at(subgraph, index));
  });
  session.def("describe_all", [](Session& self, int subgraph) {
    const std::lock_guard guard(self.lock());
    const TfLiteContext& context = self.context(subgraph);
    py::list all;
    for (const TfLiteTensor& tensor : std::span(context.tensors, context.tensors_size))
      all.append(describe_tensor(tensor));
    return all;
  });
}

void define_model(py::class_<Session, std::shared_ptr<Session>>& session) {
  session.def("inputs", [](const Session& self) { return list_of(inputs_of(self)); });
  session.def("outputs", [](const Session& self) { return list_of(outputs_of(self)); });
  session.def("subgraph_count", [](const Session& self) {
    return api.LinnetInterpreterGetSubgraphCount(self.handle());
  });
  session.def("nodes", [](Session& self) {
    const std::lock_guard guard(self.lock());
    return describe_nodes(self.context(0));
  });
  session.def("signature_keys", [](const Session& self) {
    py::list keys;
    for (int i = 0; i < api.InterpreterGetSignatureCount(self.handle()); ++i) {
      keys.append(text_of(api.InterpreterGetSignatureKey(self.handle(), i), kKeepBytes));
    }
    return keys;
  });
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  SessionLock::watch_forks();
  module.attr("version") = LINNET_VERSION;
  module.def("open_library", [](const std::string& path) { api.open(path.c_str()); });
  module.def("use_numpy", use_numpy);

  py::class_<Session, std::shared_ptr<Session>> session(module, "Session");
  session.def(py::init<py::bytes, bool, int, bool>());
  session.def("__enter__", [](Session& self) { self.lock().lock(); });
  session.def("__exit__", [](Session& self, const py::args&) { self.lock().unlock(); });
  session.def_readwrite("has_new_inputs", &Session::has_new_inputs);
  session.def_readonly("kept", &Session::kept);
  define_running(session);
  define_tensors(session);
  define_model(session);

  py::class_<Runner>(module, "Runner")
      .def(py::init<std::shared_ptr<Session>, std::optional<std::string>>())
      .def_readonly("subgraph", &Runner::subgraph)
      .def_readonly("inputs", &Runner::inputs)
      .def_readonly("outputs", &Runner::outputs)
      .def("resize", &Runner::resize)
      .def("lend", &Runner::lend)
      .def("allocate", &Runner::allocate)
      .def("invoke", &Runner::invoke);
}

}  // namespace linnet::python
