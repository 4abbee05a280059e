// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/depthwise_tiles.h"
#include "backends/cpu/kernels/paired_depthwise.h"
#include "backends/cpu/vector/ordered_dot.h"
#include "backends/cpu/vector/requantize.h"

#ifdef __ARM_FEATURE_DOTPROD
#include "backends/cpu/kernels/depthwise_neon.h"
#endif

namespace linnet::cpu::LINNET_ISA {
namespace {

void interleave(const uint8_t* const* rows, ptrdiff_t count, std::byte* plane) {
  const uint8_t* const a = rows[0];
  const uint8_t* const b = rows[1];
  if constexpr (kDotDepth == 4) {
    const uint8_t* const c = rows[2];
    const uint8_t* const d = rows[3];
    for (ptrdiff_t i = 0; i < count; i += kVectorBytes) {
      I32 words[4];
      const auto row = [&](const uint8_t* bytes) {
        return to_block_order(dot_operand(load<U8>(bytes + i)));
      };
      interleave_in_blocks(row(a), row(b), row(c), row(d), words);
      LINNET_UNROLL
      for (int part = 0; part < 4; ++part) store(plane + 4 * i + part * kVectorBytes, words[part]);
    }
  } else {
    for (ptrdiff_t i = 0; i < count; i += kLanes) {
      store(plane + 4 * i, widen_bytes(a + i) | widen_bytes(b + i) << 16);
    }
  }
}

void fill(std::byte* plane, ptrdiff_t count, uint32_t word) {
  for (ptrdiff_t i = 0; i < count; i += kLanes) store(plane + 4 * i, word - U32{});
}

template <bool kWhole>
LINNET_INLINE void store_pixels(uint8_t* y, ptrdiff_t pixel_stride, U8 bytes, int pixels,
                                int lanes) {
  if (kWhole) lanes = kLanes;
  if (kWhole || pixels > 0) store_part<4, 0>(y, bytes, lanes);
  if (kWhole || pixels > 1) store_part<4, 1>(y + pixel_stride, bytes, lanes);
  if (kWhole || pixels > 2) store_part<4, 2>(y + 2 * pixel_stride, bytes, lanes);
  if (kWhole || pixels > 3) store_part<4, 3>(y + 3 * pixel_stride, bytes, lanes);
}

// Four pixels of one vector of channels.
LINNET_INLINE U8 requantize_pixels(const Requantizer& requantizer, bool may_overflow, F32 factor,
                                   const I32 (&sums)[4]) {
  if (may_overflow) [[unlikely]]
    return from_block_order(
        requantizer.in_blocks_saturating(sums, {factor, factor, factor, factor}));
  const Requantizer::Multiplier multiplier = Requantizer::multiplier(factor);
  return from_block_order(
      requantizer.in_blocks(sums, {multiplier, multiplier, multiplier, multiplier}));
}

// One vector of channels, over all pixels of the task. A nonzero kTaps keeps the weights in
// registers. With 0, the number of taps and passes is read at run time.
template <int kRows, int kTaps>
LINNET_INLINE void integer_block(const IntegerDepthwiseRows& __restrict task,
                                 const std::byte* packed, ptrdiff_t channel,
                                 const Requantizer& requantizer) {
  constexpr int kPixels = kTaps == 0 ? 8 / kRows : 4;
  const ptrdiff_t channels = task.channels;
  const ptrdiff_t pixel_stride = task.pixel_stride;
  const int lanes = static_cast<int>(min<ptrdiff_t>(kLanes, channels - channel));
  const I32 bias = load<I32>(packed);
  const F32 factor = load<F32>(packed + kVectorBytes);
  const int passes = load<int32_t>(packed + 2 * kVectorBytes);
  const auto weights = [&](int pass, int tap, int row) {
    return load<I32>(packed + pass * task.pass_bytes +
                     (kDepthwiseHeaderVectors + tap * task.packed_rows + row) * kVectorBytes);
  };
  I32 kept[kTaps + 1][kRows];
  LINNET_UNROLL
  for (int i = 0; i < kTaps * kRows; ++i)
    kept[i / kRows][i % kRows] = weights(0, i / kRows, i % kRows);

  const std::byte* planes = task.planes + 4 * channel;
  uint8_t* y = task.y + channel;
  for (int left = task.pixels; left > 0; left -= kPixels) {
    I32 sums[kRows][kPixels];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kPixels; ++i) sums[i / kPixels][i % kPixels] = bias;
    const auto add_tap = [&](int tap, const I32(&w)[kRows]) __attribute__((always_inline)) {
      const std::byte* words = planes + task.tap_offsets[tap];
      LINNET_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const I32 a = load<I32>(words + p * pixel_stride);
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][p] = dot(sums[r][p], a, w[r]);
      }
    };
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) add_tap(tap, kept[tap]);
    for (int pass = 0; kTaps == 0 && pass < passes; ++pass) {
      for (int tap = 0; tap < task.taps; ++tap) {
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) kept[kTaps][r] = weights(pass, tap, r);
        add_tap(tap, kept[kTaps]);
      }
    }
    LINNET_UNROLL
    for (int i = 0; i < kRows * kPixels; i += 4) {
      const int r = i / kPixels;
      const int p = i % kPixels;
      const U8 bytes =
          requantize_pixels(requantizer, kTaps == 0 && task.epilogue.may_overflow, factor,
                            {sums[r][p], sums[r][p + 1], sums[r][p + 2], sums[r][p + 3]});
      uint8_t* target = y + r * task.y_row_stride + p * channels;
      if (left >= kPixels && lanes == kLanes) [[likely]] {
        store_pixels<true>(target, channels, bytes, 4, lanes);
      } else {
        store_pixels<false>(target, channels, bytes, left - p, lanes);
      }
    }
    planes += kPixels * pixel_stride;
    y += kPixels * channels;
  }
}

template <int kRows>
[[gnu::noinline]] void integer_rows_of(const IntegerDepthwiseRows& __restrict task) {
  const Requantizer requantizer(task.epilogue);
  // NEON without dot products needs the registers for its products.
  constexpr bool kKeepsTaps = kRegisters >= 32 && (kDotDepth == 4 || kLanes > 4);
  const std::byte* packed = task.packed;
  for (ptrdiff_t channel = 0; channel < task.channels; channel += kLanes) {
    if (kKeepsTaps && !task.epilogue.may_overflow && task.taps == 3 &&
        load<int32_t>(packed + 2 * kVectorBytes) == 1) {
      integer_block<kRows, 3>(task, packed, channel, requantizer);
    } else {
      integer_block<kRows, 0>(task, packed, channel, requantizer);
    }
    packed += (kDepthwiseHeaderVectors + ptrdiff_t{task.taps} * task.packed_rows) * kVectorBytes;
  }
}

// A single output pixel, as in a streaming model, which computes one frame at a time.
void integer_pixel(const IntegerDepthwiseRows& __restrict task) {
  const Requantizer requantizer(task.epilogue);
  const ptrdiff_t tap_bytes = ptrdiff_t{task.packed_rows} * kVectorBytes;
  const std::byte* packed = task.packed;
  for (ptrdiff_t channel = 0; channel < task.channels; channel += kLanes) {
    const std::byte* weights = packed + ptrdiff_t{kDepthwiseHeaderVectors} * kVectorBytes;
    I32 sum = load<I32>(packed);
    for (int pass = load<int32_t>(packed + 2 * kVectorBytes); pass-- > 0;) {
      for (int tap = 0; tap < task.taps; ++tap) {
        sum = dot(sum, load<I32>(task.planes + 4 * channel + task.tap_offsets[tap]),
                  load<I32>(weights + pass * task.pass_bytes + tap * tap_bytes));
      }
    }
    const F32 factor = load<F32>(packed + kVectorBytes);
    store_part<4, 0>(
        task.y + channel,
        requantize_pixels(requantizer, task.epilogue.may_overflow, factor, {sum, sum, sum, sum}),
        static_cast<int>(min<ptrdiff_t>(kLanes, task.channels - channel)));
    packed = weights + task.taps * tap_bytes;
  }
}

void integer_rows(const IntegerDepthwiseRows& task) {
  if (task.rows == 1 && task.pixels == 1) return integer_pixel(task);
  task.rows == 2 ? integer_rows_of<2>(task) : integer_rows_of<1>(task);
}

constexpr int block_bytes_3x3(int stride) {
  return (kDepthwiseHeaderVectors + 3 * (3 - stride)) * kVectorBytes;
}

// kVectorBytes channels of the pixels [first, end). The window's three columns stay in registers,
// interleaved. That permutes the lanes, and narrowing to bytes undoes the permutation for free.
template <int kStride, int kRows, bool kOnePass>
[[gnu::noinline]] void slide_3x3(const Depthwise3x3Rows& __restrict task, const std::byte* packed,
                                 ptrdiff_t channel, ptrdiff_t first, ptrdiff_t end, int passes) {
  // With wide vectors, the stride from pixel to pixel is too long for hardware prefetchers.
  constexpr bool kPrefetches = kLanes > 4;
  const ptrdiff_t channels = task.channels;
  const int count = static_cast<int>(min<ptrdiff_t>(kVectorBytes, channels - channel));
  const Requantizer requantizer(task.epilogue);
  const uint8_t* const rows[] = {task.x[0], task.x[1], task.x[2], task.x[3]};
  ptrdiff_t at = (first * kStride - task.pad_before) * channels + channel;
  const ptrdiff_t y_row_stride = task.y_row_stride;
  const size_t row_size = task.input_width * channels;
  const auto next_column = [&](I32(&words)[4]) __attribute__((always_inline)) {
    if (static_cast<size_t>(at) < row_size) [[likely]] {
      LINNET_UNROLL
      for (int row = 0; row < (2 + kRows) * kPrefetches; ++row)
        __builtin_prefetch(rows[row] + at + 64);
      const auto bytes = [&](int row) { return dot_operand(load<U8>(rows[row] + at)); };
      const U8 third = bytes(2);
      interleave_in_blocks(bytes(0), bytes(1), third, kRows == 2 ? bytes(3) : third, words);
    } else {
      words[0] = words[1] = words[2] = words[3] =
          reinterpret<I32>(dot_operand(splat(task.padding)));
    }
    at += channels;
  };
  const auto vector = [&](int part, int index) {
    return packed + part * block_bytes_3x3(kStride) + index * kVectorBytes;
  };
  const auto weights = [&](int part, int tap, int row, int pass = 0) {
    return load<I32>(vector(part, kDepthwiseHeaderVectors + tap * (3 - kStride) + row) +
                     pass * task.pass_bytes);
  };
  constexpr bool kKeepsWeights = kStride == 2 && (kOnePass || kDotOffset == 0);
  I32 kept[4][3];
  LINNET_UNROLL
  for (int i = 0; i < 12 * kKeepsWeights; ++i) kept[i / 3][i % 3] = weights(i / 3, i % 3, 0);

  Requantizer::Multiplier multipliers[4];
  LINNET_UNROLL
  for (int part = 0; part < 4; ++part)
    multipliers[part] = Requantizer::multiplier(load<F32>(vector(part, 1)));

  // Reloaded for each pixel, since no registers are left for them.
  const auto& stored_multipliers = *in_register(&multipliers);

  I32 columns[3][4];
  next_column(columns[kStride]);
  if (kStride == 1) next_column(columns[2]);
  uint8_t* y = task.y + first * channels + channel;
  for (ptrdiff_t pixel = first; pixel < end; ++pixel, y += channels) {
    LINNET_UNROLL
    for (int tap = 0; tap < 3; ++tap) {
      if (tap + kStride >= 3) {
        next_column(columns[tap]);
        continue;
      }
      LINNET_UNROLL
      for (int part = 0; part < 4; ++part) columns[tap][part] = columns[(tap + kStride) % 3][part];
    }
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      if (kPrefetches) __builtin_prefetch(y + row * y_row_stride + 64, 1);
      I32 sums[4];
      LINNET_UNROLL
      for (int part = 0; part < 4; ++part) sums[part] = materialize(load<I32>(vector(part, 0)));
      LINNET_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        I32 w[4];
        LINNET_UNROLL
        for (int part = 0; part < 4; ++part) {
          w[part] = kKeepsWeights ? kept[part][tap] : materialize(weights(part, tap, row));
        }
        LINNET_UNROLL
        for (int part = 0; part < 4; ++part) {
          sums[part] = dot_in_order(sums[part], columns[tap][part], w[part]);
        }
      }
      for (int pass = 1; !kOnePass && pass < passes; ++pass) {
        LINNET_UNROLL
        for (int i = 0; i < 12; ++i) {
          sums[i % 4] = dot(sums[i % 4], columns[i / 4][i % 4], weights(i % 4, i / 4, row, pass));
        }
      }
      store_part<1, 0>(y + row * y_row_stride, requantizer.in_blocks(sums, stored_multipliers),
                       count);
    }
  }
}

template <int kStride, int kRows>
void rows_3x3_of(const Depthwise3x3Rows& __restrict task) {
  for (ptrdiff_t first = 0; first < task.output_width; first += task.stretch) {
    const ptrdiff_t end = min<ptrdiff_t>(first + task.stretch, task.output_width);
    const std::byte* packed = task.packed;
    for (ptrdiff_t channel = 0; channel < task.channels;
         channel += kVectorBytes, packed += 4 * block_bytes_3x3(kStride)) {
      int passes = 1;
      LINNET_UNROLL
      for (int part = 0; part < 4; ++part) {
        passes =
            max(passes, load<int32_t>(packed + part * block_bytes_3x3(kStride) + 2 * kVectorBytes));
      }
#ifdef __ARM_FEATURE_DOTPROD
      if (kRows == 2 && passes == 1 && task.channels % kHalfChannels == 0) {
        const auto slide =
            Requantizer::needs_clamp(task.epilogue) ? slide_half_3x3<true> : slide_half_3x3<false>;
        for (int half = 0; half < 2 && channel + half * kHalfChannels < task.channels; ++half) {
          slide(task, packed + 2 * half * block_bytes_3x3(1), block_bytes_3x3(1),
                channel + half * kHalfChannels, first, end);
        }
        continue;
      }
#endif
      if (passes == 1) {
        slide_3x3<kStride, kRows, true>(task, packed, channel, first, end, 1);
      } else {
        slide_3x3<kStride, kRows, false>(task, packed, channel, first, end, passes);
      }
    }
  }
}

void rows_3x3(const Depthwise3x3Rows& task) {
  if (task.stride == 2) return rows_3x3_of<2, 1>(task);
  task.rows == 2 ? rows_3x3_of<1, 2>(task) : rows_3x3_of<1, 1>(task);
}

#if defined(LINNET_NEON) && !defined(__ARM_FEATURE_DOTPROD)
// The input's zero point is subtracted as it is widened, so padding can be skipped. Conversion to
// integers saturates here, so EpilogueParams::may_overflow needs no care.
struct Widening {
  using Row = WideningDepthwiseRow;
  using Value = I16;
  using Sums = WideSums;
  static constexpr int kChannels = 2 * kLanes;

  LINNET_INLINE static I16 input(const Row& row, const uint8_t* x) {
    return widen_to_int16(x, row.input_zero_point);
  }
  LINNET_INLINE static void activate(const Row& /*row*/, auto& /*tile*/) {}
  LINNET_INLINE static void store_outputs(const Row& row, ptrdiff_t channel, Sums sums,
                                          uint8_t* y) {
    const Requantizer requantizer(row.epilogue);
    const I32 low = requantizer.scale(sums.low, load<F32>(row.scales + channel));
    const I32 high = requantizer.scale(sums.high, load<F32>(row.scales + channel + kLanes));
    store_part<2, 0>(y, requantizer.clamp(narrow(low, high, low, high)), kChannels);
  }
};
constexpr auto widening_row_for = tiled_row_for<Widening>;
constexpr bool kPairsTaps = false;
#else
constexpr bool kPairsTaps = kDotDepth == 2;
DepthwiseRowKernel<WideningDepthwiseRow> widening_row_for(const WideningDepthwiseRow& /*row*/) {
  return nullptr;
}
#endif

}  // namespace

extern constinit const IntegerDepthwiseKernels integer_depthwise_kernels = {
    interleave,
    fill,
    integer_rows,
    kDotDepth == 4 && kRegisters >= 32 ? rows_3x3 : nullptr,
    kPairsTaps ? paired_run : nullptr,
    widening_row_for};

}  // namespace linnet::cpu::LINNET_ISA
