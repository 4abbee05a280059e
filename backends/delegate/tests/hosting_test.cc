// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>

#include "backends/delegate/device.h"
#include "runtime/abi/arrays.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/plan/test_graph.h"
#include "tensorflow/lite/builtin_ops.h"

namespace linnet {
namespace {

using tflite::values_of;

// Notes what it is shown, and claims all but one kind of operator. Its kernel leaves the result,
// all sevens, in a buffer of its own.
class Hosting : public testing::Test, protected TfLiteDelegate {
 protected:
  Hosting() : TfLiteDelegate{} {
    Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
      return static_cast<Hosting*>(self)->claim(context);
    };
    CopyFromBufferHandle = [](TfLiteContext*, TfLiteDelegate*, TfLiteBufferHandle handle,
                              TfLiteTensor* tensor) {
      std::fill_n(tensor->data.f, tensor->bytes / sizeof(float), static_cast<float>(handle));
      return kTfLiteOk;
    };
    FreeBufferHandle = [](TfLiteContext*, TfLiteDelegate* self, TfLiteBufferHandle*) {
      ++static_cast<Hosting*>(self)->freed_handles;
    };
    device = delegate::device_for({std::shared_ptr<void>(), static_cast<TfLiteDelegate*>(this)});
  }

  // Empty if the delegate takes the last node.
  std::string refusal() const {
    return device->estimate(graph, graph.nodes.back()).status().message();
  }

  TestGraph graph;
  std::unique_ptr<Device> device;
  int unwanted = -1;
  std::vector<int> shown;
  std::vector<size_t> previewed;
  int freed_handles = 0;

 private:
  TfLiteStatus claim(TfLiteContext* context) {
    TfLiteIntArray* plan = nullptr;
    TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
    std::vector<int> wanted;
    shown.clear();
    for (const int index : values_of(plan)) {
      TfLiteNode* node = nullptr;
      TfLiteRegistration* op = nullptr;
      TF_LITE_ENSURE_STATUS(context->GetNodeAndRegistration(context, index, &node, &op));
      shown.push_back(op->builtin_code);
      if (op->builtin_code != unwanted) wanted.push_back(index);
    }
    const auto nodes = tflite::make_array(wanted);
    TfLiteDelegateParams* subsets = nullptr;
    int count = 0;
    TF_LITE_ENSURE_STATUS(
        context->PreviewDelegatePartitioning(context, nodes.get(), &subsets, &count));
    previewed.clear();
    for (int i = 0; i < count; ++i) previewed.push_back(subsets[i].nodes_to_replace->size);
    const auto invoke = [](TfLiteContext* host, TfLiteNode* node) {
      TfLiteTensor& result = host->tensors[node->outputs->data[0]];
      result.buffer_handle = 7;
      result.data_is_stale = true;
      return kTfLiteOk;
    };
    return context->ReplaceNodeSubsetsWithDelegateKernels(context, {.invoke = invoke}, nodes.get(),
                                                          this);
  }
};

TEST_F(Hosting, OtherPaddingThanTflitesBecomesAPad) {
  const TensorId image = graph.input({1, 4, 4, 1});
  const TensorId filter = graph.floats({1, 3, 3, 1}, std::vector<float>(9, 1));
  const auto convolve = [&](WindowAxis axis) {
    graph.apply_one(Op::kConv2d, {image, filter}, Convolution{{.y = axis, .x = axis}});
  };
  convolve({.stride = 2, .pad_before = 0, .pad_after = 1});
  EXPECT_EQ(refusal(), "");
  EXPECT_EQ(shown, std::vector<int>{kTfLiteBuiltinConv2d});
  convolve({.stride = 2, .pad_before = 1, .pad_after = 1});
  EXPECT_EQ(refusal(), "");
  EXPECT_EQ(shown, (std::vector<int>{kTfLiteBuiltinPad, kTfLiteBuiltinConv2d}));
  unwanted = kTfLiteBuiltinPad;
  EXPECT_EQ(refusal(), "the delegate does not claim the PAD in front of it");
  convolve({.stride = 1 << 20, .dilation = 1 << 20, .pad_before = 1 << 21});
  EXPECT_EQ(refusal(), "its padded input is too large");
}

TEST_F(Hosting, ShowsNothingThatTfliteMeansOtherwise) {
  graph.apply_one(Op::kSoftmax, {graph.input({2, 3})}, Softmax{.axis = 0});
  EXPECT_EQ(refusal(), "TFLite does it only along the last axis");
  graph.apply_one(Op::kMaximum, {graph.input({2}, DType::kUInt8, {.scale = 1}),
                                 graph.input({2}, DType::kUInt8, {.scale = 2})});
  EXPECT_EQ(refusal(), "TFLite's does not change the scale");
  EXPECT_TRUE(shown.empty());
}

TEST_F(Hosting, WaitsForOperandsThatDecideAShape) {
  graph.declare(Op::kPad, {graph.input({2}), graph.input({1, 2}, DType::kInt32)}, {{.shape = {4}}});
  EXPECT_EQ(refusal(), "the delegate is asked once shapes are known");
}

TEST_F(Hosting, FetchesResultsFromTheDelegatesBuffers) {
  const TensorId size = graph.apply_one(Op::kAbs, {graph.input({2})});
  graph.outputs = {graph.apply_one(Op::kNeg, {graph.apply_one(Op::kExp, {size})})};
  const float values[] = {1, 2};
  const void* const inputs[] = {values};
  EXPECT_EQ(must(evaluate(*device, graph, inputs, {.threads = 1}))[0].values<float>()[1], 7);
  EXPECT_EQ(previewed, std::vector<size_t>{3});
  EXPECT_EQ(freed_handles, 1);

  unwanted = kTfLiteBuiltinExp;
  EXPECT_FALSE(evaluate(*device, graph, inputs, {.threads = 1}).ok());
  EXPECT_EQ(previewed, (std::vector<size_t>{1, 1}));
}

}  // namespace
}  // namespace linnet
