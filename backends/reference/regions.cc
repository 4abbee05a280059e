// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/reference/boxes.h"
#include "runtime/arithmetic/resizing.h"
#include "runtime/ops/detection_attributes.h"

namespace linnet::reference {
namespace {

// One channel of one image.
class Plane {
 public:
  Plane(std::span<const float> values, const Shape& shape, int64_t image, int32_t channel)
      : first_(&values[image * shape.product(1, 4) + channel]),
        width_(shape[2]),
        channels_(shape[3]) {}

  // The pixel's later channels follow this element in memory.
  const float& at(int64_t y, int64_t x) const { return first_[(y * width_ + x) * channels_]; }

 private:
  const float* first_;
  int64_t width_;
  int64_t channels_;
};

// Calls pool(first plane, region in the feature map's pixels, bin's row, bin's column, values), and
// stores the values, which are the bin's channels and start as zeros.
template <typename Pool>
Status for_each_bin(Call& call, const Pool& pool) {
  const auto& regions = call.get<Regions>();
  const Shape& shape = call.input(0).shape();
  const std::span<const float> features = call.reals(call.input(0));
  const View output = call.output();
  const auto shrink = [](Interval interval, float stride) {
    return Interval{interval.low * (1 / stride), interval.high * (1 / stride)};
  };
  LINNET_ASSIGN(const std::span<const Box> boxes, load_ordered_boxes(call, call.input(1)));
  const std::span<double> values = call.scratch<double>(shape[3]);
  int64_t index = 0;
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    LINNET_ASSIGN(const int64_t image, image_of_box(call.input(2), i, shape[0]));
    const Box region = {shrink(boxes[i].x, regions.width_stride),
                        shrink(boxes[i].y, regions.height_stride)};
    LINNET_CHECK(region.x.low >= 0 && region.x.high <= static_cast<float>(shape[2]) &&
                     region.y.low >= 0 && region.y.high <= static_cast<float>(shape[1]),
                 "box ", i, " is not within the image");
    for (int32_t row = 0; row < regions.height; ++row) {
      for (int32_t column = 0; column < regions.width; ++column) {
        std::ranges::fill(values, 0);
        pool(Plane(features, shape, image, 0), region, row, column, values);
        for (const double value : values) output.set_real(index++, value);
      }
    }
  }
  return {};
}

// Evenly spaced points along one axis of a bin of ROI_ALIGN.
class BinSamples {
 public:
  BinSamples(Interval region, int32_t bins, int32_t bin, int32_t samples, int32_t size)
      : last_(size - 1) {
    const float length = std::max(region.length(), 1.0F) / static_cast<float>(bins);
    count_ = samples > 0 ? samples : saturate(std::ceil(length), {1, size});
    step_ = length / static_cast<float>(count_);
    first_ = length * static_cast<float>(bin) + region.low + step_ / 2;
  }

  int64_t count() const { return count_; }
  Interpolation operator[](int64_t sample) const {
    const float position = first_ + step_ * static_cast<float>(sample);
    const auto lower = static_cast<int32_t>(saturate(position, {0, last_}));
    if (lower == last_) return {lower, lower, 0};
    return {lower, lower + 1, position - static_cast<float>(lower)};
  }

 private:
  int32_t last_;
  int64_t count_;
  float step_;
  float first_;
};

// The pixels [min, max) along one axis of a bin of ROI_POOLING. Regions include their last pixel.
IntegerRange bin_pixels(Interval region, int32_t bins, int32_t bin, int32_t size) {
  const float start = std::round(region.low);
  const float length = (std::round(region.high) - start + 1) / static_cast<float>(bins);
  return {saturate(length * static_cast<float>(bin) + start, {0, size}),
          saturate(std::ceil(length * static_cast<float>(bin + 1) + start), {0, size})};
}

struct Peak {
  float y;
  float x;
  float value;
};

// A heatmap's maximum, refined to a position between pixels.
Peak highest_pixel_refined(const Plane& plane, int32_t size, float tolerance) {
  int32_t top_y = 0;
  int32_t top_x = 0;
  float top = plane.at(0, 0);
  for (int32_t y = 0; y < size; ++y) {
    for (int32_t x = 0; x < size; ++x) {
      if (plane.at(y, x) > top) [[unlikely]]
        std::tie(top, top_y, top_x) = std::tuple(plane.at(y, x), y, x);
    }
  }
  const auto mirror = [&](int32_t i) { return i == size ? size - 2 : std::abs(i); };
  const auto near = [&](int dy, int dx) {
    return plane.at(mirror(top_y + dy), mirror(top_x + dx));
  };
  Peak peak = {static_cast<float>(top_y), static_cast<float>(top_x), near(0, 0)};

  // One Newton step on the quadratic through the neighbours, unless it is too flat to have a
  // maximum.
  const float slope_x = (near(0, 1) - near(0, -1)) / 2;
  const float slope_y = (near(1, 0) - near(-1, 0)) / 2;
  const float xx = near(0, -1) - 2 * peak.value + near(0, 1);
  const float yy = near(-1, 0) - 2 * peak.value + near(1, 0);
  const float xy = (near(1, 1) - near(1, -1) - near(-1, 1) + near(-1, -1)) / 4;
  const float determinant = xx * yy - xy * xy;
  if (std::abs(determinant) < tolerance + tolerance * xx * yy) return peak;
  float dx = (xy * slope_y - yy * slope_x) / determinant;
  float dy = (xy * slope_x - xx * slope_y) / determinant;
  constexpr float kLongestStep = 1.5F;
  const float shortening = std::min(kLongestStep / std::max(std::abs(dx), std::abs(dy)), 1.0F);
  dx *= shortening;
  dy *= shortening;
  const float curvature = (xx * dx + xy * dy) * dx + (xy * dx + yy * dy) * dy;
  return {peak.y + dy, peak.x + dx, peak.value + slope_x * dx + slope_y * dy + curvature / 2};
}

}  // namespace

Status roi_align(Call& call) {
  const auto& regions = call.get<Regions>();
  const Shape& shape = call.input(0).shape();
  return for_each_bin(call, [&](const Plane& plane, const Box& box, int32_t row, int32_t column,
                                std::span<double> values) {
    const BinSamples rows(box.y, regions.height, row, regions.height_samples, shape[1]);
    const BinSamples columns(box.x, regions.width, column, regions.width_samples, shape[2]);
    const double share = 1 / static_cast<double>(rows.count() * columns.count());
    for (int64_t i = 0; i < rows.count(); ++i) {
      for (int64_t j = 0; j < columns.count(); ++j) {
        const Interpolation y = rows[i];
        const Interpolation x = columns[j];
        const float* corners[] = {&plane.at(y.lower, x.lower), &plane.at(y.lower, x.upper),
                                  &plane.at(y.upper, x.lower), &plane.at(y.upper, x.upper)};
        const double left = 1.0 - x.fraction;
        const double right = x.fraction;
        const double top = 1.0 - y.fraction;
        const double bottom = y.fraction;
        for (size_t c = 0; c < values.size(); ++c) {
          values[c] += top * (left * corners[0][c] + right * corners[1][c]) +
                       bottom * (left * corners[2][c] + right * corners[3][c]);
        }
      }
    }
    for (double& value : values) value *= share;
  });
}

Status roi_pooling(Call& call) {
  const auto& regions = call.get<Regions>();
  const Shape& shape = call.input(0).shape();
  return for_each_bin(call, [&](const Plane& plane, const Box& box, int32_t row, int32_t column,
                                std::span<double> values) {
    const IntegerRange rows = bin_pixels(box.y, regions.height, row, shape[1]);
    const IntegerRange columns = bin_pixels(box.x, regions.width, column, shape[2]);
    if (rows.min >= rows.max || columns.min >= columns.max) return;
    std::ranges::fill(values, -INFINITY);
    for (int64_t y = rows.min; y < rows.max; ++y) {
      for (int64_t x = columns.min; x < columns.max; ++x) {
        const float* pixel = &plane.at(y, x);
        for (size_t c = 0; c < values.size(); ++c)
          values[c] = std::max<double>(values[c], pixel[c]);
      }
    }
  });
}

Status heatmap_max_keypoint(Call& call) {
  const Shape& shape = call.input(0).shape();
  const std::span<const float> heatmaps = call.reals(call.input(0));
  LINNET_ASSIGN(const std::span<const Box> boxes, load_ordered_boxes(call, call.input(1)));
  const float tolerance = call.input(0).type() == DType::kFloat16 ? 1e-3F : 1e-5F;
  const auto within = [&](Interval interval, float position) {
    return (position + 0.5F) / static_cast<float>(shape[1]) * interval.length() + interval.low;
  };
  int64_t index = 0;
  for (int32_t box = 0; box < shape[0]; ++box) {
    for (int32_t keypoint = 0; keypoint < shape[3]; ++keypoint, ++index) {
      const Peak peak =
          highest_pixel_refined(Plane(heatmaps, shape, box, keypoint), shape[1], tolerance);
      call.output(0).set_real(index, peak.value);
      call.output(1).set_real(2 * index, within(boxes[box].x, peak.x));
      call.output(1).set_real(2 * index + 1, within(boxes[box].y, peak.y));
    }
  }
  return {};
}

}  // namespace linnet::reference
