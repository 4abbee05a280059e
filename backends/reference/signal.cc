// SPDX-License-Identifier: Apache-2.0

#include <array>
#include <bit>
#include <complex>
#include <kissfft/kissfft.hh>

#include "backends/reference/kernel.h"
#include "backends/reference/random.h"
#include "runtime/base/immortal.h"
#include "runtime/base/mutex.h"

namespace linnet::reference {
namespace {

using Complex = std::complex<double>;

// Making an FFT plan allocates, so the process keeps one for each length that it has used.
const kissfft<double>& plan_for(size_t length) {
  struct Plans {
    Mutex mutex;
    std::array<std::optional<kissfft<double>>, 64> by_exponent;
  };
  static const Immortal<Plans> plans;
  const std::lock_guard lock(plans.get().mutex);
  std::optional<kissfft<double>>& plan = plans.get().by_exponent[std::countr_zero(length)];
  if (!plan) plan.emplace(length, false);
  return *plan;
}

// Transforms out.size() values that lie `stride` apart.
void transform(const Complex* in, size_t stride, std::span<Complex> out) {
  if (out.size() == 1) {
    out[0] = in[0];
    return;
  }
  plan_for(out.size()).transform(in, out.data(), 0, 1, stride);
}

// Each matrix is cropped or padded with zeros to the FFT's lengths. As in TFLite, the arithmetic is
// in double precision.
Status rfft2d(Call& call) {
  const Shape& shape = call.input(0).shape();
  const std::span<const float> x = call.reals(call.input(0));
  const int64_t x_height = shape.product(shape.rank() - 2, shape.rank() - 1);
  const int64_t x_width = shape.back();
  const int64_t height = call.input(1).integer(0);
  const int64_t width = call.input(1).integer(1);
  const int64_t bins = call.output().shape().back();
  const std::span<Complex> row = call.scratch<Complex>(width);
  const std::span<Complex> row_spectra = call.scratch<Complex>(height * width);
  const std::span<Complex> column = call.scratch<Complex>(height);
  auto* y = call.output().as<std::complex<float>>();
  for (int64_t matrix = 0; matrix < shape.product(0, shape.rank() - 2); ++matrix) {
    for (int64_t i = 0; i < std::min(height, x_height); ++i) {
      std::copy_n(x.data() + (matrix * x_height + i) * x_width, std::min(width, x_width),
                  row.begin());
      transform(row.data(), 1, row_spectra.subspan(i * width, width));
    }
    for (int64_t bin = 0; bin < bins; ++bin) {
      transform(&row_spectra[bin], width, column);
      for (int64_t i = 0; i < height; ++i) y[(matrix * height + i) * bins + bin] = column[i];
    }
  }
  return {};
}

Status complex_part(Call& call) {
  const auto* x = call.input(0).as<const std::complex<float>>();
  const View y = call.output();
  const int64_t size = y.size();
  for (int64_t i = 0; i < size; ++i) {
    if (call.op() == Op::kComplexAbs) {
      y.set_real(i, std::abs(x[i]));
    } else {
      y.set_real(i, call.op() == Op::kReal ? x[i].real() : x[i].imag());
    }
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kRfft2d, rfft2d},
    {Op::kComplexAbs, complex_part},
    {Op::kImag, complex_part},
    {Op::kReal, complex_part},
    {Op::kRandomMultinomial, random_multinomial},
    {Op::kRandomNormal, random_normal},
    {Op::kRandomUniform, random_uniform},
};

}  // namespace

std::span<const Kernel> signal_kernels() { return kKernels; }

}  // namespace linnet::reference
