// SPDX-License-Identifier: Apache-2.0

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <bit>
#include <cmath>

#include "backends/reference/fixed_point.h"
#include "backends/reference/kernel.h"
#include "runtime/arithmetic/integer_gates.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {
namespace {

// Calls visit(x, y) for each lane of the input, and stores the y that it fills in. A lane is the
// elements along the axes [first, last), at one index of the other axes. If T is a float, x and y
// are real numbers. Otherwise x has the stored values minus the zero point, and y takes stored
// values, which are clamped here.
template <typename T, typename Visit>
void for_each_lane(Call& call, int first, int last, const Visit& visit) {
  const View input = call.input(0);
  const View output = call.output();
  const Shape& shape = input.shape();
  const int64_t length = shape.product(first, last);
  const int64_t stride = shape.product(last, shape.rank());
  const IntegerRange range = range_of(output.type());
  const std::span<T> x = call.scratch<T>(length);
  const std::span<T> y = call.scratch<T>(length);
  for (int64_t lane = 0, lanes = input.size() / length; lane < lanes; ++lane) {
    const int64_t start = lane / stride * stride * length + lane % stride;
    for (int64_t i = 0; i < length; ++i) {
      if constexpr (std::is_integral_v<T>) {
        x[i] = static_cast<T>(input.integer(start + i * stride) - input.zero_point());
      } else {
        x[i] = input.real(start + i * stride);
      }
    }
    visit(std::span<const T>(x), y);
    for (int64_t i = 0; i < length; ++i) {
      if constexpr (std::is_integral_v<T>) {
        output.set_integer(start + i * stride, std::clamp<int64_t>(y[i], range.min, range.max));
      } else {
        output.set_real(start + i * stride, y[i]);
      }
    }
  }
}

template <typename T, typename Visit>
void for_each_lane(Call& call, int axis, const Visit& visit) {
  for_each_lane<T>(call, axis, axis + 1, visit);
}

template <typename T>
T largest(std::span<const T> values) {
  return *std::max_element(values.begin(), values.end());
}

template <typename Sum, typename T>
Sum sum_of_squares(std::span<const T> values) {
  Sum sum = 0;
  for (const T value : values) sum += value * value;
  return sum;
}

// TFLite's integer kernels each require one output scale and zero point, with a tolerance of 0.1%
// on the scale. Any other quantization is computed in floating point.
bool has_encoding(const View& view, double scale, int64_t zero_point) {
  return std::abs(view.scale() - scale) <= 0.001 * scale && view.zero_point() == zero_point;
}

Status real_softmax(Call& call) {
  const auto& attributes = call.get<Softmax>();
  for_each_lane<double>(call, attributes.axis, [&](std::span<const double> x, std::span<double> y) {
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] * attributes.beta;
    const double max = largest<double>(y);
    double sum = 0;
    for (const double value : y) sum += std::exp(value - max);
    for (double& value : y) {
      value = call.op() == Op::kSoftmax ? std::exp(value - max) / sum : value - max - std::log(sum);
    }
  });
  return {};
}

// Qn numbers have n integer bits, and 31 - n fraction bits.
int32_t exp_of_q5(int32_t x) {
  return gemmlowp::exp_on_negative_values(gemmlowp::FixedPoint<int32_t, 5>::FromRaw(x)).raw();
}

int32_t one_over_one_plus_q0(int32_t x) {
  return gemmlowp::one_over_one_plus_x_for_x_in_0_1(gemmlowp::FixedPoint<int32_t, 0>::FromRaw(x))
      .raw();
}

// Fixed-point exp(beta * (x - max)) for 8-bit inputs, where max is the largest value of the lane.
class Exponentials {
 public:
  static constexpr int32_t kTooLow = INT32_MIN;
  static constexpr int kSumFractionBits = 19;

  explicit Exponentials(const Call& call) {
    const double to_q5 = double{call.get<Softmax>().beta} * call.input(0).scale() * 0x1p26;
    to_q5_ = Multiplier::from(to_q5);
    are_defined_ = is_8_bit(call.input(0).type()) && to_q5 > 1;
  }

  bool are_defined() const { return are_defined_; }
  static int32_t of(int32_t argument) { return argument == kTooLow ? 0 : exp_of_q5(argument); }

  // Writes each exponential's argument as Q5, or kTooLow, and returns the sum of the exponentials.
  uint64_t sum(std::span<const int32_t> x, std::span<int32_t> arguments) const {
    const int32_t max = largest(x);
    const int32_t reach = (31 << 26) >> to_q5_.shift;
    uint64_t total = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      arguments[i] = max - x[i] <= reach ? multiply(x[i] - max, to_q5_) : kTooLow;
      total += rounding_shift_right(of(arguments[i]), 31 - kSumFractionBits);
    }
    return total;
  }

 private:
  Multiplier to_q5_;
  bool are_defined_;
};

void softmax_from_8_bits(Call& call, const Exponentials& exponentials, int output_bits) {
  const int32_t zero_point = call.output().zero_point();
  const auto lane = [&](std::span<const int32_t> x, std::span<int32_t> y) {
    // sum = (1 + fraction) * 2^exponent
    const uint64_t sum = exponentials.sum(x, y);
    const int headroom = std::countl_zero(sum);
    const int exponent = 63 - headroom - Exponentials::kSumFractionBits;
    const int32_t reciprocal =
        one_over_one_plus_q0(static_cast<int32_t>(sum << headroom << 1 >> 33));
    for (int32_t& value : y) {
      const int32_t share = rounding_doubling_high_product(reciprocal, Exponentials::of(value));
      value = zero_point + rounding_shift_right(share, exponent + 31 - output_bits);
    }
  };
  for_each_lane<int32_t>(call, call.get<Softmax>().axis, lane);
}

void softmax_from_16_bits(Call& call) {
  static const Int16Table exp([](double x) { return std::exp(x); }, -10, 0);
  static const Int16Table one_over_one_plus_x([](double x) { return 1 / (1 + x); }, 0, 1);
  const auto& attributes = call.get<Softmax>();
  const auto to_table = Multiplier::from(call.input(0).scale() * attributes.beta / (10.0 / 65535));
  const auto lane = [&](std::span<const int32_t> x, std::span<int32_t> y) {
    const int32_t max = largest(x);
    uint64_t sum = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      y[i] = exp(saturate_to_int16(int64_t{multiply(x[i] - max, to_table)} + INT16_MAX));
      sum += y[i];
    }
    // sum = (1 + fraction) * 2^exponent, and the table takes the fraction less a half.
    const int exponent = 63 - std::countl_zero(sum);
    const auto one_plus_fraction = static_cast<int64_t>(((sum << 17 >> exponent) + 1) / 2);
    const int64_t reciprocal =
        one_over_one_plus_x(saturate_to_int16(one_plus_fraction - (3 << 15)));
    for (int32_t& value : y) {
      value = static_cast<int32_t>(((value * reciprocal >> (exponent - 1)) + 1) / 2);
    }
  };
  for_each_lane<int32_t>(call, attributes.axis, lane);
}

Status softmax(Call& call) {
  const View x = call.input(0);
  const View y = call.output();
  const double beta = call.get<Softmax>().beta;
  const int bits = 8 * static_cast<int>(element_size(y.type()));
  const Exponentials exponentials(call);
  if (exponentials.are_defined() && bits <= 16 &&
      has_encoding(y, std::ldexp(1, -bits), range_of(y.type()).min)) {
    softmax_from_8_bits(call, exponentials, bits);
  } else if (x.type() == DType::kInt16 && y.type() == x.type() && beta > 0 &&
             has_encoding(y, 0x1p-15, 0)) {
    softmax_from_16_bits(call);
  } else {
    return real_softmax(call);
  }
  return {};
}

Status log_softmax(Call& call) {
  const View output = call.output();
  const Exponentials exponentials(call);
  if (!exponentials.are_defined() || !has_encoding(output, 0x1p-4, range_of(output.type()).max)) {
    return real_softmax(call);
  }
  const auto lane = [&](std::span<const int32_t> x, std::span<int32_t> y) {
    const auto sum = static_cast<double>(exponentials.sum(x, y));
    const double log_of_sum = std::log(std::ldexp(sum, -Exponentials::kSumFractionBits));
    for (int32_t& value : y) {
      value = output.zero_point() +
              static_cast<int32_t>(std::round((value * 0x1p-26 - log_of_sum) * 16));
    }
  };
  for_each_lane<int32_t>(call, call.get<Softmax>().axis, lane);
  return {};
}

Status l2_normalization(Call& call) {
  const int axis = call.get<Axis>().axis;
  const View output = call.output();
  const bool is_signed = output.type() == DType::kInt8;
  // Longer lanes could overflow the 32 bits of TFLite's sum.
  const bool sum_fits = output.shape()[axis] <= INT32_MAX / (UINT8_MAX * UINT8_MAX);
  if (is_8_bit(output.type()) && sum_fits && has_encoding(output, 0x1p-7, is_signed ? 0 : 128)) {
    for_each_lane<int32_t>(call, axis, [&](std::span<const int32_t> x, std::span<int32_t> y) {
      // The two types apply the output's scale at different steps, and so round differently.
      Multiplier scale = inverse_square_root(sum_of_squares<int32_t>(x));
      if (is_signed) scale.shift += 7;
      for (size_t i = 0; i < x.size(); ++i) {
        y[i] = output.zero_point() + multiply(is_signed ? x[i] : x[i] * 128, scale);
      }
    });
    return {};
  }
  for_each_lane<double>(call, axis, [](std::span<const double> x, std::span<double> y) {
    constexpr double kSmallestNorm = 1e-6;
    const double norm = std::max(std::sqrt(sum_of_squares<double>(x)), kSmallestNorm);
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] / norm;
  });
  return {};
}

Status local_response_normalization(Call& call) {
  const auto& attributes = call.get<LocalResponse>();
  const auto radius = static_cast<size_t>(attributes.radius);
  for_each_lane<double>(call, attributes.axis, [&](std::span<const double> x, std::span<double> y) {
    for (size_t i = 0; i < x.size(); ++i) {
      const size_t first = i - std::min(i, radius);
      const size_t last = std::min(i + radius + 1, x.size());
      const auto sum = sum_of_squares<double>(x.subspan(first, last - first));
      y[i] = x[i] * std::pow(attributes.bias + attributes.alpha * sum, -attributes.beta);
    }
  });
  return {};
}

Status instance_normalization(Call& call) {
  const auto& attributes = call.get<InstanceNormalization>();
  for_each_lane<double>(call, 1, 3, [&](std::span<const double> x, std::span<double> y) {
    const auto count = static_cast<double>(x.size());
    double sum = 0;
    for (const double value : x) sum += value;
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] - sum / count;
    const double deviation =
        std::sqrt(sum_of_squares<double, double>(y) / count + attributes.epsilon);
    for (double& value : y) value = value * attributes.gamma / deviation + attributes.beta;
  });
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kInstanceNormalization, instance_normalization},
    {Op::kL2Normalization, l2_normalization},
    {Op::kLocalResponseNormalization, local_response_normalization},
    {Op::kLogSoftmax, log_softmax},
    {Op::kSoftmax, softmax},
};

}  // namespace

std::span<const Kernel> normalization_kernels() { return kKernels; }

}  // namespace linnet::reference
