// SPDX-License-Identifier: Apache-2.0

#include <compare>

#include "backends/reference/addressing.h"
#include "backends/reference/arithmetic.h"
#include "backends/reference/unary.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/ops/activation.h"

namespace linnet::reference {
namespace {

struct Operands {
  View a;
  View b;
  View y;

  // Calls visit(i, j, k) for each y[k], with the indices of the a[i] and b[j] that broadcast to it.
  template <typename Visit>
  void for_each(Visit&& visit) const {
    const Addressing in_a = Addressing::broadcast(a.shape(), y.shape().rank());
    const Addressing in_b = Addressing::broadcast(b.shape(), y.shape().rank());
    for_each_position(y.shape(),
                      [&](int64_t k, const Coordinates& at) { visit(in_a(at), in_b(at), k); });
  }
};

Operands operands_of(const Call& call) { return {call.input(0), call.input(1), call.output()}; }

// Turns a remainder with the dividend's sign into one with the divisor's.
template <typename T>
T floored_remainder(T truncated, T divisor) {
  return truncated != 0 && (truncated < 0) != (divisor < 0) ? truncated + divisor : truncated;
}

double real_function(Op op, double a, double b) {
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kAtan2:
      return std::atan2(a, b);
    case Op::kDiv:
      return a / b;
    case Op::kFloorDiv:
      return std::floor(a / b);
    case Op::kFloorMod:
      return floored_remainder(std::fmod(a, b), b);
    case Op::kMaximum:
      return a > b || std::isnan(a) ? a : b;
    case Op::kMinimum:
      return a < b || std::isnan(a) ? a : b;
    case Op::kMul:
      return a * b;
    case Op::kPow:
      return std::pow(a, b);
    case Op::kPrelu:
      return a < 0 ? a * b : a;
    case Op::kSquaredDifference:
      return (a - b) * (a - b);
    default:
      return a - b;
  }
}

int64_t integer_quotient(int64_t a, int64_t b, bool floors) {
  if (b == 0) return 0;
  if (b == -1) return wrapping_difference(0, a);
  return a / b - (floors && a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 == 1) power = wrapping_product(power, base);
  }
  return power;
}

int64_t integer_function(const Call& call, int64_t a, int64_t b) {
  switch (call.op()) {
    case Op::kAdd:
      return wrapping_sum(a, b);
    case Op::kBitwiseAnd:
      return a & b;
    case Op::kBitwiseXor:
      return a ^ b;
    case Op::kDiv:
      return integer_quotient(a, b, call.get<Division>().floors_integers);
    case Op::kFloorDiv:
      return integer_quotient(a, b, true);
    case Op::kFloorMod:
      return b == -1 ? 0 : floored_remainder(a % b, b);
    case Op::kLeftShift:
      return b >= 0 && b < 64 ? static_cast<int64_t>(static_cast<uint64_t>(a) << b) : 0;
    case Op::kLogicalOr:
    case Op::kMaximum:
      return std::max(a, b);
    case Op::kLogicalAnd:
    case Op::kMinimum:
      return std::min(a, b);
    case Op::kMul:
      return wrapping_product(a, b);
    case Op::kPow:
      return integer_power(a, b);
    case Op::kPrelu:
      return a < 0 ? wrapping_product(a, b) : a;
    case Op::kRightShift: {
      const auto bits = static_cast<int64_t>(8 * element_size(call.output().type()));
      return a >> std::clamp<int64_t>(b, 0, bits - 1);
    }
    case Op::kSquaredDifference:
      return integer_power(wrapping_difference(a, b), 2);
    default:
      return wrapping_difference(a, b);
  }
}

Status check_right_integers(const Call& call) {
  const Op op = call.op();
  const bool divides = op == Op::kFloorDiv || op == Op::kFloorMod ||
                       (op == Op::kDiv && !call.get<Division>().floors_integers);
  const View b = call.input(1);
  const int64_t size = divides || op == Op::kPow ? b.size() : 0;
  for (int64_t j = 0; j < size; ++j) {
    LINNET_CHECK(!divides || b.integer(j) != 0, "an integer is divided by zero");
    LINNET_CHECK(divides || b.integer(j) >= 0, "an integer is raised to a negative power");
  }
  return {};
}

Status binary_on_integers(Call& call) {
  LINNET_TRY(check_right_integers(call));
  const Operands t = operands_of(call);
  const IntegerRange range =
      activation_range(fused_activation(call.node()), Tensor{.type = t.y.type()});
  t.for_each([&](int64_t i, int64_t j, int64_t k) {
    // The result wraps to its type before the activation sees it.
    t.y.set_integer(k, integer_function(call, t.a.integer(i), t.b.integer(j)));
    t.y.set_integer(k, std::clamp(t.y.integer(k), range.min, range.max));
  });
  return {};
}

// Runs the quantized operations that TFLite computes in fixed point. Returns false for the others,
// which are dequantized and computed as doubles.
bool run_in_fixed_point(const Call& call, const Operands& t) {
  const Op op = call.op();
  const Tensor& a = t.a.tensor();
  const Tensor& b = t.b.tensor();
  const Tensor& y = t.y.tensor();
  const IntegerRange range = activation_range(fused_activation(call.node()), y);
  const bool squares = op == Op::kSquaredDifference && is_8_bit(y.type);
  if (op == Op::kAdd || op == Op::kSub || squares) {
    const SumRescaling to =
        squares ? squared_difference_rescaling(a, b, y) : sum_rescaling(a, b, y);
    t.for_each([&](int64_t i, int64_t j, int64_t k) {
      const int64_t left = rescale(centred(t.a, i) * (1 << to.left_shift), to.a);
      const int64_t right = rescale(centred(t.b, j) * (1 << to.left_shift), to.b);
      const int64_t sum = op == Op::kAdd ? left + right : left - right;
      set_centred(t.y, k, rescale(squares ? sum * sum : sum, to.y), range);
    });
    return true;
  }
  if (op != Op::kMul && op != Op::kPrelu) return false;
  const Multiplier for_product = mul_rescaling(a, b, y);
  const Multiplier for_input = activation_rescaling(a, y);
  t.for_each([&](int64_t i, int64_t j, int64_t k) {
    const int64_t x = centred(t.a, i);
    const bool passes = op == Op::kPrelu && x >= 0;
    set_centred(t.y, k, passes ? rescale(x, for_input) : rescale(x * centred(t.b, j), for_product),
                range);
  });
  return true;
}

void run_on_complex(Op op, const Operands& t) {
  t.for_each([&](int64_t i, int64_t j, int64_t k) {
    const float* a = t.a.as<float>() + 2 * i;
    const float* b = t.b.as<float>() + 2 * j;
    float* y = t.y.as<float>() + 2 * k;
    if (op == Op::kMul) {
      y[0] = a[0] * b[0] - a[1] * b[1];
      y[1] = a[0] * b[1] + a[1] * b[0];
    } else {
      for (const int part : {0, 1})
        y[part] = static_cast<float>(real_function(op, a[part], b[part]));
    }
  });
}

Status binary(Call& call) {
  const Operands t = operands_of(call);
  if (t.y.type() == DType::kComplex64) {
    run_on_complex(call.op(), t);
    return {};
  }
  if (!holds_reals(t.a) && !holds_reals(t.b) && !holds_reals(t.y)) return binary_on_integers(call);
  const bool fixed_point = is_fixed_point(t.a) && is_fixed_point(t.b) && is_fixed_point(t.y);
  if (fixed_point && run_in_fixed_point(call, t)) return {};
  const RealRange range = activation_range(fused_activation(call.node()));
  t.for_each([&](int64_t i, int64_t j, int64_t k) {
    const double result = real_function(call.op(), t.a.real(i), t.b.real(j));
    t.y.set_real(k, std::clamp<double>(result, range.min, range.max));
  });
  return {};
}

bool satisfies(Op op, std::partial_ordering order) {
  switch (op) {
    case Op::kEqual:
      return std::is_eq(order);
    case Op::kGreater:
      return std::is_gt(order);
    case Op::kGreaterEqual:
      return std::is_gteq(order);
    case Op::kLess:
      return std::is_lt(order);
    case Op::kLessEqual:
      return std::is_lteq(order);
    default:
      return std::is_neq(order);
  }
}

Status compare(Call& call) {
  const Operands t = operands_of(call);
  const auto order = [&](int64_t i, int64_t j) -> std::partial_ordering {
    if (is_float(t.a.type())) return t.a.real(i) <=> t.b.real(j);
    if (!is_scaled(t.a) && !is_scaled(t.b)) return t.a.integer(i) <=> t.b.integer(j);
    // Quantized values compare as the float32 numbers that they dequantize to.
    return static_cast<float>(t.a.real(i)) <=> static_cast<float>(t.b.real(j));
  };
  t.for_each([&](int64_t i, int64_t j, int64_t k) {
    t.y.set_integer(k, satisfies(call.op(), order(i, j)) ? 1 : 0);
  });
  return {};
}

Status select(Call& call) {
  const View y = call.output();
  for (const int side : {1, 2}) {
    const Operands t{call.input(0), call.input(side), y};
    const bool requantizes = needs_requantizing(t.b, y);
    t.for_each([&](int64_t i, int64_t j, int64_t k) {
      if ((t.a.integer(i) != 0) != (side == 1)) return;
      requantizes ? copy_requantized(t.b, j, y, k) : copy_elements(t.b, j, y, k);
    });
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kAbs, unary},
    {Op::kCeil, unary},
    {Op::kCos, unary},
    {Op::kElu, unary},
    {Op::kExp, unary},
    {Op::kFloor, unary},
    {Op::kGelu, unary},
    {Op::kHardSwish, unary},
    {Op::kLeakyRelu, unary},
    {Op::kLog, unary},
    {Op::kLogicalNot, unary},
    {Op::kLogistic, unary},
    {Op::kNeg, unary},
    {Op::kRelu, unary},
    {Op::kRelu0To1, unary},
    {Op::kRelu1, unary},
    {Op::kRelu6, unary},
    {Op::kRound, unary},
    {Op::kRsqrt, unary},
    {Op::kSign, unary},
    {Op::kSin, unary},
    {Op::kSqrt, unary},
    {Op::kSquare, unary},
    {Op::kTanh, unary},
    {Op::kAdd, binary},
    {Op::kAtan2, binary},
    {Op::kDiv, binary},
    {Op::kFloorDiv, binary},
    {Op::kFloorMod, binary},
    {Op::kLogicalAnd, binary},
    {Op::kLogicalOr, binary},
    {Op::kMaximum, binary},
    {Op::kMinimum, binary},
    {Op::kMul, binary},
    {Op::kPow, binary},
    {Op::kPrelu, binary},
    {Op::kSquaredDifference, binary},
    {Op::kSub, binary},
    {Op::kBitwiseAnd, binary_on_integers},
    {Op::kLeftShift, binary_on_integers},
    {Op::kBitwiseXor, binary_on_integers},
    {Op::kRightShift, binary_on_integers},
    {Op::kEqual, compare},
    {Op::kGreater, compare},
    {Op::kGreaterEqual, compare},
    {Op::kLess, compare},
    {Op::kLessEqual, compare},
    {Op::kNotEqual, compare},
    {Op::kSelect, select},
    {Op::kCast, cast},
    {Op::kDequantize, convert},
    {Op::kQuantize, convert},
};

}  // namespace

std::span<const Kernel> elementwise_kernels() { return kKernels; }

}  // namespace linnet::reference
