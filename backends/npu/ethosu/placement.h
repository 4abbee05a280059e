// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/view.h"
#include "backends/npu/layer.h"
#include "runtime/graph/topology.h"

namespace linnet::ethosu {

// Decides each tensor's storage and layout in a partition. Wherever it can, it nests a tensor
// inside another, so that concatenations, slices, pads and reshapes have nothing to copy. Call the
// methods in the order below.
class Placement {
 public:
  // Appends the ports' storages, which must come first.
  Placement(const Graph& graph, const Topology& topology, std::vector<Storage>& storages);

  // Tensor `id` is never stored: a fused LUT makes its layer write `result` instead.
  void replace(TensorId id, TensorId result) { tensors_[id].replacement = result; }
  // Forces the tensor to be contiguous NHWC.
  void keep_dense(TensorId id) { tensors_[stored_as(id)].is_dense = true; }
  // Nests the layer's inputs in its output, or the reverse. Call it for each layer in order.
  void nest_operands(const npu::NpuLayer& layer);

  View view_of(TensorId id);

 private:
  using Origin = std::array<int32_t, kMaxRank>;
  // Tensors form trees, each of which has one storage.
  struct Member {
    TensorId replacement = kNoTensor;
    TensorId parent = kNoTensor;
    // The position in the parent. If empty, the tensor is a reshape of its whole parent.
    std::optional<Origin> origin = {};
    bool has_children = false;
    // For a root: the tensor, or one inside it, must be dense.
    bool is_dense = false;
    int storage = -1;
  };

  const Shape& shape_of(TensorId id) const { return graph_.tensors[id].shape; }
  TensorId stored_as(TensorId id) const;
  TensorId root_of(TensorId id) const;
  bool is_fixed(TensorId id) const;
  bool takes_bricks(TensorId root) const;
  View view_within(const View& root, TensorId id) const;
  bool is_dense_in(TensorId parent, const Origin& origin, const Shape& shape) const;
  bool lies_at(TensorId id, TensorId root, int axis, int32_t position) const;

  void link(TensorId child, TensorId parent, const std::optional<Origin>& origin);
  void nest_input(TensorId root, TensorId whole, const Origin& origin);
  void nest_output(TensorId piece, TensorId whole, const Origin& origin);
  void nest_concatenation(const npu::NpuLayer& layer);
  void nest_slices(const npu::NpuLayer& layer);

  const Graph& graph_;
  const Topology& topology_;
  std::vector<Storage>& storages_;
  std::vector<Member> tensors_;
};

}  // namespace linnet::ethosu
