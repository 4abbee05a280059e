// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/reduction.h"

#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/fused_output.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

using Kind = AxisReduction::Kind;

// Reduces [outer, length, inner] to [outer, inner]. A line is one block of columns.
class AxisLayer : public LineLayer {
 public:
  struct Operands {
    TensorId from;
    TensorId to;
    Shape shape;
    int first_axis;
    int end_axis;
    size_t input_bytes;  // Of one element.
    size_t output_bytes;

    int64_t outer() const { return shape.product(0, first_axis); }
    int64_t length() const { return shape.product(first_axis, end_axis); }
    int64_t inner() const { return shape.product(end_axis, shape.rank()); }
    int64_t blocks() const { return divide_up(inner(), kWidestReduction); }
  };

  AxisLayer(const Kernels& kernels, const Operands& operands)
      : LineLayer(operands.from, operands.to, operands.shape, operands.outer() * operands.blocks()),
        kernels_(kernels.reduce),
        inner_(operands.inner()),
        length_(operands.length()),
        input_bytes_(static_cast<int64_t>(operands.input_bytes)),
        output_bytes_(static_cast<int64_t>(operands.output_bytes)),
        blocks_(operands.blocks()) {
    ns = 0.5 * static_cast<double>(operands.shape.elements()) / kernels.lanes +
         static_cast<double>(operands.outer());
    if (operands.outer() % rows != 0) {
      writes_rows = false;
      windows.clear();
    }
  }

 protected:
  const ReduceKernels& kernels_;
  int64_t inner_;
  int64_t length_;
  int64_t input_bytes_;
  int64_t output_bytes_;

 private:
  // `count` lines if `inner_` is 1, or else columns.
  virtual void run_kernel(const void* x, void* y, int64_t count) const = 0;

  void run_lines(const Memory& memory, Range lines) const final {
    const auto run_at = [&](int64_t outer, int64_t column, int64_t count) {
      run_kernel(
          memory.at<std::byte>(inputs[0], (outer * length_ * inner_ + column) * input_bytes_),
          memory.at<std::byte>(outputs[0], (outer * inner_ + column) * output_bytes_), count);
    };
    if (inner_ == 1) return run_at(lines.begin, 0, lines.size());
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t column = line % blocks_ * kWidestReduction;
      run_at(line / blocks_, column, std::min<int64_t>(kWidestReduction, inner_ - column));
    }
  }

  int64_t blocks_;
};

class ReduceLayer final : public AxisLayer {
 public:
  ReduceLayer(const Kernels& kernels, const Operands& operands, const AxisReduction& reduction)
      : AxisLayer(kernels, operands), reduction_(reduction) {
    name = "reduce";
  }

 private:
  void run_kernel(const void* x, void* y, int64_t count) const override {
    if (reduction_.kind != Kind::kSum || length_ <= kLongestExactSum) {
      return reduce(reduction_, x, y, count);
    }
    if (inner_ > 1) return sum_in_pieces(static_cast<const std::byte*>(x), y, count);
    for (int64_t line = 0; line < count; ++line) {
      sum_in_pieces(static_cast<const std::byte*>(x) + line * length_ * input_bytes_,
                    static_cast<std::byte*>(y) + line * output_bytes_, 1);
    }
  }

  void reduce(AxisReduction reduction, const void* x, void* y, int64_t count) const {
    const int64_t elements =
        inner_ == 1 ? count * reduction.length : (reduction.length - 1) * inner_ + count;
    reduction.limit = static_cast<const std::byte*>(x) + elements * reduction.element_bytes;
    if (inner_ == 1) return kernels_.reduce_lines(reduction, x, y, count);
    kernels_.reduce_columns(reduction, x, y, static_cast<int>(count));
  }

  // A float32 total that has grown large would lose small terms, so pieces are added as doubles.
  void sum_in_pieces(const std::byte* x, void* y, int64_t count) const {
    constexpr int64_t kPiece = 4096;
    double totals[kWidestReduction] = {};
    float sums[kWidestReduction];
    for (int64_t first = 0; first < length_; first += kPiece) {
      reduce({.element_bytes = reduction_.element_bytes,
              .length = std::min(kPiece, length_ - first),
              .stride = inner_,
              .flip = reduction_.flip,
              .squares = reduction_.squares},
             x + first * inner_ * input_bytes_, sums, count);
      for (int64_t i = 0; i < count; ++i) totals[i] += sums[i];
    }
    std::copy_n(totals, count, sums);
    reduce({.rescale = reduction_.rescale}, sums, y, count);
  }

  AxisReduction reduction_;
};

class SearchLayer final : public AxisLayer {
 public:
  SearchLayer(const Kernels& kernels, const Operands& operands, bool smallest)
      : AxisLayer(kernels, operands),
        search_{smallest, operands.input_bytes == 1, operands.output_bytes == sizeof(int64_t),
                static_cast<int32_t>(length_), inner_ == 1 ? length_ : inner_} {
    name = smallest ? "argmin" : "argmax";
    row_multiple = inner_ == 1 && rows == operands.outer() ? kernels.lanes : 1;
  }

 private:
  void run_kernel(const void* x, void* y, int64_t count) const override {
    (inner_ == 1 ? kernels_.search_lines : kernels_.search_columns)(search_, x, y, count);
  }

  AxisSearch search_;
};

// Chooses the innermost axes that are left to reduce. Large adjacent axes get a pass each, so that
// threads can share the first pass, and it can join a pipeline.
void choose_axes(AxisLayer::Operands& pass, AxisSet axes, bool can_pipeline) {
  const Shape& shape = pass.shape;
  int& end = pass.end_axis = shape.rank();
  while (end > 0 && (!axes.contains(end - 1) || shape[end - 1] == 1)) --end;
  int& first = pass.first_axis = std::max(end - 1, 0);
  const auto is_small = [&](int axis) {
    return shape.product(axis, end) <= kLongestExactSum &&
           shape.product(axis, shape.rank()) * pass.input_bytes <= (can_pipeline ? 64U : 1024U)
                                                                       << 10;
  };
  while (first > 0 &&
         (shape[first - 1] == 1 || (axes.contains(first - 1) && is_small(first - 1)))) {
    --first;
  }
}

Status check_reduction(const Graph& graph, const Node& node) {
  // `legalize` gives int16 reductions a float32 output.
  const bool widens =
      is_quantized_int16(graph.input_of(node, 0)) && graph.output_of(node).type == DType::kFloat32;
  if (!widens) LINNET_TRY(check_float32_or_8_bit(graph, node));
  if (!is_resolved(graph, node)) return {};
  const Tensor& x = graph.input_of(node, 0);
  if (x.shape.elements() == 0) return unsupported("the input is empty");
  const Tensor& y = graph.output_of(node);
  const int64_t terms = x.shape.elements() / y.shape.elements();
  // A longer sum is rounded to float32, which must not show in the result.
  if (node.op == Op::kReduceSum && is_8_bit(x.type) && terms > kLongestExactSum &&
      static_cast<double>(terms) * UINT8_MAX * 0x1p-22 * x.quantization.scale >
          y.quantization.scale) {
    return unsupported("an 8-bit sum of more than ", kLongestExactSum, " terms has a fine scale");
  }
  return {};
}

void lower_reduction(Builder& builder, const Node& node) {
  const Tensor& x = builder.graph().input_of(node, 0);
  const Tensor& y = builder.graph().output_of(node);
  Rescale rescale = rescale_for(y);
  if (is_8_bit(x.type)) rescale.scale = x.quantization.scale / y.quantization.scale;
  if (x.type == DType::kInt16) rescale.scale = x.quantization.scale;
  add_reduction(builder, node, node.op, *axes_of(builder.graph(), node), rescale);
}

Status check_search(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  if (x.type != DType::kFloat32 && !is_8_bit(x.type)) {
    return unsupported("there is no tuned kernel for ", x.type);
  }
  if (is_resolved(graph, node) &&
      x.shape.elements() > kLongestSearch * graph.output_of(node).shape.elements()) {
    return unsupported("the axis has more than ", kLongestSearch, " elements");
  }
  return {};
}

void lower_search(Builder& builder, const Node& node) {
  const Tensor& x = builder.graph().input_of(node, 0);
  const int axis = node.get<ArgReduction>().axis;
  const AxisLayer::Operands operands{builder.stored(node.inputs[0]),
                                     node.outputs[0],
                                     x.shape,
                                     axis,
                                     axis + 1,
                                     element_size(x.type),
                                     element_size(builder.graph().output_of(node).type)};
  builder.add(std::make_unique<SearchLayer>(builder.kernels(), operands, node.op == Op::kArgMin));
}

constexpr Lowering kLowerings[] = {
    {Op::kArgMax, check_search, lower_search},
    {Op::kArgMin, check_search, lower_search},
    {Op::kMean, check_reduction, lower_reduction},
    {Op::kReduceMax, check_reduction, lower_reduction},
    {Op::kReduceMin, check_reduction, lower_reduction},
    {Op::kReduceSum, check_reduction, lower_reduction},
};

}  // namespace

LineLayer::LineLayer(TensorId from, TensorId to, const Shape& shape, int64_t lines) {
  constexpr int64_t kFewestRows = 8;
  const int64_t of_image = image_rows(shape);
  inputs = {from};
  outputs = {to};
  rows = of_image >= kFewestRows && lines % of_image == 0 ? of_image : lines;
  lines_per_row_ = lines / rows;
  writes_rows = true;
  windows = {{rows}};
}

Rescale rescale_for(const Tensor& y, Activation activation) {
  const EpilogueParams epilogue = epilogue_params_for(y, activation);
  if (!is_8_bit(y.type)) return {.low = epilogue.min, .high = epilogue.max};
  return {.scale = 1 / y.quantization.scale,
          .bias = epilogue.zero_point,
          .low = epilogue.min,
          .high = epilogue.max,
          .to_bytes = true};
}

void add_reduction(Builder& builder, const Node& node, Op op, AxisSet axes, Rescale rescale,
                   bool squares) {
  const Tensor& x = builder.graph().input_of(node, 0);
  const Tensor& y = builder.graph().output_of(node);
  const Kind kind = op == Op::kReduceMax   ? Kind::kMax
                    : op == Op::kReduceMin ? Kind::kMin
                                           : Kind::kSum;
  const int64_t terms = x.shape.elements() / y.shape.elements();
  if (op == Op::kMean) rescale.scale /= static_cast<float>(terms);
  const TensorId outer = builder.outer_input(node.inputs[0]);
  AxisLayer::Operands pass{.from = outer != kNoTensor ? outer : builder.stored(node.inputs[0]),
                           .shape = x.shape,
                           .input_bytes = element_size(x.type)};
  const bool can_pipeline = builder.topology().producer(node.inputs[0]) != kNoNode;
  // The tensor between two passes is float32, without a zero point.
  for (bool is_last = false; !is_last;) {
    choose_axes(pass, axes, can_pipeline);
    Shape left = pass.shape;
    for (int axis = pass.first_axis; axis < pass.end_axis; ++axis) left[axis] = 1;
    is_last = left.elements() == y.shape.elements();
    pass.to = is_last ? node.outputs[0] : builder.temporary(DType::kFloat32, left);
    pass.output_bytes = is_last ? element_size(y.type) : sizeof(float);
    Rescale own = is_last ? rescale : Rescale{};
    if (pass.input_bytes < sizeof(float)) {
      own.offset =
          static_cast<float>(stored_zero_point(x) * (kind == Kind::kSum ? pass.length() : 1));
    }
    const AxisReduction reduction{.kind = kind,
                                  .element_bytes = static_cast<int>(pass.input_bytes),
                                  .length = pass.length(),
                                  .stride = pass.inner(),
                                  .rescale = own,
                                  .flip = flip_of(x, outer),
                                  .skips_all_nans = node.op == Op::kMaxPool2d,
                                  .squares = std::exchange(squares, false)};
    builder.add(std::make_unique<ReduceLayer>(builder.kernels(), pass, reduction));
    pass = {.from = pass.to, .shape = left, .input_bytes = sizeof(float)};
  }
}

std::span<const Lowering> reduction_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
