// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/arithmetic.h"
#include "runtime/arithmetic/integer_gates.h"

// What the recurrent cells share.

namespace linnet::reference {

// An optional input that is omitted or empty is not given.
inline bool is_given(const Call& call, int index) {
  return call.has_input(index) && call.input(index).size() > 0;
}

// The input as real numbers, or nothing if it is not given.
inline std::span<const float> optional_reals(Call& call, int index) {
  return is_given(call, index) ? call.reals(call.input(index)) : std::span<const float>();
}

float activate(Activation activation, float x);

// Weights for float activations: a float matrix, an int8 one, or just a diagonal.
class FloatMatrix {
 public:
  FloatMatrix() = default;
  FloatMatrix(Call& call, int index, bool asymmetric_inputs);

  bool is_given() const { return columns_ > 0; }
  // sums += weights * x, reading as much of x as there are columns. Adds nothing if not given.
  void accumulate(const float* x, std::span<float> sums) const;

 private:
  void accumulate_quantized(const float* x, std::span<float> sums) const;

  int64_t columns_ = 0;
  bool is_diagonal_ = false;
  std::span<const float> reals_;
  const int8_t* integers_ = nullptr;
  const Quantization* quantization_ = nullptr;
  bool asymmetric_inputs_ = false;
  std::span<int8_t> quantized_x_;
};

// The sum of weights[i] * (x[i] - zero_point).
template <typename Weight, typename Element>
int64_t integer_dot(const Weight* weights, const Element* x, int64_t count,
                    int32_t zero_point = 0) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += int64_t{weights[i]} * (x[i] - zero_point);
  return sum;
}

// One element of an optional integer bias, limited so that adding a dot product cannot overflow.
inline int64_t integer_bias(const Call& call, int index, int64_t element) {
  if (!is_given(call, index)) return 0;
  return std::clamp(call.input(index).integer(element), INT64_MIN / 2, INT64_MAX / 2);
}

}  // namespace linnet::reference
