// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/winograd.h"

#include <cmath>
#include <numeric>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/kernels/winograd.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

// Of a tile's outputs. 1 x 1 stands for a plain GEMM.
struct Tile {
  int32_t height;
  int32_t width;

  int32_t planes() const { return (height + 2) * (width + 2); }
  int64_t outputs() const { return int64_t{height} * width; }
};

Tile tile_of(const WinogradTransforms& transforms) { return {transforms.height, transforms.width}; }

// [O,3,3,I] becomes [planes,O,I], of float32 or int16. For bytes, the second output is an int32
// bias with the input's zero point folded in, and then a float32 scale, for each channel.
class TransformFilterLayer final : public Layer {
 public:
  TransformFilterLayer(Builder& builder, const WinogradChoice& choice, const Filter& filter,
                       const ConvolutionShape& shape)
      : choice_(choice), filter_(filter), channels_(shape.x[3]) {
    const int planes = tile_of(choice.transforms).planes();
    name = "transform weights";
    inputs = {filter.weights};
    outputs = {builder.temporary(filter.is_quantized() ? DType::kInt16 : DType::kFloat32,
                                 {planes, shape.y[3], channels_})};
    if (filter.is_quantized()) {
      outputs.push_back(builder.temporary(DType::kInt32, {2, shape.y[3]}));
      if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    }
    filter.magnitudes.attach(*this);
    rows = shape.y[3];
    ns = 0.25 * planes * shape.y[3] * channels_;
    scratch_bytes = 9 * sizeof(float) * channels_;
    recipe = recipe_of(name, choice.kernels.lanes, planes, filter.digest(), channels_);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t row_bytes = int64_t{channels_} * (filter_.is_quantized() ? 2 : 4);
    for (int64_t row = range.begin; row < range.end; ++row) {
      choice_.transforms.filter(
          filter_.is_quantized() ? read_bytes(memory, row) : read_floats(memory, row),
          {memory.at<std::byte>(outputs[0], row * row_bytes), rows * row_bytes, 1, channels_});
    }
  }

 private:
  const void* read_floats(const Memory& memory, int64_t row) const {
    const int64_t size = 9 * int64_t{channels_};
    auto* taps = reinterpret_cast<float*>(memory.scratch());
    if (filter_.encoding.type == DType::kFloat16) {
      choice_.kernels.convert.widen_halves(memory.at<uint16_t>(inputs[0], row * size), taps, size);
    } else {
      taps = memory.at<float>(inputs[0], row * size);
    }
    filter_.magnitudes.record(choice_.kernels, memory, row, taps, size);
    return taps;
  }

  const void* read_bytes(const Memory& memory, int64_t row) const {
    const int64_t size = 9 * int64_t{channels_};
    auto* taps = reinterpret_cast<int16_t*>(memory.scratch());
    choice_.kernels.convert.widen_bytes(memory.at<uint8_t>(inputs[0], row * size), taps, size,
                                        filter_.unsigned_mask(), filter_.unsigned_zero_point());
    const uint32_t sum = std::accumulate(taps, taps + size, 0);
    const uint32_t bias = inputs.size() > 1 ? *memory.at<int32_t>(inputs[1], row) : 0;
    *memory.at<uint32_t>(outputs[1], row) = bias + sum * (128 - filter_.input_zero_point);
    *memory.at<float>(outputs[1], rows + row) = filter_.multiplier(row);
    return taps;
  }

  WinogradChoice choice_;
  Filter filter_;
  int32_t channels_;
};

struct TransformedFilter {
  Filter planes;
  TensorId bias;  // For bytes, the scales follow.
};

TransformedFilter transform(Builder& builder, const WinogradChoice& choice, const Filter& filter,
                            const ConvolutionShape& shape) {
  auto layer = std::make_unique<TransformFilterLayer>(builder, choice, filter, shape);
  const std::vector<TensorId> outputs = layer->outputs;
  builder.add(std::move(layer));
  return {{outputs[0], {.type = builder.tensor(outputs[0]).type}},
          filter.is_quantized() ? outputs[1] : as_float32(builder, filter.bias, shape.y[3])};
}

// Tiles lie on a fixed grid, and always get all their inputs. So a range may cut through a tile
// without changing a bit.
class WinogradLayer final : public Layer {
 public:
  WinogradLayer(Builder& builder, const WinogradChoice& choice, TensorId x, const Filter& filter,
                const TransformedFilter& transformed, const ConvolutionShape& shape,
                const FusedOutput& fused)
      : choice_(choice),
        shape_(shape),
        fused_(fused),
        tile_(tile_of(choice.transforms)),
        tiles_across_(divide_up(shape.y[2], tile_.width)),
        gemm_(builder, transformed.planes,
              {.matrices = tile_.planes(),
               .columns = shape.y[3],
               .segments = 1,
               .segment_length = shape.x[3],
               .uses_all_matrices = true},
              {.y = fused.y, .stores_sums = filter.is_quantized()}),
        bias_(transformed.bias),
        zero_point_(filter.input_zero_point) {
    name = "winograd";
    inputs = {x};
    rows = int64_t{shape.y[0]} * shape.y[1];
    row_multiple = tile_.height;
    windows = {shape.row_window()};
    if (fused.residual != kNoTensor) {
      inputs.push_back(fused.residual);
      windows.push_back({rows});
    }
    if (fused.slopes != kNoTensor) inputs.push_back(fused.slopes);
    inputs.push_back(bias_);
    gemm_.attach(*this, rows * shape.y[2] * tile_.planes() / tile_.outputs());
    if (!filter.is_quantized()) direct_.emplace(builder, x, filter, shape, fused).attach(*this);
    const int64_t tile_bytes =
        std::max(shape.x[3] * gemm_.row_element_bytes(), 4 * int64_t{shape.y[3]});
    // An odd number of cache lines, so that the planes do not compete for the same cache sets.
    plane_bytes_ = round_up(std::min(kMostTiles,
                                     tiles_across_ * divide_up(int64_t{shape.y[1]}, tile_.height)) *
                                tile_bytes,
                            128) +
                   64;
    scratch_bytes = planes_bytes() + sizeof(float) * tile_.outputs() * shape.y[3] + kArenaSlack;
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t height = shape_.y[1];
    const float largest_weight = direct_ ? direct_->largest_weight(memory) : 0;
    for (int64_t image = range.begin / height; image * height < range.end; ++image) {
      const Range wanted{std::max<int64_t>(range.begin - image * height, 0),
                         std::min(range.end - image * height, height)};
      const int64_t end = divide_up(wanted.end, tile_.height) * tiles_across_;
      for (int64_t tile = wanted.begin / tile_.height * tiles_across_, count = 0; tile < end;
           tile += count) {
        count = end - tile <= kMostTiles ? end - tile : kBlockTiles;
        run_block(memory, image, wanted, {tile, tile + count}, largest_weight);
      }
    }
  }

 private:
  // Neighbouring tiles in one row.
  struct Stretch {
    int64_t image;
    int64_t top;
    int64_t left;
    int64_t first_in_block;
    int tiles;
  };

  // The tiles in one block, which are the rows of each plane's GEMM. A short last block joins the
  // one before it.
  static constexpr int64_t kBlockTiles = 48;
  static constexpr int64_t kMostTiles = 64;

  // Each plane's GEMM writes over the inputs of the plane before it, so only one spare is needed.
  int64_t planes_bytes() const { return (tile_.planes() + 1) * plane_bytes_; }
  WinogradPlanes spread(const Memory& memory, const Stretch& stretch) const {
    return {memory.scratch() + plane_bytes_ +
                stretch.first_in_block * shape_.x[3] * gemm_.row_element_bytes(),
            plane_bytes_, stretch.tiles, shape_.x[3]};
  }
  WinogradPlanes products(const Memory& memory, const Stretch& stretch) const {
    return {memory.scratch() + 4 * stretch.first_in_block * shape_.y[3], plane_bytes_,
            stretch.tiles, shape_.y[3]};
  }

  template <typename Visit>
  void for_each_stretch(int64_t image, Range tiles, Visit visit) const {
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      count = std::min(tiles.end - tile, tiles_across_ - tile % tiles_across_);
      visit({image, tile / tiles_across_ * tile_.height, tile % tiles_across_ * tile_.width,
             tile - tiles.begin, static_cast<int>(count)});
    }
  }

  WinogradInput input_of(const Memory& memory, const Stretch& stretch) const {
    const Shape& x = shape_.x;
    const Window& window = shape_.window;
    // What no output reads counts as padding, since it may not be in memory.
    WinogradInput input{.width = x[2],
                        .first_column = static_cast<int>(stretch.left - window.x.pad_before),
                        .zero_point = static_cast<uint8_t>(zero_point_)};
    for (int64_t row = stretch.top;
         row < std::min<int64_t>(stretch.top + tile_.height, shape_.y[1]) + 2; ++row) {
      const int64_t line = row - window.y.pad_before;
      if (line < 0 || line >= x[1]) continue;
      input.rows[row - stretch.top] = memory.at<std::byte>(
          inputs[0], (stretch.image * x[1] + line) * x[2] * x[3] * gemm_.input_bytes());
    }
    return input;
  }

  WinogradOutput output_of(const Memory& memory, const Stretch& stretch, Range wanted) const {
    const Shape& y = shape_.y;
    WinogradOutput output{.pixels = static_cast<int>(y[2] - stretch.left),
                          .bias = memory.at<std::byte>(bias_),
                          .epilogue = fused_.epilogue,
                          .residual_channels = fused_.residual_channels,
                          .applies_silu = fused_.activation == SmoothActivation::kSilu,
                          .scales = memory.at<float>(bias_, y[3])};
    if (fused_.slopes != kNoTensor) output.slopes = memory.at<float>(fused_.slopes);
    for (int64_t row = std::max(stretch.top, wanted.begin);
         row < std::min(stretch.top + tile_.height, wanted.end); ++row) {
      const int64_t pixel = (stretch.image * y[1] + row) * y[2] + stretch.left;
      output.rows[row - stretch.top] =
          memory.at<std::byte>(outputs[0], pixel * y[3] * gemm_.input_bytes());
      if (fused_.residual == kNoTensor) continue;
      output.residuals[row - stretch.top] =
          memory.at<float>(fused_.residual, pixel * output.residual_channels);
    }
    return output;
  }

  // Transforms the inputs of a block of tiles, runs one GEMM for each plane, and transforms the
  // results into the `wanted` rows.
  void run_block(const Memory& memory, int64_t image, Range wanted, Range tiles,
                 float largest_weight) const {
    const WinogradTransforms& transforms = choice_.transforms;
    float largest_input = 0;
    for_each_stretch(image, tiles, [&](const Stretch& stretch) {
      largest_input = max_or_nan(
          largest_input, transforms.input(input_of(memory, stretch), spread(memory, stretch)));
    });
    gemm_.multiply_each_matrix(memory,
                               dense_rows(memory.scratch() + plane_bytes_, tiles.size(),
                                          shape_.x[3] * gemm_.row_element_bytes()),
                               memory.scratch(), plane_bytes_);
    for_each_stretch(image, tiles, [&](const Stretch& stretch) {
      const WinogradOutput output = output_of(memory, stretch, wanted);
      transforms.output(products(memory, stretch), output);
      if (largest_input * largest_weight <= transforms.largest_cancellation) return;
      for (int tile = 0; tile < stretch.tiles; ++tile) {
        const Stretch one{image, stretch.top, stretch.left + int64_t{tile} * tile_.width,
                          stretch.first_in_block + tile, 1};
        redo_inaccurate(memory, one, output, largest_weight);
      }
    });
  }

  float largest_input_of(const Memory& memory, const Stretch& tile) const {
    const WinogradInput input = input_of(memory, tile);
    const int64_t first = std::max(input.first_column, 0);
    const int64_t pixels = std::min(input.first_column + tile_.width + 2, input.width) - first;
    float largest = 0;
    for (const std::byte* row : input.rows) {
      if (row == nullptr || pixels <= 0) continue;
      largest = max_or_nan(largest, choice_.kernels.reduce.largest_magnitude(
                                        reinterpret_cast<const float*>(row) + first * shape_.x[3],
                                        pixels * shape_.x[3]));
    }
    return largest;
  }

  // Sums directly each output of a tile that has lost too much to cancellation. Blocks depend on
  // how the rows are divided, so only the tile's own inputs may decide.
  void redo_inaccurate(const Memory& memory, const Stretch& tile, const WinogradOutput& output,
                       float largest_weight) const {
    const float excess = largest_input_of(memory, tile) / choice_.transforms.largest_cancellation;
    if (excess * largest_weight <= 1) return;
    const int64_t channels = shape_.y[3];
    // Once more, without the residual and the activation.
    WinogradOutput plain{.pixels = tile_.width, .bias = output.bias};
    for (int row = 0; row < tile_.height; ++row)
      plain.rows[row] =
          memory.scratch() + planes_bytes() + sizeof(float) * row * tile_.width * channels;
    choice_.transforms.output(products(memory, tile), plain);
    for (int row = 0; row < tile_.height; ++row) {
      if (output.rows[row] == nullptr) continue;
      for (int64_t x = tile.left; x < std::min<int64_t>(tile.left + tile_.width, shape_.y[2]);
           ++x) {
        const int64_t pixel = (tile.image * shape_.y[1] + tile.top + row) * shape_.y[2] + x;
        // Such outputs are NaN, and rightly so.
        if (std::isnan(excess) && std::isnan(direct_->largest_input(memory, pixel))) continue;
        const float* sums = reinterpret_cast<float*>(plain.rows[row]) + (x - tile.left) * channels;
        for (int64_t i = 0; (i = choice_.kernels.winograd.find_inaccurate(
                                 sums, direct_->largest_weight_per_channel(memory), excess, i,
                                 channels)) < channels;
             ++i)
          direct_->recompute(memory, pixel, i);
      }
    }
  }

  WinogradChoice choice_;
  ConvolutionShape shape_;
  FusedOutput fused_;
  Tile tile_;
  int64_t tiles_across_;
  Gemm gemm_;
  std::optional<DirectConvolution> direct_;
  TensorId bias_;
  int32_t zero_point_;
  int64_t plane_bytes_;
};

// A rough time for one image with this tile, to choose between the tiles and a plain GEMM.
double estimate_ns(const Kernels& kernels, const Filter& filter, const ConvolutionShape& shape,
                   Tile tile) {
  const double element_bytes = filter.is_quantized() ? 2 : 4;
  const double input_vectors = shape.x[3] * element_bytes / (4 * kernels.lanes);
  const double output_vectors = divide_up(shape.y[3], kernels.lanes);
  const double ns_per_product = filter.is_quantized() ? 0.11 : 0.17;
  const double planes = tile.planes();
  const bool is_plain = tile.outputs() == 1;
  // A plain GEMM skips the zeros that a ReLU has left. The transforms fill those in.
  const double density = !filter.is_quantized()
                             ? 0.9
                             : (filter.input_zero_point == 0 && output_vectors >= 8 ? 0.75 : 1);
  // Dot products of bytes take twice as many terms as those of the transforms' int16, and the
  // processors that have them multiply faster in relation to the transforms.
  const double plain_share = word_elements(kernels, filter) == 4 ? 0.35 : density;
  const double ns_per_plane = is_plain ? plain_share * ns_per_product * shape.x[3] * output_vectors
                                       : ns_per_product * (shape.x[3] + 3) * output_vectors +
                                             0.7 * input_vectors + 0.5 * output_vectors;
  const double weight_bytes = planes * element_bytes * shape.x[3] * shape.y[3];
  const double ns_per_weight_byte = weight_bytes > 1e6 ? 0.04 : 0.01;
  return planes * ns_per_plane * divide_up(shape.y[1], tile.height) *
             divide_up(shape.y[2], tile.width) +
         ns_per_weight_byte * weight_bytes + (is_plain ? 0 : 15 * planes);
}

}  // namespace

std::optional<WinogradChoice> choose_winograd(const Builder& builder, const Filter& filter,
                                              const ConvolutionShape& shape) {
  const Window& window = shape.window;
  if (filter.is_dynamic_range || filter.may_wrap || filter.may_overflow() ||
      !builder.tensor(filter.weights).is_constant() || shape.groups != 1 || shape.height != 3 ||
      shape.width != 3 || window.y.stride != 1 || window.x.stride != 1 || window.y.dilation != 1 ||
      window.x.dilation != 1 ||
      int64_t{Tile{4, 4}.planes()} * shape.x[3] * shape.y[3] > kMaxElements) {
    return std::nullopt;
  }
  const int64_t lanes = std::min(shape.x[3] / (filter.is_quantized() ? 2 : 1), shape.y[3]);
  const Target& target = builder.target();
  const Kernels* kernels = lanes >= target.kernels->lanes ? target.kernels : target.narrow_kernels;
  if (kernels == nullptr || lanes < kernels->lanes) return std::nullopt;
  const int64_t largest_sum =
      int64_t{9} * shape.x[3] * 128 * reach_from(filter.unsigned_zero_point());
  const WinogradTransforms* best = nullptr;
  double least_ns = estimate_ns(target.kernels_for(shape.y[3]), filter, shape, {1, 1});
  for (const WinogradTransforms& transforms :
       filter.is_quantized() ? kernels->winograd.bytes : kernels->winograd.floats) {
    if (filter.is_quantized() && largest_sum >= transforms.sum_limit) continue;
    const double ns = estimate_ns(*kernels, filter, shape, tile_of(transforms));
    // The weights grow, which a small gain is not worth.
    if (ns > 0.93 * least_ns) continue;
    least_ns = ns;
    best = &transforms;
  }
  return best != nullptr ? std::optional(WinogradChoice{*kernels, *best}) : std::nullopt;
}

void add_winograd(Builder& builder, const WinogradChoice& choice, TensorId x, const Filter& filter,
                  const ConvolutionShape& shape, const FusedOutput& fused) {
  const TransformedFilter transformed = transform(builder, choice, filter, shape);
  builder.add(
      std::make_unique<WinogradLayer>(builder, choice, x, filter, transformed, shape, fused));
}

}  // namespace linnet::cpu
