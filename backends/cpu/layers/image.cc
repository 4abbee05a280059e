// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/image.h"

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/elementwise_layer.h"
#include "backends/cpu/layers/map_layer.h"
#include "backends/cpu/layers/reduction.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/resizing.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

// Pools and resizes. They leave quantization aside: their output has the input's.

namespace linnet::cpu {
namespace {

// From one image to another of the same type, a row at a time.
class ImageLayer : public Layer {
 protected:
  ImageLayer(Builder& builder, const Node& node)
      : ImageLayer(builder, builder.stored(node.inputs[0]), node.outputs[0]) {}
  ImageLayer(const Builder& builder, TensorId x, TensorId y)
      : kernels_(builder.kernels()),
        x_(builder.tensor(x).shape),
        y_(builder.tensor(y).shape),
        pixel_bytes_(x_[3] * static_cast<int64_t>(element_size(builder.tensor(y).type))) {
    inputs = {x};
    outputs = {y};
    rows = image_rows(y_);
    writes_rows = true;
  }

  // Row `y` of the image that an output row belongs to, among the rows of all inputs.
  int64_t source_row(int64_t row, int64_t y) const { return row / y_[1] * x_[1] + y; }
  int32_t position_of(int64_t row) const { return static_cast<int32_t>(row % y_[1]); }
  const std::byte* input_row(const Memory& memory, int64_t row) const {
    return memory.at<std::byte>(inputs[0], row * x_[2] * pixel_bytes_);
  }
  std::byte* output_row(const Memory& memory, int64_t row) const {
    return memory.at<std::byte>(outputs[0], row * y_[2] * pixel_bytes_);
  }
  static size_t scratch_for_row(const Shape& image) {
    return round_up(image.product(2, 4) * sizeof(float) + kRowSlack, kBufferAlignment);
  }

  const Kernels& kernels_;
  Shape x_;
  Shape y_;
  int64_t pixel_bytes_;
};

class PoolLayer final : public ImageLayer {
 public:
  PoolLayer(Builder& builder, const Node& node, const Rescale& rescale)
      : ImageLayer(builder, node) {
    const auto& pool = node.get<Pool>();
    const bool is_max = node.op == Op::kMaxPool2d;
    name = is_max ? "max pool" : "average pool";
    kernel_ = is_max ? kernels_.image.max_pool : kernels_.image.average_pool;
    row_ = {x_[2],  y_[2], x_[3], pool.width, pool.window.x.stride, pool.window.x.pad_before,
            rescale};
    if (is_max && rescale.to_bytes && inputs[0] == node.inputs[0]) use_callers_bytes(builder);
    window_ = {x_[1], pool.window.y.stride, pool.window.y.pad_before, pool.height};
    if (x_[0] == 1) windows = {window_};
    scratch_bytes = scratch_for_row(x_);
    const double pixels_per_row = double{1} * x_[2] * pool.height + double{1} * y_[2] * pool.width;
    const int lanes = kernels_.lanes * (is_max && rescale.to_bytes ? 4 : 1);
    ns = 0.5 * pixels_per_row * static_cast<double>(rows * divide_up(int64_t{x_[3]}, lanes));
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Range under = window_.needed_for({position_of(row), position_of(row) + 1});
      kernel_(row_, input_row(memory, source_row(row, under.begin)), under.size(),
              output_row(memory, row), memory.scratch());
    }
  }

 private:
  void use_callers_bytes(const Builder& builder) {
    const TensorId x = builder.outer_input(inputs[0]);
    const TensorId y = builder.outer(outputs[0]);
    row_.input_flip = flip_of(builder.tensor(inputs[0]), x);
    row_.output_flip = flip_of(builder.tensor(outputs[0]), y);
    if (x != kNoTensor) inputs[0] = x;
    if (y != kNoTensor) outputs[0] = y;
  }

  Pooler kernel_;
  PoolRow row_;
  RowWindow window_;
};

Status check_average_pool(const Graph& graph, const Node& node) {
  LINNET_TRY(check_float32_or_8_bit(graph, node));
  if (!is_resolved(graph, node)) return {};
  const Shape& x = graph.input_of(node, 0).shape;
  const auto& pool = node.get<Pool>();
  if (std::max(std::min(pool.height, x[1]), std::min(pool.width, x[2])) > kLongestExactSum) {
    return unsupported("a side of the window has more than ", kLongestExactSum, " pixels");
  }
  return {};
}

void lower_pool(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Tensor& y = builder.graph().output_of(node);
  const auto& pool = node.get<Pool>();
  Rescale rescale = rescale_for(y, pool.activation);
  const bool is_global = y.shape[1] == 1 && y.shape[2] == 1 &&
                         pool.height - pool.window.y.pad_before >= x[1] &&
                         pool.width - pool.window.x.pad_before >= x[2];
  if (!is_global) {
    auto layer = std::make_unique<PoolLayer>(builder, node, rescale);
    const bool writes_outer = layer->outputs[0] != node.outputs[0];
    builder.add(std::move(layer));
    if (writes_outer) builder.set_outer_written(node.outputs[0]);
    return;
  }
  rescale.scale = 1;
  if (rescale.to_bytes) {
    rescale.bias = static_cast<float>(stored_zero_point(builder.graph().input_of(node, 0)));
  }
  add_reduction(builder, node, node.op == Op::kMaxPool2d ? Op::kReduceMax : Op::kMean, {0b110},
                rescale);
}

class NearestLayer final : public ImageLayer {
 public:
  NearestLayer(Builder& builder, const Node& node)
      : ImageLayer(builder, node), down_(node.get<Resize>(), x_[1], y_[1]) {
    name = "resize nearest";
    const ResizeAxis across(node.get<Resize>(), x_[2], y_[2]);
    offsets_.resize(y_[2]);
    for (int32_t i = 0; i < y_[2]; ++i) offsets_[i] = across.nearest(i) * pixel_bytes_;
    ns = static_cast<double>(rows * y_[2]) * (0.3 + static_cast<double>(pixel_bytes_) / 40);
  }

  void run(const Memory& memory, Range range) const override {
    int64_t previous = -1;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t source = source_row(row, down_.nearest(position_of(row)));
      if (std::exchange(previous, source) == source) {
        std::memcpy(output_row(memory, row), output_row(memory, row - 1), y_[2] * pixel_bytes_);
      } else {
        kernels_.copy.gather(input_row(memory, source), offsets_.data(), output_row(memory, row),
                             y_[2], pixel_bytes_);
      }
    }
  }

 private:
  ResizeAxis down_;
  std::vector<uint32_t> offsets_;
};

// Resizes each input row that it needs once, and blends neighbours.
class BilinearLayer final : public ImageLayer {
 public:
  BilinearLayer(const Builder& builder, const Node& node, TensorId x, TensorId y)
      : ImageLayer(builder, x, y), down_(node.get<Resize>(), x_[1], y_[1]) {
    const DType type = builder.graph().output_of(node).type;
    name = "resize bilinear";
    has_bytes_ = is_8_bit(type);
    is_fixed_point_ = resizes_in_fixed_point(type, node.has_input(1));
    const ResizeAxis across(node.get<Resize>(), x_[2], y_[2]);
    blends_.resize(y_[2]);
    for (int32_t i = 0; i < y_[2]; ++i) {
      const Interpolation between = locate(across, i);
      blends_[i] = {between.lower * x_[3], between.upper * x_[3], between.fraction};
    }
    scratch_bytes = 2 * scratch_for_row(y_);
    ns = static_cast<double>(y_.elements()) / kernels_.lanes;
  }

  void run(const Memory& memory, Range range) const override {
    int64_t held[] = {-1, -1};
    // The two rows of a blend are the same or adjacent, so parity gives each a place.
    const auto resized = [&](int64_t source) {
      auto* row = reinterpret_cast<float*>(memory.scratch() + source % 2 * (scratch_bytes / 2));
      if (std::exchange(held[source % 2], source) != source) {
        kernels_.image.blend_pixels(input_row(memory, source), has_bytes_, blends_.data(), y_[2],
                                    y_[3], row);
      }
      return row;
    };
    const int64_t row_size = y_.product(2, 4);
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Interpolation between = locate(down_, position_of(row));
      const float* lower = resized(source_row(row, between.lower));
      const float* upper = resized(source_row(row, between.upper));
      kernels_.image.blend_rows(lower, upper, between.fraction, output_row(memory, row), has_bytes_,
                                row_size);
    }
  }

 private:
  Interpolation locate(const ResizeAxis& axis, int32_t position) const {
    if (is_fixed_point_) return axis.fixed_point_bilinear(position);
    Interpolation between = axis.bilinear(position);
    // Blends the pixel with itself by halves, since a weight of 0 would turn an infinity into NaN.
    if (!has_bytes_ && between.is_on_pixel()) between.fraction = 0.5F;
    return between;
  }

  ResizeAxis down_;
  bool has_bytes_;
  bool is_fixed_point_;
  std::vector<Blend> blends_;
};

void lower_resize(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Tensor& y = builder.graph().output_of(node);
  // With both options, each output lies halfway to the next pixel, and rounds up to it.
  const bool shifts = node.get<Resize>().align_corners && node.get<Resize>().half_pixel_centers;
  if (x == y.shape && !shifts) {
    add_alias(builder, builder.stored(node.inputs[0]), node.outputs[0]);
  } else if (node.op == Op::kResizeNearestNeighbor || x.product(1, 3) == 1) {
    builder.add(std::make_unique<NearestLayer>(builder, node));
  } else if (y.type == DType::kInt16) {
    const TensorId blended = builder.temporary(DType::kFloat32, y.shape);
    builder.add(std::make_unique<BilinearLayer>(
        builder, node, cast_to(builder, node.inputs[0], DType::kFloat32), blended));
    add_elementwise(builder, {y.shape,
                              {{Opcode::kLoad},
                               {.opcode = Opcode::kStore,
                                .operand = 1,
                                .format = Format::kInt16,
                                .min = INT16_MIN,
                                .max = INT16_MAX}},
                              {{ElementwiseProgram::Operand::Kind::kInput, blended},
                               {ElementwiseProgram::Operand::Kind::kOutput, node.outputs[0]}}});
  } else {
    builder.add(std::make_unique<BilinearLayer>(builder, node, builder.stored(node.inputs[0]),
                                                node.outputs[0]));
  }
}

Status check_resize(const Graph& graph, const Node& node) {
  const bool moves_only = node.op == Op::kResizeNearestNeighbor;
  if (moves_only || is_quantized_int16(graph.output_of(node))) return {};
  return check_float32_or_8_bit(graph, node);
}

constexpr Lowering kLowerings[] = {
    {Op::kAveragePool2d, check_average_pool, lower_pool},
    {Op::kMaxPool2d, check_float32_or_8_bit, lower_pool},
    {Op::kResizeBilinear, check_resize, lower_resize},
    {Op::kResizeNearestNeighbor, check_resize, lower_resize},
};

}  // namespace

std::span<const Lowering> image_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
