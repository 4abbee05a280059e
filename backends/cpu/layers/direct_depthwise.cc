// SPDX-License-Identifier: Apache-2.0

// Depthwise layers that read their input in place: float32, and 8 bits by widening multiplication.
#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/layers/depthwise.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

template <typename Row>
Row row_geometry(const ConvolutionShape& shape) {
  const WindowAxis& across = shape.window.x;
  return {.row_stride = int64_t{shape.window.y.dilation} * shape.x[2] * shape.x[3],
          .channels = shape.y[3],
          .input_width = shape.x[2],
          .output_width = shape.y[2],
          .taps = shape.width,
          .stride = across.stride,
          .dilation = across.dilation,
          .pad_before = across.pad_before};
}

// The second input holds the weights.
class DirectDepthwiseLayer : public DepthwiseLayer {
 protected:
  using DepthwiseLayer::DepthwiseLayer;

  template <typename Element, typename Weight, typename Sum, typename Kernel>
  void run_rows(const Memory& memory, Range range, DepthwiseRow<Element, Weight, Sum>& task,
                Kernel kernel) const {
    const WindowAxis& down = shape_.window.y;
    task.epilogue = epilogue_;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t top = row % shape_.y[1] * down.stride - down.pad_before;
      const int64_t first = top < 0 ? divide_up(-top, down.dilation) : 0;
      const int64_t end =
          std::min<int64_t>(shape_.height, divide_up(shape_.x[1] - top, down.dilation));
      const int64_t line = row / shape_.y[1] * shape_.x[1] + top + first * down.dilation;
      task.x = memory.at<Element>(inputs[0], line * input_row_size());
      task.weights = memory.at<Weight>(inputs[1], first * shape_.width * shape_.y[3]);
      task.rows = static_cast<int>(std::max<int64_t>(end - first, 0));
      task.y = memory.at<Element>(outputs[0], row * output_row_size());
      kernel(task);
    }
  }
};

class FloatDepthwiseLayer final : public DirectDepthwiseLayer {
 public:
  FloatDepthwiseLayer(Builder& builder, TensorId x, const Filter& filter,
                      const ConvolutionShape& shape, const FusedOutput& fused)
      : DirectDepthwiseLayer(builder.target().kernels_for(shape.y[3]), shape, fused) {
    const Magnitudes largest{builder.temporary(DType::kFloat32, {1})};
    inputs = {x,
              as_float32(builder, filter.weights, int64_t{shape.height} * shape.width * shape.y[3],
                         largest),
              as_float32(builder, filter.bias, shape.y[3]), largest.tensor};
  }

  void run(const Memory& memory, Range range) const override {
    auto task = row_geometry<FloatDepthwiseRow>(shape_);
    task.bias = memory.at<float>(inputs[2]);
    task.has_finite_weights = std::isfinite(*memory.at<float>(inputs[3]));
    run_rows(memory, range, task, kernels_.float_depthwise.row);
  }
};

// Packs the weights as int16 with their zero point subtracted, followed by the biases.
class WidenDepthwiseLayer final : public Layer {
 public:
  WidenDepthwiseLayer(Builder& builder, const Filter& filter, const ConvolutionShape& shape)
      : convert_(builder.kernels().convert),
        filter_(filter),
        count_(int64_t{shape.height} * shape.width * shape.y[3]),
        bias_bytes_(4 * int64_t{shape.y[3]}) {
    name = "pack weights";
    inputs = {filter.weights};
    if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    rows = 1;
    outputs = {builder.temporary_bytes(4 * bias_index() + bias_bytes_)};
    recipe = recipe_of("widened taps", filter.digest(), count_, bias_bytes_);
  }

  int64_t bias_index() const { return divide_up(count_, 2); }

  void run(const Memory& memory, Range /*range*/) const override {
    convert_.widen_bytes(memory.at<uint8_t>(inputs[0]), memory.at<int16_t>(outputs[0]), count_,
                         filter_.unsigned_mask(), filter_.unsigned_zero_point());
    auto* bias = memory.at<int32_t>(outputs[0], bias_index());
    std::memset(bias, 0, bias_bytes_);
    if (inputs.size() > 1) std::memcpy(bias, memory.at<std::byte>(inputs[1]), bias_bytes_);
  }

 private:
  const ConvertKernels& convert_;
  Filter filter_;
  int64_t count_;
  int64_t bias_bytes_;
};

class WideningDepthwiseLayer final : public DirectDepthwiseLayer {
 public:
  static DepthwiseRowKernel<WideningDepthwiseRow> kernel_for(const Kernels& kernels,
                                                             const ConvolutionShape& shape) {
    return kernels.integer_depthwise.widening_row_for(row_geometry<WideningDepthwiseRow>(shape));
  }

  WideningDepthwiseLayer(Builder& builder, TensorId x, const Filter& filter,
                         const ConvolutionShape& shape, const FusedOutput& fused)
      : DirectDepthwiseLayer(builder.kernels(), shape, fused),
        input_zero_point_(filter.input_zero_point),
        scales_(shape.y[3]) {
    for (size_t i = 0; i < scales_.size(); ++i) scales_[i] = filter.multiplier(i);
    auto widen = std::make_unique<WidenDepthwiseLayer>(builder, filter, shape);
    inputs = {x, widen->outputs[0]};
    bias_index_ = widen->bias_index();
    builder.add(std::move(widen));
  }

  void run(const Memory& memory, Range range) const override {
    auto task = row_geometry<WideningDepthwiseRow>(shape_);
    task.bias = memory.at<int32_t>(inputs[1], bias_index_);
    task.scales = scales_.data();
    task.input_zero_point = input_zero_point_;
    run_rows(memory, range, task, kernel_for(kernels_, shape_));
  }

 private:
  uint8_t input_zero_point_;
  std::vector<float> scales_;
  int64_t bias_index_;
};

}  // namespace

std::unique_ptr<Layer> direct_depthwise(Builder& builder, TensorId x, const Filter& filter,
                                        const ConvolutionShape& shape, const FusedOutput& fused) {
  if (!filter.is_quantized())
    return std::make_unique<FloatDepthwiseLayer>(builder, x, filter, shape, fused);
  if (WideningDepthwiseLayer::kernel_for(builder.kernels(), shape) == nullptr) return nullptr;
  return std::make_unique<WideningDepthwiseLayer>(builder, x, filter, shape, fused);
}

}  // namespace linnet::cpu
