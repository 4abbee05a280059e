// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cmath>
#include <utility>

#include "backends/reference/kernel.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/ops/type_set.h"

// What the element-wise and reducing kernels share. Reals are computed as doubles: rounded to
// float32 or float16, a sum, product, quotient or root is then exactly what that type would give.

namespace linnet::reference {

// Whether it holds quantized 8- or 16-bit values. NNAPI and TFLite both ignore a scale on wider
// integers.
inline bool is_scaled(const View& view) {
  return view.is_quantized() && (type_bit(view.type()) & types::kQuantized) != 0;
}

inline bool holds_reals(const View& view) { return is_float(view.type()) || is_scaled(view); }

// Whether TFLite's integer arithmetic applies.
inline bool is_fixed_point(const View& view) {
  return is_scaled(view) && !view.tensor().quantization.is_per_channel();
}

inline int64_t centred(const View& view, int64_t index) {
  return view.integer(index) - view.zero_point();
}

// Adds the zero point, and clamps.
inline void set_centred(const View& view, int64_t index, int64_t value, IntegerRange range) {
  view.set_integer(index, std::clamp(value + view.zero_point(), range.min, range.max));
}

// Plain integers wrap around.
inline int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t wrapping_difference(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
inline int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// A total order of a tensor's elements, with NaN above all numbers.
inline bool is_below(const View& view, int64_t i, int64_t j) {
  if (!is_float(view.type())) return view.integer(i) < view.integer(j);
  const double a = view.real(i);
  const double b = view.real(j);
  return !std::isnan(a) && (std::isnan(b) || a < b);
}

// Copies one element between tensors of one type, requantizing as TFLite's CONCATENATION does.
inline void copy_requantized(const View& from, int64_t index, const View& to, int64_t place) {
  to.set_integer(place,
                 requantize_for_concatenation(from.integer(index), from.tensor(), to.tensor()));
}

inline bool needs_requantizing(const View& from, const View& to) {
  return is_fixed_point(from) && is_fixed_point(to) && !same_encoding(from.tensor(), to.tensor());
}

}  // namespace linnet::reference
