// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/tensor.h"

#include <cmath>

#include "runtime/base/buffer.h"

namespace linnet {
namespace {

bool is_usable_scale(float scale) { return scale >= 0 && scale < INFINITY; }

Status validate_quantization(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  LINNET_CHECK(is_integer(tensor.type), "a ", tensor.type, " tensor cannot be quantized");
  const IntegerRange range = range_of(tensor.type);
  LINNET_CHECK(quantization.zero_point >= range.min && quantization.zero_point <= range.max,
               "zero point ", quantization.zero_point, " does not fit ", tensor.type);
  const Scales& scales = quantization.channel_scales;
  LINNET_CHECK(is_usable_scale(quantization.scale) &&
                   std::all_of(scales.begin(), scales.end(),
                               [](float scale) { return is_usable_scale(scale); }),
               "a scale is negative or not finite");
  if (!quantization.is_per_channel() || !tensor.shape.has_rank()) return {};
  const int axis = quantization.channel_axis;
  LINNET_CHECK(axis >= 0 && axis < tensor.shape.rank() &&
                   (tensor.shape[axis] == Shape::kUnknown ||
                    static_cast<size_t>(tensor.shape[axis]) == scales.size()),
               scales.size(), " scales do not match axis ", axis, " of shape ", tensor.shape);
  return {};
}

}  // namespace

void Quantization::multiply_scales(float factor) {
  scale *= factor;
  channel_scales = Scales::generate(
      channel_scales.size(), [&](size_t channel) { return channel_scales[channel] * factor; });
}

Status validate(const Tensor& tensor) {
  if (tensor.shape.is_static()) {
    int64_t dimensions[kMaxRank];
    const int64_t* end = std::copy(tensor.shape.begin(), tensor.shape.end(), dimensions);
    LINNET_TRY(Shape::checked({dimensions, end}).status());
    LINNET_CHECK(tensor.bytes() <= kMaxTensorBytes, tensor.type, tensor.shape,
                 " is above the limit of ", kMaxTensorBytes, " bytes");
  } else {
    LINNET_CHECK(!tensor.is_constant(), "a constant has the unknown shape ", tensor.shape);
  }
  LINNET_CHECK(!is_packed(tensor.type) || tensor.is_constant(), "only a constant can be ",
               tensor.type);
  return tensor.is_quantized() ? validate_quantization(tensor) : Status();
}

std::shared_ptr<void> allocate_constant(size_t bytes) {
  // Shape arithmetic makes many tiny constants, which are not worth aligning to a cache line.
  using Small = std::array<std::max_align_t, 2>;
  if (bytes <= sizeof(Small)) return std::make_shared<Small>();
  const auto buffer = std::make_shared<Buffer>(bytes);
  return {buffer, buffer->data()};
}

std::shared_ptr<const void> copy_constant(const void* source, size_t bytes) {
  std::shared_ptr<void> copy = allocate_constant(bytes);
  if (bytes != 0) std::memcpy(copy.get(), source, bytes);
  return copy;
}

Tensor constant_tensor(DType type, const Shape& shape, const void* values) {
  Tensor tensor{.type = type, .shape = shape};
  tensor.data = copy_constant(values, tensor.bytes());
  return tensor;
}

Tensor int32_vector(std::span<const int32_t> values) {
  return constant_tensor(DType::kInt32, {static_cast<int32_t>(values.size())}, values.data());
}

std::string to_string(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  std::string text = cat(tensor.type, tensor.shape);
  if (quantization.is_per_channel()) return text + " per channel";
  if (!quantization.is_set()) return text;
  return cat(text, " scale ", quantization.scale, " zero ", quantization.zero_point);
}

}  // namespace linnet
