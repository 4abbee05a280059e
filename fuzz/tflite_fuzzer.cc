// SPDX-License-Identifier: Apache-2.0

// Imports a .tflite file, and runs it and each of its signatures.
#include <cstring>
#include <memory>

#include "fuzz/tflite_case.h"
#include "tensorflow/lite/c/c_api_experimental.h"

namespace linnet::fuzz {
namespace {

constexpr int kMostSignatures = 4;

void fill(TfLiteTensor* input) {
  // Writing a constant that is listed as an input would be the caller's fault.
  if (input == nullptr || input->allocation_type == kTfLiteMmapRo) return;
  Bytes contents = decode_name(TfLiteTensorName(input));
  if (input->type != kTfLiteString) contents = repeated(contents, TfLiteTensorByteSize(input));
  TfLiteTensorCopyFromBuffer(input, contents.data(), contents.size());
}

void read(const TfLiteTensor* output) {
  if (output == nullptr || TfLiteTensorData(output) == nullptr) return;
  Bytes contents(TfLiteTensorByteSize(output));
  TfLiteTensorCopyToBuffer(output, contents.data(), contents.size());
}

// Whether to skip a model for this input's size. Allocation would fail in the end, but an NPU would
// first take the model, and nn-sim would spend minutes on the job.
bool is_too_slow(const TfLiteTensor* input) {
  return input != nullptr && input->bytes > 1 << 22 && input->bytes <= 1 << 28;
}

void run(TfLiteInterpreter* interpreter) {
  for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i) {
    if (is_too_slow(TfLiteInterpreterGetInputTensor(interpreter, i))) return;
  }
  if (TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return;
  for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i) {
    fill(TfLiteInterpreterGetInputTensor(interpreter, i));
  }
  // The second run meets what the first has left: state, plans, or a failure.
  TfLiteInterpreterInvoke(interpreter);
  if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return;
  for (int i = 0; i < TfLiteInterpreterGetOutputTensorCount(interpreter); ++i) {
    read(TfLiteInterpreterGetOutputTensor(interpreter, i));
  }
}

void run(TfLiteSignatureRunner* runner) {
  if (runner == nullptr || TfLiteSignatureRunnerAllocateTensors(runner) != kTfLiteOk) return;
  for (int i = 0; i < static_cast<int>(TfLiteSignatureRunnerGetInputCount(runner)); ++i) {
    fill(TfLiteSignatureRunnerGetInputTensor(runner, TfLiteSignatureRunnerGetInputName(runner, i)));
  }
  if (TfLiteSignatureRunnerInvoke(runner) != kTfLiteOk) return;
  for (int i = 0; i < static_cast<int>(TfLiteSignatureRunnerGetOutputCount(runner)); ++i) {
    read(TfLiteSignatureRunnerGetOutputTensor(runner,
                                              TfLiteSignatureRunnerGetOutputName(runner, i)));
  }
}

void resize_inputs(TfLiteInterpreter* interpreter, const Trailer& trailer) {
  for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i) {
    const TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, i);
    if (input == nullptr) continue;
    std::vector<int> dims(input->dims->data, input->dims->data + input->dims->size);
    if (trailer.axis < 0) dims.insert(dims.begin(), trailer.new_size);
    if (static_cast<size_t>(trailer.axis) < dims.size()) dims[trailer.axis] = trailer.new_size;
    TfLiteInterpreterResizeInputTensor(interpreter, i, dims.data(), static_cast<int>(dims.size()));
  }
}

// A custom operator that trusts what it is told of its tensors.
TfLiteStatus touch_operands(TfLiteContext* context, TfLiteNode* node) {
  for (const int index : std::span(node->inputs->data, node->inputs->size)) {
    if (index != kTfLiteOptionalTensor) read(&context->tensors[index]);
  }
  for (const int index : std::span(node->outputs->data, node->outputs->size)) {
    const TfLiteTensor& output = context->tensors[index];
    std::fill_n(output.data.raw, output.bytes, 1);
  }
  return kTfLiteOk;
}

void import_and_run(const Bytes& file, const Trailer& trailer) {
  choose_settings(trailer.settings);
  TfLiteModel* model = TfLiteModelCreate(file.data(), file.size());
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  static constexpr TfLiteRegistration kCustom{.invoke = touch_operands};
  TfLiteInterpreterOptionsAddCustomOp(options, kCustomName, &kCustom, 1, 2);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
  if (interpreter == nullptr) return;
  run(interpreter);
  if (trailer.new_size != 0) {
    resize_inputs(interpreter, trailer);
    TfLiteInterpreterResetVariableTensors(interpreter);
    run(interpreter);
  }
  const int signatures = std::min(TfLiteInterpreterGetSignatureCount(interpreter), kMostSignatures);
  for (int i = 0; i < signatures; ++i) {
    TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(
        interpreter, TfLiteInterpreterGetSignatureKey(interpreter, i));
    run(runner);
    TfLiteSignatureRunnerDelete(runner);
  }
  TfLiteInterpreterDelete(interpreter);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Trailer trailer{};
  if (size < sizeof trailer) return 0;
  size -= sizeof trailer;
  std::memcpy(&trailer, data + size, sizeof trailer);
  import_and_run({data, data + size}, trailer);
  return 0;
}

}  // namespace linnet::fuzz
