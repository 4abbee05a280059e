// SPDX-License-Identifier: Apache-2.0

#pragma once

// Summaries of a GEMM's rows and columns: the sums that compensate for zero points, and the marks
// of weights that are not finite. GemmKernels says what each does.

#include "backends/cpu/kernels/gemm_panel.h"

namespace linnet::cpu::LINNET_ISA {

inline void row_terms(const GemmRows& rows, int bytes_per_segment, int32_t factor, int32_t* terms) {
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

inline void add_column_sums(const std::byte* weights, ptrdiff_t stride, int count, uint32_t start,
                            uint32_t factor, uint32_t* biases) {
  const I32 ones = splat(int32_t{kDotDepth == 4 ? 0x01010101 : 0x00010001});
  U32 sums = start - U32{};
  for (; count > 0; --count, weights += stride) {
    sums += reinterpret<U32>(dot(I32{}, ones, load<I32>(weights)));
  }
  store(biases, load<U32>(biases) + factor * sums);
}

inline void mark_non_finite(const std::byte* weights, ptrdiff_t stride, int count, float* marks) {
  LargestMagnitude largest;
  for (; count > 0; --count, weights += stride) largest.include(load<F32>(weights));
  store(marks, largest.per_lane() * 0);
}

}  // namespace linnet::cpu::LINNET_ISA
