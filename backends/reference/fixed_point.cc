// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/fixed_point.h"

#include <cmath>

#include "runtime/graph/elements.h"

namespace linnet::reference {

Int16Table::Int16Table(double (*function)(double), double min, double max) {
  const IntegerRange range = range_of(DType::kInt16);
  const double step = (max - min) / 512;
  const auto at = [&](double x) { return function(x) * 32768; };
  for (int i = 0; i < 512; ++i) {
    // Each sample is corrected by half of the interpolation error at the midpoint to the next.
    const double x = min + i * step;
    const double here = std::round(at(x));
    const double interpolated = std::round((at(min + (i + 1) * step) + here) / 2);
    const double error = interpolated - std::round(at(x + step / 2));
    samples_[i] = static_cast<int16_t>(saturate(here - std::round(error / 2), range));
  }
  samples_.back() = static_cast<int16_t>(saturate(std::round(at(max)), range));
}

}  // namespace linnet::reference
