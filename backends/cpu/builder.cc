#include "backends/cpu/builder.h"

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/table.h"

namespace linnet::cpu {
namespace {

// Copies bytes between the caller's form and the stored one.
class FlipLayer final : public Layer {
 public:
  FlipLayer(const Kernels& kernels, TensorId from, TensorId to, int64_t bytes, uint8_t mask)
      : kernels_(kernels.convert), bytes_(bytes), mask_(mask) {
    name = "copy";
    inputs = {from};
    outputs = {to};
    rows = divide_up(bytes, kRowBytes);
    ns = static_cast<double>(bytes) / 40;
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t first = range.begin * kRowBytes;
    kernels_.flip_bytes(memory.at<uint8_t>(inputs[0], first), memory.at<uint8_t>(outputs[0], first),
                        std::min(range.end * kRowBytes, bytes_) - first, mask_);
  }

 private:
  static constexpr int64_t kRowBytes = 1024;
  const ConvertKernels& kernels_;
  int64_t bytes_;
  uint8_t mask_;
};

}  // namespace

Builder::Builder(const Graph& graph, const Target& target)
    : graph_(graph),
      target_(target),
      topology_(graph),
      stored_copies_(graph.tensors.size(), kNoTensor),
      absorbed_(graph.nodes.size()) {
  network_.graph.tensors.reserve(2 * graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    constant({.type = tensor.type, .shape = tensor.shape, .data = tensor.data});
  }
}

Network Builder::build(const Graph& graph, const Target& target) {
  Builder builder(graph, target);
  Network& network = builder.network_;
  // 8-bit tensors cross the boundary through a copy, which changes their form and gives them slack.
  const auto external = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    if (is_8_bit(tensor.type)) id = builder.temporary(tensor.type, tensor.shape);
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
    find_lowering(graph, graph.nodes[index])->lower(builder, graph.nodes[index]);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const TensorId id = graph.outputs[i];
    const TensorId outer = network.graph.outputs[i];
    if (outer != id) builder.add_flip(id, outer, graph.tensors[id].type);
  }
  for (TensorId id = 0; id < std::ssize(network.storage); ++id) builder.locate(id);
  return std::move(network);
}

void Builder::add_flip(TensorId from, TensorId to, DType type) {
  const int64_t bytes = network_.graph.tensors[from].shape.elements();
  network_.layers.push_back(
      std::make_unique<FlipLayer>(kernels(), from, to, bytes, storage_offset(type)));
}

TensorId Builder::constant(Tensor tensor) {
  const TensorId id = network_.graph.add(std::move(tensor));
  network_.storage.push_back({id});
  is_external_.push_back(false);
  return id;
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
  if (layer->checks_data) layer->checked_node = describe(graph_.nodes[current_]);
  // The profile credits the operations to the layer that writes one of the graph's own tensors.
  if (layer->outputs[0] < std::ssize(graph_.tensors)) {
    layer->operations = std::exchange(pending_operations_, {});
    layer->macs = std::exchange(pending_macs_, 0);
  }
  network_.layers.push_back(std::move(layer));
}

bool Builder::is_computed(TensorId id) const { return topology_.producer(id) < current_; }

void Builder::absorb(int node) {
  absorbed_[node] = true;
  if (graph_.nodes[node].origin >= 0) pending_operations_.push_back(graph_.nodes[node].origin);
  pending_macs_ += count_macs(graph_, graph_.nodes[node]);
}

Storage Builder::locate(TensorId id) {
  std::vector<Storage>& storage = network_.storage;
  while (storage[storage[id].root].root != storage[id].root) {
    const Storage parent = storage[storage[id].root];
    storage[id] = {parent.root, parent.offset + storage[id].offset};
  }
  return storage[id];
}

bool Builder::is_movable(TensorId id) const {
  return network_.storage[id].root == id && !is_external_[id] &&
         !network_.graph.tensors[id].is_constant();
}

bool Builder::view(TensorId part, TensorId whole, size_t offset) {
  if (!is_movable(part)) return false;
  const Storage home = locate(whole);
  network_.storage[part] = {home.root, home.offset + offset};
  return true;
}

bool Builder::place(TensorId part, TensorId whole, size_t offset) {
  const TensorId root = locate(part).root;
  const std::vector<Tensor>& tensors = network_.graph.tensors;
  // Only what a node computes can move: constants in stored form are made once, not on each run.
  return root < std::ssize(graph_.tensors) && tensors[root].bytes() == tensors[part].bytes() &&
         root != locate(whole).root && view(root, whole, offset);
}

}  // namespace linnet::cpu
