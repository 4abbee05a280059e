// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"

namespace linnet {

// An output position lies `fraction` of the way from one input position to the next. At the edges
// the two are the same, and the fraction may be outside 0 to 1.
struct Interpolation {
  int32_t lower;
  int32_t upper;
  float fraction;

  // Whether all weight is on `lower`. Floats must not blend then: an infinity would become NaN.
  bool is_on_pixel() const { return lower == upper; }
};

// Where a resize reads, along one axis. Both sizes are positive.
class ResizeAxis {
 public:
  ResizeAxis(const Resize& resize, int32_t input_size, int32_t output_size);

  int32_t nearest(int32_t position) const;
  Interpolation bilinear(int32_t position) const;
  // With positions in 1024ths of a pixel.
  Interpolation fixed_point_bilinear(int32_t position) const;

 private:
  int32_t inside(double position) const;

  bool align_corners_;
  bool half_pixel_centers_;
  int32_t last_;
  float scale_;
  int64_t fixed_point_scale_;
};

// TFLite's bilinear resize, the form with a size input, has fixed-point positions for signed
// integers and rounds half away from zero. All other integer results round half up.
inline bool resizes_in_fixed_point(DType type, bool has_size_input) {
  return has_size_input && (type == DType::kInt8 || type == DType::kInt16);
}

}  // namespace linnet
