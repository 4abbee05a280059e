// SPDX-License-Identifier: Apache-2.0

// Turns TFLite's tensors into the graph's.
#pragma once

#include "runtime/graph/tensor.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// The name, type and quantization of a tensor that is given or computed at run time.
Result<Tensor> to_placeholder(const SourceTensor& source);

// The name and quantization of a tensor, with another type than the declared one.
Tensor with_type(const SourceTensor& source, DType type);

// The graph's type for a tensor that is given or computed at run time.
Result<DType> graph_type(TfLiteType type);

// Unranked if the shape is negative or above the limits.
Shape declared_shape(const SourceTensor& source);

// Points into the source's bytes where the graph can use them as they are. Otherwise: sparse
// tensors become dense; 2-bit and 4-bit integers become bytes; bfloat16, and integers that are
// quantized by blocks or with several zero points, become float32.
Result<Tensor> to_constant(const SourceModel& model, const SourceSubgraph& subgraph,
                           const SourceTensor& source);

struct NarrowWeights {
  Tensor weights;
  std::optional<Tensor> block_scales = {};  // See runtime/ops/block_scales.h.
};

// Packed or blockwise weights as they lie in the model, where `to_constant` would widen them.
// Nothing for other tensors, and for forms that the graph does not have, such as zero points.
std::optional<NarrowWeights> to_narrow_weights(const SourceModel& model,
                                               const SourceSubgraph& subgraph,
                                               const SourceTensor& source);

}  // namespace linnet::tflite
