// SPDX-License-Identifier: Apache-2.0

// Fused attention. Many queries take tiles of keys with a running softmax; a few take GEMVs.
#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/vector/activations.h"
#include "backends/cpu/vector/values.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

using Matrix = AttentionTask::Matrix;

constexpr int kTileVectors = kRegisters >= 32 ? 4 : 2;
constexpr int kGroupQueries = kTileVectors * kLanes;
constexpr int kMostGroups = kMostAttentionQueries / kGroupQueries;
// Up to this many queries would leave half the lanes empty, so they run one at a time.
constexpr int kFewQueries = kLanes / 2;
// The initial maximum. Minus infinity would give NaN when subtracted from itself.
constexpr float kLowest = -0x1.fffffep127F;

constexpr auto kMax = [](F32 a, F32 b) { return max(a, b); };

LINNET_INLINE int padded(int count) { return (count + kLanes - 1) / kLanes * kLanes; }
LINNET_INLINE F32 weight_of(F32 score, F32 top) {
  return exp2_of_negative((score - top) * kLog2OfE);
}

// The lanes from `count` on are undefined.
LINNET_INLINE F32 load_mask(AttentionMask mask, const void* row, int key, int count) {
  if (!mask.is_boolean) return load_partial(static_cast<const float*>(row) + key, count);
  const uint8_t* truths = static_cast<const uint8_t*>(row) + key;
  uint8_t copy[kVectorBytes];
  if (count < kLanes) {
    store(copy, load_partial_bytes(truths, count));
    truths = copy;
  }
  return widen_bytes(truths) != 0 ? F32{} : splat(mask.fill);
}

LINNET_INLINE F32 masked(AttentionMask mask, F32 scores, F32 values) {
  return mask.is_boolean ? (values != 0 ? values : scores) : scores + values;
}

void classify_tiles(AttentionMask mask, const void* row, int keys, uint8_t* states) {
  // A key whose mask is this far below another's has the weight 0, unless the scores differ by as
  // much, which is beyond what a float32 softmax resolves.
  constexpr float kMaskedOut = 1e8F;
  const auto values_at = [&](int key, F32 others) {
    const int count = lanes_for(keys - key);
    return lane_numbers() < count ? load_mask(mask, row, key, count) : others;
  };
  F32 tops = splat(-kInfinity);
  for (int key = 0; key < keys; key += kLanes) tops = max(values_at(key, tops), tops);
  const float threshold = reduce_lanes(tops, kMax)[0] - kMaskedOut;
  for (int first = 0; first < keys; first += kAttentionKeyTile) {
    I32 bits{};
    for (int key = first; key < min(first + kAttentionKeyTile, keys); key += kLanes) {
      bits |= ~(values_at(key, splat(-kInfinity)) < threshold) & int32_t{kTileHasWeight};
      bits |= (values_at(key, F32{}) != 0) & int32_t{kTileIsMasked};
    }
    *states++ = static_cast<uint8_t>(reduce_lanes(bits, [](I32 a, I32 b) { return a | b; })[0]);
  }
}

// ---- Many queries. Each lane holds a query, so keys and values are broadcast one element at a
// time, at any strides, and the softmax needs no reduction across lanes.

// c[row] = c[row] * factors + the sum over i of a[row][i] * b[i]. Without factors c starts from 0.
template <int kVectors>
struct BroadcastGemm {
  using Row = F32[kVectors];

  template <int kRows>
  [[gnu::noinline]] void run_tile(int first) const {
    F32 sums[kRows][kVectors] = {};
    if (factors != nullptr) {
      LINNET_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] =
            c[first + i / kVectors][i % kVectors] * factors[i % kVectors];
      }
    }
    const float* column = a + first * row_stride;
    for (const Row *row = b, *end = b + length; row != end; ++row, column += column_stride) {
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const F32 element = splat(column[r * row_stride]);
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = fma(element, (*row)[v], sums[r][v]);
      }
    }
    LINNET_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      c[first + i / kVectors][i % kVectors] = sums[i / kVectors][i % kVectors];
    }
  }

  LINNET_INLINE void run(int rows) const {
    constexpr int kMostRows = kVectors == kTileVectors ? 6 : 8;
    int row = 0;
    for (; rows - row >= kMostRows && (kMostRows == 8 || rows - row != 8); row += kMostRows) {
      run_tile<kMostRows>(row);
    }
    for (; rows - row >= 4; row += 4) run_tile<4>(row);
    for (; row < rows; ++row) run_tile<1>(row);
  }

  const float* a;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;
  int length;
  const Row* b;
  Row* c;
  const F32* factors;
};

// Transposes the rows of kLanes queries: calls store_lanes(i, lanes) with element i of each, for i
// below `length`. load_row(query, i, count) gives a row's elements from i on.
template <typename Load, typename Store>
LINNET_INLINE void for_each_transposed(int first_query, int queries, int length, Load load_row,
                                       Store store_lanes) {
  for (int i = 0; i < length; i += kLanes) {
    const int count = lanes_for(length - i);
    F32 block[kLanes];
    LINNET_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      block[lane] = load_row(min(first_query + lane, queries - 1), i, count);
    }
    transpose(block);
    for (int j = 0; j < count; ++j) store_lanes(i + j, block[j]);
  }
}

[[gnu::noinline]] F32 load_strided(const float* x, ptrdiff_t stride, int count) {
  F32 values{};
  for (int i = 0; i < count; ++i) values[i] = x[i * stride];
  return values;
}

[[gnu::noinline]] void store_strided(float* y, ptrdiff_t stride, F32 values, int count) {
  for (int i = 0; i < count; ++i) y[i * stride] = values[i];
}

LINNET_INLINE F32 load_query(const AttentionTask& task, int query, int first, int count) {
  const float* q = task.q[query] + first * task.q_stride;
  return (task.q_stride == 1 ? load_partial(q, count) : load_strided(q, task.q_stride, count)) *
         task.scale;
}

LINNET_INLINE void store_result(const AttentionTask& task, int query, int first, F32 values) {
  const int count = lanes_for(task.v.depth - first);
  float* y = task.y[query] + first * task.y_stride;
  task.y_stride == 1 ? store_partial(y, values, count)
                     : store_strided(y, task.y_stride, values, count);
}

// The queries of one register tile. `queries` and `results` are transposed, with `vectors` vectors
// in a row, as BroadcastGemm takes them.
struct QueryGroup {
  int first_query;
  int vectors;
  F32* queries;
  F32* results;
  // The running softmax: the largest score so far, and the sum of the weights relative to it.
  F32 tops[kTileVectors];
  F32 sums[kTileVectors];
};

[[gnu::noinline]] void gather_queries(const AttentionTask& task, const QueryGroup& group) {
  for (int v = 0; v < group.vectors; ++v) {
    for_each_transposed(
        group.first_query + v * kLanes, task.queries, task.k.depth,
        [&](int query, int i, int count) { return load_query(task, query, i, count); },
        [rows = group.queries + v, vectors = group.vectors](int i, F32 lanes) {
          rows[i * vectors] = lanes;
        });
  }
}

[[gnu::noinline]] void apply_masks(const AttentionTask& task, const QueryGroup& group,
                                   int first_key, int keys, F32* rows) {
  const int vectors = group.vectors;
  for (int m = 0; m < task.mask_count; ++m) {
    const AttentionMask mask = task.masks[m];
    for (int v = 0; v < vectors; ++v) {
      for_each_transposed(
          group.first_query + v * kLanes, task.queries, keys,
          [&](int query, int i, int count) {
            return load_mask(mask, task.mask_rows[m][query], first_key + i, count);
          },
          [&](int i, F32 lanes) {
            rows[i * vectors + v] = masked(mask, rows[i * vectors + v], lanes);
          });
    }
  }
}

[[gnu::noinline]] void scatter_results(const AttentionTask& task, const QueryGroup& group) {
  for (int v = 0; v < group.vectors; ++v) {
    const F32 factor = 1 / group.sums[v];
    const int query = group.first_query + v * kLanes;
    for (int first = 0; first < task.v.depth; first += kLanes) {
      F32 block[kLanes];
      LINNET_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        block[i] = group.results[min(first + i, task.v.depth - 1) * group.vectors + v] * factor;
      }
      transpose(block);
      for (int lane = 0; lane < lanes_for(task.queries - query); ++lane) {
        store_result(task, query + lane, first, block[lane]);
      }
    }
  }
}

// One head's keys are too far apart in a wide tensor for hardware prefetchers to follow.
LINNET_INLINE void prefetch_key(const Matrix& matrix, int key) {
  constexpr int kFloatsPerLine = 16;
  for (int i = 0; matrix.depth_stride == 1 && i < matrix.depth; i += kFloatsPerLine) {
    __builtin_prefetch(matrix.first + key * matrix.key_stride + i, 0, 2);
  }
}

struct KeyTile {
  int first;
  int keys;
  bool is_first;
  // The part of the next tile that this group prefetches.
  int ahead;
  int ahead_end;
};

// Updates the running softmax: turns a tile's scores into weights, and gives in `decays` the
// factors that rescale the earlier results to the new maxima.
template <int kVectors>
LINNET_INLINE void weigh_tile(const AttentionTask& task, QueryGroup& group, const KeyTile& tile,
                              F32 (*scores)[kVectors], F32 (&decays)[kVectors]) {
  // Enough independent vectors to hide the latencies.
  constexpr int kKeys = kVectors <= 2 ? 2 : 1;
  constexpr int kCount = kKeys * kVectors;
  F32 top[kCount];
  F32 sum[kVectors] = {};
  LINNET_UNROLL
  for (int i = 0; i < kCount; ++i) {
    top[i] = group.tops[i % kVectors];
    if (tile.keys % kKeys != 0) scores[tile.keys][i % kVectors] = splat(-kInfinity);
  }
  for (int key = 0; key < tile.keys; key += kKeys) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) top[i] = max(scores[key + i / kVectors][i % kVectors], top[i]);
  }
  LINNET_UNROLL
  for (int i = kVectors; i < kCount; ++i) top[i % kVectors] = max(top[i], top[i % kVectors]);
  for (int key = 0, ahead = tile.ahead; key < tile.keys; key += kKeys) {
    if (ahead < tile.ahead_end) {
      prefetch_key(task.k, ahead);
      prefetch_key(task.v, ahead++);
    }
    F32 weights[kCount];
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i)
      weights[i] = (scores[key + i / kVectors][i % kVectors] - top[i % kVectors]) * kLog2OfE;
    exp2_of_negative(weights);
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i)
      sum[i % kVectors] += scores[key + i / kVectors][i % kVectors] = weights[i];
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    decays[v] = weight_of(group.tops[v], top[v]);
    group.sums[v] = fma(group.sums[v], decays[v], sum[v]);
    group.tops[v] = top[v];
  }
}

// One group against one tile of keys: the scores' GEMM, masks, softmax, and the values' GEMM.
template <int kVectors>
void attend_to_tile(const AttentionTask& task, QueryGroup& group, const KeyTile& tile) {
  if constexpr (kVectors > 1) {
    if (group.vectors < kVectors) return attend_to_tile<kVectors - 1>(task, group, tile);
  }
  using TileGemm = BroadcastGemm<kVectors>;
  using Row = typename TileGemm::Row;
  auto* scores = reinterpret_cast<Row*>(task.scratch);
  const Matrix& k = task.k;
  const Matrix& v = task.v;
  TileGemm{k.first + tile.first * k.key_stride,   k.key_stride, k.depth_stride, k.depth,
           reinterpret_cast<Row*>(group.queries), scores,       nullptr}
      .run(tile.keys);
  if ((task.tile_states[tile.first / kAttentionKeyTile] & kTileIsMasked) != 0) {
    apply_masks(task, group, tile.first, tile.keys, *scores);
  }
  F32 decays[kVectors];
  weigh_tile(task, group, tile, scores, decays);
  TileGemm{v.first + tile.first * v.key_stride,
           v.depth_stride,
           v.key_stride,
           tile.keys,
           scores,
           reinterpret_cast<Row*>(group.results),
           tile.is_first ? nullptr : decays}
      .run(v.depth);
}

// Each tile of keys and values serves all groups while it is in the cache.
void attend_together(const AttentionTask& task) {
  QueryGroup groups[kMostGroups];
  const int count = (task.queries + kGroupQueries - 1) / kGroupQueries;
  F32* memory = reinterpret_cast<F32*>(task.scratch) + kAttentionKeyTile * kTileVectors;
  for (int i = 0; i < count; ++i) {
    const int vectors = min(padded(task.queries) / kLanes - i * kTileVectors, kTileVectors);
    groups[i] = {i * kGroupQueries, vectors, memory, memory + task.k.depth * vectors, {}, {}};
    for (F32& top : groups[i].tops) top = splat(kLowest);
    memory += (task.k.depth + task.v.depth) * vectors;
    gather_queries(task, groups[i]);
  }
  bool is_first = true;
  for (int first = 0; first < task.keys; first += kAttentionKeyTile) {
    if ((task.tile_states[first / kAttentionKeyTile] & kTileHasWeight) == 0) continue;
    const int keys = min(kAttentionKeyTile, task.keys - first);
    const int next_keys = min(kAttentionKeyTile, task.keys - first - keys);
    for (int i = 0; i < count; ++i) {
      attend_to_tile<kTileVectors>(task, groups[i],
                                   {first, keys, is_first, first + keys + next_keys * i / count,
                                    first + keys + next_keys * (i + 1) / count});
    }
    is_first = false;
  }
  for (int i = 0; i < count; ++i) scatter_results(task, groups[i]);
}

// ---- Few queries, as in decoding. The GEMVs vectorise along the matrix's contiguous axis.

// y[j] += the sum over i of x[i] * m[j * stride + i]. Both x and y are padded to whole vectors.
[[gnu::noinline]] void add_dot_products(const float* x, int length, const float* m,
                                        ptrdiff_t stride, int count, float* y) {
  for (int first = 0; first < count; first += kLanes) {
    F32 sums[kLanes] = {};
    const int last = min(count - first, kLanes) - 1;
    const auto add = [&](int i, auto load_vector) __attribute__((always_inline)) {
      const F32 factors = load_vector(x + i);
      const float* row = m + first * stride + i;
      LINNET_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        sums[lane] = fma(factors, load_vector(row), sums[lane]);
        row += lane < last ? stride : 0;
      }
    };
    int i = 0;
    for (; i + kLanes <= length; i += kLanes) add(i, [](const float* p) { return load<F32>(p); });
    if (i < length) add(i, [&](const float* p) { return load_partial(p, length - i); });
    store(y + first, load<F32>(y + first) + sum_each(sums));
  }
}

// y[j] += the sum over i of x[i] * m[i * stride + j].
[[gnu::noinline]] void add_scaled_rows(const float* x, int length, const float* m, ptrdiff_t stride,
                                       int count, float* y) {
  int j = 0;
  for (; j + 4 * kLanes <= count; j += 4 * kLanes) {
    F32 sums[4] = {};
    for (int i = 0; i < length; ++i) {
      LINNET_UNROLL
      for (int v = 0; v < 4; ++v) {
        sums[v] = fma(splat(x[i]), load<F32>(m + i * stride + j + v * kLanes), sums[v]);
      }
    }
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) store(y + j + v * kLanes, load<F32>(y + j + v * kLanes) + sums[v]);
  }
  for (; j < count; j += kLanes) {
    F32 sum{};
    for (int i = 0; i < length; ++i) {
      sum = fma(splat(x[i]), load_partial(m + i * stride + j, lanes_for(count - j)), sum);
    }
    store(y + j, load<F32>(y + j) + sum);
  }
}

// y[j] += the sum over i of x[i] * m[i * x_stride + j * y_stride], where one of the strides is 1.
LINNET_INLINE void add_gemv(const float* x, int length, ptrdiff_t x_stride, const float* m,
                            float* y, int count, ptrdiff_t y_stride) {
  x_stride == 1 ? add_dot_products(x, length, m, y_stride, count, y)
                : add_scaled_rows(x, length, m, x_stride, count, y);
}

// Calls visit(first key, count) for each run of tiles that have kTileHasWeight, in pieces that stay
// in the cache.
template <typename Visit>
LINNET_INLINE void for_each_run(const AttentionTask& task, Visit visit) {
  constexpr int kLongest = 2 * kAttentionKeyTile;
  const auto has_weight = [&](int key) {
    return key < task.keys && (task.tile_states[key / kAttentionKeyTile] & kTileHasWeight) != 0;
  };
  for (int first = 0, end = 0; first < task.keys; first = max(end, first + kAttentionKeyTile)) {
    for (end = first; end - first < kLongest && has_weight(end);) end += kAttentionKeyTile;
    if (end > first) visit(first, min(end, task.keys) - first);
  }
}

// Turns a query's scores into weights, and returns their sum.
float weigh(const AttentionTask& task, int query, float* scores) {
  F32 top = splat(kLowest);
  for_each_run(task, [&](int first, int keys) {
    for (int key = first; key < first + keys; key += kLanes) {
      const int count = lanes_for(task.keys - key);
      F32 values = load<F32>(scores + key);
      for (int m = 0; m < task.mask_count; ++m) {
        const AttentionMask mask = task.masks[m];
        values = masked(mask, values, load_mask(mask, task.mask_rows[m][query], key, count));
      }
      values = lane_numbers() < count ? values : splat(-kInfinity);
      store(scores + key, values);
      top = max(values, top);
    }
  });
  top = reduce_lanes(top, kMax);
  F32 sum{};
  for_each_run(task, [&](int first, int keys) {
    for (int key = first; key < first + keys; key += kLanes) {
      const F32 weights = weight_of(load<F32>(scores + key), top);
      store(scores + key, weights);
      sum += weights;
    }
  });
  return reduce_lanes(sum, kAdd)[0];
}

// For up to kFewQueries: all scores first, then each query's softmax, then the weighted values.
void attend_singly(const AttentionTask& task) {
  const Matrix& k = task.k;
  const Matrix& v = task.v;
  const ptrdiff_t pitch = padded(k.depth) + padded(v.depth) + ptrdiff_t{padded(task.keys)};
  const auto query_of = [&](int query) { return task.scratch + query * pitch; };
  const auto result_of = [&](int query) { return query_of(query) + padded(k.depth); };
  const auto scores_of = [&](int query) { return result_of(query) + padded(v.depth); };
  const auto clear = [](float* x, int count) {
    for (int i = 0; i < count; i += kLanes) store(x + i, F32{});
  };
  for (int query = 0; query < task.queries; ++query) {
    for (int i = 0; i < k.depth; i += kLanes) {
      store(query_of(query) + i, load_query(task, query, i, lanes_for(k.depth - i)));
    }
    clear(result_of(query), v.depth);
  }
  for_each_run(task, [&](int first, int keys) {
    for (int query = 0; query < task.queries; ++query) {
      clear(scores_of(query) + first, keys);
      add_gemv(query_of(query), k.depth, k.depth_stride, k.first + first * k.key_stride,
               scores_of(query) + first, keys, k.key_stride);
    }
  });
  float sums[kFewQueries];
  for (int query = 0; query < task.queries; ++query)
    sums[query] = weigh(task, query, scores_of(query));
  for_each_run(task, [&](int first, int keys) {
    for (int query = 0; query < task.queries; ++query) {
      add_gemv(scores_of(query) + first, keys, v.key_stride, v.first + first * v.key_stride,
               result_of(query), v.depth, v.depth_stride);
    }
  });
  for (int query = 0; query < task.queries; ++query) {
    for (int i = 0; i < v.depth; i += kLanes) {
      store_result(task, query, i, load<F32>(result_of(query) + i) / sums[query]);
    }
  }
}

void attend(const AttentionTask& task) {
  const auto has_adjacent_axis = [](const Matrix& m) {
    return m.key_stride == 1 || m.depth_stride == 1;
  };
  if (task.queries <= kFewQueries && has_adjacent_axis(task.k) && has_adjacent_axis(task.v)) {
    return attend_singly(task);
  }
  attend_together(task);
}

size_t scratch_bytes(int keys, int key_depth, int value_depth) {
  const size_t depths = size_t{2} * kLanes + key_depth + value_depth;
  return sizeof(float) *
         max(depths * kMostAttentionQueries + size_t{kAttentionKeyTile} * kGroupQueries,
             (depths + keys + kLanes) * kFewQueries);
}

}  // namespace

extern constinit const AttentionKernels attention_kernels = {scratch_bytes, attend, classify_tiles};

}  // namespace linnet::cpu::LINNET_ISA
