// SPDX-License-Identifier: Apache-2.0

// FILL, ONE_HOT and RANGE, from which models make positions and masks.

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/scan.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/lowerings.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {
namespace {

void lower_fill(Builder& builder, const Node& node) {
  add_fill(builder, builder.stored(node.inputs[1]), node.outputs[0]);
}

// The output is [rows, depth, inner].
template <typename Index, typename Element>
class OneHotLayer final : public Layer {
 public:
  OneHotLayer(Builder& builder, const Node& node) : kernels_(builder.kernels().copy) {
    const Tensor& y = builder.graph().output_of(node);
    const int axis = node.get<Axis>().axis;
    name = "one-hot";
    inputs = {node.inputs[0], builder.stored(node.inputs[2]), builder.stored(node.inputs[3])};
    outputs = node.outputs;
    rows = y.shape.product(0, axis);
    depth_ = y.shape[axis];
    inner_ = y.shape.product(axis + 1, y.shape.rank());
    ns = static_cast<double>(y.bytes()) / 40 + static_cast<double>(rows * inner_);
  }

  void run(const Memory& memory, Range range) const override {
    auto* y = memory.at<std::byte>(outputs[0], range.begin * depth_ * inner_ * sizeof(Element));
    kernels_.fill(memory.at<std::byte>(inputs[2]), y,
                  {1, 0, 0, range.size() * depth_ * inner_ * sizeof(Element)}, sizeof(Element));
    const Index* index = memory.at<Index>(inputs[0], range.begin * inner_);
    for (int64_t row = 0; row < range.size(); ++row) {
      for (int64_t i = 0; i < inner_; ++i, ++index) {
        // An index that is out of range turns nothing on.
        if (*index < 0 || *index >= depth_) continue;
        std::memcpy(y + ((row * depth_ + *index) * inner_ + i) * sizeof(Element),
                    memory.at<std::byte>(inputs[1]), sizeof(Element));
      }
    }
  }

 private:
  const CopyKernels& kernels_;
  int64_t depth_;
  int64_t inner_;
};

template <typename Element>
void add_one_hot(Builder& builder, const Node& node) {
  if (builder.graph().input_of(node, 0).type == DType::kInt32) {
    builder.add(std::make_unique<OneHotLayer<int32_t, Element>>(builder, node));
  } else {
    builder.add(std::make_unique<OneHotLayer<int64_t, Element>>(builder, node));
  }
}

void lower_one_hot(Builder& builder, const Node& node) {
  const size_t bytes = element_size(builder.graph().output_of(node).type);
  if (bytes == 1) return add_one_hot<uint8_t>(builder, node);
  if (bytes == 2) return add_one_hot<uint16_t>(builder, node);
  bytes == 4 ? add_one_hot<uint32_t>(builder, node) : add_one_hot<uint64_t>(builder, node);
}

class RangeLayer final : public Layer {
 public:
  RangeLayer(const Builder& builder, const Node& node)
      : kernel_(builder.kernels().scan.range(builder.graph().output_of(node).type)),
        elements_(builder.graph().output_of(node).shape.elements()) {
    name = "range";
    inputs = {node.inputs[0], node.inputs[2]};
    outputs = node.outputs;
    ns = static_cast<double>(elements_);
  }

  void run(const Memory& memory, Range /*range*/) const override {
    kernel_(memory.at<std::byte>(inputs[0]), memory.at<std::byte>(inputs[1]),
            memory.at<std::byte>(outputs[0]), elements_);
  }

 private:
  RangeKernel kernel_;
  int64_t elements_;
};

Status check_range(const Graph& graph, const Node& node) {
  if (graph.output_of(node).type != DType::kFloat16) return {};
  return unsupported("there is no tuned kernel for ", DType::kFloat16);
}

void lower_range(Builder& builder, const Node& node) {
  builder.add(std::make_unique<RangeLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kFill, check_any_type, lower_fill},
    {Op::kOneHot, check_any_type, lower_one_hot},
    {Op::kRange, check_range, lower_range},
};

}  // namespace

std::span<const Lowering> sequence_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
