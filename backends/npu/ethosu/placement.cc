// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/placement.h"

#include "backends/npu/ethosu/layers.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"

namespace linnet::ethosu {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

// Bricks are faster even with few channels, where NHWC bursts are only a few bytes long. These
// limits bound the memory that unused channels waste, and the commands, since each batch needs its
// own.
constexpr int32_t kLeastBrickDepth = 3;
constexpr int64_t kMostUnusedBrickBytes = 8 << 20;
constexpr int32_t kMostBrickBatches = 16;

View box_of(View view, const std::array<int32_t, kMaxRank>& origin, const Shape& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) view = view.part(axis, origin[axis], shape[axis]);
  return view;
}

}  // namespace

Placement::Placement(const Graph& graph, const Topology& topology, std::vector<Storage>& storages)
    : graph_(graph), topology_(topology), storages_(storages), tensors_(graph.tensors.size()) {
  for (const auto* side : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *side) {
      tensors_[id].storage = static_cast<int>(storages.size());
      storages.push_back({Storage::Kind::kPort, static_cast<int64_t>(graph.tensors[id].bytes())});
    }
  }
}

TensorId Placement::stored_as(TensorId id) const {
  return tensors_[id].replacement != kNoTensor ? tensors_[id].replacement : id;
}

TensorId Placement::root_of(TensorId id) const {
  while (tensors_[id].parent != kNoTensor) id = tensors_[id].parent;
  return id;
}

bool Placement::is_fixed(TensorId id) const {
  const int storage = tensors_[id].storage;
  return graph_.tensors[id].is_constant() ||
         (storage >= 0 && storages_[storage].kind == Storage::Kind::kPort);
}

bool Placement::takes_bricks(TensorId root) const {
  const Tensor& tensor = graph_.tensors[root];
  if (is_fixed(root) || tensors_[root].is_dense || tensor.shape.rank() != 4) return false;
  const auto used = static_cast<int64_t>(tensor.bytes());
  const int64_t unused = View::of(-1, tensor, Layout::kBricks).storage_bytes() - used;
  return tensor.shape[3] >= kLeastBrickDepth && tensor.shape[0] <= kMostBrickBatches &&
         unused <= std::max(used, kMostUnusedBrickBytes);
}

View Placement::view_within(const View& root, TensorId id) const {
  std::vector<TensorId> path;
  for (; tensors_[id].parent != kNoTensor; id = tensors_[id].parent) path.push_back(id);
  View view = root;
  for (auto member = path.rbegin(); member != path.rend(); ++member) {
    const std::optional<Origin>& origin = tensors_[*member].origin;
    view = origin ? box_of(view, *origin, shape_of(*member)) : view.reshaped(shape_of(*member));
  }
  return view;
}

bool Placement::is_dense_in(TensorId parent, const Origin& origin, const Shape& shape) const {
  const TensorId root = root_of(parent);
  return !takes_bricks(root) &&
         box_of(view_within(View::of(-1, graph_.tensors[root]), parent), origin, shape).is_dense();
}

// Whether a tensor is a slice of the root that starts at `position` along `axis`, and is whole
// along the other axes.
bool Placement::lies_at(TensorId id, TensorId root, int axis, int32_t position) const {
  Shape widened = shape_of(id);
  for (; id != root; id = tensors_[id].parent) {
    const std::optional<Origin>& origin = tensors_[id].origin;
    if (!origin) return false;
    position -= (*origin)[axis];
  }
  widened[axis] = shape_of(root)[axis];
  return position == 0 && widened == shape_of(root);
}

void Placement::link(TensorId child, TensorId parent, const std::optional<Origin>& origin) {
  tensors_[child].parent = parent;
  tensors_[child].origin = origin;
  tensors_[parent].has_children = true;
  tensors_[root_of(parent)].is_dense |= tensors_[child].is_dense;
}

// Nests `root` in `whole`, unless a tensor that other layers read would lose its brick layout: a
// copy is cheaper than that.
void Placement::nest_input(TensorId root, TensorId whole, const Origin& origin) {
  if (root == whole || is_fixed(root)) return;
  if (tensors_[root].is_dense && !is_dense_in(whole, origin, shape_of(root))) return;
  const bool is_shared = tensors_[root].has_children || topology_.sole_reader(root) == kNoNode;
  if (is_shared && takes_bricks(root) && !takes_bricks(whole)) return;
  link(root, whole, origin);
}

void Placement::nest_output(TensorId piece, TensorId whole, const Origin& origin) {
  if (is_fixed(piece)) return;
  if (tensors_[piece].is_dense && !is_dense_in(whole, origin, shape_of(piece))) return;
  link(piece, whole, origin);
}

// Nests the inputs in the output. Consecutive inputs that are, in order, all the slices of one
// tensor are nested together, as that tensor.
void Placement::nest_concatenation(const NpuLayer& layer) {
  const int axis = layer.node->get<Axis>().axis;
  const std::vector<TensorId>& inputs = layer.node->inputs;
  Origin origin = {};
  for (size_t first = 0; first < inputs.size(); origin[axis] += layer.x(first++).shape[axis]) {
    const TensorId root = root_of(inputs[first]);
    int32_t covered = 0;
    for (size_t next = first; next < inputs.size() && same_encoding(layer.x(next), layer.y()) &&
                              lies_at(inputs[next], root, axis, covered);
         ++next) {
      covered += layer.x(next).shape[axis];
      if (covered < shape_of(root)[axis]) continue;
      nest_input(root, layer.node->outputs[0], origin);
      break;
    }
  }
}

void Placement::nest_slices(const NpuLayer& layer) {
  const Node& node = *layer.node;
  Origin origin = {};
  if (node.op == Op::kSplit) {
    const int axis = node.get<Axis>().axis;
    for (const TensorId piece : node.outputs) {
      nest_output(piece, node.inputs[0], origin);
      origin[axis] += shape_of(piece)[axis];
    }
  } else if (const std::optional<Origin> start = box_origin(layer)) {
    nest_output(node.outputs[0], node.inputs[0], *start);
  }
}

void Placement::nest_operands(const NpuLayer& layer) {
  const TensorId x = layer.node->inputs[0];
  const TensorId y = layer.node->outputs[0];
  const bool is_root = root_of(x) == x;
  if (layer.node->op == Op::kConcatenation) {
    nest_concatenation(layer);
  } else if (layer.kind == LayerKind::kSlice) {
    nest_slices(layer);
  } else if (layer.kind == LayerKind::kPad && is_root) {
    Origin origin;
    std::ranges::transform(*pad_amounts_of(graph_, *layer.node), origin.begin(),
                           &PadAmount::before);
    nest_input(x, y, origin);
  } else if (layer.kind == LayerKind::kReshape) {
    if (is_root && !is_fixed(x)) {
      link(x, y, std::nullopt);
    } else if (!is_fixed(y)) {
      link(y, x, std::nullopt);
    }
  }
}

View Placement::view_of(TensorId id) {
  const TensorId root = root_of(stored_as(id));
  const Tensor& whole = graph_.tensors[root];
  int& storage = tensors_[root].storage;
  View view = View::of(storage, whole, takes_bricks(root) ? Layout::kBricks : Layout::kNhwc);
  if (storage < 0) {
    view.storage = storage = static_cast<int>(storages_.size());
    storages_.push_back(
        {whole.is_constant() ? Storage::Kind::kConstant : Storage::Kind::kIntermediate,
         view.storage_bytes(), whole.data.get()});
  }
  view = view_within(view, stored_as(id));
  view.type = graph_.tensors[id].type;
  view.zero_point = graph_.tensors[id].quantization.zero_point;
  return view;
}

}  // namespace linnet::ethosu
