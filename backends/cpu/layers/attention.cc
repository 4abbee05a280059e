// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/attention.h"

#include <numeric>

#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

int64_t count_tiles(int keys) { return divide_up(int64_t{keys}, kAttentionKeyTile); }
size_t element_bytes(AttentionMask mask) { return mask.is_boolean ? 1 : sizeof(float); }

// Gives the TileStates of each row of a mask. All the layers of a model usually share them.
class ClassifyTilesLayer final : public Layer {
 public:
  ClassifyTilesLayer(Builder& builder, TensorId mask, AttentionMask kind, int keys)
      : kernels_(builder.kernels().attention), kind_(kind), keys_(keys) {
    name = "classify mask";
    inputs = {mask};
    rows = builder.tensor(mask).shape.elements() / keys;
    outputs = {builder.temporary_bytes(rows * count_tiles(keys))};
    ns = static_cast<double>(rows * keys) / 8;
    recipe = recipe_of(name, kind.is_boolean, kind.fill, keys);
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      kernels_.classify_tiles(kind_,
                              memory.at<std::byte>(inputs[0], row * keys_ * element_bytes(kind_)),
                              keys_, memory.at<uint8_t>(outputs[0], row * count_tiles(keys_)));
    }
  }

 private:
  const AttentionKernels& kernels_;
  AttentionMask kind_;
  int keys_;
};

// The tensor of the mask's TileStates, or kNoTensor unless there is exactly one mask, whose rows
// are whole rows of its tensor. With two masks, neither alone tells which keys are masked out.
TensorId tile_states_for(Builder& builder, const Attention& attention) {
  if (attention.masks.size() != 1) return kNoTensor;
  const auto& [starts, kind] = attention.masks[0];
  const int keys = attention.keys;
  if (starts.offset % keys != 0 || builder.tensor(starts.source).shape.elements() % keys != 0 ||
      std::ranges::any_of(starts.axes, [&](auto axis) { return axis.stride % keys != 0; })) {
    return kNoTensor;
  }
  TensorId& states = builder.derived(recipe_of("tile states", starts.source, kind.fill, keys));
  if (states == kNoTensor) {
    auto layer = std::make_unique<ClassifyTilesLayer>(builder, starts.source, kind, keys);
    states = layer->outputs[0];
    builder.add(std::move(layer));
  }
  return states;
}

// A row of this layer is a tile of queries that have the same keys and values.
class AttentionLayer final : public Layer {
 public:
  AttentionLayer(const Builder& builder, const Attention& attention, TensorId tile_states)
      : kernels_(builder.kernels().attention),
        attention_(attention),
        tile_states_(tile_states),
        group_(std::gcd(attention.k.starts.repeats(), attention.v.starts.repeats())),
        tiles_per_group_(divide_up(group_, kMostAttentionQueries)),
        states_offset_(
            kernels_.scratch_bytes(attention.keys, attention.k.depth, attention.v.depth)) {
    name = "attention";
    inputs = {attention.q.starts.source, attention.k.starts.source, attention.v.starts.source};
    for (const Attention::Mask& mask : attention.masks) inputs.push_back(mask.starts.source);
    if (tile_states != kNoTensor) inputs.push_back(tile_states);
    outputs = {attention.y.starts.source};
    rows = attention.queries / group_ * tiles_per_group_;
    ns = static_cast<double>(attention.queries) * attention.keys *
         (attention.k.depth + attention.v.depth + 16.0) / (3.0 * builder.kernels().lanes);
    scratch_bytes = states_offset_ + count_tiles(attention.keys);
  }

  void run(const Memory& memory, Range range) const override {
    const Attention& a = attention_;
    auto* states = reinterpret_cast<uint8_t*>(memory.scratch() + states_offset_);
    AttentionTask task;
    task.keys = a.keys;
    task.scale = a.scale;
    task.q_stride = a.q.stride;
    task.y_stride = a.y.stride;
    task.mask_count = static_cast<int>(a.masks.size());
    task.tile_states = states;
    task.scratch = reinterpret_cast<float*>(memory.scratch());
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t within = row % tiles_per_group_ * kMostAttentionQueries;
      const int64_t first = row / tiles_per_group_ * group_ + within;
      task.queries = static_cast<int>(std::min<int64_t>(kMostAttentionQueries, group_ - within));
      task.k = matrix_at(memory, a.k, first);
      task.v = matrix_at(memory, a.v, first);
      int64_t storage[kMostAttentionQueries];
      const std::span<int64_t> offsets(storage, task.queries);
      const auto find_rows = [&](const StridedView& starts, size_t bytes, auto* pointers) {
        starts.find_offsets(first, offsets);
        for (const int64_t offset : offsets) {
          void* address = memory.at<std::byte>(starts.source, offset * bytes);
          *pointers++ = static_cast<std::decay_t<decltype(*pointers)>>(address);
        }
      };
      find_rows(a.q.starts, sizeof(float), task.q);
      find_rows(a.y.starts, sizeof(float), task.y);
      for (size_t i = 0; i < a.masks.size(); ++i) {
        task.masks[i] = a.masks[i].kind;
        find_rows(a.masks[i].starts, element_bytes(a.masks[i].kind), task.mask_rows[i]);
      }
      // `offsets` still holds those of the last mask's rows.
      combine_states(memory, offsets, states);
      kernels_.attend(task);
    }
  }

 private:
  static AttentionTask::Matrix matrix_at(const Memory& memory, const Attention::Matrices& matrices,
                                         int64_t query) {
    int64_t offset = 0;
    matrices.starts.find_offsets(query, {&offset, 1});
    return {memory.at<float>(matrices.starts.source, offset), matrices.key_stride,
            matrices.depth_stride, matrices.depth};
  }

  void combine_states(const Memory& memory, std::span<const int64_t> mask_offsets,
                      uint8_t* __restrict states) const {
    const int64_t tiles = count_tiles(attention_.keys);
    if (tile_states_ == kNoTensor) {
      std::fill_n(states, tiles, kTileHasWeight | (attention_.masks.empty() ? 0 : kTileIsMasked));
      return;
    }
    std::fill_n(states, tiles, 0);
    for (const int64_t offset : mask_offsets) {
      const uint8_t* own = memory.at<uint8_t>(tile_states_, offset / attention_.keys * tiles);
      for (int64_t i = 0; i < tiles; ++i) states[i] |= own[i];
    }
  }

  const AttentionKernels& kernels_;
  Attention attention_;
  TensorId tile_states_;
  int64_t group_;
  int64_t tiles_per_group_;
  size_t states_offset_;
};

}  // namespace

void add_attention(Builder& builder, const Attention& attention) {
  const TensorId tile_states = tile_states_for(builder, attention);
  builder.add(std::make_unique<AttentionLayer>(builder, attention, tile_states));
}

}  // namespace linnet::cpu
