// SPDX-License-Identifier: Apache-2.0

// TFLite's C++ interpreter, as inline calls of the C API. InterpreterBuilder makes one. The C
// headers say what each method does.
#ifndef TENSORFLOW_LITE_INTERPRETER_H_
#define TENSORFLOW_LITE_INTERPRETER_H_

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "tensorflow/lite/c/c_api_opaque.h"
#include "tensorflow/lite/op_resolver.h"
#include "tensorflow/lite/signature_runner.h"
#include "tensorflow/lite/type_to_tflitetype.h"

namespace tflite {

constexpr int kDefaultTensorAlignment = 64;

class Interpreter {
 public:
  using TfLiteDelegatePtr = std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)>;
  using NodeAndRegistration = std::pair<TfLiteNode, TfLiteRegistration>;
  using Bindings = std::map<std::string, uint32_t>;

  Interpreter(TfLiteInterpreter* handle, ErrorReporter* reporter, bool preserves_all_tensors)
      : handle_(handle), reporter_(reporter), preserves_all_tensors_(preserves_all_tensors) {
    const int* inputs = TfLiteInterpreterInputTensorIndices(handle);
    const int* outputs = TfLiteInterpreterOutputTensorIndices(handle);
    inputs_.assign(inputs, inputs + TfLiteInterpreterGetInputTensorCount(handle));
    outputs_.assign(outputs, outputs + TfLiteInterpreterGetOutputTensorCount(handle));
    for (int i = 0; i < TfLiteInterpreterGetSignatureCount(handle); ++i) {
      keys_.emplace_back(TfLiteInterpreterGetSignatureKey(handle, i));
    }
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() { TfLiteInterpreterDelete(handle_); }

  // ---- Running

  // `index` is that of a tensor, as in inputs().
  TfLiteStatus ResizeInputTensor(int index, const std::vector<int>& dims) {
    return TfLiteLinnetInterpreterResizeTensor(handle_, index, dims.data(),
                                               static_cast<int>(dims.size()));
  }
  TfLiteStatus ResizeInputTensorStrict(int index, const std::vector<int>& dims) {
    return AllowsShape(tensor(index), dims, reporter_) ? ResizeInputTensor(index, dims)
                                                       : kTfLiteError;
  }
  TfLiteStatus SetCustomAllocationForTensor(int index, const TfLiteCustomAllocation& allocation,
                                            int64_t flags = 0) {
    return TfLiteInterpreterSetCustomAllocationForTensor(handle_, index, &allocation, flags);
  }
  TfLiteStatus AllocateTensors() { return TfLiteInterpreterAllocateTensors(handle_); }
  TfLiteStatus Invoke() {
    const TfLiteStatus status = TfLiteInterpreterInvoke(handle_);
    has_run_ = has_run_ || status == kTfLiteOk;
    return status;
  }
  TfLiteStatus ResetVariableTensors() { return TfLiteInterpreterResetVariableTensors(handle_); }
  TfLiteStatus SetNumThreads(int threads) {
    return TfLiteLinnetInterpreterSetNumThreads(handle_, threads);
  }
  // Cancelling is always enabled.
  TfLiteStatus EnableCancellation() { return kTfLiteOk; }
  TfLiteStatus Cancel() { return TfLiteInterpreterCancel(handle_); }

  // These have no effect: float32 is always computed in float32, NNAPI's devices are always used,
  // and the arena is never released.
  void SetAllowFp16PrecisionForFp32(bool /*allow*/) {}
  bool GetAllowFp16PrecisionForFp32() const { return false; }
  void UseNNAPI(bool /*enable*/) {}
  TfLiteStatus ReleaseNonPersistentMemory() { return kTfLiteOk; }

  // ---- Tensors

  const std::vector<int>& inputs() const { return inputs_; }
  const std::vector<int>& outputs() const { return outputs_; }
  std::vector<int> variables() const {
    const int* indices = nullptr;
    int count = 0;
    TfLiteOpaqueContextGetVariables(opaque_context(), &indices, &count);
    return std::vector<int>(indices, indices + count);
  }
  const char* GetInputName(int position) const { return input_tensor(position)->name; }
  const char* GetOutputName(int position) const { return output_tensor(position)->name; }

  size_t tensors_size() const { return TfLiteOpaqueContextGetNumTensors(opaque_context()); }
  // An intermediate tensor has data only if all tensors are preserved.
  TfLiteTensor* tensor(int index) const {
    TfLiteTensor* found = TfLiteInterpreterGetTensor(handle_, index);
    if (preserves_all_tensors_ && has_run_ && found != nullptr && found->data.data == nullptr) {
      TfLiteLinnetInterpreterFetchTensor(handle_, 0, index);
    }
    return found;
  }
  TfLiteTensor* input_tensor(size_t position) const {
    return TfLiteInterpreterGetInputTensor(handle_, static_cast<int>(position));
  }
  TfLiteTensor* output_tensor(size_t position) const {
    return const_cast<TfLiteTensor*>(
        TfLiteInterpreterGetOutputTensor(handle_, static_cast<int>(position)));
  }

  // Null unless the tensor has this type.
  template <typename T>
  T* typed_tensor(int index) const {
    return DataAs<T>(tensor(index));
  }
  template <typename T>
  T* typed_input_tensor(int position) const {
    return DataAs<T>(input_tensor(position));
  }
  template <typename T>
  T* typed_output_tensor(int position) const {
    return DataAs<T>(output_tensor(position));
  }

  // ---- Nodes

  size_t subgraphs_size() const { return TfLiteLinnetInterpreterGetSubgraphCount(handle_); }
  size_t nodes_size() const { return TfLiteOpaqueContextGetNumNodes(opaque_context()); }
  const std::vector<int>& execution_plan() const {
    TfLiteIntArray* plan = nullptr;
    if (context()->GetExecutionPlan(context(), &plan) == kTfLiteOk)
      plan_.assign(plan->data, plan->data + plan->size);
    return plan_;
  }
  const NodeAndRegistration* node_and_registration(int index) const {
    TfLiteNode* node = nullptr;
    TfLiteRegistration* registration = nullptr;
    if (context()->GetNodeAndRegistration(context(), index, &node, &registration) != kTfLiteOk)
      return nullptr;
    return &(nodes_[index] = NodeAndRegistration(*node, *registration));
  }

  // ---- Delegates

  TfLiteStatus ModifyGraphWithDelegate(TfLiteDelegate* delegate) {
    return TfLiteInterpreterModifyGraphWithDelegate(handle_, delegate);
  }
  template <typename Delegate, typename Deleter>
  TfLiteStatus ModifyGraphWithDelegate(std::unique_ptr<Delegate, Deleter> delegate) {
    TfLiteDelegate* const pointer = delegate.get();
    owned_delegates_.emplace_back(std::move(delegate));
    return ModifyGraphWithDelegate(pointer);
  }
  void SetExternalContext(TfLiteExternalContextType type, TfLiteExternalContext* external) {
    context()->SetExternalContext(context(), type, external);
  }
  TfLiteStatus SetBufferHandle(int index, TfLiteBufferHandle buffer, TfLiteDelegate* delegate) {
    return TfLiteInterpreterSetBufferHandle(handle_, TfLiteInterpreterGetTensor(handle_, index),
                                            buffer, delegate);
  }
  TfLiteStatus GetBufferHandle(int index, TfLiteBufferHandle* buffer, TfLiteDelegate** delegate) {
    return TfLiteInterpreterGetBufferHandle(handle_, index, buffer, delegate);
  }
  void SetAllowBufferHandleOutput(bool allow) { TfLiteSetAllowBufferHandleOutput(handle_, allow); }
  TfLiteStatus EnsureTensorDataIsReadable(int index) {
    return TfLiteInterpreterEnsureTensorDataIsReadable(handle_, index);
  }

  // ---- Signatures

  std::vector<const std::string*> signature_keys() const {
    std::vector<const std::string*> keys;
    for (const std::string& key : keys_) keys.push_back(&key);
    return keys;
  }
  SignatureRunner* GetSignatureRunner(const char* key) const {
    return SignatureOf(key).runner.get();
  }
  const Bindings& signature_inputs(const char* key) const { return SignatureOf(key).inputs; }
  const Bindings& signature_outputs(const char* key) const { return SignatureOf(key).outputs; }
  int GetSubgraphIndexFromSignature(const char* key) const {
    const SignatureRunner* runner = GetSignatureRunner(key);
    return runner != nullptr ? TfLiteLinnetSignatureRunnerGetSubgraphIndex(runner->handle()) : -1;
  }
  TfLiteTensor* input_tensor_by_signature(const char* name, const char* key) const {
    SignatureRunner* runner = GetSignatureRunner(key);
    return runner != nullptr ? runner->input_tensor(name) : nullptr;
  }
  const TfLiteTensor* output_tensor_by_signature(const char* name, const char* key) const {
    const SignatureRunner* runner = GetSignatureRunner(key);
    return runner != nullptr ? runner->output_tensor(name) : nullptr;
  }

  ErrorReporter* error_reporter() const { return reporter_; }
  TfLiteInterpreter* handle() const { return handle_; }

 private:
  struct Signature {
    std::unique_ptr<SignatureRunner> runner;
    Bindings inputs, outputs;
  };

  template <typename T>
  static T* DataAs(const TfLiteTensor* tensor) {
    const bool has_type =
        tensor != nullptr && tensor->type == typeToTfLiteType<typename std::remove_cv<T>::type>();
    return has_type ? static_cast<T*>(TfLiteTensorData(tensor)) : nullptr;
  }

  TfLiteContext* context() const {
    if (context_ == nullptr) context_ = TfLiteLinnetInterpreterGetContext(handle_, 0);
    return context_;
  }
  TfLiteOpaqueContext* opaque_context() const {
    return reinterpret_cast<TfLiteOpaqueContext*>(context());
  }

  const Signature& SignatureOf(const char* key) const {
    Signature& signature = signatures_[key != nullptr ? key : ""];
    TfLiteSignatureRunner* made =
        signature.runner == nullptr ? TfLiteInterpreterGetSignatureRunner(handle_, key) : nullptr;
    if (made == nullptr) return signature;
    signature.runner.reset(new SignatureRunner(made, reporter_));
    for (const char* name : signature.runner->input_names()) {
      signature.inputs[name] =
          TfLiteLinnetSignatureRunnerGetTensorIndex(made, signature.runner->input_tensor(name));
    }
    for (const char* name : signature.runner->output_names()) {
      signature.outputs[name] =
          TfLiteLinnetSignatureRunnerGetTensorIndex(made, signature.runner->output_tensor(name));
    }
    return signature;
  }

  TfLiteInterpreter* handle_;
  ErrorReporter* reporter_;
  bool preserves_all_tensors_;
  bool has_run_ = false;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<std::string> keys_;
  std::vector<std::shared_ptr<void>> owned_delegates_;
  mutable TfLiteContext* context_ = nullptr;
  mutable std::vector<int> plan_;
  mutable std::map<int, NodeAndRegistration> nodes_;
  mutable std::map<std::string, Signature> signatures_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_INTERPRETER_H_
