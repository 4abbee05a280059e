// SPDX-License-Identifier: Apache-2.0

// SVDF. The state holds each filter's last results, oldest first. It arrives already shifted, with
// a zero where the next result will go.

#include "backends/cpu/layers/dense.h"
#include "backends/cpu/layers/dequantized_constant.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/recurrent.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/integer_gates.h"
#include "runtime/arithmetic/rescaling.h"

namespace linnet::cpu {
namespace {

// Rows are batches. The inputs are the state, the results of the feature GEMM, the time weights and
// the bias.
template <typename T>
class SvdfLayer : public Layer {
 public:
  SvdfLayer(const Graph& graph, const Node& node)
      : filters_(graph.input_of(node, kSvdfTimeWeights).shape[0]),
        memory_(graph.input_of(node, kSvdfTimeWeights).shape[1]),
        units_(filters_ / node.get<Svdf>().rank),
        taps_(int64_t{memory_} * node.get<Svdf>().rank) {
    name = "svdf";
    outputs = node.outputs;
    rows = graph.input_of(node, kSvdfX).shape[0];
    ns = static_cast<double>(rows * units_ * taps_) / 2;
    scratch_bytes = units_ * taps_ * sizeof(T);
  }

  void run(const Memory& memory, Range range) const final {
    const int64_t size = units_ * taps_;
    auto* history = reinterpret_cast<T*>(memory.scratch());
    for (int64_t batch = range.begin; batch < range.end; ++batch) {
      std::copy_n(memory.at<T>(inputs[0], batch * size), size, history);
      filter(memory, batch, history);
      T* next = memory.at<T>(outputs[0], batch * size);
      std::copy_n(history + 1, size - 1, next);
      for (int64_t last = memory_ - 1; last < size; last += memory_) next[last] = 0;
    }
  }

 protected:
  // Puts the newest results into the history, and writes the batch's output.
  virtual void filter(const Memory& memory, int64_t batch, T* history) const = 0;

  int32_t filters_;
  int32_t memory_;
  int64_t units_;
  int64_t taps_;
};

TensorId bias_of(const Graph& graph, const Node& node) {
  return is_given(graph, node, kSvdfBias) ? node.inputs[kSvdfBias] : kNoTensor;
}

class FloatSvdfLayer final : public SvdfLayer<float> {
 public:
  FloatSvdfLayer(Builder& builder, const Node& node)
      : SvdfLayer(builder.graph(), node),
        kernels_(builder.kernels().recurrent),
        activation_(cell_activation(node.get<Svdf>().activation)) {
    const Filter features[] = {cell_filter(builder, node, kSvdfFeatureWeights, kNoTensor,
                                           node.get<Svdf>().asymmetric_inputs)};
    inputs = {node.inputs[kSvdfState],
              add_dense(builder, node.inputs[kSvdfX], features, filters_)[0],
              real_values(builder, node.inputs[kSvdfTimeWeights]),
              as_float32(builder, bias_of(builder.graph(), node), units_)};
  }

 private:
  void filter(const Memory& memory, int64_t batch, float* history) const override {
    const auto* newest = memory.at<float>(inputs[1], batch * filters_);
    for (int64_t i = 0; i < filters_; ++i) history[(i + 1) * memory_ - 1] = newest[i];
    kernels_.filter_in_time({memory.at<float>(inputs[2]), history, memory.at<float>(inputs[3]),
                             memory.at<float>(outputs[1], batch * units_), units_, taps_,
                             activation_});
  }

  const RecurrentKernels& kernels_;
  CellActivation activation_;
};

// As in TFLite, the output's range stands for the activation.
class IntegerSvdfLayer final : public SvdfLayer<int16_t> {
 public:
  IntegerSvdfLayer(Builder& builder, const Node& node) : SvdfLayer(builder.graph(), node) {
    const Graph& graph = builder.graph();
    const Tensor& x = graph.input_of(node, kSvdfX);
    const Tensor& y = graph.output_of(node, 1);
    const auto scale = [&](int input) { return graph.input_of(node, input).quantization.scale; };
    to_state_ = Multiplier::from(scale(kSvdfX) * scale(kSvdfFeatureWeights) / scale(kSvdfState));
    to_y_ = Multiplier::from(scale(kSvdfState) * scale(kSvdfTimeWeights) / y.quantization.scale);
    zero_point_ = stored_zero_point(y);
    const TensorId sums = builder.temporary(DType::kInt32, {x.shape[0], filters_});
    add_gemm(builder, builder.stored(node.inputs[kSvdfX]),
             {.weights = node.inputs[kSvdfFeatureWeights],
              .encoding = {.type = DType::kInt8},
              .is_stored_form = !graph.input_of(node, kSvdfFeatureWeights).is_constant(),
              .input_zero_point = stored_zero_point(x)},
             {rows, x.shape[1], filters_}, {.y = sums, .stores_sums = true});
    inputs = {node.inputs[kSvdfState], sums, node.inputs[kSvdfTimeWeights]};
    if (bias_of(graph, node) != kNoTensor) inputs.push_back(bias_of(graph, node));
  }

 private:
  void filter(const Memory& memory, int64_t batch, int16_t* history) const override {
    const auto* sums = memory.at<int32_t>(inputs[1], batch * filters_);
    for (int64_t i = 0; i < filters_; ++i) {
      history[(i + 1) * memory_ - 1] = saturate_to_int16(multiply(sums[i], to_state_));
    }
    const auto* weights = memory.at<int16_t>(inputs[2]);
    auto* y = memory.at<uint8_t>(outputs[1], batch * units_);
    for (int64_t unit = 0; unit < units_; ++unit) {
      int64_t sum = inputs.size() > 3 ? *memory.at<int32_t>(inputs[3], unit) : 0;
      for (int64_t i = unit * taps_; i < (unit + 1) * taps_; ++i) sum += weights[i] * history[i];
      y[unit] = std::clamp<int64_t>(int64_t{rescale(sum, to_y_)} + zero_point_, 0, UINT8_MAX);
    }
  }

  Multiplier to_state_;
  Multiplier to_y_;
  int32_t zero_point_;
};

Status check(const Graph& graph, const Node& node) {
  constexpr int kMatrices[] = {kSvdfFeatureWeights};
  const Tensor& x = graph.input_of(node, kSvdfX);
  if (x.type != DType::kInt8) return check_float_operands(graph, node, kMatrices);
  const Tensor& features = graph.input_of(node, kSvdfFeatureWeights);
  const TensorId bias = bias_of(graph, node);
  if ((bias != kNoTensor && graph.tensors[bias].type != DType::kInt32) ||
      sums_may_wrap(x, features, features.shape.back(), nullptr)) {
    return unsupported("there is no tuned SVDF with sums beyond 32 bits");
  }
  return check_sequence(graph, node);
}

void lower(Builder& builder, const Node& node) {
  if (builder.graph().input_of(node, kSvdfX).type == DType::kInt8) {
    builder.add(std::make_unique<IntegerSvdfLayer>(builder, node));
  } else {
    builder.add(std::make_unique<FloatSvdfLayer>(builder, node));
  }
}

constexpr Lowering kLowerings[] = {{Op::kSvdf, check, lower}};

}  // namespace

std::span<const Lowering> svdf_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
