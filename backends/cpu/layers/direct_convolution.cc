#include "backends/cpu/layers/direct_convolution.h"

#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/reduce.h"

namespace linnet::cpu {

DirectConvolution::DirectConvolution(const Builder& builder, TensorId x, const Filter& filter,
                                     const ConvolutionShape& shape, const Destination& destination)
    : kernels_(builder.kernels()),
      x_(x),
      weights_(filter.weights),
      magnitudes_(filter.magnitudes.tensor),
      bias_(filter.bias),
      has_half_weights_(filter.encoding.type == DType::kFloat16),
      has_half_bias_(bias_ != kNoTensor && builder.tensor(bias_).type == DType::kFloat16),
      shape_(shape),
      destination_(destination) {}

void DirectConvolution::attach(Layer& layer) const {
  layer.inputs.insert(layer.inputs.end(), {weights_, magnitudes_});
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
    const float next = kernels_.reduce.largest_magnitude(memory.at<float>(x_, input), count);
    if (next > largest || std::isnan(next)) largest = next;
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
  const float* x = memory.at<float>(x_, input);
  if (!has_half_weights_) return kernels_.reduce.dot(x, memory.at<float>(weights_, weight), count);
  constexpr int64_t kChunk = 256;
  float widened[kChunk];
  float sum = 0;
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t length = std::min(kChunk, count - done);
    kernels_.convert.widen_halves(memory.at<uint16_t>(weights_, weight + done), widened, length);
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
    y += dot(memory, input, weight, count);
  });
  if (channel < destination_.residual_channels) {
    y += *memory.at<float>(destination_.residual, pixel * destination_.residual_channels + channel);
  }
  y = std::clamp(y, destination_.finish.min, destination_.finish.max);
  if (destination_.finish.hard_swish) y *= std::clamp(y / 6 + 0.5F, 0.F, 1.F);
  if (destination_.slopes != kNoTensor && y < 0)
    y *= *memory.at<float>(destination_.slopes, channel);
  *memory.at<float>(destination_.y, pixel * shape_.y[3] + channel) = y;
}

}  // namespace linnet::cpu
