// SPDX-License-Identifier: Apache-2.0

// Operations that go along an axis in order, with exact results: CUMSUM, the reductions of integers
// and booleans, and the product of floats.

#include "backends/cpu/kernels/scan.h"

#include <cmath>

#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/map_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/axes.h"

namespace linnet::cpu {
namespace {

struct Pass {
  const char* name;
  ScanKernelPair kernels;
  TensorId from;
  // The input is [outer, length, inner], and the output the same or [outer, inner].
  int64_t length;
  int64_t inner;
  Cumsum options = {};
};

// A row is one line, or one block of columns.
class ScanLayer final : public Layer {
 public:
  ScanLayer(const Builder& builder, const Pass& pass, TensorId to)
      : kernel_(pass.inner == 1 ? pass.kernels.lines : pass.kernels.columns),
        scan_{pass.length, pass.options.reverse ? -pass.inner : pass.inner, pass.options.exclusive},
        inner_(pass.inner),
        blocks_(divide_up(inner_, kWidestScan)),
        first_(pass.options.reverse ? (pass.length - 1) * inner_ : 0) {
    const Tensor& x = builder.tensor(pass.from);
    const Tensor& y = builder.tensor(to);
    const int64_t outer = x.shape.elements() / (pass.length * inner_);
    input_ = {x.shape.elements() / outer, static_cast<int64_t>(element_size(x.type))};
    output_ = {y.shape.elements() / outer, static_cast<int64_t>(element_size(y.type))};
    name = pass.name;
    inputs = {pass.from};
    outputs = {to};
    rows = outer * blocks_;
    ns = static_cast<double>(x.shape.elements()) / (inner_ == 1 ? 4 : builder.kernels().lanes);
  }

  void run(const Memory& memory, Range range) const override {
    const auto run_at = [&](int64_t outer, int64_t column, int64_t count) {
      kernel_(scan_, memory.at<std::byte>(inputs[0], input_.offset_of(outer, first_ + column)),
              memory.at<std::byte>(outputs[0], output_.offset_of(outer, first_ + column)), count);
    };
    if (inner_ == 1) return run_at(range.begin, 0, range.size());
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t column = row % blocks_ * kWidestScan;
      run_at(row / blocks_, column, std::min<int64_t>(kWidestScan, inner_ - column));
    }
  }

 private:
  struct Layout {
    int64_t outer_stride;
    int64_t element_bytes;
    int64_t offset_of(int64_t outer, int64_t element) const {
      return (outer * outer_stride + element) * element_bytes;
    }
  };

  ScanKernel kernel_;
  Scan scan_;
  int64_t inner_;
  int64_t blocks_;
  int64_t first_;
  Layout input_;
  Layout output_;
};

// The node's input, with float16 widened.
TensorId operand_of(Builder& builder, const Node& node) {
  const TensorId x = builder.stored(node.inputs[0]);
  return builder.tensor(x).type == DType::kFloat16 ? cast_to(builder, x, DType::kFloat32) : x;
}

// The kernels give `type`, which is cast to that of the node's output.
void add_pass(Builder& builder, const Node& node, const Pass& pass, DType type) {
  const Tensor& y = builder.graph().output_of(node);
  const TensorId to = type == y.type ? node.outputs[0] : builder.temporary(type, y.shape);
  builder.add(std::make_unique<ScanLayer>(builder, pass, to));
  if (type != y.type) add_cast(builder, to, node.outputs[0]);
}

Status check_unquantized(const Graph& graph, const Node& node) {
  if (is_float(graph.output_of(node).type) || is_on_plain_integers(graph, node)) return {};
  return unsupported("there is no tuned kernel for ", graph.input_of(node, 0));
}

void lower_cumsum(Builder& builder, const Node& node) {
  const Shape& shape = builder.graph().input_of(node, 0).shape;
  const auto& options = node.get<Cumsum>();
  const TensorId x = operand_of(builder, node);
  const DType type = builder.tensor(x).type;
  add_pass(builder, node,
           {"cumsum", builder.kernels().scan.running_sum(type), x, shape[options.axis],
            shape.product(options.axis + 1, shape.rank()), options},
           type);
}

// The result of reducing no elements.
void add_identity(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  double identity = node.op == Op::kReduceProd || node.op == Op::kReduceAll ? 1 : 0;
  if (node.op == Op::kReduceMax) identity = -INFINITY;
  if (node.op == Op::kReduceMin) identity = INFINITY;
  const TensorId value = builder.constant(constant_tensor(DType::kFloat64, {}, &identity));
  add_fill(builder, cast_to(builder, value, y.type), node.outputs[0]);
}

// A copy of x as [reduced axes, kept axes].
TensorId gather_axes(Builder& builder, TensorId x, AxisSet axes, int64_t kept_elements) {
  const Tensor tensor = builder.tensor(x);
  CopyBox box{.axes = std::vector<CopyAxis>(tensor.shape.rank())};
  int64_t kept_stride = 1;
  int64_t reduced_stride = kept_elements;
  for (int axis = tensor.shape.rank() - 1; axis >= 0; --axis) {
    int64_t& stride = axes.contains(axis) ? reduced_stride : kept_stride;
    box.axes[axis] = {tensor.shape[axis], tensor.shape.product(axis + 1, tensor.shape.rank()),
                      stride};
    stride *= tensor.shape[axis];
  }
  const TensorId y = builder.temporary(tensor.type, tensor.shape);
  add_copy(builder, x, y, element_size(tensor.type), {std::move(box)});
  return y;
}

void lower_reduction(Builder& builder, const Node& node) {
  const Shape& shape = builder.graph().input_of(node, 0).shape;
  if (shape.elements() == 0) return add_identity(builder, node);
  const AxisSet axes = *axes_of(builder.graph(), node);
  const int64_t kept_elements = builder.graph().output_of(node).shape.elements();
  const TensorId x = operand_of(builder, node);
  const DType type = builder.tensor(x).type;
  Pass pass{"reduce", builder.kernels().scan.reduction(node.op, type), x,
            shape.elements() / kept_elements, kept_elements};
  // The innermost run of reduced axes. Any others must first be brought next to it.
  int end = shape.rank();
  while (end > 0 && (!axes.contains(end - 1) || shape[end - 1] == 1)) --end;
  int first = end;
  while (first > 0 && (axes.contains(first - 1) || shape[first - 1] == 1)) --first;
  if (shape.product(first, end) == pass.length) {
    pass.inner = shape.product(end, shape.rank());
  } else {
    pass.from = gather_axes(builder, x, axes, kept_elements);
  }
  add_pass(builder, node, pass, type);
}

// Floats and bytes have their own kernels, in reduction.cc.
bool is_on_wide_integers_or_booleans(const Graph& graph, const Node& node) {
  const DType type = graph.input_of(node, 0).type;
  return !is_float(type) && !is_8_bit(type);
}

void lower_search(Builder& builder, const Node& node) {
  const Tensor& x = builder.graph().input_of(node, 0);
  const int axis = node.get<ArgReduction>().axis;
  add_pass(builder, node,
           {node.op == Op::kArgMax ? "argmax" : "argmin",
            builder.kernels().scan.reduction(node.op, x.type), node.inputs[0], x.shape[axis],
            x.shape.product(axis + 1, x.shape.rank())},
           DType::kInt32);
}

constexpr Lowering kLowerings[] = {
    {Op::kArgMax, check_any_type, lower_search, is_on_wide_integers_or_booleans},
    {Op::kArgMin, check_any_type, lower_search, is_on_wide_integers_or_booleans},
    {Op::kCumsum, check_unquantized, lower_cumsum},
    {Op::kMean, check_any_type, lower_reduction, is_on_plain_integers},
    {Op::kReduceAll, check_any_type, lower_reduction},
    {Op::kReduceAny, check_any_type, lower_reduction},
    {Op::kReduceMax, check_any_type, lower_reduction, is_on_plain_integers},
    {Op::kReduceMin, check_any_type, lower_reduction, is_on_plain_integers},
    {Op::kReduceProd, check_unquantized, lower_reduction},
    {Op::kReduceSum, check_any_type, lower_reduction, is_on_plain_integers},
};

}  // namespace

std::span<const Lowering> scan_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
