// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>

#include <set>

#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/plan/resolve.h"
#include "runtime/plan/test_graph.h"
#include "tools/nn-bench/results.h"
#include "tools/nn-bench/runner.h"

namespace linnet::bench {
namespace {

using enum Op;

// Graphs whose every node's result is an output. Each is rebuilt through the NNAPI calls, and
// compared with the original on the reference device.
class Rebuilding : public testing::Test {
 protected:
  TensorId weights(const Shape& shape, DType type = DType::kFloat32, Quantization scales = {}) {
    return graph.add(random_constant({type, shape, std::move(scales)}, random));
  }
  TensorId add(Op op, const std::vector<TensorId>& inputs, const Attributes& attributes = {}) {
    return graph.apply_one(op, inputs, attributes);
  }
  TensorId add_as(const Tensor& form, Op op, const std::vector<TensorId>& inputs,
                  const Attributes& attributes = {}) {
    return graph.apply(op, inputs, {form}, attributes)[0];
  }
  Result<NnapiModel> express() {
    for (const Node& node : graph.nodes) {
      graph.outputs.insert(graph.outputs.end(), node.outputs.begin(), node.outputs.end());
    }
    return express_in_nnapi({{graph}}, 0);
  }

  void expect_same_results(int lsbs = 0) {
    const NnapiModel model = must(express());
    std::vector<Tensor> inputs;
    for (const TensorId id : graph.inputs) {
      inputs.push_back(random_constant(graph.tensors[id], random));
    }
    const std::vector<Tensor> expected = run_on_reference(graph, inputs);
    const CompileOptions options = must(options_from({.devices = {"nnapi-reference"}}));
    const std::unique_ptr<Runner> runner = make_nnapi_runner({}, model, options);
    must(runner->start());
    must(runner->set_inputs(inputs));
    must(runner->run());
    const std::vector<Tensor> actual = must(runner->outputs());
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(actual[i].shape.elements(), expected[i].shape.elements());
      const Tensor stored{.type = expected[i].type};
      for (int64_t k = 0; k < expected[i].shape.elements(); ++k) {
        ASSERT_NEAR(load_real({.type = actual[i].type}, actual[i].data.get(), k),
                    load_real(stored, expected[i].data.get(), k),
                    is_float(stored.type) ? 1e-4 : lsbs)
            << "output " << i << ", element " << k;
      }
    }
  }

  TestGraph graph;
  std::mt19937 random;
};

TEST_F(Rebuilding, FloatLayers) {
  const TensorId x = graph.input({1, 9, 8, 4});
  const Window uneven{Padding::kSame, {.stride = 2}, {.stride = 3}};
  add(kConv2d, {x, weights({5, 2, 3, 4}, DType::kFloat16), weights({5}, DType::kFloat16)},
      Convolution{uneven, Activation::kRelu6});
  add(kConv2d, {x, weights({6, 3, 3, 2})}, Convolution{uneven});
  add(kDepthwiseConv2d, {x, weights({1, 3, 2, 8}), weights({8})},
      Convolution{{Padding::kValid, {.dilation = 2}, {.dilation = 3}}});
  add(kTransposeConv2d, {x, weights({3, 3, 4, 4}), kNoTensor, graph.integers({1, 18, 24, 3})},
      Convolution{uneven});
  add(kFullyConnected, {x, weights({7, 4})}, FullyConnected{Activation::kRelu, true});
  add(kBatchMatmul, {x, x}, BatchMatmul{.transpose_b = true});
  add(kAveragePool2d, {x}, Pool{uneven, 3, 2});
  add(kMaxPool2d, {x}, Pool{uneven, 2, 4, Activation::kRelu1});
  add(kResizeBilinear, {x, graph.integers({5, 13})}, Resize{.half_pixel_centers = true});
  add(kResizeNearestNeighbor, {x, graph.integers({11, 3})}, Resize{.align_corners = true});
  add(kSoftmax, {x}, Softmax{0.5F, 1});
  add(kLogSoftmax, {x});
  add(kL2Normalization, {x}, Axis{-1});
  add(kLocalResponseNormalization, {x}, LocalResponse{1, 2, 0.5F, 0.75F});
  expect_same_results();
}

TEST_F(Rebuilding, QuantizedLayers) {
  const TensorId x = graph.input({2, 3, 3, 4}, DType::kInt8, {0.05F, 3});
  const Tensor y{.type = DType::kInt8, .quantization = {0.2F, -5}};
  const Quantization per_channel{.channel_scales = {0.01F, 0.02F, 0.005F}};
  add_as(y, kConv2d, {x, weights({3, 1, 2, 4}, DType::kInt8, per_channel)});
  add_as(y, kFullyConnected,
         {x, weights({3, 12}, DType::kInt8, per_channel), graph.integers({900, -700, 5})});
  add_as(y, kFullyConnected,
         {x, weights({3, 4}, DType::kInt8, {0.01F}), graph.integers({1, 2, 900})});
  add_as({.type = DType::kUInt8, .quantization = {0.07F, 120}}, kQuantize, {x});
  add_as(y, kLeakyRelu, {x}, Alpha{0.3F});
  add(kPadV2, {x,
               graph.add(constant_tensor(DType::kInt64, {4, 2},
                                         std::vector<int64_t>{0, 0, 1, 0, 0, 2, 0, 0}.data())),
               weights({1}, DType::kInt8, {0.05F, 3})});
  expect_same_results(1);
}

TEST_F(Rebuilding, ArithmeticAndLayouts) {
  const TensorId x = graph.input({2, 4, 6, 4});
  const TensorId row = graph.input({4});
  add(kSub, {x, weights({})}, FusedActivation{Activation::kRelu});
  add(kDiv, {x, row}, Division{Activation::kRelu6});
  add(kSquare, {x});
  add(kSquaredDifference, {row, x});
  add(kLeakyRelu, {x}, Alpha{0.1F});
  add(kElu, {x}, Alpha{0.5F});
  add(kMean, {x, graph.integers({1, 2})}, Reduction{.keep_dims = true});
  add(kReduceMax, {row, graph.integers({0})});
  add_as({.type = DType::kInt32}, kArgMin, {x}, ArgReduction{2});
  add_as({.type = DType::kInt64}, kArgMax, {x}, ArgReduction{1});
  add(kConcatenation, {x, x}, Axis{-2});
  add(kPack, {row, row}, Axis{-1});
  graph.apply(kUnpack, {x}, {{}, {}}, Axis{0});
  graph.apply(kSplit, {x, graph.integers({1, 5})}, {{}, {}}, Axis{-2});
  add(kStridedSlice,
      {x, graph.integers({1, 0, 5, 0}), graph.integers({2, 3, 0, 4}),
       graph.integers({1, 1, -2, 1})},
      StridedSlice{.end_mask = 2, .shrink_axis_mask = 1});
  const int32_t index = 3;
  add(kGather, {x, graph.add(constant_tensor(DType::kInt32, {}, &index))}, Gather{2});
  add(kSpaceToDepth, {x}, BlockSize{2});
  add(kMirrorPad, {row, graph.add(constant_tensor(DType::kInt32, {1, 2}, std::array{2, 1}.data()))},
      MirrorPad{true});
  add(kExpandDims, {row}, Axis{0});
  expect_same_results();
}

TEST_F(Rebuilding, ArithmeticOnIndices) {
  const auto integers = [&](const Shape& shape, const std::vector<int32_t>& values) {
    return graph.add(constant_tensor(DType::kInt32, shape, values.data()));
  };
  const Tensor index{DType::kInt32};
  const TensorId x = graph.input({3, 4, 5});
  const TensorId best = add_as(index, kArgMax, {graph.input({2, 1, 4})}, ArgReduction{.axis = 2});
  add(kFloorDiv, {add(kSub, {best, integers({1}, {6})}, FusedActivation{}), integers({1}, {4})});
  add(kFloorDiv, {x, weights({5})});
  add(kGatherNd, {x, add(kConcatenation, {integers({2, 1}, {2, 1}), best}, Axis{1})});
  expect_same_results();
}

TEST_F(Rebuilding, RecurrentLayers) {
  const auto with_outputs = [&](Op op, const std::vector<TensorId>& inputs, size_t count,
                                const Attributes& attributes) {
    graph.apply(op, inputs, std::vector<Tensor>(count), attributes);
  };
  const TensorId step = graph.input({2, 3});
  const TensorId sequence = graph.input({2, 5, 3});
  const TensorId state = graph.input({2, 4});
  const auto joined = [](std::initializer_list<std::vector<TensorId>> parts) {
    std::vector<TensorId> all;
    for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  };
  const std::vector<TensorId> rnn = {weights({4, 3}), weights({4, 4}), weights({4}), state};
  with_outputs(kRnn, joined({{step}, rnn}), 2, Recurrent{Activation::kSigmoid});
  with_outputs(kUnidirectionalSequenceRnn, joined({{sequence}, rnn}), 2, Recurrent{});
  with_outputs(kBidirectionalSequenceRnn, joined({{sequence}, rnn, rnn}), 3,
               Recurrent{.merge_outputs = true});
  const auto gates = [&](const Shape& shape) {
    return std::vector{weights(shape), weights(shape), weights(shape), weights(shape)};
  };
  const std::vector<TensorId> lstm = joined({gates({4, 3}),
                                             gates({4, 4}),
                                             {kNoTensor, kNoTensor, kNoTensor},
                                             gates({4}),
                                             {kNoTensor, kNoTensor}});
  with_outputs(kUnidirectionalSequenceLstm, joined({{sequence}, lstm, {state, state}, gates({4})}),
               3, Recurrent{.cell_clip = 0.5F});
  with_outputs(kBidirectionalSequenceLstm,
               joined({{sequence}, lstm, lstm, {state, state, state, state}}), 6, Recurrent{});
  expect_same_results();
}

TEST(RebuildingControlFlow, AnIfWhoseOtherBranchPassesItsInputOn) {
  TestGraph negate;
  negate.outputs = {negate.apply_one(kNeg, {negate.input({1})})};
  TestGraph keep;
  keep.outputs = {keep.input({1})};
  TestGraph main;
  const TensorId x = main.input({1});
  const float zero = 0;
  const TensorId limit = main.add(constant_tensor(DType::kFloat32, {1}, &zero));
  const TensorId is_negative = main.apply(kLess, {x, limit}, {{DType::kBool}})[0];
  main.outputs = {main.add({})};
  main.nodes.push_back({kIf, {is_negative, x}, main.outputs, Subgraphs{1, 2}, 1});

  const NnapiModel model = must(express_in_nnapi({{main, negate, keep}}, 0));
  const CompileOptions options = must(options_from({}));
  const std::unique_ptr<Runner> runner = make_nnapi_runner({}, model, options);
  must(runner->start());
  for (const float value : {-3.0F, 3.0F}) {
    must(runner->set_inputs(std::vector{constant_tensor(DType::kFloat32, {1}, &value)}));
    must(runner->run());
    EXPECT_EQ(*static_cast<const float*>(must(runner->outputs())[0].data.get()), 3);
  }
}

TEST_F(Rebuilding, NamesAllThatNnapiCannotExpress) {
  const TensorId x = graph.input({1, 4});
  add(kGelu, {x});
  add(kFullyConnected, {x, weights({2, 4}, DType::kInt8, {0.1F})});
  add(kGelu, {add(kRelu, {x})});
  EXPECT_EQ(express().status().message(),
            "cannot express operation 1 (FULLY_CONNECTED): NNAPI has no dynamic-range weights; "
            "operation 0 (GELU): NNAPI has no such operation");
}

// Checks that no layer's activations die out or saturate. Returns the model's multiply-adds.
int64_t expect_alive(const BuiltInModel& model) {
  const Workload workload = must(load_workload({}, model));
  Graph graph = workload.graph();
  must(resolve(graph));
  int64_t macs = 0;
  graph.outputs.clear();
  for (const Node& node : graph.nodes) {
    macs += count_macs(graph, node);
    graph.outputs.push_back(node.outputs[0]);
  }
  for (const Tensor& layer : run_on_reference(graph, workload.inputs)) {
    const std::span<const int8_t> values(layer.values<int8_t>(), layer.shape.elements());
    const auto share = [&](int8_t value) {
      return 100 * std::count(values.begin(), values.end(), value) / std::ssize(values);
    };
    EXPECT_GT(std::set(values.begin(), values.end()).size(), 50) << layer.name;
    EXPECT_LT(share(-128), 60) << layer.name;
    EXPECT_LT(share(127), 5) << layer.name;
  }
  return macs;
}

TEST(BuiltInModels, StayAliveAndMobileNetHasThePublishedSize) {
  EXPECT_EQ(expect_alive(kBuiltInModels[0]) / 1000000, 300);  // Sandler et al., table 4.
  expect_alive(kBuiltInModels[1]);
}

TEST(Distribution, MatchesFiguresWorkedOutOnPaper) {
  const Distribution times({9, 4, 2, 4, 5, 4, 7, 5});
  EXPECT_EQ(times.percentile(0), 2);
  EXPECT_EQ(times.median(), 4.5);
  EXPECT_NEAR(times.percentile(90), 7.6, 1e-12);
  EXPECT_EQ(times.percentile(100), 9);
  EXPECT_EQ(times.mean(), 5);
  EXPECT_EQ(times.deviation(), 2);
  EXPECT_EQ(Distribution({3}).percentile(99), 3);
}

}  // namespace
}  // namespace linnet::bench
