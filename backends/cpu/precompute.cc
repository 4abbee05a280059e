// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/precompute.h"

#include <unordered_map>

#include "runtime/base/buffer.h"
#include "runtime/base/model_file.h"
#include "runtime/base/thread_pool.h"
#include "runtime/graph/constants.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/cache_entry.h"

namespace linnet::cpu {
namespace {

using Layers = std::vector<std::unique_ptr<Layer>>;

// Dead-layer elimination. Returns, for each root tensor, whether a remaining layer or the caller
// reads it.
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

// Removes and returns the layers that can run at compilation: their inputs are constants, and their
// outputs are no views and have no other writer.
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

// Identifies a constant by its address, which is valid only in this process.
Status add_address(Fingerprint& fingerprint, const Tensor& root, size_t offset, size_t bytes) {
  hash_constant(fingerprint, root.values<std::byte>() + offset, bytes);
  return {};
}

// Identifies it by its file or its contents, for the cache directory.
Status add_contents(Fingerprint& fingerprint, const Tensor& root, size_t offset, size_t bytes) {
  const std::byte* first = root.values<std::byte>() + offset;
  const ModelFile* file = ModelFile::of_constant(root.data);
  if (file != nullptr) return file->hash_constant(fingerprint, first, bytes);
  fingerprint.add_lists(std::span(first, bytes));
  return {};
}

// Obtains the outputs of the constant layers, each from the cheapest source: the model's
// WeightStore, then the cache directory, and else by running the layer.
class Precomputer {
 public:
  // `stays` marks the tensors that the remaining layers read. Other results are freed after use.
  Precomputer(Network& network, Layers layers, std::vector<bool>& stays, const Target& target,
              const CompileContext& context)
      : network_(network),
        tensors_(network.graph.tensors),
        all_layers_(std::move(layers)),
        stays_(stays),
        target_(target),
        settings_(context.settings),
        weights_(context.weights),
        keys_(tensors_.size()),
        is_result_(tensors_.size()) {
    for (const auto& layer : all_layers_) {
      layers_.push_back(layer.get());
      for (const TensorId id : layer->outputs) is_result_[id] = true;
    }
  }

  Result<size_t> run() {
    std::unique_lock<Mutex> lock;
    if (weights_ != nullptr) {
      LINNET_ASSIGN(keys_, derive_keys(add_address));
      lock = std::unique_lock(weights_->mutex());
    }
    drop_finished_layers();
    if (layers_.empty()) return 0;
    merge_equal_layers();
    const Block shared = block_of_results(true);
    const Block own = block_of_results(false);
    std::vector<Sources> sources = find_sources();

    LINNET_ASSIGN(const std::optional<CacheEntry> entry, cache_entry_for(shared));
    const bool is_cached = entry && map(*entry, shared);
    if (is_cached) {
      drop_finished_layers();
    } else {
      allocate(shared, entry.has_value());
    }
    allocate(own, false);
    LINNET_TRY(run_layers());
    if (entry && !is_cached) {
      const std::span bytes(tensors_[shared.members[0]].values<std::byte>(), shared.bytes);
      entry->log_store(without_exceptions([&] { return entry->store_for_mapping(bytes); }));
    }
    for (const TensorId id : shared.members) {
      tensors_[id].data = weights_->insert(*keys_[id], tensors_[id].data, std::move(sources[id]));
    }
    return shared.bytes + own.bytes;
  }

 private:
  using Keys = std::vector<std::optional<Digest>>;
  using Sources = std::vector<WeightStore::Bytes>;

  // Results that share one allocation, in the order in which a run reads them.
  struct Block {
    std::vector<TensorId> members;
    size_t bytes = 0;
  };

  TensorId root_of(TensorId id) const { return network_.storage[id].root; }

  // A result's key covers its layer's recipe, and the names or keys of that layer's inputs.
  Result<Keys> derive_keys(decltype(add_address)* add_name) const {
    Keys keys(tensors_.size());
    for (const auto& layer : all_layers_) {
      if (!layer->recipe) continue;
      Fingerprint fingerprint;
      fingerprint.add(*layer->recipe);
      bool is_known = true;
      for (const TensorId id : layer->inputs) {
        const auto [root, offset] = network_.storage[id];
        if (is_result_[root]) {
          is_known = is_known && keys[root];
          fingerprint.add(keys[root].value_or(Digest()), offset, tensors_[id].bytes());
        } else {
          LINNET_TRY(add_name(fingerprint, tensors_[root], offset, tensors_[id].bytes()));
        }
      }
      for (size_t i = 0; is_known && i < layer->outputs.size(); ++i) {
        keys[layer->outputs[i]] = fingerprint.add(tensors_[layer->outputs[i]].bytes()).digest();
      }
    }
    return keys;
  }

  // Drops the layers whose results are not needed, are mapped from the cache, or are in the store.
  void drop_finished_layers() {
    std::vector<bool> needed = stays_;
    const auto is_at_hand = [&](TensorId id) {
      Tensor& tensor = tensors_[id];
      if (needed[id] && keys_[id] && !tensor.is_constant())
        tensor.data = weights_->find(*keys_[id]);
      return !needed[id] || tensor.is_constant();
    };
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      if (std::ranges::all_of((*layer)->outputs, is_at_hand)) {
        *layer = nullptr;
        continue;
      }
      for (const TensorId id : (*layer)->inputs) needed[root_of(id)] = true;
    }
    std::erase(layers_, nullptr);
  }

  // An unrolled recurrent layer asks for the same packed weights at each step.
  void merge_equal_layers() {
    std::unordered_map<Digest, TensorId, Digest::Hash> originals;
    for (const Layer*& layer : layers_) {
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
      layer = nullptr;
    }
    if (std::erase(layers_, nullptr) > 0) network_.locate_all();
  }

  // Collects the results with a key, which other plans may share, or else those without.
  Block block_of_results(bool is_shared) const {
    Block block;
    for (const Layer* layer : layers_) {
      for (const TensorId id : layer->outputs) {
        if (!stays_[id] || keys_[id].has_value() != is_shared) continue;
        block.members.push_back(id);
        block.bytes += footprint(tensors_[id]);
      }
    }
    return block;
  }

  // For each result, the constants whose addresses are part of its key.
  std::vector<Sources> find_sources() const {
    std::vector<Sources> sources(tensors_.size());
    for (const auto& layer : all_layers_) {
      Sources all;
      for (const TensorId id : layer->inputs) {
        const TensorId root = root_of(id);
        if (!is_result_[root]) all.push_back(tensors_[root].data);
        all.insert(all.end(), sources[root].begin(), sources[root].end());
      }
      for (const TensorId id : layer->outputs) {
        if (keys_[id]) sources[id] = all;
      }
    }
    return sources;
  }

  Result<std::optional<CacheEntry>> cache_entry_for(const Block& block) const {
    // Packing less than this is as quick as opening a cache file.
    constexpr size_t kLeastCachedBytes = 1 << 20;
    if (settings_.cache_dir.empty() || block.bytes < kLeastCachedBytes) return std::nullopt;
    LINNET_ASSIGN(const Keys keys, derive_keys(add_contents));
    Fingerprint fingerprint;
    fingerprint.add(build_identity()).add_lists(std::string_view(target_.isa));
    for (const TensorId id : block.members) fingerprint.add(*keys[id]);
    return CacheEntry(settings_.cache_dir, fingerprint.digest());
  }

  void place(const Block& block, const std::shared_ptr<const void>& memory) {
    const auto* next = static_cast<const std::byte*>(memory.get());
    for (const TensorId id : block.members) {
      tensors_[id].data = {memory, std::exchange(next, next + footprint(tensors_[id]))};
    }
  }

  bool map(const CacheEntry& entry, const Block& block) {
    const Result<std::shared_ptr<const void>> mapping = entry.map(block.bytes);
    entry.log_lookup(mapping.status());
    if (mapping.ok()) place(block, *mapping);
    return mapping.ok();
  }

  // A block that will be written to a file is zeroed first, as its padding could leak old data.
  void allocate(const Block& block, bool clears) {
    if (block.members.empty()) return;
    const std::shared_ptr<void> memory = allocate_constant(block.bytes);
    if (clears) std::memset(memory.get(), 0, block.bytes);
    place(block, memory);
  }

  ModelFile* file_of(TensorId id) const {
    return ModelFile::of_constant(tensors_[root_of(id)].data);
  }

  size_t row_bytes_of_weights(const Layer& layer) const {
    return tensors_[layer.inputs[0]].bytes() / layer.windows[0].rows;
  }

  // How many rows to pack after each read from the model file, so that the unpacked weights stay in
  // the L2 cache and take few fresh pages. 0 means that the whole tensor is read first.
  int64_t strip_rows(const Layer& layer) const {
    if (layer.windows.empty() || layer.windows[0].rows == 0 || layer.checks_data ||
        file_of(layer.inputs[0]) == nullptr) {
      return 0;
    }
    constexpr size_t kStripBytes = 64 << 10;
    const size_t bytes = row_bytes_of_weights(layer) * layer.windows[0].stride;
    return round_up(divide_up(kStripBytes, bytes), layer.row_multiple);
  }

  size_t strip_bytes(const Layer& layer) const {
    const int64_t rows = strip_rows(layer);
    if (rows == 0) return 0;
    const RowWindow& window = layer.windows[0];
    const int64_t needed = std::min(window.rows, (rows - 1) * window.stride + window.extent);
    return round_up(needed * row_bytes_of_weights(layer) + kArenaSlack, kBufferAlignment);
  }

  // The inputs that are read before the layer runs.
  std::span<const TensorId> whole_inputs(const Layer& layer) const {
    return std::span(layer.inputs).subspan(strip_rows(layer) != 0 ? 1 : 0);
  }

  size_t staged_bytes(const Layer& layer) const {
    size_t bytes = 0;
    for (const TensorId id : whole_inputs(layer)) {
      if (file_of(id) != nullptr) bytes += footprint(tensors_[id]);
    }
    return bytes;
  }

  const std::byte* address_of(TensorId id) const {
    return tensors_[root_of(id)].values<std::byte>() + network_.storage[id].offset;
  }

  // Weights that are still in their file pass through `staging`, and are never resident.
  Status bind_operands(const Layer& layer, std::byte* staging, std::vector<uintptr_t>& addresses) {
    for (const TensorId id : layer.outputs) {
      if (!stays_[id]) tensors_[id].data = allocate_constant(footprint(tensors_[id]));
      addresses[id] = reinterpret_cast<uintptr_t>(tensors_[id].data.get());
    }
    for (const TensorId id : whole_inputs(layer)) {
      const std::byte* bytes = address_of(id);
      if (ModelFile* file = file_of(id)) {
        LINNET_TRY(file->read(file->offset_of(bytes), tensors_[id].bytes(), staging));
        bytes = std::exchange(staging, staging + footprint(tensors_[id]));
      }
      addresses[id] = reinterpret_cast<uintptr_t>(bytes);
    }
    return {};
  }

  // One thread's part of a layer. Its scratch is followed by room for a strip of weights.
  Status run_share(const Layer& layer, int share, int shares, std::vector<uintptr_t>& addresses,
                   std::byte* scratch) const {
    const Memory memory(addresses.data(), scratch);
    const int64_t step = strip_rows(layer);
    if (step == 0) {
      layer.run_share(memory, share, shares);
      return {};
    }
    const TensorId weights = layer.inputs[0];
    const ModelFile& file = *file_of(weights);
    const size_t row_bytes = row_bytes_of_weights(layer);
    std::byte* strip = scratch + round_up(layer.scratch_bytes, kBufferAlignment);
    const Range mine = share_of(layer.rows, share, shares, layer.row_multiple);
    for (int64_t row = mine.begin; row < mine.end; row += step) {
      const Range rows{row, std::min(row + step, mine.end)};
      const Range needed = layer.windows[0].needed_for(rows);
      LINNET_TRY(file.read(file.offset_of(address_of(weights)) + needed.begin * row_bytes,
                           needed.size() * row_bytes, strip));
      addresses[weights] = reinterpret_cast<uintptr_t>(strip) - needed.begin * row_bytes;
      layer.run(memory, rows);
    }
    return {};
  }

  // Runs the layers in order, each on as many threads as pay, and frees intermediate results.
  Status run_layers() {
    constexpr double kLeastNsPerShare = 20'000;
    size_t scratch_bytes = 0;
    size_t staging_bytes = 0;
    double most_ns = 0;
    std::vector<const Layer*> last_reader(tensors_.size());
    for (const Layer* layer : layers_) {
      scratch_bytes = std::max(
          scratch_bytes, round_up(layer->scratch_bytes, kBufferAlignment) + strip_bytes(*layer));
      staging_bytes = std::max(staging_bytes, staged_bytes(*layer));
      most_ns = std::max(most_ns, layer->ns);
      for (const TensorId id : layer->inputs) last_reader[root_of(id)] = layer;
    }
    const auto shares_for = [&](double ns) {
      return static_cast<int>(
          std::clamp<double>(ns / kLeastNsPerShare, 1, std::max(settings_.threads, 1)));
    };
    const Buffer scratch(scratch_bytes * shares_for(most_ns));
    const Buffer staging(staging_bytes);
    std::vector addresses(shares_for(most_ns), std::vector<uintptr_t>(tensors_.size()));
    std::vector<Status> outcomes(addresses.size());
    ThreadTeam team(shares_for(most_ns));
    for (const Layer* layer : layers_) {
      LINNET_TRY(bind_operands(*layer, staging.data(), addresses[0]));
      if (layer->checks_data) LINNET_TRY(layer->checked({addresses[0].data(), scratch.data()}));
      const int shares = shares_for(layer->ns);
      for (int share = 1; share < shares; ++share) {
        for (const TensorId id : layer->inputs) addresses[share][id] = addresses[0][id];
        for (const TensorId id : layer->outputs) addresses[share][id] = addresses[0][id];
      }
      team.run(shares, [&](int share) {
        outcomes[share] = without_exceptions([&] {
          return run_share(*layer, share, shares, addresses[share],
                           scratch.data() + share * scratch_bytes);
        });
      });
      for (const Status& outcome : outcomes) LINNET_TRY(outcome);
      for (const TensorId id : layer->inputs) {
        const TensorId root = root_of(id);
        if (is_result_[root] && !stays_[root] && last_reader[root] == layer) {
          tensors_[root].data = nullptr;
        }
      }
    }
    return {};
  }

  Network& network_;
  std::vector<Tensor>& tensors_;
  Layers all_layers_;
  std::vector<const Layer*> layers_;  // Those that have yet to run.
  std::vector<bool>& stays_;
  const Target& target_;
  const Settings& settings_;
  WeightStore* weights_;
  // Per tensor.
  Keys keys_;
  std::vector<bool> is_result_;
};

}  // namespace

Result<size_t> precompute(Network& network, const Target& target, const CompileContext& context) {
  drop_unread_layers(network);
  Layers constant_layers = take_constant_layers(network);
  std::vector<bool> stays = drop_unread_layers(network);
  size_t bytes = 0;
  if (!constant_layers.empty()) {
    LINNET_ASSIGN(bytes,
                  Precomputer(network, std::move(constant_layers), stays, target, context).run());
  }
  for (size_t id = 0; id < stays.size(); ++id) {
    Tensor& tensor = network.graph.tensors[id];
    if (!stays[id]) tensor.data = nullptr;
    if (tensor.is_constant()) LINNET_TRY(make_resident(tensor));
  }
  return bytes;
}

}  // namespace linnet::cpu
