// SPDX-License-Identifier: Apache-2.0

// Finds BATCH_MATMUL, scaling, masks, SOFTMAX and BATCH_MATMUL, with any reshapes and transposes
// around and between them.

#include "backends/cpu/layers/attention.h"

#include <cmath>

#include "backends/cpu/fusions/fusion.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

Permutation swapping(int first, int second) {
  Permutation permutation = identity_permutation();
  std::swap(permutation[first], permutation[second]);
  return permutation;
}

// An operand of a BATCH_MATMUL. For each element of the result, `starts` says where the operand's
// line along the summed axis starts. `stride` is the stride along that axis.
struct MatmulOperand {
  StridedView starts;
  int64_t stride;
};

// Follows the scores forward from the first BATCH_MATMUL. Each view in `views_` has an element for
// each score, in the order of the tensor that has been reached.
class Matcher {
 public:
  Matcher(const Graph& graph, const Topology& topology) : graph_(graph), topology_(topology) {}

  std::optional<Attention> match(const Node& first) {
    current_ = first.outputs[0];
    // Most BATCH_MATMULs lead to no softmax, and tracing their operands would be wasted.
    if (!reaches_softmax()) return {};
    for (size_t side = 0; side < 2; ++side) {
      std::optional<MatmulOperand> operand = operand_of(first, side, &attention_.scale);
      if (!operand) return {};
      views_.push_back(std::move(operand->starts));
      depth_strides_[side] = operand->stride;
    }
    attention_.k.depth = depth_of(first);
    const Node* node = next();
    for (; node->op != Op::kSoftmax; node = next()) {
      if (!pass_layout(*node) && !pass_scaling(*node) && !pass_mask(*node)) return {};
    }
    if (!pass_softmax(*node)) return {};
    for (node = next(); node != nullptr && node->op != Op::kBatchMatmul; node = next()) {
      if (!pass_layout(*node)) return {};
    }
    if (node == nullptr || !is_float_matmul(*node) || !match_second_matmul(*node)) return {};
    return std::move(attention_);
  }

  bool is_float_matmul(const Node& node) const {
    return node.op == Op::kBatchMatmul && graph_.input_of(node, 0).type == DType::kFloat32 &&
           graph_.input_of(node, 1).type == DType::kFloat32;
  }

 private:
  enum { kLeft, kRight, kFirstMask };
  static constexpr int kLongestChain = 16;

  const Shape& shape_of(TensorId id) const { return graph_.tensors[id].shape; }
  const Node* reader_of(TensorId id) const {
    const int reader = topology_.sole_reader(id);
    return reader != kNoNode ? &graph_.nodes[reader] : nullptr;
  }
  const Node* next() const { return reader_of(current_); }

  bool reaches_softmax() const {
    const Node* node = next();
    for (int i = 0; i < kLongestChain && node != nullptr && node->outputs.size() == 1; ++i) {
      if (node->op == Op::kSoftmax) return true;
      node = reader_of(node->outputs[0]);
    }
    return false;
  }

  // Whether the summed axis of an operand is its last.
  static bool sums_last(const Node& matmul, size_t side) {
    const auto& attributes = matmul.get<BatchMatmul>();
    return side == kLeft ? !attributes.transpose_a : attributes.transpose_b;
  }
  int depth_of(const Node& matmul) const {
    const Shape& a = graph_.input_of(matmul, kLeft).shape;
    return a[a.rank() - (sums_last(matmul, kLeft) ? 1 : 2)];
  }

  // An operand's view as [batch..., line, depth], transposed if necessary.
  std::optional<StridedView> by_lines(const StridedView& view, const Node& matmul,
                                      size_t side) const {
    const Shape& shape = graph_.input_of(matmul, side).shape;
    if (sums_last(matmul, side)) return view;
    return view.transposed(shape, swapping(shape.rank() - 2, shape.rank() - 1));
  }

  std::optional<MatmulOperand> operand_from(const StridedView& view, const Node& matmul,
                                            size_t side) const {
    std::optional<StridedView> lines = by_lines(view, matmul, side);
    const std::optional<int64_t> stride = lines ? lines->take_last(depth_of(matmul)) : std::nullopt;
    if (!stride) return {};
    const Shape& y = graph_.output_of(matmul).shape;
    Shape shape = graph_.input_of(matmul, side).shape;
    shape[shape.rank() - 2] = side == kLeft ? y[y.rank() - 2] : 1;
    shape[shape.rank() - 1] = side == kLeft ? 1 : y.back();
    lines = lines->broadcast(shape, y);
    if (!lines) return {};
    return MatmulOperand{std::move(*lines), *stride};
  }

  std::optional<MatmulOperand> operand_of(const Node& matmul, size_t side, float* scale) const {
    const TensorId id = matmul.inputs[side];
    float factor = 1;
    const StridedView view =
        trace_view(graph_, topology_, id, scale != nullptr ? &factor : nullptr);
    if (std::optional<MatmulOperand> found = operand_from(view, matmul, side)) {
      if (scale != nullptr) *scale *= factor;
      return found;
    }
    return operand_from(StridedView::dense(id, shape_of(id).elements()), matmul, side);
  }

  bool transpose_views(const Shape& shape, const Permutation& permutation) {
    return std::ranges::all_of(views_, [&](StridedView& view) {
      std::optional<StridedView> moved = view.transposed(shape, permutation);
      if (moved) view = std::move(*moved);
      return moved.has_value();
    });
  }

  // Advances to a node's output, which must have as many elements.
  bool advance(const Node& node) {
    const TensorId before = std::exchange(current_, node.outputs[0]);
    return shape_of(before).elements() == shape_of(current_).elements();
  }

  bool pass_layout(const Node& node) {
    if (node.inputs[0] != current_) return false;
    if (node.op != Op::kTranspose) return has_trait(node, kKeepsBytes) && advance(node);
    return transpose_views(shape_of(current_), *permutation_of(graph_, node)) && advance(node);
  }

  bool pass_scaling(const Node& node) {
    const std::optional<Scaling> scaling = scaling_of(graph_, node);
    if (!scaling || !attention_.masks.empty()) return false;
    attention_.scale *= scaling->factor;
    return advance(node);
  }

  bool pass_mask(const Node& node) {
    AttentionMask kind;
    TensorId mask = node.inputs[0];
    if (is_plain(graph_, node, Op::kAdd)) {
      mask = node.inputs[mask == current_ ? 1 : 0];
    } else if (is_plain(graph_, node, Op::kSelect) && node.inputs[1] == current_) {
      kind = {true, scalar_of(graph_, node.inputs[2]).value_or(0)};
      if (!(kind.fill < 0)) return false;
    } else {
      return false;
    }
    std::optional<StridedView> view =
        trace_view(graph_, topology_, mask).broadcast(shape_of(mask), graph_.output_of(node).shape);
    if (!view || attention_.masks.size() == 2) return false;
    views_.push_back(std::move(*view));
    attention_.masks.push_back({{}, kind});
    return advance(node);
  }

  // Appends a last view, whose offsets are the positions along the softmax's axis.
  bool pass_softmax(const Node& node) {
    const auto [beta, axis] = node.get<Softmax>();
    const Shape& shape = shape_of(current_);
    if (beta != 1 && !attention_.masks.empty()) return false;
    attention_.scale *= beta;
    attention_.keys = shape[axis];
    StridedView& positions = views_.emplace_back(StridedView{kNoTensor, 0, {}});
    positions.push_back({shape.product(0, axis), 0});
    positions.push_back({shape[axis], 1});
    positions.push_back({shape.product(axis + 1, shape.rank()), 0});
    return std::isnormal(attention_.scale) && attention_.keys > 1 && advance(node);
  }

  // Removes the axis of keys from the views, which leaves one element for each query, and finds out
  // which operand of the first BATCH_MATMUL has the keys.
  bool take_keys(const Node& matmul, size_t side) {
    const int keys = attention_.keys;
    std::vector<int64_t> strides;
    for (StridedView& view : views_) {
      std::optional<StridedView> lines = by_lines(view, matmul, side);
      const std::optional<int64_t> stride = lines ? lines->take_last(keys) : std::nullopt;
      if (!stride) return false;
      view = std::move(*lines);
      strides.push_back(*stride);
    }
    const auto is_adjacent = [](int64_t stride) { return stride == 1; };
    if (!std::all_of(strides.begin() + kFirstMask, strides.end(), is_adjacent) ||
        views_.back().repeats() != attention_.queries ||
        (strides[kLeft] != 0 && strides[kRight] != 0)) {
      return false;
    }
    const size_t q = strides[kLeft] == 0 ? kLeft : kRight;
    attention_.q = {std::move(views_[q]), depth_strides_[q]};
    attention_.k = {std::move(views_[1 - q]), strides[1 - q], depth_strides_[1 - q],
                    attention_.k.depth};
    for (size_t i = 0; i < attention_.masks.size(); ++i) {
      attention_.masks[i].starts = std::move(views_[kFirstMask + i]);
    }
    return true;
  }

  // A view of tensor `id` in the last tensor that following reshapes and transposes make of it.
  StridedView trace_result(TensorId id, int nodes_left) const {
    const int64_t elements = shape_of(id).elements();
    const Node* node = nodes_left > 0 ? reader_of(id) : nullptr;
    if (node == nullptr || node->inputs[0] != id ||
        (node->op != Op::kTranspose && !has_trait(*node, kKeepsBytes))) {
      return StridedView::dense(id, elements);
    }
    StridedView later = trace_result(node->outputs[0], nodes_left - 1);
    if (node->op != Op::kTranspose) return later;
    const Permutation permutation = *permutation_of(graph_, *node);
    Permutation inverse;
    for (int32_t i = 0; i < kMaxRank; ++i) inverse[permutation[i]] = i;
    return later.transposed(shape_of(node->outputs[0]), inverse)
        .value_or(StridedView::dense(id, elements));
  }

  // Completes the match with the weights' multiplication by the values.
  bool match_second_matmul(const Node& matmul) {
    const size_t side = matmul.inputs[kLeft] == current_ ? kLeft : kRight;
    const Shape& y = graph_.output_of(matmul).shape;
    const Permutation swap = swapping(y.rank() - 2, y.rank() - 1);
    const int depth = side == kLeft ? y.back() : y[y.rank() - 2];
    attention_.queries = shape_of(current_).elements() / attention_.keys;
    if (depth_of(matmul) != attention_.keys || y.elements() != attention_.queries * depth ||
        !take_keys(matmul, side)) {
      return false;
    }
    // For a view with the result's shape: where each query's row starts, and the row's stride.
    const auto rows_of = [&](const StridedView& view) -> std::optional<Attention::Rows> {
      std::optional<StridedView> rows = side == kLeft ? view : view.transposed(y, swap);
      const std::optional<int64_t> stride = rows ? rows->take_last(depth) : std::nullopt;
      if (!stride) return {};
      return Attention::Rows{std::move(*rows), *stride};
    };
    const std::optional<MatmulOperand> values = operand_of(matmul, 1 - side, nullptr);
    std::optional<Attention::Rows> v = values ? rows_of(values->starts) : std::nullopt;
    std::optional<Attention::Rows> result = rows_of(trace_result(matmul.outputs[0], kLongestChain));
    if (!result) result = rows_of(trace_result(matmul.outputs[0], 0));
    if (!v || !result) return false;
    attention_.v = {std::move(v->starts), values->stride, v->stride, depth};
    attention_.y = std::move(*result);
    return true;
  }

  const Graph& graph_;
  const Topology& topology_;
  TensorId current_ = kNoTensor;
  std::vector<StridedView> views_;
  int64_t depth_strides_[2] = {};
  Attention attention_{.scale = 1};
};

}  // namespace

void find_attention(const Graph& graph, const Topology& topology, std::vector<Fusion>& fusions) {
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kBatchMatmul) continue;
    Matcher matcher(graph, topology);
    std::optional<Attention> found =
        matcher.is_float_matmul(node) ? matcher.match(node) : std::nullopt;
    if (!found) continue;
    std::vector<TensorId> inputs = {found->q.starts.source, found->k.starts.source,
                                    found->v.starts.source};
    for (const Attention::Mask& mask : found->masks) inputs.push_back(mask.starts.source);
    const TensorId output = found->y.starts.source;
    fusions.push_back(
        {std::move(inputs), output,
         [attention = std::move(*found)](Builder& builder) { add_attention(builder, attention); }});
  }
}

}  // namespace linnet::cpu
