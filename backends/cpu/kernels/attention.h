// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

constexpr int kAttentionKeyTile = 64;
constexpr int kMostAttentionQueries = 64;

// Either floats that are added to the scores, or bools: a false one replaces its score by `fill`.
struct AttentionMask {
  bool is_boolean = false;
  float fill = 0;
};

// What a mask does to a tile of keys. For several queries, their bits are combined.
enum TileState : uint8_t {
  kTileHasWeight = 1,  // If clear, all softmax weights are zero, and the tile is skipped.
  kTileIsMasked = 2,   // If clear, the mask changes no score.
};

// y = softmax(scale * q k^T, masked) v, for a few queries that share their keys and values. All
// strides are in elements.
struct AttentionTask {
  struct Matrix {
    const float* first;
    ptrdiff_t key_stride;
    ptrdiff_t depth_stride;
    int depth;
  };

  int queries;
  int keys;
  float scale;
  Matrix k;
  Matrix v;
  // Per query.
  const float* q[kMostAttentionQueries];
  float* y[kMostAttentionQueries];
  ptrdiff_t q_stride;
  ptrdiff_t y_stride;
  // The masks are applied in order. A mask's row has one element for each key.
  int mask_count;
  AttentionMask masks[2];
  const void* mask_rows[2][kMostAttentionQueries];
  // A TileState for each tile of keys.
  const uint8_t* tile_states;
  float* scratch;
};

struct AttentionKernels {
  size_t (*scratch_bytes)(int keys, int key_depth, int value_depth);
  void (*attend)(const AttentionTask& task);
  // Writes a TileState for each tile of a mask's row.
  void (*classify_tiles)(AttentionMask mask, const void* row, int keys, uint8_t* states);
};

}  // namespace linnet::cpu
