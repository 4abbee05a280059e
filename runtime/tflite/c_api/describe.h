#pragma once

#include "runtime/abi/arrays.h"
#include "runtime/abi/tensors.h"
#include "runtime/base/model_file.h"
#include "runtime/graph/constants.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// Fills in a new tensor of a TensorArray as the file declares it. Only a constant gets data,
// which may still be in its file: see `data_of`.
inline void describe(TfLiteTensor& tensor, const SourceTensor& source) {
  auto dims = make_array(source.shape);
  auto signature = make_array(source.shape_signature);
  set_quantization(tensor, source.scales, source.zero_points, source.quantized_dimension);
  tensor.dims = dims.release();
  tensor.dims_signature = signature.release();
  tensor.type = source.type;
  tensor.name = source.name.empty() ? "" : source.name.data();
  tensor.is_variable = source.is_variable;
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

// A tensor's data, where it is safe to read whatever becomes of the model's file.
inline Result<void*> data_of(const TfLiteTensor& tensor) {
  const bool may_be_in_file =
      tensor.allocation_type == kTfLiteMmapRo && tensor.bytes > kLargestEagerConstantBytes;
  const std::shared_ptr<ModelFile> file =
      may_be_in_file ? ModelFile::containing(tensor.data.data) : nullptr;
  if (file == nullptr) return tensor.data.data;
  LINNET_ASSIGN(const void* address, file->keep(tensor.data.data, tensor.bytes));
  return const_cast<void*>(address);
}

}  // namespace linnet::tflite
