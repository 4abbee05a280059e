// SPDX-License-Identifier: Apache-2.0

// The C++ headers, under each of their paths, as a C++14 program uses them.
#include <gtest/gtest.h>

#include "tensorflow/lite/core/c/c_api.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/kernels/kernel_util.h"
#include "tensorflow/lite/kernels/register.h"
#include "tensorflow/lite/optional_debug_tools.h"
#include "tensorflow/lite/string_util.h"
#include "tflite/c/c_api.h"
#include "tflite/core/interpreter_builder.h"

namespace {

using Floats = std::vector<float>;
using tflite::ops::builtin::BuiltinOpResolver;

static_assert(int{tflite::BuiltinOperator_CUSTOM} == kTfLiteBuiltinCustom, "");
static_assert(int{tflite::BuiltinOperator_STABLEHLO_CASE} == kTfLiteBuiltinStablehloCase, "");

class Cpp : public testing::Test, protected tflite::ErrorReporter {
 protected:
  int Report(const char* format, va_list args) override {
    return std::vsnprintf(last_error, sizeof last_error, format, args);
  }

  TfLiteStatus build(const std::string& name,
                     const tflite::OpResolver& resolver = BuiltinOpResolver(),
                     const tflite::InterpreterOptions* options = nullptr) {
    const std::string path = LINNET_MODELS "/" + name + ".bin";
    const auto model = tflite::FlatBufferModel::BuildFromFile(path.c_str(), this);
    return tflite::InterpreterBuilder(*model, resolver, options)(&interpreter);
  }

  static Floats values_of(const TfLiteTensor* tensor) {
    return {tensor->data.f, tensor->data.f + tflite::NumElements(tensor)};
  }

  Floats run(const Floats& input) {
    EXPECT_EQ(
        interpreter->ResizeInputTensor(interpreter->inputs()[0], {static_cast<int>(input.size())}),
        kTfLiteOk);
    EXPECT_EQ(interpreter->AllocateTensors(), kTfLiteOk);
    std::copy(input.begin(), input.end(), interpreter->typed_input_tensor<float>(0));
    EXPECT_EQ(interpreter->Invoke(), kTfLiteOk);
    return values_of(interpreter->tensor(interpreter->outputs()[0]));
  }

  std::unique_ptr<tflite::Interpreter> interpreter;
  char last_error[256] = "";
};

TEST_F(Cpp, RunsAndDescribesAModel) {
  ASSERT_EQ(build("sixfold"), kTfLiteOk);
  EXPECT_EQ(run({1, 2}), (Floats{6, 12}));
  EXPECT_EQ(interpreter->typed_input_tensor<uint8_t>(0), nullptr);
  EXPECT_STREQ(interpreter->GetOutputName(0), "y");
  EXPECT_EQ(interpreter->ResizeInputTensorStrict(1, {3}), kTfLiteError);
  testing::internal::CaptureStdout();
  tflite::PrintInterpreterState(interpreter.get());
  EXPECT_NE(testing::internal::GetCapturedStdout().find("Node   1 MUL [2,0] -> [3]"),
            std::string::npos);
  EXPECT_EQ(tflite::FlatBufferModel::BuildFromFile("absent.tflite", this), nullptr);
  EXPECT_NE(std::strstr(last_error, "absent.tflite"), nullptr);
}

TEST_F(Cpp, PreservesTensors) {
  tflite::InterpreterOptions options;
  options.SetPreserveAllTensors();
  ASSERT_EQ(build("sixfold", BuiltinOpResolver(), &options), kTfLiteOk);
  run({1, 2});
  EXPECT_EQ(values_of(interpreter->tensor(2)), (Floats{2, 4}));
}

TEST_F(Cpp, AResolverHasOnlyWhatItIsGiven) {
  tflite::MutableOpResolver resolver;
  resolver.AddBuiltin(tflite::BuiltinOperator_ADD, tflite::ops::builtin::Register_ADD());
  EXPECT_EQ(build("sixfold", resolver), kTfLiteError);
  EXPECT_NE(std::strstr(last_error, "MUL"), nullptr);

  TfLiteRegistration negate{};
  negate.prepare = [](TfLiteContext* context, TfLiteNode* node) {
    return context->ResizeTensor(context, tflite::GetOutput(context, node, 0),
                                 TfLiteIntArrayCopy(tflite::GetInput(context, node, 0)->dims));
  };
  negate.invoke = [](TfLiteContext* context, TfLiteNode* node) {
    *tflite::GetTensorData<float>(tflite::GetOutput(context, node, 0)) =
        -*tflite::GetTensorData<float>(tflite::GetInput(context, node, 0));
    return kTfLiteOk;
  };
  resolver.AddCustom("Repeat", &negate);
  ASSERT_EQ(build("custom", resolver), kTfLiteOk);
  EXPECT_EQ(run({3}), Floats{-12});
}

TEST_F(Cpp, OwnsADelegateThatSuppliesAnOperator) {
  ASSERT_EQ(build("custom"), kTfLiteOk);
  const auto options = TfLiteExternalDelegateOptionsDefault(LINNET_OPAQUE_DELEGATE);
  tflite::Interpreter::TfLiteDelegatePtr delegate(TfLiteExternalDelegateCreate(&options),
                                                  TfLiteExternalDelegateDelete);
  ASSERT_EQ(interpreter->ModifyGraphWithDelegate(std::move(delegate)), kTfLiteOk);
  EXPECT_EQ(run({1}), (Floats{4, 4, 4}));
  EXPECT_EQ(interpreter->execution_plan(), std::vector<int>{3});
}

TEST_F(Cpp, RunsSignatures) {
  ASSERT_EQ(build("signatures"), kTfLiteOk);
  EXPECT_EQ(interpreter->signature_keys().size(), 2U);
  EXPECT_EQ(interpreter->GetSignatureRunner("other"), nullptr);
  EXPECT_EQ(interpreter->signature_outputs("offset").at("sums"), 3U);
  for (const char* key : {"store", "offset"}) {
    tflite::SignatureRunner& runner = *interpreter->GetSignatureRunner(key);
    ASSERT_EQ(runner.AllocateTensors(), kTfLiteOk);
    *runner.input_tensor(runner.input_names()[0])->data.f = 5;
    ASSERT_EQ(runner.Invoke(), kTfLiteOk);
  }
  EXPECT_EQ(values_of(interpreter->output_tensor_by_signature("sums", "offset")), Floats{10});
}

TEST_F(Cpp, WritesAndReadsStrings) {
  ASSERT_EQ(build("words"), kTfLiteOk);
  tflite::DynamicBuffer strings;
  strings.AddString("wren", 4);
  strings.AddString("", 0);
  strings.WriteToTensorAsVector(interpreter->input_tensor(0));
  ASSERT_EQ(tflite::GetStringCount(interpreter->input_tensor(0)), 2);
  const tflite::StringRef first = tflite::GetString(interpreter->input_tensor(0), 0);
  EXPECT_EQ(std::string(first.str, first.len), "wren");
}

}  // namespace
