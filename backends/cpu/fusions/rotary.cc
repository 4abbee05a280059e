// SPDX-License-Identifier: Apache-2.0

// Finds rotary position embeddings. Each half of a line is a sum or difference of two products:
//   x * cos + concatenate(-high, low) * sin
//   concatenate(low * cos - high * sin, high * cos + low * sin)

#include "backends/cpu/fusions/fusion.h"
#include "backends/cpu/fusions/strided_view.h"
#include "backends/cpu/kernels/normalize.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// x[0] * x[1] + factor * x[2] * x[3]. Each view gives the start of each line.
struct Half {
  std::array<StridedView, 4> x;
  float factor;
};
using Halves = std::array<Half, 2>;

class RotaryLayer final : public Layer {
 public:
  RotaryLayer(const Builder& builder, Halves halves, TensorId y)
      : kernels_(builder.kernels().normalize),
        halves_(std::move(halves)),
        length_(builder.tensor(y).shape.back() / 2) {
    name = "rotary embedding";
    for (const Half& half : halves_) {
      for (const StridedView& view : half.x) inputs.push_back(view.source);
    }
    outputs = {y};
    rows = builder.tensor(y).shape.elements() / (2 * length_);
    ns = static_cast<double>(rows) * (8 + static_cast<double>(length_) / 8);
  }

  void run(const Memory& memory, Range range) const override {
    constexpr int64_t kLines = 32;
    for (int64_t first = range.begin; first < range.end; first += kLines) {
      const int64_t count = std::min(kLines, range.end - first);
      float* y = memory.at<float>(outputs[0], 2 * first * length_);
      for (const Half& half : halves_) {
        int64_t offsets[4][kLines];
        for (size_t i = 0; i < 4; ++i) half.x[i].find_offsets(first, std::span(offsets[i], count));
        for (int64_t line = 0; line < count; ++line) {
          const float* x[4];
          for (size_t i = 0; i < 4; ++i)
            x[i] = memory.at<float>(half.x[i].source, offsets[i][line]);
          kernels_.add_products(x, half.factor, y + 2 * line * length_, length_);
        }
        y += length_;
      }
    }
  }

 private:
  const NormalizeKernels& kernels_;
  Halves halves_;
  int64_t length_;
};

// Matches either form backwards from its last node.
class Matcher {
 public:
  Matcher(const Graph& graph, const Topology& topology, const Node& last)
      : graph_(graph),
        topology_(topology),
        last_(last),
        shape_(graph.output_of(last).shape),
        half_shape_(shape_) {
    half_shape_[shape_.rank() - 1] /= 2;
  }

  std::optional<Halves> match() const {
    return last_.op == Op::kAdd ? match_sum() : match_concatenation();
  }

 private:
  // The producer of a tensor that nothing else reads, if it is that operation.
  const Node* producer(TensorId id, Op op) const {
    const int index = topology_.sole_reader(id) != kNoNode ? topology_.producer(id) : kNoNode;
    return index != kNoNode && is_plain(graph_, graph_.nodes[index], op) ? &graph_.nodes[index]
                                                                         : nullptr;
  }

  bool joins_halves(const Node* node) const {
    return node != nullptr && node->inputs.size() == 2 && graph_.output_of(*node).shape == shape_ &&
           graph_.input_of(*node, 0).shape == half_shape_;
  }

  // Where a tensor's lines start, if it is broadcast to `shape` and its last axis is contiguous.
  bool find_lines(TensorId id, const Shape& shape, StridedView& lines,
                  float* scale = nullptr) const {
    std::optional<StridedView> view =
        trace_view(graph_, topology_, id, scale).broadcast(graph_.tensors[id].shape, shape);
    if (!view || view->take_last(shape.back()) != 1) return false;
    lines = std::move(*view);
    return true;
  }

  std::optional<Halves> match_sum() const {
    for (size_t order = 0; order < 4; ++order) {
      const Node* straight = producer(last_.inputs[order / 2], Op::kMul);
      const Node* crossed = producer(last_.inputs[1 - order / 2], Op::kMul);
      if (straight == nullptr || crossed == nullptr) return {};
      const Node* swap = producer(crossed->inputs[order % 2], Op::kConcatenation);
      if (!joins_halves(swap)) continue;
      Halves halves{};
      const TensorId whole[] = {straight->inputs[0], straight->inputs[1],
                                crossed->inputs[1 - order % 2]};
      for (size_t i = 0; i < 3; ++i) {
        if (!find_lines(whole[i], shape_, halves[0].x[i])) return {};
        halves[1].x[i] = halves[0].x[i];
        halves[1].x[i].offset += half_shape_.back();
      }
      for (size_t i = 0; i < 2; ++i) {
        halves[i].factor = 1;
        if (!find_lines(swap->inputs[i], half_shape_, halves[i].x[3], &halves[i].factor) ||
            std::abs(halves[i].factor) != 1) {
          return {};
        }
      }
      return halves;
    }
    return {};
  }

  std::optional<Halves> match_concatenation() const {
    if (!joins_halves(&last_)) return {};
    Halves halves{};
    for (size_t i = 0; i < 2; ++i) {
      const Node* difference = producer(last_.inputs[i], Op::kSub);
      const Node* sum = difference != nullptr ? difference : producer(last_.inputs[i], Op::kAdd);
      if (sum == nullptr) return {};
      halves[i].factor = difference != nullptr ? -1 : 1;
      for (size_t j = 0; j < 4; ++j) {
        const Node* product = producer(sum->inputs[j / 2], Op::kMul);
        if (product == nullptr ||
            !find_lines(product->inputs[j % 2], half_shape_, halves[i].x[j])) {
          return {};
        }
      }
    }
    return halves;
  }

  const Graph& graph_;
  const Topology& topology_;
  const Node& last_;
  Shape shape_;
  Shape half_shape_;
};

}  // namespace

void find_rotary_embeddings(const Graph& graph, const Topology& topology,
                            std::vector<Fusion>& fusions) {
  // Shorter lines are done faster as element-wise operations on the whole tensor.
  constexpr int32_t kShortestLine = 8;
  for (const Node& node : graph.nodes) {
    if (!is_plain(graph, node, Op::kAdd) && !is_plain(graph, node, Op::kConcatenation)) continue;
    const int32_t length = graph.output_of(node).shape.back();
    if (length < kShortestLine || length % 2 != 0) continue;
    std::optional<Halves> found = Matcher(graph, topology, node).match();
    if (!found) continue;
    std::vector<TensorId> inputs;
    for (const Half& half : *found) {
      for (const StridedView& view : half.x) inputs.push_back(view.source);
    }
    const TensorId y = node.outputs[0];
    fusions.push_back({std::move(inputs), y, [halves = std::move(*found), y](Builder& builder) {
                         builder.add(std::make_unique<RotaryLayer>(builder, halves, y));
                       }});
  }
}

}  // namespace linnet::cpu
