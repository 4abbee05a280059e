// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/pattern.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/indices.h"
#include "runtime/plan/passes/rewriting.h"

namespace linnet {
namespace {

// A hoisted node runs even if the loop has no iteration, so no data may make it fail.
bool cannot_fail(const Graph& graph, const Node& node, const std::vector<bool>& is_derived) {
  switch (node.op) {
    // A slice of data fails if the sequence is empty. A slice of a shape is safe.
    case Op::kSlice:
    case Op::kStridedSlice:
      return is_derived[node.inputs[0]];
    case Op::kDiv:
    case Op::kFloorDiv:
    case Op::kFloorMod:
    case Op::kLog:
    case Op::kPow:
    case Op::kRsqrt:
    case Op::kSqrt:
      return is_float(graph.output_of(node).type);
    case Op::kBatchMatmul:
    case Op::kBroadcastTo:
    case Op::kCast:
    case Op::kConcatenation:
    case Op::kConv2d:
    case Op::kDepthwiseConv2d:
    case Op::kDequantize:
    case Op::kFill:
    case Op::kFullyConnected:
    case Op::kMean:
    case Op::kPack:
    case Op::kPad:
    case Op::kQuantize:
    case Op::kReduceMax:
    case Op::kReduceSum:
    case Op::kSoftmax:
    case Op::kSplit:
    case Op::kTile:
    case Op::kTranspose:
    case Op::kUnpack:
      return true;
    default:
      return has_trait(node, kElementwise) || has_trait(node, kKeepsBytes) ||
             has_trait(node, kReadsOnlyShape);
  }
}

// Rewrites FULLY_CONNECTED(GATHER(sequence, counter)) as GATHER(FULLY_CONNECTED(sequence), counter)
// inside a loop's body. The GEMM is then invariant and gets hoisted, so it reads its weights once
// and not in each iteration.
class SequenceProjector {
 public:
  SequenceProjector(Graph& body, const std::vector<bool>& is_invariant)
      : body_(body),
        topology_(body),
        is_invariant_(is_invariant),
        is_counter_(body.tensors.size()) {
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const IndexTerm next = index_term(body, topology_, body.outputs[i]);
      is_counter_[body.inputs[i]] = next.unknown == body.inputs[i] && std::abs(next.offset) == 1;
    }
  }

  void run() {
    std::vector<Node> nodes;
    for (const Node& node : body_.nodes) {
      NodeWriter writer(body_, nodes, node.origin);
      if (node.op != Op::kFullyConnected || !project(node, writer)) nodes.push_back(node);
    }
    body_.nodes = std::move(nodes);
  }

 private:
  // Writes the replacement for one FULLY_CONNECTED. Returns false if the rewrite does not apply.
  bool project(const Node& layer, NodeWriter& writer) {
    using namespace pattern;
    const Node* gather = nullptr;
    TensorId sequence = kNoTensor;
    const auto varying_input = such_that(
        [&](TensorId id) { return is_invariant_[id] && !body_.tensors[id].is_constant(); },
        &sequence);
    const auto counter = such_that([&](TensorId id) {
      const IndexTerm term = index_term(body_, topology_, id);
      return !term.is_constant() && is_counter_[term.unknown];
    });
    if (!matches(body_, topology_, layer.outputs[0],
                 node(Op::kFullyConnected, nullptr,
                      node(Op::kGather, &gather, varying_input, counter), constant())) ||
        (layer.has_input(2) && !body_.input_of(layer, 2).is_constant())) {
      return false;
    }
    // The results of all time steps will be in memory at once. That gains little if the input is
    // far narrower than the output.
    constexpr int64_t kMostGrowth = 32;
    const Shape weights = body_.input_of(layer, 1).shape;
    const bool keeps_dims = layer.get<FullyConnected>().keep_dims;
    if (gather->get<Gather>().axis != 0 || gather->get<Gather>().batch_dims != 0 ||
        !same_encoding(body_.tensors[sequence], body_.output_of(*gather)) || weights.rank() != 2 ||
        weights[0] == 0 || weights[0] > kMostGrowth * weights[1] ||
        (keeps_dims && body_.tensors[sequence].shape.rank() < 2)) {
      return false;
    }

    std::vector<TensorId> operands = layer.inputs;
    operands[0] = sequence;
    const TensorId projected = writer.tensor_like(layer.outputs[0]);
    writer.write(Op::kFullyConnected, std::move(operands), {projected}, layer.attributes);
    if (keeps_dims) {
      writer.write(Op::kGather, {projected, gather->inputs[1]}, layer.outputs);
      return true;
    }
    const TensorId rows = writer.integers({-1, weights[0]});
    const TensorId steps = writer.compute(
        Op::kGather, {writer.compute(DType::kInt32, Op::kShape, {sequence}), writer.integers({0})});
    const TensorId by_step = writer.compute(
        Op::kReshape, {projected, writer.compute(Op::kConcatenation, {steps, rows})});
    writer.write(Op::kReshape, {writer.compute(Op::kGather, {by_step, gather->inputs[1]}), rows},
                 layer.outputs);
    return true;
  }

  Graph& body_;
  const Topology topology_;
  const std::vector<bool>& is_invariant_;
  std::vector<bool> is_counter_;
};

// Moves the invariant nodes of one WHILE into its caller, and passes their results as new
// arguments.
class Hoister {
 public:
  Hoister(Graph& caller, Node& loop, Graph& condition, Graph& body, std::vector<Node>& preamble)
      : caller_(caller), loop_(loop), condition_(condition), body_(body), preamble_(preamble) {}

  void run() {
    SequenceProjector(body_, find_invariants(body_)).run();
    remove_dead_nodes(body_);
    hoist_from(body_, condition_);
    hoist_from(condition_, body_);
  }

 private:
  bool is_fixed(const Graph& callee, size_t argument) const {
    return loop_.has_input(argument) &&
           (argument >= body_.outputs.size() ||
            body_.outputs[argument] == body_.inputs[argument]) &&
           same_encoding(caller_.input_of(loop_, argument),
                         callee.tensors[callee.inputs[argument]]);
  }

  // Per tensor: whether it is the same in each iteration, and may be computed before the first.
  std::vector<bool> find_invariants(const Graph& callee) const {
    const std::vector<bool> is_derived = find_shape_derived(callee);
    std::vector<bool> invariant(callee.tensors.size());
    for (size_t id = 0; id < invariant.size(); ++id)
      invariant[id] = callee.tensors[id].is_constant();
    for (size_t i = 0; i < callee.inputs.size(); ++i)
      invariant[callee.inputs[i]] = is_fixed(callee, i);
    for (const Node& node : callee.nodes) {
      bool holds = node.is_decoded() && cannot_fail(callee, node, is_derived);
      for_each_read(node, [&](TensorId id) { holds = holds && invariant[id]; });
      for_each_shape_input(node, [&](TensorId id) { holds = holds && is_derived[id]; });
      for (const TensorId id : node.outputs) invariant[id] = holds;
    }
    return invariant;
  }

  void hoist_from(Graph& callee, Graph& other_callee) {
    const std::vector<bool> invariant = find_invariants(callee);
    // Shape arithmetic stays in the callee, where it is folded. As an argument it would be run-time
    // data.
    const std::vector<bool> is_derived = find_shape_derived(callee);
    const auto leaves = [&](const Node& node) {
      return !node.outputs.empty() && invariant[node.outputs[0]] && !is_derived[node.outputs[0]];
    };
    if (std::none_of(callee.nodes.begin(), callee.nodes.end(), leaves)) return;

    std::vector<TensorId> outside(callee.tensors.size(), kNoTensor);
    for (size_t i = 0; i < callee.inputs.size(); ++i) outside[callee.inputs[i]] = loop_.inputs[i];
    const auto in_caller = [&](TensorId id) {
      if (outside[id] == kNoTensor) outside[id] = caller_.add(callee.tensors[id]);
      return outside[id];
    };
    std::vector<TensorId> results;
    for (const Node& node : callee.nodes) {
      if (node.outputs.empty() || !invariant[node.outputs[0]]) continue;
      Node& copy = preamble_.emplace_back(node);
      copy.origin = loop_.origin;
      replace_reads(copy, in_caller);
      for (TensorId& id : copy.outputs) id = in_caller(id);
      if (leaves(node)) results.insert(results.end(), node.outputs.begin(), node.outputs.end());
    }
    std::erase_if(callee.nodes, leaves);
    remove_dead_nodes(callee);
    const Topology topology(callee);
    for (const TensorId id : results) {
      if (topology.readers(id).empty() && !topology.is_output(id)) continue;
      loop_.inputs.push_back(outside[id]);
      callee.inputs.push_back(id);
      other_callee.inputs.push_back(other_callee.add(callee.tensors[id]));
    }
  }

  Graph& caller_;
  Node& loop_;
  Graph& condition_;
  Graph& body_;
  std::vector<Node>& preamble_;
};

}  // namespace

void hoist_invariants(Graph& caller, Node& loop, Graph& condition, Graph& body,
                      std::vector<Node>& preamble) {
  Hoister(caller, loop, condition, body, preamble).run();
}

}  // namespace linnet
