// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/direct_convolution.h"

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/reduce.h"

namespace linnet::cpu {

DirectConvolution::DirectConvolution(Builder& builder, TensorId x, const Filter& filter,
                                     const ConvolutionShape& shape, const FusedOutput& fused)
    : kernels_(builder.kernels()),
      x_(x),
      weights_(builder.lazily(filter.weights)),
      magnitudes_(filter.magnitudes.tensor),
      bias_(filter.bias),
      is_filler_(filter.is_filler),
      has_half_weights_(filter.encoding.type == DType::kFloat16),
      has_half_bias_(bias_ != kNoTensor && builder.tensor(bias_).type == DType::kFloat16),
      shape_(shape),
      fused_(fused) {}

void DirectConvolution::attach(Layer& layer) const {
  layer.inputs.insert(layer.inputs.end(), {weights_.id, magnitudes_});
  if (bias_ != kNoTensor) layer.inputs.push_back(bias_);
}

const float* DirectConvolution::largest_weight_per_channel(const Memory& memory) const {
  return memory.at<float>(magnitudes_);
}

float DirectConvolution::largest_weight(const Memory& memory) const {
  return kernels_.reduce.largest_magnitude(largest_weight_per_channel(memory), shape_.y[3]);
}

float DirectConvolution::largest_input(const Memory& memory, int64_t pixel) const {
  float largest = 0;
  for_each_run(shape_, pixel, 0, [&](int64_t input, int64_t /*weight*/, int64_t count) {
    largest =
        max_or_nan(largest, kernels_.reduce.largest_magnitude(memory.at<float>(x_, input), count));
  });
  return largest;
}

bool DirectConvolution::reads_padding(int64_t pixel) const {
  int64_t taps = 0;
  for_each_run(shape_, pixel, 0, [&](auto... /*run*/) { ++taps; });
  return taps < int64_t{shape_.height} * shape_.width;
}

float DirectConvolution::dot(const Memory& memory, int64_t input, int64_t weight,
                             int64_t count) const {
  const size_t weight_bytes = has_half_weights_ ? 2 : 4;
  if (!weights_.load(weight * weight_bytes, count * weight_bytes).ok()) return 0;
  const float* x = memory.at<float>(x_, input);
  if (!has_half_weights_)
    return kernels_.reduce.dot(x, memory.at<float>(weights_.id, weight), count);
  constexpr int64_t kChunk = 256;
  float widened[kChunk];
  float sum = 0;
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t length = std::min(kChunk, count - done);
    kernels_.convert.widen_halves(memory.at<uint16_t>(weights_.id, weight + done), widened, length);
    sum += kernels_.reduce.dot(x + done, widened, length);
  }
  return sum;
}

void DirectConvolution::recompute(const Memory& memory, int64_t pixel, int64_t channel) const {
  float y = 0;
  if (has_half_bias_) {
    kernels_.convert.widen_halves(memory.at<uint16_t>(bias_, channel), &y, 1);
  } else if (bias_ != kNoTensor) {
    y = *memory.at<float>(bias_, channel);
  }
  for_each_run(shape_, pixel, channel, [&](int64_t input, int64_t weight, int64_t count) {
    if (!is_filler_ || !is_filler_(weight)) y += dot(memory, input, weight, count);
  });
  if (channel < fused_.residual_channels) {
    y += *memory.at<float>(fused_.residual, pixel * fused_.residual_channels + channel);
  }
  y = std::clamp(y, fused_.epilogue.min, fused_.epilogue.max);
  if (fused_.epilogue.hard_swish) y *= std::clamp(y / 6 + 0.5F, 0.F, 1.F);
  if (fused_.slopes != kNoTensor && y < 0) y *= *memory.at<float>(fused_.slopes, channel);
  if (fused_.activation == SmoothActivation::kSilu) y /= 1 + std::exp(-y);
  *memory.at<float>(fused_.y, pixel * shape_.y[3] + channel) = y;
}

void DirectConvolution::recompute_false_nans(const Memory& memory, Range pixels,
                                             Range columns) const {
  if (pixels.size() == 0 || (!is_filler_ && std::isfinite(largest_weight(memory)))) return;
  const int64_t channels = shape_.y[3];
  const float* y = memory.at<float>(fused_.y, pixels.begin * channels);
  // Other columns may be another thread's.
  if (columns.size() == channels &&
      !std::isnan(kernels_.reduce.largest_magnitude(y, pixels.size() * channels))) {
    return;
  }
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel, y += channels) {
    if (!is_filler_ && !reads_padding(pixel)) continue;
    for (int64_t first = 0; first < channels; first += channels / shape_.groups) {
      for (int64_t channel = first + columns.begin; channel < first + columns.end; ++channel) {
        if (std::isnan(y[channel])) recompute(memory, pixel, channel);
      }
    }
  }
}

}  // namespace linnet::cpu
