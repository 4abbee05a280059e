// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/transpose.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// Shuffles are cheap only within pieces of 16 bytes. So a vector takes its pieces from several rows
// as it is loaded, and each 16-byte column of the vectors is transposed as a separate square.
constexpr int kPieceBytes = 16;
constexpr int kCacheLine = 64;
constexpr int kWholeBandBytes = 8 * kCacheLine;

template <typename T, int kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <typename V, int... kI>
LINNET_INLINE auto join(V a, V b, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(a, b, kI...);
}

template <int kBytes>
LINNET_INLINE auto load_pieces(const std::byte* first, ptrdiff_t stride) {
  if constexpr (kBytes == kPieceBytes) {
    return load<VectorOf<uint64_t, kPieceBytes>::Type>(first);
  } else {
    return join(load_pieces<kBytes / 2>(first, stride),
                load_pieces<kBytes / 2>(first + kBytes / kPieceBytes / 2 * stride, stride),
                std::make_integer_sequence<int, kBytes / 8>());
  }
}

// Alternates the elements of the lower (0) or upper (1) halves of each piece of a and b.
template <int kHalf, int kSide, typename V, int... kI>
LINNET_INLINE V zip_pieces(V a, V b, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(
      a, b, (kI / kSide * kSide + kHalf * kSide / 2 + kI % kSide / 2 + kI % 2 * sizeof...(kI))...);
}

// Transposes one tile. It writes kBytes to each of kSide rows of the target.
template <typename T, int kBytes>
LINNET_INLINE void transpose_tile(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                                  ptrdiff_t to_stride) {
  using V = typename VectorOf<T, kBytes>::Type;
  constexpr int kSide = kPieceBytes / sizeof(T);
  constexpr std::make_integer_sequence<int, kBytes / sizeof(T)> kIndices;
  V rows[kSide];
  LINNET_UNROLL
  for (int i = 0; i < kSide; ++i, from = in_register(from + from_stride)) {
    rows[i] = reinterpret<V>(load_pieces<kBytes>(from, kSide * from_stride));
  }
  LINNET_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    V zipped[kSide];
    LINNET_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = zip_pieces<0, kSide>(rows[i], rows[i + kSide / 2], kIndices);
      zipped[2 * i + 1] = zip_pieces<1, kSide>(rows[i], rows[i + kSide / 2], kIndices);
    }
    LINNET_UNROLL
    for (int i = 0; i < kSide; ++i) rows[i] = zipped[i];
  }
  LINNET_UNROLL
  for (int i = 0; i < kSide; ++i, to = in_register(to + to_stride)) store(to, rows[i]);
}

// How many cache lines that lie `stride` bytes apart fit the first-level cache, which has eight
// ways of 4 KiB.
ptrdiff_t lines_that_fit(ptrdiff_t stride) {
  return 8 * 4096 / max<ptrdiff_t>(min<ptrdiff_t>(stride & -stride, 4096), kCacheLine);
}

// How many rows the tiles go down before they go across.
template <typename T>
ptrdiff_t band_height(ptrdiff_t from_stride, ptrdiff_t to_stride, ptrdiff_t rows) {
  constexpr ptrdiff_t kTallest = kWholeBandBytes / sizeof(T);
  constexpr ptrdiff_t kUsual = kCacheLine / sizeof(T);
  // With few rows the target is written in order.
  if (rows <= kTallest) return rows;
  // Target rows that share cache sets evict each other, so each gets several lines at a time.
  const bool is_crowded = lines_that_fit(to_stride) <= (from_stride <= kWholeBandBytes ? 32 : 16);
  return is_crowded ? max(kUsual, min(kTallest, lines_that_fit(from_stride))) : kUsual;
}

// The last tile of each axis overlaps the one before it. Tiles go down a band of rows before they
// go across, so that each cache line of the target is written at once.
template <typename T, int kBytes>
void transpose_in_tiles(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                        ptrdiff_t to_stride, ptrdiff_t rows, ptrdiff_t columns) {
  constexpr ptrdiff_t kSize = sizeof(T);
  constexpr ptrdiff_t kHeight = kBytes / kSize;
  constexpr ptrdiff_t kWidth = kPieceBytes / kSize;
  constexpr ptrdiff_t kBand = kCacheLine / kSize;
  if constexpr (kBytes > kPieceBytes) {
    if (rows < kHeight) {
      return transpose_in_tiles<T, kBytes / 2>(from, from_stride, to, to_stride, rows, columns);
    }
  }
  const ptrdiff_t height = band_height<T>(from_stride, to_stride, rows);
  for (ptrdiff_t band = 0; band < rows; band += height) {
    for (ptrdiff_t j = 0; j < columns; j += kWidth) {
      const ptrdiff_t column = min(j, columns - kWidth);
      // These are more streams than a Zen 3's prefetchers follow. A Zen 5 is faster without help.
      if (kVectorBytes < 64 && kSize == 4 && height <= kBand) {
        LINNET_UNROLL
        for (ptrdiff_t i = 0; i < kWidth; ++i) {
          const ptrdiff_t ahead = band + height + j % kBand + i;
          __builtin_prefetch(from + ahead * from_stride + j / kBand * kCacheLine);
          __builtin_prefetch(to + (column + i) * to_stride + (band + kBand) * kSize, 1);
        }
      }
      for (ptrdiff_t i = band; i < min(band + height, rows); i += kHeight) {
        const ptrdiff_t row = min(i, rows - kHeight);
        transpose_tile<T, kBytes>(from + row * from_stride + column * kSize, from_stride,
                                  to + column * to_stride + row * kSize, to_stride);
      }
    }
  }
}

// Rows that are a large power of two apart map to a few sets of the cache, which then evicts a line
// before all its pieces are read. So a cache line of each row is first copied whole.
template <typename T>
void transpose_crowded(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                       ptrdiff_t to_stride, ptrdiff_t rows, ptrdiff_t columns) {
  constexpr ptrdiff_t kSize = sizeof(T);
  constexpr ptrdiff_t kWidth = kCacheLine / kSize;
  constexpr ptrdiff_t kMostRows = 64;
  alignas(kCacheLine) std::byte lines[kMostRows][kCacheLine];
  const ptrdiff_t height = min(rows, kMostRows);
  for (ptrdiff_t band = 0; band < rows; band += height) {
    const ptrdiff_t row = min(band, rows - height);
    for (ptrdiff_t j = 0; j < columns; j += kWidth) {
      const ptrdiff_t column = min(j, columns - kWidth);
      for (ptrdiff_t i = 0; i < height; ++i) {
        const std::byte* line = from + (row + i) * from_stride + column * kSize;
        __builtin_prefetch(line + 2 * kCacheLine);
        LINNET_UNROLL
        for (int k = 0; k < kCacheLine; k += kVectorBytes) store(lines[i] + k, load<U8>(line + k));
      }
      transpose_in_tiles<T, kVectorBytes>(
          lines[0], kCacheLine, to + column * to_stride + row * kSize, to_stride, height, kWidth);
    }
  }
}

// For a few dozen long rows, which are more streams than hardware prefetchers follow: reads a
// stretch of each band in turn, while that stretch of the target stays in the cache.
template <typename T>
void transpose_in_stretches(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                            ptrdiff_t to_stride, ptrdiff_t rows, ptrdiff_t columns) {
  constexpr ptrdiff_t kSize = sizeof(T);
  constexpr ptrdiff_t kBand = kCacheLine / kSize;
  constexpr ptrdiff_t kStretch = 256;
  for (ptrdiff_t j = 0; j < columns; j += kStretch) {
    const ptrdiff_t column = min(j, columns - kBand);
    for (ptrdiff_t band = 0; band < rows; band += kBand) {
      const ptrdiff_t row = min(band, rows - kBand);
      transpose_in_tiles<T, kVectorBytes>(from + row * from_stride + column * kSize, from_stride,
                                          to + column * to_stride + row * kSize, to_stride, kBand,
                                          min(kStretch, columns - column));
    }
  }
}

// For a matrix with a side of less than one piece. The compiler vectorises the first two loops.
template <typename T>
void transpose_narrow(const std::byte* __restrict from, ptrdiff_t from_stride,
                      std::byte* __restrict to, ptrdiff_t to_stride, int rows, int columns) {
  constexpr ptrdiff_t kSize = sizeof(T);
  const auto move = [&](ptrdiff_t row, ptrdiff_t column) {
    store(to + column * to_stride + row * kSize,
          load<T>(from + row * from_stride + column * kSize));
  };
  if (rows == 3 && to_stride == 3 * kSize) {
    for (ptrdiff_t i = 0; i < columns; ++i) {
      LINNET_UNROLL
      for (int k = 0; k < 3; ++k) {
        store(to + (3 * i + k) * kSize, load<T>(from + k * from_stride + i * kSize));
      }
    }
  } else if (columns == 3 && from_stride == 3 * kSize) {
    for (ptrdiff_t i = 0; i < rows; ++i) {
      LINNET_UNROLL
      for (int k = 0; k < 3; ++k) {
        store(to + k * to_stride + i * kSize, load<T>(from + (3 * i + k) * kSize));
      }
    }
  } else if (rows < columns) {
    for (ptrdiff_t row = 0; row < rows; ++row) {
      for (ptrdiff_t column = 0; column < columns; ++column) move(row, column);
    }
  } else {
    for (ptrdiff_t column = 0; column < columns; ++column) {
      for (ptrdiff_t row = 0; row < rows; ++row) move(row, column);
    }
  }
}

}  // namespace

template <typename T>
void transpose_matrix(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                      ptrdiff_t to_stride, int rows, int columns) {
  if (min(rows, columns) * sizeof(T) < kPieceBytes) {
    return transpose_narrow<T>(from, from_stride, to, to_stride, rows, columns);
  }
  // Only where a tile writes whole cache lines does this pay.
  if (kVectorBytes == kCacheLine && sizeof(T) == 4 && rows >= 32 && columns >= 2048 &&
      to_stride % kCacheLine == 0 && to_stride <= kWholeBandBytes) {
    return transpose_in_stretches<T>(from, from_stride, to, to_stride, rows, columns);
  }
  const ptrdiff_t fit = lines_that_fit(from_stride);
  const bool is_crowded =
      rows > 16 && (fit <= 16 || band_height<T>(from_stride, to_stride, rows) > fit);
  if (is_crowded && columns * sizeof(T) >= kCacheLine) {
    return transpose_crowded<T>(from, from_stride, to, to_stride, rows, columns);
  }
  transpose_in_tiles<T, kVectorBytes>(from, from_stride, to, to_stride, rows, columns);
}

template decltype(transpose_matrix<uint8_t>) transpose_matrix<uint8_t>;
template decltype(transpose_matrix<uint16_t>) transpose_matrix<uint16_t>;
template decltype(transpose_matrix<uint32_t>) transpose_matrix<uint32_t>;

}  // namespace linnet::cpu::LINNET_ISA
