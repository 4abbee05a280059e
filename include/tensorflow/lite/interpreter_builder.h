// SPDX-License-Identifier: Apache-2.0

// Makes an Interpreter:
//
//   auto model = tflite::FlatBufferModel::BuildFromFile("model.tflite");
//   tflite::ops::builtin::BuiltinOpResolver resolver;
//   std::unique_ptr<tflite::Interpreter> interpreter;
//   tflite::InterpreterBuilder(*model, resolver)(&interpreter);
#ifndef TENSORFLOW_LITE_INTERPRETER_BUILDER_H_
#define TENSORFLOW_LITE_INTERPRETER_BUILDER_H_

#include "tensorflow/lite/interpreter.h"
#include "tensorflow/lite/model_builder.h"
#include "tensorflow/lite/op_resolver.h"

namespace tflite {

class InterpreterOptions {
 public:
  void SetPreserveAllTensors(bool preserve = true) { preserves_all_tensors_ = preserve; }
  bool GetPreserveAllTensors() const { return preserves_all_tensors_; }
  // These tune TFLite's own arena and partitions, and have no effect.
  void SetEnsureDynamicTensorsAreReleased(bool /*release*/ = true) {}
  void OptimizeMemoryForLargeTensors(int /*bytes*/ = 0) {}
  void SetDisableDelegateClustering(bool /*disable*/ = true) {}

 private:
  bool preserves_all_tensors_ = false;
};

// The model and the resolver must outlive the builder, but not the interpreter.
class InterpreterBuilder {
 public:
  InterpreterBuilder(const FlatBufferModel& model, const OpResolver& resolver,
                     const InterpreterOptions* options = nullptr)
      : model_(model),
        resolver_(resolver),
        preserves_all_tensors_(options != nullptr && options->GetPreserveAllTensors()) {}

  TfLiteStatus SetNumThreads(int threads) {
    threads_ = threads;
    return threads >= -1 ? kTfLiteOk : kTfLiteError;
  }
  void AddDelegate(TfLiteDelegate* delegate) { delegates_.push_back(delegate); }

  // A failure leaves the interpreter null.
  TfLiteStatus operator()(std::unique_ptr<Interpreter>* interpreter) {
    if (interpreter == nullptr) return kTfLiteError;
    interpreter->reset();
    TfLiteInterpreter* handle = Create();
    if (handle == nullptr) return kTfLiteError;
    std::unique_ptr<Interpreter> made(
        new Interpreter(handle, model_.error_reporter(), preserves_all_tensors_));
    for (TfLiteDelegate* delegate : delegates_)
      TF_LITE_ENSURE_STATUS(made->ModifyGraphWithDelegate(delegate));
    *interpreter = std::move(made);
    return kTfLiteOk;
  }
  TfLiteStatus operator()(std::unique_ptr<Interpreter>* interpreter, int threads) {
    TF_LITE_ENSURE_STATUS(SetNumThreads(threads));
    return (*this)(interpreter);
  }

 private:
  TfLiteInterpreter* Create() const {
    TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
    if (options == nullptr) return nullptr;
    TfLiteInterpreterOptionsSetErrorReporter(options, ErrorReporter::ReportFromC,
                                             model_.error_reporter());
    TfLiteInterpreterOptionsSetNumThreads(options, threads_);
    TfLiteInterpreterOptionsEnableCancellation(options, true);
    TfLiteLinnetInterpreterOptionsSetPreserveAllTensors(options, preserves_all_tensors_);
    TfLiteInterpreterOptionsSetOpResolver(
        options,
        [](void* resolver, TfLiteBuiltinOperator op, int version) {
          return static_cast<const OpResolver*>(resolver)->FindOp(static_cast<BuiltinOperator>(op),
                                                                  version);
        },
        [](void* resolver, const char* name, int version) {
          return static_cast<const OpResolver*>(resolver)->FindOp(name, version);
        },
        const_cast<OpResolver*>(&resolver_));
    TfLiteInterpreter* handle = TfLiteInterpreterCreate(model_.handle(), options);
    TfLiteInterpreterOptionsDelete(options);
    return handle;
  }

  const FlatBufferModel& model_;
  const OpResolver& resolver_;
  bool preserves_all_tensors_;
  int threads_ = -1;
  std::vector<TfLiteDelegate*> delegates_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_INTERPRETER_BUILDER_H_
