// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/epilogue.h"

#include "backends/cpu/vector/activations.h"
#include "runtime/arithmetic/dynamic_range.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// The late epilogue for kVectors vectors of columns, which may be partial only if kVectors is 1.
// Each operation is a separate loop over the rows, since short loops overlap better in the
// processor.
template <int kVectors>
class Strip {
 public:
  LINNET_INLINE Strip(const GemmTask& task, const StoredTiles& tiles, int first)
      : task_(task),
        late_(*task.late),
        tiles_(tiles),
        column_(tiles.first_column + first),
        columns_(kVectors > 1 ? kVectors * kLanes : min(tiles.columns - first, kLanes)) {}

  LINNET_INLINE void run() const {
    if (tiles_.contents == Stored::kBlockSums) rescale_blocks();
    if (tiles_.contents != Stored::kResults) apply_early_epilogue();
    if (late_.activation == SmoothActivation::kGelu) {
      update_rows([](Row& y, int /*row*/) { gelu(y[0]); });
    } else if (late_.activation == SmoothActivation::kGeluByTanh) {
      update([](F32 x, int /*row*/, int /*v*/) { return gelu_by_tanh(x); });
    } else if (late_.activation == SmoothActivation::kSilu) {
      update_rows([](Row& y, int /*row*/) { silu(y[0]); });
    }
    if (late_.factor.first != nullptr) combine(late_.factor, [](F32 a, F32 b) { return a * b; });
    if (late_.addend.first != nullptr) combine(late_.addend, [](F32 a, F32 b) { return a + b; });
  }

 private:
  using Row = F32[1][kVectors];

  LINNET_INLINE F32 read(const void* address, int v) const {
    const std::byte* vector = static_cast<const std::byte*>(address) + v * kVectorBytes;
    return kVectors > 1 ? load<F32>(vector) : load_partial(vector, columns_);
  }
  LINNET_INLINE void read(const void* address, F32 (&vectors)[kVectors]) const {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) vectors[v] = read(address, v);
  }

  template <typename Function>
  LINNET_INLINE void update_rows(Function function) const {
    const ptrdiff_t stride = task_.y_stride;
    std::byte* address = task_.y + tiles_.first_row * stride + 4 * ptrdiff_t{column_};
    for (int row = tiles_.first_row, end = tiles_.end_row; row < end; ++row, address += stride) {
      Row y;
      read(address, y[0]);
      function(y, row);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        kVectors > 1 ? store(address + v * kVectorBytes, y[0][v])
                     : store_partial(address, y[0][v], columns_);
      }
    }
  }

  template <typename Function>
  LINNET_INLINE void update(Function function) const {
    update_rows([&](Row& y, int row) {
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) y[0][v] = function(y[0][v], row, v);
    });
  }

  template <typename Function>
  LINNET_INLINE void combine(LateEpilogue::Operand operand, Function function) const {
    const std::byte* first = operand.first + 4 * ptrdiff_t{column_};
    update(
        [&](F32 x, int row, int v) { return function(x, read(first + row * operand.stride, v)); });
  }

  LINNET_INLINE void rescale_blocks() const {
    F32 weight_sums[kVectors];
    F32 biases[kVectors];
    read(tiles_.weight_sums + 4 * ptrdiff_t{column_ - tiles_.first_column}, weight_sums);
    read(task_.float_bias + column_, biases);
    update_rows(
        [&, encodings = task_.encodings, stride = task_.encodings_per_row](Row& y, int row) {
          const DynamicEncoding encoding = encodings[row * stride];
          const F32 offset = splat(-static_cast<float>(encoding.zero_point));
          LINNET_UNROLL
          for (int v = 0; v < kVectors; ++v)
            y[0][v] = fma(offset, weight_sums[v], y[0][v]) * encoding.scale + biases[v];
        });
  }

  // The epilogue that a float kernel applies in registers, for sums that were stored without it.
  // Most layers need none of it, or only a residual.
  LINNET_INLINE void apply_early_epilogue() const {
    const EpilogueParams& epilogue = task_.epilogue;
    const bool activates = epilogue.min != -__builtin_inff() || epilogue.max != __builtin_inff() ||
                           epilogue.hard_swish || task_.slopes != nullptr;
    const int residuals = task_.residual_columns - column_;
    if (activates || (residuals > 0 && residuals < columns_)) {
      update_rows([&](Row& y, int row) { apply_float_epilogue(y, task_, row, column_, columns_); });
    } else if (residuals > 0) {
      combine({task_.residual, task_.residual_stride}, [](F32 a, F32 b) { return a + b; });
    }
  }

  const GemmTask& task_;
  const LateEpilogue& late_;
  const StoredTiles& tiles_;
  int column_;
  int columns_;
};

}  // namespace

void prefetch_late_operands(const GemmTask& task, int first_row, int end_row, int first_column,
                            int columns) {
  constexpr int kFloatsPerLine = 16;
  const LateEpilogue::Operand operands[] = {{task.y, task.y_stride},
                                            {task.residual, task.residual_stride},
                                            task.late->factor,
                                            task.late->addend};
  for (const auto& [first, stride] : operands) {
    for (int row = first_row; first != nullptr && row < end_row; ++row) {
      for (int column = first_column; column < first_column + columns; column += kFloatsPerLine) {
        __builtin_prefetch(first + row * stride + 4 * ptrdiff_t{column});
      }
    }
  }
}

[[gnu::flatten]] void run_late_epilogue(const GemmTask& task, const StoredTiles& tiles) {
  int first = 0;
  for (; first + 4 * kLanes <= tiles.columns; first += 4 * kLanes) {
    Strip<4>(task, tiles, first).run();
  }
  for (; first + 2 * kLanes <= tiles.columns; first += 2 * kLanes) {
    Strip<2>(task, tiles, first).run();
  }
  for (; first < tiles.columns; first += kLanes) Strip<1>(task, tiles, first).run();
}

void run_epilogue_on_sums(const GemmTask& task, int first_row, int end_row) {
  constexpr LateEpilogue kNothingMore{};
  GemmTask whole = task;
  if (whole.late == nullptr) whole.late = &kNothingMore;
  run_late_epilogue(whole, {Stored::kFloatSums, first_row, end_row, 0, task.columns});
}

}  // namespace linnet::cpu::LINNET_ISA
