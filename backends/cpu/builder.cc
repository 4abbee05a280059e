// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/builder.h"

#include "backends/cpu/fusions/fusion.h"
#include "backends/cpu/layers/byte_copy.h"
#include "backends/cpu/legalize/legalize.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"
#include "runtime/ops/table.h"

namespace linnet::cpu {

Storage Network::locate(TensorId id) {
  while (storage[storage[id].root].root != storage[id].root) {
    const Storage parent = storage[storage[id].root];
    storage[id] = {parent.root, parent.offset + storage[id].offset};
  }
  return storage[id];
}

void Network::locate_all() {
  for (TensorId id = 0; id < std::ssize(storage); ++id) locate(id);
}

TensorId Network::add(Tensor tensor) {
  const TensorId id = graph.add(std::move(tensor));
  storage.push_back({id});
  return id;
}

Builder::Builder(const Graph& graph, const Target& target)
    : graph_(graph),
      target_(target),
      topology_(graph),
      stored_copies_(graph.tensors.size(), kNoTensor),
      outer_(graph.tensors.size(), kNoTensor),
      is_external_(graph.tensors.size()),
      absorbed_(graph.nodes.size()),
      is_computed_early_(graph.tensors.size()) {
  network_.graph.tensors.reserve(2 * graph.tensors.size());
  network_.storage.reserve(2 * graph.tensors.size());
  network_.layers.reserve(2 * graph.nodes.size());
  network_.graph.tensors.resize(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    const auto id = static_cast<TensorId>(network_.storage.size());
    Tensor& copy = network_.graph.tensors[id];
    copy.type = tensor.type;
    copy.shape = tensor.shape;
    copy.data = tensor.data;
    network_.storage.push_back({id});
    if (tensor.is_constant()) constant_bytes_ += tensor.bytes();
  }
}

// Rewrites and fuses the graph, converts its 8-bit inputs, lowers each node that no earlier layer
// has absorbed, and converts its 8-bit outputs.
Network Builder::build(Graph graph, const Target& target, std::span<const InPlaceUpdate> updates) {
  legalize(graph);
  convolve_before_upsampling(graph);
  const std::vector<TensorId> raw_ports = keep_moved_bytes_raw(graph);
  const std::vector<Fusion> fusions = fuse(graph);
  Builder builder(graph, target);
  Network& network = builder.network_;
  for (const TensorId id : raw_ports) builder.is_external_[id] = true;
  for (const InPlaceUpdate& update : updates) {
    if (!update.is_state) continue;
    builder.is_external_[graph.inputs[update.input]] = true;
    builder.is_external_[graph.outputs[update.output]] = true;
  }
  // 8-bit inputs and outputs pass through a copy, which converts them to stored form and gives them
  // slack for kernels to read past their end. States have both already, and tensors that are only
  // moved need neither.
  const auto external = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    if (is_8_bit(tensor.type) && !builder.is_external_[id]) {
      id = builder.outer_[id] = builder.temporary(tensor.type, tensor.shape);
    }
    builder.is_external_[id] = true;
    return id;
  };
  for (const TensorId id : graph.inputs) {
    const TensorId outer = network.graph.inputs.emplace_back(external(id));
    if (outer != id) builder.add_flip(outer, id, graph.tensors[id].type);
  }
  for (const TensorId id : graph.outputs) network.graph.outputs.push_back(external(id));
  for (int& index = builder.current_; index < std::ssize(graph.nodes); ++index) {
    if (builder.absorbed_[index]) continue;
    builder.absorb(index);
    const Node& node = graph.nodes[index];
    if (node.op != Op::kComposite) {
      find_lowering(graph, node)->lower(builder, node);
      continue;
    }
    const Fusion& fusion = fusions[node.get<Reference>().index];
    builder.pending_operations_.insert(builder.pending_operations_.end(), fusion.operations.begin(),
                                       fusion.operations.end());
    builder.pending_macs_ += fusion.macs;
    fusion.lower(builder);
  }
  for (const TensorId id : graph.outputs) {
    if (builder.outer_[id] == kNoTensor) continue;
    builder.add_flip(id, builder.outer_[id], graph.tensors[id].type);
  }
  network.locate_all();
  return std::move(network);
}

void Builder::add_flip(TensorId from, TensorId to, DType type) {
  auto flip = std::make_unique<ByteCopy>(
      kernels(), ByteCopy::Span{.from = from, .to = to, .bytes = tensor(from).bytes()},
      storage_offset(type));
  if (tensor(from).is_constant()) flip->recipe = recipe_of("flip", type);
  network_.layers.push_back(std::move(flip));
}

LazyConstant Builder::lazily(TensorId id) {
  ModelFile* file = ModelFile::of_constant(tensor(id).data);
  if (file == nullptr) return {id};
  std::vector<const ModelFile*>& files = network_.lazily_read_files;
  if (std::find(files.begin(), files.end(), file) == files.end()) files.push_back(file);
  Tensor sparse = tensor(id);
  const size_t offset = file->offset_of(sparse.data.get());
  sparse.data = {sparse.data, &file->constants().bytes()[offset]};
  return {constant(std::move(sparse)), file, offset};
}

void Builder::set_outer_written(TensorId id) {
  add_flip(std::exchange(outer_[id], kNoTensor), id, graph_.tensors[id].type);
}

TensorId Builder::shape_output(TensorId id) {
  const TensorId shape = temporary(DType::kInt32, {sizeof(Shape) / sizeof(int32_t)});
  if (const auto port = std::ranges::find(graph_.outputs, id); port != graph_.outputs.end()) {
    network_.shaped_outputs.push_back(static_cast<uint32_t>(port - graph_.outputs.begin()));
    network_.graph.outputs.push_back(shape);
    is_external_[shape] = true;
  }
  return shape;
}

TensorId Builder::constant(Tensor tensor) {
  is_external_.push_back(false);
  return network_.add(std::move(tensor));
}

TensorId Builder::temporary(DType type, const Shape& shape) {
  return constant({.type = type, .shape = shape});
}

TensorId Builder::temporary_bytes(size_t bytes) {
  const size_t words = divide_up(bytes, sizeof(int64_t));
  if (words > kMaxElements) throw std::bad_alloc();
  return temporary(DType::kInt64, {static_cast<int32_t>(words)});
}

TensorId Builder::stored(TensorId id) {
  const Tensor& tensor = graph_.tensors[id];
  if (!tensor.is_constant() || !is_8_bit(tensor.type)) return id;
  if (stored_copies_[id] == kNoTensor) {
    stored_copies_[id] = temporary(tensor.type, tensor.shape);
    add_flip(id, stored_copies_[id], tensor.type);
  }
  return stored_copies_[id];
}

void Builder::add(std::unique_ptr<Layer> layer) {
  layer->checked_op = graph_.nodes[current_].op;
  layer->checked_origin = graph_.nodes[current_].origin;
  // The profile credits the operations to the layer that writes one of the graph's own tensors.
  if (layer->outputs[0] < std::ssize(graph_.tensors) || is_external_[layer->outputs[0]]) {
    layer->operations = std::exchange(pending_operations_, {});
    layer->macs = std::exchange(pending_macs_, 0);
  }
  network_.layers.push_back(std::move(layer));
}

bool Builder::is_computed(TensorId id) const {
  return topology_.producer(id) < current_ || is_computed_early_[id];
}

void Builder::absorb(int node) {
  absorbed_[node] = true;
  if (graph_.nodes[node].origin >= 0) pending_operations_.push_back(graph_.nodes[node].origin);
  pending_macs_ += count_macs(graph_, graph_.nodes[node]);
}

bool Builder::is_movable(TensorId id) const {
  return network_.storage[id].root == id && !is_external_[id] &&
         !network_.graph.tensors[id].is_constant();
}

bool Builder::view(TensorId part, TensorId whole, size_t offset) {
  if (!is_movable(part)) return false;
  const Storage home = network_.locate(whole);
  network_.storage[part] = {home.root, home.offset + offset};
  return true;
}

bool Builder::place(TensorId part, TensorId whole, size_t offset) {
  const TensorId root = network_.locate(part).root;
  const std::vector<Tensor>& tensors = network_.graph.tensors;
  // Only what a node computes can move: constants in stored form are made once, not on each run.
  return root < std::ssize(graph_.tensors) && tensors[root].bytes() == tensors[part].bytes() &&
         root != network_.locate(whole).root && view(root, whole, offset);
}

}  // namespace linnet::cpu
