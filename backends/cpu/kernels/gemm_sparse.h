// SPDX-License-Identifier: Apache-2.0

#pragma once

// A GEMM that skips the zeros of its left-hand rows, of which a ReLU leaves half or more. Each row
// walks the set bits of a mask, and adds that row of weights to up to twelve vectors of sums. It
// reads the same panels in the same order as the dense tiles, so both give the same results.

#include "backends/cpu/kernels/compression.h"
#include "backends/cpu/kernels/gemm_panel.h"

namespace linnet::cpu::LINNET_ISA {

#if LINNET_VECTOR_BYTES == 64
constexpr bool kSkipsZeros = true;
LINNET_INLINE uint64_t zero_lanes(I32 words) {
  return _mm512_testn_epi32_mask(raw(words), raw(words));
}
#elif defined(__AVX2__) && !defined(__AVX512VL__)
constexpr bool kSkipsZeros = true;
LINNET_INLINE uint64_t zero_lanes(I32 words) {
  return _mm256_movemask_ps(reinterpret<F32>(words == 0));
}
#else
constexpr bool kSkipsZeros = false;
LINNET_INLINE uint64_t zero_lanes(I32 /*words*/) { return 0; }
#endif

// The weights under one mask fill about three quarters of the first-level cache.
constexpr int kMaskWords = 64;
constexpr int kMostSparsePanels = kVectorBytes == 64 ? 2 : 6;
constexpr int kMostSparseRows = 72;
constexpr ptrdiff_t kPanelRowBytes = ptrdiff_t{kPanelVectors} * kVectorBytes;

// Bit i says whether the i-th of up to kMaskWords words is not zero.
LINNET_INLINE uint64_t nonzero_mask(const std::byte* words, int count) {
  uint64_t zeros = 0;
  if (count == kMaskWords) {
    LINNET_UNROLL
    for (int i = 0; i < kMaskWords; i += kLanes) zeros |= zero_lanes(load<I32>(words + 4 * i)) << i;
    return ~zeros;
  }
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) zeros |= zero_lanes(load<I32>(words + 4 * i)) << i;
  if (i < count) zeros |= zero_lanes(reinterpret<I32>(load_partial(words + 4 * i, count - i))) << i;
  return ~zeros & ((uint64_t{1} << count) - 1);
}

// The fraction of words that are not zero, in a few of the rows.
LINNET_INLINE float sample_density(const GemmRows& rows, int words_per_segment) {
  constexpr int kSamples = 3;
  int nonzero = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    const int row = rows.count * (2 * sample + 1) / (2 * kSamples);
    const std::byte* words = rows.first + row * rows.stride +
                             (rows.x + row) / rows.width * rows.line_skip +
                             rows.segment_offsets[rows.segments / 2];
    for (int i = 0; i < words_per_segment; i += kMaskWords) {
      nonzero +=
          __builtin_popcountll(nonzero_mask(words + 4 * i, min(words_per_segment - i, kMaskWords)));
    }
  }
  return static_cast<float>(nonzero) / static_cast<float>(kSamples * words_per_segment);
}

// Up to kMaskWords words of each row, and the weights that they multiply.
struct SparseBlock {
  const std::byte* const* rows;
  int row_count;
  ptrdiff_t offset;
  int words;
  const std::byte* weights;
  ptrdiff_t panel_stride;
  // Where each row's sums start: at the biases, or at its sums so far.
  const std::byte* starts;
  ptrdiff_t start_stride;
  // What to prefetch into L2 meanwhile: for each row, `prefetch_bytes` of each panel.
  const std::byte* prefetch;
  ptrdiff_t prefetch_panel_stride;
  ptrdiff_t prefetch_bytes;
};

template <typename V>
using SparseSums = V[kMostSparsePanels][kPanelVectors];

// The inner loop: for each row, adds the products of its nonzero words with kPanels panels.
template <typename V, int kPanels>
[[gnu::noinline]] void add_sparse_block(const SparseBlock& __restrict block,
                                        SparseSums<V>* __restrict all_sums) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const std::byte* panels[kPanels];
  LINNET_UNROLL
  for (int p = 0; p < kPanels; ++p) panels[p] = in_register(block.weights + p * block.panel_stride);
  const std::byte* prefetch = block.prefetch;
  uint64_t next_mask = nonzero_mask(block.rows[0] + block.offset, block.words);
  for (int row = 0; row < block.row_count; ++row) {
    const std::byte* words = block.rows[row] + block.offset;
    uint64_t mask = next_mask;
    // Computed a row ahead, so that the exit branch of the loop below resolves early.
    next_mask =
        nonzero_mask(block.rows[min(row + 1, block.row_count - 1)] + block.offset, block.words);
    for (const std::byte* end = prefetch + block.prefetch_bytes; prefetch < end; prefetch += 64) {
      LINNET_UNROLL
      for (int p = 0; p < kPanels; ++p)
        __builtin_prefetch(prefetch + p * block.prefetch_panel_stride, 0, 2);
    }
    V sums[kVectors];
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      sums[v] = load<V>(block.starts + row * block.start_stride + v * kVectorBytes);
    for (; mask != 0; mask &= mask - 1) {
      const ptrdiff_t word = static_cast<unsigned>(__builtin_ctzll(mask));
      const V a = splat(load<decltype(+V{}[0])>(words + 4 * word));
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const V w = load<V>(panels[v / kPanelVectors] + word * kPanelRowBytes +
                            v % kPanelVectors * kVectorBytes);
        if constexpr (std::is_same_v<V, F32>) {
          sums[v] = fma(a, w, sums[v]);
        } else {
          sums[v] = dot(sums[v], a, w);
        }
      }
    }
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      all_sums[row][v / kPanelVectors][v % kPanelVectors] = sums[v];
  }
}

template <typename V, int kPanels = kMostSparsePanels>
LINNET_INLINE void add_sparse_block_of(int panels, const SparseBlock& block, SparseSums<V>* sums) {
  if (panels == kPanels) return add_sparse_block<V, kPanels>(block, sums);
  if constexpr (kPanels > 2) add_sparse_block_of<V, kPanels - 1>(panels, block, sums);
}

// The sums of some rows with neighbouring panels, the first of which is `packed`.
template <typename V, int kCompression>
void sum_sparse_rows(const GemmTask& task, const std::byte* const* rows, int row_count,
                     const std::byte* packed, ptrdiff_t panel_bytes, int panels,
                     SparseSums<V>* sums) {
  SparseSums<V> biases;
  for (int p = 0; p < panels; ++p)
    __builtin_memcpy(biases[p], packed + p * panel_bytes, kPanelRowBytes);
  [[maybe_unused]] V expanded[kCompression > 1 ? kMostSparsePanels : 1][kMaskWords + 1]
                             [kPanelVectors];
  SparseBlock block{.rows = rows,
                    .row_count = row_count,
                    .panel_stride = kCompression > 1 ? ptrdiff_t{sizeof expanded[0]} : panel_bytes,
                    .starts = reinterpret_cast<const std::byte*>(biases),
                    .prefetch_panel_stride = panel_bytes};
  const std::byte* stored = packed + kHeaderRows * kPanelRowBytes;
  const int blocks = (task.words_per_segment + kMaskWords - 1) / kMaskWords;
  const int block_words = ((task.words_per_segment - 1) / blocks / kLanes + 1) * kLanes;
  const ptrdiff_t block_bytes = block_words / kCompression * kPanelRowBytes;
  if (task.prefetches) block.prefetch_bytes = ((block_bytes - 1) / row_count / 64 + 1) * 64;
  for (int segment = 0; segment < task.a.segments; ++segment) {
    for (int word = 0; word < task.words_per_segment; word += block_words) {
      block.offset = task.a.segment_offsets[segment] + 4 * ptrdiff_t{word};
      block.words = min(task.words_per_segment - word, block_words);
      block.weights = stored;
      if constexpr (kCompression > 1) {
        for (int p = 0; p < panels; ++p) {
          expand_rows<V, kCompression>(stored + p * panel_bytes, block.words / kCompression,
                                       kPanelRowBytes, reinterpret_cast<std::byte*>(expanded[p]));
        }
        block.weights = reinterpret_cast<const std::byte*>(expanded);
      }
      stored += block.words / kCompression * kPanelRowBytes;
      block.prefetch = stored == packed + panel_bytes ? packed + panels * panel_bytes : stored;
      add_sparse_block_of<V>(panels, block, sums);
      block.starts = reinterpret_cast<const std::byte*>(sums);
      block.start_stride = sizeof *sums;
    }
  }
}

// Whether skipping zeros beats the dense tiles. Costs are Zen 3 cycles per word of a row.
template <typename V>
LINNET_INLINE bool has_enough_zeros(const GemmTask& task, int panels) {
  const auto vectors = static_cast<float>(panels * kPanelVectors);
  const float dense = vectors * (kIsInteger<V> ? 0.72F : 0.55F);
  const float per_nonzero =
      kIsInteger<V> ? 0.7F * vectors + 0.5F : max(0.55F * vectors + 0.5F, 4.F);
  const float overhead =
      (34 + 3 * vectors) / static_cast<float>(min(task.words_per_segment, kMaskWords));
  return overhead < 0.7F * dense &&
         overhead + per_nonzero * sample_density(task.a, task.words_per_segment) < dense;
}

// Zero times a weight that is not finite is NaN, and must not be skipped.
LINNET_INLINE bool has_finite_weights(const GemmTask& task, ptrdiff_t panel_bytes, int panels) {
  I32 is_finite = splat(-1);
  for (int v = 0; v < panels * kPanelVectors; ++v) {
    is_finite &= load<F32>(task.panels + v / kPanelVectors * panel_bytes + kPanelRowBytes +
                           v % kPanelVectors * kVectorBytes) == 0;
  }
  return all_of(is_finite);
}

template <typename V, int kRows>
LINNET_INLINE void store_sparse_rows(const GemmTask& task, Panel panel, const SparseSums<V>* sums,
                                     int panel_index, int row_count) {
  for (; row_count >= kRows; row_count -= kRows, sums += kRows, panel.row += kRows) {
    V tile[kRows][kPanelVectors];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kPanelVectors; ++i)
      tile[i / kPanelVectors][i % kPanelVectors] =
          sums[i / kPanelVectors][panel_index][i % kPanelVectors];
    store_tile(tile, task, panel);
  }
  if constexpr (kRows > 1) store_sparse_rows<V, 1>(task, panel, sums, panel_index, row_count);
}

// The sparse GEMM, over whole panels. Returns how many columns it has done: none, unless the
// rows have enough zeros and the weights are finite.
template <typename V, int kCompression>
[[gnu::noinline]] ptrdiff_t run_sparse_rows(const GemmTask& __restrict task,
                                            ptrdiff_t panel_bytes) {
  const int whole_panels = task.columns / kPanelColumns;
  // A group needs two panels. Where it can have no more, an odd one is left to the dense tiles.
  const int all_panels = whole_panels - (kMostSparsePanels == 2 ? whole_panels % 2 : 0);
  const int groups = (all_panels + kMostSparsePanels - 1) / kMostSparsePanels;
  if (!has_enough_zeros<V>(task, all_panels / groups)) return 0;
  if (!kIsInteger<V> && !has_finite_weights(task, panel_bytes, all_panels)) return 0;
  const int most_rows = (task.a.count - 1) / ((task.a.count - 1) / kMostSparseRows + 1) + 1;
  SparseSums<V> sums[kMostSparseRows];
  const std::byte* rows[kMostSparseRows][1];
  for (int group = 0; group < groups; ++group) {
    const int first = all_panels * group / groups;
    const int panels = all_panels * (group + 1) / groups - first;
    const std::byte* packed = task.panels + first * panel_bytes;
    RowCursor cursor(task.a);
    for (int row = 0; row < task.a.count; row += most_rows) {
      const int count = min(task.a.count - row, most_rows);
      for (int i = 0; i < count; ++i) cursor.take(task.a, rows[i]);
      sum_sparse_rows<V, kCompression>(task, rows[0], count, packed, panel_bytes, panels, sums);
      for (int p = 0; p < panels; ++p) {
        const Panel panel{packed + p * panel_bytes, (first + p) * kPanelColumns, kPanelColumns,
                          cursor, row};
        store_sparse_rows<V, 4>(task, panel, sums, p, count);
        if (task.late != nullptr) run_late_epilogue_of(task, panel, row, row + count);
      }
    }
  }
  return ptrdiff_t{all_panels} * kPanelColumns;
}

}  // namespace linnet::cpu::LINNET_ISA
