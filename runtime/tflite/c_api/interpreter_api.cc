// SPDX-License-Identifier: Apache-2.0

// The C functions for interpreters.
#include "runtime/tflite/c_api/handles.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

using Boundary = GraphContext::Boundary;

// The inputs, the outputs or the variables of the main subgraph.
struct Side {
  std::span<const int32_t> Boundary::*ids;
  const char* name;
};
constexpr Side kInputs{&Boundary::inputs, "input"};
constexpr Side kOutputs{&Boundary::outputs, "output"};
constexpr Side kVariables{&Boundary::variables, "variable"};

std::span<const int32_t> ids_of(const TfLiteInterpreter* interpreter, const Side& side,
                                const char* caller = __builtin_FUNCTION()) {
  if (is_missing(interpreter, caller)) return {};
  return interpreter->impl.main().subgraph().boundary().*side.ids;
}

// Reports an index out of range, and gives -1 for it.
int32_t id_at(const TfLiteInterpreter* interpreter, const Side& side, int32_t index,
              const char* caller = __builtin_FUNCTION()) {
  if (is_missing(interpreter, caller)) return -1;
  const int32_t* id = interpreter->impl.reporter().find<const int32_t>(
      [&] { return element_at(ids_of(interpreter, side), index, side.name); });
  return id != nullptr ? *id : -1;
}

template <typename Function>
TfLiteStatus run(const TfLiteInterpreter* interpreter, const Function& function,
                 const char* caller = __builtin_FUNCTION()) {
  if (is_missing(interpreter, caller)) return kTfLiteError;
  return interpreter->impl.reporter().run([&]() -> Status { return function(interpreter->impl); });
}

template <typename T, typename Function>
T* find(const TfLiteInterpreter* interpreter, const Function& function,
        const char* caller = __builtin_FUNCTION()) {
  if (is_missing(interpreter, caller)) return nullptr;
  return interpreter->impl.reporter().find<T>([&] { return function(interpreter->impl); });
}

TfLiteTensor* tensor_at(const TfLiteInterpreter* interpreter, const Side& side, int32_t index,
                        const char* caller = __builtin_FUNCTION()) {
  const std::span<const int32_t> ids = ids_of(interpreter, side, caller);
  if (&side != &kVariables && index >= 0 && index < std::ssize(ids)) [[likely]] {
    return &interpreter->impl.main().subgraph()[ids[index]];
  }
  const int32_t id = interpreter != nullptr ? id_at(interpreter, side, index) : -1;
  return id >= 0 ? TfLiteInterpreterGetTensor(interpreter, id) : nullptr;
}

}  // namespace

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                           const TfLiteInterpreterOptions* options) {
  const TfLiteInterpreterOptions defaults;
  if (options == nullptr) options = &defaults;
  return options->reporter.find<TfLiteInterpreter>([&]() -> Result<TfLiteInterpreter*> {
    LINNET_CHECK(model != nullptr, "TfLiteInterpreterCreate was given no model");
    std::unique_ptr<TfLiteInterpreter> interpreter(
        new TfLiteInterpreter{Interpreter(model->source, *options)});
    LINNET_TRY(interpreter->impl.initialize(*options));
    return interpreter.release();
  });
}

TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(const TfLiteModel* model,
                                                          const TfLiteInterpreterOptions* options) {
  const std::unique_ptr<TfLiteInterpreterOptions> selected(
      options != nullptr ? TfLiteInterpreterOptionsCopy(options)
                         : TfLiteInterpreterOptionsCreate());
  if (selected == nullptr) return nullptr;
  selected->registry.leave_out_own_operators();
  return TfLiteInterpreterCreate(model, selected.get());
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) {
  if (interpreter != nullptr && !interpreter->impl.is_abandoned()) delete interpreter;
}

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(ids_of(interpreter, kInputs).size());
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(ids_of(interpreter, kOutputs).size());
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return ids_of(interpreter, kInputs).data();
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return ids_of(interpreter, kOutputs).data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                             int32_t input_index) {
  return id_at(interpreter, kInputs, input_index);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                              int32_t output_index) {
  return id_at(interpreter, kOutputs, output_index);
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(ids_of(interpreter, kVariables).size());
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  // A fast path: C++ programs call this for each pixel, through typed_tensor().
  if (interpreter != nullptr && interpreter->impl.main().is_operand(index)) [[likely]] {
    return &interpreter->impl.main().subgraph()[index];
  }
  return find<TfLiteTensor>(interpreter, [&](Interpreter& self) { return self.tensor(index); });
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                              int32_t input_index) {
  return tensor_at(interpreter, kInputs, input_index);
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t output_index) {
  return tensor_at(interpreter, kOutputs, output_index);
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                 int32_t variable_index) {
  return tensor_at(interpreter, kVariables, variable_index);
}

TfLiteTensor* TfLiteLinnetInterpreterFetchTensor(TfLiteInterpreter* interpreter, int subgraph_index,
                                                 int tensor_index) {
  return find<TfLiteTensor>(
      interpreter, [&](Interpreter& self) { return self.fetch(subgraph_index, tensor_index); });
}

int32_t TfLiteLinnetInterpreterGetSubgraphCount(const TfLiteInterpreter* interpreter) {
  return is_missing(interpreter)
             ? 0
             : static_cast<int32_t>(interpreter->impl.source().subgraphs.size());
}

TfLiteContext* TfLiteLinnetInterpreterGetContext(TfLiteInterpreter* interpreter,
                                                 int subgraph_index) {
  return find<TfLiteContext>(interpreter,
                             [&](Interpreter& self) { return self.context(subgraph_index); });
}

TfLiteStatus TfLiteLinnetInterpreterSetNumThreads(TfLiteInterpreter* interpreter,
                                                  int32_t num_threads) {
  return run(interpreter, [&](Interpreter& self) { return self.set_threads(num_threads); });
}

TfLiteStatus TfLiteLinnetInterpreterResizeTensor(TfLiteInterpreter* interpreter, int tensor_index,
                                                 const int* dims, int32_t rank) {
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_ASSIGN(const auto shape, dims_argument(dims, rank));
    return self.main().resize(tensor_index, shape);
  });
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t input_index,
                                                const int* input_dims, int32_t input_dims_size) {
  const int32_t id = id_at(interpreter, kInputs, input_index);
  if (id < 0) return kTfLiteError;
  return TfLiteLinnetInterpreterResizeTensor(interpreter, id, input_dims, input_dims_size);
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter,
                                                           int tensor_index,
                                                           const TfLiteCustomAllocation* allocation,
                                                           int64_t flags) {
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_TRY(check_custom_allocation(allocation, flags));
    return self.use_callers_memory(self.main(), tensor_index, *allocation);
  });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return is_missing(interpreter) ? kTfLiteError
                                 : interpreter->impl.allocate(interpreter->impl.main());
}

[[gnu::hot]] TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return is_missing(interpreter) ? kTfLiteError
                                 : interpreter->impl.invoke(interpreter->impl.main());
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return run(interpreter, [](Interpreter& self) { return self.cancel(); });
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  if (is_missing(interpreter)) return kTfLiteError;
  for (int subgraph = 0; subgraph < std::ssize(interpreter->impl.source().subgraphs); ++subgraph) {
    interpreter->impl.reset_variables(subgraph);
  }
  return kTfLiteOk;
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter,
                                                      TfLiteDelegate* delegate) {
  return is_missing(interpreter) ? kTfLiteError : interpreter->impl.modify_graph(delegate);
}

TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter* interpreter, TfLiteTensor* tensor,
                                              TfLiteBufferHandle handle,
                                              TfLiteOpaqueDelegate* delegate) {
  if (is_missing(tensor) || is_missing(delegate)) return kTfLiteError;
  return run(interpreter, [&](Interpreter& self) {
    return self.main().subgraph().set_buffer_handle(*tensor, handle, delegate);
  });
}

TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter* interpreter, int tensor_index,
                                              TfLiteBufferHandle* handle,
                                              TfLiteOpaqueDelegate** delegate) {
  if (is_missing(handle) || is_missing(delegate)) return kTfLiteError;
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_ASSIGN(const TfLiteTensor* tensor, self.main().subgraph().tensor(tensor_index));
    *handle = tensor->buffer_handle;
    *delegate = tensor->delegate;
    return {};
  });
}

void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* interpreter, bool allow) {
  if (!is_missing(interpreter)) interpreter->impl.allows_buffer_handle_output = allow;
}

TfLiteStatus TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter* interpreter,
                                                         int tensor_index) {
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_ASSIGN(TfLiteTensor* const tensor, self.main().subgraph().tensor(tensor_index));
    return self.main().subgraph().ensure_readable(*tensor);
  });
}
