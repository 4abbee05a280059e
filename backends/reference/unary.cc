// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/unary.h"

#include <numbers>

#include "backends/reference/addressing.h"
#include "backends/reference/arithmetic.h"
#include "runtime/arithmetic/rescaling.h"

namespace linnet::reference {
namespace {

double gelu(double x, bool approximate) {
  if (!approximate) return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double real_function(const Call& call, double x) {
  switch (call.op()) {
    case Op::kAbs:
      return std::abs(x);
    case Op::kCeil:
      return std::ceil(x);
    case Op::kCos:
      return std::cos(x);
    case Op::kElu:
      return x < 0 ? call.get<Alpha>().alpha * std::expm1(x) : x;
    case Op::kExp:
      return std::exp(x);
    case Op::kFloor:
      return std::floor(x);
    case Op::kGelu:
      return gelu(x, call.get<Gelu>().approximate);
    case Op::kHardSwish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case Op::kLeakyRelu:
      return x < 0 ? call.get<Alpha>().alpha * x : x;
    case Op::kLog:
      return std::log(x);
    case Op::kLogicalNot:
      return x == 0 ? 1 : 0;
    case Op::kLogistic:
      return 1 / (1 + std::exp(-x));
    case Op::kNeg:
      return -x;
    case Op::kRelu:
      return std::max(x, 0.0);
    case Op::kRelu0To1:
      return std::clamp(x, 0.0, 1.0);
    case Op::kRelu1:
      return std::clamp(x, -1.0, 1.0);
    case Op::kRelu6:
      return std::clamp(x, 0.0, 6.0);
    case Op::kRound:
      return std::nearbyint(x);
    case Op::kRsqrt:
      return 1 / std::sqrt(x);
    case Op::kSign:
      return std::isnan(x) ? x : (x > 0) - (x < 0);
    case Op::kSin:
      return std::sin(x);
    case Op::kSqrt:
      return std::sqrt(x);
    case Op::kSquare:
      return x * x;
    case Op::kTanh:
      return std::tanh(x);
    default:  // A new operation whose case is missing, which its first test will show.
      return NAN;
  }
}

// Functions whose results may be large avoid doubles, which cannot hold every int64.
int64_t integer_function(const Call& call, int64_t x) {
  switch (call.op()) {
    case Op::kAbs:
      return x < 0 ? wrapping_difference(0, x) : x;
    case Op::kNeg:
      return wrapping_difference(0, x);
    case Op::kRelu:
      return std::max<int64_t>(x, 0);
    case Op::kRound:
      return x;
    case Op::kSquare:
      return wrapping_product(x, x);
    default:
      return saturate(real_function(call, static_cast<double>(x)), range_of(call.output().type()));
  }
}

// y = function(x), both less their zero points.
template <typename Function>
void map_centred(const View& x, const View& y, IntegerRange range, Function function) {
  const int64_t size = y.size();
  for (int64_t i = 0; i < size; ++i) set_centred(y, i, function(centred(x, i)), range);
}

// TFLite's 8-bit HARD_SWISH, which works in 16-bit fixed point on the input times 128.
class FixedPointHardSwish {
 public:
  FixedPointHardSwish(const View& x, const View& y)
      : to_output_(Multiplier::from(x.scale() / 128 / y.scale())),
        to_gate_(Multiplier::from(x.scale() / 128 / (3.0F / 32768))) {}

  bool is_defined() const { return to_output_.shift <= 0; }

  int32_t operator()(int64_t x) const {
    const auto fine = static_cast<int32_t>(x * 128);
    // x / 3, saturated to [-1, 1), with 15 fractional bits.
    int32_t gate = times_mantissa(shift_left(fine, std::max(to_gate_.shift - 1, 0)), to_gate_);
    gate = to_gate_.shift > 0 ? shift_left(gate, 1) : rounding_shift_right(gate, -to_gate_.shift);
    const int32_t gated = (gate + 32768) / 2 * times_mantissa(fine, to_output_) / 32768;
    return rounding_shift_right(gated, -to_output_.shift);
  }

 private:
  static int32_t shift_left(int32_t x, int exponent) {
    return std::clamp(saturating_shift_left(x, exponent), INT16_MIN, INT16_MAX);
  }
  static int32_t times_mantissa(int32_t x, Multiplier multiplier) {
    const int64_t mantissa = std::min<int64_t>((int64_t{multiplier.mantissa} + 32768) >> 16, 32767);
    return static_cast<int32_t>((x * mantissa + 16384) >> 15);
  }

  Multiplier to_output_;
  Multiplier to_gate_;
};

// TFLite's 16-bit EXP, GELU, LOG and RSQRT interpolate between 513 samples, each moved by half the
// error at the middle of the interval that follows it.
class InterpolatedFunction {
 public:
  InterpolatedFunction(const Call& call, const View& x, const View& y) {
    const float first = x.scale() * INT16_MIN;
    const float last = x.scale() * INT16_MAX;
    const float step = (last - first) / kIntervals;
    const float to_lsbs = 65536 / (y.scale() * INT16_MAX - y.scale() * INT16_MIN);
    const auto sample = [&](float at) {
      if (at <= 0 && call.op() == Op::kLog) return y.scale() * INT16_MIN * to_lsbs;
      if (at <= 0 && call.op() == Op::kRsqrt) return y.scale() * INT16_MAX * to_lsbs;
      return static_cast<float>(real_function(call, at)) * to_lsbs;
    };
    const auto stored = [](float value) {
      return static_cast<int32_t>(saturate(value, range_of(DType::kInt16)));
    };
    for (int i = 0; i < kIntervals; ++i) {
      const float at = first + static_cast<float>(i) * step;
      const float here = std::round(sample(at));
      const float between =
          std::round((sample(first + static_cast<float>(i + 1) * step) + here) / 2);
      const float error = between - std::round(sample(at + step / 2));
      samples_[i] = stored(std::isfinite(error) ? here - std::round(error / 2) : here);
    }
    samples_[kIntervals] = stored(std::round(sample(last)));
  }

  int32_t operator()(int64_t x) const {
    const int32_t* pair = &samples_[kIntervals / 2 + (x >> 7)];
    return pair[0] + (((pair[1] - pair[0]) * static_cast<int32_t>(x & 127) + 64) >> 7);
  }

 private:
  static constexpr int kIntervals = 512;

  int32_t samples_[kIntervals + 1];
};

// Runs the quantized functions that TFLite computes in fixed point. Returns false for the others,
// which are dequantized and computed as doubles.
bool run_in_fixed_point(const Call& call, const View& x, const View& y) {
  const Multiplier multiplier = activation_rescaling(x.tensor(), y.tensor());
  const IntegerRange whole = range_of(y.type());
  switch (call.op()) {
    case Op::kRelu:
    case Op::kRelu0To1:
    case Op::kRelu1:
    case Op::kRelu6: {
      const auto image_of = [&](double end) {
        return quantize(real_function(call, end), y.scale(), y.zero_point(), y.type());
      };
      map_centred(x, y, {image_of(-INFINITY), image_of(INFINITY)},
                  [&](int64_t value) { return rescale(value, multiplier); });
      return true;
    }
    case Op::kAbs:
      map_centred(x, y, whole, [&](int64_t value) { return rescale(std::abs(value), multiplier); });
      return true;
    case Op::kLeakyRelu: {
      const Multiplier leak = Multiplier::from(x.scale() * call.get<Alpha>().alpha / y.scale());
      map_centred(x, y, whole,
                  [&](int64_t value) { return rescale(value, value < 0 ? leak : multiplier); });
      return true;
    }
    case Op::kHardSwish: {
      const FixedPointHardSwish hard_swish(x, y);
      if (!is_8_bit(x.type()) || !hard_swish.is_defined()) return false;
      map_centred(x, y, whole, hard_swish);
      return true;
    }
    case Op::kExp:
    case Op::kGelu:
    case Op::kLog:
    case Op::kRsqrt:
      if (x.type() != DType::kInt16 || y.type() != DType::kInt16 || x.zero_point() != 0 ||
          y.zero_point() != 0)
        return false;
      map_centred(x, y, whole, InterpolatedFunction(call, x, y));
      return true;
    default:
      return false;
  }
}

}  // namespace

Status unary(Call& call) {
  const View x = call.input(0);
  const View y = call.output();
  if (is_fixed_point(x) && is_fixed_point(y) && run_in_fixed_point(call, x, y)) return {};
  const int64_t size = y.size();
  if (holds_reals(x) || holds_reals(y)) {
    for (int64_t i = 0; i < size; ++i) y.set_real(i, real_function(call, x.real(i)));
  } else {
    for (int64_t i = 0; i < size; ++i) y.set_integer(i, integer_function(call, x.integer(i)));
  }
  return {};
}

Status cast(Call& call) {
  const Tensor from{.type = call.input(0).type()};
  const Tensor to{.type = call.output().type()};
  const View x(from, call.input(0).as<void>());
  const View y(to, call.output().as<void>());
  const int64_t size = call.output().size();
  const bool from_integers =
      from.type == DType::kUInt64 ? is_integer(to.type) : is_integer(from.type);
  if (from.type == to.type) {
    copy_elements(x, 0, y, 0, size);
  } else if (from_integers && !call.get<Cast>().saturates_integers) {
    for (int64_t i = 0; i < size; ++i) y.set_integer(i, x.integer(i));
  } else {
    for (int64_t i = 0; i < size; ++i) y.set_real(i, x.real(i));
  }
  return {};
}

Status convert(Call& call) {
  const View x = call.input(0);
  const View y = call.output();
  if (x.scale() != 0 && y.scale() != 0) {
    const Multiplier multiplier = conversion_rescaling(x.tensor(), y.tensor());
    map_centred(x, y, range_of(y.type()),
                [&](int64_t value) { return rescale(value, multiplier); });
  } else {
    const int64_t size = y.size();
    for (int64_t i = 0; i < size; ++i) y.set_real(i, x.real(i));
  }
  return {};
}

}  // namespace linnet::reference
