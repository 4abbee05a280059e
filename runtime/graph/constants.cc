// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/constants.h"

#include "runtime/base/model_file.h"

namespace linnet {

std::shared_ptr<WeightStore> make_weight_store() { return std::make_shared<WeightStore>(); }

void hash_tensor_type(Fingerprint& fingerprint, const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  fingerprint.add(tensor.type, tensor.is_constant(), quantization.scale, quantization.zero_point,
                  quantization.channel_axis);
  fingerprint.add_lists(std::span(tensor.shape.begin(), tensor.shape.end()),
                        quantization.channel_scales);
}

void hash_constant(Fingerprint& fingerprint, const void* data, size_t bytes) {
  if (bytes <= kSmallConstantBytes) {
    fingerprint.add_lists(std::span(static_cast<const std::byte*>(data), bytes));
  } else {
    fingerprint.add(bytes, data);
  }
}

void add_operation(Fingerprint& fingerprint, const Node& node) {
  // Attributes that were never set have the bytes of zeros, but read as their defaults.
  fingerprint.add(node.op, node.attributes.is_set()).add_lists(node.attributes.bytes());
}

Status make_resident(Tensor& constant) {
  ModelFile* file = ModelFile::of_constant(constant.data);
  if (file == nullptr) return {};
  LINNET_ASSIGN(const void* address, file->keep(constant.data.get(), constant.bytes()));
  constant.data = {constant.data, address};
  return {};
}

Status make_resident(Graph& graph) {
  for (Tensor& tensor : graph.tensors) LINNET_TRY(make_resident(tensor));
  return {};
}

Result<std::shared_ptr<const void>> readable(const std::shared_ptr<const void>& data,
                                             size_t bytes) {
  ModelFile* file = ModelFile::of_constant(data);
  if (file == nullptr) return data;
  const std::shared_ptr<void> buffer = allocate_constant(bytes);
  LINNET_TRY(file->read(file->offset_of(data.get()), bytes, buffer.get()));
  return buffer;
}

}  // namespace linnet
