// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/shape.h"
#include "runtime/ops/attributes.h"

// Sliding windows, as convolutions and pools share them.

namespace linnet {

// Makes the padding of one axis explicit, and returns the output's size. Afterwards each padding is
// smaller than the dilated window, and the padded input's size fits an int32_t.
Result<int32_t> resolve_window_axis(Padding padding, int32_t input_size, int32_t taps,
                                    WindowAxis& axis);

// The same for a transposed convolution, whose padding is cropped from the output. `pad_after` is
// negative where the output goes on past the last window. If `output_size` is 0, it is computed
// from the input's.
Result<int32_t> resolve_transposed_window_axis(Padding padding, int32_t input_size, int32_t taps,
                                               int64_t output_size, WindowAxis& axis);

// The shape of a window's output over an NHWC image, by resolve_window_axis.
Result<Shape> resolve_window(const Shape& image, int32_t height, int32_t width, int32_t channels,
                             Window& window);

// Refuses an image that is empty other than by having no batches.
Status expect_image(const Shape& shape, int rank = 4);

}  // namespace linnet
