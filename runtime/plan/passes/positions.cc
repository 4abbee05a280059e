// SPDX-License-Identifier: Apache-2.0

// The pass make_positions_data; see passes.h.
#include "runtime/graph/elements.h"
#include "runtime/graph/pattern.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/slicing.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/indices.h"
#include "runtime/plan/passes/rewriting.h"

namespace linnet {
namespace {

using Terms = std::vector<IndexTerm>;

// The outputs of SLICE_BOUNDS.
struct Bounds {
  TensorId starts;
  TensorId counts;
  TensorId steps;
  TensorId shape;
};

// A slice that is a prefix or a suffix of its input along one axis, and whole along the others.
struct Cut {
  int32_t axis;
  int32_t rank;  // 0 where the slice does not tell.
  bool keeps_start;
  IndexTerm position;
};

class PositionRewriter {
 public:
  explicit PositionRewriter(Graph& graph)
      : graph_(graph), topology_(graph), is_derived_(find_shape_derived(graph)) {}

  void run() {
    for (const Node& node : graph_.nodes) {
      NodeWriter writer(graph_, nodes_, node.origin);
      if (!node.is_decoded() || !rewrite(node, writer)) nodes_.push_back(node);
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  bool rewrite(const Node& node, NodeWriter& writer) {
    if (node.op == Op::kConcatenation) return rewrite_splice(node, writer);
    if (!has_data_for_bounds(node)) return false;
    switch (node.op) {
      case Op::kSlice:
      case Op::kStridedSlice:
        rewrite_slice(node, writer);
        return true;
      case Op::kRange:
        return rewrite_range(node, writer);
      case Op::kPad:
      case Op::kPadV2:
        return rewrite_pad(node, writer);
      default:
        return false;
    }
  }

  bool has_data_for_bounds(const Node& node) const {
    bool has_data = false;
    for_each_shape_input(node, [&](TensorId id) { has_data = has_data || !is_derived_[id]; });
    return has_data;
  }

  std::optional<Terms> terms_of(const Node& node, size_t input) const {
    return index_terms(graph_, topology_, node.inputs[input]);
  }

  // For a list that must have this length. If its elements cannot be traced, each is unknown.
  Terms terms_of(const Node& node, size_t input, size_t length) const {
    const std::optional<Terms> terms = terms_of(node, input);
    return terms && terms->size() == length ? *terms : Terms(length, {node.inputs[input]});
  }

  TensorId constant_list(const Terms& terms) {
    std::vector<int64_t> values;
    for (const IndexTerm& term : terms) values.push_back(term.is_constant() ? term.offset : 0);
    const Shape shape{static_cast<int32_t>(values.size())};
    return graph_.add(constant_tensor(DType::kInt64, shape, values.data()));
  }

  // Constant bounds that give the same output shape as the node's own, whatever its position. The
  // size can then be folded. Empty if the size depends on the position.
  std::optional<std::vector<TensorId>> find_constant_bounds(const Node& node) {
    const bool is_strided = node.op == Op::kStridedSlice;
    const std::optional<Terms> last = terms_of(node, is_strided ? 3 : 2);
    const auto is_constant = [](const IndexTerm& term) { return term.is_constant(); };
    if (!last || !is_derived_[node.inputs.back()]) return std::nullopt;
    Terms begin = terms_of(node, 1, last->size());
    if (!is_strided) {
      for (size_t i = 0; i < begin.size(); ++i) {
        const IndexTerm& size = (*last)[i];
        if (!begin[i].is_constant() && (!size.is_constant() || size.is(-1))) return std::nullopt;
      }
      return std::vector{constant_list(begin), node.inputs[2]};
    }
    if (!std::all_of(last->begin(), last->end(), is_constant)) return std::nullopt;
    Terms end = terms_of(node, 2, last->size());
    const auto& masks = node.get<StridedSlice>();
    for (size_t i = 0; i < begin.size(); ++i) {
      if (has_bit(masks.ellipsis_mask | masks.new_axis_mask, i)) continue;
      if ((begin[i].is_constant() || has_bit(masks.begin_mask, i)) &&
          (end[i].is_constant() || has_bit(masks.end_mask, i))) {
        continue;
      }
      // Any other range is clipped to its axis, so its length may depend on its position.
      if (!has_bit(masks.shrink_axis_mask, i) || masks.strict) return std::nullopt;
      begin[i] = {};
    }
    return std::vector{constant_list(begin), constant_list(end), node.inputs[3]};
  }

  static Bounds write_bounds(const Node& slice, std::vector<TensorId> lists, NodeWriter& writer) {
    lists.insert(lists.begin(), writer.compute(DType::kInt32, Op::kShape, {slice.inputs[0]}));
    std::vector<TensorId> outputs(4);
    for (TensorId& id : outputs) id = writer.tensor(DType::kInt32);
    writer.write(Op::kSliceBounds, std::move(lists), outputs, slice.attributes);
    return {outputs[0], outputs[1], outputs[2], outputs[3]};
  }

  static Bounds write_bounds(const Node& slice, NodeWriter& writer) {
    return write_bounds(slice, {slice.inputs.begin() + 1, slice.inputs.end()}, writer);
  }

  // A slice becomes SLICE_BOUNDS and DYNAMIC_SLICE.
  void rewrite_slice(const Node& node, NodeWriter& writer) {
    Bounds bounds = write_bounds(node, writer);
    if (std::optional<std::vector<TensorId>> constant_bounds = find_constant_bounds(node)) {
      const TensorId starts = node.op == Op::kSlice ? node.inputs[1] : bounds.starts;
      bounds = write_bounds(node, std::move(*constant_bounds), writer);
      bounds.starts = starts;
    }
    writer.write(Op::kDynamicSlice,
                 {node.inputs[0], bounds.starts, bounds.counts, bounds.steps, bounds.shape},
                 node.outputs);
  }

  std::optional<Cut> cut_of(const Node& slice) const {
    const bool is_strided = slice.op == Op::kStridedSlice;
    const std::optional<Terms> last = terms_of(slice, is_strided ? 3 : 2);
    const StridedSlice masks = is_strided ? slice.get<StridedSlice>() : StridedSlice();
    if (!last || masks.end_is_offset ||
        (masks.ellipsis_mask | masks.new_axis_mask | masks.shrink_axis_mask) != 0) {
      return std::nullopt;
    }
    const Terms begin = terms_of(slice, 1, last->size());
    const Terms end = terms_of(slice, 2, last->size());
    std::optional<Cut> cut;
    for (size_t i = 0; i < begin.size(); ++i) {
      const bool from_start = begin[i].is(0) || has_bit(masks.begin_mask, i);
      const bool to_end = is_strided ? has_bit(masks.end_mask, i) : end[i].is(-1);
      if (is_strided && !(*last)[i].is(1)) return std::nullopt;
      if (from_start && to_end) continue;
      if (cut || (!from_start && !to_end)) return std::nullopt;
      cut = {static_cast<int32_t>(i), is_strided ? 0 : static_cast<int32_t>(begin.size()),
             from_start, from_start ? end[i] : begin[i]};
    }
    return cut;
  }

  // Rewrites CONCATENATION(x[:a], update, x[b:]) as SPLICE(x, update, a, b - a).
  bool rewrite_splice(const Node& node, NodeWriter& writer) {
    using namespace pattern;
    const Node* head = nullptr;
    const Node* tail = nullptr;
    const auto like_result = such_that(
        [&](TensorId id) { return same_encoding(graph_.tensors[id], graph_.output_of(node)); });
    const auto slice = [&](const Node** capture) {
      return only_use(
          pattern::node(std::array{Op::kSlice, Op::kStridedSlice}, capture, like_result));
    };
    if (node.inputs.size() != 3 ||
        !matches(
            graph_, topology_, node.outputs[0],
            pattern::node(Op::kConcatenation, nullptr, slice(&head), like_result, slice(&tail))) ||
        !matches(graph_, topology_, node.inputs[0], like_result) ||
        !matches(graph_, topology_, node.inputs[2], like_result) ||
        head->inputs[0] != tail->inputs[0] || !has_data_for_bounds(*head)) {
      return false;
    }
    const std::optional<Cut> before = cut_of(*head);
    const std::optional<Cut> after = cut_of(*tail);
    const int32_t axis = node.get<Axis>().axis;
    if (!before || !after || !before->keeps_start || after->keeps_start ||
        before->axis != after->axis || before->axis != (axis < 0 ? axis + before->rank : axis)) {
      return false;
    }

    const TensorId x = head->inputs[0];
    const TensorId index = writer.integers({before->axis});
    const int64_t gap = after->position.offset - before->position.offset;
    TensorId position = kNoTensor;
    TensorId removed = kNoTensor;
    // SLICE refuses bounds that are outside, where STRIDED_SLICE clips them.
    if (head->op == Op::kSlice && tail->op == Op::kSlice && terms_of(*tail, 1) &&
        !before->position.is_constant() && before->position.unknown == after->position.unknown &&
        gap >= 0 && gap <= INT32_MAX) {
      position = before->position.offset == 0
                     ? before->position.unknown
                     : writer.compute(Op::kGather, {head->inputs[2], index});
      removed = writer.integers({static_cast<int32_t>(gap)});
    } else {
      const TensorId head_counts = write_bounds(*head, writer).counts;
      const TensorId kept =
          writer.compute(Op::kAdd, {head_counts, write_bounds(*tail, writer).counts});
      const TensorId whole = writer.compute(DType::kInt32, Op::kShape, {x});
      position = writer.compute(Op::kGather, {head_counts, index});
      removed = writer.compute(Op::kGather, {writer.compute(Op::kSub, {whole, kept}), index});
    }
    writer.write(Op::kSplice, {x, node.inputs[1], position, removed}, node.outputs,
                 Axis{before->axis});
    return true;
  }

  // Rewrites an integer RANGE as start + RANGE(0, limit - start, delta). Floats would round
  // differently.
  bool rewrite_range(const Node& node, NodeWriter& writer) {
    const DType type = graph_.output_of(node).type;
    if (is_float(type) || is_derived_[node.inputs[0]]) return false;
    const auto widened = [&](TensorId id) {
      return writer.compute(DType::kInt64, Op::kCast, {id});
    };
    const auto scalar = [&](int64_t value) {
      return graph_.add(constant_tensor(DType::kInt64, {}, &value));
    };
    const IndexTerm first = index_term(graph_, topology_, node.inputs[0]);
    const IndexTerm limit = index_term(graph_, topology_, node.inputs[1]);
    const TensorId length =
        first.unknown == limit.unknown
            ? scalar(limit.offset - first.offset)
            : writer.compute(Op::kSub, {widened(node.inputs[1]), widened(node.inputs[0])});
    const TensorId steps = writer.compute(Op::kRange, {scalar(0), length, widened(node.inputs[2])});
    const TensorId start = writer.compute(Op::kReshape, {node.inputs[0], writer.integers({1})});
    writer.write(Op::kAdd, {writer.compute(type, Op::kCast, {steps}), start}, node.outputs);
    return true;
  }

  // Rewrites a PAD as a DYNAMIC_UPDATE_SLICE of the input into a tensor filled with the padding
  // value.
  bool rewrite_pad(const Node& node, NodeWriter& writer) {
    const TensorId x = node.inputs[0];
    Tensor filler = graph_.output_of(node);
    if (!same_encoding(graph_.tensors[x], filler) || filler.quantization.is_per_channel() ||
        filler.type == DType::kComplex64 ||
        (node.has_input(2) && graph_.input_of(node, 2).type != filler.type)) {
      return false;
    }
    filler.shape = {};
    const std::shared_ptr<void> zero = allocate_constant(filler.bytes());
    store_integer(filler.type, zero.get(), 0, filler.quantization.zero_point);
    filler.data = zero;
    const TensorId value = node.has_input(2) ? node.inputs[2] : graph_.add(std::move(filler));

    const DType index_type = graph_.input_of(node, 1).type;
    const TensorId before = writer.tensor(index_type);
    const TensorId after = writer.tensor(index_type);
    writer.write(Op::kUnpack, {node.inputs[1]}, {before, after}, Axis{1});
    const TensorId shape = writer.compute(Op::kAdd, {writer.compute(index_type, Op::kShape, {x}),
                                                     writer.compute(Op::kAdd, {before, after})});
    const TensorId filled = writer.tensor_like(x);
    writer.write(Op::kFill, {shape, value}, {filled});
    writer.write(Op::kDynamicUpdateSlice, {filled, x, before}, node.outputs,
                 UpdateSlice{.clamps = false});
    return true;
  }

  Graph& graph_;
  const Topology topology_;
  const std::vector<bool> is_derived_;
  std::vector<Node> nodes_;
};

}  // namespace

void make_positions_data(Graph& graph) {
  bool has_computed_bounds = false;
  for (const Node& node : graph.nodes) {
    for_each_shape_input(
        node, [&](TensorId id) { has_computed_bounds |= !graph.tensors[id].is_constant(); });
  }
  if (has_computed_bounds) PositionRewriter(graph).run();
}

}  // namespace linnet
