// SPDX-License-Identifier: Apache-2.0

// One of a model's named entry points. Its Interpreter makes and owns it.
#ifndef TENSORFLOW_LITE_SIGNATURE_RUNNER_H_
#define TENSORFLOW_LITE_SIGNATURE_RUNNER_H_

#include <vector>

#include "tensorflow/lite/c/c_api_linnet.h"
#include "tensorflow/lite/error_reporter.h"

namespace tflite {

// Whether a new shape changes only what the model leaves open. It reports why not.
inline bool AllowsShape(const TfLiteTensor* tensor, const std::vector<int>& dims,
                        ErrorReporter* reporter) {
  if (tensor == nullptr) return false;
  const TfLiteIntArray* allowed = TfLiteTensorGetDimsSignature(tensor);
  bool fits = static_cast<size_t>(allowed->size) == dims.size();
  for (int i = 0; fits && i < allowed->size; ++i)
    fits = allowed->data[i] == -1 || allowed->data[i] == dims[i];
  if (!fits) reporter->Report("the new shape of '%s' changes a fixed dimension", tensor->name);
  return fits;
}

// Its methods are the TfLiteSignatureRunner functions of the C API.
class SignatureRunner {
 public:
  SignatureRunner(TfLiteSignatureRunner* handle, ErrorReporter* reporter)
      : handle_(handle), reporter_(reporter) {
    for (int i = 0; static_cast<size_t>(i) < TfLiteSignatureRunnerGetInputCount(handle); ++i) {
      input_names_.push_back(TfLiteSignatureRunnerGetInputName(handle, i));
    }
    for (int i = 0; static_cast<size_t>(i) < TfLiteSignatureRunnerGetOutputCount(handle); ++i) {
      output_names_.push_back(TfLiteSignatureRunnerGetOutputName(handle, i));
    }
  }
  SignatureRunner(const SignatureRunner&) = delete;
  SignatureRunner& operator=(const SignatureRunner&) = delete;
  ~SignatureRunner() { TfLiteSignatureRunnerDelete(handle_); }

  size_t input_size() const { return input_names_.size(); }
  size_t output_size() const { return output_names_.size(); }
  const std::vector<const char*>& input_names() const { return input_names_; }
  const std::vector<const char*>& output_names() const { return output_names_; }
  TfLiteTensor* input_tensor(const char* name) {
    return TfLiteSignatureRunnerGetInputTensor(handle_, name);
  }
  const TfLiteTensor* output_tensor(const char* name) const {
    return TfLiteSignatureRunnerGetOutputTensor(handle_, name);
  }

  TfLiteStatus ResizeInputTensor(const char* name, const std::vector<int>& dims) {
    return TfLiteSignatureRunnerResizeInputTensor(handle_, name, dims.data(),
                                                  static_cast<int>(dims.size()));
  }
  TfLiteStatus ResizeInputTensorStrict(const char* name, const std::vector<int>& dims) {
    return AllowsShape(input_tensor(name), dims, reporter_) ? ResizeInputTensor(name, dims)
                                                            : kTfLiteError;
  }
  TfLiteStatus SetCustomAllocationForInputTensor(const char* name,
                                                 const TfLiteCustomAllocation& allocation,
                                                 int64_t flags = 0) {
    return TfLiteSignatureRunnerSetCustomAllocationForInputTensor(handle_, name, &allocation,
                                                                  flags);
  }
  TfLiteStatus SetCustomAllocationForOutputTensor(const char* name,
                                                  const TfLiteCustomAllocation& allocation,
                                                  int64_t flags = 0) {
    return TfLiteSignatureRunnerSetCustomAllocationForOutputTensor(handle_, name, &allocation,
                                                                   flags);
  }
  TfLiteStatus AllocateTensors() { return TfLiteSignatureRunnerAllocateTensors(handle_); }
  TfLiteStatus Invoke() { return TfLiteSignatureRunnerInvoke(handle_); }
  TfLiteStatus Cancel() { return TfLiteSignatureRunnerCancel(handle_); }

  TfLiteSignatureRunner* handle() const { return handle_; }

 private:
  TfLiteSignatureRunner* handle_;
  ErrorReporter* reporter_;
  std::vector<const char*> input_names_;
  std::vector<const char*> output_names_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_SIGNATURE_RUNNER_H_
