// SPDX-License-Identifier: Apache-2.0

// Slices and updates whose position is known only at run time.

#include "backends/cpu/layers/byte_copy.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/lowerings.h"
#include "runtime/ops/op.h"
#include "runtime/ops/slicing.h"

namespace linnet::cpu {
namespace {

// Computes a slice's bounds. That can fail, so all of its work is done in `check`.
class SliceBoundsLayer final : public Layer {
 public:
  SliceBoundsLayer(const Graph& graph, const Node& node) : bounds_(graph, node) {
    name = "slice bounds";
    inputs = node.inputs;
    outputs = node.outputs;
    checks_data = true;
  }

  Status check(const Memory& memory) const override {
    std::array<const void*, 4> lists = {};
    std::array<int32_t*, 4> results = {};
    for (size_t i = 0; i < inputs.size(); ++i) lists[i] = memory.at<std::byte>(inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i) results[i] = memory.at<int32_t>(outputs[i]);
    return bounds_.compute(lists, results);
  }
  void run(const Memory& /*memory*/, Range /*range*/) const override {}

 private:
  SliceBounds bounds_;
};

// A SPLICE that makes its tensor longer or shorter, so that the part after the update moves.
class SpliceLayer final : public Layer {
 public:
  SpliceLayer(Builder& builder, const Node& node) : position_(builder.graph(), node) {
    const Graph& graph = builder.graph();
    const Tensor& y = graph.output_of(node);
    name = "splice";
    inputs = {builder.stored(node.inputs[0]), builder.stored(node.inputs[1]), node.inputs[2]};
    outputs = node.outputs;
    rows = y.shape.product(0, node.get<Axis>().axis);
    ns = static_cast<double>(y.bytes()) / 40;
    checks_data = true;
    element_bytes_ = static_cast<int64_t>(element_size(y.type));
    x_bytes_ = static_cast<int64_t>(graph.input_of(node, 0).bytes()) / rows;
    update_bytes_ = static_cast<int64_t>(graph.input_of(node, 1).bytes()) / rows;
    y_bytes_ = static_cast<int64_t>(y.bytes()) / rows;
  }

  Status check(const Memory& memory) const override {
    return position_.check(memory.at<std::byte>(inputs[2]));
  }
  void run(const Memory& memory, Range range) const override {
    const int64_t head = position_.offset(memory.at<std::byte>(inputs[2])) * element_bytes_;
    const int64_t tail = y_bytes_ - head - update_bytes_;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const auto* x = memory.at<std::byte>(inputs[0], row * x_bytes_);
      auto* y = std::copy_n(x, head, memory.at<std::byte>(outputs[0], row * y_bytes_));
      y = std::copy_n(memory.at<std::byte>(inputs[1], row * update_bytes_), update_bytes_, y);
      std::copy_n(x + x_bytes_ - tail, tail, y);
    }
  }

 private:
  Position position_;
  int64_t element_bytes_;
  // The bytes for each index of the axes before the spliced one.
  int64_t x_bytes_;
  int64_t update_bytes_;
  int64_t y_bytes_;
};

void lower_slice_bounds(Builder& builder, const Node& node) {
  builder.add(std::make_unique<SliceBoundsLayer>(builder.graph(), node));
}

void lower_dynamic_slice(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Shape& x = graph.input_of(node, 0).shape;
  const auto* counts = graph.input_of(node, 2).values<int32_t>();
  const auto* steps = graph.input_of(node, 3).values<int32_t>();
  const Shape extent(counts, counts + x.rank());
  CopyBox box = corner_box(extent, extent);
  for (int axis = 0; axis < x.rank(); ++axis) {
    box.axes[axis].from_stride = steps[axis] * stride_of(x, axis);
  }
  add_copy_at(builder, builder.stored(node.inputs[0]), node.outputs[0], std::move(box),
              Position(graph, node), MovedSide::kSource);
}

// A copy of the whole, which is dropped where the two can share memory, and then the update.
void lower_update(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Tensor& whole = graph.input_of(node, 0);
  const Tensor& part = graph.input_of(node, 1);
  if (whole.shape != graph.output_of(node).shape) {
    return builder.add(std::make_unique<SpliceLayer>(builder, node));
  }
  TensorId x = builder.stored(node.inputs[0]);
  TensorId update = builder.stored(node.inputs[1]);
  TensorId y = node.outputs[0];
  // An 8-bit tensor that only passes through is updated in the caller's form.
  const bool is_outer =
      builder.outer_input(node.inputs[0]) != kNoTensor && builder.outer(y) != kNoTensor;
  if (is_outer) {
    x = builder.outer(node.inputs[0]);
    y = builder.outer(y);
    const ByteCopy::Span span{update, 0, builder.temporary(part.type, part.shape), 0, part.bytes()};
    builder.add(std::make_unique<ByteCopy>(builder.kernels(), span, storage_offset(part.type)));
    update = span.to;
  }
  builder.add(std::make_unique<ByteCopy>(
      builder.kernels(),
      ByteCopy::Span{.from = x, .to = y, .bytes = whole.bytes(), .precedes_update = true}));
  add_copy_at(builder, update, y, corner_box(part.shape, whole.shape), Position(graph, node),
              MovedSide::kTarget);
  if (is_outer) builder.set_outer_written(node.outputs[0]);
}

constexpr Lowering kLowerings[] = {
    {Op::kDynamicSlice, check_any_type, lower_dynamic_slice},
    {Op::kDynamicUpdateSlice, check_any_type, lower_update},
    {Op::kSliceBounds, check_any_type, lower_slice_bounds},
    {Op::kSplice, check_any_type, lower_update},
};

}  // namespace

std::span<const Lowering> position_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
