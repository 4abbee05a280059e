#pragma once

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/vector/math.h"

// The float epilogue of the GEMM kernels. A tile starts at a row and a column of its task, and has
// `columns` of them, which may leave its last vector partly empty.

namespace linnet::cpu::LINNET_ISA {

constexpr int kPanelVectors = kRegisters >= 32 ? 4 : 2;
constexpr int kPanelColumns = kPanelVectors * kLanes;

template <typename V, int kRows, int kVectors>
LINNET_INLINE void store_words(const V (&values)[kRows][kVectors], const GemmTask& task, int row,
                               int first_column, int columns) {
  const ptrdiff_t step = task.y_step;
  std::byte* y = task.y + row * step + 4 * ptrdiff_t{first_column};
  const int last_lanes = columns - (kVectors - 1) * kLanes;
  LINNET_UNROLL
  for (int r = 0; r < kRows; ++r, y += step) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (v + 1 < kVectors || last_lanes == kLanes) {
        store(y + v * kVectorBytes, values[r][v]);
      } else {
        store_partial(y + v * kVectorBytes, reinterpret<F32>(values[r][v]), last_lanes);
      }
    }
  }
}

template <int kRows, int kVectors>
LINNET_INLINE void finish_floats(F32 (&sums)[kRows][kVectors], const GemmTask& task, int row,
                                 int first_column, int columns) {
  const auto update = [&](auto function_for) __attribute__((always_inline)) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto function = function_for(v);
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = function(sums[r][v]);
    }
  };
  if (task.residual != nullptr) {
    const ptrdiff_t step = task.residual_step;
    const std::byte* residual = task.residual + row * step + 4 * ptrdiff_t{first_column};
    const int count = task.residual_columns - first_column;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const std::byte* first = residual + v * kVectorBytes;
      if (count >= (v + 1) * kLanes) {
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][v] += load<F32>(first + r * step);
      } else if (count > v * kLanes) {
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r)
          sums[r][v] += load_partial(first + r * step, count - v * kLanes);
      }
    }
  }
  // Minima and maxima take the ports of the multiply-adds.
  if (task.finish.min != -__builtin_inff()) {
    const F32 low = splat(task.finish.min);
    update([&](int /*v*/) { return [&](F32 sum) { return at_least(sum, low); }; });
  }
  if (task.finish.max != __builtin_inff()) {
    const F32 high = splat(task.finish.max);
    update([&](int /*v*/) { return [&](F32 sum) { return at_most(sum, high); }; });
  }
  if (task.finish.hard_swish) {
    update([](int /*v*/) { return [](F32 sum) { return hard_swish(sum); }; });
  } else if (task.slopes != nullptr) {
    update([&](int v) {
      const F32 slope =
          load_partial(task.slopes + first_column + v * kLanes, min(columns - v * kLanes, kLanes));
      return [slope](F32 sum) { return sum < 0 ? sum * slope : sum; };
    });
  }
}

// What a kernel has left in y.
enum class Stored {
  kResults,
  kIntegerSums,  // The header is that of kernels/gemm.h.
  kBlockSums,    // The header is that of kernels/block_gemm.h.
};

struct StoredTiles {
  Stored contents;
  int first_row;
  int end_row;
  int first_column;
  int columns;
  // The panel's, and the distance between its rows.
  const std::byte* header;
  ptrdiff_t header_step;
  // To the next header, if the columns span several whole panels.
  ptrdiff_t panel_bytes = 0;
};

// Call it before computing the tiles, so that their late epilogue waits for no memory.
void prefetch_late_operands(const GemmTask& task, int first_row, int end_row, int first_column,
                            int columns);
void run_late_epilogue(const GemmTask& task, const StoredTiles& tiles);

}  // namespace linnet::cpu::LINNET_ISA
