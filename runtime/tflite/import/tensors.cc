// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/tensors.h"

#include <algorithm>
#include <bit>

#include "runtime/base/buffer.h"
#include "runtime/base/weight_store.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/block_scales.h"
#include "runtime/tflite/import/sparse.h"

namespace linnet::tflite {
namespace {

// The graph's type for one of TFLite's. Those with `widened_bits` are for constants only.
struct TypeMapping {
  TfLiteType source;
  DType type;
  int widened_bits = 0;
};

constexpr TypeMapping kTypes[] = {
    {kTfLiteFloat32, DType::kFloat32}, {kTfLiteInt8, DType::kInt8},
    {kTfLiteInt32, DType::kInt32},     {kTfLiteUInt8, DType::kUInt8},
    {kTfLiteFloat16, DType::kFloat16}, {kTfLiteInt16, DType::kInt16},
    {kTfLiteInt64, DType::kInt64},     {kTfLiteBool, DType::kBool},
    {kTfLiteFloat64, DType::kFloat64}, {kTfLiteUInt16, DType::kUInt16},
    {kTfLiteUInt32, DType::kUInt32},   {kTfLiteComplex64, DType::kComplex64},
    {kTfLiteUInt64, DType::kUInt64},   {kTfLiteString, DType::kString},
    {kTfLiteInt4, DType::kInt8, 4},    {kTfLiteUInt4, DType::kUInt8, 4},
    {kTfLiteInt2, DType::kInt8, 2},    {kTfLiteBFloat16, DType::kFloat32, 16},
};

Result<TypeMapping> map_type(TfLiteType type) {
  for (const TypeMapping& mapping : kTypes) {
    if (mapping.source == type) return mapping;
  }
  switch (type) {
    case kTfLiteComplex128:
      return unsupported("complex128 is not supported");
    case kTfLiteVariant:
      return unsupported("a tensor list is not supported here");
    case kTfLiteResource:
      return unsupported("a resource handle is not supported here");
    case kTfLiteFloat8E4M3FN:
    case kTfLiteFloat8E5M2:
      return unsupported("8-bit floats are not supported");
    default:
      return unsupported("its type is unknown");
  }
}

Quantization quantization_of(const SourceTensor& source, DType type) {
  // Converters leave scales on tensors that have no use for them.
  if (source.scales.empty() || !is_integer(type)) return {};
  if (source.scales.size() == 1) {
    return source.scales[0] == 0 ? Quantization()
                                 : Quantization{source.scales[0], source.zero_point};
  }
  // Some converters give a bias the quantized dimension of its filter.
  const int32_t axis = source.shape.size() == 1 ? 0 : source.quantized_dimension;
  return {0, source.zero_point, source.scales, axis};
}

// Narrow integers fill a byte from its low end, and rows are not padded.
std::shared_ptr<const void> unpack_integers(std::span<const std::byte> packed, const Tensor& tensor,
                                            int bits) {
  const std::shared_ptr<void> storage = allocate_constant(tensor.bytes());
  auto* values = static_cast<int8_t*>(storage.get());
  const int sign = tensor.type == DType::kInt8 ? 1 << (bits - 1) : 0;
  for (size_t i = 0, count = tensor.bytes(); i < count; ++i) {
    const int field =
        std::to_integer<int>(packed[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    values[i] = static_cast<int8_t>((field ^ sign) - sign);
  }
  return storage;
}

template <typename Element>
std::shared_ptr<const void> make_floats(int64_t count, Element element) {
  const std::shared_ptr<void> storage = allocate_constant(count * sizeof(float));
  for (int64_t i = 0; i < count; ++i) static_cast<float*>(storage.get())[i] = element(i);
  return storage;
}

using Bytes = std::shared_ptr<const void>;

void add_source(Fingerprint& fingerprint, const SourceTensor& source) {
  hash_constant(fingerprint, source.data.data(), source.data.size());
  fingerprint.add(source.type, source.quantized_dimension, source.zero_point)
      .add_lists(source.shape, source.scales, source.channel_zero_points);
  if (source.sparsity == nullptr) return;
  fingerprint.add_lists(source.sparsity->traversal_order, source.sparsity->block_map);
  for (const SparseLevel& level : source.sparsity->levels) {
    fingerprint.add(level.dense_size).add_lists(level.segments, level.indices);
  }
}

// Caches a converted constant in the weight store, so that all translations of a model share it.
template <typename Make>
Result<Bytes> make_once(const SourceModel& model, Fingerprint& fingerprint, const Make& make) {
  const Digest key = fingerprint.digest();
  const std::lock_guard lock(model.weights->mutex());
  if (Bytes known = model.weights->find(key)) return known;
  LINNET_ASSIGN(Bytes made, make());
  return model.weights->insert(key, std::move(made), {model.owner});
}

// Copies a constant into dense, aligned elements of the tensor's type.
Result<Bytes> convert(const SourceModel& model, const SourceTensor& source, const Tensor& tensor,
                      int widened_bits) {
  LINNET_ASSIGN(const Bytes copy, readable(model.data_of(source), source.data.size()));
  const std::span stored(static_cast<const std::byte*>(copy.get()), source.data.size());
  if (source.sparsity) {
    return densify(*source.sparsity, tensor.shape, stored, element_size(tensor.type));
  }
  if (source.type == kTfLiteBFloat16) {
    return make_floats(tensor.shape.elements(), [&](int64_t i) {
      uint16_t high_half = 0;
      std::memcpy(&high_half, &stored[i * sizeof high_half], sizeof high_half);
      return std::bit_cast<float>(uint32_t{high_half} << 16);
    });
  }
  return widened_bits != 0 ? unpack_integers(stored, tensor, widened_bits)
                           : copy_constant(stored.data(), tensor.bytes());
}

Status load(const SourceModel& model, const SourceTensor& source, int widened_bits,
            Tensor& tensor) {
  if (source.sparsity && widened_bits != 0) return unsupported("it is sparse, with a packed type");
  const size_t bytes =
      widened_bits != 0 ? divide_up(tensor.shape.elements() * widened_bits, 8) : tensor.bytes();
  LINNET_CHECK(source.sparsity || source.data.size() >= bytes, "it has ", source.data.size(),
               " bytes of data, but its shape ", tensor.shape, " needs ", bytes);
  if (source.sparsity || widened_bits != 0 || bytes == 0 ||
      reinterpret_cast<uintptr_t>(source.data.data()) % element_alignment(tensor.type) != 0) {
    Fingerprint fingerprint;
    add_source(fingerprint, source);
    LINNET_ASSIGN(tensor.data, make_once(model, fingerprint, [&] {
                    return convert(model, source, tensor, widened_bits);
                  }));
    return {};
  }
  tensor.data = model.data_of(source);
  // Shape rules, passes and checks may read indices and small constants at any time.
  const bool is_weights = is_float(tensor.type) || element_size(tensor.type) <= 2;
  return is_weights && bytes > kLargestEagerConstantBytes ? Status() : make_resident(tensor);
}

// A constant with its stored values, not dequantized.
Result<Tensor> stored_constant(const SourceModel& model, const SourceTensor& source) {
  LINNET_ASSIGN(const TypeMapping mapping, map_type(source.type));
  Tensor tensor = with_type(source, mapping.type);
  const std::vector<int64_t> dimensions(source.shape.begin(), source.shape.end());
  LINNET_ASSIGN(tensor.shape, Shape::checked(dimensions));
  LINNET_TRY(validate(tensor));
  LINNET_TRY(load(model, source, mapping.widened_bits, tensor));
  return tensor;
}

struct ElementEncoding {
  float scale;
  float zero_point;
};

// `encoding` gives the ElementEncoding at an index, and `fingerprint` covers all that it reads.
template <typename Encoding>
Result<Tensor> dequantize(const SourceModel& model, const SourceTensor& source,
                          const Tensor& stored, Fingerprint& fingerprint, Encoding encoding) {
  LINNET_CHECK(is_8_bit(stored.type), "its quantization does not suit ", stored.type);
  Tensor tensor{.shape = stored.shape};
  tensor.name = stored.name;
  LINNET_TRY(validate(tensor));
  add_source(fingerprint.add(tensor.type), source);
  const auto make = [&]() -> Result<Bytes> {
    LINNET_ASSIGN(const Bytes integers, readable(stored.data, stored.bytes()));
    return make_floats(stored.shape.elements(), [&](int64_t i) {
      const auto [scale, zero_point] = encoding(i);
      return scale *
             (static_cast<float>(load_integer(stored.type, integers.get(), i)) - zero_point);
    });
  };
  LINNET_ASSIGN(tensor.data, make_once(model, fingerprint, make));
  return tensor;
}

Result<std::vector<int32_t>> block_shape_of(const BlockQuantization& blocks, const Shape& shape) {
  std::vector<int32_t> block(blocks.block_shape.begin(), blocks.block_shape.end());
  if (block.empty()) {
    LINNET_CHECK(shape.rank() > 0 && blocks.block_size > 0 && shape.back() % blocks.block_size == 0,
                 "blocks of ", blocks.block_size, " do not divide its shape ", shape);
    block.assign(shape.rank(), 1);
    block.back() = blocks.block_size;
  }
  LINNET_CHECK(std::ssize(block) == shape.rank() && *std::ranges::min_element(block) > 0,
               "its block_shape needs a positive size for each axis of ", shape);
  return block;
}

// How many blocks there are along each axis. The last block may be partial.
Shape grid_of(const Shape& shape, std::span<const int32_t> block) {
  Shape grid = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    grid[axis] = static_cast<int32_t>(divide_up(int64_t{shape[axis]}, int64_t{block[axis]}));
  }
  return grid;
}

// The scales or zero points, reshaped to the grid's rank. If the file gives a block_shape, an axis
// of size 1 is broadcast.
Result<Tensor> per_block_constant(const SourceModel& model, const SourceTensor& source,
                                  const BlockQuantization& blocks, const Shape& grid) {
  LINNET_ASSIGN(Tensor tensor, stored_constant(model, source));
  const bool is_list = blocks.block_shape.empty() || tensor.shape.rank() != grid.rank();
  if (is_list && tensor.shape.elements() == grid.elements()) tensor.shape = grid;
  LINNET_CHECK(tensor.type != DType::kComplex64 &&
                   std::ranges::equal(tensor.shape, grid,
                                      [&](int32_t given, int32_t needed) {
                                        return given == needed || (given == 1 && !is_list);
                                      }),
               "it lacks a scale or zero point for each block");
  return tensor;
}

// Converts a blockwise-quantized constant to float32.
Result<Tensor> dequantize_blocks(const SourceModel& model, const SourceSubgraph& subgraph,
                                 const SourceTensor& source, const Tensor& stored) {
  const BlockQuantization& blocks = *source.blocks;
  const Shape& shape = stored.shape;
  LINNET_ASSIGN(const std::vector<int32_t> block, block_shape_of(blocks, shape));
  Fingerprint fingerprint;
  fingerprint.add_lists(block);
  const auto per_block = [&](int32_t index) -> Result<Tensor> {
    LINNET_ASSIGN(Tensor tensor, per_block_constant(model, subgraph.tensors[index], blocks,
                                                    grid_of(shape, block)));
    LINNET_TRY(make_resident(tensor));
    add_source(fingerprint, subgraph.tensors[index]);
    return tensor;
  };
  LINNET_ASSIGN(const Tensor scales, per_block(blocks.scales_tensor));
  Tensor zero_points;
  if (blocks.zero_points_tensor != kOmittedTensor) {
    LINNET_ASSIGN(zero_points, per_block(blocks.zero_points_tensor));
  }
  const auto value_for = [&](const Tensor& tensor, int64_t element) {
    if (!tensor.is_constant()) return 0.0F;
    int64_t index = 0;
    int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      index += element % shape[axis] / block[axis] % tensor.shape[axis] * stride;
      element /= shape[axis];
      stride *= tensor.shape[axis];
    }
    return static_cast<float>(load_real(tensor, tensor.data.get(), index));
  };
  // Elements are visited in order, so the encoding is looked up once for each run in a row.
  ElementEncoding encoding{};
  int64_t run_end = 0;
  return dequantize(model, source, stored, fingerprint, [&](int64_t i) {
    if (i == run_end) {
      encoding = {value_for(scales, i), value_for(zero_points, i)};
      run_end += std::min<int64_t>(block.back(), shape.back() - i % shape.back());
    }
    return encoding;
  });
}

}  // namespace

Result<DType> graph_type(TfLiteType type) {
  if (type == kTfLiteBFloat16) return DType::kBFloat16;
  LINNET_ASSIGN(const TypeMapping mapping, map_type(type));
  if (mapping.widened_bits != 0) return unsupported("only constants may have its type");
  return mapping.type;
}

Tensor with_type(const SourceTensor& source, DType type) {
  return {.type = type,
          .quantization = quantization_of(source, type),
          .name = std::string(source.name)};
}

Result<Tensor> to_placeholder(const SourceTensor& source) {
  LINNET_ASSIGN(const DType type, graph_type(source.type));
  if (source.sparsity != nullptr || source.blocks || source.has_several_zero_points()) {
    return unsupported("only constants may have its sparsity and quantization");
  }
  Tensor tensor = with_type(source, type);
  LINNET_TRY(validate(tensor));
  return tensor;
}

Shape declared_shape(const SourceTensor& source) {
  const std::vector<int64_t> dimensions(source.shape.begin(), source.shape.end());
  const Result<Shape> shape = Shape::checked(dimensions);
  const Result<TypeMapping> mapping = map_type(source.type);
  const bool fits = shape.ok() && mapping.ok() && validate(Tensor{mapping->type, *shape}).ok();
  return fits ? *shape : Shape::unranked();
}

Result<Tensor> to_constant(const SourceModel& model, const SourceSubgraph& subgraph,
                           const SourceTensor& source) {
  LINNET_ASSIGN(Tensor stored, stored_constant(model, source));
  if (source.blocks) return dequantize_blocks(model, subgraph, source, stored);
  if (!stored.quantization.is_per_channel() || !source.has_several_zero_points()) return stored;
  const int64_t run =
      stored.shape.product(stored.quantization.channel_axis + 1, stored.shape.rank());
  Fingerprint fingerprint;
  return dequantize(model, source, stored, fingerprint, [&](int64_t i) {
    const size_t channel = i / run % source.scales.size();
    return ElementEncoding{source.scales[channel],
                           static_cast<float>(source.channel_zero_points[channel])};
  });
}

std::optional<NarrowWeights> to_narrow_weights(const SourceModel& model,
                                               const SourceSubgraph& subgraph,
                                               const SourceTensor& source) {
  const bool is_packed_source = source.type == kTfLiteInt4 || source.type == kTfLiteInt2;
  if (!source.is_constant() || source.sparsity || source.zero_point != 0 ||
      source.has_several_zero_points() ||
      !(is_packed_source || (source.type == kTfLiteInt8 && source.blocks))) {
    return {};
  }
  const DType packed = source.type == kTfLiteInt4 ? DType::kInt4 : DType::kInt2;
  NarrowWeights narrow{with_type(source, is_packed_source ? packed : DType::kInt8)};
  Tensor& weights = narrow.weights;
  weights.shape = declared_shape(source);
  if (source.blocks) weights.quantization = {.scale = 1};
  if (!weights.shape.is_static() || !weights.is_quantized() ||
      !load(model, source, 0, weights).ok() || !validate(weights).ok()) {
    return {};
  }
  if (!source.blocks) return narrow;

  const Result<std::vector<int32_t>> block = block_shape_of(*source.blocks, weights.shape);
  if (!block.ok() || source.blocks->zero_points_tensor != kOmittedTensor) return {};
  const Shape grid = grid_of(weights.shape, *block);
  Result<Tensor> scales = per_block_constant(model, subgraph.tensors[source.blocks->scales_tensor],
                                             *source.blocks, grid);
  if (!scales.ok() || !is_float(scales->type) || !check_block_scales(weights, *scales).ok())
    return {};
  for (int axis = 0; axis < grid.rank(); ++axis) {
    if (scales->shape[axis] > 1 && weights.shape[axis] % (*block)[axis] != 0) return {};
  }
  narrow.block_scales = std::move(*scales);
  return narrow;
}

}  // namespace linnet::tflite
