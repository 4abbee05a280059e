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
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const ptrdiff_t column = first_column + v * kLanes;
    const int lanes = min<ptrdiff_t>(task.residual_columns - column, kLanes);
    if (task.residual != nullptr && lanes > 0) {
      const std::byte* residual = task.residual + row * task.residual_step + 4 * column;
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][v] += load_partial(residual + r * task.residual_step, lanes);
      }
    }
    // Minima and maxima take the ports of the multiply-adds.
    if (task.finish.min != -__builtin_inff() || task.finish.max != __builtin_inff()) {
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][v] = clamp(sums[r][v], splat(task.finish.min), splat(task.finish.max));
      }
    }
    if (task.finish.hard_swish) {
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = hard_swish(sums[r][v]);
    } else if (task.slopes != nullptr) {
      const F32 slope = load_partial(task.slopes + column, min(columns - v * kLanes, kLanes));
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = sums[r][v] < 0 ? sums[r][v] * slope : sums[r][v];
    }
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
