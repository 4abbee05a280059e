// SPDX-License-Identifier: Apache-2.0

// A .tflite model. Interpreters made from it go on working when it is gone.
#ifndef TENSORFLOW_LITE_MODEL_BUILDER_H_
#define TENSORFLOW_LITE_MODEL_BUILDER_H_

#include <memory>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/error_reporter.h"

namespace tflite {

class TfLiteVerifier {
 public:
  virtual ~TfLiteVerifier() = default;
  virtual bool Verify(const char* data, int length, ErrorReporter* reporter) = 0;
};

class FlatBufferModel {
 public:
  using Ptr = std::unique_ptr<FlatBufferModel>;

  // Each gives null on failure. Every model is verified.
  static Ptr BuildFromFile(const char* path, ErrorReporter* reporter = nullptr) {
    if (reporter == nullptr) reporter = DefaultErrorReporter();
    return Adopt(
        TfLiteModelCreateFromFileWithErrorReporter(path, ErrorReporter::ReportFromC, reporter),
        reporter);
  }
  static Ptr VerifyAndBuildFromFile(const char* path, std::nullptr_t = nullptr,
                                    ErrorReporter* reporter = nullptr) {
    return BuildFromFile(path, reporter);
  }
  // The bytes must outlive the model and its interpreters.
  static Ptr BuildFromBuffer(const char* bytes, size_t size, ErrorReporter* reporter = nullptr) {
    if (reporter == nullptr) reporter = DefaultErrorReporter();
    return Adopt(
        TfLiteModelCreateWithErrorReporter(bytes, size, ErrorReporter::ReportFromC, reporter),
        reporter);
  }
  static Ptr VerifyAndBuildFromBuffer(const char* bytes, size_t size,
                                      TfLiteVerifier* verifier = nullptr,
                                      ErrorReporter* reporter = nullptr) {
    if (reporter == nullptr) reporter = DefaultErrorReporter();
    if (verifier != nullptr && !verifier->Verify(bytes, static_cast<int>(size), reporter))
      return nullptr;
    return BuildFromBuffer(bytes, size, reporter);
  }

  FlatBufferModel(const FlatBufferModel&) = delete;
  FlatBufferModel& operator=(const FlatBufferModel&) = delete;
  ~FlatBufferModel() { TfLiteModelDelete(handle_); }

  bool initialized() const { return true; }
  ErrorReporter* error_reporter() const { return reporter_; }
  const TfLiteModel* handle() const { return handle_; }

 private:
  FlatBufferModel(TfLiteModel* handle, ErrorReporter* reporter)
      : handle_(handle), reporter_(reporter) {}
  static Ptr Adopt(TfLiteModel* handle, ErrorReporter* reporter) {
    return Ptr(handle != nullptr ? new FlatBufferModel(handle, reporter) : nullptr);
  }

  TfLiteModel* handle_;
  ErrorReporter* reporter_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_MODEL_BUILDER_H_
