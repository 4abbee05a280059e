// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/arrays.h"
#include "tensorflow/lite/c/c_api.h"
#include "tools/nn-bench/runner.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The signature's name for a tensor, or null.
const char* name_in(std::span<const tflite::Signature::Binding> bindings, int32_t tensor) {
  for (const tflite::Signature::Binding& binding : bindings) {
    if (binding.tensor == tensor) return binding.name.data();
  }
  return nullptr;
}

// Runs the file through libtensorflowlite_c.so, with a signature runner if a signature was chosen.
class TfliteRunner final : public Runner {
 public:
  TfliteRunner(const Flags& flags, const Workload& workload)
      : flags_(flags), workload_(workload), subgraph_(workload.source->subgraphs[workload.entry]) {}

  Status start() override {
    const Owned<TfLiteModel> model(
        TfLiteModelCreateFromFileWithErrorReporter(flags_.graph.c_str(), remember, this),
        TfLiteModelDelete);
    LINNET_TRY(check(model != nullptr));
    const Owned<TfLiteInterpreterOptions> options(TfLiteInterpreterOptionsCreate(),
                                                  TfLiteInterpreterOptionsDelete);
    TfLiteInterpreterOptionsSetErrorReporter(options.get(), remember, this);
    interpreter_.reset(TfLiteInterpreterCreate(model.get(), options.get()));
    LINNET_TRY(check(interpreter_ != nullptr));
    if (workload_.signature != nullptr) {
      signature_.reset(
          TfLiteInterpreterGetSignatureRunner(interpreter_.get(), workload_.signature->key.data()));
      LINNET_TRY(check(signature_ != nullptr));
    }
    for (int i = 0; i < std::ssize(workload_.inputs); ++i) {
      LINNET_TRY(resize(i, workload_.inputs[i].shape));
    }
    return check(signature_ ? TfLiteSignatureRunnerAllocateTensors(signature_.get())
                            : TfLiteInterpreterAllocateTensors(interpreter_.get()));
  }

  Status set_inputs(std::span<const Tensor> inputs) override {
    for (int i = 0; i < std::ssize(inputs); ++i) {
      LINNET_TRY(inputs[i].type == DType::kString
                     ? copy_strings(inputs[i], input(i))
                     : check(TfLiteTensorCopyFromBuffer(input(i), inputs[i].data.get(),
                                                        inputs[i].bytes())));
    }
    return {};
  }

  Status run() override {
    return check(signature_ ? TfLiteSignatureRunnerInvoke(signature_.get())
                            : TfLiteInterpreterInvoke(interpreter_.get()));
  }

  Result<std::vector<Tensor>> outputs() override {
    std::vector<Tensor> results;
    const Graph& graph = workload_.graph();
    for (int i = 0; i < std::ssize(graph.outputs); ++i) {
      const TfLiteTensor* tensor = output(i);
      LINNET_TRY(check(tensor != nullptr));
      Tensor& result = results.emplace_back(graph.tensors[graph.outputs[i]]);
      LINNET_ASSIGN(result.shape, tflite::checked_shape(tflite::values_of(tensor->dims)));
      std::vector<int32_t> indices;
      const bool has_strings = result.type == DType::kString;
      if (has_strings) {
        LINNET_TRY(workload_.strings->intern(tensor->data.data, tensor->bytes,
                                             result.shape.elements(), indices));
      }
      result.data = copy_constant(has_strings ? indices.data() : tensor->data.data, result.bytes());
    }
    return results;
  }

 private:
  static void remember(void* self, const char* pattern, va_list arguments) {
    static_cast<TfliteRunner*>(self)->error_ = format_list(pattern, arguments);
  }

  Status check(bool succeeded) const {
    if (succeeded) return {};
    return error_.empty() ? logged_failure("a TFLite call") : error(Code::kFailed, error_);
  }
  Status check(TfLiteStatus status) const { return check(status == kTfLiteOk); }

  Status copy_strings(const Tensor& from, TfLiteTensor* to) const {
    LINNET_ASSIGN(const std::string bytes, workload_.bytes_of(from));
    return check(TfLiteTensorCopyFromBuffer(to, bytes.data(), bytes.size()));
  }

  const char* input_name(int index) const {
    return name_in(workload_.signature->inputs, subgraph_.inputs[index]);
  }
  TfLiteTensor* input(int index) const {
    return signature_ ? TfLiteSignatureRunnerGetInputTensor(signature_.get(), input_name(index))
                      : TfLiteInterpreterGetInputTensor(interpreter_.get(), index);
  }
  const TfLiteTensor* output(int index) const {
    if (!signature_) return TfLiteInterpreterGetOutputTensor(interpreter_.get(), index);
    return TfLiteSignatureRunnerGetOutputTensor(
        signature_.get(), name_in(workload_.signature->outputs, subgraph_.outputs[index]));
  }

  Status resize(int index, const Shape& shape) {
    return check(signature_ ? TfLiteSignatureRunnerResizeInputTensor(
                                  signature_.get(), input_name(index), shape.begin(), shape.rank())
                            : TfLiteInterpreterResizeInputTensor(interpreter_.get(), index,
                                                                 shape.begin(), shape.rank()));
  }

  const Flags& flags_;
  const Workload& workload_;
  const tflite::SourceSubgraph& subgraph_;
  std::string error_;
  Owned<TfLiteInterpreter> interpreter_{nullptr, TfLiteInterpreterDelete};
  Owned<TfLiteSignatureRunner> signature_{nullptr, TfLiteSignatureRunnerDelete};
};

}  // namespace

std::unique_ptr<Runner> make_tflite_runner(const Flags& flags, const Workload& workload) {
  return std::make_unique<TfliteRunner>(flags, workload);
}

}  // namespace linnet::bench
