// SPDX-License-Identifier: Apache-2.0

#include "python/native/descriptions.h"

namespace linnet::python {
namespace {

using namespace py::literals;

py::dict describe_sparsity(const TfLiteSparsity* sparsity) {
  if (sparsity == nullptr) return {};
  py::list levels;
  for (const TfLiteDimensionMetadata& level :
       std::span(sparsity->dim_metadata, sparsity->dim_metadata_size)) {
    levels.append(level.format == kTfLiteDimDense
                      ? py::dict("format"_a = 0, "dense_size"_a = level.dense_size)
                      : py::dict("format"_a = 1,
                                 "array_segments"_a = list_of(values_of(level.array_segments)),
                                 "array_indices"_a = list_of(values_of(level.array_indices))));
  }
  return py::dict("traversal_order"_a = list_of(values_of(sparsity->traversal_order)),
                  "block_map"_a = list_of(values_of(sparsity->block_map)),
                  "dim_metadata"_a = levels);
}

}  // namespace

py::list list_of(std::span<const int> values) {
  py::list list;
  for (const int value : values) list.append(value);
  return list;
}

py::dict describe_tensor(const TfLiteTensor& tensor) {
  TfLiteAffineQuantization affine{};
  TfLiteBlockwiseQuantization blocks{-1, -1, 0, 0};
  if (tensor.quantization.type == kTfLiteAffineQuantization) {
    affine = *static_cast<const TfLiteAffineQuantization*>(tensor.quantization.params);
  } else if (tensor.quantization.type == kTfLiteBlockwiseQuantization) {
    blocks = *static_cast<const TfLiteBlockwiseQuantization*>(tensor.quantization.params);
  }
  py::list scales;
  for (int i = 0; affine.scale != nullptr && i < affine.scale->size; ++i)
    scales.append(affine.scale->data[i]);
  return py::dict("name"_a = text_of(tensor.name), "type"_a = static_cast<int>(tensor.type),
                  "shape"_a = list_of(values_of(tensor.dims)),
                  "shape_signature"_a = list_of(values_of(tensor.dims_signature)),
                  "scale"_a = tensor.params.scale, "zero_point"_a = tensor.params.zero_point,
                  "scales"_a = scales, "zero_points"_a = list_of(values_of(affine.zero_point)),
                  "quantized_dimension"_a = affine.quantized_dimension,
                  "block_size"_a = blocks.blocksize, "scales_tensor"_a = blocks.scale,
                  "zero_points_tensor"_a = blocks.zero_point,
                  "sparsity"_a = describe_sparsity(tensor.sparsity), "bytes"_a = tensor.bytes,
                  "has_data"_a = tensor.data.data != nullptr, "is_variable"_a = tensor.is_variable,
                  "is_constant"_a = tensor.allocation_type == kTfLiteMmapRo);
}

py::list describe_nodes(TfLiteContext& context) {
  py::list nodes;
  TfLiteNode* node = nullptr;
  TfLiteRegistration* op = nullptr;
  const size_t count =
      api.OpaqueContextGetNumNodes(reinterpret_cast<TfLiteOpaqueContext*>(&context));
  for (int index = 0; static_cast<size_t>(index) < count; ++index) {
    if (context.GetNodeAndRegistration(&context, index, &node, &op) != kTfLiteOk) break;
    const char* name = op->builtin_code == kTfLiteBuiltinCustom
                           ? op->custom_name
                           : api.LinnetBuiltinOperatorName(op->builtin_code);
    nodes.append(py::make_tuple(text_of(name), list_of(values_of(node->inputs)),
                                list_of(values_of(node->outputs))));
  }
  return nodes;
}

}  // namespace linnet::python
