// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/integer_gates.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <iterator>

#include "runtime/arithmetic/rescaling.h"
#include "runtime/graph/elements.h"

namespace linnet {
namespace {

template <int kIntegerBits>
int16_t tanh_with(int16_t x) {
  return gemmlowp::tanh(gemmlowp::FixedPoint<int16_t, kIntegerBits>::FromRaw(x)).raw();
}

}  // namespace

int16_t fixed_sigmoid(int16_t x) {
  return gemmlowp::logistic(gemmlowp::FixedPoint<int16_t, kGateIntegerBits>::FromRaw(x)).raw();
}

int16_t fixed_tanh(int16_t x, int integer_bits) {
  constexpr int16_t (*kByIntegerBits[])(int16_t) = {tanh_with<0>, tanh_with<1>, tanh_with<2>,
                                                    tanh_with<3>, tanh_with<4>, tanh_with<5>,
                                                    tanh_with<6>};
  // Beyond six integer bits tanh is flat, so saturating loses nothing.
  const int bits = std::min<int>(integer_bits, std::ssize(kByIntegerBits) - 1);
  return kByIntegerBits[bits](saturate_to_int16(x * (int64_t{1} << (integer_bits - bits))));
}

GateNormalization::GateNormalization(std::span<const int16_t> values, float weight_scale)
    : to_gate_(Multiplier::from(double{weight_scale} / kGateScale)) {
  const int64_t count = std::ssize(values);
  int64_t sum = 0;
  int64_t squares = 0;
  for (const int64_t value : values) {
    sum += value;
    squares += value * value;
  }
  mean_ = sum * kOne / count;
  int64_t variance = (squares * (kOne * kOne / count) - mean_ * mean_) / (kOne * kOne);
  if (variance < 1) variance = saturate(10000 * weight_scale, {1, INT32_MAX});
  inverse_deviation_ = inverse_square_root(static_cast<int32_t>(variance));
}

int16_t GateNormalization::operator()(int16_t value, int64_t weight, int64_t bias) const {
  const int64_t normal = multiply(static_cast<int32_t>(value * kOne - mean_), inverse_deviation_);
  const int64_t weighted = normal * weight + bias;
  return saturate_to_int16(
      rescale((weighted + (weighted > 0 ? kOne : -kOne) / 2) / kOne, to_gate_));
}

}  // namespace linnet
