// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

// Real FFTs of up to a vector of rows at once, one in each lane.
struct RealFftRows {
  const float* x;
  int rows;
  int width;                // Of x, which is cropped or padded with zeros.
  int length;               // A power of two, from 2.
  const float* twiddles;    // The cosine and sine of -2 pi k / length, for k up to length / 2.
  const int32_t* reversed;  // The bit reversal of each index below length / 2.
  float* y;                 // Per row, length / 2 + 1 complex numbers.
  std::byte* scratch;       // 2 * length + 2 vectors.
};

// Complex FFTs of up to a vector of columns at once.
struct FftColumns {
  const float* x;
  int columns;
  int height;            // Of x, which is cropped or padded with zeros.
  int length;            // A power of two.
  ptrdiff_t row_stride;  // Floats from row to row, in x and in y.
  // As for a real FFT of twice the length.
  const float* twiddles;
  const int32_t* reversed;
  float* y;
  std::byte* scratch;  // 2 * length vectors.
};

struct SignalKernels {
  void (*real_fft)(const RealFftRows& rows);
  void (*column_fft)(const FftColumns& columns);
  void (*complex_abs)(const float* x, float* y, int64_t count);
};

}  // namespace linnet::cpu
