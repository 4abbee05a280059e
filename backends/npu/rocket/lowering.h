// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "backends/npu/rocket/steps.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/slicing.h"

namespace linnet::rocket {

// Refuses a kind of layer that is never taken.
Status check_kind(npu::LayerKind kind);

// Turns layers of one graph into steps. The steps point into the layers, which must outlive them.
class Lowering {
 public:
  explicit Lowering(const Graph& graph) : graph_(graph) {}

  // Add the inputs first, then the layers, then the outputs.
  void add_input(TensorId id);
  // Adds a layer's steps, or says why it is refused. A layer that only aliases memory adds no step.
  Status add(const npu::NpuLayer& layer);
  void add_output(TensorId id);

  Dataflow& flow() { return flow_; }

 private:
  // Pixels as images of rows.
  struct Extent {
    int64_t images;
    int64_t height;
    int64_t width;
  };
  // One axis of a strided copy, with the source's and the destination's strides in pixels.
  struct CopyAxis {
    int64_t count;
    int64_t from;
    int64_t to;
  };
  struct Copy {
    MapId source;
    MapId destination;
    int64_t first_read = 0;
    int64_t first_written = 0;
    std::vector<CopyAxis> axes = {};  // The outermost first.
  };

  // lowering.cc
  Status add_steps(const npu::NpuLayer& layer);
  MapId map_of(TensorId id);
  MapId add_constant(const Tensor& constant, const Shape& shape);

  // convolutions.cc
  ConvolutionStep window_step(const npu::NpuLayer& layer);
  Status add_filter(const npu::NpuLayer& layer, const OutputRange& range);
  Status add_passes(ConvolutionStep step);
  Status add_mean(const npu::NpuLayer& layer, const OutputRange& range);
  void add_average_pool(const npu::NpuLayer& layer, const OutputRange& range);

  // elementwise.cc
  Status add_function(const npu::NpuLayer& layer);
  Status add_sum(const npu::NpuLayer& layer, const OutputRange& range);
  Status add_product(const npu::NpuLayer& layer, const OutputRange& range);
  MapId whole_operand(const npu::NpuLayer& layer, size_t index);
  MapId look_up(MapId input, const Table& table);
  std::map<MapId, Table> sources_of(MapId map) const;

  // max_pool.cc
  Status add_max_pool(const npu::NpuLayer& layer, const OutputRange& range);
  MapId running_maximum(MapId input, int64_t row_atoms, int32_t taps, int32_t stride);

  // copies.cc
  // A 1x1 depthwise step over all pixels. Unless the caller changes it, it is a copy.
  ConvolutionStep pointwise_step(MapId input, MapId output) const;
  Status add_copy(Copy copy);
  // Each output channel is the listed input channel, or `fill` for kNoChannel.
  Result<MapId> choose_channels(MapId input, std::vector<int32_t> channels, int32_t fill = 0);
  MapId pad_pixels(MapId input, Extent extent, PadAmount y, PadAmount x, int32_t fill);

  // movement.cc
  Status add_concatenation(const npu::NpuLayer& layer);
  Status add_slices(const npu::NpuLayer& layer);
  Status add_pad(const npu::NpuLayer& layer);
  Status add_reshape(const npu::NpuLayer& layer);
  Status add_resize(const npu::NpuLayer& layer);
  Result<MapId> join_channels(std::span<const MapId> parts);
  size_t embed_parts(std::span<const MapId> parts, Position start);
  Result<MapId> slice_channels(MapId input, const AxisSlice& slice);
  Status add_slice(const npu::NpuLayer& layer, size_t output, const Slicing& slicing);

  const Graph& graph_;
  Dataflow flow_;
  std::map<TensorId, MapId> map_of_;
  // For each map that a TableStep writes, that step's index.
  std::map<MapId, size_t> table_step_of_;
};

inline SlidingAxis unchanged_axis(int32_t size) { return {size, size}; }

}  // namespace linnet::rocket
