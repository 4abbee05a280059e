// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/resizing.h"

#include <cmath>

#include "runtime/graph/elements.h"

namespace linnet {

constexpr int64_t kPixel = 1024;

ResizeAxis::ResizeAxis(const Resize& resize, int32_t input_size, int32_t output_size)
    : align_corners_(resize.align_corners),
      half_pixel_centers_(resize.half_pixel_centers),
      last_(input_size - 1) {
  if (align_corners_ && output_size > 1) {
    --input_size;
    --output_size;
  }
  scale_ = static_cast<float>(input_size) / static_cast<float>(output_size);
  fixed_point_scale_ = (kPixel * input_size + output_size / 2) / output_size;
}

int32_t ResizeAxis::inside(double position) const {
  return static_cast<int32_t>(saturate(position, {0, last_}));
}

int32_t ResizeAxis::nearest(int32_t position) const {
  const float source = (static_cast<float>(position) + (half_pixel_centers_ ? 0.5F : 0)) * scale_;
  return inside(align_corners_ ? std::round(source) : source);
}

Interpolation ResizeAxis::bilinear(int32_t position) const {
  const float centre = half_pixel_centers_ ? 0.5F : 0;
  const float source = (static_cast<float>(position) + centre) * scale_ - centre;
  const int32_t lower = inside(source);
  return {lower, inside(std::ceil(source)), source - static_cast<float>(lower)};
}

Interpolation ResizeAxis::fixed_point_bilinear(int32_t position) const {
  const int64_t offset = half_pixel_centers_ ? fixed_point_scale_ / 2 - kPixel / 2 : 0;
  const double source = static_cast<double>(position * fixed_point_scale_ + offset) / kPixel;
  const int32_t lower = inside(source);
  const int32_t upper = inside(std::ceil(source));
  return {lower, upper, lower == upper ? 0 : static_cast<float>(source - lower)};
}

}  // namespace linnet
