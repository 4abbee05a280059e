// SPDX-License-Identifier: Apache-2.0

// The C functions for signatures.
#include "runtime/tflite/c_api/handles.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

struct Side {
  std::vector<Signature::Binding> Signature::*bindings;
  const char* name;
};
constexpr Side kInputs{&Signature::inputs, "input"};
constexpr Side kOutputs{&Signature::outputs, "output"};

Result<int> id_named(const TfLiteSignatureRunner& runner, const Side& side, const char* name) {
  for (const Signature::Binding& binding : runner.signature.*side.bindings) {
    if (name != nullptr && binding.name == name) return binding.tensor;
  }
  return invalid("signature '", runner.signature.key, "' has no ", side.name, " '", name, "'");
}

TfLiteTensor* tensor_named(const TfLiteSignatureRunner* runner, const Side& side, const char* name,
                           const char* caller = __builtin_FUNCTION()) {
  if (is_missing(runner, caller)) return nullptr;
  return runner->interpreter.reporter().find<TfLiteTensor>([&]() -> Result<TfLiteTensor*> {
    LINNET_ASSIGN(const int id, id_named(*runner, side, name));
    return runner->entry.subgraph().tensor(id);
  });
}

const char* name_at(const TfLiteSignatureRunner* runner, const Side& side, int32_t index,
                    const char* caller = __builtin_FUNCTION()) {
  if (is_missing(runner, caller)) return nullptr;
  const auto* binding = runner->interpreter.reporter().find<const Signature::Binding>(
      [&] { return element_at(runner->signature.*side.bindings, index, side.name); });
  return binding != nullptr ? binding->name.data() : nullptr;
}

TfLiteStatus set_memory(TfLiteSignatureRunner* runner, const Side& side, const char* name,
                        const TfLiteCustomAllocation* allocation, int64_t flags,
                        const char* caller = __builtin_FUNCTION()) {
  if (is_missing(runner, caller)) return kTfLiteError;
  return runner->interpreter.reporter().run([&]() -> Status {
    LINNET_ASSIGN(const int id, id_named(*runner, side, name));
    LINNET_TRY(check_custom_allocation(allocation, flags));
    return runner->interpreter.use_callers_memory(runner->entry, id, *allocation);
  });
}

}  // namespace

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  if (is_missing(interpreter)) return 0;
  return static_cast<int32_t>(interpreter->impl.source().signatures.size());
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter,
                                             int32_t signature_index) {
  if (is_missing(interpreter)) return nullptr;
  const Signature* signature = interpreter->impl.reporter().find<const Signature>([&] {
    return element_at(interpreter->impl.source().signatures, signature_index, "signature");
  });
  return signature != nullptr ? signature->key.data() : nullptr;
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                           const char* signature_key) {
  if (is_missing(interpreter)) return nullptr;
  Interpreter& self = interpreter->impl;
  return self.reporter().find<TfLiteSignatureRunner>([&]() -> Result<TfLiteSignatureRunner*> {
    std::string known;
    for (const Signature& signature : self.source().signatures) {
      if (signature_key == nullptr || signature.key == signature_key) {
        return new TfLiteSignatureRunner{self, self.entry_point(signature.subgraph), signature};
      }
      known += cat(known.empty() ? "'" : ", '", signature.key, "'");
    }
    if (known.empty()) {
      const Signature& placeholder = self.placeholder_signature();
      LINNET_CHECK(signature_key == nullptr || placeholder.key == signature_key,
                   "the model has no signatures");
      return new TfLiteSignatureRunner{self, self.main(), placeholder};
    }
    return invalid("the model has no signature '", signature_key, "', only ", known);
  });
}

void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* runner) { delete runner; }

int32_t TfLiteLinnetSignatureRunnerGetSubgraphIndex(const TfLiteSignatureRunner* runner) {
  return is_missing(runner) ? -1 : runner->entry.index();
}

int32_t TfLiteLinnetSignatureRunnerGetTensorIndex(const TfLiteSignatureRunner* runner,
                                                  const TfLiteTensor* tensor) {
  return is_missing(runner) ? -1 : runner->entry.subgraph().index_of(tensor);
}

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* runner) {
  return is_missing(runner) ? 0 : runner->signature.inputs.size();
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* runner) {
  return is_missing(runner) ? 0 : runner->signature.outputs.size();
}

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* runner,
                                              int32_t input_index) {
  return name_at(runner, kInputs, input_index);
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* runner,
                                               int32_t output_index) {
  return name_at(runner, kOutputs, output_index);
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* runner,
                                                  const char* input_name) {
  return tensor_named(runner, kInputs, input_name);
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner* runner,
                                                         const char* output_name) {
  return tensor_named(runner, kOutputs, output_name);
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* runner,
                                                    const char* input_name, const int* input_dims,
                                                    int32_t input_dims_size) {
  if (is_missing(runner)) return kTfLiteError;
  return runner->interpreter.reporter().run([&]() -> Status {
    LINNET_ASSIGN(const int id, id_named(*runner, kInputs, input_name));
    LINNET_ASSIGN(const auto dims, dims_argument(input_dims, input_dims_size));
    return runner->entry.resize(id, dims);
  });
}

TfLiteStatus TfLiteSignatureRunnerSetCustomAllocationForInputTensor(
    TfLiteSignatureRunner* runner, const char* input_name, const TfLiteCustomAllocation* allocation,
    int64_t flags) {
  return set_memory(runner, kInputs, input_name, allocation, flags);
}

TfLiteStatus TfLiteSignatureRunnerSetCustomAllocationForOutputTensor(
    TfLiteSignatureRunner* runner, const char* output_name,
    const TfLiteCustomAllocation* allocation, int64_t flags) {
  return set_memory(runner, kOutputs, output_name, allocation, flags);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* runner) {
  return is_missing(runner) ? kTfLiteError : runner->interpreter.allocate(runner->entry);
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* runner) {
  return is_missing(runner) ? kTfLiteError : runner->interpreter.invoke(runner->entry);
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner) {
  if (is_missing(runner)) return kTfLiteError;
  return runner->interpreter.reporter().run([&] { return runner->interpreter.cancel(); });
}
