// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/postprocessing.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// DETECTION_POSTPROCESSING: a SIMD search for each anchor's best class, then the shared arithmetic.
class DetectionLayer final : public Layer {
 public:
  DetectionLayer(Builder& builder, const Node& node)
      : kernels_(builder.kernels().reduce), detection_(node.get<Detection>()) {
    name = "detection";
    for (const TensorId id : node.inputs) {
      inputs.push_back(builder.stored(id));
      describe(builder.graph().tensors[id]);
    }
    outputs = node.outputs;
    for (const TensorId id : outputs) describe(builder.graph().tensors[id]);
    const Shape& scores = tensors_[0].shape;
    class_bytes_ = scores.product(0, 2) * sizeof(int32_t);
    scratch_bytes = class_bytes_ + postprocessing_scratch_bytes(detection_, scores);
  }

  void run(const Memory& memory, Range /*range*/) const override {
    std::array<TensorData, 7> operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      const TensorId id = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
      operands[i] = {&tensors_[i], memory.at<std::byte>(id)};
    }
    auto* best_classes = reinterpret_cast<int32_t*>(memory.scratch());
    if (!detection_.regular_nms) {
      const Tensor& scores = tensors_[0];
      const int32_t first = first_label(detection_, scores.shape);
      const AxisSearch search{.from_bytes = is_8_bit(scores.type),
                              .length = scores.shape[2] - first,
                              .stride = scores.shape[2]};
      const auto offset = static_cast<int64_t>(first * element_size(scores.type));
      kernels_.search_lines(search, memory.at<std::byte>(inputs[0], offset), best_classes,
                            scores.shape.product(0, 2));
    }
    postprocess_detections(detection_, operands, best_classes, memory.scratch() + class_bytes_);
  }

 private:
  // Records an operand's type and quantization in stored form.
  void describe(const Tensor& tensor) {
    tensors_.push_back({is_8_bit(tensor.type) ? DType::kUInt8 : tensor.type,
                        tensor.shape,
                        {tensor.quantization.scale, stored_zero_point(tensor)}});
  }

  const ReduceKernels& kernels_;
  Detection detection_;
  std::vector<Tensor> tensors_;
  size_t class_bytes_;
};

Status check_detection(const Graph& graph, const Node& node) {
  for (const TensorId id : node.inputs) {
    const Tensor& x = graph.tensors[id];
    if (x.type != DType::kFloat32 && !is_quantized_8_bit(x)) {
      return unsupported("there is no tuned kernel for ", x.type);
    }
  }
  for (const TensorId id : node.outputs) {
    const DType type = graph.tensors[id].type;
    if (type != DType::kFloat32 && type != DType::kInt32) {
      return unsupported("there is no tuned kernel that gives ", type);
    }
  }
  if (is_resolved(graph, node) && graph.input_of(node, 0).shape[2] > kLongestSearch) {
    return unsupported("there are more than ", kLongestSearch, " classes");
  }
  return {};
}

void lower_detection(Builder& builder, const Node& node) {
  builder.add(std::make_unique<DetectionLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kDetectionPostprocessing, check_detection, lower_detection},
};

}  // namespace

std::span<const Lowering> detection_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
