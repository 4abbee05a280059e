// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/gemm.h"

#include "backends/cpu/kernels/gemm_row.h"
#include "backends/cpu/kernels/gemm_sparse.h"
#include "backends/cpu/kernels/gemm_summaries.h"

#ifdef __AVX2__
#include "backends/cpu/kernels/gemm_folded.h"
#endif
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
#include "backends/cpu/kernels/gemm_float16.h"
#endif

namespace linnet::cpu::LINNET_BASE_ISA {
void multiply_pruned(const GemmTask& task);
}

namespace linnet::cpu::LINNET_ISA {
namespace {

template <typename V, int kRows, int kVectors, int kCompression = 1, bool kPrefetches = false>
LINNET_INLINE void sum_tile(V (&sums)[kRows][kVectors], const GemmTask& __restrict task,
                            Panel& panel) {
  LINNET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = load<V>(panel.packed + v * kVectorBytes);
  }
  if constexpr (kIsInteger<V>) {
    if (task.row_terms != nullptr) {
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] += task.row_terms[panel.row + r];
      }
    }
  }
  const std::byte* rows[kRows];
  panel.cursor.take(task.a, rows);
  const std::byte* weights = panel.packed + kHeaderRows * kVectors * kVectorBytes;
  if constexpr (kRows == 1 && (kCompression > 1 || kBroadcastsAreFree || kPairsWords<V>)) {
    accumulate_row<kCompression, kPrefetches>(sums[0], task, rows[0], weights);
  } else if constexpr (kCompression > 1) {
    accumulate<false, kCompression>(sums, task, rows, weights, panel.prefetch, 0);
  } else {
    accumulate<kPrefetches>(sums, task, rows, weights, panel.prefetch, panel.prefetch_stride);
  }
}

template <typename V, int kRows, int kVectors, int kCompression = 1, bool kPrefetches = false>
LINNET_INLINE void run_tile(const GemmTask& __restrict task, Panel& panel) {
  V sums[kRows][kVectors];
  sum_tile<V, kRows, kVectors, kCompression, kPrefetches>(sums, task, panel);
  store_tile(sums, task, panel);
}

// Computes whole tiles down the panel, as many as fit before row `end`.
template <typename V, int kRows, int kVectors, int kCompression = 1, bool kPrefetches = false>
[[gnu::noinline]] void run_tiles(const GemmTask& __restrict task, Panel& __restrict progress,
                                 int end) {
  Panel panel = progress;
  for (; panel.row + kRows <= end; panel.row += kRows) {
    if (kRows > 1 && kPrefetches && panel.row == progress.later_row) {
      panel.prefetch = progress.later;
      panel.prefetch_stride = progress.later_stride;
    }
    run_tile<V, kRows, kVectors, kCompression, kPrefetches>(task, panel);
  }
  progress = panel;
}

// Whether whole panels need only the usual epilogue.
template <typename V>
LINNET_INLINE bool is_plain(const GemmTask& task) {
  return kIsInteger<V> ? !task.stores_sums && !task.epilogue.may_overflow
                       : task.slopes == nullptr && !task.epilogue.hard_swish;
}

// run_tiles, specialised for is_plain. When the depth is small, the general epilogue's branches
// would be a noticeable share of a tile's time. The addend is the row terms of integers, or the
// residual of floats.
template <typename V, int kRows, bool kHasAddend>
[[gnu::noinline]] void run_plain_tiles(const GemmTask& __restrict general,
                                       Panel& __restrict progress, int end) {
  GemmTask task = general;
  if (!kHasAddend) task.residual = nullptr;
  if (!kHasAddend) task.row_terms = nullptr;
  task.slopes = nullptr;
  task.stores_sums = task.epilogue.hard_swish = task.epilogue.may_overflow = false;
  Panel panel = progress;
  panel.columns = kPanelColumns;
  if constexpr (kIsInteger<V>) {
    const PanelRequantizer<kPanelVectors> requantizer(task.epilogue, panel);
    for (; panel.row + kRows <= end; panel.row += kRows) {
      V sums[kRows][kPanelVectors];
      sum_tile<V, kRows, kPanelVectors>(sums, task, panel);
      // It stays in memory, since the sums need the registers.
      in_register(&requantizer)->store(sums, task, panel);
    }
  } else {
    for (; panel.row + kRows <= end; panel.row += kRows) {
      V sums[kRows][kPanelVectors];
      sum_tile<V, kRows, kPanelVectors>(sums, task, panel);
      // Read again for each tile: held in registers, these would make the inner loop spill.
      if constexpr (kHasAddend && kRegisters >= 32 && kBroadcastsAreFree) {
        const GemmTask* stored = in_register(&general);
        task.epilogue.min = stored->epilogue.min;
        task.epilogue.max = stored->epilogue.max;
        task.residual_columns = stored->residual_columns;
      }
      store_tile(sums, task, panel);
    }
  }
  progress.cursor = panel.cursor;
  progress.row = panel.row;
}

// One tile for all the rows that are left, so that the weights are read only once more.
template <typename V, int kRows, int kVectors, int kCompression = 1>
LINNET_INLINE void run_last_tile(const GemmTask& task, Panel& panel, int end) {
  if (end - panel.row == kRows)
    return run_tiles<V, kRows, kVectors, kCompression>(task, panel, end);
  if constexpr (kRows > 1) run_last_tile<V, kRows - 1, kVectors, kCompression>(task, panel, end);
}

// Whether a tile of several rows has the registers to decode narrow weights as it goes.
constexpr bool kDecodesInTiles = kBroadcastsAreFree && kRegisters >= 32;

// Covers the rows up to `end` with tiles, of the width that the panel has.
template <typename V, int kCompression, int kVectors = kPanelVectors>
LINNET_INLINE void run_rows(const GemmTask& task, Panel& panel, int end) {
  if constexpr (kVectors > 1) {
    if (panel.columns <= (kVectors - 1) * kLanes)
      return run_rows<V, kCompression, kVectors - 1>(task, panel, end);
  }
  constexpr int kRows = tile_rows<V>(kVectors);
  if constexpr (kCompression > 1 && kDecodesInTiles && kVectors == kPanelVectors) {
    while (panel.row < end) {
      // Even tiles, since each decodes all the weights.
      const int left = end - panel.row;
      run_last_tile<V, kRows, kVectors, kCompression>(task, panel,
                                                      panel.row + left / ((left - 1) / kRows + 1));
    }
  } else if constexpr (kCompression > 1) {
    run_tiles<V, 1, kVectors, kCompression>(task, panel, end);
  } else if constexpr (kVectors == kPanelVectors) {
    // A tile with under eight accumulators is bound by FMA latency, so the last two tiles split
    // their rows evenly.
    const int left_over = (end - panel.row) % kRows;
    const bool evens_out =
        kPanelVectors == 2 && end - panel.row > kRows && (left_over == 1 || left_over == 2);
    if (const int most = evens_out ? end - kRows : end; most - panel.row >= kRows) {
      if (kBroadcastsAreFree && panel.prefetch != nullptr) {
        run_tiles<V, kRows, kVectors, 1, kBroadcastsAreFree>(task, panel, most);
      } else if (panel.columns == kPanelColumns && is_plain<V>(task)) {
        const bool has_addend =
            kIsInteger<V> ? task.row_terms != nullptr : task.residual != nullptr;
        has_addend ? run_plain_tiles<V, kRows, true>(task, panel, most)
                   : run_plain_tiles<V, kRows, false>(task, panel, most);
      } else {
        run_tiles<V, kRows, kVectors>(task, panel, most);
      }
    }
    if (evens_out) run_tiles<V, 4, kVectors>(task, panel, end);
    run_last_tile<V, kRows - 1, kVectors>(task, panel, end);
  } else {
    if (end - panel.row >= kRows) run_tiles<V, kRows, kVectors>(task, panel, end);
    // One vector of columns is bound by latency, so a tile takes as long whatever its rows.
    if constexpr (kVectors == 1 && kBroadcastsAreFree)
      return run_last_tile<V, kRows - 1, 1>(task, panel, end);
    if (end - panel.row >= kRows / 2) run_tiles<V, kRows / 2, kVectors>(task, panel, end);
    if (end > panel.row) run_tiles<V, 1, kVectors>(task, panel, end);
  }
}

template <typename V, int kCompression>
LINNET_INLINE void run_panel(const GemmTask& task, Panel& panel) {
  // A late epilogue follows each stretch of rows, while their results are in the first-level cache.
  constexpr ptrdiff_t kCachedBytes = 12 << 10;
  const bool has_stretches = task.late != nullptr && task.a.count * task.y_stride > kCachedBytes;
  const int stretch = has_stretches ? 2 * tile_rows<V>(kPanelVectors) : task.a.count;
  while (panel.row < task.a.count) {
    const int first = panel.row;
    const int end = min(first + stretch, task.a.count);
    if (has_stretches) prefetch_late_operands(task, first, end, panel.first_column, panel.columns);
    run_rows<V, kCompression>(task, panel, end);
    if (task.late != nullptr) run_late_epilogue_of(task, panel, first, panel.row);
  }
}

template <typename V>
[[gnu::noinline]] void run_expanded_panel(const GemmTask& task, Panel& panel) {
  run_panel<V, 1>(task, panel);
}

template <typename V, int kCompression>
void expand(const std::byte* stored, ptrdiff_t stored_rows, int columns, std::byte* words) {
  const ptrdiff_t row_bytes = (columns + kLanes - 1) / kLanes * ptrdiff_t{kVectorBytes};
  __builtin_memcpy(words, stored, kHeaderRows * row_bytes);
  expand_rows<V, kCompression>(stored + kHeaderRows * row_bytes, stored_rows, row_bytes,
                               words + kHeaderRows * row_bytes);
}

// With up to three rows, one panel has too few accumulators to hide the FMA latency, and splitting
// a float sum would change its rounding. So this computes several panels at once. Returns the
// columns that it has done.
template <int kRows>
[[gnu::noinline]] ptrdiff_t run_panels_together(const GemmTask& __restrict task,
                                                ptrdiff_t panel_bytes) {
  constexpr int kPanels = (8 + kRows * kPanelVectors - 1) / (kRows * kPanelVectors);
  const std::byte* rows[kRows];
  RowCursor(task.a).take(task.a, rows);
  int column = 0;
  for (; column + kPanels * kPanelColumns <= task.columns; column += kPanels * kPanelColumns) {
    const std::byte* weights = task.panels + column / kPanelColumns * panel_bytes;
    F32 sums[kPanels][kRows][kPanelVectors];
    const auto for_each_sum = [&](auto update) __attribute__((always_inline)) {
      LINNET_UNROLL
      for (int i = 0; i < kPanels * kPanelVectors; ++i) {
        const F32 w =
            load<F32>(weights + i / kPanelVectors * panel_bytes + i % kPanelVectors * kVectorBytes);
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) update(sums[i / kPanelVectors][r][i % kPanelVectors], w, r);
      }
      weights += kPanelVectors * kVectorBytes;
    };
    for_each_sum([](F32& sum, F32 bias, int /*row*/) { sum = bias; });
    weights += (kHeaderRows - 1) * kPanelRowBytes;
    for (int segment = 0; segment < task.a.segments; ++segment) {
      ptrdiff_t at = task.a.segment_offsets[segment];
      for (const ptrdiff_t end = at + 4 * ptrdiff_t{task.words_per_segment}; at != end; at += 4) {
        for_each_sum([&](F32& sum, F32 w, int row) {
          sum = fma(splat(load<float>(rows[row] + at)), w, sum);
        });
      }
    }
    LINNET_UNROLL
    for (int p = 0; p < kPanels; ++p) {
      apply_float_epilogue(sums[p], task, 0, column + p * kPanelColumns, kPanelColumns);
      store_words(sums[p], task, 0, column + p * kPanelColumns, kPanelColumns);
    }
  }
  return column;
}

// The paths for up to three rows. Returns the columns that are done, but for their late epilogue.
template <typename V, int kCompression>
LINNET_INLINE ptrdiff_t run_few_rows(const GemmTask& __restrict task, ptrdiff_t panel_bytes) {
  ptrdiff_t column = 0;
  if constexpr (!kIsInteger<V> && kCompression == 1) {
    if (task.a.count == 1 && !task.streams) column = run_panels_together<1>(task, panel_bytes);
    if constexpr (kPanelVectors == 2) {
      if (task.a.count == 2) return run_panels_together<2>(task, panel_bytes);
      if (task.a.count == 3) return run_panels_together<3>(task, panel_bytes);
    }
  }
  // A GEMV finishes a panel so quickly that the general path's calls would be noticeable.
  for (; task.a.count == 1 && column + kPanelColumns <= task.columns; column += kPanelColumns) {
    Panel panel{task.panels + column / kPanelColumns * panel_bytes, static_cast<int>(column),
                kPanelColumns, RowCursor(task.a), 0};
    if (task.streams) {
      run_tiles<V, 1, kPanelVectors, kCompression, true>(task, panel, 1);
    } else {
      run_tile<V, 1, kPanelVectors, kCompression>(task, panel);
    }
  }
  return column;
}

// Spreads the prefetching of the next panel over this panel's tiles. If there is GemmTask::later,
// the first tiles prefetch the panel, and the others prefetch that.
template <typename V, int kCompression>
LINNET_INLINE void plan_prefetches(const GemmTask& task, ptrdiff_t panel_bytes, Panel& panel) {
  constexpr int kCacheLine = 64;
  // Main memory delivers about so many bytes while a tile multiplies one word.
  constexpr int kMemoryStep = 2 * kPanelColumns;
  constexpr int kWordBytes = 4 * kPanelColumns / kCompression;
  constexpr int kFewestTiles = (kWordBytes - 1) / kMemoryStep + 1;
  int tiles = task.a.count / tile_rows<V>(kPanelVectors);
  if (tiles == 0) return;
  if (task.later_bytes > 0 && tiles > kFewestTiles) {
    const ptrdiff_t words =
        ptrdiff_t{task.a.segments} * task.words_per_segment * (tiles - kFewestTiles);
    const ptrdiff_t panels = (task.columns - 1) / kPanelColumns + 1;
    panel.later_stride = min<ptrdiff_t>(task.later_bytes / (words * panels) + 1, kMemoryStep);
    panel.later = task.later + panel.first_column / kPanelColumns * words * panel.later_stride;
    panel.later_row = kFewestTiles * tile_rows<V>(kPanelVectors);
    tiles = kFewestTiles;
  }
  panel.prefetch = panel.packed + panel_bytes;
  panel.prefetch_stride = min((kWordBytes - 1) / tiles + 1, kCacheLine);
}

// The GEMM. The paths for few rows and for sparse rows take the columns that they can, and the
// dense tiles do the rest, panel by panel.
template <typename V, int kCompression>
void multiply(const GemmTask& __restrict task) {
  const ptrdiff_t stored_rows = ptrdiff_t{task.a.segments} * task.words_per_segment / kCompression;
  const ptrdiff_t column_bytes = 4 * (kHeaderRows + stored_rows);
  ptrdiff_t column =
      task.a.count <= 3 ? run_few_rows<V, kCompression>(task, column_bytes * kPanelColumns) : 0;
  if (column > 0 && task.late != nullptr) {
    run_late_epilogue(task, {Stored::kResults, 0, task.a.count, 0, static_cast<int>(column)});
  }
  if constexpr (kSkipsZeros && (!kIsInteger<V> || kDotDepth == 2) && kCompression <= 2) {
    if (task.may_be_sparse && task.a.count >= 8 && task.columns >= 2 * kPanelColumns)
      column = run_sparse_rows<V, kCompression>(task, column_bytes * kPanelColumns);
  }
  for (; column < task.columns; column += kPanelColumns) {
    Panel panel{task.panels + column_bytes * column, static_cast<int>(column),
                static_cast<int>(min<ptrdiff_t>(kPanelColumns, task.columns - column)),
                RowCursor(task.a), 0};
    if (task.prefetches)
      plan_prefetches<V, kCompression>(task, column_bytes * kPanelColumns, panel);
    const bool has_tiles = kDecodesInTiles && panel.columns == kPanelColumns;
    if (kCompression > 1 &&
        task.a.count > kMostDecodingTiles * (has_tiles ? tile_rows<V>(kPanelVectors) : 1)) {
      expand<V, kCompression>(panel.packed, stored_rows, panel.columns, task.expansion);
      panel.packed = task.expansion;
      run_expanded_panel<V>(task, panel);
    } else {
      run_panel<V, kCompression>(task, panel);
    }
  }
}

template <typename V, int kBits>
constexpr GemmDescriptor describe() {
  constexpr int kCompression = (kIsInteger<V> ? 32 / kDotDepth : 32) / kBits;
  return {kIsInteger<V> ? kDotDepth : 1,
          kBits,
          kCompression,
          kWordMultiple<V, kCompression>,
          multiply<V, kCompression>,
          compress<V, kCompression>};
}

#ifdef LINNET_DOT_OF_PAIRS
void multiply_pairs(const GemmTask& __restrict task) {
  const ptrdiff_t column_bytes = 4 * (kHeaderRows + ptrdiff_t{task.words_per_segment});
  for (int column = 0; column < task.columns; column += kPanelColumns) {
    Panel panel{task.panels + column_bytes * column, column,
                min(kPanelColumns, task.columns - column), RowCursor(task.a), 0};
    if (task.prefetches) plan_prefetches<Pairs, 1>(task, column_bytes * kPanelColumns, panel);
    run_rows<Pairs, 1>(task, panel, task.a.count);
  }
}
#endif

constexpr GemmDescriptor kDescriptors[] = {
    describe<F32, 32>(),
    describe<F32, 16>(),
    describe<I32, 32 / kDotDepth>(),
    describe<I32, 8>(),
    describe<I32, 4>(),
    describe<I32, 2>(),
#ifdef LINNET_DOT_OF_PAIRS
    {2, 16, 1, 1, multiply_pairs, nullptr},
#endif
};

}  // namespace

extern constinit const GemmKernels gemm_kernels = {
    .panel_vectors = kPanelVectors,
    .row_multiple = kRowMultiple,
    .descriptors = kDescriptors,
    .descriptor_count = sizeof kDescriptors / sizeof *kDescriptors,
    // Wider words hold weights less their zero point, and need no such term.
    .row_terms = kDotDepth == 4 ? row_terms : nullptr,
    .add_column_sums = add_column_sums,
    .mark_non_finite = kSkipsZeros ? mark_non_finite : nullptr,
    .arrange = kArrange,
    .multiply_pruned = LINNET_BASE_ISA::multiply_pruned,
#ifdef __AVX2__
    .folded = kFoldedGemms,
    .folded_count = sizeof kFoldedGemms / sizeof *kFoldedGemms,
#endif
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
    .multiply_halves = multiply_halves,
#endif
};

}  // namespace linnet::cpu::LINNET_ISA
