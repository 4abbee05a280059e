// SPDX-License-Identifier: Apache-2.0

// A TFLite model as the translator sees it, whether it came from a file or from a delegate's host.
// Everything here is a view: of a file that SourceModel::owner keeps alive, or of the host's
// memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/base/shared_array.h"
#include "runtime/base/status.h"
#include "runtime/graph/graph.h"
#include "tensorflow/lite/builtin_ops.h"
#include "tensorflow/lite/c/builtin_op_data.h"

namespace linnet {
class ModelFile;
}

namespace linnet::tflite {

// Stands in an operator's inputs for an optional one that is left out.
inline constexpr int32_t kOmittedTensor = -1;

// One level of a sparse tensor's index: dense, or compressed rows when `segments` is not empty.
struct SparseLevel {
  int32_t dense_size = 0;
  std::vector<int32_t> segments;
  std::vector<int32_t> indices;
};

struct Sparsity {
  std::span<const int32_t> traversal_order;
  std::span<const int32_t> block_map;
  std::vector<SparseLevel> levels;
};

// One scale for each block of elements. The scales are in the row-major order of the blocks.
struct BlockQuantization {
  int32_t scales_tensor = kOmittedTensor;
  int32_t zero_points_tensor = kOmittedTensor;
  int32_t block_size = 0;                     // Along the last axis.
  std::span<const int32_t> block_shape = {};  // If given, it replaces `block_size`.
};

struct SourceTensor {
  std::string_view name;  // From a file, it is followed by a NUL.
  TfLiteType type = kTfLiteNoType;
  std::span<const int32_t> shape;
  std::span<const int32_t> shape_signature;  // -1 where the model expects resizing; may be empty.
  SharedArray<float> scales;                 // None, one, or one for each channel.
  int32_t zero_point = 0;                    // That of the first channel.
  std::vector<int32_t> channel_zero_points;  // Empty, unless they differ.
  int32_t quantized_dimension = 0;
  std::optional<BlockQuantization> blocks;
  std::span<const std::byte> data;  // A constant's bytes; its data() is null for other tensors.
  std::shared_ptr<const void> external_file;  // Owns `data`, if that is not in the model's file.
  std::shared_ptr<const Sparsity> sparsity;   // Says how `data` is compressed, if it is.
  bool is_variable = false;                   // State that a recurrent layer updates in place.

  bool is_constant() const { return data.data() != nullptr; }
  bool has_several_zero_points() const { return !channel_zero_points.empty(); }
  // One for all channels, or one for each.
  std::span<const int32_t> zero_points() const {
    return has_several_zero_points() ? std::span(channel_zero_points) : std::span(&zero_point, 1);
  }
  // Takes zero_point_of(channel) for each of `scales`.
  template <typename ZeroPointOf>
  void set_zero_points(ZeroPointOf zero_point_of) {
    zero_point = scales.empty() ? 0 : zero_point_of(0);
    size_t alike = 0;
    for (const int32_t first = zero_point; alike < scales.size() && zero_point_of(alike) == first;)
      ++alike;
    if (alike == scales.size()) return;
    for (size_t i = 0; i < scales.size(); ++i) channel_zero_points.push_back(zero_point_of(i));
  }
};

struct SourceOperator {
  int32_t code = kTfLiteBuiltinCustom;  // A TfLiteBuiltinOperator, or one newer than our list.
  int32_t version = 1;
  std::string_view custom_name;  // From a file, it is followed by a NUL.
  std::span<const int32_t> inputs;
  std::span<const int32_t> outputs;
  std::span<const int32_t> intermediates;
  const void* params = nullptr;  // The TfLite...Params of `code`, or null if it has none.
  std::span<const uint8_t> custom_options;
  // Whether `params` is sure to have the members that builtin_op_data.h marks "late". If not, they
  // are read only where `version` proves that the host has them.
  bool has_late_params = false;
  // Set if the file has options that `params` cannot represent. It becomes an error only when this
  // operator is translated.
  Status refusal = {};

  // Whether `params` has the members that were added in this version of the operator.
  bool has_params_of(int since) const { return has_late_params || version >= since; }
};

struct SourceSubgraph {
  std::string_view name;
  std::vector<SourceTensor> tensors;
  std::vector<SourceOperator> operators;  // In the order of execution.
  std::span<const int32_t> inputs;
  std::span<const int32_t> outputs;
};

// A named entry point.
struct Signature {
  struct Binding {
    std::string_view name;  // Followed by a NUL.
    int32_t tensor = 0;
  };

  std::string_view key;  // Followed by a NUL.
  int32_t subgraph = 0;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
};

struct SourceModel {
  std::vector<SourceSubgraph> subgraphs;  // The first is the main one.
  std::vector<Signature> signatures;
  // By name. Like a constant, an entry may still be in its file.
  std::vector<std::pair<std::string_view, std::span<const std::byte>>> metadata;
  std::shared_ptr<ModelFile> file;  // Null unless it was read from one.
  std::string path;
  std::shared_ptr<const void> owner;  // Keeps the views alive; null where the caller does.
  std::shared_ptr<WeightStore> weights = make_weight_store();

  // A large constant may still be in its file: read it through runtime/graph/constants.h.
  std::shared_ptr<const void> data_of(const SourceTensor& constant) const {
    return {constant.external_file ? constant.external_file : owner, constant.data.data()};
  }
};

}  // namespace linnet::tflite
