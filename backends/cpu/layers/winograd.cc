#include "backends/cpu/layers/winograd.h"

#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/winograd.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

constexpr int kPlanes = 16;

// [O,3,3,I] becomes float32 [16,O,I].
class TransformFilterLayer final : public Layer {
 public:
  TransformFilterLayer(Builder& builder, const Filter& filter, const ConvolutionShape& shape)
      : kernels_(builder.kernels()),
        magnitudes_(filter.magnitudes),
        is_half_(filter.encoding.type == DType::kFloat16),
        channels_(shape.x[3]) {
    name = "transform weights";
    inputs = {filter.weights};
    outputs = {builder.temporary(DType::kFloat32, {kPlanes, shape.y[3], channels_})};
    magnitudes_.attach(*this);
    rows = shape.y[3];
    ns = 4.0 * shape.y[3] * channels_;
    scratch_bytes = 9 * sizeof(float) * channels_;
    recipe = recipe_of(name, &kernels_, is_half_, channels_);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t size = 9 * int64_t{channels_};
    auto* widened = reinterpret_cast<float*>(memory.scratch());
    for (int64_t row = range.begin; row < range.end; ++row) {
      if (is_half_)
        kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[0], row * size), widened, size);
      const float* taps = is_half_ ? widened : memory.at<float>(inputs[0], row * size);
      kernels_.winograd.transform_filter(
          taps, channels_, memory.at<float>(outputs[0], row * channels_), rows * channels_);
      magnitudes_.record(kernels_, memory, row, taps, size);
    }
  }

 private:
  const Kernels& kernels_;
  Magnitudes magnitudes_;
  bool is_half_;
  int32_t channels_;
};

Filter transformed(Builder& builder, const Filter& filter, const ConvolutionShape& shape) {
  auto layer = std::make_unique<TransformFilterLayer>(builder, filter, shape);
  const TensorId weights = layer->outputs[0];
  builder.add(std::move(layer));
  return {weights, {.type = DType::kFloat32}};
}

// Tiles always start on even rows, and each of a tile's rows depends only on the inputs under it.
// So a range may cut a tile in half without changing a bit.
class WinogradLayer final : public Layer {
 public:
  WinogradLayer(Builder& builder, TensorId x, const Filter& filter, const ConvolutionShape& shape,
                const Destination& destination)
      : kernels_(builder.kernels().winograd),
        shape_(shape),
        destination_(destination),
        gemm_(builder, transformed(builder, filter, shape), {kPlanes, shape.y[3], 1, shape.x[3]},
              {destination.y}),
        direct_(builder, x, filter, shape, destination),
        bias_(as_float32(builder, filter.bias, shape.y[3])),
        tiles_across_(divide_up(int64_t{shape.y[2]}, 2)),
        block_tiles_(shape.x[3] + shape.y[3] <= 128 ? 24 : 48) {
    name = "winograd";
    inputs = {x};
    rows = int64_t{shape.y[0]} * shape.y[1];
    row_multiple = 2;
    windows = {shape.row_window()};
    if (destination.residual != kNoTensor) {
      inputs.push_back(destination.residual);
      windows.push_back({rows});
    }
    if (destination.slopes != kNoTensor) inputs.push_back(destination.slopes);
    inputs.push_back(bias_);
    gemm_.attach(*this, rows * shape.y[2] * kPlanes / 4);
    direct_.attach(*this);
    scratch_bytes = sizeof(float) * (planes_size() + 4 * int64_t{shape.y[3]});
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t height = shape_.y[1];
    const float largest_weight = direct_.largest_weight(memory);
    for (int64_t image = range.begin / height; image * height < range.end; ++image) {
      const Range wanted{std::max<int64_t>(range.begin - image * height, 0),
                         std::min(range.end - image * height, height)};
      const int64_t end = divide_up(wanted.end, 2) * tiles_across_;
      for (int64_t tile = wanted.begin / 2 * tiles_across_, count = 0; tile < end; tile += count) {
        count = end - tile <= most_tiles() ? end - tile : block_tiles_;
        run_block(memory, image, wanted, {tile, tile + count}, largest_weight);
      }
    }
  }

 private:
  int64_t most_tiles() const { return block_tiles_ + block_tiles_ / 3; }
  // An odd number of cache lines, so that the planes do not compete for the same cache sets.
  int64_t plane_step(int64_t channels) const { return round_up(most_tiles() * channels, 32) + 16; }
  int64_t planes_size() const {
    return kPlanes * (plane_step(shape_.x[3]) + plane_step(shape_.y[3]));
  }

  // Calls visit(top row, first column, planes) for each part of the block that lies in one row of
  // tiles.
  template <typename Visit>
  void for_each_stretch(Range tiles, float* planes, int32_t channels, Visit visit) const {
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      count = std::min(tiles.end - tile, tiles_across_ - tile % tiles_across_);
      visit(tile / tiles_across_ * 2, tile % tiles_across_ * 2,
            {planes + (tile - tiles.begin) * channels, plane_step(channels),
             static_cast<int>(count), channels});
    }
  }

  void run_block(const Memory& memory, int64_t image, Range wanted, Range tiles,
                 float largest_weight) const {
    const Shape& x = shape_.x;
    const Shape& y = shape_.y;
    auto* const spread = reinterpret_cast<float*>(memory.scratch());
    float* const products = spread + kPlanes * plane_step(x[3]);
    float largest_input = 0;
    for_each_stretch(
        tiles, spread, x[3], [&](int64_t top, int64_t left, const WinogradPlanes& planes) {
          WinogradInput input{{}, x[2], static_cast<int>(left - shape_.window.x.pad_before)};
          for (int64_t row = std::max(top, wanted.begin); row < std::min(top + 2, wanted.end) + 2;
               ++row) {
            const int64_t line = row - shape_.window.y.pad_before;
            if (line < 0 || line >= x[1]) continue;
            input.rows[row - top] =
                memory.at<float>(inputs[0], (image * x[1] + line) * x[2] * x[3]);
          }
          largest_input = max_or_nan(largest_input, kernels_.transform_input(input, planes));
        });
    for (int plane = 0; plane < kPlanes; ++plane) {
      gemm_.multiply(
          memory, dense_rows(spread + plane * plane_step(x[3]), tiles.size(), sizeof(float) * x[3]),
          plane, {0, y[3]},
          {.pixel = 0, .channels = y[3], .elsewhere = products + plane * plane_step(y[3])});
    }
    for_each_stretch(
        tiles, products, y[3], [&](int64_t top, int64_t left, const WinogradPlanes& planes) {
          WinogradOutput output{.pixels = static_cast<int>(y[2] - left),
                                .bias = memory.at<float>(bias_),
                                .finish = destination_.finish,
                                .residual_channels = destination_.residual_channels};
          if (destination_.slopes != kNoTensor)
            output.slopes = memory.at<float>(destination_.slopes);
          for (int64_t row = std::max(top, wanted.begin); row < std::min(top + 2, wanted.end);
               ++row) {
            const int64_t pixel = (image * y[1] + row) * y[2] + left;
            output.rows[row - top] = memory.at<float>(outputs[0], pixel * y[3]);
            if (destination_.residual == kNoTensor) continue;
            output.residuals[row - top] =
                memory.at<float>(destination_.residual, pixel * output.residual_channels);
          }
          kernels_.transform_output(planes, output);
          if (largest_input * largest_weight <= kLargestCancellation) return;
          redo_inaccurate(memory, (image * y[1] + top) * y[2] + left, largest_input, planes,
                          output);
        });
  }

  // Sums directly each output of a stretch of tiles that has lost too much to cancellation.
  void redo_inaccurate(const Memory& memory, int64_t first_pixel, float largest_in_block,
                       WinogradPlanes planes, const WinogradOutput& output) const {
    const int64_t channels = shape_.y[3];
    float* const sums = reinterpret_cast<float*>(memory.scratch()) + planes_size();
    const float* largest_weights = direct_.largest_weight_per_channel(memory);
    const int tiles = std::exchange(planes.tiles, 1);
    for (int tile = 0; tile < tiles; ++tile, planes.first += channels) {
      // Once more, without the residual and the activation.
      kernels_.transform_output(
          planes, {.rows = {sums, sums + 2 * channels}, .pixels = 2, .bias = output.bias});
      for (int corner = 0; corner < 4; ++corner) {
        const int row = corner / 2;
        const int column = 2 * tile + corner % 2;
        if (output.rows[row] == nullptr || column >= output.pixels) continue;
        const auto next_inaccurate = [&](float largest_input, int64_t channel) {
          return kernels_.find_inaccurate(sums + corner * channels, largest_weights, largest_input,
                                          channel, channels);
        };
        if (next_inaccurate(largest_in_block, 0) == channels) continue;
        // Blocks depend on how the rows are divided, so only the pixel's own window may decide.
        const int64_t pixel = first_pixel + int64_t{row} * shape_.y[2] + column;
        const float largest = direct_.largest_input(memory, pixel);
        if (std::isnan(largest)) continue;  // The outputs are NaN, and rightly so.
        for (int64_t i = 0; (i = next_inaccurate(largest, i)) < channels; ++i)
          direct_.recompute(memory, pixel, i);
      }
    }
  }

  const WinogradKernels& kernels_;
  ConvolutionShape shape_;
  Destination destination_;
  Gemm gemm_;
  DirectConvolution direct_;
  TensorId bias_;
  int64_t tiles_across_;
  int64_t block_tiles_;
};

}  // namespace

bool suits_winograd(const Builder& builder, const Filter& filter, const ConvolutionShape& shape) {
  const Window& window = shape.window;
  return !filter.is_quantized() && builder.tensor(filter.weights).is_constant() &&
         shape.groups == 1 && shape.height == 3 && shape.width == 3 && window.y.stride == 1 &&
         window.x.stride == 1 && window.y.dilation == 1 && window.x.dilation == 1 &&
         std::min(shape.x[3], shape.y[3]) >= 16 && std::min(shape.y[1], shape.y[2]) >= 6 &&
         shape.y.product(1, 3) >= 100 && int64_t{kPlanes} * shape.x[3] * shape.y[3] <= kMaxElements;
}

void add_winograd(Builder& builder, TensorId x, const Filter& filter, const ConvolutionShape& shape,
                  const Destination& destination) {
  builder.add(std::make_unique<WinogradLayer>(builder, x, filter, shape, destination));
}

}  // namespace linnet::cpu
