// SPDX-License-Identifier: Apache-2.0

// The 8-bit depthwise layer for instruction sets whose dot products take pairs of int16.
#include <bit>
#include <numeric>

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/layers/depthwise.h"
#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

constexpr int kMostTaps = 49;

// With a stride of 1, several adjacent pixels are treated as one pixel with all their channels, so
// that they fill whole vectors. Returns how many.
int64_t pixels_at_once(const Kernels& kernels, const ConvolutionShape& shape) {
  constexpr int64_t kMostChannels = 384;
  const int64_t vector = 4 * kernels.lanes;
  const int64_t pixels = vector / std::gcd<int64_t>(shape.y[3], vector);
  return shape.window.x.stride == 1 && pixels * shape.y[3] <= kMostChannels ? pixels : 1;
}

// The output pixels whose windows touch no padding at the sides.
Range inner_pixels(const ConvolutionShape& shape) {
  const WindowAxis& across = shape.window.x;
  const int64_t room = int64_t{shape.x[2]} + across.pad_before - shape.window_width();
  return {divide_up(int64_t{across.pad_before}, across.stride),
          room < 0 ? 0 : std::min<int64_t>(room / across.stride + 1, shape.y[2])};
}

// Packs as PairedDepthwiseRun describes, with the channels repeated `pixels` times.
class PackPairsLayer final : public Layer {
 public:
  PackPairsLayer(Builder& builder, const Filter& filter, int taps, int64_t channels, int64_t pixels,
                 int lanes)
      : filter_(filter),
        taps_(taps),
        channels_(channels),
        block_channels_(4 * lanes),
        block_words_((2 + divide_up(taps, 2)) * block_channels_) {
    name = "pack weights";
    inputs = {filter.weights};
    if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    rows = divide_up(pixels * channels, block_channels_);
    outputs = {builder.temporary_bytes(4 * rows * block_words_)};
    recipe = recipe_of("paired taps", filter.digest(), taps, channels, pixels, lanes);
  }

  void run(const Memory& memory, Range range) const override {
    const auto* weights = memory.at<uint8_t>(inputs[0]);
    const int32_t mask = filter_.unsigned_mask();
    const int32_t zero_point = filter_.unsigned_zero_point();
    const int64_t stride = block_channels_;
    int64_t channel = range.begin * stride % channels_ - 1;
    for (int64_t slot = range.begin * stride; slot < range.end * stride; slot += 16) {
      auto* block =
          memory.at<uint32_t>(outputs[0], slot / stride * block_words_ + slot % stride / 4);
      for (int i = 0; i < 16; ++i) {
        channel = channel + 1 < channels_ ? channel + 1 : 0;
        uint32_t* bias = block + (i % 2 * 2 + i / 8) * (stride / 4) + i % 8 / 2;
        uint32_t* word = bias + stride;
        const uint8_t* w = weights + channel;
        uint32_t sum = 0;
        for (int tap = 0; tap < taps_; tap += 2, w += 2 * channels_, word += stride) {
          const uint32_t first = (w[0] ^ mask) - zero_point;
          const uint32_t second = tap + 1 < taps_ ? (w[channels_] ^ mask) - zero_point : 0;
          *word = (first & 0xffff) | second << 16;
          sum += first + second;
        }
        *word = std::bit_cast<uint32_t>(filter_.multiplier(channel));
        *bias = (inputs.size() > 1 ? *memory.at<uint32_t>(inputs[1], channel) : 0) -
                sum * filter_.input_zero_point;
      }
    }
  }

 private:
  Filter filter_;
  int taps_;
  int64_t channels_;
  int64_t block_channels_;
  int64_t block_words_;
};

class PairedDepthwiseLayer final : public DepthwiseLayer {
 public:
  PairedDepthwiseLayer(Builder& builder, const Kernels& kernels, TensorId x, const Filter& filter,
                       const ConvolutionShape& shape, const FusedOutput& fused)
      : DepthwiseLayer(kernels, shape, fused),
        padding_row_(input_row_size() + kArenaSlack, filter.input_zero_point),
        pixels_at_once_(pixels_at_once(kernels, shape)),
        inner_(inner_pixels(shape)) {
    auto pack = std::make_unique<PackPairsLayer>(builder, filter, shape.height * shape.width,
                                                 shape.y[3], pixels_at_once_, kernels.lanes);
    inputs = {x, pack->outputs[0]};
    builder.add(std::move(pack));
  }

  void run(const Memory& memory, Range range) const override {
    const Window& window = shape_.window;
    const int64_t channels = shape_.y[3];
    const uint8_t* lines[kMostTaps];
    const uint8_t* taps[kMostTaps];
    PairedDepthwiseRun task{.x = taps,
                            .taps = shape_.height * shape_.width,
                            .pixel_stride = pixels_at_once_ * window.x.stride * channels,
                            .packed = memory.at<std::byte>(inputs[1]),
                            .channels = pixels_at_once_ * channels,
                            .epilogue = epilogue_};
    for (int64_t row = range.begin; row < range.end; ++row) {
      find_rows(memory, row, 1, 0, padding_row_.data(),
                {lines, static_cast<size_t>(shape_.height)});
      for (int64_t x = 0; x < shape_.y[2];) {
        const int64_t pixels = x == inner_.begin ? std::max<int64_t>(inner_.size(), 1) : 1;
        task.count = pixels * channels;
        task.y = memory.at<uint8_t>(outputs[0], row * output_row_size() + x * channels);
        int64_t column = x * window.x.stride - window.x.pad_before;
        for (int i = 0; i < shape_.width; ++i, column += window.x.dilation) {
          const bool is_inside = column >= 0 && column < shape_.x[2];
          for (int j = 0; j < shape_.height; ++j) {
            taps[j * shape_.width + i] =
                is_inside ? lines[j] + column * channels : padding_row_.data();
          }
        }
        kernels_.integer_depthwise.paired_run(task);
        x += pixels;
      }
    }
  }

 private:
  std::vector<uint8_t> padding_row_;
  int64_t pixels_at_once_;
  Range inner_;
};

}  // namespace

std::unique_ptr<Layer> paired_depthwise(Builder& builder, TensorId x, const Filter& filter,
                                        const ConvolutionShape& shape, const FusedOutput& fused) {
  const int64_t channels = shape.y[3];
  const Kernels& kernels = builder.target().kernels_for(divide_up(channels, 4));
  if (kernels.integer_depthwise.paired_run == nullptr || filter.may_overflow() ||
      int64_t{shape.height} * shape.width > kMostTaps) {
    return nullptr;
  }
  // Each pixel at the sides takes a call of its own.
  const int64_t vector = 4 * kernels.lanes;
  const bool is_mostly_sides = 2 * inner_pixels(shape).size() < shape.y[2];
  if (2 * pixels_at_once(kernels, shape) * channels < vector ||
      (channels < vector && is_mostly_sides))
    return nullptr;
  return std::make_unique<PairedDepthwiseLayer>(builder, kernels, x, filter, shape, fused);
}

}  // namespace linnet::cpu
