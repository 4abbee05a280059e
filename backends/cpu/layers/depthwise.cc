// SPDX-License-Identifier: Apache-2.0

// Lowers DEPTHWISE_CONV_2D, and has the 8-bit layers that take dot products along the height.
#include "backends/cpu/layers/depthwise.h"

#include <bit>

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

// How a quantized filter maps to the planes and taps of kernels/depthwise.h.
struct TapLayout {
  int depth;
  int32_t input_zero_point;  // As the dot products see it.
  int rows;                  // Output rows that share their planes.
  int planes;
  int taps;
  // A weight less its zero point may need nine bits. Bytes hold it as a sum, over several passes.
  int passes;
  int64_t block_bytes;
  int64_t blocks;
  int64_t pass_bytes;

  TapLayout(const Kernels& kernels, const Filter& filter, const ConvolutionShape& shape,
            bool in_block_order)
      : depth(kernels.dot_depth),
        input_zero_point(filter.input_zero_point - kernels.dot_offset),
        planes(divide_up(shape.height, depth)) {
    const WindowAxis& down = shape.window.y;
    const bool has_spare_row = shape.height % depth != 0;
    rows = has_spare_row && down.stride == 1 && down.dilation == 1 ? 2 : 1;
    taps = planes * shape.width;
    const int32_t zero_point = filter.unsigned_zero_point();
    passes = depth == 2 || zero_point == 128 ? 1 : (zero_point == 0 ? 3 : 2);
    block_bytes = 4 * kernels.lanes * (kDepthwiseHeaderVectors + int64_t{taps} * rows);
    blocks = round_up(divide_up(int64_t{shape.y[3]}, kernels.lanes), in_block_order ? 4 : 1);
    pass_bytes = blocks * block_bytes;
  }
};

// Packs weights, biases and scales as IntegerDepthwiseRows describes. A row is one block.
class PackDepthwiseLayer final : public Layer {
 public:
  PackDepthwiseLayer(Builder& builder, const Filter& filter, const ConvolutionShape& shape,
                     int lanes, const TapLayout& layout, bool in_block_order)
      : filter_(filter),
        shape_(shape),
        lanes_(lanes),
        layout_(layout),
        in_block_order_(in_block_order) {
    name = "pack weights";
    inputs = {filter.weights};
    if (filter.bias != kNoTensor) inputs.push_back(filter.bias);
    rows = layout.blocks;
    outputs = {builder.temporary_bytes(layout.passes * layout.pass_bytes)};
    recipe = recipe_of("depthwise taps", filter.digest(), shape.height, shape.width, shape.y[3],
                       lanes, layout.depth, layout.input_zero_point, layout.rows, in_block_order);
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t block = range.begin; block < range.end; ++block) {
      auto* words = memory.at<uint32_t>(outputs[0], block * layout_.block_bytes / 4);
      for (int pass = 0; pass < layout_.passes; ++pass) {
        std::memset(words + pass * layout_.pass_bytes / 4, 0, layout_.block_bytes);
      }
      int passes = 1;
      for (int lane = 0; lane < lanes_; lane += 4) {
        const int64_t channel = in_block_order_ ? block / 4 * 4 * lanes_ + lane * 4 + block % 4 * 4
                                                : block * lanes_ + lane;
        if (channel >= shape_.y[3]) break;
        passes = std::max(passes, pack_channels(memory, channel, words + lane));
      }
      words[2 * lanes_] = passes;
    }
  }

 private:
  // Packs four channels, which fit a vector of any instruction set. Returns their count of passes.
  int pack_channels(const Memory& memory, int64_t first, uint32_t* words) const {
    using Lanes = int32_t __attribute__((vector_size(16)));
    using Words = uint32_t __attribute__((vector_size(16), aligned(4)));
    const TapLayout layout = layout_;
    const int64_t channels = shape_.y[3];
    const int64_t width = shape_.width;
    const int64_t lanes = lanes_;
    const int32_t mask = filter_.unsigned_mask();
    const int32_t zero_point = filter_.unsigned_zero_point();
    const int bits = 32 / layout.depth;
    const int32_t limit = 1 << (bits - 1);
    // Spare lanes repeat the last channel.
    const auto at = [&](int i) { return std::min<int64_t>(i, channels - 1 - first); };
    const int64_t offsets[] = {0, at(1), at(2), at(3)};
    const auto* w = memory.at<uint8_t>(inputs[0], first);
    int passes = 1;
    Words sums{};
    for (int y = 0, height = shape_.height; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x, w += channels) {
        Lanes left = (Lanes{w[0], w[offsets[1]], w[offsets[2]], w[offsets[3]]} ^ mask) - zero_point;
        sums += reinterpret_cast<Words>(left);
        for (int pass = 0;; passes = std::max(passes, ++pass + 1)) {
          Lanes part = left;
          if (layout.passes > 1) part = left < -limit ? -limit : (left >= limit ? limit - 1 : left);
          for (int row = 0; row < layout.rows; ++row) {
            const unsigned slot = (y + row) * bits;
            const int64_t vector =
                kDepthwiseHeaderVectors + (slot / 32 * width + x) * layout.rows + row;
            *reinterpret_cast<Words*>(words + pass * (layout.pass_bytes / 4) + vector * lanes) |=
                reinterpret_cast<Words>(part & (2 * limit - 1)) << slot % 32;
          }
          left -= part;
          if (layout.passes == 1 || (left[0] | left[1] | left[2] | left[3]) == 0) break;
        }
      }
    }
    for (int i = 0; i < 4; ++i) {
      const uint32_t bias =
          inputs.size() > 1 ? *memory.at<int32_t>(inputs[1], first + offsets[i]) : 0;
      words[i] = bias - sums[i] * layout.input_zero_point;
      words[lanes + i] = std::bit_cast<uint32_t>(filter_.multiplier(first + offsets[i]));
    }
    return passes;
  }

  Filter filter_;
  ConvolutionShape shape_;
  int lanes_;
  TapLayout layout_;
  bool in_block_order_;
};

class IntegerDepthwiseLayer : public DepthwiseLayer {
 protected:
  IntegerDepthwiseLayer(Builder& builder, const Kernels& kernels, TensorId x, const Filter& filter,
                        const ConvolutionShape& shape, const FusedOutput& fused,
                        bool in_block_order)
      : DepthwiseLayer(kernels, shape, fused),
        layout_(kernels, filter, shape, in_block_order),
        padding_row_(input_row_size() + kArenaSlack, filter.input_zero_point) {
    auto pack = std::make_unique<PackDepthwiseLayer>(builder, filter, shape, kernels.lanes, layout_,
                                                     in_block_order);
    inputs = {x, pack->outputs[0]};
    builder.add(std::move(pack));
    row_multiple = layout_.rows;
    epilogue_.may_overflow = filter.may_overflow();
  }

  // How many output rows to do together, from `row` on.
  int rows_at(int64_t row, Range range) const {
    return static_cast<int>(
        std::min({int64_t{layout_.rows}, range.end - row, shape_.y[1] - row % shape_.y[1]}));
  }

  TapLayout layout_;
  std::vector<uint8_t> padding_row_;
};

class Depthwise3x3Layer final : public IntegerDepthwiseLayer {
 public:
  // The kernels, or null unless they support the layer and its channels fill most of a vector.
  static const Kernels* kernels_for(const Target& target, const Filter& filter,
                                    const ConvolutionShape& shape) {
    const Kernels& kernels = target.kernels_for(divide_up(int64_t{shape.y[3]}, 4));
    const Window& window = shape.window;
    const bool fits = kernels.integer_depthwise.rows_3x3 != nullptr && !filter.may_overflow() &&
                      shape.height == 3 && shape.width == 3 && window.y.dilation == 1 &&
                      window.x.dilation == 1 && window.x.stride == window.y.stride &&
                      window.x.stride <= 2 && shape.y[3] > 2 * kernels.lanes;
    return fits ? &kernels : nullptr;
  }

  Depthwise3x3Layer(Builder& builder, const Kernels& kernels, TensorId x, const Filter& filter,
                    const ConvolutionShape& shape, const FusedOutput& fused)
      : IntegerDepthwiseLayer(builder, kernels, x, filter, shape, fused, true) {}

  void run(const Memory& memory, Range range) const override {
    constexpr int kRowBytesInL1 = 3 << 10;
    // Where vectors share cache lines, go in short stretches, so that the lines stay in L1.
    const bool shares_lines =
        shape_.y[3] > 4 * kernels_.lanes && (shape_.y[3] % 64 != 0 || kernels_.lanes < 16);
    Depthwise3x3Rows task{
        .packed = memory.at<std::byte>(inputs[1]),
        .pass_bytes = layout_.pass_bytes,
        .y_row_stride = output_row_size(),
        .channels = shape_.y[3],
        .input_width = shape_.x[2],
        .output_width = shape_.y[2],
        .stretch = shares_lines ? std::max(16, kRowBytesInL1 / shape_.y[3]) : shape_.y[2],
        .stride = shape_.window.x.stride,
        .pad_before = shape_.window.x.pad_before,
        .padding = padding_row_[0],
        .epilogue = epilogue_};
    for (int64_t row = range.begin; row < range.end; row += task.rows) {
      task.rows = rows_at(row, range);
      task.y = memory.at<uint8_t>(outputs[0], row * output_row_size());
      find_rows(memory, row, task.rows, 0, padding_row_.data(), task.x);
      kernels_.integer_depthwise.rows_3x3(task);
    }
  }
};

// For any filter: interleaves the input rows into planes in scratch, a stretch of pixels at a time.
class PlanarDepthwiseLayer final : public IntegerDepthwiseLayer {
 public:
  PlanarDepthwiseLayer(Builder& builder, TensorId x, const Filter& filter,
                       const ConvolutionShape& shape, const FusedOutput& fused)
      : IntegerDepthwiseLayer(builder, builder.target().kernels_for(shape.y[3]), x, filter, shape,
                              fused, false),
        pixel_bytes_(4 * int64_t{shape.y[3]}) {
    // The planes of a stretch of pixels should stay in the first-level cache.
    constexpr int64_t kPlaneBytes = 16 << 10;
    const int64_t fitting = kPlaneBytes / (layout_.planes * pixel_bytes_ * shape.window.x.stride);
    const int64_t most = std::max(fitting, 4 * shape.window_width());
    stretch_ = round_up(divide_up(int64_t{shape.y[2]}, divide_up(int64_t{shape.y[2]}, most)),
                        kDepthwisePixelMultiple);
    const int64_t columns = shape.columns_for(stretch_);
    plane_bytes_ = round_up(columns * pixel_bytes_ + 4 * kArenaSlack, kBufferAlignment);
    scratch_bytes = layout_.planes * plane_bytes_;
    for (int64_t tap = 0; tap < layout_.taps; ++tap) {
      tap_offsets_.push_back(tap / shape.width * plane_bytes_ +
                             tap % shape.width * shape.window.x.dilation * pixel_bytes_);
    }
    padding_word_ =
        (layout_.input_zero_point & 0xff) * (layout_.depth == 4 ? 0x01010101U : 0x00010001U);
  }

  void run(const Memory& memory, Range range) const override {
    IntegerDepthwiseRows task{.planes = memory.scratch(),
                              .tap_offsets = tap_offsets_.data(),
                              .pixel_stride = shape_.window.x.stride * pixel_bytes_,
                              .taps = layout_.taps,
                              .packed = memory.at<std::byte>(inputs[1]),
                              .pass_bytes = layout_.pass_bytes,
                              .packed_rows = layout_.rows,
                              .y_row_stride = output_row_size(),
                              .channels = shape_.y[3],
                              .epilogue = epilogue_};
    for (int64_t row = range.begin; row < range.end; row += task.rows) {
      task.rows = rows_at(row, range);
      for (int64_t x = 0; x < shape_.y[2]; x += stretch_) {
        task.pixels = static_cast<int>(std::min(stretch_, shape_.y[2] - x));
        task.y = memory.at<uint8_t>(outputs[0], row * output_row_size() + x * shape_.y[3]);
        fill_planes(memory, row, task.rows, x, task.pixels);
        kernels_.integer_depthwise.rows(task);
      }
    }
  }

 private:
  void pad(std::byte* plane, int64_t begin, int64_t end) const {
    kernels_.integer_depthwise.fill(plane + begin * pixel_bytes_, (end - begin) * shape_.y[3],
                                    padding_word_);
  }

  void fill_planes(const Memory& memory, int64_t row, int output_rows, int64_t x,
                   int pixels) const {
    const Window& window = shape_.window;
    const int64_t left = x * window.x.stride - window.x.pad_before;
    const int64_t columns = shape_.columns_for(pixels);
    const int64_t begin = std::clamp<int64_t>(-left, 0, columns);
    const int64_t end = std::clamp<int64_t>(shape_.x[2] - left, begin, columns);
    for (int index = 0; index < layout_.planes; ++index) {
      const uint8_t* sources[4];
      find_rows(memory, row, output_rows, int64_t{index} * layout_.depth, padding_row_.data(),
                sources);
      for (const uint8_t*& source : sources)
        source += std::clamp<int64_t>(left, 0, shape_.x[2]) * shape_.y[3];
      std::byte* plane = memory.scratch() + index * plane_bytes_;
      if (begin > 0) pad(plane, 0, begin);
      kernels_.integer_depthwise.interleave(sources, (end - begin) * shape_.y[3],
                                            plane + begin * pixel_bytes_);
      if (end < columns) pad(plane, end, columns);
    }
  }

  int64_t pixel_bytes_;
  int64_t stretch_;
  int64_t plane_bytes_;
  std::vector<ptrdiff_t> tap_offsets_;
  uint32_t padding_word_;
};

// A depth multiplier becomes a copy that repeats each channel.
TensorId repeat_channels(Builder& builder, TensorId x, ConvolutionShape& shape) {
  const int64_t multiplier = shape.y[3] / shape.x[3];
  if (multiplier == 1) return x;
  const DType type = builder.tensor(x).type;
  const int64_t elements = shape.x.elements();
  shape.x[3] = shape.y[3];
  const TensorId repeated = builder.temporary(type, shape.x);
  add_copy(builder, x, repeated, element_size(type),
           {{.axes = {{elements, 1, multiplier}, {multiplier, 0, 1}}}});
  return repeated;
}

Status check(const Graph& graph, const Node& node) {
  LINNET_TRY(check_convolution(graph, node));
  if (is_dynamic_range(graph, node)) return unsupported("its weights must be dequantized first");
  if (!is_resolved(graph, node)) return {};
  if (graph.input_of(node, 0).shape.product(0, 3) * graph.output_of(node).shape[3] > kMaxElements) {
    return unsupported("the input is too large to repeat by the depth multiplier");
  }
  return {};
}

// Converters write a convolution of one input channel as a depthwise one with a multiplier. As a
// GEMM it needs no repeated input.
void add_as_convolution(Builder& builder, TensorId x, Filter filter, ConvolutionShape shape,
                        const FusedOutput& fused) {
  const TensorId by_channel = builder.temporary(builder.tensor(filter.weights).type,
                                                {shape.y[3], shape.height, shape.width, 1});
  add_transposition(builder, filter.weights, by_channel, int64_t{shape.height} * shape.width,
                    shape.y[3]);
  filter.weights = by_channel;
  shape.is_depthwise = false;
  add_convolution(builder, x, filter, shape, fused);
}

void add_depthwise(Builder& builder, TensorId x, const Filter& filter, ConvolutionShape shape,
                   const FusedOutput& fused) {
  if (shape.x[3] == 1 && shape.y[3] > 1)
    return add_as_convolution(builder, x, filter, shape, fused);
  x = repeat_channels(builder, x, shape);
  if (auto direct = direct_depthwise(builder, x, filter, shape, fused)) {
    builder.add(std::move(direct));
  } else if (auto paired = paired_depthwise(builder, x, filter, shape, fused)) {
    builder.add(std::move(paired));
  } else if (const Kernels* kernels =
                 Depthwise3x3Layer::kernels_for(builder.target(), filter, shape)) {
    builder.add(std::make_unique<Depthwise3x3Layer>(builder, *kernels, x, filter, shape, fused));
  } else {
    builder.add(std::make_unique<PlanarDepthwiseLayer>(builder, x, filter, shape, fused));
  }
}

// The kernels work along a row, so a short sequence that runs down a single column is treated as
// one row. A long one keeps its rows, for the threads.
ConvolutionShape along_the_width(ConvolutionShape shape) {
  constexpr int64_t kMostElements = 32 << 10;
  if (shape.x[2] != 1 || shape.y[2] != 1 || shape.width != 1 || shape.window.x.pad_before != 0 ||
      shape.y.elements() > kMostElements || shape.lines_for(shape.y[1]) > kMostElements) {
    return shape;
  }
  std::swap(shape.x[1], shape.x[2]);
  std::swap(shape.y[1], shape.y[2]);
  std::swap(shape.height, shape.width);
  std::swap(shape.window.y, shape.window.x);
  return shape;
}

void lower(Builder& builder, const Node& node) {
  const ConvolutionShape shape = along_the_width(convolution_shape(builder.graph(), node));
  const TensorId x = builder.stored(node.inputs[0]);
  const Filter filter = filter_of(builder, node);
  add_with_wide_sums(
      builder, x, filter, shape,
      fuse_epilogue(builder, node, node.get<Convolution>().activation, EpilogueLevel::kHardSwish),
      [&](const FusedOutput& to) { add_depthwise(builder, x, filter, shape, to); });
}

constexpr Lowering kLowerings[] = {{Op::kDepthwiseConv2d, check, lower}};

}  // namespace

std::span<const Lowering> depthwise_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
