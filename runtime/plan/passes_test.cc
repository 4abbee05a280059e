// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/passes.h"

#include <gtest/gtest.h>

#include <numeric>

#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

const Quantization kInt8Quantization{.scale = 0.05F, .zero_point = -9};

class Network : public TestGraph {
 public:
  explicit Network(unsigned seed = 1) : random(seed) {}

  Shape shape(TensorId id) const { return tensors[id].shape; }

  TensorId constant_like(TensorId id, const Shape& shape) {
    Tensor form = like(id);
    form.shape = shape;
    return add(random_constant(form, random));
  }
  TensorId transpose(TensorId x, const std::vector<int32_t>& order) {
    return apply_one(Op::kTranspose, {x, integers(order)});
  }
  TensorId reshape(TensorId x, const std::vector<int32_t>& shape) {
    return apply_one(Op::kReshape, {x, integers(shape)});
  }
  TensorId pad(TensorId x, const std::vector<int32_t>& amounts, TensorId value = kNoTensor) {
    const TensorId list = add(constant_tensor(DType::kInt32, {shape(x).rank(), 2}, amounts.data()));
    return value == kNoTensor ? apply_one(Op::kPad, {x, list})
                              : apply_one(Op::kPadV2, {x, list, value});
  }
  TensorId convolve(TensorId x, int32_t channels, int32_t taps, Padding padding = Padding::kValid) {
    Tensor filter{tensors[x].type, {channels, taps, taps, shape(x).back()}};
    if (tensors[x].is_quantized()) filter.quantization.scale = 0.002F;
    return apply_one(Op::kConv2d, {x, add(random_constant(filter, random))},
                     Convolution{.window = {.padding = padding}});
  }
  TensorId convolve_nchw(TensorId x, int32_t channels, int32_t taps) {
    return transpose(convolve(transpose(x, {0, 2, 3, 1}), channels, taps), {0, 3, 1, 2});
  }

  std::mt19937 random;
};

void optimize_all(Graph& graph) {
  optimize(graph);
  merge_duplicates(graph);
}

// Runs a pass, and checks that the graph is still valid and resolved, and gives the same bytes.
Graph checked(void (*pass)(Graph&), Network& network) {
  Graph graph = network;
  pass(graph);
  remove_dead_nodes(graph);
  must(validate_structure(graph));
  for (Node node : graph.nodes) {
    must(check_signature(graph, node));
    must(infer_shapes(graph, node));
  }
  std::vector<Tensor> inputs;
  for (const TensorId id : network.inputs) {
    inputs.push_back(random_constant(network.tensors[id], network.random));
  }
  const std::vector<Tensor> before = run_on_reference(network, inputs);
  const std::vector<Tensor> after = run_on_reference(graph, inputs);
  EXPECT_EQ(before.size(), after.size());
  const auto bytes_of = [](const Tensor& tensor) {
    return std::string_view(tensor.values<char>(), tensor.bytes());
  };
  for (size_t i = 0; i < before.size(); ++i) {
    EXPECT_EQ(to_string(before[i]), to_string(after[i])) << "output " << i;
    EXPECT_TRUE(bytes_of(before[i]) == bytes_of(after[i])) << "output " << i;
  }
  return graph;
}

std::string operations(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes) names += cat(names.empty() ? "" : " ", node.op);
  return names;
}

TEST(RemoveDeadNodes, KeepsWhatOutputsAndStateNeed) {
  Network n;
  const TensorId x = n.input({4});
  n.apply_one(Op::kExp, {n.apply_one(Op::kNeg, {x})});
  n.declare(Op::kAssignVariable, {n.apply_one(Op::kAbs, {x})}, {});
  n.outputs = {n.apply_one(Op::kTanh, {x})};
  remove_dead_nodes(n);
  EXPECT_EQ(operations(n), "ABS ASSIGN_VARIABLE TANH");
}

TEST(MergeDuplicates, ComparesSmallConstantsByValueAndFollowsChains) {
  Network n;
  const TensorId x = n.input({3, 3});
  for (const int32_t axis : {1, 1, 0}) {
    n.outputs.push_back(n.apply_one(Op::kExp, {n.apply_one(Op::kMean, {x, n.integers({axis})})}));
  }
  EXPECT_EQ(operations(checked(merge_duplicates, n)), "MEAN EXP MEAN EXP");
}

TEST(MergeDuplicates, TellsAttributesAndOutputScalesApart) {
  Network n;
  const TensorId x = n.input({8});
  for (const float value : {0.1F, 0.2F}) {
    n.outputs.push_back(n.apply_one(Op::kLeakyRelu, {x}, Alpha{value}));
    n.outputs.push_back(
        n.apply(Op::kQuantize, {x}, {{.type = DType::kInt8, .quantization = {value}}})[0]);
  }
  EXPECT_EQ(checked(merge_duplicates, n).nodes.size(), 4U);
}

TEST(MergeDuplicates, LeavesReadsOfAVariable) {
  Network n;
  for (int i = 0; i < 2; ++i) n.outputs.push_back(n.declare(Op::kReadVariable, {}, {{}})[0]);
  merge_duplicates(n);
  EXPECT_EQ(n.nodes.size(), 2U);
}

TEST(SimplifyReshapes, MakesAChainOneReshape) {
  Network n;
  const TensorId packed = n.apply_one(Op::kPack, {n.reshape(n.input({2, 6}), {3, 4})}, Axis{1});
  n.outputs = {n.apply_one(Op::kExpandDims, {packed}, Axis{0})};
  EXPECT_EQ(operations(checked(simplify_reshapes, n)), "RESHAPE");
}

TEST(SimplifyReshapes, DropsWhatChangesNothingButNotAReversal) {
  Network n;
  TensorId x = n.pad(n.reshape(n.reshape(n.input({6}), {2, 3}), {6}), {0, 0});
  x = n.apply_one(Op::kConcatenation, {n.apply_one(Op::kCast, {x})});
  for (const int32_t step : {1, -1}) {
    x = n.apply_one(Op::kStridedSlice, {x, n.integers({0}), n.integers({0}), n.integers({step})},
                    StridedSlice{.begin_mask = 1, .end_mask = 1});
  }
  n.outputs = {x};
  EXPECT_EQ(operations(checked(simplify_reshapes, n)), "STRIDED_SLICE");
}

TEST(MoveTransposes, MergesAndCancelsPairs) {
  Network n;
  const TensorId turned = n.transpose(n.input({2, 3, 4}), {1, 2, 0});
  n.outputs = {n.transpose(turned, {2, 0, 1}), n.transpose(turned, {1, 2, 0})};
  const Graph graph = checked(move_transposes, n);
  EXPECT_EQ(operations(graph), "TRANSPOSE");
  EXPECT_EQ(graph.outputs[0], graph.inputs[0]);
}

TEST(MoveTransposes, ReshapesWhereOnlyAxesOfSizeOneMove) {
  Network n;
  n.outputs = {n.transpose(n.input({2, 1, 1, 5}), {0, 3, 1, 2})};
  EXPECT_EQ(operations(checked(move_transposes, n)), "RESHAPE");
}

TEST(MoveTransposes, DoesNotMultiplyATransposeWithSeveralReaders) {
  Network n;
  const TensorId turned = n.transpose(n.input({8, 9}), {1, 0});
  n.outputs = {n.apply_one(Op::kExp, {turned}), n.apply_one(Op::kNeg, {turned})};
  EXPECT_EQ(operations(checked(move_transposes, n)), "TRANSPOSE EXP NEG");
}

TEST(Optimize, TransposesAnNchwNetworkOnlyAtItsInput) {
  for (const bool quantized : {false, true}) {
    Network n;
    TensorId x =
        quantized ? n.input({2, 3, 9, 7}, DType::kInt8, kInt8Quantization) : n.input({2, 3, 9, 7});
    x = n.apply_one(Op::kRelu6, {n.convolve_nchw(n.pad(x, {0, 0, 0, 0, 1, 1, 1, 1}), 8, 3)});
    x = n.apply_one(Op::kPrelu, {x, n.constant_like(x, {8, 1, 1})});
    const TensorId pooled =
        n.apply_one(Op::kMean, {x, n.integers({2, 3})}, Reduction{.keep_dims = true});
    x = n.apply_one(Op::kMul, {x, n.apply_one(Op::kLogistic, {n.convolve_nchw(pooled, 8, 1)})});
    const std::vector<TensorId> halves = n.apply(Op::kSplit, {x}, {n.like(x), n.like(x)}, Axis{1});
    const TensorId sum = n.apply_one(Op::kAdd, {halves[0], n.convolve_nchw(halves[1], 4, 1)});
    x = n.apply_one(Op::kConcatenation, {sum, halves[1]}, Axis{1});
    x = n.apply_one(Op::kSlice, {x, n.integers({0, 1, 2, 0}), n.integers({2, 6, 5, -1})});
    n.outputs = {n.transpose(n.reshape(n.convolve_nchw(x, 5, 1), {2, 5, -1}), {0, 2, 1})};
    EXPECT_EQ(operations(checked(optimize_all, n)),
              "TRANSPOSE CONV_2D PRELU MEAN CONV_2D LOGISTIC MUL SPLIT CONV_2D ADD CONCATENATION "
              "SLICE CONV_2D RESHAPE");
  }
}

TEST(FoldPadding, TakesSpatialZerosOnly) {
  struct Case {
    std::vector<int32_t> amounts;
    int32_t value;
    const char* expected;
  };
  for (const Case& c :
       {Case{{0, 0, 1, 0, 0, 1, 0, 0}, kInt8Quantization.zero_point, "CONV_2D"},
        Case{{0, 0, 1, 0, 0, 1, 0, 0}, 0, "PAD_V2 CONV_2D"},
        Case{{0, 0, 1, 1, 1, 1, 0, 1}, kInt8Quantization.zero_point, "PAD_V2 CONV_2D"},
        Case{{0, 0, 2, 0, 0, 0, 0, 0}, kInt8Quantization.zero_point, "PAD_V2 CONV_2D"}}) {
    Network n;
    const TensorId x = n.input({1, 5, 6, 3}, DType::kInt8, kInt8Quantization);
    n.outputs = {n.convolve(n.pad(x, c.amounts, n.integers({c.value})), 4, 3, Padding::kSame)};
    EXPECT_EQ(operations(checked(fold_padding, n)), c.expected);
  }
}

TEST(FuseActivations, JoinsTheProducerOnce) {
  Network n;
  const TensorId x = n.input({50}, DType::kInt8, kInt8Quantization);
  n.outputs = {n.apply_one(Op::kRelu, {n.apply_one(Op::kRelu1, {n.apply_one(Op::kAdd, {x, x})})})};
  EXPECT_EQ(operations(checked(fuse_activations, n)), "ADD RELU");
}

TEST(FuseActivations, LeavesSharedResultsAndChangesOfScale) {
  Network n;
  const TensorId x = n.input({50}, DType::kInt8, kInt8Quantization);
  const TensorId sum = n.apply_one(Op::kAdd, {x, x});
  n.outputs = {sum, n.apply_one(Op::kRelu, {sum}),
               n.apply(Op::kRelu, {n.apply_one(Op::kMul, {x, x})},
                       {{.type = DType::kInt8, .quantization = {0.02F, -128}}})[0]};
  EXPECT_EQ(operations(checked(fuse_activations, n)), "ADD RELU MUL RELU");
}

// Grows a graph by random nodes of every kind that the passes touch.
class RandomNetwork : public Network {
 public:
  explicit RandomNetwork(unsigned seed) : Network(seed) {
    Shape first;
    for (int rank = between(0, 1) == 0 ? 4 : between(1, 5); rank > 0; --rank) {
      first.push_back(between(1, 5));
    }
    values_ = {seed % 2 == 0 ? input(first) : input(first, DType::kInt8, kInt8Quantization)};
    for (int i = 0; i < 14; ++i) {
      const int last = static_cast<int>(values_.size()) - 1;
      const TensorId y = grow(values_[between(std::max(last - 2, 0), last)]);
      if (shape(y).rank() > 0 && shape(y).elements() < 1000) values_.push_back(y);
      if (between(0, 4) == 0) outputs.push_back(y);
    }
    outputs.push_back(values_.back());
  }

 private:
  int between(int low, int high) { return std::uniform_int_distribution<int>(low, high)(random); }

  TensorId grow(TensorId x) {
    const int axis = between(0, shape(x).rank() - 1);
    switch (between(0, 12)) {
      case 0:
        return apply_one(std::array{Op::kRelu, Op::kRelu6, Op::kTanh}[between(0, 2)], {x});
      case 1:
      case 2:
        return apply_one(between(0, 1) == 0 ? Op::kSub : Op::kMaximum, {x, broadcastable_to(x)});
      case 3:
        return apply_one(Op::kConcatenation, {x, same_shape_as(x)}, Axis{axis});
      case 4: {
        const TensorId sizes = integers({between(0, shape(x)[axis] - 1), -1});
        const auto parts = apply(Op::kSplit, {x, sizes}, {like(x), like(x)}, Axis{axis});
        return apply_one(Op::kConcatenation, {parts[1], parts[0]}, Axis{axis});
      }
      case 5:
        return random_slice(x);
      case 6:
        return apply_one(between(0, 1) == 0 ? Op::kMean : Op::kReduceSum,
                         {x, integers({axis, between(-shape(x).rank(), 0)})},
                         Reduction{.keep_dims = between(0, 1) == 0});
      case 7:
        return random_reshape(x);
      case 8:
        return random_pad_and_convolution(x);
      default: {
        std::vector<int32_t> order(shape(x).rank());
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), random);
        return transpose(x, order);
      }
    }
  }

  TensorId same_shape_as(TensorId x) {
    return *std::find_if(values_.begin(), values_.end(),
                         [&](TensorId id) { return shape(id) == shape(x); });
  }

  TensorId broadcastable_to(TensorId x) {
    if (between(0, 3) == 0) return same_shape_as(x);
    std::vector<int32_t> sizes;
    for (int axis = between(0, shape(x).rank()); axis < shape(x).rank(); ++axis) {
      sizes.push_back(between(0, 2) == 0 ? 1 : shape(x)[axis]);
    }
    const Shape own(sizes.data(), sizes.data() + sizes.size());
    if (between(0, 1) == 0) return constant_like(x, own);
    std::reverse(sizes.begin(), sizes.end());
    const Shape reversed(sizes.data(), sizes.data() + sizes.size());
    return apply_one(Op::kTranspose, {input(reversed, tensors[x].type, tensors[x].quantization)});
  }

  TensorId random_slice(TensorId x) {
    std::vector<int32_t> begin;
    std::vector<int32_t> strides;
    for (const int32_t size : shape(x)) {
      begin.push_back(between(0, size - 1));
      strides.push_back(std::array{1, 1, 2, -1, -2}[between(0, 4)]);
    }
    if (between(0, 2) == 0) {
      return apply_one(Op::kSlice, {x, integers(begin), integers(std::vector(begin.size(), -1))});
    }
    const StridedSlice masks{.begin_mask = between(0, 31),
                             .end_mask = 31,
                             .shrink_axis_mask = between(0, 4) == 0 ? 1 : 0};
    return apply_one(Op::kStridedSlice, {x, integers(begin), integers(begin), integers(strides)},
                     masks);
  }

  // Joins neighbouring axes, then cuts some in two.
  TensorId random_reshape(TensorId x) {
    std::vector<int32_t> sizes = {1};
    for (const int32_t size : shape(x)) {
      if (sizes.size() < 5 && between(0, 1) == 0) sizes.push_back(1);
      sizes.back() *= size;
      if (sizes.size() < 5 && sizes.back() % 2 == 0 && between(0, 2) == 0) {
        sizes.push_back(std::exchange(sizes.back(), 2) / 2);
      }
    }
    return reshape(x, sizes);
  }

  TensorId random_pad_and_convolution(TensorId x) {
    const int rank = shape(x).rank();
    const bool spatial = rank == 4 && between(0, 2) > 0;
    std::vector<int32_t> amounts;
    for (int i = 0; i < 2 * rank; ++i) {
      amounts.push_back(spatial && (i < 2 || i > 5) ? 0 : between(0, 1));
    }
    const TensorId padded = pad(x, amounts, between(0, 3) == 0 ? constant_like(x, {}) : kNoTensor);
    return spatial ? convolve(padded, between(1, 4), 3, Padding::kSame) : padded;
  }

  std::vector<TensorId> values_;
};

TEST(Optimize, KeepsEveryBitOfRandomGraphsAndMovesFewerBytes) {
  const auto transposed_bytes = [](Graph graph) {
    remove_dead_nodes(graph);
    size_t bytes = 0;
    for (const Node& node : graph.nodes) {
      if (node.op == Op::kTranspose) bytes += graph.output_of(node).bytes();
    }
    return bytes;
  };
  size_t before = 0;
  size_t after = 0;
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNetwork network(seed);
    before += transposed_bytes(network);
    after += transposed_bytes(checked(optimize_all, network));
  }
  EXPECT_LT(after, before);
}

}  // namespace
}  // namespace linnet
