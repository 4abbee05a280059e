// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backends/cpu/layer.h"
#include "backends/cpu/target.h"
#include "runtime/base/model_file.h"
#include "runtime/device/device.h"
#include "runtime/graph/topology.h"

namespace linnet::cpu {

// Where a tensor's bytes are: its own, or a part of another's.
struct Storage {
  TensorId root;
  size_t offset = 0;
};

// A constant that runs read rarely or sparsely, such as an embedding table. Each part is loaded
// from the model file when it is first needed.
struct LazyConstant {
  TensorId id;
  ModelFile* file = nullptr;  // Null if all of it is in memory.
  size_t offset = 0;

  // Call this before reading these bytes. If it fails, the run returns an error at its end.
  Status load(size_t first, size_t bytes) const {
    return file != nullptr ? file->constants().load(offset + first, bytes) : Status();
  }
};

// A partition as layers. Tensors keep their ids; layers may have added more.
struct Network {
  // Finds a tensor's storage through any chain of views.
  Storage locate(TensorId id);
  void locate_all();
  TensorId add(Tensor tensor);

  Graph graph;  // Its inputs and outputs are the tensors at the caller's addresses.
  std::vector<std::unique_ptr<Layer>> layers;
  std::vector<Storage> storage;  // Per tensor.
  std::vector<const ModelFile*> lazily_read_files;
  // The graph's last outputs are the Shapes of these others, which depend on data.
  std::vector<uint32_t> shaped_outputs;
};

// Turns nodes into layers, in order.
class Builder {
 public:
  static Network build(Graph graph, const Target& target, std::span<const InPlaceUpdate> updates);

  const Target& target() const { return target_; }
  const Kernels& kernels() const { return *target_.kernels; }
  // With its fusions (see fusions/fusion.h), and without the tensors that layers have added.
  const Graph& graph() const { return graph_; }
  const Topology& topology() const { return topology_; }
  // The size of all the partition's constants, which tells whether its weights will stay in a
  // cache.
  size_t constant_bytes() const { return constant_bytes_; }

  // The type, shape and data of any tensor, added ones too. Adding another invalidates the
  // reference.
  const Tensor& tensor(TensorId id) const { return network_.graph.tensors[id]; }

  // The tensor to read for this one's values. An 8-bit constant gets a copy in stored form.
  TensorId stored(TensorId id);
  // Gives a constant for loading on demand. Any other tensor is passed through.
  LazyConstant lazily(TensorId id);
  // For an 8-bit input or output, the *outer* tensor: the caller's buffer, which is not in stored
  // form. Otherwise kNoTensor.
  TensorId outer(TensorId id) const { return outer_[id]; }
  // The same, if it is an input, and so holds its values from the start.
  TensorId outer_input(TensorId id) const {
    return topology_.producer(id) == kNoNode ? outer_[id] : kNoTensor;
  }
  // Adds the copy between the two forms of an 8-bit tensor, in either direction.
  void add_flip(TensorId from, TensorId to, DType type);
  // Says that a layer has written an output's outer tensor. Its stored form is then made from that.
  void set_outer_written(TensorId id);
  // Where a layer writes the Shape of a result that depends on data.
  TensorId shape_output(TensorId id);
  // An intermediate that the graph does not have.
  TensorId temporary(DType type, const Shape& shape);
  // The same as plain bytes, of any size.
  TensorId temporary_bytes(size_t bytes);
  // A constant that the graph does not have.
  TensorId constant(Tensor tensor);

  // A slot for a temporary that several layers share, such as an attention mask's summary. It is
  // kNoTensor until the first of them sets it.
  TensorId& derived(const Digest& key) {
    return derived_.try_emplace({key.low, key.high}, kNoTensor).first->second;
  }

  // Appends a layer. A layer that reads only constants runs once, at compilation, so the same
  // packing layer serves constant weights and weights that arrive at execution. A layer whose
  // outputs nothing reads is dropped.
  void add(std::unique_ptr<Layer> layer);

  // These two save a copy by aliasing one tensor into another, or return false if they cannot.
  // `part` is the bytes of `whole`, which is already computed, from `offset` on.
  bool view(TensorId part, TensorId whole, size_t offset);
  // The layer that wrote `part` should write it straight into `whole`, at `offset`.
  bool place(TensorId part, TensorId whole, size_t offset);

  // For fusion: the index of the node being lowered; whether a tensor's layer has been added; and
  // taking over a later node, which is then not lowered. Call `absorb` before `add`.
  int current_node() const { return current_; }
  bool is_computed(TensorId id) const;
  void set_computed(TensorId id) { is_computed_early_[id] = true; }
  bool is_absorbed(int node) const { return absorbed_[node]; }
  void absorb(int node);

 private:
  Builder(const Graph& graph, const Target& target);
  bool is_movable(TensorId id) const;

  const Graph& graph_;
  const Target& target_;
  Topology topology_;
  Network network_;
  std::vector<TensorId> stored_copies_;
  std::vector<TensorId> outer_;
  std::vector<bool> is_external_;
  std::vector<bool> absorbed_;
  std::vector<bool> is_computed_early_;
  std::map<std::pair<uint64_t, uint64_t>, TensorId> derived_;
  std::vector<int> pending_operations_;
  int64_t pending_macs_ = 0;
  size_t constant_bytes_ = 0;
  int current_ = 0;
};

}  // namespace linnet::cpu
