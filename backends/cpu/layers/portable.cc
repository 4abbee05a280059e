// SPDX-License-Identifier: Apache-2.0

// Runs the kernels of runtime/arithmetic/portable_kernel.h.
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/portable_kernel.h"
#include "runtime/ops/cost.h"

namespace linnet::cpu {
namespace {

class PortableLayer final : public Layer {
 public:
  PortableLayer(Builder& builder, const Node& node)
      : kernel_(*find_portable_kernel(node.op)), node_(node) {
    name = to_string(node.op);
    for (const TensorId id : node.inputs) inputs.push_back(builder.stored(id));
    outputs = node.outputs;
    PortableCall shapes{node_};
    tensors_.reserve(PortableCall::kMostOperands);
    for (size_t i = 0; i < inputs.size() + outputs.size(); ++i) {
      const Tensor& tensor = builder.tensor(operand(i));
      shapes.operands[i].tensor = &tensors_.emplace_back(Tensor{tensor.type, tensor.shape});
    }
    rows = kernel_.rows(shapes);
    constexpr double kBytesPerNanosecond = 10;
    ns = static_cast<double>(count_bytes(builder.graph(), node)) / kBytesPerNanosecond;
    checks_data = kernel_.check != nullptr;
  }

  Status check(const Memory& memory) const override { return kernel_.check(call_in(memory)); }

  void run(const Memory& memory, Range range) const override {
    kernel_.run(call_in(memory), range.begin, range.end);
  }

 private:
  TensorId operand(size_t i) const {
    return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  }

  PortableCall call_in(const Memory& memory) const {
    PortableCall call{node_};
    for (size_t i = 0; i < tensors_.size(); ++i) {
      call.operands[i] = {&tensors_[i], memory.at<std::byte>(operand(i))};
    }
    return call;
  }

  const PortableKernel& kernel_;
  Node node_;
  std::vector<Tensor> tensors_;
};

void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<PortableLayer>(builder, node));
}

}  // namespace

const Lowering* find_portable_lowering(Op op) {
  static constexpr Lowering kLowering{Op::kCount, check_any_type, lower};
  return find_portable_kernel(op) != nullptr ? &kLowering : nullptr;
}

}  // namespace linnet::cpu
