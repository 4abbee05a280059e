// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/gemm_arithmetic.h"

#include <cmath>

#include "backends/reference/cell_arithmetic.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/arithmetic/layer_arithmetic.h"
#include "runtime/ops/dynamic_range.h"

namespace linnet::reference {

constexpr size_t kBias = 2;

GemmArithmetic::GemmArithmetic(Call& call, const View& x, Activation activation, int64_t parts)
    : weights_(call.input(1)),
      y_(call.output()),
      has_float_weights_(is_float(weights_.type())),
      real_range_(activation_range(activation)) {
  if (has_float_weights_) {
    real_weights_ = call.reals(weights_);
  } else {
    integer_weights_ = call.centred_integers(weights_);
  }
  if (is_float(x.type())) {
    real_x_ = call.reals(x);
    real_bias_ = call.has_input(kBias) ? call.reals(call.input(kBias))
                                       : call.scratch<float>(y_.shape().back());
    if (!has_float_weights_) quantize_x(call, parts);
  } else {
    integer_x_ = call.centred_integers(x);
    if (y_.type() != DType::kInt32) prepare_requantization(call, x.tensor(), activation);
  }
}

void GemmArithmetic::quantize_x(Call& call, int64_t parts) {
  const int64_t length = std::ssize(real_x_) / parts;
  const std::span<int8_t> stored = call.scratch<int8_t>(length);
  const std::span<int32_t> centred = call.scratch<int32_t>(std::ssize(real_x_));
  part_scales_ = call.scratch<float>(parts);
  bool has_non_finite = false;
  for (int64_t part = 0; part < parts; ++part) {
    const DynamicEncoding encoding = quantize_dynamically(
        real_x_.subspan(part * length, length), has_asymmetric_inputs(call.node()), stored.data());
    part_scales_[part] = encoding.scale;
    has_non_finite |= encoding.has_non_finite;
    for (int64_t i = 0; i < length; ++i) {
      centred[part * length + i] = stored[i] - encoding.zero_point;
    }
  }
  integer_x_ = centred;
  if (!has_non_finite) return;
  real_weights_ = call.reals(weights_);
  non_finite_x_ = call.scratch<float>(std::ssize(real_x_));
  std::ranges::transform(real_x_, non_finite_x_.begin(), [](float value) { return value * 0; });
}

void GemmArithmetic::prepare_requantization(Call& call, const Tensor& x, Activation activation) {
  const bool has_bias = call.has_input(kBias);
  const int32_t channels = y_.shape().back();
  has_wide_sums_ = has_wide_sums(x, has_bias ? &call.input(kBias).tensor() : nullptr);
  integer_range_ = activation_range(activation, y_.tensor());
  integer_bias_ = call.scratch<int64_t>(channels);
  multipliers_ = call.scratch<double>(channels);
  for (int32_t channel = 0; channel < channels; ++channel) {
    integer_bias_[channel] = integer_bias(call, kBias, channel);
    multipliers_[channel] =
        requantization_scale(call.op(), x, weights_.tensor(), y_.tensor(), channel);
  }
}

int64_t GemmArithmetic::requantize(int64_t sum, double multiplier) const {
  const Multiplier fixed_point = Multiplier::from(multiplier);
  // The multiplier underflows in fixed point, but a 64-bit sum may still give a nonzero result.
  if (fixed_point.mantissa == 0)
    return saturate(std::round(static_cast<double>(sum) * multiplier), range_of(DType::kInt32));
  return has_wide_sums_ ? multiply_wide(sum, fixed_point) : rescale(sum, fixed_point);
}

void GemmArithmetic::store_real(int64_t index, int32_t channel, double sum) const {
  y_.set_real(index,
              std::clamp<double>(sum + real_bias_[channel], real_range_.min, real_range_.max));
}

void GemmArithmetic::store(int64_t index, int32_t channel, int64_t /*part*/, double sum) const {
  if (has_float_weights_ || std::isnan(sum)) store_real(index, channel, sum);
}

void GemmArithmetic::store(int64_t index, int32_t channel, int64_t part, uint64_t sum) const {
  if (is_float(y_.type())) {
    const float scale = part_scales_[part] * weights_.tensor().quantization.scale_of(channel);
    store_real(index, channel, double{static_cast<float>(static_cast<int64_t>(sum)) * scale});
  } else if (y_.type() == DType::kInt32) {
    y_.set_integer(index, static_cast<int64_t>(sum));
  } else {
    const int64_t scaled =
        requantize(static_cast<int64_t>(sum) + integer_bias_[channel], multipliers_[channel]);
    y_.set_integer(index,
                   std::clamp(scaled + y_.zero_point(), integer_range_.min, integer_range_.max));
  }
}

}  // namespace linnet::reference
