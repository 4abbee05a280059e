// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/wide_sums.h"

#include <cmath>

#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/graph/constants.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

int64_t integer_bias(const Memory& memory, const Filter& filter, int64_t channel) {
  if (filter.bias == kNoTensor || filter.is_dynamic_range) return 0;
  return *memory.at<int32_t>(filter.bias, channel);
}

// Writes the number of channels whose sums can overflow, followed by their indices.
class FindWideChannelsLayer final : public Layer {
 public:
  FindWideChannelsLayer(const Filter& filter, const ConvolutionShape& shape, TensorId list)
      : filter_(filter), shape_(shape) {
    name = "bound sums";
    inputs = {filter.weights};
    if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    outputs = {list};
    recipe = recipe_of(name, filter.digest(), shape.is_depthwise, taps(), inputs_per_tap());
  }

  void run(const Memory& memory, Range /*range*/) const override {
    const int64_t largest_input = reach_from(filter_.input_zero_point);
    const int64_t any_weights =
        taps() * inputs_per_tap() * reach_from(filter_.unsigned_zero_point());
    auto* list = memory.at<int32_t>(outputs[0]);
    list[0] = 0;
    for (int32_t channel = 0; channel < shape_.y[3]; ++channel) {
      const int64_t room = INT32_MAX - std::abs(integer_bias(memory, filter_, channel));
      if (any_weights * largest_input > room && l1_norm(memory, channel) * largest_input > room)
        list[++list[0]] = channel;
    }
  }

 private:
  int64_t taps() const { return int64_t{shape_.height} * shape_.width; }
  int64_t inputs_per_tap() const { return shape_.x[3] / shape_.groups; }

  int64_t l1_norm(const Memory& memory, int64_t channel) const {
    const int32_t mask = filter_.unsigned_mask();
    const int32_t zero_point = filter_.unsigned_zero_point();
    const int64_t count = inputs_per_tap();
    int64_t norm = 0;
    for (int64_t tap = 0; tap < taps(); ++tap) {
      const auto* weights = memory.at<uint8_t>(inputs[0], shape_.weight_index(channel, tap));
      for (int64_t i = 0; i < count; ++i) norm += std::abs((weights[i] ^ mask) - zero_point);
    }
    return norm;
  }

  Filter filter_;
  ConvolutionShape shape_;
};

// Copies the fast layer's results, and recomputes the listed channels with 64-bit sums.
class WideSumsLayer final : public Layer {
 public:
  enum { kResults, kX, kChannels };

  WideSumsLayer(const Builder& builder, std::vector<TensorId> operands, const Filter& filter,
                const ConvolutionShape& shape, const FusedOutput& fused)
      : kernels_(builder.kernels().reduce),
        filter_(filter),
        shape_(shape),
        epilogue_(fused.epilogue),
        row_bytes_(shape.y.product(2, 4) * (filter.is_dynamic_range ? 4 : 1)) {
    name = "wide sums";
    inputs = std::move(operands);
    for (const TensorId id : {filter.weights, filter.bias, filter.input_encodings}) {
      if (id != kNoTensor) inputs.push_back(id);
    }
    outputs = {fused.y};
    rows = shape.y.product(0, 2);
    writes_rows = true;
    windows = {{rows}};
    ns = static_cast<double>(rows * row_bytes_) / 40;
  }

  void run(const Memory& memory, Range range) const override {
    std::memcpy(memory.at<std::byte>(outputs[0], range.begin * row_bytes_),
                memory.at<std::byte>(inputs[kResults], range.begin * row_bytes_),
                range.size() * row_bytes_);
    const int32_t* list = memory.at<int32_t>(inputs[kChannels]);
    for (const int32_t channel : std::span(list + 1, list[0])) {
      for (int64_t pixel = range.begin * shape_.y[2]; pixel < range.end * shape_.y[2]; ++pixel)
        recompute(memory, pixel, channel);
    }
  }

 private:
  double sum(const Memory& memory, int64_t pixel, int64_t channel, int32_t zero_point) const {
    const ByteDot dot{zero_point, filter_.unsigned_mask(), filter_.unsigned_zero_point()};
    int64_t total = integer_bias(memory, filter_, channel);
    for_each_run(shape_, pixel, channel, [&](int64_t input, int64_t weight, int64_t count) {
      total += kernels_.dot_bytes(dot, memory.at<uint8_t>(inputs[kX], input),
                                  memory.at<uint8_t>(filter_.weights, weight), count);
    });
    return static_cast<double>(total);
  }

  void recompute(const Memory& memory, int64_t pixel, int64_t channel) const {
    const int64_t index = pixel * shape_.y[3] + channel;
    const double multiplier = filter_.multiplier(channel);
    const auto clamped = [&](double y) {
      return std::clamp<double>(y, epilogue_.min, epilogue_.max);
    };
    if (!filter_.is_dynamic_range) {
      const double scaled = sum(memory, pixel, channel, filter_.input_zero_point) * multiplier;
      *memory.at<uint8_t>(outputs[0], index) =
          static_cast<uint8_t>(clamped(std::round(scaled) + epilogue_.zero_point));
      return;
    }
    if (std::isnan(*memory.at<float>(outputs[0], index))) return;  // See DynamicEncoding.
    const DynamicEncoding& encoding =
        *memory.at<DynamicEncoding>(filter_.input_encodings, pixel / shape_.y.product(1, 3));
    const int32_t zero_point = encoding.zero_point + storage_offset(DType::kInt8);
    *memory.at<float>(outputs[0], index) = static_cast<float>(
        clamped(sum(memory, pixel, channel, zero_point) * multiplier * encoding.scale +
                *memory.at<float>(filter_.bias, channel)));
  }

  const ReduceKernels& kernels_;
  Filter filter_;
  ConvolutionShape shape_;
  EpilogueParams epilogue_;
  int64_t row_bytes_;
};

int64_t largest_sum(const Tensor& x, const Tensor& weights, int64_t depth) {
  const int64_t largest_input = is_float(x.type) ? UINT8_MAX : reach_from(stored_zero_point(x));
  return depth * largest_input * reach_from(stored_zero_point(weights));
}

// The number of terms in each sum of a convolution or GEMM.
int64_t depth_of(const Graph& graph, const Node& node) {
  const Shape& shape = graph.input_of(node, 1).shape;
  return shape.product(node.op == Op::kBatchMatmul ? shape.rank() - 2 : 0, shape.rank()) /
         std::max(graph.output_of(node).shape.back(), 1);
}

}  // namespace

bool sums_may_wrap(const Tensor& x, const Tensor& weights, int64_t depth, const Tensor* bias) {
  const int64_t room = INT32_MAX - largest_sum(x, weights, depth);
  if (room < 0) return true;
  if (bias == nullptr || is_float(bias->type)) return false;
  if (!bias->is_constant()) return true;
  return std::ranges::any_of(std::span(bias->values<int32_t>(), bias->shape.elements()),
                             [&](int64_t value) { return std::abs(value) > room; });
}

bool sums_may_wrap(const Graph& graph, const Node& node) {
  const Tensor& weights = graph.input_of(node, 1);
  if (is_float(weights.type)) return false;
  return sums_may_wrap(graph.input_of(node, 0), weights, depth_of(graph, node),
                       node.has_input(2) ? &graph.input_of(node, 2) : nullptr);
}

void shrink_huge_biases(Builder& builder, const Node& node, Filter& filter) {
  const Graph& graph = builder.graph();
  if (!filter.may_wrap || !node.has_input(2) || !graph.input_of(node, 2).is_constant()) return;
  const Tensor& given = graph.input_of(node, 2);
  const int64_t reach =
      largest_sum(graph.input_of(node, 0), graph.input_of(node, 1), depth_of(graph, node));
  const int64_t room = INT32_MAX - reach;
  if (room <= reach) return;
  std::vector<int32_t> biases(given.values<int32_t>(),
                              given.values<int32_t>() + given.shape.elements());
  std::vector<float> multipliers(biases.size());
  for (size_t channel = 0; channel < biases.size(); ++channel) {
    const double multiplier = filter.multiplier(channel);
    const double size = std::abs(static_cast<double>(biases[channel]));
    const double gain = std::max(size / static_cast<double>(room), 1.0);
    const bool saturates = static_cast<double>(room - reach) * multiplier > 256;
    if (!saturates && static_cast<double>(reach) * multiplier * (gain - 1) > 1.0 / 16) return;
    biases[channel] = static_cast<int32_t>(std::clamp<int64_t>(biases[channel], -room, room));
    multipliers[channel] = static_cast<float>(saturates ? multiplier : multiplier * gain);
  }
  filter.bias = builder.constant(int32_vector(biases));
  filter.multipliers = std::move(multipliers);
  filter.may_wrap = false;
}

void add_with_wide_sums(Builder& builder, TensorId x, const Filter& filter,
                        const ConvolutionShape& shape, const FusedOutput& fused,
                        const std::function<void(const FusedOutput&)>& add) {
  if (!filter.may_wrap) return add(fused);
  const TensorId channels = builder.temporary_bytes(sizeof(int32_t) * (size_t{1} + shape.y[3]));
  builder.add(std::make_unique<FindWideChannelsLayer>(filter, shape, channels));
  FusedOutput fast = fused;
  fast.y = builder.temporary(builder.tensor(fused.y).type, shape.y);
  add(fast);
  builder.add(std::make_unique<WideSumsLayer>(builder, std::vector{fast.y, x, channels}, filter,
                                              shape, fused));
}

}  // namespace linnet::cpu
