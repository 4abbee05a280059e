// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/dequantized_constant.h"

#include "backends/cpu/lowerings.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

// Converts a constant to float32. A row of the layer has a single scale, unless the scales run
// along the innermost axis: then it has one element for each.
class DequantizeWeightsLayer final : public Layer {
 public:
  DequantizeWeightsLayer(const Tensor& encoding, TensorId weights, TensorId floats)
      : encoding_{encoding.type, encoding.shape, encoding.quantization} {
    const Shape& shape = encoding.shape;
    const Quantization& quantization = encoding.quantization;
    const int axis = quantization.is_per_channel() ? quantization.channel_axis : 0;
    has_scale_per_column_ = quantization.is_per_channel() && axis == shape.rank() - 1;
    name = "dequantize weights";
    inputs = {weights};
    outputs = {floats};
    rows = std::max<int64_t>(shape.product(0, std::min(axis + 1, shape.rank() - 1)), 1);
    length_ = shape.elements() / rows;
    ns = static_cast<double>(shape.elements());
    Fingerprint fingerprint;
    hash_tensor_type(fingerprint.add(recipe_of(name)), encoding_);
    recipe = fingerprint.digest();
  }

  void run(const Memory& memory, Range range) const override {
    const Quantization& quantization = encoding_.quantization;
    const auto* x = memory.at<int8_t>(inputs[0]);
    auto* y = memory.at<float>(outputs[0]);
    const bool is_usual = encoding_.type == DType::kInt8 && encoding_.is_quantized();
    const size_t scales = std::max<size_t>(quantization.channel_scales.size(), 1);
    for (int64_t row = range.begin; row < range.end; ++row) {
      const float scale = quantization.scale_of(row % scales);
      for (int64_t i = row * length_, column = 0; column < length_; ++i, ++column) {
        y[i] = is_usual ? static_cast<float>(x[i] - quantization.zero_point) *
                              (has_scale_per_column_ ? quantization.channel_scales[column] : scale)
                        : static_cast<float>(load_real(encoding_, x, i));
      }
    }
  }

 private:
  Tensor encoding_;
  bool has_scale_per_column_;
  int64_t length_;
};

bool widens_a_constant(const Graph& graph, const Node& node) {
  return graph.input_of(node, 0).is_constant() && graph.output_of(node).type == DType::kFloat32;
}

void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<DequantizeWeightsLayer>(builder.graph().input_of(node, 0),
                                                       node.inputs[0], node.outputs[0]));
}

constexpr Lowering kLowerings[] = {{Op::kDequantize, check_any_type, lower, widens_a_constant}};

}  // namespace

TensorId real_values(Builder& builder, TensorId id) {
  const Tensor& tensor = builder.graph().tensors[id];
  if (tensor.type == DType::kFloat32) return id;
  const TensorId floats = builder.temporary(DType::kFloat32, tensor.shape);
  builder.add(std::make_unique<DequantizeWeightsLayer>(tensor, id, floats));
  return floats;
}

std::span<const Lowering> dequantized_constant_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
