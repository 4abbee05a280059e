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

// Neighbouring taps of a filter row are one run of memory, unless dilation or groups part them.
bool has_row_segments(const ConvolutionShape& shape) {
  return shape.groups == 1 && shape.window.x.dilation == 1;
}

Gemm::Size gemm_size(const ConvolutionShape& shape) {
  const int64_t taps = has_row_segments(shape) ? shape.width : 1;
  return {shape.groups, shape.y[3] / shape.groups, int64_t{shape.height} * shape.width / taps,
          taps * shape.x[3] / shape.groups, shape.y.product(0, 3)};
}

// The kernels read windows in place: in the input itself, or in a padded copy of a few of its rows.
class ConvolutionLayer final : public Layer {
 public:
  ConvolutionLayer(Builder& builder, TensorId x, const Filter& filter,
                   const ConvolutionShape& shape, const Destination& destination)
      : shape_(shape),
        gemm_(builder, filter, gemm_size(shape), destination),
        zero_point_(filter.input_zero_point),
        encodings_(filter.input_encodings),
        pixel_bytes_(shape.x[3] * gemm_.row_element_bytes()) {
    const Window& window = shape.window;
    const int64_t columns = shape.columns_for(shape.y[2]);
    copies_ = gemm_.widens() || shape.is_padded();
    line_bytes_ = (copies_ ? columns : shape.x[2]) * pixel_bytes_;
    for (int64_t y = 0; y < shape.height; ++y) {
      for (int64_t tap = 0; tap < (has_row_segments(shape) ? 1 : shape.width); ++tap) {
        segment_offsets_.push_back(y * window.y.dilation * line_bytes_ +
                                   tap * window.x.dilation * pixel_bytes_);
      }
    }
    name = "convolution";
    inputs = {x};
    rows = int64_t{shape.y[0]} * shape.y[1];
    windows = {shape.row_window()};
    gemm_.attach(*this, rows * shape.y[2] * shape.groups);
    if (encodings_ != kNoTensor) inputs.push_back(encodings_);
    if (filter.magnitudes.tensor != kNoTensor)
      direct_.emplace(builder, x, filter, shape, destination).attach(*this);
    chunk_rows_ = shape.y[1];
    if (copies_) {
      // A whole block of rows, unless huge strides would make that a huge copy.
      constexpr int64_t kUsualBytes = 16 << 10;
      constexpr int64_t kMostBytes = 4 << 20;
      const auto fitting = [&](int64_t bytes) {
        return std::max<int64_t>(bytes / line_bytes_ - shape.window_height(), 0) / window.y.stride +
               1;
      };
      // Neighbouring chunks copy the same lines, which are many where the window is dilated.
      const int64_t wanted = std::max(divide_up(gemm_.block_rows(), shape.y[2]),
                                      2 * int64_t{shape.window_height() - shape.height});
      chunk_rows_ =
          std::min(chunk_rows_, std::clamp(wanted, fitting(kUsualBytes), fitting(kMostBytes)));
      scratch_bytes = shape_.lines_for(chunk_rows_) * line_bytes_ + kArenaSlack;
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

  const std::byte* copy_lines(const Memory& memory, int64_t batch, int64_t first,
                              int64_t count) const {
    const int64_t before = shape_.window.x.pad_before;
    const int64_t left = std::max<int64_t>(before, 0);
    const int64_t pixels = std::min(line_bytes_ / pixel_bytes_, before + shape_.x[2]) - left;
    const int32_t zero_point = encodings_ == kNoTensor
                                   ? zero_point_
                                   : memory.at<DynamicEncoding>(encodings_, batch)->zero_point +
                                         storage_offset(DType::kInt8);
    std::byte* done = memory.scratch();
    const int64_t end = pixels > 0 ? std::min<int64_t>(first + count, shape_.x[1]) : 0;
    for (int64_t line = std::max<int64_t>(first, 0); line < end; ++line) {
      std::byte* target = memory.scratch() + (line - first) * line_bytes_ + left * pixel_bytes_;
      const std::byte* source =
          input_line(memory, batch, line) + (left - before) * shape_.x[3] * gemm_.input_bytes();
      pad(done, target, zero_point);
      if (gemm_.widens()) {
        gemm_.widen(source, target, pixels * shape_.x[3]);
      } else {
        std::memcpy(target, source, pixels * pixel_bytes_);
      }
      done = target + pixels * pixel_bytes_;
    }
    pad(done, memory.scratch() + count * line_bytes_, zero_point);
    return memory.scratch();
  }

  void convolve(const Memory& memory, const Gemm::Share& share) const {
    if (share.columns.size() == 0) return;
    const Window& window = shape_.window;
    const int64_t width = shape_.y[2];
    const int64_t step = window.x.stride * pixel_bytes_;
    for (int64_t pixel = share.pixels.begin, count = 0; pixel < share.pixels.end; pixel += count) {
      const int64_t batch = pixel / width / shape_.y[1];
      const int64_t y = pixel / width % shape_.y[1];
      const int64_t x = pixel % width;
      count =
          std::min(share.pixels.end - pixel, std::min(chunk_rows_, shape_.y[1] - y) * width - x);
      const int64_t line = y * window.y.stride - window.y.pad_before;
      const std::byte* lines =
          copies_ ? copy_lines(memory, batch, line, shape_.lines_for(divide_up(x + count, width)))
                  : input_line(memory, batch, line);
      for (int64_t group = 0; group < shape_.groups; ++group) {
        gemm_.multiply(
            memory,
            {.first = lines + x * step + group * (pixel_bytes_ / shape_.groups),
             .count = static_cast<int>(count),
             .step = step,
             .width = static_cast<int>(width),
             .x = static_cast<int>(x),
             .line_skip = window.y.stride * line_bytes_ - width * step,
             .segment_offsets = segment_offsets_.data(),
             .segments = static_cast<int>(segment_offsets_.size())},
            group, share.columns,
            {.pixel = pixel,
             .channels = shape_.y[3],
             .first_channel = group * (shape_.y[3] / shape_.groups),
             .encodings = encodings_ != kNoTensor ? memory.at<DynamicEncoding>(encodings_, batch)
                                                  : nullptr});
      }
    }
    if (direct_) direct_->recompute_false_nans(memory, share.pixels, share.columns);
  }

  ConvolutionShape shape_;
  Gemm gemm_;
  std::optional<DirectConvolution> direct_;
  int32_t zero_point_;
  TensorId encodings_;
  int64_t pixel_bytes_;
  bool copies_;
  int64_t line_bytes_;
  int64_t chunk_rows_;
  std::vector<ptrdiff_t> segment_offsets_;
};

// As in each step of a streaming model. Such a convolution is a FULLY_CONNECTED.
bool covers_whole_image(const ConvolutionShape& shape) {
  return shape.groups == 1 && !shape.is_padded() && shape.height == shape.x[1] &&
         shape.width == shape.x[2];
}

void lower_convolution(Builder& builder, const Node& node) {
  const ConvolutionShape shape = convolution_shape(builder.graph(), node);
  lower_product(builder, node, builder.stored(node.inputs[0]), filter_of(builder, node),
                node.get<Convolution>().activation, shape,
                [&](TensorId x, const Filter& filter, const Destination& destination) {
                  add_convolution(builder, x, filter, shape, destination);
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
  // What has no effect must not enlarge a buffer or overflow an offset.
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
                     const Destination& destination) {
  if ((shape.is_pointwise() || covers_whole_image(shape)) && !filter.is_filler) {
    const int64_t pixels = shape.y.product(0, 3);
    return add_matrix_product(builder, x, filter,
                              {.pixels = pixels,
                               .depth = shape.x.elements() / pixels,
                               .columns = shape.y[3],
                               .width = shape.y[2],
                               .pixels_per_image = shape.y.product(1, 3)},
                              destination);
  }
  const std::optional<WinogradChoice> winograd = choose_winograd(builder, filter, shape);
  if (!filter.is_quantized() && (winograd || filter.is_filler || shape.is_padded()))
    filter.magnitudes = {builder.temporary(DType::kFloat32, {shape.y[3]})};
  if (winograd) return add_winograd(builder, *winograd, x, filter, shape, destination);
  builder.add(std::make_unique<ConvolutionLayer>(builder, x, filter, shape, destination));
}

std::span<const Lowering> convolution_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
