#pragma once

#include <array>

#include "runtime/arithmetic/quantization.h"

// Integer approximations that define TFLite's quantized results to the bit, and that gemmlowp
// lacks.

namespace linnet::reference {

// 1 / sqrt(x) for an integer x, or 1 if x <= 1.
Multiplier inverse_square_root(int32_t x);

// A function, interpolated between 513 samples. The int16 range stands for [min, max] in the input,
// and for [-1, 1) in the output.
class Int16Table {
 public:
  Int16Table(double (*function)(double), double min, double max);

  int16_t operator()(int16_t x) const;

 private:
  std::array<int16_t, 513> samples_;
};

}  // namespace linnet::reference
