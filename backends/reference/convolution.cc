// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/reference/addressing.h"
#include "backends/reference/gemm_arithmetic.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/ops/block_scales.h"
#include "runtime/ops/dynamic_range.h"

namespace linnet::reference {
namespace {

struct SpatialAxis {
  int32_t input_size = 1;
  int32_t output_size = 1;
  int32_t taps = 1;
  WindowAxis window = {};
};

// Every convolution, seen as a grouped one over depth, height and width.
struct Geometry {
  SpatialAxis z = {};
  SpatialAxis y;
  SpatialAxis x;
  bool transposed = false;
  int32_t group_inputs = 1;  // The input channels that each output channel reads.
  // The filter's strides, in elements.
  int64_t tap_stride = 1;
  int64_t input_stride = 1;
  int64_t output_stride = 1;

  // The input position that a tap brings to an output position, or -1 if there is none.
  int64_t source(const SpatialAxis& axis, int64_t output, int64_t tap) const {
    const WindowAxis& window = axis.window;
    int64_t input = output * window.stride - window.pad_before + tap * window.dilation;
    if (transposed) {
      const int64_t origin = output + window.pad_before - tap * window.dilation;
      input = origin % window.stride == 0 ? origin / window.stride : -1;
    }
    return input >= 0 && input < axis.input_size ? input : -1;
  }
};

// A position of the filter, and the pixel of an image that it falls on.
struct Tap {
  int64_t position;
  int64_t pixel;
};

// The taps of one output pixel that do not fall on padding.
std::span<const Tap> find_taps(const Geometry& g, int64_t pixel, std::span<Tap> storage) {
  const int64_t out_x = pixel % g.x.output_size;
  const int64_t out_y = pixel / g.x.output_size % g.y.output_size;
  const int64_t out_z = pixel / g.x.output_size / g.y.output_size;
  size_t count = 0;
  int64_t position = 0;
  for (int32_t tap_z = 0; tap_z < g.z.taps; ++tap_z) {
    const int64_t z = g.source(g.z, out_z, tap_z);
    for (int32_t tap_y = 0; tap_y < g.y.taps; ++tap_y) {
      const int64_t y = g.source(g.y, out_y, tap_y);
      for (int32_t tap_x = 0; tap_x < g.x.taps; ++tap_x, ++position) {
        const int64_t x = g.source(g.x, out_x, tap_x);
        if (z < 0 || y < 0 || x < 0) continue;
        storage[count++] = {position, (z * g.y.input_size + y) * g.x.input_size + x};
      }
    }
  }
  return storage.first(count);
}

void convolve(Call& call, const Geometry& g, Activation activation) {
  const View x = call.input(0);
  const int32_t batches = x.shape()[0];
  const int32_t inputs = x.shape().back();
  const int32_t outputs = call.output().shape().back();
  const int32_t group_outputs = outputs / (inputs / g.group_inputs);
  const int64_t image_size = x.size() / batches;
  const int64_t pixels = call.output().size() / batches / outputs;
  const std::span<Tap> storage = call.scratch<Tap>(int64_t{g.z.taps} * g.y.taps * g.x.taps);
  const GemmArithmetic gemm(call, x, activation, batches);
  gemm.run([&](const auto* images, const auto* filter, auto zero) {
    int64_t index = 0;
    for (int32_t batch = 0; batch < batches; ++batch) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        const std::span<const Tap> taps = find_taps(g, pixel, storage);
        for (int32_t channel = 0; channel < outputs; ++channel) {
          const auto* group =
              images + batch * image_size + channel / group_outputs * g.group_inputs;
          const auto* weights = filter + channel * g.output_stride;
          auto sum = zero;
          for (const Tap& tap : taps) {
            accumulate(sum, group + tap.pixel * inputs, weights + tap.position * g.tap_stride,
                       g.input_stride, g.group_inputs);
          }
          gemm.store(index++, channel, batch, sum);
        }
      }
    }
  });
}

Status conv_2d(Call& call) {
  const auto& attributes = call.get<Convolution>();
  const Shape& x = call.input(0).shape();
  const Shape& filter = call.input(1).shape();
  const Shape& y = call.output().shape();
  const bool depthwise = call.op() == Op::kDepthwiseConv2d;
  convolve(call,
           {.y = {x[1], y[1], filter[1], attributes.window.y},
            .x = {x[2], y[2], filter[2], attributes.window.x},
            .transposed = call.op() == Op::kTransposeConv2d,
            .group_inputs = depthwise ? 1 : filter[3],
            .tap_stride = filter[3],
            .output_stride = depthwise ? 1 : filter.product(1, 4)},
           attributes.activation);
  return {};
}

Status conv_3d(Call& call) {
  const auto& attributes = call.get<Convolution3d>();
  const Shape& x = call.input(0).shape();
  const Shape& filter = call.input(1).shape();
  const Shape& y = call.output().shape();
  const bool transposed = call.op() == Op::kTransposeConv3d;
  convolve(call,
           {.z = {x[1], y[1], filter[0], attributes.z},
            .y = {x[2], y[2], filter[1], attributes.window.y},
            .x = {x[3], y[3], filter[2], attributes.window.x},
            .transposed = transposed,
            .group_inputs = x[4],
            .tap_stride = filter.product(3, 5),
            .input_stride = transposed ? 1 : filter[4],
            .output_stride = transposed ? filter[4] : 1},
           attributes.activation);
  return {};
}

// FULLY_CONNECTED with blockwise scales: dynamic-range arithmetic, with one integer sum per block.
void blockwise_gemm(Call& call, Activation activation) {
  const View weights = call.input(1);
  const View scales = call.input(3);
  const int64_t outputs = weights.shape()[0];
  const int64_t depth = weights.shape()[1];
  const int64_t width = depth / scales.shape()[1];
  const RealRange range = activation_range(activation);
  const std::span<const float> x = call.reals(call.input(0));
  const std::span<int8_t> stored = call.scratch<int8_t>(depth);
  for (int64_t row = 0; row < std::ssize(x) / depth; ++row) {
    const DynamicEncoding encoding = quantize_dynamically(
        x.subspan(row * depth, depth), has_asymmetric_inputs(call.node()), stored.data());
    for (int64_t channel = 0; channel < outputs; ++channel) {
      double y = encoding.has_non_finite ? NAN : 0;
      for (int64_t first = 0; first < depth; first += width) {
        int64_t sum = 0;
        for (int64_t i = first; i < first + width; ++i) {
          sum += (stored[i] - encoding.zero_point) * weights.integer(channel * depth + i);
        }
        y += static_cast<double>(sum) * encoding.scale *
             scales.real(block_index(weights.shape(), scales.shape(), channel, first));
      }
      if (call.has_input(2)) y += call.input(2).real(channel);
      call.output().set_real(row * outputs + channel, std::clamp<double>(y, range.min, range.max));
    }
  }
}

Status fully_connected(Call& call) {
  const auto& attributes = call.get<FullyConnected>();
  if (call.has_input(3)) {
    blockwise_gemm(call, attributes.activation);
    return {};
  }
  const int32_t outputs = call.input(1).shape()[0];
  const int64_t depth = call.input(1).shape()[1];
  const int64_t rows = call.output().size() / outputs;
  const GemmArithmetic gemm(call, call.input(0), attributes.activation, rows);
  gemm.run([&](const auto* x, const auto* weights, auto zero) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t channel = 0; channel < outputs; ++channel) {
        auto sum = zero;
        accumulate(sum, x + row * depth, weights + channel * depth, 1, depth);
        gemm.store(row * outputs + channel, channel, row, sum);
      }
    }
  });
  return {};
}

int32_t height_of(const Shape& matrices) { return matrices[std::max(matrices.rank() - 2, 0)]; }

// A copy with each matrix transposed. The view keeps the old shape.
View transpose_matrices(Call& call, const View& matrices) {
  const Shape& shape = matrices.shape();
  const int64_t height = height_of(shape);
  const int64_t width = shape.back();
  const int64_t size = matrices.size();
  const View copy(matrices.tensor(),
                  call.scratch<std::byte>(static_cast<int64_t>(matrices.tensor().bytes())).data());
  for (int64_t i = 0; i < size; ++i) {
    const int64_t within = i % (height * width);
    copy_elements(matrices, i, copy, i - within + within % width * height + within / width);
  }
  return copy;
}

Shape batches_of(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

Status batch_matmul(Call& call) {
  const auto& attributes = call.get<BatchMatmul>();
  const View a = attributes.transpose_a ? transpose_matrices(call, call.input(0)) : call.input(0);
  const Shape& b = call.input(1).shape();
  const Shape& y = call.output().shape();
  const Shape batches = batches_of(y);
  const auto a_matrix = Addressing::broadcast(batches_of(a.shape()), batches.rank());
  const auto b_matrix = Addressing::broadcast(batches_of(b), batches.rank());
  const int64_t rows = height_of(y);
  const int32_t columns = y.back();
  const int64_t depth = attributes.transpose_b ? b.back() : height_of(b);
  const int64_t column_stride = attributes.transpose_b ? depth : 1;
  const int64_t depth_stride = attributes.transpose_b ? 1 : columns;
  const GemmArithmetic gemm(call, a, Activation::kNone, batches_of(a.shape()).elements() * rows);
  gemm.run([&](const auto* left, const auto* right, auto zero) {
    int64_t index = 0;
    for_each_position(batches, [&](int64_t /*matrix*/, const Coordinates& at) {
      const int64_t first_row = a_matrix(at) * rows;
      const auto* weights = right + b_matrix(at) * depth * columns;
      for (int64_t row = first_row; row < first_row + rows; ++row) {
        for (int32_t column = 0; column < columns; ++column) {
          auto sum = zero;
          if (depth > 0) {
            accumulate(sum, left + row * depth, weights + column * column_stride, depth_stride,
                       depth);
          }
          gemm.store(index++, column, row, sum);
        }
      }
    });
  });
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kBatchMatmul, batch_matmul},
    {Op::kConv2d, conv_2d},
    {Op::kConv3d, conv_3d},
    {Op::kDepthwiseConv2d, conv_2d},
    {Op::kFullyConnected, fully_connected},
    {Op::kGroupedConv2d, conv_2d},
    {Op::kTransposeConv2d, conv_2d},
    {Op::kTransposeConv3d, conv_3d},
};

}  // namespace

std::span<const Kernel> convolution_kernels() { return kKernels; }

}  // namespace linnet::reference
