// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/reference/addressing.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/arithmetic/resizing.h"

namespace linnet::reference {
namespace {

// The index of a pixel's first channel. An image of rank 3 has a width of 1.
int64_t pixel_index(const Shape& image, int64_t batch, int64_t y, int64_t x) {
  const int64_t width = image.rank() == 4 ? image[2] : 1;
  return ((batch * image[1] + y) * width + x) * image.back();
}

// Calls visit(batch, y, x, index of the first channel) for each pixel, in order.
template <typename Visit>
void for_each_pixel(const Shape& image, const Visit& visit) {
  const int32_t width = image.rank() == 4 ? image[2] : 1;
  for (int32_t batch = 0; batch < image[0]; ++batch) {
    for (int32_t y = 0; y < image[1]; ++y) {
      for (int32_t x = 0; x < width; ++x) visit(batch, y, x, pixel_index(image, batch, y, x));
    }
  }
}

// The stored values, not dequantized: the output of a pool or a resize has its input's
// quantization.
std::span<const float> stored_values(Call& call, const View& view) {
  if (is_float(view.type())) return call.reals(view);
  const std::span<float> values = call.scratch<float>(view.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(view.integer(i));
  return values;
}

// The positions [first, last) that a window covers, apart from the padding. There is at least one.
struct Coverage {
  Coverage(const WindowAxis& axis, int32_t taps, int32_t input_size, int64_t position)
      : origin(position * axis.stride - axis.pad_before),
        first(std::max<int64_t>(origin, 0)),
        last(std::min<int64_t>(origin + taps, input_size)) {}

  int64_t origin;
  int64_t first;
  int64_t last;
};

// What the pools need to know of one channel under one window.
struct WindowSummary {
  double sum = 0;
  double sum_of_squares = 0;
  double count = 0;
  double max = -HUGE_VAL;
  int64_t max_position = 0;  // Row by row within the window; the first of equals.

  void add(double value, int64_t position) {
    sum += value;
    sum_of_squares += value * value;
    ++count;
    if (value > max) {
      max = value;
      max_position = position;
    }
  }

  double result_of(Op op) const {
    if (op == Op::kAveragePool2d) return sum / count;
    return op == Op::kL2Pool2d ? std::sqrt(sum_of_squares / count) : max;
  }
};

Status pool_2d(Call& call) {
  const auto& pool = call.get<Pool>();
  const Shape& shape = call.input(0).shape();
  const std::span<const float> input = stored_values(call, call.input(0));
  const View output = call.output();
  const bool is_real = is_float(output.type());
  const RealRange real_range = activation_range(pool.activation);
  const IntegerRange range =
      is_real ? IntegerRange{} : activation_range(pool.activation, output.tensor());
  for_each_pixel(output.shape(), [&](int32_t batch, int32_t out_y, int32_t out_x, int64_t target) {
    const Coverage rows(pool.window.y, pool.height, shape[1], out_y);
    const Coverage columns(pool.window.x, pool.width, shape[2], out_x);
    for (int32_t channel = 0; channel < shape[3]; ++channel) {
      WindowSummary window;
      for (int64_t y = rows.first; y < rows.last; ++y) {
        for (int64_t x = columns.first; x < columns.last; ++x) {
          window.add(input[pixel_index(shape, batch, y, x) + channel],
                     (y - rows.origin) * pool.width + x - columns.origin);
        }
      }
      const double result = window.result_of(call.op());
      if (is_real) {
        output.set_real(target + channel,
                        std::clamp<double>(result, real_range.min, real_range.max));
      } else {
        output.set_integer(target + channel, saturate(std::round(result), range));
      }
      if (call.op() == Op::kMaxPoolWithArgmax2d) {
        // MediaPipe stores the index as a float, plus 0.1 so that truncation cannot give the index
        // below.
        call.output(1).set_real(target + channel, static_cast<float>(window.max_position) + 0.1F);
      }
    }
  });
  return {};
}

Status max_unpool_2d(Call& call) {
  const auto& pool = call.get<Pool>();
  const View input = call.input(0);
  const View positions = call.input(1);
  const View output = call.output();
  const Shape& shape = output.shape();
  std::memset(output.address_of(0), 0, output.tensor().bytes());
  bool all_inside = true;
  for_each_pixel(input.shape(), [&](int32_t batch, int32_t in_y, int32_t in_x, int64_t source) {
    const Coverage rows(pool.window.y, pool.height, shape[1], in_y);
    const Coverage columns(pool.window.x, pool.width, shape[2], in_x);
    for (int32_t channel = 0; channel < shape[3]; ++channel) {
      const int64_t position = saturate(positions.real(source + channel), range_of(DType::kInt32));
      const int64_t y = rows.origin + position / pool.width;
      const int64_t x = columns.origin + position % pool.width;
      all_inside &= y >= rows.first && y < rows.last && x >= columns.first && x < columns.last;
      if (!all_inside) return;
      copy_elements(input, source + channel, output, pixel_index(shape, batch, y, x) + channel);
    }
  });
  LINNET_CHECK(all_inside, "an index is outside its window or the output");
  return {};
}

// Bilinear interpolation, in TFLite's order of operations: in float32 the order decides how ties
// round.
template <typename Real>
Real blend(const float* channel, const int64_t (&corners)[4], Real down, Real right) {
  return channel[corners[0]] * (1 - down) * (1 - right) + channel[corners[1]] * down * (1 - right) +
         channel[corners[2]] * (1 - down) * right + channel[corners[3]] * down * right;
}

float blend_floats(const float* channel, const int64_t (&corners)[4], const Interpolation& y,
                   const Interpolation& x) {
  if (!y.is_on_pixel() && !x.is_on_pixel()) return blend(channel, corners, y.fraction, x.fraction);
  if (y.is_on_pixel() && x.is_on_pixel()) return channel[corners[0]];
  const float fraction = y.is_on_pixel() ? x.fraction : y.fraction;
  return channel[corners[0]] * (1 - fraction) + channel[corners[3]] * fraction;
}

Status resize_bilinear(Call& call) {
  const Shape& shape = call.input(0).shape();
  const std::span<const float> input = stored_values(call, call.input(0));
  const View output = call.output();
  const ResizeAxis rows(call.get<Resize>(), shape[1], output.shape()[1]);
  const ResizeAxis columns(call.get<Resize>(), shape[2], output.shape()[2]);
  const bool fixed_point = resizes_in_fixed_point(output.type(), call.has_input(1));
  const IntegerRange range = range_of(output.type());
  for_each_pixel(output.shape(), [&](int32_t batch, int32_t out_y, int32_t out_x, int64_t target) {
    const Interpolation y = fixed_point ? rows.fixed_point_bilinear(out_y) : rows.bilinear(out_y);
    const Interpolation x =
        fixed_point ? columns.fixed_point_bilinear(out_x) : columns.bilinear(out_x);
    const int64_t corners[] = {
        pixel_index(shape, batch, y.lower, x.lower), pixel_index(shape, batch, y.upper, x.lower),
        pixel_index(shape, batch, y.lower, x.upper), pixel_index(shape, batch, y.upper, x.upper)};
    for (int32_t channel = 0; channel < shape[3]; ++channel) {
      const float* plane = &input[channel];
      if (is_float(output.type())) {
        output.set_real(target + channel, blend_floats(plane, corners, y, x));
        continue;
      }
      const double rounded = fixed_point
                                 ? std::round(blend<double>(plane, corners, y.fraction, x.fraction))
                                 : std::floor(blend(plane, corners, y.fraction, x.fraction) + 0.5F);
      output.set_integer(target + channel, saturate(rounded, range));
    }
  });
  return {};
}

Status resize_nearest_neighbor(Call& call) {
  const View input = call.input(0);
  const View output = call.output();
  const Shape& shape = input.shape();
  const ResizeAxis rows(call.get<Resize>(), shape[1], output.shape()[1]);
  const ResizeAxis columns(call.get<Resize>(), shape[2], output.shape()[2]);
  for_each_pixel(output.shape(), [&](int32_t batch, int32_t y, int32_t x, int64_t target) {
    copy_elements(input, pixel_index(shape, batch, rows.nearest(y), columns.nearest(x)), output,
                  target, shape[3]);
  });
  return {};
}

// DEPTH_TO_SPACE and SPACE_TO_DEPTH. Each block of pixels of the wide image is one pixel of the
// deep one.
Status depth_and_space(Call& call) {
  const View input = call.input(0);
  const View output = call.output();
  const bool to_space = call.op() == Op::kDepthToSpace;
  const Shape& wide = (to_space ? output : input).shape();
  const Shape& deep = (to_space ? input : output).shape();
  const int64_t block = call.get<BlockSize>().size;
  for_each_pixel(wide, [&](int32_t batch, int32_t y, int32_t x, int64_t in_wide) {
    const int64_t in_deep =
        pixel_index(deep, batch, y / block, x / block) + (y % block * block + x % block) * wide[3];
    copy_elements(input, to_space ? in_deep : in_wide, output, to_space ? in_wide : in_deep,
                  wide[3]);
  });
  return {};
}

// BATCH_TO_SPACE_ND and SPACE_TO_BATCH_ND. Each position within a block of the wide image has
// batches of its own in the batched one.
Status batch_and_space(Call& call) {
  const View input = call.input(0);
  const View output = call.output();
  const bool to_space = call.op() == Op::kBatchToSpaceNd;
  const Shape& wide = (to_space ? output : input).shape();
  const Shape& batched = (to_space ? input : output).shape();
  int64_t block[] = {1, 1};
  int64_t margin[] = {0, 0};
  for (int64_t axis = 0; axis < wide.rank() - 2; ++axis) {
    block[axis] = call.input(1).integer(axis);
    if (call.has_input(2)) margin[axis] = call.input(2).integer(2 * axis);
  }
  if (!to_space) {
    for (int64_t i = 0, size = output.size(); i < size; ++i) {
      output.set_integer(i, output.zero_point());
    }
  }
  for_each_pixel(wide, [&](int32_t batch, int32_t wide_y, int32_t wide_x, int64_t in_wide) {
    const int64_t y = wide_y + margin[0];
    const int64_t x = wide_x + margin[1];
    const int64_t within_block = y % block[0] * block[1] + x % block[1];
    const int64_t in_batched =
        pixel_index(batched, within_block * wide[0] + batch, y / block[0], x / block[1]);
    copy_elements(input, to_space ? in_batched : in_wide, output, to_space ? in_wide : in_batched,
                  wide.back());
  });
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kAveragePool2d, pool_2d},
    {Op::kBatchToSpaceNd, batch_and_space},
    {Op::kDepthToSpace, depth_and_space},
    {Op::kL2Pool2d, pool_2d},
    {Op::kMaxPool2d, pool_2d},
    {Op::kMaxPoolWithArgmax2d, pool_2d},
    {Op::kMaxUnpool2d, max_unpool_2d},
    {Op::kResizeBilinear, resize_bilinear},
    {Op::kResizeNearestNeighbor, resize_nearest_neighbor},
    {Op::kSpaceToBatchNd, batch_and_space},
    {Op::kSpaceToDepth, depth_and_space},
};

}  // namespace

std::span<const Kernel> image_kernels() { return kKernels; }

}  // namespace linnet::reference
