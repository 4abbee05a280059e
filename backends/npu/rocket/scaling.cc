// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/scaling.h"

#include <cmath>

namespace linnet::rocket {
namespace {

// In output LSBs. The NPU's rounding and the reference's two roundings add less than 1.5 to it.
constexpr double kLargestError = 0.5;
constexpr int32_t kLargestShift = 47;
constexpr int32_t kUsualFactorShift = 14;
// With per-channel factors the gain needs few bits, and a short gain lets a LUT be fused into the
// task.
constexpr int kCoarseGainBits = 8;
constexpr int32_t kLargestTableShift = 22;
// Keeps a multiply's intermediate result finer than an output LSB, as the upper clamp needs.
constexpr Gain kProductGain{1 << 14, 6};

double value_of(const Gain& gain) { return std::ldexp(gain.mantissa, -gain.shift); }

double largest_of(const std::vector<double>& values) {
  return *std::max_element(values.begin(), values.end());
}

Result<Gain> gain_of(double multiplier) {
  int exponent = 0;
  const double fraction = std::frexp(multiplier, &exponent);
  if (!std::isnormal(multiplier) || exponent > 14 || exponent < 15 - kLargestShift) {
    return unsupported("the multiplier ", multiplier, " is beyond the NPU's range");
  }
  const auto mantissa = static_cast<int32_t>(std::lround(std::ldexp(fraction, 15)));
  return std::abs(mantissa) < 1 << 15 ? Gain{mantissa, 15 - exponent}
                                      : Gain{mantissa / 2, 14 - exponent};
}

Result<OutputScaling> scale_output(double multiplier, const OutputRange& range) {
  OutputScaling output;
  LINNET_ASSIGN(output.gain, gain_of(multiplier));
  if (range.highest < INT8_MAX) {
    const double ceiling = std::round((range.highest - range.zero) / value_of(output.gain));
    output.ceiling = static_cast<int32_t>(std::min<double>(ceiling, INT32_MAX));
  }
  return output;
}

// The range of a kernel's accumulator, for inputs with their zero point subtracted, and the sum of
// its weights.
struct SumBounds {
  double lowest;
  double highest;
  double weight_total;
};

SumBounds bounds_of(const std::vector<int16_t>& kernel, int32_t input_zero) {
  int64_t positive = 0;
  int64_t negative = 0;
  for (const int16_t weight : kernel) {
    positive += std::max<int16_t>(weight, 0);
    negative += std::min<int16_t>(weight, 0);
  }
  const double low = INT8_MIN - input_zero;
  const double high = INT8_MAX - input_zero;
  return {positive * low + negative * high, positive * high + negative * low,
          static_cast<double>(positive + negative)};
}

// The scaling that all channels share, for multipliers up to `largest`. The addends and factors
// stay empty.
Result<ConvolutionScaling> scale_shared(double largest, bool has_factors,
                                        const OutputRange& range) {
  ConvolutionScaling scaling;
  double gain = largest;
  if (has_factors) {
    // accumulator * factor is rounded to an integer, whose unit must be a small part of an output
    // LSB.
    scaling.factor_shift = kUsualFactorShift;
    gain = std::ldexp(gain, kUsualFactorShift) / INT16_MAX;
    for (; gain > 1.0 / 16 && scaling.factor_shift > 0; --scaling.factor_shift) gain /= 2;
    if (gain > 1.0 / 16) return unsupported("the multiplier ", largest, " is too large");
    int exponent = 0;
    const double fraction = std::frexp(gain, &exponent);
    gain = std::ldexp(std::ceil(std::ldexp(fraction, kCoarseGainBits)), exponent - kCoarseGainBits);
  }
  LINNET_ASSIGN(scaling.output, scale_output(gain, range));
  return scaling;
}

// Appends a channel's addend, and its factor if it has one. Refuses the channel if its error could
// exceed kLargestError, or its accumulator could overflow.
Status scale_channel(const ConvolutionStep& step, int32_t channel, double wanted, bool has_factor,
                     ConvolutionScaling& scaling) {
  const double gain = value_of(scaling.output.gain);
  double factor = 1;
  if (has_factor) {
    const double exact = std::ldexp(wanted / gain, scaling.factor_shift);
    scaling.factors.push_back(wanted > 0 ? std::lround(std::clamp<double>(exact, 1, INT16_MAX))
                                         : 0);
    factor = std::ldexp(scaling.factors.back(), -scaling.factor_shift);
  }
  int32_t& addend = scaling.addends.emplace_back();
  if (wanted == 0) return {};

  std::vector<int16_t> kernel;
  step.read_kernel(channel, kernel);
  const SumBounds sums = bounds_of(kernel, step.input_zero);
  const double bias = step.filter != nullptr ? step.filter->bias(channel) : 0;
  // Only sums that occur and do not saturate matter.
  const auto sum_for = [&](int32_t output) {
    return std::clamp((output - step.range.zero) / wanted - bias, sums.lowest, sums.highest);
  };
  const double low = sum_for(step.range.lowest());
  const double high = sum_for(step.range.highest);
  // A small factor is imprecise. Adjusting the bias cancels its error at one accumulator value, so
  // choose the likeliest.
  const double anchor = std::clamp(0.0, low, high);
  const double adjusted =
      has_factor ? std::round((anchor + bias) * wanted / (factor * gain) - anchor) : bias;
  for (const double sum : {low, high}) {
    const double actual =
        std::clamp<double>((sum + adjusted) * factor, INT32_MIN, INT32_MAX) * gain;
    const double exact = (sum + bias) * wanted;
    const bool both_saturate = std::abs(exact) > 256 && actual / exact * std::abs(exact) > 256;
    if (!both_saturate && std::abs(actual - exact) > kLargestError) {
      return unsupported("a multiplier of 16 bits is too coarse for channel ", channel);
    }
  }
  const double total = adjusted - step.input_zero * sums.weight_total;
  if (std::max({std::abs(total), adjusted + sums.highest, -adjusted - sums.lowest}) > INT32_MAX) {
    return unsupported("a sum could overflow 32 bits");
  }
  addend = static_cast<int32_t>(total);
  return {};
}

Result<Gain> table_gain_of(const Gain& gain) {
  const int dropped = std::clamp(gain.shift - kLargestTableShift, 0, 15);
  if (gain.mantissa % (1 << dropped) != 0) return unsupported("the gain is too fine for a table");
  return Gain{gain.mantissa >> dropped, gain.shift - dropped};
}

Result<OperandScaling> scale_product(const Operand& operand) {
  const double unit = operand.multiplier / value_of(kProductGain);
  if (unit > 1) return unsupported("the multiplier ", operand.multiplier, " is too large");
  LINNET_ASSIGN(const OutputScaling output, scale_output(unit, operand.range));
  return OperandScaling{kProductGain, output};
}

// Scales a fused residual add. The convolution's result is not rounded, so it is up to half an LSB
// from the unfused result. With all other errors, that must stay under one output LSB.
Status scale_fused_sum(const ConvolutionStep& step, Channels channels,
                       ConvolutionScaling& scaling) {
  const Operand& operand = *step.operand;
  const double unit = value_of(scaling.output.gain);
  const double ratio = *operand.ratio;
  const double rounding = (1 + largest_of(step.multipliers)) / 2 + 2 * unit;
  const double error = operand.multiplier * (rounding + (1 + 2 * std::abs(ratio)) * 255 * 0x1p-15);
  if (error > 0.9 || unit < 0x1p-20) return unsupported("the sum would be too far off");
  OperandScaling& sum = scaling.operand;
  LINNET_ASSIGN(sum.gain, gain_of(ratio / unit));
  LINNET_ASSIGN(sum.output, scale_output(unit * operand.multiplier, operand.range));
  sum.lift = std::lround((step.range.zero - step.range.lowest()) / unit);
  sum.lifted_ceiling = sum.lift + std::lround((step.range.highest - step.range.zero) / unit);
  // A kernel that fits the CBUF sums to less than this.
  constexpr double kLargestSum = 0x1p29;
  for (int32_t c = 0; c < channels.count; ++c) {
    const double factor =
        scaling.factors.empty() ? 1 : std::ldexp(scaling.factors[c], -scaling.factor_shift);
    const double addend =
        factor > 0 ? scaling.addends[c] + std::round(sum.lift / factor) : INFINITY;
    if (std::abs(addend) + kLargestSum > INT32_MAX) return unsupported("a sum could overflow");
    scaling.addends[c] = static_cast<int32_t>(addend);
  }
  return {};
}

}  // namespace

// A multiplier above 1 skips output values, so the upper clamp needs finer units than the
// accumulator's.
bool needs_factors(const ConvolutionStep& step) {
  const auto [least, most] = std::minmax_element(step.multipliers.begin(), step.multipliers.end());
  return *least != *most || (*most > 1 && step.range.highest < INT8_MAX);
}

Result<std::vector<std::vector<double>>> split_multipliers(const ConvolutionStep& step) {
  // Even over all 256 outputs, a factor of 256 or more is off by no more than half an LSB.
  constexpr double kSafeRatio = 127;
  std::vector<std::vector<double>> passes;
  std::vector<double> left = step.multipliers;
  do {
    const double largest = largest_of(left);
    LINNET_ASSIGN(ConvolutionScaling scaling, scale_shared(largest, true, step.range));
    std::vector<double>& pass = passes.emplace_back(left.size());
    for (int32_t c = 0; c < std::ssize(left); ++c) {
      if (left[c] * kSafeRatio >= largest || scale_channel(step, c, left[c], true, scaling).ok()) {
        std::swap(pass[c], left[c]);
      }
    }
  } while (largest_of(left) > 0);
  return passes;
}

Result<ConvolutionScaling> scale(const ConvolutionStep& step, Channels channels, int32_t coverage) {
  const bool has_factors = needs_factors(step);
  LINNET_ASSIGN(ConvolutionScaling scaling,
                scale_shared(largest_of(step.multipliers) / coverage, has_factors, step.range));
  for (int32_t c = channels.first; c < channels.first + channels.count; ++c) {
    LINNET_TRY(scale_channel(step, c, step.multiplier(c) / coverage, has_factors, scaling));
  }
  if (step.table) {
    LINNET_ASSIGN(scaling.table_gain, table_gain_of(scaling.output.gain));
  } else if (step.operand && step.operand->ratio) {
    LINNET_TRY(scale_fused_sum(step, channels, scaling));
  } else if (step.operand) {
    LINNET_ASSIGN(scaling.operand, scale_product(*step.operand));
  }
  return scaling;
}

Result<Table> product_table(const Table& first, int32_t first_zero, const Table& second,
                            const Operand& operand) {
  LINNET_ASSIGN(const OperandScaling scaling, scale_product(operand));
  const double gain = value_of(scaling.gain) * value_of(scaling.output.gain);
  const OutputRange& range = operand.range;
  return Table::of([&](int32_t x) {
    const double lsbs = std::nearbyint((first(x) - first_zero) * (second(x) - operand.zero) * gain);
    return std::clamp<double>(lsbs + range.zero, range.lowest(), range.highest);
  });
}

Result<ElementwiseScaling> scale(const ElementwiseStep& step) {
  ElementwiseScaling scaling;
  const double ratio = std::clamp(step.ratio, 0x1p-20 - 1, 1 - 0x1p-20);
  LINNET_ASSIGN(scaling.second, gain_of(ratio * kFirstOperandGain));
  const double unit = step.multiplier / kFirstOperandGain;
  LINNET_ASSIGN(scaling.output, scale_output(unit, step.range));
  const double gain_error = std::abs(value_of(scaling.second) - step.ratio * kFirstOperandGain);
  if ((255 * gain_error + 1) * unit > kLargestError) {
    return unsupported("the output's scale is too fine beside the inputs' for 16-bit multipliers");
  }
  return scaling;
}

}  // namespace linnet::rocket
