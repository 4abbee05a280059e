// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/convolution.h"

#include <optional>

#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/winograd.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

// How many taps of a window are contiguous in memory: a row of the filter, or one tap with dilation
// or groups, or all taps if the filter is as wide as the image, as in a 1-D convolution.
int64_t taps_per_segment(const ConvolutionShape& shape) {
  const Window& window = shape.window;
  if (shape.groups != 1 || window.x.dilation != 1) return 1;
  const bool spans_lines = shape.width == shape.x[2] && shape.y[2] == 1 &&
                           window.x.pad_before == 0 && window.y.dilation == 1;
  return int64_t{shape.width} * (spans_lines ? shape.height : 1);
}

Gemm::Size gemm_size(const ConvolutionShape& shape) {
  const int64_t taps = taps_per_segment(shape);
  return {shape.groups, shape.y[3] / shape.groups, int64_t{shape.height} * shape.width / taps,
          taps * shape.x[3] / shape.groups, shape.y.product(0, 3)};
}

// The outputs along an axis whose windows lie inside the input.
Range unpadded_outputs(const WindowAxis& axis, int64_t extent, int64_t inputs, int64_t outputs) {
  const int64_t room = inputs + axis.pad_before - extent;
  const int64_t end = room < 0 ? 0 : std::min(room / axis.stride + 1, outputs);
  return {std::min(divide_up(std::max<int64_t>(axis.pad_before, 0), axis.stride), end), end};
}

// A convolution as a GEMM without im2col. The kernels read windows in place: in the input itself,
// or in a padded copy of a few of its rows. Where that copy would be much of the work, as in a
// network's first layer, only the edges of the image are copied.
class ConvolutionLayer final : public Layer {
 public:
  ConvolutionLayer(Builder& builder, TensorId x, const Filter& filter,
                   const ConvolutionShape& shape, const FusedOutput& fused)
      : shape_(shape),
        gemm_(builder, filter, gemm_size(shape), fused),
        zero_point_(filter.input_zero_point),
        encodings_(filter.input_encodings),
        pixel_bytes_(shape.x[3] * gemm_.row_element_bytes()),
        inner_rows_(
            unpadded_outputs(shape.window.y, shape.window_height(), shape.x[1], shape.y[1])),
        inner_columns_(
            unpadded_outputs(shape.window.x, shape.window_width(), shape.x[2], shape.y[2])) {
    if (gemm_.widens() || (shape.is_padded() && !is_worth_patching(builder.kernels().lanes)))
      inner_rows_ = {};
    if (inner_rows_.size() > 0) input_ = lines_of(shape.x[2]);
    if (inner_rows_.size() > 0 && shape.is_padded()) edge_ = lines_of(shape.window_width());
    if (inner_rows_.size() < shape.y[1]) padded_ = lines_of(shape.columns_for(shape.y[2]));
    name = "convolution";
    inputs = {x};
    rows = int64_t{shape.y[0]} * shape.y[1];
    windows = {shape.row_window()};
    gemm_.attach(*this, rows * shape.y[2] * shape.groups);
    if (encodings_ != kNoTensor) inputs.push_back(encodings_);
    if (filter.magnitudes.tensor != kNoTensor)
      direct_.emplace(builder, x, filter, shape, fused).attach(*this);
    if (padded_.bytes > 0) {
      chunk_rows_ = std::min(choose_chunk_rows(), shape.y[1] - inner_rows_.size());
      scratch_bytes = shape.lines_for(chunk_rows_) * padded_.bytes + kArenaSlack;
    }
    if (edge_.bytes > 0) {
      scratch_bytes = std::max<size_t>(scratch_bytes,
                                       shape.lines_for(kPatchedRows) * edge_.bytes + kArenaSlack);
    }
    gemm_.reserve_scratch(*this);
  }

  void run(const Memory& memory, Range range) const override {
    convolve(memory, gemm_.whole({range.begin * shape_.y[2], range.end * shape_.y[2]}));
  }
  void run_share(const Memory& memory, int share, int shares) const override {
    convolve(memory, gemm_.share(rows * shape_.y[2], share, shares));
  }

 private:
  // Lines of pixels in memory, and where the segments of a window lie among them.
  struct Lines {
    int64_t bytes = 0;
    std::vector<ptrdiff_t> segment_offsets = {};
  };
  // Output pixels of one image, in the order of memory. The first is at (y, x).
  struct Chunk {
    int64_t batch;
    int64_t y;
    int64_t x;
    int64_t count;
  };

  // The edges of so many rows are patched together, while their input is in the cache.
  static constexpr int64_t kPatchedRows = 32;

  Lines lines_of(int64_t pixels) const {
    Lines lines{pixels * pixel_bytes_};
    const Window& window = shape_.window;
    const int64_t taps = taps_per_segment(shape_);
    for (int64_t tap = 0; tap < int64_t{shape_.height} * shape_.width; tap += taps) {
      lines.segment_offsets.push_back(tap / shape_.width * window.y.dilation * lines.bytes +
                                      tap % shape_.width * window.x.dilation * pixel_bytes_);
    }
    return lines;
  }

  // Whether to read unpadded rows in place and then recompute their edge pixels, instead of making
  // a padded copy. It compares rough cycles per row. In place, a window at an edge wraps into the
  // adjacent line, so that line must be in memory and hold the whole overhang.
  bool is_worth_patching(int lanes) const {
    const double window_words = 0.25 * shape_.height * shape_.width * pixel_bytes_ / shape_.groups;
    const double per_pixel = 0.5 * window_words * divide_up(shape_.y[3], lanes);
    const double patch =
        60 + (60 + per_pixel) * static_cast<double>(shape_.y[2] - inner_columns_.size());
    const double copy =
        static_cast<double>(shape_.x[2]) * pixel_bytes_ * shape_.window.y.stride / 16;
    return inner_columns_.size() > 0 && shape_.window.y.stride <= shape_.window_height() &&
           shape_.window_width() <= shape_.x[2] && patch < copy &&
           shape_.window.x.pad_before <= shape_.x[2] &&
           shape_.columns_for(shape_.y[2]) - shape_.window.x.pad_before <= 2 * int64_t{shape_.x[2]};
  }

  // The output rows for each padded copy: a whole GEMM block, unless large strides make that too
  // big.
  int64_t choose_chunk_rows() const {
    constexpr int64_t kUsualBytes = 16 << 10;
    constexpr int64_t kMostBytes = 4 << 20;
    const auto fitting = [&](int64_t bytes) {
      return std::max<int64_t>(bytes / padded_.bytes - shape_.window_height(), 0) /
                 shape_.window.y.stride +
             1;
    };
    // Neighbouring chunks copy the same lines, which are many where the window is dilated.
    const int64_t wanted = std::max(divide_up(gemm_.block_rows(), shape_.y[2]),
                                    2 * int64_t{shape_.window_height() - shape_.height});
    return std::clamp(wanted, fitting(kUsualBytes), fitting(kMostBytes));
  }

  int64_t top_line(int64_t y) const {
    return y * shape_.window.y.stride - shape_.window.y.pad_before;
  }
  const std::byte* input_line(const Memory& memory, int64_t batch, int64_t line) const {
    return memory.at<std::byte>(
        inputs[0], (batch * shape_.x[1] + line) * shape_.x[2] * shape_.x[3] * gemm_.input_bytes());
  }

  void pad(std::byte* from, std::byte* to, int32_t value) const {
    if (gemm_.widens()) {
      std::fill(reinterpret_cast<int16_t*>(from), reinterpret_cast<int16_t*>(to), value);
    } else {
      std::memset(from, value, to - from);
    }
  }

  // Makes a padded copy in the scratch of the input lines that `output_rows` rows read, starting at
  // the window of the chunk's first row and column `x`.
  const std::byte* copy_lines(const Memory& memory, const Chunk& chunk, int64_t x,
                              int64_t output_rows, const Lines& lines) const {
    const int64_t first = top_line(chunk.y);
    const int64_t count = shape_.lines_for(output_rows);
    const int64_t before = shape_.window.x.pad_before - x * shape_.window.x.stride;
    const int64_t left = std::max<int64_t>(before, 0);
    const int64_t pixels = std::min(lines.bytes / pixel_bytes_, before + shape_.x[2]) - left;
    const int32_t zero_point =
        encodings_ == kNoTensor ? zero_point_
                                : memory.at<DynamicEncoding>(encodings_, chunk.batch)->zero_point +
                                      storage_offset(DType::kInt8);
    std::byte* done = memory.scratch();
    const int64_t end = pixels > 0 ? std::min<int64_t>(first + count, shape_.x[1]) : 0;
    // Lines with no padding between them are copied together.
    const bool is_dense = pixels == shape_.x[2] && pixels * pixel_bytes_ == lines.bytes;
    const int64_t top = std::max<int64_t>(first, 0);
    const int64_t height = is_dense ? end - top : 1;
    for (int64_t line = top; line < end; line += height) {
      std::byte* target = memory.scratch() + (line - first) * lines.bytes + left * pixel_bytes_;
      const std::byte* source = input_line(memory, chunk.batch, line) +
                                (left - before) * shape_.x[3] * gemm_.input_bytes();
      pad(done, target, zero_point);
      gemm_.copy_input(source, target, height * pixels * shape_.x[3]);
      done = target + height * pixels * pixel_bytes_;
    }
    pad(done, memory.scratch() + count * lines.bytes, zero_point);
    return memory.scratch();
  }

  // `first` is the window of the chunk's first pixel. With a `width` of 1 the pixels are a column.
  void multiply(const Memory& memory, const Chunk& chunk, Range columns, const std::byte* first,
                const Lines& lines, int64_t width) const {
    const int64_t stride = shape_.window.x.stride * pixel_bytes_;
    for (int64_t group = 0; group < shape_.groups; ++group) {
      gemm_.multiply(memory,
                     {.first = first + group * (pixel_bytes_ / shape_.groups),
                      .count = static_cast<int>(chunk.count),
                      .stride = stride,
                      .width = static_cast<int>(width),
                      .x = width == 1 ? 0 : static_cast<int>(chunk.x),
                      .line_skip = shape_.window.y.stride * lines.bytes - width * stride,
                      .segment_offsets = lines.segment_offsets.data(),
                      .segments = static_cast<int>(lines.segment_offsets.size())},
                     group, columns,
                     {.pixel = (chunk.batch * shape_.y[1] + chunk.y) * shape_.y[2] + chunk.x,
                      .channels = shape_.y[3],
                      .first_channel = group * (shape_.y[3] / shape_.groups),
                      .encodings = encodings_ != kNoTensor
                                       ? memory.at<DynamicEncoding>(encodings_, chunk.batch)
                                       : nullptr,
                      .pixel_stride = width == 1 ? shape_.y[2] : 1});
    }
  }

  void convolve_copy(const Memory& memory, const Chunk& chunk, Range columns) const {
    const std::byte* lines =
        copy_lines(memory, chunk, 0, divide_up(chunk.x + chunk.count, shape_.y[2]), padded_);
    multiply(memory, chunk, columns, lines + chunk.x * shape_.window.x.stride * pixel_bytes_,
             padded_, shape_.y[2]);
  }

  // A window that crosses a side of the image reads the neighbouring line, and patch_edges corrects
  // its result. The first and last ones are left out, as they would read lines that are not there.
  void convolve_in_place(const Memory& memory, const Chunk& chunk, Range columns) const {
    const int64_t width = shape_.y[2];
    const int64_t begin = std::max(chunk.x, inner_columns_.begin);
    const int64_t last_row = (chunk.x + chunk.count - 1) / width;
    const int64_t end = std::min(chunk.x + chunk.count, last_row * width + inner_columns_.end);
    if (begin >= end) return;
    const WindowAxis& across = shape_.window.x;
    multiply(memory, {chunk.batch, chunk.y, begin, end - begin}, columns,
             input_line(memory, chunk.batch, top_line(chunk.y)) +
                 (begin * across.stride - across.pad_before) * pixel_bytes_,
             input_, width);
  }

  void patch_edges(const Memory& memory, const Chunk& chunk, Range columns) const {
    const int64_t width = shape_.y[2];
    for (const Range side : {Range{0, inner_columns_.begin}, Range{inner_columns_.end, width}}) {
      for (int64_t x = side.begin; x < side.end; ++x) {
        const int64_t skipped = x < chunk.x ? 1 : 0;
        const Chunk column{chunk.batch, chunk.y + skipped, x,
                           (chunk.x + chunk.count - x + width - 1) / width - skipped};
        if (column.count <= 0) continue;
        multiply(memory, column, columns, copy_lines(memory, column, x, column.count, edge_), edge_,
                 1);
      }
    }
  }

  void convolve(const Memory& memory, const Gemm::Share& share) const {
    if (share.columns.size() == 0) return;
    const int64_t height = shape_.y[1];
    const int64_t width = shape_.y[2];
    for (int64_t pixel = share.pixels.begin; pixel < share.pixels.end;) {
      Chunk chunk{pixel / width / height, pixel / width % height, pixel % width, 0};
      const bool is_inner = chunk.y >= inner_rows_.begin && chunk.y < inner_rows_.end;
      const int64_t end =
          is_inner ? std::min(inner_rows_.end, edge_.bytes > 0 ? chunk.y + kPatchedRows : height)
                   : std::min(chunk.y < inner_rows_.begin ? inner_rows_.begin : height,
                              chunk.y + chunk_rows_);
      chunk.count = std::min(share.pixels.end - pixel, (end - chunk.y) * width - chunk.x);
      if (is_inner) {
        convolve_in_place(memory, chunk, share.columns);
        patch_edges(memory, chunk, share.columns);
      } else {
        convolve_copy(memory, chunk, share.columns);
      }
      pixel += chunk.count;
    }
    if (direct_) direct_->recompute_false_nans(memory, share.pixels, share.columns);
  }

  ConvolutionShape shape_;
  Gemm gemm_;
  std::optional<DirectConvolution> direct_;
  int32_t zero_point_;
  TensorId encodings_;
  int64_t pixel_bytes_;
  // The output rows that read the input in place, and the columns of those that need no patching.
  Range inner_rows_;
  Range inner_columns_;
  // The input, a copy of one column of windows, and a copy of whole rows. Unused ones are empty.
  Lines input_;
  Lines edge_;
  Lines padded_;
  int64_t chunk_rows_ = 0;
};

// A filter as large as the image, which streaming models often have, makes a FULLY_CONNECTED.
bool covers_whole_image(const ConvolutionShape& shape) {
  return shape.groups == 1 && !shape.is_padded() && shape.height == shape.x[1] &&
         shape.width == shape.x[2];
}

void lower_convolution(Builder& builder, const Node& node) {
  const ConvolutionShape shape = convolution_shape(builder.graph(), node);
  lower_gemm(builder, node, builder.stored(node.inputs[0]), filter_of(builder, node),
             node.get<Convolution>().activation, shape,
             [&](TensorId x, const Filter& filter, const FusedOutput& fused) {
               add_convolution(builder, x, filter, shape, fused);
             });
}

constexpr Lowering kLowerings[] = {
    {Op::kConv2d, check_convolution, lower_convolution},
    {Op::kGroupedConv2d, check_convolution, lower_convolution},
};

}  // namespace

ConvolutionShape convolution_shape(const Graph& graph, const Node& node) {
  const Shape& x = graph.input_of(node, 0).shape;
  const Shape& filter = graph.input_of(node, 1).shape;
  ConvolutionShape shape{x,
                         graph.output_of(node).shape,
                         filter[1],
                         filter[2],
                         node.get<Convolution>().window,
                         node.op == Op::kDepthwiseConv2d ? x[3] : x[3] / filter[3],
                         node.op == Op::kDepthwiseConv2d};
  // A stride or dilation that has no effect is reset, lest it enlarge a buffer or overflow an
  // offset.
  if (shape.height == 1) shape.window.y.dilation = 1;
  if (shape.width == 1) shape.window.x.dilation = 1;
  if (shape.y[1] == 1) shape.window.y.stride = 1;
  if (shape.y[2] == 1) shape.window.x.stride = 1;
  return shape;
}

Status check_convolution(const Graph& graph, const Node& node) {
  LINNET_TRY(check_filter_types(graph, node));
  if (!is_resolved(graph, node)) return {};
  const ConvolutionShape shape = convolution_shape(graph, node);
  const double copied =
      static_cast<double>(shape.window_height() + shape.window.y.stride) *
      static_cast<double>(shape.columns_for(shape.y[2]) + 8 * int64_t{shape.window.x.stride}) *
      shape.x[3];
  if (copied > 64.0 * static_cast<double>(shape.x.elements()) + 1e7) {
    return unsupported("the window is far larger than the image");
  }
  return {};
}

void add_convolution(Builder& builder, TensorId x, Filter filter, const ConvolutionShape& shape,
                     const FusedOutput& fused) {
  if ((shape.is_pointwise() || covers_whole_image(shape)) && !filter.is_filler) {
    const int64_t pixels = shape.y.product(0, 3);
    return add_gemm(builder, x, filter,
                    {.pixels = pixels,
                     .depth = shape.x.elements() / pixels,
                     .columns = shape.y[3],
                     .width = shape.y[2],
                     .pixels_per_image = shape.y.product(1, 3)},
                    fused);
  }
  const std::optional<WinogradChoice> winograd = choose_winograd(builder, filter, shape);
  if (!filter.is_quantized() && (winograd || filter.is_filler || shape.is_padded()))
    filter.magnitudes = {builder.temporary(DType::kFloat32, {shape.y[3]})};
  if (winograd) return add_winograd(builder, *winograd, x, filter, shape, fused);
  builder.add(std::make_unique<ConvolutionLayer>(builder, x, filter, shape, fused));
}

std::span<const Lowering> convolution_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
