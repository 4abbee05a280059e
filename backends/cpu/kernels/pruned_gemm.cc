// SPDX-License-Identifier: Apache-2.0

// A GEMM for weights that are mostly zero. The rows are transposed, so that each nonzero weight
// multiplies whole vectors of them, and the sums are transposed back.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/transpose.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

constexpr int kMostColumns = 2 * kLanes;

LINNET_INLINE PrunedColumn::Entry entry_of(const std::byte* column, ptrdiff_t index) {
  const std::byte* entry = column + sizeof(PrunedColumn) + index * sizeof(PrunedColumn::Entry);
  return {load<int32_t>(entry), load<float>(entry + sizeof(int32_t))};
}

// Zero times an input that is not finite is NaN, so the zeros that were left out do count there.
// `inputs` is one row, with `stride` floats between its elements.
[[gnu::cold]] void restore_nans(const GemmTask& task, const float* inputs, ptrdiff_t stride,
                                float* y) {
  int non_finite = 0;
  for (int i = 0; i < task.words_per_segment; ++i)
    non_finite += !__builtin_isfinite(inputs[i * stride]);
  const std::byte* column = task.panels;
  for (int i = 0; non_finite > 0 && i < task.columns; ++i) {
    const auto header = load<PrunedColumn>(column);
    int met = 0;
    for (int k = 0; k < header.count; ++k)
      met += !__builtin_isfinite(inputs[entry_of(column, k).position * stride]);
    if (met < non_finite) y[i] = __builtin_nanf("");
    column += header.bytes;
  }
}

// Multiplies up to kVectors * kLanes rows by all columns, and runs the epilogue on them.
template <int kVectors>
void multiply_rows(const GemmTask& __restrict task, int first_row, int rows) {
  if constexpr (kVectors > 1) {
    if (rows <= (kVectors - 1) * kLanes) return multiply_rows<kVectors - 1>(task, first_row, rows);
  }
  using Line = F32[kVectors];
  auto* const inputs = reinterpret_cast<Line*>(task.expansion);
  const int depth = task.words_per_segment;
  for (int i = 0; i < depth && rows < kVectors * kLanes; ++i) inputs[i][kVectors - 1] = F32{};
  transpose_matrix<uint32_t>(task.a.first + first_row * task.a.stride, task.a.stride,
                             task.expansion, sizeof(Line), rows, depth);
  std::byte* const y = task.y + first_row * task.y_stride;
  const std::byte* column = task.panels;
  for (int first = 0; first < task.columns; first += kMostColumns) {
    const int columns = min(task.columns - first, kMostColumns);
    Line results[kMostColumns];
    for (int i = 0; i < columns; ++i) {
      const auto header = load<PrunedColumn>(column);
      Line sums;
      LINNET_UNROLL
      for (F32& sum : sums) sum = splat(header.bias);
      for (ptrdiff_t k = 0; k < header.count; ++k) {
        const PrunedColumn::Entry entry = entry_of(column, k);
        const F32* line = in_register(&inputs[entry.position][0]);
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[v] = fma(line[v], splat(entry.weight), sums[v]);
      }
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) results[i][v] = sums[v];
      column += header.bytes;
    }
    transpose_matrix<uint32_t>(reinterpret_cast<const std::byte*>(results), sizeof(Line),
                               y + sizeof(float) * first, task.y_stride, columns, rows);
  }
  LargestMagnitude largest;
  for (int i = 0; i < depth; ++i) {
    LINNET_UNROLL
    for (const F32 x : inputs[i]) largest.include(x);
  }
  for (int row = 0; !__builtin_isfinite(largest.value()) && row < rows; ++row) {
    restore_nans(task, reinterpret_cast<const float*>(task.expansion) + row, kVectors * kLanes,
                 reinterpret_cast<float*>(y + row * task.y_stride));
  }
  run_epilogue_on_sums(task, first_row, first_row + rows);
}

}  // namespace

void multiply_pruned(const GemmTask& task) {
  // The blocks are of near-equal size, since one of few vectors would be bound by FMA latency.
  const int vectors = (task.a.count - 1) / kLanes + 1;
  const int blocks = (vectors - 1) / kPrunedVectors + 1;
  for (int block = 0; block < blocks; ++block) {
    const int first = vectors * block / blocks * kLanes;
    const int end = min(vectors * (block + 1) / blocks * kLanes, task.a.count);
    multiply_rows<kPrunedVectors>(task, first, end - first);
  }
}

}  // namespace linnet::cpu::LINNET_ISA
