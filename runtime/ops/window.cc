// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/window.h"

#include "runtime/base/buffer.h"

namespace linnet {
namespace {

Result<int64_t> dilated_extent(int32_t taps, const WindowAxis& axis) {
  LINNET_CHECK(taps > 0, "window size ", taps, " is not positive");
  LINNET_CHECK(axis.stride > 0, "stride ", axis.stride, " is not positive");
  LINNET_CHECK(axis.dilation > 0, "dilation ", axis.dilation, " is not positive");
  const int64_t extent = int64_t{taps - 1} * axis.dilation + 1;
  LINNET_CHECK(extent <= kMaxElements, "a window that spans ", extent, " elements is too large");
  return extent;
}

// The padding of both sides together. It is less than the extent.
int32_t implicit_padding(Padding padding, int64_t size, int64_t extent, int32_t stride) {
  if (padding == Padding::kValid) return 0;
  const int64_t covered = (divide_up(size, stride) - 1) * stride + extent;
  return static_cast<int32_t>(std::max<int64_t>(covered - size, 0));
}

}  // namespace

Result<int32_t> resolve_window_axis(Padding padding, int32_t input_size, int32_t taps,
                                    WindowAxis& axis) {
  LINNET_ASSIGN(const int64_t extent, dilated_extent(taps, axis));
  if (padding != Padding::kExplicit) {
    const int32_t total = implicit_padding(padding, input_size, extent, axis.stride);
    axis.pad_before = total / 2;
    axis.pad_after = total - axis.pad_before;
  }
  for (const int32_t pad : {axis.pad_before, axis.pad_after}) {
    LINNET_CHECK(pad >= 0 && pad < extent, "padding ", pad, " is outside 0 to ", extent - 1);
  }
  const int64_t padded = int64_t{input_size} + axis.pad_before + axis.pad_after;
  LINNET_CHECK(padded <= kMaxElements, "padded size ", padded, " is too large");
  const int64_t reach = padded - extent + axis.stride;
  LINNET_CHECK(reach >= 0, "a window of ", extent, " does not fit an input of ", padded);
  return static_cast<int32_t>(reach / axis.stride);
}

Result<int32_t> resolve_transposed_window_axis(Padding padding, int32_t input_size, int32_t taps,
                                               int64_t output_size, WindowAxis& axis) {
  LINNET_ASSIGN(const int64_t extent, dilated_extent(taps, axis));
  const int64_t uncut = int64_t{input_size - 1} * axis.stride + extent;
  if (padding == Padding::kExplicit) {
    output_size = uncut - axis.pad_before - axis.pad_after;
  } else if (output_size == 0) {
    output_size = padding == Padding::kSame ? int64_t{input_size} * axis.stride : uncut;
  }
  LINNET_CHECK(output_size > 0 && output_size <= kMaxElements && uncut <= kMaxElements,
               "the output cannot have size ", output_size);
  if (padding != Padding::kExplicit) {
    axis.pad_before = implicit_padding(padding, output_size, extent, axis.stride) / 2;
    axis.pad_after = static_cast<int32_t>(uncut - axis.pad_before - output_size);
  }
  LINNET_CHECK(axis.pad_before >= 0 && axis.pad_before + output_size <= kMaxElements,
               "the padding cannot be ", axis.pad_before);
  return static_cast<int32_t>(output_size);
}

Result<Shape> resolve_window(const Shape& image, int32_t height, int32_t width, int32_t channels,
                             Window& window) {
  Shape result = image;
  LINNET_ASSIGN(result[1], resolve_window_axis(window.padding, image[1], height, window.y));
  LINNET_ASSIGN(result[2], resolve_window_axis(window.padding, image[2], width, window.x));
  result[3] = channels;
  window.padding = Padding::kExplicit;
  return result;
}

Status expect_image(const Shape& shape, int rank) {
  LINNET_CHECK(shape.rank() == rank, "the input has shape ", shape, ", but needs rank ", rank);
  LINNET_CHECK(shape.product(1, rank) > 0, "the input has shape ", shape,
               ", but only its batch may be empty");
  return {};
}

}  // namespace linnet
