// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/gemm.h"

#include <cstring>

#include "backends/cpu/kernels/convert.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

constexpr int kMostBlockRows = 384;

// Whether a model's weights are too many for the last-level cache to keep them from run to run.
bool has_weights_in_memory(const Builder& builder) {
  return builder.constant_bytes() > 8 * builder.target().l2_bytes;
}

// The size of the weights of the GEMVs between this GEMM and the next, as in a squeeze-and-excite
// block or a classifier. They lie right after this GEMM's packed weights, so it can prefetch them.
int64_t bytes_of_next_gemvs(const Builder& builder) {
  constexpr size_t kFarthest = 12;
  const Graph& graph = builder.graph();
  const std::span<const Node> later = std::span(graph.nodes).subspan(builder.current_node() + 1);
  int64_t bytes = 0;
  for (const Node& node : later.first(std::min(later.size(), kFarthest))) {
    if (node.op != Op::kConv2d && node.op != Op::kFullyConnected) continue;
    const Shape& y = graph.output_of(node).shape;
    if (y.elements() != y.back()) break;
    bytes += static_cast<int64_t>(graph.input_of(node, 1).bytes());
  }
  return bytes;
}

Gemm::Packed pack(Builder& builder, const Kernels& kernels, const Filter& filter,
                  const Gemm::Size& size) {
  if (filter.has_blocks()) return pack_blocks(builder, kernels, filter, size);
  if (const auto pruned = pack_pruned(builder, kernels, filter, size)) return *pruned;
  if (const auto folded = pack_folded(builder, filter, size)) return *folded;
  if (const auto halves = pack_halves(builder, kernels, filter, size)) return *halves;
  return pack_panels(builder, kernels, filter, size);
}

}  // namespace

Gemm::Gemm(Builder& builder, const Filter& filter, const Size& size, const FusedOutput& fused)
    : kernels_(builder.target().kernels_for(size.columns)),
      size_(size),
      fused_(fused),
      packed_(pack(builder, kernels_, filter, size)),
      quantized_(filter.is_quantized()),
      widens_(word_elements(kernels_, filter) == 2 && !filter.has_blocks()),
      stores_sums_(fused.stores_sums || filter.is_dynamic_range),
      has_late_epilogue_(filter.has_blocks() || fused.has_late_epilogue()),
      float_bias_(filter.is_dynamic_range ? filter.bias : kNoTensor) {
  if (quantized_ && !stores_sums_) fused_.epilogue.may_overflow = filter.may_overflow();
  if (quantized_ && !widens_ && !filter.has_blocks()) {
    row_factor_ = 128 - filter.unsigned_zero_point();
  }
  // Cache blocking. If the weights fit in L2, a block of rows is sized for L1. Otherwise it is
  // sized for L2, so that the weights are read or expanded fewer times.
  constexpr int64_t kL1Share = 12 << 10;
  const auto l2_bytes = static_cast<int64_t>(builder.target().l2_bytes);
  const bool is_small =
      packed_.matrix_bytes <= l2_bytes / 4 && packed_.expanded_bytes == packed_.column_bytes;
  const int64_t budget =
      is_small && !has_late_epilogue_ && !filter.is_dynamic_range ? kL1Share : l2_bytes / 3;
  const int multiple = kernels_.gemm.row_multiple;
  block_rows_ = std::clamp<int64_t>(budget / packed_.expanded_bytes / multiple * multiple,
                                    2 * multiple, kMostBlockRows);
  const int64_t bytes = packed_.matrix_bytes * (size.uses_all_matrices ? size.matrices : 1);
  prefetches_ = bytes > l2_bytes / 8 && (bytes > l2_bytes / 2 || size.rows <= 2 * block_rows_);
  // Only a zero point at the bottom of the range makes the zeros of integers common.
  may_be_sparse_ = !quantized_ || (widens_ && !stores_sums_ && filter.input_zero_point == 0);
  streams_ = size.rows == 1 && has_weights_in_memory(builder);
  if (prefetches_ && size.rows > 1 && size.rows != INT64_MAX && has_weights_in_memory(builder))
    later_bytes_per_row_ = bytes_of_next_gemvs(builder) / size.rows;
}

void Gemm::attach(Layer& layer, int64_t pixels) const {
  for (const TensorId id : {fused_.residual, fused_.factor, fused_.addend}) {
    if (id == kNoTensor || std::ranges::count(layer.outputs, id) > 0) continue;
    layer.windows.resize(layer.inputs.size());
    layer.inputs.push_back(id);
    layer.windows.push_back({layer.rows});
  }
  for (const TensorId id : {fused_.slopes, fused_.column_factors, float_bias_, packed_.tensor}) {
    if (id != kNoTensor) layer.inputs.push_back(id);
  }
  layer.outputs.push_back(fused_.y);
  layer.writes_rows = layer.outputs.size() == 1;
  // A vector operation takes about a third of a nanosecond, and fetching weights as long again.
  const auto operations = static_cast<double>(packed_.expanded_bytes) *
                          static_cast<double>(divide_up(size_.columns, kernels_.lanes)) / 4;
  layer.ns += operations * static_cast<double>(pixels + 2) / (widens() ? 2 : 3);
}

void Gemm::reserve_scratch(Layer& layer) {
  if (packed_.scratch_bytes > 0) expansion_offset_ = layer.reserve_scratch(packed_.scratch_bytes);
}

void Gemm::copy_input(const std::byte* from, std::byte* to, int64_t count) const {
  if (widens_) {
    kernels_.convert.widen_bytes(reinterpret_cast<const uint8_t*>(from),
                                 reinterpret_cast<int16_t*>(to), count, 0, 0);
  } else {
    std::memcpy(to, from, count * input_bytes());
  }
}

Gemm::Share Gemm::share(int64_t pixels, int share, int shares) const {
  if (shares == 1) return whole({0, pixels});
  const int64_t panel = packed_.panel_columns;
  // Dividing the pixels lets a thread keep its rows from layer to layer, but then each reads all
  // weights.
  constexpr int kLeastPixels = 16;
  if (pixels < kLeastPixels * shares && (size_.columns >= 2 * panel * shares || pixels < shares)) {
    return {{0, pixels}, share_of(size_.columns, share, shares, panel)};
  }
  return whole(share_of(pixels, share, shares, pixels >= 48 * shares ? 8 : 1));
}

LateEpilogue Gemm::late_epilogue(const Memory& memory, const Place& place, int64_t row,
                                 int64_t channel) const {
  const auto operand = [&](TensorId id, int64_t stride) -> LateEpilogue::Operand {
    if (id == kNoTensor) return {};
    return {
        memory.at<std::byte>(id, (place.pixel + row * place.pixel_stride) * stride + 4 * channel),
        stride * place.pixel_stride};
  };
  return {.activation = fused_.activation,
          .factor = fused_.factor != kNoTensor ? operand(fused_.factor, 4 * place.channels)
                                               : operand(fused_.column_factors, 0),
          .addend = operand(fused_.addend, 4 * place.channels)};
}

// Describes the GEMM to the kernel, and calls it for each block of rows.
void Gemm::multiply(const Memory& memory, const GemmRows& rows, int64_t matrix, Range columns,
                    const Place& place) const {
  const int64_t channel = place.first_channel + columns.begin;
  const int64_t residual_channels = fused_.residual_channels;
  int32_t row_terms[kMostBlockRows + 16];
  LateEpilogue late;
  // Set member by member: zeroing or copying the whole struct is slow for a small layer.
  GemmTask task;
  task.a.first = rows.first;
  task.a.stride = rows.stride;
  task.a.width = rows.width;
  task.a.x = rows.x;
  task.a.line_skip = rows.line_skip;
  task.a.segment_offsets = rows.segment_offsets;
  task.a.segments = rows.segments;
  task.words_per_segment = packed_.words_per_segment;
  task.panels = memory.at<std::byte>(
      packed_.tensor, matrix * packed_.matrix_bytes + columns.begin * packed_.column_bytes);
  task.columns = static_cast<int>(columns.size());
  task.y_stride = place.pixel_stride * place.channels * output_bytes();
  task.epilogue = fused_.epilogue;
  task.residual = nullptr;
  task.residual_stride = 4 * place.pixel_stride * residual_channels;
  task.residual_columns = static_cast<int>(std::min(residual_channels - channel, columns.size()));
  task.slopes = fused_.slopes == kNoTensor ? nullptr : memory.at<float>(fused_.slopes, channel);
  task.late = has_late_epilogue_ ? &late : nullptr;
  task.row_terms = row_factor_ != 0 ? row_terms : nullptr;
  task.encodings = nullptr;
  task.stores_sums = stores_sums_;
  task.prefetches = prefetches_;
  task.streams = streams_;
  task.may_be_sparse = may_be_sparse_;
  task.expansion = memory.scratch() + expansion_offset_;
  for (int64_t done = 0; done < rows.count; done += task.a.count) {
    // A short last block joins the one before it.
    const int64_t left = rows.count - done;
    task.a.count = static_cast<int>(
        left <= std::min<int64_t>(block_rows_ * 3 / 2, kMostBlockRows) ? left : block_rows_);
    if (done > 0) {
      const int64_t lines = (rows.x + done) / rows.width;
      task.a.first = rows.first + done * rows.stride + lines * rows.line_skip;
      task.a.x = static_cast<int>(rows.x + done - lines * rows.width);
    }
    const int64_t pixel = place.pixel + done * place.pixel_stride;
    const int64_t offset = (pixel * place.channels + channel) * output_bytes();
    task.y = place.elsewhere != nullptr ? static_cast<std::byte*>(place.elsewhere) + offset
                                        : memory.at<std::byte>(fused_.y, offset);
    task.later = memory.at<std::byte>(
        packed_.tensor, size_.matrices * packed_.matrix_bytes + pixel * later_bytes_per_row_);
    task.later_bytes = task.a.count * later_bytes_per_row_;
    if (residual_channels > 0) {
      task.residual =
          memory.at<std::byte>(fused_.residual, 4 * (pixel * residual_channels + channel));
    }
    if (float_bias_ != kNoTensor) {
      task.encodings = place.encodings + done * place.encodings_per_row;
      task.encodings_per_row = place.encodings_per_row;
      task.float_bias = memory.at<float>(float_bias_, channel);
    }
    if (has_late_epilogue_) new (&late) LateEpilogue(late_epilogue(memory, place, done, channel));
    if (row_factor_ != 0) {
      kernels_.gemm.row_terms(task.a, static_cast<int>(size_.segment_length), row_factor_,
                              row_terms);
    }
    packed_.multiply(task);
  }
}

void Gemm::multiply_each_matrix(const Memory& memory, const GemmRows& rows, std::byte* y,
                                int64_t stride) const {
  GemmTask task{.a = rows,
                .words_per_segment = packed_.words_per_segment,
                .panels = memory.at<std::byte>(packed_.tensor),
                .columns = static_cast<int>(size_.columns),
                .y = y,
                .y_stride = 4 * size_.columns,
                .stores_sums = stores_sums_,
                .prefetches = prefetches_};
  for (int64_t matrix = 0; matrix < size_.matrices; ++matrix) {
    packed_.multiply(task);
    task.a.first += stride;
    task.panels += packed_.matrix_bytes;
    task.y += stride;
  }
}

}  // namespace linnet::cpu
