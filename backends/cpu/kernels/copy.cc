// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/copy.h"

#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// From this many bytes on, memcpy and memset are faster.
constexpr size_t kLongRun = 1024;

// Calls loop(move), where move(to, from) copies `bytes`: the choice of instructions is made once.
template <size_t kSize = 1, typename Loop>
LINNET_INLINE void with_mover(size_t bytes, const Loop& loop) {
  if (bytes == kSize) {
    loop([](std::byte* to, const std::byte* from) { __builtin_memcpy(to, from, kSize); });
  } else if (kSize > 1 && bytes < 2 * kSize) {
    loop([last = bytes - kSize](std::byte* to, const std::byte* from) {
      __builtin_memcpy(to, from, kSize);
      __builtin_memcpy(to + last, from + last, kSize);
    });
  } else if constexpr (kSize < kVectorBytes) {
    with_mover<2 * kSize>(bytes, loop);
  } else if (bytes < kLongRun) {
    loop([last = bytes - kSize](std::byte* to, const std::byte* from) {
      for (size_t i = 0; i < last; i += kSize) store(to + i, load<U8>(from + i));
      store(to + last, load<U8>(from + last));
    });
  } else {
    loop([bytes](std::byte* to, const std::byte* from) { __builtin_memcpy(to, from, bytes); });
  }
}

template <typename V, int... kI>
LINNET_INLINE V reversed(V x, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(x, x, (sizeof...(kI) - 1 - kI)...);
}

// `from` is the source's last element. The last vector overlaps the one before it.
template <typename T, int kBytes = kVectorBytes>
LINNET_INLINE void copy_backwards(const std::byte* from, std::byte* to, ptrdiff_t bytes) {
  using Elements [[gnu::vector_size(kBytes)]] = T;
  if constexpr (kBytes > kShortestReversal) {
    if (bytes < kBytes) return copy_backwards<T, kBytes / 2>(from, to, bytes);
  }
  for (ptrdiff_t next = 0; next < bytes; next += kBytes) {
    const ptrdiff_t at = min(next, bytes - kBytes);
    store(to + at, reversed(load<Elements>(from + sizeof(T) - kBytes - at),
                            std::make_integer_sequence<int, kBytes / sizeof(T)>()));
  }
}

template <typename T>
void reverse_with(const std::byte* from, std::byte* to, Runs runs) {
  for (int64_t i = 0; i < runs.count; ++i) {
    copy_backwards<T>(from + i * runs.from_stride, to + i * runs.to_stride,
                      static_cast<ptrdiff_t>(runs.bytes));
  }
}

void reverse_runs(const std::byte* from, std::byte* to, Runs runs, size_t element_bytes) {
  if (element_bytes == 1) return reverse_with<uint8_t>(from, to, runs);
  element_bytes == 2 ? reverse_with<uint16_t>(from, to, runs)
                     : reverse_with<uint32_t>(from, to, runs);
}

void copy_runs(const std::byte* from, std::byte* to, Runs runs) {
  int64_t first = 0;
  if (runs.bytes == 4 && runs.from_stride == 8 && runs.to_stride == 4) {
    // Every other word. The second load starts a word early, so as not to read past the last one.
    for (; first + kLanes <= runs.count; first += kLanes) {
      const U32 low = load<U32>(from + 8 * first);
      const U32 high = load<U32>(from + 8 * first + kVectorBytes - 4);
      store(to + 4 * first, unzip<0>(low, swap_lanes<1>(high, LaneIndices()), LaneIndices()));
    }
  }
  with_mover(runs.bytes, [&](auto move) {
    for (int64_t i = first; i < runs.count; ++i) {
      move(to + i * runs.to_stride, from + i * runs.from_stride);
    }
  });
}

void gather_runs(const std::byte* from, const uint32_t* offsets, std::byte* to, int64_t count,
                 size_t bytes) {
  with_mover(bytes, [&](auto move) {
    for (int64_t i = 0; i < count; ++i) move(to + i * bytes, from + offsets[i]);
  });
}

void dequantize(const uint8_t* from, float* to, int64_t count, uint8_t mask, int zero_point,
                const float* scales, int64_t block) {
  for (int64_t i = 0, end = block; i < count; end += block) {
    const float scale = *scales++;
    for (; i + kLanes <= end; i += kLanes) {
      store(to + i, to_float((widen_bytes(from + i) ^ mask) - zero_point) * scale);
    }
    for (; i < end; ++i) to[i] = static_cast<float>((from[i] ^ mask) - zero_point) * scale;
  }
}

template <typename T>
void fill_with(const std::byte* from, std::byte* to, Runs runs) {
  using Elements [[gnu::vector_size(kVectorBytes)]] = T;
  // A mask costs more than the two overlapping stores of a short copy.
  if (runs.from_stride == 0 && runs.bytes < kVectorBytes) {
    const Elements pattern = Elements{} + load<T>(from);
    return copy_runs(reinterpret_cast<const std::byte*>(&pattern), to, runs);
  }
  const size_t last = (runs.bytes - 1) / kVectorBytes * kVectorBytes;
  for (int64_t run = 0; run < runs.count; ++run) {
    const T element = load<T>(from + run * runs.from_stride);
    std::byte* target = to + run * runs.to_stride;
    if (runs.bytes >= kLongRun && (sizeof(T) == 1 || element == 0)) {
      __builtin_memset(target, static_cast<uint8_t>(element), runs.bytes);
      continue;
    }
    const U8 pattern = reinterpret<U8>(Elements{} + element);
    for (size_t i = 0; i < last; i += kVectorBytes) store(target + i, pattern);
    store_part<1, 0>(target + last, pattern, static_cast<int>(runs.bytes - last));
  }
}

void fill_runs(const std::byte* from, std::byte* to, Runs runs, size_t element_bytes) {
  if (element_bytes == 1) return fill_with<uint8_t>(from, to, runs);
  if (element_bytes == 2) return fill_with<uint16_t>(from, to, runs);
  if (element_bytes == 4) return fill_with<uint32_t>(from, to, runs);
  fill_with<uint64_t>(from, to, runs);
}

}  // namespace

extern constinit const CopyKernels copy_kernels = {
    copy_runs,
    fill_runs,
    reverse_runs,
    gather_runs,
    dequantize,
    transpose_matrix<uint8_t>,
    transpose_matrix<uint16_t>,
    transpose_matrix<uint32_t>,
};

}  // namespace linnet::cpu::LINNET_ISA
