// SPDX-License-Identifier: Apache-2.0

// Finds layer norm and RMS norm over the last axis. Converters write them in many ways, so the
// nodes are interpreted symbolically, in order: a tensor may be a line's mean, its variance, etc.

#include <cmath>

#include "backends/cpu/fusions/fusion.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/layers/reduction.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// What a tensor holds, as a function of a tensor x. In the comments, m is a line's mean, d is x or
// x - m, and r is 1 / sqrt(factor * sum(d^2) + epsilon).
struct Meaning {
  enum Kind {
    kValues,        // d
    kSum,           // factor * sum(d)
    kSquaredMean,   // mean(d)^2
    kSquares,       // d^2
    kSumOfSquares,  // factor * sum(d^2) + epsilon
    kDeviation,     // 1 / r
    kInverse,       // r * gamma
    kScaled,        // x * r * gamma, where r is of x - m
    kScaledMean,    // m * r * gamma
    kShift,         // beta - m * r * gamma
    kNormalized,    // d * r * gamma + beta
  };

  Kind kind;
  TensorId x;
  int32_t length;
  bool centres = false;
  float factor = 1;
  float epsilon = 0;
  TensorId gamma = kNoTensor;
  TensorId beta = kNoTensor;

  bool has_mean_factor() const { return std::abs(factor * static_cast<float>(length) - 1) < 1e-6F; }
  bool is_mean() const { return kind == kSum && !centres && has_mean_factor(); }
  bool has_same_inverse(const Meaning& other) const {
    return factor == other.factor && epsilon == other.epsilon && gamma == other.gamma;
  }
  Meaning as(Kind other) const {
    Meaning result = *this;
    result.kind = other;
    return result;
  }
};
using enum Meaning::Kind;
using Found = std::optional<Meaning>;

// Derives the Meaning of each node's output from those of its inputs.
class Interpreter {
 public:
  Interpreter(const Graph& graph, const Topology& topology)
      : graph_(graph),
        topology_(topology),
        meanings_(graph.tensors.size()),
        origins_(graph.tensors.size(), kNoTensor) {}

  const Found& visit(const Node& node) {
    const TensorId y = node.outputs[0];
    if (node.inputs.empty() || graph_.tensors[y].type != DType::kFloat32) return meanings_[y];
    if (has_trait(node, kKeepsBytes) && shape_of(node.inputs[0]).back() == shape_of(y).back()) {
      origins_[y] = origin_of(node.inputs[0]);
    }
    const Found found = meaning_of(node);
    if (found &&
        (is_per_element(y, *found) || (is_per_line(y, *found) && found->gamma == kNoTensor))) {
      meanings_[y] = found;
    }
    return meanings_[y];
  }

 private:
  const Shape& shape_of(TensorId id) const { return graph_.tensors[id].shape; }
  TensorId origin_of(TensorId id) const { return origins_[id] != kNoTensor ? origins_[id] : id; }

  // Whether the tensor has an element for each element of x, or (below) for each line of x.
  bool is_per_element(TensorId id, const Meaning& meaning) const {
    return shape_of(id).elements() == shape_of(meaning.x).elements() &&
           shape_of(id).back() == meaning.length;
  }
  bool is_per_line(TensorId id, const Meaning& meaning) const {
    return shape_of(id).elements() * meaning.length == shape_of(meaning.x).elements();
  }
  // Whether broadcasting gives each element of `y` the value of its own line.
  bool fits(TensorId id, TensorId y, const Meaning& meaning) const {
    return is_per_element(id, meaning) || is_per_line(y, meaning) || shape_of(id).back() == 1;
  }
  bool is_per_column(TensorId id, const Meaning& meaning) const {
    return graph_.tensors[id].is_constant() && shape_of(id).elements() == meaning.length &&
           shape_of(id).back() == meaning.length;
  }

  // Any tensor can be the x of a new norm, even one that has a meaning for an earlier x.
  Found as_x(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.type != DType::kFloat32 || tensor.is_constant() || tensor.shape.back() < 2)
      return {};
    return Meaning{kValues, origin_of(id), tensor.shape.back()};
  }
  Found as_values(TensorId id) const {
    return meanings_[id] && meanings_[id]->kind == kValues ? meanings_[id] : as_x(id);
  }

  Found meaning_of(const Node& node) const {
    const TensorId a = node.inputs[0];
    const Found& known = meanings_[a];
    if (has_trait(node, kKeepsBytes)) return known;
    switch (node.op) {
      case Op::kBroadcastTo:
        return known && fits(a, node.outputs[0], *known) ? known : Found();
      case Op::kMean:
      case Op::kReduceSum:
        return reduce(node);
      case Op::kSquare:
        return square(a);
      case Op::kPow:
        return scalar_of(graph_, node.inputs[1]) == 2.F ? square(a) : Found();
      case Op::kRsqrt:
      case Op::kSqrt:
        if (!known || known->kind != kSumOfSquares) return {};
        return known->as(node.op == Op::kRsqrt ? kInverse : kDeviation);
      case Op::kNeg:
        return known && known->kind == kScaledMean ? known->as(kShift) : Found();
      case Op::kAdd:
      case Op::kDiv:
      case Op::kMul:
      case Op::kSquaredDifference:
      case Op::kSub:
        return combine(node);
      default:
        return {};
    }
  }

  Found square(TensorId id) const {
    const Found& known = meanings_[id];
    if (known && known->kind == kSum && known->has_mean_factor()) return known->as(kSquaredMean);
    const Found values = as_values(id);
    return values ? values->as(kSquares) : Found();
  }

  Found reduce(const Node& node) const {
    const TensorId id = node.inputs[0];
    const bool has_squares = meanings_[id] && meanings_[id]->kind == kSquares;
    Found sum = has_squares ? meanings_[id] : as_values(id);
    if (!sum || !is_per_element(id, *sum) || !is_per_line(node.outputs[0], *sum) ||
        !axes_of(graph_, node)->contains(shape_of(id).rank() - 1)) {
      return {};
    }
    sum->factor = node.op == Op::kMean ? 1 / static_cast<float>(sum->length) : 1;
    return sum->as(has_squares ? kSumOfSquares : kSum);
  }

  // The meaning of a binary operation, trying its operands in both orders.
  Found combine(const Node& node) const {
    const TensorId y = node.outputs[0];
    const Activation activation = fused_activation(node);
    if (node.op == Op::kMul && node.inputs[0] == node.inputs[1] &&
        activation == Activation::kNone) {
      return square(node.inputs[0]);
    }
    const bool commutes = node.op != Op::kSub && node.op != Op::kDiv;
    for (size_t i = 0; i < 2; ++i) {
      const TensorId id = node.inputs[i];
      const TensorId other = node.inputs[1 - i];
      const Found& known = meanings_[id];
      if (!known || !fits(id, y, *known)) continue;
      const bool is_second = i == 1 || commutes;
      Found found;
      if (graph_.tensors[other].is_constant()) {
        // A normalized tensor that others read too is computed anyway.
        if (known->kind == kNormalized && topology_.sole_reader(id) == kNoNode) continue;
        if (i == 0 || commutes) found = with_constant(node.op, *known, other);
        if (!found && is_second) found = from_constant(node.op, other, *known);
      } else if (is_second && fits(other, y, *known)) {
        for (const Found& first : {meanings_[other], as_x(other)}) {
          if (!found && first && first->x == known->x) found = of_two(node.op, *first, *known);
        }
      }
      // A variance is never negative anyway.
      const bool is_rectified = found && activation == Activation::kRelu &&
                                found->kind == kSumOfSquares && found->epsilon >= 0;
      if (found && (activation == Activation::kNone || is_rectified)) return found;
    }
    return {};
  }

  // a OP constant
  Found with_constant(Op op, Meaning a, TensorId constant) const {
    const float scalar = scalar_of(graph_, constant).value_or(0);
    if (std::isnormal(scalar) && scalar > 0) {
      const bool is_sum = a.kind == kSum || (a.kind == kSumOfSquares && a.epsilon == 0);
      if (is_sum && (op == Op::kMul || op == Op::kDiv)) {
        a.factor = op == Op::kMul ? a.factor * scalar : a.factor / scalar;
        return a;
      }
      if (a.kind != kSumOfSquares || op != Op::kAdd) return {};
      a.epsilon += scalar;
      return a;
    }
    if (!is_per_column(constant, a) || a.beta != kNoTensor) return {};
    if (op == Op::kMul && a.gamma == kNoTensor && (a.kind == kInverse || a.kind == kNormalized)) {
      a.gamma = constant;
    } else if (op == Op::kAdd && (a.kind == kShift || a.kind == kNormalized)) {
      a.beta = constant;
    } else {
      return {};
    }
    return a;
  }

  // constant OP b
  Found from_constant(Op op, TensorId constant, Meaning b) const {
    const std::optional<float> scalar = scalar_of(graph_, constant);
    if (op == Op::kDiv && b.kind == kDeviation && scalar == 1.F) return b.as(kInverse);
    if (b.kind != kScaledMean) return {};
    if ((op == Op::kSub && scalar == 0.F) || (op == Op::kMul && scalar == -1.F))
      return b.as(kShift);
    if (op != Op::kSub || !is_per_column(constant, b)) return {};
    b.beta = constant;
    return b.as(kShift);
  }

  // a OP b, of the same x.
  static Found of_two(Op op, Meaning a, const Meaning& b) {
    if (a.kind == kValues && !a.centres && b.is_mean() &&
        (op == Op::kSub || op == Op::kSquaredDifference)) {
      a.centres = true;
      return a.as(op == Op::kSub ? kValues : kSquares);
    }
    // mean(d^2) - mean(d)^2 is the variance, whether or not d is centred.
    if (op == Op::kSub && a.kind == kSumOfSquares && b.kind == kSquaredMean &&
        a.centres == b.centres && a.has_mean_factor() && a.epsilon == 0) {
      a.centres = true;
      return a;
    }
    if ((op == Op::kMul && b.kind == kInverse) || (op == Op::kDiv && b.kind == kDeviation)) {
      if (a.kind == kValues && a.centres == b.centres) return b.as(kNormalized);
      if (a.kind == kValues && b.centres) return b.as(kScaled);
      if (a.is_mean() && b.centres) return b.as(kScaledMean);
    }
    const bool shifts =
        (op == Op::kAdd && b.kind == kShift) || (op == Op::kSub && b.kind == kScaledMean);
    return shifts && a.kind == kScaled && a.has_same_inverse(b) ? b.as(kNormalized) : Found();
  }

  const Graph& graph_;
  const Topology& topology_;
  // Per tensor.
  std::vector<Found> meanings_;
  std::vector<TensorId> origins_;  // The tensor that it reshapes, keeping the last axis.
};

class StandardizeLayer final : public LineLayer {
 public:
  StandardizeLayer(const Builder& builder, const Meaning& norm, TensorId y)
      : LineLayer(norm.x, y, builder.tensor(y).shape,
                  builder.tensor(y).shape.elements() / norm.length),
        kernels_(builder.kernels().normalize),
        norm_(norm) {
    name = norm.centres ? "layer norm" : "RMS norm";
    for (const TensorId id : {norm.gamma, norm.beta}) {
      if (id != kNoTensor) inputs.push_back(id);
    }
    ns = static_cast<double>(builder.tensor(y).shape.elements()) * 1.5 / builder.kernels().lanes;
  }

 private:
  void run_lines(const Memory& memory, Range lines) const override {
    const auto optional = [&](TensorId id) {
      return id != kNoTensor ? memory.at<float>(id) : nullptr;
    };
    const int64_t first = lines.begin * norm_.length;
    kernels_.standardize({norm_.length, norm_.centres, norm_.factor, norm_.epsilon,
                          optional(norm_.gamma), optional(norm_.beta)},
                         memory.at<float>(inputs[0], first), memory.at<float>(outputs[0], first),
                         lines.size());
  }

  const NormalizeKernels& kernels_;
  Meaning norm_;
};

}  // namespace

void find_normalizations(const Graph& graph, const Topology& topology,
                         std::vector<Fusion>& fusions) {
  Interpreter interpreter(graph, topology);
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() != 1) continue;
    const Found& found = interpreter.visit(node);
    if (!found || found->kind != kNormalized || has_trait(node, kKeepsBytes)) continue;
    std::vector<TensorId> inputs = {found->x, found->gamma, found->beta};
    std::erase(inputs, kNoTensor);
    const TensorId y = node.outputs[0];
    fusions.push_back({std::move(inputs), y, [norm = *found, y](Builder& builder) {
                         builder.add(std::make_unique<StandardizeLayer>(builder, norm, y));
                       }});
  }
}

}  // namespace linnet::cpu
