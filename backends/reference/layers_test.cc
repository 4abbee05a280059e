// SPDX-License-Identifier: Apache-2.0

// The convolution, detection, image and normalization kernels must run whatever their shape rules
// accept. Each node here is valid but for a few hostile sizes, types and attributes, and its data
// are random bytes. The sanitizers turn a rule that is too lax into a failure.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "runtime/device/device.h"
#include "runtime/ops/detection_attributes.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

constexpr int64_t kMostElements = 4096;

class HostileNode {
 public:
  HostileNode(Op op, std::mt19937& random) : random_(random), node_{.op = op} {
    const TypeSet allowed = row_of(op).types;
    const DType type = any_of({DType::kUInt8, DType::kInt8, DType::kInt16, DType::kFloat16});
    type_ = (allowed & type_bit(type)) != 0 && below(3) != 0 ? type : DType::kFloat32;
    describe_layer();
    if (node_.outputs.empty()) describe_detection();
    if (node_.outputs.empty()) describe_image_operation();
  }

  // Whether the rule accepts the node, and it is neither empty nor slow.
  bool resolve() {
    if (!valid_ || !check_signature(graph_, node_).ok() || !infer_shapes(graph_, node_).ok()) {
      return false;
    }
    int64_t elements = 0;
    for (const TensorId id : node_.outputs) elements += graph_.tensors[id].shape.elements();
    graph_.nodes = {node_};
    graph_.outputs = node_.outputs;
    return elements > 0 && elements <= kMostElements;
  }

  const Graph& graph() const { return graph_; }

 private:
  int32_t below(int32_t limit) { return static_cast<int32_t>(random_() % limit); }
  template <typename T>
  T any_of(std::initializer_list<T> values) {
    return values.begin()[below(static_cast<int32_t>(values.size()))];
  }
  bool flag() { return below(2) != 0; }
  bool rarely() { return below(24) == 0; }
  int32_t number(int32_t sound) {
    return rarely() ? any_of({0, -1, 7, 1 << 16, 1 << 30, INT32_MAX, INT32_MIN}) : sound;
  }
  int32_t count() { return number(1 + below(3)); }
  float real(float sound) {
    return rarely() ? any_of({0.0F, -1.0F, 1e-38F, 3e38F, INFINITY, NAN}) : sound;
  }
  WindowAxis window_axis() { return {count(), number(1), number(below(2)), number(below(2))}; }
  Window window() {
    return {any_of({Padding::kExplicit, Padding::kSame, Padding::kValid}), window_axis(),
            window_axis()};
  }
  Activation activation() { return static_cast<Activation>(below(4)); }

  Tensor encoding(DType type) {
    Tensor tensor{.type = below(60) == 0 ? static_cast<DType>(below(12)) : type};
    if ((type_bit(tensor.type) & types::kQuantized) != 0) {
      const float scale = real(any_of({0.1F, 0x1p-7F, 0x1p-8F, 0x1p-15F, 0x1p-16F}));
      tensor.quantization = {scale, flag() ? 0 : static_cast<int32_t>(range_of(tensor.type).min)};
    }
    return tensor;
  }

  // The values repeat to fill the tensor. Without any, it holds noise.
  void input(DType type, const Shape& sound, const std::vector<double>& values = {}) {
    Tensor tensor = encoding(type);
    tensor.shape = below(100) == 0 ? Shape(sound.begin(), sound.end() - 1) : sound;
    for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
      if (below(60) == 0) tensor.shape[axis] = below(4);
    }
    valid_ = valid_ && validate(tensor).ok();
    if (!valid_) return;
    const std::shared_ptr<void> data = allocate_constant(tensor.bytes());
    std::generate_n(static_cast<uint8_t*>(data.get()), tensor.bytes(), std::ref(random_));
    if (is_float(tensor.type) && values.empty() && flag()) {
      for (int64_t i = 0; i < tensor.shape.elements(); ++i) {
        store_real(tensor, data.get(), i, below(9) / 4.0 - 1);
      }
    }
    for (int64_t i = 0; !values.empty() && i < tensor.shape.elements(); ++i) {
      store_real(tensor, data.get(), i, real(static_cast<float>(values[i % values.size()])));
    }
    tensor.data = data;
    node_.inputs.push_back(graph_.add(tensor));
  }
  void integers(const Shape& shape, const std::vector<double>& values) {
    input(any_of({DType::kInt32, DType::kInt64}), shape, values);
  }
  void boxes(int32_t rows, int32_t columns = 4) {
    input(type_, {rows, columns}, {0, 0, 2, 2, 1, 0, 2, 1, 1, 1, 1, 1});
  }

  void finish(const Attributes& attributes, const std::vector<DType>& outputs) {
    node_.attributes = attributes;
    for (const DType type : outputs) node_.outputs.push_back(graph_.add(encoding(type)));
  }
  void finish(const Attributes& attributes) { finish(attributes, {type_}); }

  void layer(const Shape& x, const Shape& weights, int32_t channels) {
    input(type_, x);
    input(type_ == DType::kInt16 || below(4) == 0 ? DType::kInt8 : type_, weights);
    if (channels > 0) input(is_float(type_) ? type_ : DType::kInt32, {channels});
  }

  void describe_layer() {
    switch (node_.op) {
      case Op::kConv2d:
      case Op::kGroupedConv2d:
        layer({2, 4, 3, 4}, {4, 2, 3, any_of({1, 2, 4})}, 4);
        return finish(Convolution{window(), activation(), number(0)});
      case Op::kDepthwiseConv2d:
        layer({2, 4, 3, 2}, {1, 2, 3, 4}, 4);
        return finish(Convolution{window(), activation(), number(2)});
      case Op::kTransposeConv2d:
        layer({2, 2, 3, 2}, {3, 2, 3, 2}, 3);
        if (flag()) integers({4}, {2, 4, 6, 3});
        return finish(Convolution{window(), activation(), 0, flag()});
      case Op::kConv3d:
      case Op::kTransposeConv3d:
        layer({1, 2, 2, 3, 2}, {2, 2, 2, 2, 2}, 2);
        if (node_.op == Op::kTransposeConv3d) integers({5}, {1, 4, 4, 6, 2});
        return finish(Convolution3d{window(), window_axis(), activation()});
      case Op::kFullyConnected:
        layer({2, 3, 4}, {5, 4}, 5);
        return finish(FullyConnected{activation(), flag()});
      case Op::kBatchMatmul: {
        const int32_t depth = any_of({0, 3, 3});
        layer({2, 1, 3, depth}, {3, depth, 3}, 0);
        return finish(BatchMatmul{flag(), flag()});
      }
      default:
        return;
    }
  }

  void describe_image_operation() {
    input(type_, {4, 2, 4, 4});
    const Pool pool{window(), number(2), number(3), activation()};
    const int32_t axis = number(below(8) - 4);
    switch (node_.op) {
      case Op::kMaxPoolWithArgmax2d:
        return finish(pool, {type_, type_});
      case Op::kMaxUnpool2d:
        input(type_, {4, 2, 4, 4}, {flag() ? 0.1 : 4.1});
        return finish(pool);
      case Op::kResizeBilinear:
      case Op::kResizeNearestNeighbor: {
        const int32_t size = 3 * below(2);
        if (flag()) integers({2}, {5, 3});
        return finish(Resize{number(size), number(size), real(1.5F), real(0.7F), flag(), flag()});
      }
      case Op::kDepthToSpace:
      case Op::kSpaceToDepth:
        return finish(BlockSize{count()});
      case Op::kBatchToSpaceNd:
      case Op::kSpaceToBatchNd:
        integers({2}, {2});
        integers({2, 2}, {1, 1, 0, 2});
        return finish({});
      case Op::kSoftmax:
      case Op::kLogSoftmax:
        return finish(Softmax{real(1), axis});
      case Op::kL2Normalization:
        return finish(Axis{axis});
      case Op::kLocalResponseNormalization:
        return finish(LocalResponse{count(), real(1), real(1), real(1), axis});
      case Op::kInstanceNormalization:
        return finish(InstanceNormalization{real(1), real(0), real(1)});
      default:
        return finish(pool);
    }
  }

  void describe_detection() {
    constexpr DType kIndex = DType::kInt32;
    switch (node_.op) {
      case Op::kAxisAlignedBboxTransform:
        boxes(3);
        input(type_, {3, 8});
        integers({3}, {0, 1});
        input(type_, {2, 2});
        return finish({});
      case Op::kBoxWithNmsLimit:
        input(type_, {3, 3});
        boxes(3, 12);
        integers({3}, {0, 0, 1});
        return finish(NmsLimit{real(0), count(), static_cast<NmsLimit::Decay>(below(3)), real(0.5F),
                               real(1), real(0)},
                      {type_, type_, kIndex, kIndex});
      case Op::kGenerateProposals:
        input(type_, {2, 2, 2, 2});
        input(type_, {2, 2, 2, 8});
        boxes(2);
        input(type_, {2, 2}, {9});
        return finish(Proposals{real(2), real(2), number(5), count(), real(0.5F), real(0)},
                      {type_, type_, kIndex});
      case Op::kDetectionPostprocessing:
        input(type_, {2, 5, 3});
        input(type_, {2, 5, 4 + below(2)});
        input(type_, {5, 4});
        return finish(Detection{real(1), real(1), real(1), real(1), flag(), count(), count(),
                                count(), real(0), real(0.5F), flag(), number(any_of({0, 2, 3}))},
                      {DType::kFloat32, DType::kFloat32, kIndex, kIndex});
      case Op::kHeatmapMaxKeypoint:
        input(type_, {2, 3, 3, 2});
        boxes(2);
        return finish({}, {type_, type_});
      case Op::kNonMaxSuppression:
        boxes(5);
        input(type_, {5});
        integers({1}, {3});
        for (const double threshold : {0.5, 0.0}) input(type_, {1}, {threshold});
        if (flag()) return finish({}, {kIndex, kIndex});
        input(type_, {1}, {0.5});
        return finish({}, {kIndex, type_, kIndex});
      case Op::kRoiAlign:
      case Op::kRoiPooling:
        input(type_, {2, 2, 3, 2});
        boxes(3);
        integers({3}, {1, 0});
        return finish(Regions{count(), count(), real(1), real(1), number(0), count()});
      default:
        return;
    }
  }

  std::mt19937& random_;
  Graph graph_;
  Node node_;
  DType type_;
  bool valid_ = true;
};

TEST(ReferenceLayers, RunWhateverTheirRulesAccept) {
  constexpr int kTries = 400;
  std::mt19937 random(1);
  for (const auto family : {convolution_rows, detection_rows, image_rows, normalization_rows}) {
    for (const OpRow& row : family()) {
      SCOPED_TRACE(row.name);
      int successes = 0;
      for (int i = 0; i < kTries; ++i) {
        HostileNode node(row.op, random);
        if (!node.resolve()) continue;
        const auto outputs = evaluate(reference_device(), node.graph(), {}, {});
        if (!outputs.ok()) {
          EXPECT_EQ(outputs.status().code(), Code::kInvalid) << outputs.status().message();
          continue;
        }
        ++successes;
        for (size_t j = 0; j < outputs->size(); ++j) {
          const Tensor& bound = node.graph().output_of(node.graph().nodes[0], j);
          EXPECT_LE((*outputs)[j].bytes(), bound.bytes());
        }
      }
      EXPECT_GE(successes, kTries / 40);
    }
  }
}

}  // namespace
}  // namespace linnet
