// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/signal.h"

#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/vector/math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

struct [[gnu::may_alias]] Complex {
  F32 real;
  F32 imaginary;
};

LINNET_INLINE Complex operator+(Complex a, Complex b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
LINNET_INLINE Complex operator-(Complex a, Complex b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
LINNET_INLINE Complex rotated(Complex a, const float* twiddle) {
  return {fma(a.real, splat(twiddle[0]), -a.imaginary * twiddle[1]),
          fma(a.real, splat(twiddle[1]), a.imaginary * twiddle[0])};
}

// A complex FFT that leaves its results in bit-reversed order. The twiddles are those of an FFT of
// twice the length.
void butterflies(Complex* values, ptrdiff_t length, const float* twiddles) {
  for (ptrdiff_t span = length / 2; span > 0; span /= 2) {
    const ptrdiff_t twiddle_stride = 2 * length / span;
    for (Complex* group = values; group != values + length; group += 2 * span) {
      for (ptrdiff_t i = 0; i < span; ++i) {
        const Complex a = group[i];
        const Complex b = group[i + span];
        group[i] = a + b;
        group[i + span] = rotated(a - b, twiddles + i * twiddle_stride);
      }
    }
  }
}

LINNET_INLINE Complex load_complex(const float* x, int lanes) {
  const F32 first = load_partial(x, min(2 * lanes, kLanes));
  const F32 second = 2 * lanes > kLanes ? load_partial(x + kLanes, 2 * lanes - kLanes) : F32{};
  return {unzip<0>(first, second, LaneIndices()), unzip<1>(first, second, LaneIndices())};
}

void column_fft(const FftColumns& __restrict task) {
  auto* const values = reinterpret_cast<Complex*>(task.scratch);
  for (ptrdiff_t row = 0; row < task.length; ++row) {
    values[row] =
        row < task.height ? load_complex(task.x + row * task.row_stride, task.columns) : Complex{};
  }
  butterflies(values, task.length, task.twiddles);
  for (ptrdiff_t row = 0; row < task.length; ++row) {
    const auto [real, imaginary] = values[task.reversed[row]];
    float* y = task.y + row * task.row_stride;
    store_partial(y, zip<0>(real, imaginary, LaneIndices()), min(2 * task.columns, kLanes));
    if (2 * task.columns <= kLanes) continue;
    store_partial(y + kLanes, zip<1>(real, imaginary, LaneIndices()), 2 * task.columns - kLanes);
  }
}

// Treats even and odd samples as the real and imaginary parts of a complex FFT of half the length,
// and then separates their spectra.
void real_fft(const RealFftRows& __restrict task) {
  const ptrdiff_t half = task.length / 2;
  auto* const values = reinterpret_cast<Complex*>(task.scratch);
  Complex* const spectrum = values + half;
  __builtin_memset(values, 0, half * sizeof(Complex));
  transpose_matrix<uint32_t>(reinterpret_cast<const std::byte*>(task.x), 4 * ptrdiff_t{task.width},
                             task.scratch, kVectorBytes, task.rows, min(task.width, task.length));
  butterflies(values, half, task.twiddles);
  for (ptrdiff_t bin = 0; bin <= half; ++bin) {
    const Complex a = values[task.reversed[bin & (half - 1)]];
    const Complex b = values[task.reversed[-bin & (half - 1)]];
    const Complex even{0.5F * (a.real + b.real), 0.5F * (a.imaginary - b.imaginary)};
    const Complex odd{0.5F * (a.imaginary + b.imaginary), 0.5F * (b.real - a.real)};
    spectrum[bin] = even + rotated(odd, task.twiddles + 2 * bin);
  }
  transpose_matrix<uint32_t>(reinterpret_cast<const std::byte*>(spectrum), kVectorBytes,
                             reinterpret_cast<std::byte*>(task.y), 8 * (half + 1), task.length + 2,
                             task.rows);
}

void complex_abs(const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const int lanes = static_cast<int>(min<int64_t>(kLanes, count - i));
    const Complex z = load_complex(x + 2 * i, lanes);
    const F32 real = abs(z.real);
    const F32 imaginary = abs(z.imaginary);
    // A power of two keeps the squares from overflowing or vanishing.
    const F32 larger = max(real, imaginary);
    const F32 scale =
        larger > 0x1p60F ? splat(0x1p-70F) : (larger < 0x1p-60F ? splat(0x1p90F) : splat(1.F));
    const F32 a = real * scale;
    const F32 b = imaginary * scale;
    store_partial(y + i, sqrt(fma(a, a, b * b)) / scale, lanes);
  }
}

}  // namespace

extern constinit const SignalKernels signal_kernels = {real_fft, column_fft, complex_abs};

}  // namespace linnet::cpu::LINNET_ISA
