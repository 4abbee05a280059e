// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/block_gemm.h"

#include "backends/cpu/kernels/compression.h"
#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/streaming.h"
#include "backends/cpu/vector/ordered_dot.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

constexpr int kVectors = kBlockPanelVectors;
constexpr int kColumns = kVectors * kLanes;
// NEON also needs registers for the rows, since its multiplications take no memory operands.
constexpr int kTileRows = kRegisters >= 32 && kLanes > 4 ? 6 : 4;

// The accumulator of one block. Without dot products of bytes, each lane is a pair of int16 sums.
// Each of those gets 16 products of a field and a byte, which cannot overflow it.
struct BlockSum {
  LINNET_INLINE void start(const std::byte* term) {
    sum = kDotDepth == 4 ? splat(load<int32_t>(term)) : I32{};
  }
  LINNET_INLINE void add(I32 fields, I32 bytes) {
    if constexpr (kDotDepth == 4) {
      sum = dot_in_order(sum, fields, bytes);
    } else {
#ifdef __AVX2__
      const auto pairs = reinterpret<I16>(LINNET_MM(maddubs_epi16)(raw(fields), raw(bytes)));
#elif defined(LINNET_NEON)
      const auto w = reinterpret<int8x16_t>(fields);
      const auto a = reinterpret<int8x16_t>(bytes);
      const I16 pairs = vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(a)), vmull_high_s8(w, a));
#else
      const auto w = reinterpret<I16>(fields);
      const auto a = reinterpret<I16>(bytes);
      const I16 pairs =
          (w & 0xff) * (reinterpret<I16>(reinterpret<U16>(a) << 8) >> 8) + (w >> 8) * (a >> 8);
#endif
      // Without these barriers the compiler reassociates the additions, and runs out of registers.
      sum = materialize(in_register(reinterpret<I32>(reinterpret<I16>(sum) + pairs)));
    }
  }
  LINNET_INLINE I32 total(const std::byte* term) const {
    return kDotDepth == 4 ? sum : dot(splat(load<int32_t>(term)), sum, splat(0x00010001));
  }

  I32 sum;
};

template <int kBits, bool kHalfScales>
constexpr ptrdiff_t kBlockBytes = kColumns*((kHalfScales ? 2 : 4) + kBlockDepth * kBits / 8);

// kRows rows by one panel. Each block is summed in integers, then scaled and added as floats.
// Unless `ahead` is 0, the weights that many bytes further on are prefetched.
template <int kBits, bool kHalfScales, int kRows>
[[gnu::noinline]] void run_tile(const GemmTask& __restrict task, const std::byte* weights, int row,
                                int column, ptrdiff_t ahead) {
  constexpr int kFields = 8 / kBits;
  constexpr ptrdiff_t kScaleBytes = kHalfScales ? kVectorBytes / 2 : kVectorBytes;
  constexpr ptrdiff_t kCacheLine = 64;
  const I32 mask = splat(((1 << kBits) - 1) * 0x01010101);
  const ptrdiff_t row_stride = task.a.stride;
  const std::byte* a = task.a.first + row * row_stride;
  F32 totals[kRows][kVectors] = {};
  for (int left = task.words_per_segment; left > 0; --left, a += kBlockRowBytes) {
    if (kRows == 1 && task.streams) {
      prefetch_stream<kBlockBytes<kBits, kHalfScales>>(weights);
    } else if (ahead != 0) {
      LINNET_UNROLL
      for (ptrdiff_t at = 0; at < kBlockBytes<kBits, kHalfScales>; at += kCacheLine) {
        __builtin_prefetch(weights + ahead + at, 0, 2);
      }
    }
    BlockSum sums[kRows][kVectors];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors].start(a + i / kVectors * row_stride + kBlockDepth);
    }
    const std::byte* words = weights + kVectors * kScaleBytes;
    LINNET_UNROLL
    for (int word = 0; word < kBlockDepth / 4; ++word) {
      I32 w[kVectors];
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const U32 stored = load<U32>(words + (word / kFields * kVectors + v) * kVectorBytes);
        w[v] = reinterpret<I32>(stored >> word % kFields * kBits) & mask;
      }
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const I32 bytes = splat(load<int32_t>(a + r * row_stride + 4 * word));
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v].add(w[v], bytes);
      }
    }
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const std::byte* stored = weights + v * kScaleBytes;
      const F32 scales = kHalfScales ? widen_halves(stored) : load<F32>(stored);
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        totals[r][v] =
            fma(to_float(sums[r][v].total(a + r * row_stride + kBlockDepth)), scales, totals[r][v]);
      }
    }
    weights += kBlockBytes<kBits, kHalfScales>;
  }
  LINNET_UNROLL
  for (int r = 0; r < kRows; ++r) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int first = column + v * kLanes;
      if (first >= task.columns) break;
      store_partial(task.y + (row + r) * task.y_stride + 4 * ptrdiff_t{first}, totals[r][v],
                    min(task.columns - first, kLanes));
    }
  }
}

template <int kBits, bool kHalfScales>
void multiply(const GemmTask& task) {
  constexpr ptrdiff_t kHeaderBytes = ptrdiff_t{4} * kColumns;
  const ptrdiff_t panel_bytes =
      kHeaderBytes + task.words_per_segment * kBlockBytes<kBits, kHalfScales>;
  const std::byte* panel = task.panels;
  for (int column = 0; column < task.columns; column += kColumns, panel += panel_bytes) {
    const std::byte* blocks = panel + kHeaderBytes;
    int row = 0;
    for (; row + kTileRows <= task.a.count; row += kTileRows) {
      const ptrdiff_t ahead = task.prefetches && row == 0 ? panel_bytes : 0;
      run_tile<kBits, kHalfScales, kTileRows>(task, blocks, row, column, ahead);
    }
    for (; row + 2 <= task.a.count; row += 2) {
      run_tile<kBits, kHalfScales, 2>(task, blocks, row, column, 0);
    }
    if (row < task.a.count) run_tile<kBits, kHalfScales, 1>(task, blocks, row, column, 0);
    if (task.late == nullptr) continue;
    run_late_epilogue(task, {Stored::kBlockSums, 0, task.a.count, column,
                             min(task.columns - column, kColumns), panel});
  }
}

using Bytes16 = uint8_t __attribute__((vector_size(16)));

// Reorders a row, so that each four elements multiply the same field of four bytes of weights.
template <int kFields, int... kI>
LINNET_INLINE Bytes16 in_field_order(Bytes16 x, std::integer_sequence<int, kI...> /*lanes*/) {
  constexpr int kGroup = 4 * kFields;
  return __builtin_shufflevector(x, x,
                                 (kI / kGroup * kGroup + kI % 4 * kFields + kI % kGroup / 4)...);
}

template <int kWeightBits>
void arrange_blocks(const uint8_t* stored, int64_t depth, std::byte* row) {
  constexpr int kFieldBits = kWeightBits == 8 ? 4 : kWeightBits;
  for (; depth > 0; depth -= kBlockDepth, stored += kBlockDepth) {
    uint32_t sum = 0;
    for (int i = 0; i < kBlockDepth; ++i) sum += stored[i];
    const int32_t term = (128 * kBlockDepth - static_cast<int32_t>(sum)) * (1 << (kFieldBits - 1));
    // The low bits of an 8-bit weight have no offset.
    for (int part = 0; part < kWeightBits / kFieldBits; ++part, row += kBlockRowBytes) {
      for (int i = 0; i < kBlockDepth; i += 16) {
        store(row + i, in_field_order<8 / kFieldBits>(load<Bytes16>(stored + i) ^ 0x80,
                                                      std::make_integer_sequence<int, 16>()));
      }
      store(row + kBlockDepth, part == 0 ? term : 0);
    }
  }
}

void arrange_row(const uint8_t* stored, int64_t depth, int weight_bits, std::byte* row) {
  if (weight_bits == 8) return arrange_blocks<8>(stored, depth, row);
  weight_bits == 4 ? arrange_blocks<4>(stored, depth, row) : arrange_blocks<2>(stored, depth, row);
}

template <int kBits, bool kHalfScales>
constexpr BlockGemmDescriptor kDescriptor = {kBits, kHalfScales, multiply<kBits, kHalfScales>};

}  // namespace

extern constinit const BlockGemmKernels block_gemm_kernels = {
    {kDescriptor<4, true>, kDescriptor<4, false>, kDescriptor<2, true>, kDescriptor<2, false>},
    arrange_row};

}  // namespace linnet::cpu::LINNET_ISA
