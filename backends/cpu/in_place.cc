// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/in_place.h"

#include <climits>

#include "backends/cpu/layers/byte_copy.h"

namespace linnet::cpu {
namespace {

constexpr int kNoLayer = -1;

// The implementation of share_memory: one method for each of its three cases.
class MemorySharer {
 public:
  MemorySharer(Network& network, std::span<const InPlaceUpdate> updates, const Kernels& kernels)
      : network_(network),
        layers_(network.layers),
        updates_(updates),
        kernels_(kernels),
        layouts_(updates.size()),
        is_external_(network.storage.size()),
        has_slid_(updates.size()) {
    for (const auto* side : {&network.graph.inputs, &network.graph.outputs}) {
      for (const TensorId id : *side) is_external_[id] = true;
    }
  }

  std::vector<StateLayout> run() {
    slide_states();
    update_dead_tensors();
    overwrite_inputs();
    std::erase(layers_, nullptr);
    network_.locate_all();
    return std::move(layouts_);
  }

 private:
  // A ByteCopy in terms of the tensors that own the memory.
  struct Copy {
    Storage from;
    Storage to;
    size_t bytes;
    bool precedes_update;
  };

  std::optional<Copy> copy_at(int index) {
    const ByteCopy* layer =
        index != kNoLayer && layers_[index] ? layers_[index]->as_byte_copy() : nullptr;
    if (layer == nullptr) return std::nullopt;
    const ByteCopy::Span& span = layer->span();
    Copy copy{network_.locate(span.from), network_.locate(span.to), span.bytes,
              span.precedes_update};
    copy.from.offset += span.from_offset;
    copy.to.offset += span.to_offset;
    return copy;
  }

  TensorId root_of(TensorId id) { return network_.locate(id).root; }
  size_t bytes_of(TensorId id) const { return network_.graph.tensors[id].bytes(); }
  TensorId old_value(size_t update) const { return network_.graph.inputs[updates_[update].input]; }
  TensorId& new_value(size_t update) { return network_.graph.outputs[updates_[update].output]; }
  bool is_movable(TensorId root) const {
    return !is_external_[root] && !network_.graph.tensors[root].is_constant();
  }

  // For each tensor that owns memory, the index of the last layer that reads it.
  std::vector<int> find_last_readers() {
    std::vector<int> last(network_.storage.size(), kNoLayer);
    for (int index = 0; index < std::ssize(layers_); ++index) {
      if (layers_[index] == nullptr) continue;
      for (const TensorId id : layers_[index]->inputs) last[root_of(id)] = index;
    }
    return last;
  }

  // A streaming model copies the tail of its old state to the start of a concatenation. That is
  // either the new state, or its tail is copied to the new state. Overlaying these tensors in one
  // buffer removes both copies.
  void slide_states() {
    std::vector<int> end_read_by(network_.storage.size(), kNoLayer);
    std::vector<int> filled_by(network_.storage.size(), kNoLayer);
    for (int index = 0; index < std::ssize(layers_); ++index) {
      const std::optional<Copy> copy = copy_at(index);
      if (!copy || copy->precedes_update || copy->to.offset != 0 ||
          copy->from.offset + copy->bytes != bytes_of(copy->from.root)) {
        continue;
      }
      end_read_by[copy->from.root] = index;
      if (copy->bytes == bytes_of(copy->to.root)) filled_by[copy->to.root] = index;
    }
    for (size_t update = 0; update < updates_.size(); ++update) {
      if (!updates_[update].is_state) continue;
      const TensorId old = old_value(update);
      const TensorId fresh = new_value(update);
      layouts_[update].is_biased = storage_offset(network_.graph.tensors[old].type) != 0;
      const std::optional<Copy> head = copy_at(end_read_by[old]);
      if (!head) continue;
      const TensorId joined = head->to.root;
      size_t advance = head->from.offset;
      if (joined != fresh) {
        const std::optional<Copy> tail = copy_at(filled_by[fresh]);
        if (!tail || tail->from.root != joined || !is_movable(joined)) continue;
        advance += tail->from.offset;
        layers_[filled_by[fresh]] = nullptr;
        network_.storage[joined] = {old, head->from.offset};
      }
      layers_[end_read_by[old]] = nullptr;
      network_.storage[fresh] = {old, advance};
      layouts_[update].advance = advance;
      has_slid_[update] = true;
    }
  }

  // Removes the copy before a partial update, where no later layer reads the source. It goes
  // backwards, so that a chain of updates ends up in the memory of its last result.
  void update_dead_tensors() {
    const std::vector<int> last_readers = find_last_readers();
    for (int index = static_cast<int>(layers_.size()) - 1; index >= 0; --index) {
      const std::optional<Copy> copy = copy_at(index);
      if (!copy || !copy->precedes_update) continue;
      const TensorId source = copy->from.root;
      if (!is_movable(source) || copy->bytes != bytes_of(source) || last_readers[source] != index ||
          source == copy->to.root) {
        continue;
      }
      network_.storage[source] = copy->to;
      layers_[index] = nullptr;
    }
  }

  // Checks that each output can be written over the input that it replaces. If the input is still
  // read after the first write, the output goes to a temporary and is copied at the end.
  void overwrite_inputs() {
    // Set aside the copies from an input to its own replacement, which would do nothing.
    std::vector<int> update_of(network_.storage.size(), -1);
    for (int update = 0; update < std::ssize(updates_); ++update) {
      if (!has_slid_[update]) update_of[new_value(update)] = update;
    }
    std::vector<std::pair<int, std::unique_ptr<Layer>>> idle(updates_.size());
    std::vector<int> first_writers(updates_.size(), INT_MAX);
    for (int index = 0; index < std::ssize(layers_); ++index) {
      const std::optional<Copy> copy = copy_at(index);
      const int update = copy ? update_of[copy->to.root] : -1;
      if (update >= 0 && copy->from.root == old_value(update) && idle[update].second == nullptr &&
          copy->from.offset == copy->to.offset) {
        idle[update] = {index, std::move(layers_[index])};
      }
      if (layers_[index] == nullptr) continue;
      for (const TensorId id : layers_[index]->outputs) {
        const int written = update_of[root_of(id)];
        if (written >= 0) first_writers[written] = std::min(first_writers[written], index);
      }
    }

    const std::vector<int> last_readers = find_last_readers();
    for (size_t update = 0; update < updates_.size(); ++update) {
      if (has_slid_[update]) continue;
      const int last_reader = last_readers[old_value(update)];
      if (last_reader < first_writers[update]) {
        // Keep the reader out of the writer's pipeline, where their strips would be interleaved.
        if (last_reader != kNoLayer) layers_[last_reader]->writes_rows = false;
        continue;
      }
      if (idle[update].second != nullptr)
        layers_[idle[update].first] = std::move(idle[update].second);
      const TensorId result = new_value(update);
      new_value(update) = network_.add(network_.graph.tensors[result]);
      layers_.push_back(std::make_unique<ByteCopy>(
          kernels_, ByteCopy::Span{result, 0, new_value(update), 0, bytes_of(result)}));
    }
  }

  Network& network_;
  std::vector<std::unique_ptr<Layer>>& layers_;
  std::span<const InPlaceUpdate> updates_;
  const Kernels& kernels_;
  std::vector<StateLayout> layouts_;
  std::vector<bool> is_external_;  // Per tensor.
  std::vector<bool> has_slid_;     // Per update.
};

}  // namespace

std::vector<StateLayout> share_memory(Network& network, std::span<const InPlaceUpdate> updates,
                                      const Kernels& kernels) {
  const auto precedes_update = [](const std::unique_ptr<Layer>& layer) {
    return layer->as_byte_copy() != nullptr && layer->as_byte_copy()->span().precedes_update;
  };
  if (updates.empty() &&
      std::none_of(network.layers.begin(), network.layers.end(), precedes_update)) {
    return {};
  }
  return MemorySharer(network, updates, kernels).run();
}

}  // namespace linnet::cpu
