// SPDX-License-Identifier: Apache-2.0

// Operations that write slices at indices known only at run time.

#include <cfloat>

#include "backends/cpu/kernels/scan.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/map_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {
namespace {

// An input of int32 or int64.
struct Indices {
  Indices(const Builder& builder, TensorId tensor)
      : id(tensor),
        count(builder.tensor(tensor).shape.elements()),
        is_wide(builder.tensor(tensor).type == DType::kInt64) {}

  int64_t at(const Memory& memory, int64_t i) const {
    return is_wide ? *memory.at<int64_t>(id, i) : *memory.at<int32_t>(id, i);
  }

  TensorId id;
  int64_t count;
  bool is_wide;
};

// Writes or combines slices into a tensor that has been filled beforehand.
class ScatterLayer final : public Layer {
 public:
  struct Plan {
    TensorId indices;
    TensorId updates;
    TensorId y;
    // How many of y's axes a tuple of indices addresses.
    int depth;
    // How slices with the same index are combined. Without a reduction, the last one wins.
    std::optional<Op> reduction = {};
    // For segment reductions: negative indices are dropped, and the first slice for an index
    // replaces the filler.
    bool has_segments = false;
    bool repeats_update = false;
  };

  ScatterLayer(const Builder& builder, const Plan& plan)
      : plan_(plan), indices_(builder, plan.indices), shape_(builder.tensor(plan.y).shape) {
    const DType type = builder.tensor(plan.y).type;
    name = "scatter";
    inputs = {plan.indices, plan.updates, plan.y};
    outputs = {plan.y};
    width_ = shape_.product(plan.depth, shape_.rank());
    slice_bytes_ = static_cast<int64_t>(bytes_for(type, width_));
    slices_ = plan.depth > 0 ? indices_.count / plan.depth
                             : builder.tensor(plan.updates).shape.elements() / width_;
    if (plan.reduction) accumulate_ = builder.kernels().scan.accumulation(*plan.reduction, type);
    // Segment ids have already been checked by the shape rule.
    checks_data = !plan.has_segments;
    if (plan.has_segments) scratch_bytes = shape_[0];
    ns = static_cast<double>(slices_ * (40 + slice_bytes_)) / 10;
  }

  Status check(const Memory& memory) const override {
    return indices_.is_wide ? check(memory.at<int64_t>(indices_.id))
                            : check(memory.at<int32_t>(indices_.id));
  }
  void run(const Memory& memory, Range /*range*/) const override {
    indices_.is_wide ? scatter(memory, memory.at<int64_t>(indices_.id))
                     : scatter(memory, memory.at<int32_t>(indices_.id));
  }

 private:
  template <typename Index>
  Status check(const Index* indices) const {
    for (int axis = 0; axis < plan_.depth; ++axis) {
      const auto size = static_cast<uint64_t>(shape_[axis]);
      for (int64_t i = axis; i < indices_.count; i += plan_.depth) {
        LINNET_CHECK(static_cast<uint64_t>(indices[i]) < size, "index ", indices[i],
                     " is outside an axis of size ", size);
      }
    }
    return {};
  }

  template <typename Index>
  void scatter(const Memory& memory, const Index* indices) const {
    auto* is_written = reinterpret_cast<bool*>(memory.scratch());
    std::fill_n(is_written, scratch_bytes, false);
    auto* const y = memory.at<std::byte>(plan_.y);
    const auto* from = memory.at<std::byte>(plan_.updates);
    const int64_t stride = plan_.repeats_update ? 0 : slice_bytes_;
    const std::span<const int32_t> sizes(shape_.begin(), plan_.depth);
    for (int64_t left = slices_; left > 0; --left, from += stride) {
      int64_t place = 0;
      for (const int32_t size : sizes) place = place * size + *indices++;
      if (place < 0) continue;
      std::byte* to = y + place * slice_bytes_;
      const bool is_first = plan_.has_segments && !std::exchange(is_written[place], true);
      if (accumulate_ == nullptr || is_first) {
        std::memcpy(to, from, slice_bytes_);
      } else {
        accumulate_(to, from, width_);
      }
    }
  }

  Plan plan_;
  Indices indices_;
  Shape shape_;
  int64_t width_;
  int64_t slice_bytes_;
  int64_t slices_;
  AccumulateKernel accumulate_ = nullptr;
};

// `filler` has one element, in stored form.
void add_scatter(Builder& builder, TensorId filler, const ScatterLayer::Plan& plan) {
  add_fill(builder, filler, plan.y);
  builder.add(std::make_unique<ScatterLayer>(builder, plan));
}

// A constant that holds `value` in stored form, saturated to the type.
TensorId stored_number(Builder& builder, DType type, double value) {
  int64_t bits = 0;
  store_real({.type = type}, &bits, 0, value);
  bits ^= storage_offset(type);
  return builder.constant(constant_tensor(DType::kInt64, {1}, &bits));
}

Status check_arithmetic(const Graph& graph, const Node& node) {
  const Tensor& y = graph.output_of(node);
  if (y.type == DType::kFloat32 || y.type == DType::kFloat64 || is_plain_integer(y)) return {};
  return unsupported("there is no tuned kernel for ", y);
}

void lower_scatter(Builder& builder, const Node& node) {
  add_scatter(builder, stored_number(builder, builder.graph().output_of(node).type, 0),
              {node.inputs[0], builder.stored(node.inputs[1]), node.outputs[0],
               builder.graph().input_of(node, 0).shape.back(), Op::kReduceSum});
}

void lower_sparse_to_dense(Builder& builder, const Node& node) {
  add_scatter(builder, builder.stored(node.inputs[3]),
              {.indices = node.inputs[0],
               .updates = builder.stored(node.inputs[2]),
               .y = node.outputs[0],
               .depth = builder.graph().output_of(node).shape.rank(),
               .repeats_update = builder.graph().input_of(node, 2).shape.rank() == 0});
}

void lower_segments(Builder& builder, const Node& node) {
  const DType type = builder.graph().output_of(node).type;
  const double largest = type == DType::kFloat32 ? FLT_MAX : DBL_MAX;
  // In the order of SegmentReduce::Kind, with the result for no elements.
  const std::pair<Op, double> kinds[] = {{Op::kReduceSum, 0},
                                         {Op::kReduceProd, 1},
                                         {Op::kReduceMax, -largest},
                                         {Op::kReduceMin, largest}};
  const auto [reduction, identity] = kinds[static_cast<int>(node.get<SegmentReduce>().kind)];
  add_scatter(
      builder, stored_number(builder, type, identity),
      {node.inputs[1], builder.stored(node.inputs[0]), node.outputs[0], 1, reduction, true});
}

// The shape is seen as [outer, first axis, middle, second axis, run]. A row is a line of the
// second axis.
class ReverseSequenceLayer final : public Layer {
 public:
  ReverseSequenceLayer(Builder& builder, const Node& node)
      : lengths_(builder, node.inputs[1]), shape_(builder.graph().output_of(node).shape) {
    const auto& axes = node.get<ReverseSequence>();
    const auto [first, second] = std::minmax(axes.sequence_axis, axes.batch_axis);
    name = "reverse sequence";
    inputs = {builder.stored(node.inputs[0]), node.inputs[1]};
    outputs = node.outputs;
    rows = shape_.product(0, second);
    steps_ = shape_[axes.sequence_axis];
    has_batches_first_ = first == axes.batch_axis;
    first_size_ = shape_[first];
    middle_ = shape_.product(first + 1, second);
    second_size_ = shape_[second];
    run_bytes_ = static_cast<int64_t>(
        bytes_for(builder.graph().output_of(node).type, shape_.product(second + 1, shape_.rank())));
    ns = static_cast<double>(rows * second_size_ * (40 + run_bytes_)) / 20;
    checks_data = true;
  }

  Status check(const Memory& memory) const override {
    for (int64_t batch = 0; batch < lengths_.count; ++batch) {
      const int64_t length = lengths_.at(memory, batch);
      LINNET_CHECK(length >= 0 && length <= steps_, "length ", length, " does not fit shape ",
                   shape_);
    }
    return {};
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t runs_per_step = has_batches_first_ ? 1 : middle_ * second_size_;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t first = row / middle_ % first_size_;
      for (int64_t second = 0; second < second_size_; ++second) {
        const int64_t length = lengths_.at(memory, has_batches_first_ ? first : second);
        const int64_t step = has_batches_first_ ? second : first;
        const int64_t to = row * second_size_ + second;
        const int64_t from = to + (step < length ? length - 1 - 2 * step : 0) * runs_per_step;
        std::memcpy(memory.at<std::byte>(outputs[0], to * run_bytes_),
                    memory.at<std::byte>(inputs[0], from * run_bytes_), run_bytes_);
      }
    }
  }

 private:
  Indices lengths_;
  Shape shape_;
  int64_t steps_;
  bool has_batches_first_;
  int64_t first_size_;
  int64_t middle_;
  int64_t second_size_;
  int64_t run_bytes_;
};

void lower_reverse_sequence(Builder& builder, const Node& node) {
  builder.add(std::make_unique<ReverseSequenceLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kReverseSequence, check_any_type, lower_reverse_sequence},
    {Op::kScatterNd, check_arithmetic, lower_scatter},
    {Op::kSegmentReduce, check_arithmetic, lower_segments},
    {Op::kSparseToDense, check_any_type, lower_sparse_to_dense},
};

}  // namespace

std::span<const Lowering> scatter_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
