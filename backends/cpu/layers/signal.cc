#include "backends/cpu/kernels/signal.h"

#include <cmath>
#include <numbers>

#include "backends/cpu/layers/copy.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

class RealFftLayer final : public Layer {
 public:
  RealFftLayer(const Builder& builder, const Node& node)
      : kernels_(builder.kernels()),
        width_(builder.graph().input_of(node, 0).shape.back()),
        length_(static_cast<int>(integer_values(builder.graph().input_of(node, 1))[1])),
        reversed_(length_ / 2) {
    name = "fft";
    inputs = {node.inputs[0]};
    outputs = node.outputs;
    rows = builder.graph().input_of(node, 0).shape.elements() / width_;
    row_multiple = kernels_.lanes;
    ns = static_cast<double>(divide_up(rows, kernels_.lanes)) * length_ * std::log2(length_);
    scratch_bytes = sizeof(float) * kernels_.lanes * (2 * length_ + 2);
    for (int k = 0; k <= length_ / 2; ++k) {
      const double angle = -2 * std::numbers::pi * k / length_;
      twiddles_.insert(twiddles_.end(),
                       {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
    for (int i = 1; i < length_ / 2; ++i)
      reversed_[i] = reversed_[i / 2] / 2 + i % 2 * (length_ / 4);
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; row += kernels_.lanes) {
      kernels_.signal.real_fft(
          {memory.at<float>(inputs[0], row * width_),
           static_cast<int>(std::min<int64_t>(kernels_.lanes, range.end - row)), width_, length_,
           twiddles_.data(), reversed_.data(), memory.at<float>(outputs[0], row * (length_ + 2)),
           memory.scratch()});
    }
  }

 private:
  const Kernels& kernels_;
  int width_;
  int length_;
  std::vector<float> twiddles_;
  std::vector<int32_t> reversed_;
};

class ComplexAbsLayer final : public Layer {
 public:
  ComplexAbsLayer(const Builder& builder, const Node& node) : kernels_(builder.kernels().signal) {
    name = "complex abs";
    inputs = node.inputs;
    outputs = node.outputs;
    rows = builder.graph().output_of(node).shape.elements();
    row_multiple = builder.kernels().lanes;
    ns = static_cast<double>(rows) / 3;
  }

  void run(const Memory& memory, Range range) const override {
    kernels_.complex_abs(memory.at<float>(inputs[0], 2 * range.begin),
                         memory.at<float>(outputs[0], range.begin), range.size());
  }

 private:
  const SignalKernels& kernels_;
};

Status check_fft(const Graph& graph, const Node& node) {
  constexpr int64_t kLongest = 1 << 14;
  const Tensor& x = graph.input_of(node, 0);
  if (x.type != DType::kFloat32) return unsupported("there is no tuned FFT for ", x.type);
  if (!is_resolved(graph, node)) return {};
  const std::vector<int64_t> lengths = integer_values(graph.input_of(node, 1));
  if (lengths.size() != 2 || x.shape.rank() < 2 || x.shape.elements() == 0 ||
      x.shape[x.shape.rank() - 2] != 1 || lengths[0] != 1 || lengths[1] < 2 ||
      lengths[1] > kLongest) {
    return unsupported("only one-dimensional FFTs of 2 to ", kLongest, " points are tuned");
  }
  return {};
}

Status check_float32_result(const Graph& graph, const Node& node) {
  const DType type = graph.output_of(node).type;
  return type == DType::kFloat32 ? Status() : unsupported("there is no tuned kernel for ", type);
}

void lower_part(Builder& builder, const Node& node) {
  add_copy(builder, node.inputs[0], node.outputs[0], sizeof(float),
           {{.from_offset = node.op == Op::kImag ? 1 : 0,
             .axes = {{builder.graph().output_of(node).shape.elements(), 2, 1}}}});
}

template <typename Kind>
void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<Kind>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kRfft2d, check_fft, lower<RealFftLayer>},
    {Op::kComplexAbs, check_float32_result, lower<ComplexAbsLayer>},
    {Op::kImag, check_float32_result, lower_part},
    {Op::kReal, check_float32_result, lower_part},
};

}  // namespace

std::span<const Lowering> signal_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
