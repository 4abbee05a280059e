#include "backends/cpu/precompute.h"

#include <unordered_map>

#include "runtime/base/buffer.h"
#include "runtime/base/model_file.h"
#include "runtime/base/thread_pool.h"
#include "runtime/graph/constants.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

using Layers = std::vector<std::unique_ptr<Layer>>;

// Returns, per root, whether a layer that is left or the caller reads it.
std::vector<bool> drop_unread_layers(Network& network) {
  std::vector<bool> read(network.storage.size());
  const auto is_read = [&](TensorId id) -> bool { return read[network.storage[id].root]; };
  for (const TensorId id : network.graph.outputs) read[id] = true;
  for (auto layer = network.layers.rbegin(); layer != network.layers.rend(); ++layer) {
    const bool must_check =
        (*layer)->checks_data && (row_of((*layer)->checked_op).traits & kStateful) != 0;
    if (!must_check && std::none_of((*layer)->outputs.begin(), (*layer)->outputs.end(), is_read)) {
      layer->reset();
      continue;
    }
    for (const TensorId id : (*layer)->inputs) read[network.storage[id].root] = true;
  }
  std::erase(network.layers, nullptr);
  return read;
}

// Only tensors with memory of their own and a single writer become constants.
Layers take_constant_layers(Network& network) {
  const std::vector<Tensor>& tensors = network.graph.tensors;
  std::vector<bool> constant(tensors.size());
  std::vector<int> writers(tensors.size());
  for (size_t id = 0; id < tensors.size(); ++id) constant[id] = tensors[id].is_constant();
  for (const auto& layer : network.layers) {
    for (const TensorId id : layer->outputs) ++writers[network.storage[id].root];
  }
  for (const TensorId id : network.graph.outputs) ++writers[id];
  const auto is_constant = [&](TensorId id) -> bool { return constant[network.storage[id].root]; };
  const auto is_private = [&](TensorId id) {
    return network.storage[id].root == id && writers[id] == 1;
  };
  Layers taken;
  for (auto& layer : network.layers) {
    if (!std::all_of(layer->inputs.begin(), layer->inputs.end(), is_constant) ||
        !std::all_of(layer->outputs.begin(), layer->outputs.end(), is_private)) {
      continue;
    }
    for (const TensorId id : layer->outputs) constant[id] = true;
    taken.push_back(std::move(layer));
  }
  std::erase(network.layers, nullptr);
  return taken;
}

size_t footprint(const Tensor& tensor) {
  return round_up(tensor.bytes() + kArenaSlack, kBufferAlignment);
}

class Precomputer {
 public:
  // `stays` marks the tensors that runs read.
  Precomputer(Network& network, Layers layers, std::vector<bool>& stays, WeightStore* weights)
      : network_(network),
        tensors_(network.graph.tensors),
        layers_(std::move(layers)),
        stays_(stays),
        weights_(weights),
        keys_(tensors_.size()) {}

  Result<size_t> run(int threads) {
    if (weights_ != nullptr) derive_keys();
    std::unique_lock<Mutex> lock;
    if (weights_ != nullptr) lock = std::unique_lock(weights_->mutex());
    drop_layers_with_stored_results();
    merge_equal_layers();
    if (layers_.empty()) return 0;
    const size_t bytes = allocate_results();
    LINNET_TRY(run_layers(threads));
    if (weights_ != nullptr) store_results();
    return bytes;
  }

 private:
  TensorId root_of(TensorId id) const { return network_.storage[id].root; }

  // A result's key covers its layer's recipe, and the identities or keys of that layer's inputs.
  void derive_keys() {
    for (const auto& layer : layers_) {
      if (!layer->recipe) continue;
      Fingerprint fingerprint;
      fingerprint.add(*layer->recipe);
      bool is_known = true;
      for (const TensorId id : layer->inputs) {
        const auto [root, offset] = network_.storage[id];
        if (tensors_[root].is_constant()) {
          add_identity(fingerprint, tensors_[root].values<std::byte>() + offset,
                       tensors_[id].bytes());
        } else {
          is_known = is_known && keys_[root];
          fingerprint.add(keys_[root].value_or(Digest()), offset, tensors_[id].bytes());
        }
      }
      for (size_t i = 0; is_known && i < layer->outputs.size(); ++i) {
        keys_[layer->outputs[i]] = fingerprint.add(tensors_[layer->outputs[i]].bytes()).digest();
      }
    }
  }

  void drop_layers_with_stored_results() {
    std::vector<bool> needed = stays_;
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      const auto is_at_hand = [&](TensorId id) {
        if (needed[id] && keys_[id]) tensors_[id].data = weights_->find(*keys_[id]);
        return !needed[id] || tensors_[id].is_constant();
      };
      if (std::all_of((*layer)->outputs.begin(), (*layer)->outputs.end(), is_at_hand)) {
        layer->reset();
        continue;
      }
      for (const TensorId id : (*layer)->inputs) needed[root_of(id)] = true;
    }
    std::erase(layers_, nullptr);
  }

  // An unrolled recurrent layer asks for the same packed weights at each step.
  void merge_equal_layers() {
    std::unordered_map<Digest, TensorId, Digest::Hash> originals;
    for (auto& layer : layers_) {
      bool is_repeated = true;
      for (const TensorId id : layer->outputs) {
        if (!keys_[id] || originals.try_emplace(*keys_[id], id).second) is_repeated = false;
      }
      if (!is_repeated) continue;
      for (const TensorId id : layer->outputs) {
        const TensorId original = originals.at(*keys_[id]);
        network_.storage[id] = {original};
        if (stays_[id]) stays_[original] = true;
      }
      layer.reset();
    }
    if (std::erase(layers_, nullptr) > 0) network_.locate_all();
  }

  // The results that stay lie in the order in which runs read them: those that other plans may
  // borrow in one block, and this plan's own in another.
  size_t allocate_results() {
    size_t total = 0;
    for (const bool is_shared : {true, false}) {
      std::vector<TensorId> members;
      size_t bytes = 0;
      for (const auto& layer : layers_) {
        for (const TensorId id : layer->outputs) {
          if (!stays_[id] || keys_[id].has_value() != is_shared) continue;
          members.push_back(id);
          bytes += footprint(tensors_[id]);
        }
      }
      const std::shared_ptr<void> block = allocate_constant(bytes);
      auto* next = static_cast<std::byte*>(block.get());
      for (const TensorId id : members) {
        tensors_[id].data = {block, std::exchange(next, next + footprint(tensors_[id]))};
      }
      total += bytes;
    }
    return total;
  }

  size_t bytes_in_file(const Layer& layer) const {
    size_t bytes = 0;
    for (const TensorId id : layer.inputs) {
      if (ModelFile::behind(tensors_[root_of(id)].data)) bytes += footprint(tensors_[id]);
    }
    return bytes;
  }

  // Weights that are still in their file pass through `staging`, and are never resident.
  Status bind_operands(const Layer& layer, std::byte* staging, std::vector<uintptr_t>& addresses) {
    for (const TensorId id : layer.outputs) {
      if (!stays_[id]) tensors_[id].data = allocate_constant(footprint(tensors_[id]));
      addresses[id] = reinterpret_cast<uintptr_t>(tensors_[id].data.get());
    }
    for (const TensorId id : layer.inputs) {
      const auto [root, offset] = network_.storage[id];
      const std::byte* bytes = tensors_[root].values<std::byte>() + offset;
      if (ModelFile* file = ModelFile::behind(tensors_[root].data)) {
        LINNET_TRY(file->read(file->offset_of(bytes), tensors_[id].bytes(), staging));
        bytes = std::exchange(staging, staging + footprint(tensors_[id]));
      }
      addresses[id] = reinterpret_cast<uintptr_t>(bytes);
    }
    return {};
  }

  Status run_layers(int threads) {
    constexpr double kLeastNsPerShare = 20'000;
    size_t scratch_bytes = 0;
    size_t staging_bytes = 0;
    double most_ns = 0;
    std::vector<const Layer*> last_reader(tensors_.size());
    for (const auto& layer : layers_) {
      scratch_bytes = std::max(scratch_bytes, round_up(layer->scratch_bytes, kBufferAlignment));
      staging_bytes = std::max(staging_bytes, bytes_in_file(*layer));
      most_ns = std::max(most_ns, layer->ns);
      for (const TensorId id : layer->inputs) last_reader[root_of(id)] = layer.get();
    }
    const auto shares_for = [&](double ns) {
      return static_cast<int>(std::clamp<double>(ns / kLeastNsPerShare, 1, threads));
    };
    const Buffer scratch(scratch_bytes * shares_for(most_ns));
    const Buffer staging(staging_bytes);
    std::vector<uintptr_t> addresses(tensors_.size());
    is_computed_.resize(tensors_.size());
    ThreadTeam team(shares_for(most_ns));
    for (const auto& layer : layers_) {
      LINNET_TRY(bind_operands(*layer, staging.data(), addresses));
      if (layer->checks_data) LINNET_TRY(layer->checked({addresses.data(), scratch.data()}));
      const int shares = shares_for(layer->ns);
      team.run(shares, [&](int share) {
        layer->run_share({addresses.data(), scratch.data() + share * scratch_bytes}, share, shares);
      });
      for (const TensorId id : layer->outputs) is_computed_[id] = true;
      for (const TensorId id : layer->inputs) {
        const TensorId root = root_of(id);
        if (is_computed_[root] && !stays_[root] && last_reader[root] == layer.get()) {
          tensors_[root].data = nullptr;
        }
      }
    }
    return {};
  }

  void store_results() {
    std::vector<std::vector<WeightStore::Bytes>> sources(tensors_.size());
    for (const auto& layer : layers_) {
      std::vector<WeightStore::Bytes> all;
      for (const TensorId id : layer->inputs) {
        const TensorId root = root_of(id);
        if (!is_computed_[root]) all.push_back(tensors_[root].data);
        all.insert(all.end(), sources[root].begin(), sources[root].end());
      }
      for (const TensorId id : layer->outputs) {
        if (!keys_[id]) continue;
        sources[id] = all;
        if (stays_[id]) tensors_[id].data = weights_->insert(*keys_[id], tensors_[id].data, all);
      }
    }
  }

  Network& network_;
  std::vector<Tensor>& tensors_;
  Layers layers_;
  std::vector<bool>& stays_;
  WeightStore* weights_;
  // Per tensor.
  std::vector<std::optional<Digest>> keys_;
  std::vector<bool> is_computed_;
};

}  // namespace

Result<size_t> precompute(Network& network, int threads, WeightStore* weights) {
  drop_unread_layers(network);
  Layers constant_layers = take_constant_layers(network);
  std::vector<bool> stays = drop_unread_layers(network);
  size_t bytes = 0;
  if (!constant_layers.empty()) {
    LINNET_ASSIGN(bytes,
                  Precomputer(network, std::move(constant_layers), stays, weights).run(threads));
  }
  for (size_t id = 0; id < stays.size(); ++id) {
    Tensor& tensor = network.graph.tensors[id];
    if (!stays[id]) tensor.data = nullptr;
    if (tensor.is_constant()) LINNET_TRY(make_resident(tensor));
  }
  return bytes;
}

}  // namespace linnet::cpu
