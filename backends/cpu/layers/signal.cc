// SPDX-License-Identifier: Apache-2.0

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

// The base of both FFT layers: the twiddles and bit reversals for a real FFT of `length`.
class FftLayer : public Layer {
 protected:
  FftLayer(const Builder& builder, TensorId x, TensorId y, int length)
      : kernels_(builder.kernels()), reversed_(length / 2) {
    name = "fft";
    inputs = {x};
    outputs = {y};
    const auto elements = static_cast<double>(builder.tensor(y).shape.elements());
    ns = 2 * elements * std::log2(length) / kernels_.lanes;
    scratch_bytes = sizeof(float) * kernels_.lanes * (2 * length + 2);
    for (int k = 0; k <= length / 2; ++k) {
      const double angle = -2 * std::numbers::pi * k / length;
      twiddles_.insert(twiddles_.end(),
                       {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
    for (int i = 1; i < length / 2; ++i) reversed_[i] = reversed_[i / 2] / 2 + i % 2 * (length / 4);
  }

  const Kernels& kernels_;
  std::vector<float> twiddles_;
  std::vector<int32_t> reversed_;
};

class RealFftLayer final : public FftLayer {
 public:
  RealFftLayer(const Builder& builder, TensorId x, TensorId y, int length)
      : FftLayer(builder, x, y, length), width_(builder.tensor(x).shape.back()), length_(length) {
    rows = builder.tensor(x).shape.elements() / width_;
    row_multiple = kernels_.lanes;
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
  int width_;
  int length_;
};

int height_of(const Shape& shape) { return shape[std::max(shape.rank() - 2, 0)]; }

// A row is a vector of one matrix's columns.
class ColumnFftLayer final : public FftLayer {
 public:
  ColumnFftLayer(const Builder& builder, TensorId x, TensorId y)
      : FftLayer(builder, x, y, 2 * height_of(builder.tensor(y).shape)),
        height_(height_of(builder.tensor(x).shape)),
        length_(height_of(builder.tensor(y).shape)),
        bins_(builder.tensor(y).shape.back()),
        vectors_(divide_up(bins_, kernels_.lanes)) {
    rows = builder.tensor(y).shape.elements() / length_ / bins_ * vectors_;
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t matrix = row / vectors_;
      const int64_t first = row % vectors_ * kernels_.lanes;
      kernels_.signal.column_fft(
          {memory.at<float>(inputs[0], 2 * (matrix * height_ * bins_ + first)),
           static_cast<int>(std::min<int64_t>(kernels_.lanes, bins_ - first)), height_, length_,
           2 * bins_, twiddles_.data(), reversed_.data(),
           memory.at<float>(outputs[0], 2 * (matrix * length_ * bins_ + first)), memory.scratch()});
    }
  }

 private:
  int height_;
  int length_;
  int64_t bins_;
  int64_t vectors_;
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
  if (x.shape.elements() == 0 || lengths[1] < 2 || std::max(lengths[0], lengths[1]) > kLongest) {
    return unsupported("only FFTs of 2 to ", kLongest, " points are tuned");
  }
  if (x.shape.elements() / x.shape.back() > kMaxElements / 2 / lengths[1]) {
    return unsupported("the spectra of the rows would be too large");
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

void lower_fft(Builder& builder, const Node& node) {
  Shape shape = builder.graph().input_of(node, 0).shape;
  const Shape& y = builder.graph().output_of(node).shape;
  const auto length = static_cast<int>(integer_values(builder.graph().input_of(node, 1))[1]);
  const bool has_columns = height_of(shape) != 1 || height_of(y) != 1;
  shape[shape.rank() - 1] = y.back();
  const TensorId spectra =
      has_columns ? builder.temporary(DType::kComplex64, shape) : node.outputs[0];
  builder.add(std::make_unique<RealFftLayer>(builder, node.inputs[0], spectra, length));
  if (has_columns) builder.add(std::make_unique<ColumnFftLayer>(builder, spectra, node.outputs[0]));
}

void lower_complex_abs(Builder& builder, const Node& node) {
  builder.add(std::make_unique<ComplexAbsLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kRfft2d, check_fft, lower_fft},
    {Op::kComplexAbs, check_float32_result, lower_complex_abs},
    {Op::kImag, check_float32_result, lower_part},
    {Op::kReal, check_float32_result, lower_part},
};

}  // namespace

std::span<const Lowering> signal_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
