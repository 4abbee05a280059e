// Comparisons, logic and selection, as in a transformer's attention masks.

#include "backends/cpu/kernels/mask.h"

#include <optional>

#include "backends/cpu/layers/broadcast.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/op.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

MaskKernel kernel_for(const MaskKernels& kernels, Op op, DType type) {
  const ComparisonKernels& compare = type == DType::kFloat32 ? kernels.floats : kernels.integers;
  switch (op) {
    case Op::kEqual:
      return compare.equal;
    case Op::kNotEqual:
      return compare.not_equal;
    case Op::kLess:
      return compare.less;
    case Op::kLessEqual:
      return compare.less_equal;
    case Op::kGreater:
      return compare.greater;
    case Op::kGreaterEqual:
      return compare.greater_equal;
    case Op::kLogicalAnd:
      return kernels.logical_and;
    case Op::kLogicalOr:
      return kernels.logical_or;
    case Op::kLogicalNot:
      return kernels.logical_not;
    default:
      return element_size(type) == 1 ? kernels.select_bytes : kernels.select_words;
  }
}

class MaskLayer final : public Layer {
 public:
  MaskLayer(Builder& builder, const Node& node) : expanders_(builder.kernels().elementwise) {
    const Graph& graph = builder.graph();
    const Tensor& y = graph.output_of(node);
    name = node.op == Op::kSelect ? "select" : "mask";
    kernel_ = kernel_for(builder.kernels().mask, node.op, graph.tensors[node.inputs.back()].type);
    elements_ = y.shape.elements();
    output_bytes_ = static_cast<int>(element_size(y.type));
    outputs = node.outputs;
    rows = divide_up(elements_, kChunk);
    ns = static_cast<double>(elements_) / builder.kernels().lanes;
    scratch_bytes = node.inputs.size() * kChunkBytes;
    for (const TensorId id : node.inputs) {
      const Tensor& x = graph.tensors[id];
      inputs.push_back(builder.stored(id));
      Source& source = sources_.emplace_back(Source{static_cast<int>(element_size(x.type))});
      if (x.shape.elements() != elements_) source.broadcast.emplace(x.shape, y.shape, source.bytes);
    }
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Range elements{row * kChunk, std::min((row + 1) * kChunk, elements_)};
      const void* operands[3];
      for (size_t i = 0; i < sources_.size(); ++i) {
        const auto& [bytes, broadcast] = sources_[i];
        std::byte* expanded = memory.scratch() + i * kChunkBytes;
        operands[i] =
            broadcast ? expanded : memory.at<std::byte>(inputs[i], elements.begin * bytes);
        if (broadcast && (row == range.begin || kChunk % broadcast->period() != 0)) {
          broadcast->expand(expanders_, memory.at<std::byte>(inputs[i]), elements, expanded);
        }
      }
      kernel_(operands, memory.at<std::byte>(outputs[0], elements.begin * output_bytes_),
              elements.size());
    }
  }

 private:
  static constexpr int64_t kChunk = 1024;
  static constexpr size_t kChunkBytes = 4 * kChunk + kArenaSlack;
  struct Source {
    int bytes;  // Of one element.
    std::optional<Broadcast> broadcast = {};
  };

  const ElementwiseKernels& expanders_;
  MaskKernel kernel_;
  int64_t elements_;
  int output_bytes_;
  std::vector<Source> sources_;
};

Status check_comparison(const Graph& graph, const Node& node) {
  for (const TensorId id : node.inputs) {
    const Tensor& x = graph.tensors[id];
    if ((x.type != DType::kFloat32 && x.type != DType::kInt32) || x.is_quantized()) {
      return unsupported("there is no tuned comparison of ", x);
    }
  }
  return {};
}

Status check_select(const Graph& graph, const Node& node) {
  const Tensor& y = graph.output_of(node);
  if (element_size(y.type) != 1 && element_size(y.type) != 4) {
    return unsupported("there is no tuned kernel for ", y.type);
  }
  if (!same_encoding(graph.input_of(node, 1), y) || !same_encoding(graph.input_of(node, 2), y)) {
    return unsupported("there is no tuned kernel that requantizes as it selects");
  }
  return {};
}

void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<MaskLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kEqual, check_comparison, lower},        {Op::kGreater, check_comparison, lower},
    {Op::kGreaterEqual, check_comparison, lower}, {Op::kLess, check_comparison, lower},
    {Op::kLessEqual, check_comparison, lower},    {Op::kLogicalAnd, check_any_type, lower},
    {Op::kLogicalNot, check_any_type, lower},     {Op::kLogicalOr, check_any_type, lower},
    {Op::kNotEqual, check_comparison, lower},     {Op::kSelect, check_select, lower},
};

}  // namespace

std::span<const Lowering> mask_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
