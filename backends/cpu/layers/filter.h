// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <vector>

#include "backends/cpu/builder.h"
#include "backends/cpu/layers/fused_output.h"

// What convolutions and GEMMs have in common.

namespace linnet::cpu {

// The largest absolute value in each row of float weights, or NaN if the row has one. If there is
// a tensor for them, the layer that packs the weights fills it while they are in the cache.
struct Magnitudes {
  TensorId tensor = kNoTensor;

  // Makes the tensor a further output of the packing layer.
  void attach(Layer& packer) const {
    if (tensor != kNoTensor) packer.outputs.push_back(tensor);
  }
  void record(const Kernels& kernels, const Memory& memory, int64_t row, const void* floats,
              int64_t count) const;
};

// Weights, and how their sums become results.
struct Filter {
  // A constant is in the model's form. Anything else is in stored form.
  TensorId weights;
  // The weights' type and quantization.
  Tensor encoding;
  bool is_stored_form = false;
  // The weights are [depth][column] and not [column][depth]. Only for float32 that is no constant.
  bool is_depth_major = false;
  // The type that the model has, if `weights` have been unpacked from it.
  std::optional<DType> packed_type = {};
  // A grid of scales over the weights, which are then left packed. See runtime/ops/block_scales.h.
  TensorId block_scales = kNoTensor;
  // The float input is quantized on each run. The multipliers are then the weights' scales, and
  // there is a float32 bias.
  bool is_dynamic_range = false;
  bool has_asymmetric_inputs = true;
  // float32, float16, int32, or none.
  TensorId bias = kNoTensor;
  // Of a quantized layer: the input's stored zero point, and one multiplier or one per channel.
  int32_t input_zero_point = 0;
  Scales multipliers = {};
  // Of a dynamic-range convolution: a DynamicEncoding for each image, which also gives its padding.
  TensorId input_encodings = kNoTensor;
  // Per output channel.
  Magnitudes magnitudes = {};
  // If set, tells by a float weight's index whether it is a zero that only pads the filter.
  std::function<bool(int64_t)> is_filler = {};
  // The 32-bit sums may overflow. See wide_sums.h.
  bool may_wrap = false;

  bool is_quantized() const { return !is_float(encoding.type); }
  bool has_blocks() const { return block_scales != kNoTensor; }
  int weight_bits() const {
    return static_cast<int>(element_bits(packed_type.value_or(encoding.type)));
  }
  // What to XOR the weights with to make them unsigned, and their zero point then.
  uint8_t unsigned_mask() const { return is_stored_form ? 0 : storage_offset(encoding.type); }
  int32_t unsigned_zero_point() const { return stored_zero_point(encoding); }
  float multiplier(size_t channel) const {
    return multipliers[channel < multipliers.size() ? channel : channel % multipliers.size()];
  }
  // For a Layer::recipe: all of the above that decides what the weights and the bias become.
  Digest digest() const;
  bool may_overflow() const {
    return std::any_of(multipliers.begin(), multipliers.end(),
                       [](float scale) { return scale > 0.99F; });
  }
};

bool is_dynamic_range(const Graph& graph, const Node& node);

// Accepts float32 with float or constant signed weights, and 8 bits with weights of up to 8 bits.
Status check_filter_types(const Graph& graph, const Node& node);

// Sets a filter up for dynamic range. `weights` is the graph's tensor, which has the scales.
void use_dynamic_range(Builder& builder, Filter& filter, const Tensor& weights, int64_t columns);

// From a node's inputs: x, weights, perhaps a bias and block scales.
Filter filter_of(Builder& builder, const Node& node);

// A float32 copy, on a cache line, of a float tensor repeated to `count` elements; zeros for
// kNoTensor. For `magnitudes`, each repeat is a row.
TensorId as_float32(Builder& builder, TensorId id, int64_t count, Magnitudes magnitudes = {});

}  // namespace linnet::cpu
