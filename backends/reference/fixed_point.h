// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <cstdint>

// Integer approximations that define TFLite's quantized results to the bit, and that gemmlowp
// lacks.

namespace linnet::reference {

// A function, interpolated between 513 samples. The int16 range stands for [min, max] in the input,
// and for [-1, 1) in the output.
class Int16Table {
 public:
  Int16Table(double (*function)(double), double min, double max);

  int16_t operator()(int16_t x) const {
    const int index = 256 + (x >> 7);
    const int slope = samples_[index + 1] - samples_[index];
    return static_cast<int16_t>(samples_[index] + ((slope * (x & 127) + 64) >> 7));
  }

 private:
  std::array<int16_t, 513> samples_;
};

}  // namespace linnet::reference
