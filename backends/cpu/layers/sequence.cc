// FILL, ONE_HOT, RANGE and CUMSUM, from which models make positions and masks.

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/scan.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/map_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {
namespace {

void lower_fill(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  add_copy(builder, builder.stored(node.inputs[1]), node.outputs[0], element_size(y.type),
           {{.axes = {{y.shape.elements(), 0, 1}}}});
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

// The tensors are [outer, length, inner]. A row is one line, or one block of columns.
class CumsumLayer final : public Layer {
 public:
  CumsumLayer(const Builder& builder, const Cumsum& options, TensorId from, TensorId to) {
    const Tensor& x = builder.tensor(from);
    const ScanKernels& kernels = builder.kernels().scan;
    const int64_t length = x.shape[options.axis];
    inner_ = x.shape.product(options.axis + 1, x.shape.rank());
    blocks_ = divide_up(inner_, kWidestScan);
    kernel_ = (inner_ == 1 ? kernels.sum_lines : kernels.sum_columns)(x.type);
    scan_ = {length, options.reverse ? -inner_ : inner_, options.exclusive};
    first_ = options.reverse ? (length - 1) * inner_ : 0;
    element_bytes_ = static_cast<int64_t>(element_size(x.type));
    name = "cumsum";
    inputs = {from};
    outputs = {to};
    rows = x.shape.product(0, options.axis) * blocks_;
    ns = static_cast<double>(x.shape.elements()) / (inner_ == 1 ? 2 : builder.kernels().lanes);
  }

  void run(const Memory& memory, Range range) const override {
    const auto run_at = [&](int64_t outer, int64_t column, int64_t count) {
      const int64_t offset = (outer * scan_.length * inner_ + first_ + column) * element_bytes_;
      kernel_(scan_, memory.at<std::byte>(inputs[0], offset),
              memory.at<std::byte>(outputs[0], offset), count);
    };
    if (inner_ == 1) return run_at(range.begin, 0, range.size());
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t column = row % blocks_ * kWidestScan;
      run_at(row / blocks_, column, std::min<int64_t>(kWidestScan, inner_ - column));
    }
  }

 private:
  ScanKernel kernel_;
  Scan scan_;
  int64_t inner_;
  int64_t blocks_;
  int64_t first_;
  int64_t element_bytes_;
};

Status check_cumsum(const Graph& graph, const Node& node) {
  if (is_float(graph.output_of(node).type) || is_on_plain_integers(graph, node)) return {};
  return unsupported("there is no tuned kernel for ", graph.input_of(node, 0));
}

void lower_cumsum(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  const bool widens = y.type == DType::kFloat16;
  const DType type = widens ? DType::kFloat32 : y.type;
  const TensorId from = cast_to(builder, builder.stored(node.inputs[0]), type);
  const TensorId to = widens ? builder.temporary(type, y.shape) : node.outputs[0];
  builder.add(std::make_unique<CumsumLayer>(builder, node.get<Cumsum>(), from, to));
  if (widens) add_cast(builder, to, node.outputs[0]);
}

constexpr Lowering kLowerings[] = {
    {Op::kCumsum, check_cumsum, lower_cumsum},
    {Op::kFill, check_any_type, lower_fill},
    {Op::kOneHot, check_any_type, lower_one_hot},
    {Op::kRange, check_range, lower_range},
};

}  // namespace

std::span<const Lowering> sequence_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
