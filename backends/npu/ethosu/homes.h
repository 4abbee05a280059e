#pragma once

#include "backends/npu/ethosu/view.h"
#include "backends/npu/layer.h"
#include "runtime/graph/topology.h"

namespace linnet::ethosu {

// Decides where each tensor of a partition lies, and in which layout. Wherever it can, it puts a
// tensor inside another, so that concatenations, slices, pads and reshapes have nothing to copy.
// The methods are called in this order.
class Homes {
 public:
  // The first storages become those of the ports.
  Homes(const Graph& graph, const Topology& topology, std::vector<Storage>& storages);

  // The tensor is never stored: its layer writes `result` in its place.
  void replace(TensorId id, TensorId result) { tensors_[id].replacement = result; }
  // A layer needs its elements to follow one another in order.
  void keep_dense(TensorId id) { tensors_[stored_as(id)].is_dense = true; }
  // For each layer in order.
  void nest_operands(const npu::Layer& layer);

  View view_of(TensorId id);

 private:
  using Origin = std::array<int32_t, kMaxRank>;
  // Tensors form trees, each of which has one storage.
  struct Member {
    TensorId replacement = kNoTensor;
    TensorId parent = kNoTensor;
    // Without one, it is all of its parent in another shape.
    std::optional<Origin> origin = {};
    bool has_children = false;
    // Of a root: the tensor, or one inside it, must be dense.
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
  void nest_concatenation(const npu::Layer& layer);
  void nest_slices(const npu::Layer& layer);

  const Graph& graph_;
  const Topology& topology_;
  std::vector<Storage>& storages_;
  std::vector<Member> tensors_;
};

}  // namespace linnet::ethosu
