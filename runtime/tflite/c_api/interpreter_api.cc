// The C functions for interpreters.
#include "runtime/tflite/c_api/handles.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

// The inputs or the outputs of the main subgraph.
struct Side {
  std::span<const int32_t> SourceSubgraph::*ids;
  const char* name;
};
constexpr Side kInputs{&SourceSubgraph::inputs, "input"};
constexpr Side kOutputs{&SourceSubgraph::outputs, "output"};

std::span<const int32_t> ids_of(const TfLiteInterpreter* interpreter, const Side& side,
                                const char* caller = __builtin_FUNCTION()) {
  if (is_missing(interpreter, caller)) return {};
  return interpreter->impl.main().source().*side.ids;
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

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  if (is_missing(interpreter)) return nullptr;
  return interpreter->impl.reporter().find<TfLiteTensor>(
      [&] { return interpreter->impl.main().tensor(index); });
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                              int32_t input_index) {
  const int32_t id = id_at(interpreter, kInputs, input_index);
  return id >= 0 ? TfLiteInterpreterGetTensor(interpreter, id) : nullptr;
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t output_index) {
  const int32_t id = id_at(interpreter, kOutputs, output_index);
  return id >= 0 ? TfLiteInterpreterGetTensor(interpreter, id) : nullptr;
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t input_index,
                                                const int* input_dims, int32_t input_dims_size) {
  const int32_t id = id_at(interpreter, kInputs, input_index);
  if (id < 0) return kTfLiteError;
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_ASSIGN(const auto dims, dims_argument(input_dims, input_dims_size));
    return self.main().resize(id, dims);
  });
}

TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(TfLiteInterpreter* interpreter,
                                                           int tensor_index,
                                                           const TfLiteCustomAllocation* allocation,
                                                           int64_t flags) {
  return run(interpreter, [&](Interpreter& self) -> Status {
    LINNET_TRY(check_custom_allocation(allocation, flags));
    return self.main().use_callers_memory(tensor_index, *allocation);
  });
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return run(interpreter, [](Interpreter& self) { return self.allocate(self.main()); });
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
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
  bool is_delegates_fault = false;
  const TfLiteStatus status = run(interpreter, [&](Interpreter& self) {
    return self.modify_graph(delegate, is_delegates_fault);
  });
  return is_delegates_fault ? kTfLiteDelegateError : status;
}
