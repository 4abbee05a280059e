#include "backends/cpu/kernels/gemm.h"

#include "backends/cpu/kernels/compression.h"
#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_sparse.h"
#include "backends/cpu/kernels/streaming.h"
#include "backends/cpu/vector/requantize.h"

#ifdef __ARM_FEATURE_MATMUL_INT8
#include "backends/cpu/kernels/gemm_i8mm.h"
#elif defined(LINNET_NEON)
#include "backends/cpu/kernels/gemm_neon.h"
#endif

namespace linnet::cpu::LINNET_ISA {
namespace {

#ifndef LINNET_NEON
// As many rows as leave a register for each vector of weights, a left-hand word and a temporary.
template <typename V>
constexpr int tile_rows(int vectors) {
  return vectors == kPanelVectors ? 6 : 8;
}
constexpr int kRowMultiple = 24;
constexpr bool kBroadcastsAreFree = true;
template <typename V>
constexpr bool kPairsWords = false;
constexpr auto kArrange = nullptr;
#elif defined(__ARM_FEATURE_MATMUL_INT8)
constexpr auto kArrange = pair_words;
#else
constexpr auto kArrange = kDotDepth == 2 ? arrange_weights : nullptr;
#endif

class RowCursor {
 public:
  LINNET_INLINE explicit RowCursor(const GemmRows& rows)
      : address_(rows.first), left_(rows.width - rows.x) {}

  template <int kCount>
  LINNET_INLINE void take(const GemmRows& rows, const std::byte* (&addresses)[kCount]) {
    const ptrdiff_t step = rows.step;
    if (left_ > kCount) {
      left_ -= kCount;
      LINNET_UNROLL
      for (int i = 0; i < kCount; ++i, address_ += step) addresses[i] = address_;
      return;
    }
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      addresses[i] = address_;
      address_ += step;
      if (--left_ == 0) {
        left_ = rows.width;
        address_ += rows.line_skip;
      }
    }
  }

 private:
  const std::byte* address_;
  int left_;
};

// One panel's progress down the rows.
struct Panel {
  const std::byte* packed;
  int first_column;
  int columns;
  RowCursor cursor;
  int row;
  // Bytes to fetch into the second-level cache meanwhile, and how many for each word of a tile.
  const std::byte* upcoming = nullptr;
  ptrdiff_t upcoming_step = 0;
};

#ifndef LINNET_NEON
LINNET_INLINE F32 multiply_add(F32 sum, F32 a, F32 w) { return fma(a, w, sum); }
LINNET_INLINE I32 multiply_add(I32 sum, I32 a, I32 w) { return dot(sum, a, w); }

template <typename V>
LINNET_INLINE V broadcast_word(const std::byte* word) {
  return splat(load<decltype(+V{}[0])>(word));
}

template <bool kPrefetches, typename V, int kRows, int kVectors>
LINNET_INLINE void accumulate(V (&sums)[kRows][kVectors], const GemmTask& task,
                              const std::byte* const (&rows)[kRows], const std::byte* weights,
                              const std::byte*& upcoming, ptrdiff_t upcoming_step) {
  const ptrdiff_t* offset = task.a.segment_offsets;
  const ptrdiff_t* const last_offset = offset + task.a.segments;
  do {
    ptrdiff_t at = *offset;
    const ptrdiff_t end = at + 4 * ptrdiff_t{task.words_per_segment};
    do {
      if constexpr (kPrefetches) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
      }
      V w[kVectors];
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) w[v] = load<V>(weights + v * kVectorBytes);
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const V a = broadcast_word<V>(rows[r] + at);
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = multiply_add(sums[r][v], a, w[v]);
      }
      weights += kVectors * kVectorBytes;
    } while ((at += 4) != end);
  } while (++offset != last_offset);
}
#endif

template <typename V>
constexpr bool kIsInteger = std::is_same_v<V, I32>;
template <typename V>
constexpr Stored kStored = kIsInteger<V> ? Stored::kIntegerSums : Stored::kResults;

// What a single row multiplies a row of weights by. A pair of words gives each column in two parts.
template <typename V>
LINNET_INLINE V row_operand(const std::byte* words, int word) {
  if constexpr (kPairsWords<V>) {
    using Pairs = uint64_t __attribute__((vector_size(kVectorBytes)));
    return reinterpret<V>(load<uint64_t>(words + 8 * (word / 2)) - Pairs{});
  }
  return broadcast_word<V>(words + 4 * word);
}

// The words of a segment are a multiple of this.
template <typename V, int kCompression>
constexpr int kWordMultiple = kPairsWords<V>&& kCompression == 1 ? 2 : kCompression;

// A single row, with weights that may be compressed. A few sums would each wait for their last
// addition, so integers, whose order does not matter, are summed in several chains.
template <int kCompression, bool kStreams, typename V, int kVectors>
LINNET_INLINE void accumulate_row(V (&sums)[kVectors], const GemmTask& task, const std::byte* row,
                                  const std::byte* weights) {
  constexpr int kChains = kIsInteger<V> && kDotDepth == 4 ? (kVectors <= 2 ? 4 : 2) : 1;
  // Streaming takes 256 bytes at a time.
  constexpr int kRows = kStreams ? 256 / (kVectors * kVectorBytes) : 1;
  constexpr int kWords = kChains > kRows * kCompression ? kChains : kRows * kCompression;
  V chains[kChains][kVectors] = {};
  LINNET_UNROLL
  for (int v = 0; v < kVectors * !kPairsWords<V>; ++v) chains[0][v] = sums[v];
  const auto add_words = [&]<int kCount>(const std::byte* words) __attribute__((always_inline)) {
    constexpr ptrdiff_t kBytes = ptrdiff_t{kCount} / kCompression * kVectors * kVectorBytes;
    if constexpr (kStreams) prefetch_stream<kBytes>(weights);
    LINNET_UNROLL
    for (int word = 0; word < kCount; ++word) {
      const V a = row_operand<V>(words, word);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const std::byte* stored = weights + (word / kCompression * kVectors + v) * kVectorBytes;
        V& sum = chains[word % kChains][v];
        sum = multiply_add(sum, a, decode<V, kCompression>(stored, word % kCompression));
      }
    }
    weights += kBytes;
  };
  for (int segment = 0; segment < task.a.segments; ++segment) {
    const std::byte* words = row + task.a.segment_offsets[segment];
    int left = task.words_per_segment;
    for (; left >= kWords; left -= kWords, words += ptrdiff_t{4} * kWords) {
      add_words.template operator()<kWords>(words);
    }
    constexpr int kFewest = kWordMultiple<V, kCompression>;
    for (; kWords > kFewest && left > 0; left -= kFewest, words += ptrdiff_t{4} * kFewest) {
      add_words.template operator()<kFewest>(words);
    }
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    constexpr int kApart = kPairsWords<V> ? 2 : 1;
    LINNET_UNROLL
    for (int chain = kApart; chain < kChains; ++chain)
      chains[chain % kApart][v] += chains[chain][v];
    if constexpr (kPairsWords<V>) {
      sums[v] += unzip<0>(chains[0][v], chains[1][v], LaneIndices()) +
                 unzip<1>(chains[0][v], chains[1][v], LaneIndices());
    } else {
      sums[v] = chains[0][v];
    }
  }
}

template <int kRows, int kVectors>
LINNET_INLINE void finish_tile(F32 (&sums)[kRows][kVectors], const GemmTask& task,
                               const Panel& panel) {
  finish_floats(sums, task, panel.row, panel.first_column, panel.columns);
  store_words(sums, task, panel.row, panel.first_column, panel.columns);
}

// `requantize` makes bytes of four vectors of sums. The i-th is from vector i % kVectors of its
// row.
template <int kRows, int kVectors, typename Requantize>
LINNET_INLINE void store_bytes(const I32 (&sums)[kRows][kVectors], const GemmTask& task,
                               const Panel& panel, Requantize requantize) {
  const ptrdiff_t step = task.y_step;
  const int columns = panel.columns;
  std::byte* y = task.y + panel.row * step + panel.first_column;
  // Four vectors make one of bytes, so narrow tiles pack several rows at once.
  constexpr int kParts = kVectors == 3 ? 1 : 4 / kVectors;
  LINNET_UNROLL
  for (int r = 0; r < kRows; r += kParts, y += kParts * step) {
    I32 four[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row = r + i / kVectors;
      four[i] = sums[row < kRows && i < kParts * kVectors ? row : r][i % kVectors];
    }
    const U8 bytes = from_block_order(requantize(four));
    store_part<kParts, 0>(y, bytes, columns);
    if (kParts > 1 && r + 1 < kRows) store_part<kParts, 1 % kParts>(y + step, bytes, columns);
    if (kParts > 2 && r + 2 < kRows) store_part<kParts, 2 % kParts>(y + 2 * step, bytes, columns);
    if (kParts > 2 && r + 3 < kRows) store_part<kParts, 3 % kParts>(y + 3 * step, bytes, columns);
  }
}

template <int kRows, int kVectors>
LINNET_INLINE void finish_tile(I32 (&sums)[kRows][kVectors], const GemmTask& task,
                               const Panel& panel) {
  if (task.stores_sums)
    return store_words(sums, task, panel.row, panel.first_column, panel.columns);
  const Requantizer requantizer(task.finish);
  const auto factor = [&](int i) {
    return load<F32>(panel.packed + (kVectors + i % kVectors) * kVectorBytes);
  };
  if (task.finish.may_overflow) [[unlikely]] {
    return store_bytes(
        sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
          return requantizer.in_blocks_with_care(four,
                                                 {factor(0), factor(1), factor(2), factor(3)});
        });
  }
  Requantizer::Multiplier multipliers[4];
  LINNET_UNROLL
  for (int i = 0; i < 4; ++i) multipliers[i] = Requantizer::multiplier(factor(i));
  if (kLanes == 4 && kRows * kVectors >= 20 && !Requantizer::needs_clamp(task.finish)) {
    return store_bytes(
        sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
          return requantizer.unclamped(four, multipliers);
        });
  }
  store_bytes(
      sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
        return requantizer.in_blocks(four, multipliers);
      });
}

template <typename V, int kRows, int kVectors, int kCompression = 1, bool kPrefetches = false>
LINNET_INLINE void run_tile(const GemmTask& __restrict task, Panel& panel) {
  V sums[kRows][kVectors];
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
  } else {
    accumulate<kPrefetches>(sums, task, rows, weights, panel.upcoming, panel.upcoming_step);
  }
  finish_tile(sums, task, panel);
}

// Does whole tiles, for as long as they stay above row `end`.
template <typename V, int kRows, int kVectors, int kCompression = 1, bool kPrefetches = false>
[[gnu::noinline]] void run_tiles(const GemmTask& __restrict task, Panel& __restrict progress,
                                 int end) {
  Panel panel = progress;
  for (; panel.row + kRows <= end; panel.row += kRows) {
    run_tile<V, kRows, kVectors, kCompression, kPrefetches>(task, panel);
  }
  progress = panel;
}

// Whether whole panels need only the usual epilogue.
template <typename V>
LINNET_INLINE bool is_plain(const GemmTask& task) {
  return kIsInteger<V> ? !task.stores_sums && !task.finish.may_overflow
                       : task.slopes == nullptr && !task.finish.hard_swish;
}

// The same as run_tiles, for a compiler that knows this. In shallow tiles, tests for the other
// cases would show. The addend is the row terms of integers, or the residual of floats.
template <typename V, int kRows, bool kHasAddend>
[[gnu::noinline]] void run_plain_tiles(const GemmTask& __restrict general,
                                       Panel& __restrict progress, int end) {
  GemmTask task = general;
  if (!kHasAddend) task.residual = nullptr;
  if (!kHasAddend) task.row_terms = nullptr;
  task.slopes = nullptr;
  task.stores_sums = task.finish.hard_swish = task.finish.may_overflow = false;
  Panel panel = progress;
  panel.columns = kPanelColumns;
  for (; panel.row + kRows <= end; panel.row += kRows)
    run_tile<V, kRows, kPanelVectors>(task, panel);
  progress.cursor = panel.cursor;
  progress.row = panel.row;
}

// One tile for all the rows that are left, so that the weights are read only once more.
template <typename V, int kRows>
LINNET_INLINE void run_last_tile(const GemmTask& task, Panel& panel, int end) {
  if (end - panel.row == kRows) return run_tiles<V, kRows, kPanelVectors>(task, panel, end);
  if constexpr (kRows > 1) run_last_tile<V, kRows - 1>(task, panel, end);
}

template <typename V, int kCompression, int kVectors = kPanelVectors>
LINNET_INLINE void run_rows(const GemmTask& task, Panel& panel, int end) {
  if constexpr (kVectors > 1) {
    if (panel.columns <= (kVectors - 1) * kLanes)
      return run_rows<V, kCompression, kVectors - 1>(task, panel, end);
  }
  constexpr int kRows = tile_rows<V>(kVectors);
  if constexpr (kCompression > 1) {
    run_tiles<V, 1, kVectors, kCompression>(task, panel, end);
  } else if constexpr (kVectors == kPanelVectors) {
    // A last tile with fewer than eight sums would wait for them, so the last two share their rows.
    const int left_over = (end - panel.row) % kRows;
    const bool evens_out =
        kPanelVectors == 2 && end - panel.row > kRows && (left_over == 1 || left_over == 2);
    if (const int most = evens_out ? end - kRows : end; most - panel.row >= kRows) {
      if (kBroadcastsAreFree && panel.upcoming != nullptr) {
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
    run_last_tile<V, kRows - 1>(task, panel, end);
  } else {
    if (end - panel.row >= kRows) run_tiles<V, kRows, kVectors>(task, panel, end);
    if (end - panel.row >= kRows / 2) run_tiles<V, kRows / 2, kVectors>(task, panel, end);
    if (end > panel.row) run_tiles<V, 1, kVectors>(task, panel, end);
  }
}

template <typename V>
LINNET_INLINE void finish_late(const GemmTask& task, const Panel& panel, int first_row, int end) {
  const ptrdiff_t header_step = (panel.columns + kLanes - 1) / kLanes * ptrdiff_t{kVectorBytes};
  run_late_epilogue(task, {kStored<V>, first_row, end, panel.first_column, panel.columns,
                           panel.packed, header_step});
}

template <typename V, int kCompression>
LINNET_INLINE void run_panel(const GemmTask& task, Panel& panel) {
  const int stretch = task.late != nullptr ? 2 * tile_rows<V>(kPanelVectors) : task.a.count;
  while (panel.row < task.a.count) {
    const int first = panel.row;
    const int end = min(first + stretch, task.a.count);
    if (task.late != nullptr)
      prefetch_late_operands(task, first, end, panel.first_column, panel.columns);
    run_rows<V, kCompression>(task, panel, end);
    if (task.late != nullptr) finish_late<V>(task, panel, first, panel.row);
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

// A few rows of floats have too few sums in one panel to keep the processor busy, and their order
// must not change. So they take several panels at once. Returns the columns that it has done.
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
      finish_floats(sums[p], task, 0, column + p * kPanelColumns, kPanelColumns);
      store_words(sums[p], task, 0, column + p * kPanelColumns, kPanelColumns);
    }
  }
  return column;
}

// Returns the columns that it has done, whose late epilogue is left to do.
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
  // A single row passes a panel so quickly that a call for each would show.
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

// Whether skipping zeros beats the tiles. The cycles, for each word of a row, are a Zen 3's.
template <typename V>
LINNET_INLINE bool has_enough_zeros(const GemmTask& task, int panels) {
  const auto vectors = static_cast<float>(panels * kPanelVectors);
  const float dense = vectors * (kIsInteger<V> ? 0.72F : 0.55F);
  const float unless_zero =
      kIsInteger<V> ? 0.7F * vectors + 0.5F : max(0.55F * vectors + 0.5F, 4.F);
  const float always =
      (34 + 3 * vectors) / static_cast<float>(min(task.words_per_segment, kMaskWords));
  return always < 0.7F * dense &&
         always + unless_zero * sample_density(task.a, task.words_per_segment) < dense;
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
LINNET_INLINE void finish_sparse_rows(const GemmTask& task, Panel panel, const SparseSums<V>* sums,
                                      int panel_index, int row_count) {
  for (; row_count >= kRows; row_count -= kRows, sums += kRows, panel.row += kRows) {
    V tile[kRows][kPanelVectors];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kPanelVectors; ++i)
      tile[i / kPanelVectors][i % kPanelVectors] =
          sums[i / kPanelVectors][panel_index][i % kPanelVectors];
    finish_tile(tile, task, panel);
  }
  if constexpr (kRows > 1) finish_sparse_rows<V, 1>(task, panel, sums, panel_index, row_count);
}

// Returns the columns that it has done, which are none unless the rows have enough zeros.
template <typename V, int kCompression>
[[gnu::noinline]] ptrdiff_t run_sparse_rows(const GemmTask& __restrict task,
                                            ptrdiff_t panel_bytes) {
  const int all_panels = task.columns / kPanelColumns;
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
        finish_sparse_rows<V, 4>(task, panel, sums, p, count);
        if (task.late != nullptr) finish_late<V>(task, panel, row, row + count);
      }
    }
  }
  return ptrdiff_t{all_panels} * kPanelColumns;
}

template <typename V, int kCompression>
void multiply(const GemmTask& __restrict task) {
  const ptrdiff_t stored_rows = ptrdiff_t{task.a.segments} * task.words_per_segment / kCompression;
  const ptrdiff_t column_bytes = 4 * (kHeaderRows + stored_rows);
  ptrdiff_t column =
      task.a.count <= 3 ? run_few_rows<V, kCompression>(task, column_bytes * kPanelColumns) : 0;
  if (column > 0 && task.late != nullptr) {
    run_late_epilogue(task,
                      {kStored<V>, 0, task.a.count, 0, static_cast<int>(column), task.panels,
                       ptrdiff_t{kPanelVectors} * kVectorBytes, column_bytes * kPanelColumns});
  }
  if constexpr (kSkipsZeros && (!kIsInteger<V> || kDotDepth == 2) && kCompression <= 2) {
    if (task.may_be_sparse && task.a.count >= 8 && task.columns >= 2 * kPanelColumns)
      column = run_sparse_rows<V, kCompression>(task, column_bytes * kPanelColumns);
  }
  for (; column < task.columns; column += kPanelColumns) {
    Panel panel{task.panels + column_bytes * column, static_cast<int>(column),
                static_cast<int>(min<ptrdiff_t>(kPanelColumns, task.columns - column)),
                RowCursor(task.a), 0};
    if (const int tiles = task.a.count / tile_rows<V>(kPanelVectors);
        task.prefetches && tiles > 0) {
      constexpr int kCacheLine = 64;
      panel.upcoming = panel.packed + column_bytes * kPanelColumns;
      panel.upcoming_step = min((4 * kPanelColumns / kCompression - 1) / tiles + 1, kCacheLine);
    }
    if (kCompression > 1 && task.a.count > kMostDecodingRows) {
      expand<V, kCompression>(panel.packed, stored_rows, panel.columns, task.expansion);
      panel.packed = task.expansion;
      run_expanded_panel<V>(task, panel);
    } else {
      run_panel<V, kCompression>(task, panel);
    }
  }
}

void row_terms(const GemmRows& rows, int bytes_per_segment, int32_t factor, int32_t* terms) {
  const I32 ones = splat(int32_t{0x01010101});
  const int whole = (bytes_per_segment - 1) / kVectorBytes * kVectorBytes;
  // Rows have slack after them, so the last bytes are read whole and weighted with zeros.
  const I32 last_ones = reinterpret<I32>(load_partial_bytes(&ones, bytes_per_segment - whole));
  RowCursor cursor(rows);
  for (int row = 0; row < rows.count; row += kLanes) {
    const std::byte* addresses[kLanes];
    cursor.take(rows, addresses);
    for (int i = rows.count - row; i < kLanes; ++i) addresses[i] = rows.first;
    I32 sums[kLanes] = {};
    for (int segment = 0; segment < rows.segments; ++segment) {
      for (int at = 0; at <= whole; at += kVectorBytes) {
        const ptrdiff_t offset = rows.segment_offsets[segment] + at;
        const I32 weights = at == whole ? last_ones : ones;
        LINNET_UNROLL
        for (int i = 0; i < kLanes; ++i)
          sums[i] = dot(sums[i], dot_operand(load<I32>(addresses[i] + offset)), weights);
      }
    }
    store(terms + row, sum_each(sums) * factor);
  }
}

void add_column_sums(const std::byte* weights, ptrdiff_t step, int count, uint32_t start,
                     uint32_t factor, uint32_t* biases) {
  const I32 ones = splat(int32_t{kDotDepth == 4 ? 0x01010101 : 0x00010001});
  U32 sums = start - U32{};
  for (; count > 0; --count, weights += step) {
    sums += reinterpret<U32>(dot(I32{}, ones, load<I32>(weights)));
  }
  store(biases, load<U32>(biases) + factor * sums);
}

void mark_non_finite(const std::byte* weights, ptrdiff_t step, int count, float* marks) {
  I32 largest{};
  for (; count > 0; --count, weights += step)
    largest = max(largest, load<I32>(weights) & INT32_MAX);
  store(marks, reinterpret<F32>(largest) * 0);
}

template <typename V, int kBits>
constexpr GemmDescriptor describe() {
  constexpr int kCompression = (kIsInteger<V> ? 32 / kDotDepth : 32) / kBits;
  return {kIsInteger<V>,
          kBits,
          kCompression,
          kWordMultiple<V, kCompression>,
          multiply<V, kCompression>,
          compress<V, kCompression>};
}

constexpr GemmDescriptor kDescriptors[] = {
    describe<F32, 32>(), describe<F32, 16>(), describe<I32, 32 / kDotDepth>(),
    describe<I32, 8>(),  describe<I32, 4>(),  describe<I32, 2>(),
};

}  // namespace

extern constinit const GemmKernels gemm_kernels = {
    .dot_depth = kDotDepth,
    .panel_vectors = kPanelVectors,
    .row_multiple = kRowMultiple,
    .descriptors = kDescriptors,
    .descriptor_count = sizeof kDescriptors / sizeof *kDescriptors,
    // Wider words hold weights less their zero point, and need no such term.
    .row_terms = kDotDepth == 4 ? row_terms : nullptr,
    .add_column_sums = add_column_sums,
    .mark_non_finite = kSkipsZeros ? mark_non_finite : nullptr,
    .arrange = kArrange,
};

}  // namespace linnet::cpu::LINNET_ISA
