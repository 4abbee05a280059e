// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/winograd.h"

#include "backends/cpu/vector/activations.h"
#include "backends/cpu/vector/requantize.h"
#include "backends/cpu/vector/values.h"

// If the channels do not fill whole vectors, the last vector overlaps the one before it.

namespace linnet::cpu::LINNET_ISA {
namespace {

// F(4, 3) evaluates its polynomials at 0, +-a, +-b and infinity. Floats lose the fewest bits near
// these points. Integers take 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

// The transforms in one dimension. Those of integers leave out all divisions, so their results are
// 2 and 24 times too large.

LINNET_INLINE void spread_taps(const F32 (&g)[3], F32 (&out)[4]) {
  out[0] = g[0];
  out[1] = (g[0] + g[2] + g[1]) * 0.5F;
  out[2] = (g[0] + g[2] - g[1]) * 0.5F;
  out[3] = g[2];
}

[[maybe_unused]] LINNET_INLINE void spread_taps(const I16 (&g)[3], I16 (&out)[4]) {
  out[0] = 2 * g[0];
  out[1] = g[0] + g[2] + g[1];
  out[2] = g[0] + g[2] - g[1];
  out[3] = 2 * g[2];
}

LINNET_INLINE void spread_taps(const F32 (&g)[3], F32 (&out)[6]) {
  const auto at_both_signs = [&](float point, float other, F32* pair) {
    const F32 even = fma(g[2], splat(point * point), g[0]);
    const float factor = 1 / (2 * point * point * (point * point - other * other));
    pair[0] = fma(g[1], splat(point), even) * factor;
    pair[1] = fma(g[1], splat(-point), even) * factor;
  };
  out[0] = g[0] * (1 / (kA * kA * kB * kB));
  at_both_signs(kA, kB, out + 1);
  at_both_signs(kB, kA, out + 3);
  out[5] = g[2];
}

// No value grows more than seven times. gather_sums applies the factors that would go beyond that.
[[maybe_unused]] LINNET_INLINE void spread_taps(const I16 (&g)[3], I16 (&out)[6]) {
  out[0] = 6 * g[0];
  out[1] = -2 * (g[0] + g[2] + g[1]);
  out[2] = -2 * (g[0] + g[2] - g[1]);
  out[3] = g[0] + 4 * g[2] + 2 * g[1];
  out[4] = g[0] + 4 * g[2] - 2 * g[1];
  out[5] = 6 * g[2];
}

template <typename V>
LINNET_INLINE void spread_inputs(const V (&d)[4], V (&out)[4]) {
  out[0] = d[0] - d[2];
  out[1] = d[1] + d[2];
  out[2] = d[2] - d[1];
  out[3] = d[1] - d[3];
}

LINNET_INLINE void spread_inputs(const F32 (&d)[6], F32 (&out)[6]) {
  const F32 even_a = fma(d[2], splat(-kB * kB), d[4]);
  const F32 odd_a = fma(d[1], splat(-kB * kB), d[3]);
  const F32 even_b = fma(d[2], splat(-kA * kA), d[4]);
  const F32 odd_b = fma(d[1], splat(-kA * kA), d[3]);
  out[0] = fma(fma(d[0], splat(-kB * kB), d[2]), splat(-kA * kA), even_a);
  out[1] = fma(odd_a, splat(kA), even_a);
  out[2] = fma(-odd_a, splat(kA), even_a);
  out[3] = fma(odd_b, splat(kB), even_b);
  out[4] = fma(-odd_b, splat(kB), even_b);
  out[5] = fma(odd_a, splat(-kA * kA), fma(d[3], splat(-kB * kB), d[5]));
}

// No value grows more than ten times.
[[maybe_unused]] LINNET_INLINE void spread_inputs(const I16 (&d)[6], I16 (&out)[6]) {
  const I16 even_a = d[4] - 4 * d[2];
  const I16 odd_a = d[3] - 4 * d[1];
  const I16 even_b = d[4] - d[2];
  const I16 odd_b = d[3] - d[1];
  out[0] = 4 * (d[0] - d[2]) + even_b;
  out[1] = even_a + odd_a;
  out[2] = even_a - odd_a;
  out[3] = even_b + 2 * odd_b;
  out[4] = even_b - 2 * odd_b;
  out[5] = d[5] - d[3] - 4 * odd_b;
}

template <typename V>
LINNET_INLINE void gather_sums(const V (&m)[4], V (&out)[2]) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] - m[3];
}

LINNET_INLINE void gather_sums(const F32 (&m)[6], F32 (&out)[4]) {
  const F32 even_a = m[1] + m[2];
  const F32 odd_a = (m[1] - m[2]) * kA;
  const F32 even_b = m[3] + m[4];
  const F32 odd_b = (m[3] - m[4]) * kB;
  out[0] = m[0] + even_a + even_b;
  out[1] = odd_a + odd_b;
  out[2] = fma(even_a, splat(kA * kA), even_b * (kB * kB));
  out[3] = fma(odd_a, splat(kA * kA), fma(odd_b, splat(kB * kB), m[5]));
}

[[maybe_unused]] LINNET_INLINE void gather_sums(const U32 (&m)[6], U32 (&out)[4]) {
  const U32 even_a = 2 * (m[1] + m[2]);
  const U32 odd_a = 2 * (m[1] - m[2]);
  const U32 even_b = m[3] + m[4];
  const U32 odd_b = 2 * (m[3] - m[4]);
  out[0] = m[0] + even_a + even_b;
  out[1] = odd_a + odd_b;
  out[2] = even_a + 4 * even_b;
  out[3] = odd_a + 4 * (odd_b + m[5]);
}

struct Extent {
  int height;
  int width;
};

// Applies a transform down each column, and then along each row. read(y, x) gives an element, and
// write(y, values) takes a row.
template <typename V, Extent kIn, Extent kOut, typename Transform, typename Read, typename Write>
LINNET_INLINE void transform_tile(Transform transform, Read read, Write write) {
  V halfway[kOut.height][kIn.width];
  LINNET_UNROLL
  for (int x = 0; x < kIn.width; ++x) {
    V column[kIn.height];
    V transformed[kOut.height];
    LINNET_UNROLL
    for (int y = 0; y < kIn.height; ++y) column[y] = read(y, x);
    transform(column, transformed);
    LINNET_UNROLL
    for (int y = 0; y < kOut.height; ++y) halfway[y][x] = transformed[y];
  }
  LINNET_UNROLL
  for (int y = 0; y < kOut.height; ++y) {
    V transformed[kOut.width];
    transform(halfway[y], transformed);
    write(y, transformed);
  }
}

#define LINNET_LAMBDA(...) [&](__VA_ARGS__) __attribute__((always_inline))

// Calls visit(tile, channel, address in the first plane) for each vector.
template <typename V, typename Visit>
LINNET_INLINE void for_each_vector(const WinogradPlanes& planes, Visit visit) {
  constexpr ptrdiff_t kElementBytes = sizeof(V{}[0]);
  constexpr ptrdiff_t kChannels = kVectorBytes / kElementBytes;
  const ptrdiff_t channels = planes.channels;
  for (ptrdiff_t tile = 0; tile < planes.tiles; ++tile) {
    for (ptrdiff_t next = 0; next < channels; next += kChannels) {
      const ptrdiff_t channel = min(next, channels - kChannels);
      visit(tile, channel, planes.first + (tile * channels + channel) * kElementBytes);
    }
  }
}

template <typename V, int kCount>
LINNET_INLINE void store_in_planes(const V (&values)[kCount], std::byte*& target,
                                   ptrdiff_t stride) {
  LINNET_UNROLL
  for (int x = 0; x < kCount; ++x, target = in_register(target + stride)) store(target, values[x]);
}

template <typename V, int kHeight, int kWidth>
void transform_filter(const void* taps, const WinogradPlanes& __restrict planes) {
  for_each_vector<V>(
      planes, LINNET_LAMBDA(ptrdiff_t /*tile*/, ptrdiff_t channel, std::byte * target) {
        transform_tile<V, Extent{3, 3}, Extent{kHeight + 2, kWidth + 2}>(
            LINNET_LAMBDA(const auto& in, auto& out) { spread_taps(in, out); },
            LINNET_LAMBDA(ptrdiff_t y, ptrdiff_t x) {
              return load<V>(static_cast<const std::byte*>(taps) +
                             ((3 * y + x) * planes.channels + channel) * sizeof(V{}[0]));
            },
            LINNET_LAMBDA(int /*y*/, const auto& row) {
              store_in_planes(row, target, planes.plane_stride);
            });
      });
}

[[maybe_unused]] LINNET_INLINE I16 load_centred_bytes(const std::byte* bytes) {
#ifdef __AVX2__
  using Half = long long __attribute__((vector_size(kVectorBytes / 2)));
  return reinterpret<I16>(LINNET_MM(cvtepu8_epi16)(load<Half>(bytes))) - 128;
#else
  using Half = uint8_t __attribute__((vector_size(kVectorBytes / 2)));
  return __builtin_convertvector(load<Half>(bytes), I16) - 128;
#endif
}

// WinogradTransforms::input. Tiles inside the image take a path without checks for padding.
template <typename V, int kHeight, int kWidth>
float transform_input(const WinogradInput& __restrict input,
                      const WinogradPlanes& __restrict planes) {
  constexpr bool kIsFloat = std::is_same_v<V, F32>;
  constexpr Extent kInputs{kHeight + 2, kWidth + 2};
  constexpr ptrdiff_t kInputBytes = kIsFloat ? 4 : 1;
  const ptrdiff_t pixel_bytes = planes.channels * kInputBytes;
  V padding{};
  if constexpr (!kIsFloat) padding += static_cast<int16_t>(input.zero_point - 128);
  bool has_all_rows = true;
  for (int y = 0; y < kInputs.height; ++y) has_all_rows &= input.rows[y] != nullptr;
  LargestMagnitude largest;
  for_each_vector<V>(
      planes, LINNET_LAMBDA(ptrdiff_t tile, ptrdiff_t channel, std::byte * target) {
        const ptrdiff_t left = input.first_column + kWidth * tile;
        const auto transform = LINNET_LAMBDA(bool is_inside) {
          ptrdiff_t at = left * pixel_bytes + channel * kInputBytes;
          transform_tile<V, kInputs, kInputs>(
              LINNET_LAMBDA(const auto& in, auto& out) { spread_inputs(in, out); },
              LINNET_LAMBDA(int y, int x) {
                if (y == 0 && x > 0) at += pixel_bytes;
                if (!is_inside &&
                    (input.rows[y] == nullptr || left + x < 0 || left + x >= input.width))
                  return padding;
                if constexpr (kIsFloat) {
                  const F32 value = load<F32>(input.rows[y] + at);
                  // A tile shares its first two columns with the one before it.
                  if (x >= 2 || !is_inside) largest.include(value);
                  return value;
                } else {
                  return load_centred_bytes(input.rows[y] + at);
                }
              },
              LINNET_LAMBDA(int /*y*/, const auto& row) {
                store_in_planes(row, target, planes.plane_stride);
              });
        };
        const bool is_inside =
            has_all_rows && tile > 0 && left >= 0 && left + kInputs.width <= input.width;
        is_inside ? transform(true) : transform(false);
      });
  return largest.value();
}

// Applies the epilogue to one row of a tile, and stores its first `pixels`.
template <int kWidth>
LINNET_INLINE void store_row(F32 (&sums)[kWidth], const WinogradOutput& output, int row,
                             ptrdiff_t pixel, int pixels, ptrdiff_t channel, ptrdiff_t channels) {
  const auto update = LINNET_LAMBDA(auto function) {
    LINNET_UNROLL
    for (int x = 0; x < kWidth; ++x) sums[x] = function(sums[x], x);
  };
  const F32 bias = load<F32>(static_cast<const float*>(output.bias) + channel);
  update([&](F32 sum, int /*x*/) { return sum + bias; });
  if (const int lanes = min<ptrdiff_t>(output.residual_channels - channel, kLanes); lanes > 0) {
    update([&](F32 sum, int x) {
      const ptrdiff_t index = (pixel + min(x, pixels - 1)) * output.residual_channels + channel;
      return sum + load_partial(output.residuals[row] + index, lanes);
    });
  }
  update([&](F32 sum, int /*x*/) {
    return clamp(sum, splat(output.epilogue.min), splat(output.epilogue.max));
  });
  if (output.epilogue.hard_swish) update([](F32 sum, int /*x*/) { return hard_swish(sum); });
  if (output.slopes != nullptr) {
    const F32 slope = load<F32>(output.slopes + channel);
    update([&](F32 sum, int /*x*/) { return sum < 0 ? sum * slope : sum; });
  }
  if (output.applies_silu) silu(sums);
  std::byte* y = output.rows[row] + 4 * (pixel * channels + channel);
  LINNET_UNROLL
  for (int x = 0; x < kWidth; ++x) {
    if (x < pixels) store(y + 4 * x * channels, sums[x]);
  }
}

template <int kWidth>
LINNET_INLINE void store_row(U32 (&sums)[kWidth], const WinogradOutput& output, int row,
                             ptrdiff_t pixel, int pixels, ptrdiff_t channel, ptrdiff_t channels) {
  // The sums are 4 or 9 * 64 times too large. This times 9 is 1, modulo 2^32.
  constexpr uint32_t kNinth = 0x38e38e39;
  const Requantizer requantizer(output.epilogue);
  const I32 bias = load<I32>(static_cast<const int32_t*>(output.bias) + channel);
  const F32 scale = load<F32>(output.scales + channel);
  I32 scaled[kWidth];
  LINNET_UNROLL
  for (int x = 0; x < kWidth; ++x) {
    const I32 sum =
        kWidth == 2 ? reinterpret<I32>(sums[x]) >> 2 : reinterpret<I32>(sums[x] * kNinth) >> 6;
    scaled[x] = requantizer.scale(sum + bias, scale);
  }
  const U8 bytes =
      requantizer.clamp(narrow(scaled[0], scaled[1], scaled[2 % kWidth], scaled[3 % kWidth]));
  std::byte* y = output.rows[row] + pixel * channels + channel;
  store_part<4, 0>(y, bytes, kLanes);
  if (pixels > 1) store_part<4, 1>(y + channels, bytes, kLanes);
  if (kWidth > 2 && pixels > 2) store_part<4, 2>(y + 2 * channels, bytes, kLanes);
  if (kWidth > 2 && pixels > 3) store_part<4, 3>(y + 3 * channels, bytes, kLanes);
}

template <typename V, int kHeight, int kWidth>
void transform_output(const WinogradPlanes& __restrict planes,
                      const WinogradOutput& __restrict given) {
  const WinogradOutput output = given;
  for_each_vector<V>(
      planes, LINNET_LAMBDA(ptrdiff_t tile, ptrdiff_t channel, std::byte * source) {
        const int pixels = static_cast<int>(output.pixels - kWidth * tile);
        // The planes lie row by row, so they are read as the transposed tile.
        V rows[kHeight][kWidth];
        transform_tile<V, Extent{kWidth + 2, kHeight + 2}, Extent{kWidth, kHeight}>(
            LINNET_LAMBDA(const auto& in, auto& out) { gather_sums(in, out); },
            LINNET_LAMBDA(int /*y*/, int /*x*/) {
              const V sum = load<V>(source);
              source = in_register(source + planes.plane_stride);
              return sum;
            },
            LINNET_LAMBDA(int x, const auto& column) {
              LINNET_UNROLL
              for (int y = 0; y < kHeight; ++y) rows[y][x] = column[y];
            });
        LINNET_UNROLL
        for (int y = 0; y < kHeight; ++y) {
          if (output.rows[y] != nullptr)
            store_row(rows[y], output, y, kWidth * tile, pixels, channel, planes.channels);
        }
      });
}

int64_t find_inaccurate(const float* outputs, const float* largest_weights, float excess,
                        int64_t first, int64_t channels) {
  for (; first < channels; first += kLanes) {
    const int lanes = lanes_for(channels - first);
    const F32 least = load_partial(largest_weights + first, lanes) * excess;
    const F32 size = abs(load_partial(outputs + first, lanes));
    const I32 is_accurate = (least <= 1) | ((least <= size) & (size < kInfinity));
    if (all_of(is_accurate)) continue;
    const I32 candidates = is_accurate ? splat(kLanes) : lane_numbers();
    const int lane = reduce_lanes(candidates, [](I32 a, I32 b) { return min(a, b); })[0];
    if (lane < lanes) return first + lane;
  }
  return channels;
}

template <int kWidth>
constexpr WinogradTransforms for_floats() {
  return {.height = 2,
          .width = kWidth,
          .largest_cancellation = 512.F / kWidth,
          .filter = transform_filter<F32, 2, kWidth>,
          .input = transform_input<F32, 2, kWidth>,
          .output = transform_output<F32, 2, kWidth>};
}

#ifdef LINNET_DOT_OF_PAIRS
constexpr bool kMultipliesInt16 = true;
#else
constexpr bool kMultipliesInt16 = kDotDepth == 2;
#endif

template <int kTile>
constexpr WinogradTransforms for_bytes() {
  if constexpr (kMultipliesInt16) {
    return {.height = kTile,
            .width = kTile,
            .sum_limit = int64_t{1} << (kTile == 2 ? 29 : 25),
            .filter = transform_filter<I16, kTile, kTile>,
            .input = transform_input<I16, kTile, kTile>,
            .output = transform_output<U32, kTile, kTile>};
  }
  return {};
}

}  // namespace

extern constinit const WinogradKernels winograd_kernels = {
    {for_floats<2>(), for_floats<4>()}, {for_bytes<2>(), for_bytes<4>()}, find_inaccurate};

}  // namespace linnet::cpu::LINNET_ISA
