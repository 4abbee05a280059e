// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/describe.h"

#include "runtime/abi/arrays.h"
#include "runtime/abi/tensors.h"
#include "runtime/base/model_file.h"
#include "runtime/graph/constants.h"

namespace linnet::tflite {
namespace {

void describe_sparsity(TfLiteTensor& tensor, const Sparsity& source) {
  TfLiteSparsity& sparsity = *(tensor.sparsity = allocate_zeroed<TfLiteSparsity>());
  sparsity.traversal_order = make_array(source.traversal_order).release();
  sparsity.block_map = make_array(source.block_map).release();
  sparsity.dim_metadata = allocate_zeroed<TfLiteDimensionMetadata>(source.levels.size());
  for (const SparseLevel& level : source.levels) {
    TfLiteDimensionMetadata& dimension = sparsity.dim_metadata[sparsity.dim_metadata_size++];
    dimension.dense_size = level.dense_size;
    if (level.segments.empty()) continue;
    dimension.format = kTfLiteDimSparseCSR;
    dimension.array_segments = make_array(level.segments).release();
    dimension.array_indices = make_array(level.indices).release();
  }
}

// TfLiteBlockwiseQuantization has no field for a block_shape. A block size of 0 then keeps
// delegates from assuming a wrong one.
void describe_blocks(TfLiteTensor& tensor, const BlockQuantization& source) {
  auto* blocks = allocate_zeroed<TfLiteBlockwiseQuantization>();
  *blocks = {source.scales_tensor, source.zero_points_tensor,
             source.block_shape.empty() ? source.block_size : 0};
  tensor.quantization = {kTfLiteBlockwiseQuantization, blocks};
}

}  // namespace

void describe(TfLiteTensor& tensor, const SourceTensor& source) {
  tensor.type = source.type;
  tensor.name = source.name.empty() ? "" : source.name.data();
  tensor.is_variable = source.is_variable;
  try {
    tensor.dims = make_array(source.shape).release();
    tensor.dims_signature = make_array(source.shape_signature).release();
    set_quantization(tensor, source.scales, source.zero_points(), source.quantized_dimension);
    if (source.blocks) describe_blocks(tensor, *source.blocks);
    if (source.sparsity) describe_sparsity(tensor, *source.sparsity);
  } catch (...) {
    free_parts(tensor);
    throw;
  }
  if (source.is_constant()) {
    tensor.allocation_type = kTfLiteMmapRo;
    tensor.data.raw_const = reinterpret_cast<const char*>(source.data.data());
    tensor.bytes = source.data.size();
  } else {
    tensor.allocation_type = source.is_variable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
    if (source.type == kTfLiteString) tensor.allocation_type = kTfLiteDynamic;
    tensor.bytes = byte_size(source.type, source.shape);
  }
}

Result<const void*> resident(const void* data, size_t bytes) {
  const std::shared_ptr<ModelFile> file =
      bytes > kLargestEagerConstantBytes ? ModelFile::containing(data) : nullptr;
  return file != nullptr ? file->keep(data, bytes) : data;
}

}  // namespace linnet::tflite
