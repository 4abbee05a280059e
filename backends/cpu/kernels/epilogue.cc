#include "backends/cpu/kernels/epilogue.h"

#include "backends/cpu/vector/activations.h"
#include "runtime/arithmetic/dynamic_range.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// Up to kVectors vectors of columns, from the tiles' column `first` on. Only one may be partial.
template <int kVectors>
LINNET_INLINE void finish_columns(const GemmTask& __restrict task,
                                  const LateEpilogue& __restrict late,
                                  const StoredTiles& __restrict tiles, int first) {
  const int column = tiles.first_column + first;
  const int columns = kVectors > 1 ? kVectors * kLanes : min(tiles.columns - first, kLanes);
  const auto read = [&](const void* address, int v) __attribute__((always_inline)) {
    const std::byte* vector = static_cast<const std::byte*>(address) + v * kVectorBytes;
    return kVectors > 1 ? load<F32>(vector) : load_partial(vector, columns);
  };
  const std::byte* header = tiles.header + 4 * ptrdiff_t{first};
  for (int row = tiles.first_row; row < tiles.end_row; ++row) {
    F32 y[1][kVectors];
    const auto update = [&](auto function) __attribute__((always_inline)) {
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) y[0][v] = function(y[0][v], v);
    };
    const auto row_of = [&](const std::byte* operand, ptrdiff_t step) {
      return operand + row * step + 4 * ptrdiff_t{column};
    };
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) y[0][v] = read(row_of(task.y, task.y_step), v);

    if (tiles.contents != Stored::kResults) {
      const DynamicEncoding& encoding = late.encodings[row * late.encodings_per_row];
      if (tiles.contents == Stored::kIntegerSums) {
        // Each sum has started from the header's first row, and so holds it once already.
        const int32_t zero_point = encoding.zero_point + 128 - kDotOffset - 1;
        update([&](F32 sum, int v) {
          const I32 centred =
              reinterpret<I32>(sum) + zero_point * load<I32>(header + v * kVectorBytes);
          return to_float(centred) *
                 (encoding.scale * load<F32>(header + tiles.header_step + v * kVectorBytes));
        });
      } else {
        const F32 zero_point = splat(-static_cast<float>(encoding.zero_point));
        update([&](F32 sum, int v) {
          return fma(zero_point, load<F32>(header + v * kVectorBytes), sum) * encoding.scale;
        });
      }
      update([&](F32 x, int v) { return x + read(late.bias + column, v); });
      finish_floats(y, task, row, column, columns);
    }
    if (late.activation == SmoothActivation::kGelu) {
      update([](F32 x, int /*v*/) { return gelu(x); });
    } else if (late.activation == SmoothActivation::kGeluByTanh) {
      update([](F32 x, int /*v*/) { return gelu_by_tanh(x); });
    } else if (late.activation == SmoothActivation::kSilu) {
      update([](F32 x, int /*v*/) { return x * logistic(x); });
    }
    if (late.factor.first != nullptr) {
      update(
          [&](F32 x, int v) { return x * read(row_of(late.factor.first, late.factor.step), v); });
    }
    if (late.addend.first != nullptr) {
      update(
          [&](F32 x, int v) { return x + read(row_of(late.addend.first, late.addend.step), v); });
    }
    store_words(y, task, row, column, columns);
  }
}

}  // namespace

[[gnu::flatten]] void run_late_epilogue(const GemmTask& task, const StoredTiles& tiles) {
  int first = 0;
  for (; kRegisters >= 32 && first + 4 * kLanes <= tiles.columns; first += 4 * kLanes) {
    finish_columns<4>(task, *task.late, tiles, first);
  }
  for (; first + 2 * kLanes <= tiles.columns; first += 2 * kLanes) {
    finish_columns<2>(task, *task.late, tiles, first);
  }
  for (; first < tiles.columns; first += kLanes) finish_columns<1>(task, *task.late, tiles, first);
}

}  // namespace linnet::cpu::LINNET_ISA
