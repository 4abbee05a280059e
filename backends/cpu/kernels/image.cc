// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/image.h"

#include "backends/cpu/vector/values.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// The three ways to pool. Each says how to read the input, combine values, and store a result.
template <typename T>
struct Averaging {
  using Input = T;
  using Partial = float;
  using Vector = F32;
  static constexpr int kWidth = kLanes;

  LINNET_INLINE static F32 start(F32 v) { return v; }
  LINNET_INLINE static F32 flip(F32 v, uint8_t /*mask*/) { return v; }
  LINNET_INLINE static F32 read(const T* x) { return load_values(x); }
  LINNET_INLINE static F32 read(const T* x, int count) { return load_values(x, count); }
  LINNET_INLINE static F32 combine(F32 total, F32 v) { return total + v; }
  LINNET_INLINE static void write(T* y, F32 total, int count, float inverse_area,
                                  const PoolRow& row) {
    const Rescale& rescale = row.rescale;
    store_rescaled(y, 0, total, count,
                   {0, inverse_area, -0.F, rescale.low, rescale.high, sizeof(T) == 1});
  }
};

// NaNs are ignored.
struct MaximumOfFloats : Averaging<float> {
  LINNET_INLINE static F32 start(F32 v) { return max(v, splat(-kInfinity)); }
  LINNET_INLINE static F32 combine(F32 total, F32 v) { return max(v, total); }
  LINNET_INLINE static void write(float* y, F32 total, int count, float /*inverse_area*/,
                                  const PoolRow& row) {
    store_partial(y, clamp(total, splat(row.rescale.low), splat(row.rescale.high)), count);
  }
};

struct MaximumOfBytes {
  using Input = uint8_t;
  using Partial = uint8_t;
  using Vector = U8;
  static constexpr int kWidth = kVectorBytes;

  LINNET_INLINE static U8 start(U8 v) { return v; }
  LINNET_INLINE static U8 flip(U8 v, uint8_t mask) { return v ^ mask; }
  LINNET_INLINE static U8 read(const uint8_t* x) { return load<U8>(x); }
  LINNET_INLINE static U8 read(const uint8_t* x, int count) { return load_partial_bytes(x, count); }
  LINNET_INLINE static U8 combine(U8 total, U8 v) { return max(v, total); }
  LINNET_INLINE static void write(uint8_t* y, U8 total, int count, float /*inverse_area*/,
                                  const PoolRow& row) {
    total = min(max(total, splat(static_cast<uint8_t>(row.rescale.low))),
                splat(static_cast<uint8_t>(row.rescale.high)));
    store_part<1, 0>(y, flip(total, row.output_flip), count);
  }
};

// Calls visit(count), with a constant for the usual sizes of a window.
template <typename Visit>
LINNET_INLINE void with_taps(int64_t count, Visit visit) {
  if (count == 2) return visit(2);
  if (count == 3) return visit(3);
  visit(count);
}

// Pools separably: first vertically, into a row of scratch, and then horizontally.
template <typename Pooling>
void pool_with(PoolRow row, const void* input, int64_t height, void* output, void* scratch) {
  const auto* x = static_cast<const typename Pooling::Input*>(input);
  auto* y = static_cast<typename Pooling::Input*>(output);
  auto* partials = static_cast<typename Pooling::Partial*>(scratch);
  const int64_t row_size = row.input_width * row.channels;
  with_taps(
      height, [&](int64_t taps) __attribute__((always_inline)) {
        const auto pool_down = [&](int64_t i, auto... count) __attribute__((always_inline)) {
          const auto read = [&](int64_t k) __attribute__((always_inline)) {
            return Pooling::flip(Pooling::read(x + k * row_size + i, count...), row.input_flip);
          };
          auto total = Pooling::start(read(0));
#pragma GCC unroll 2
          for (int64_t k = 1; k < taps; ++k) total = Pooling::combine(total, read(k));
          store(partials + i, total);
        };
        int64_t i = 0;
        for (; i + Pooling::kWidth <= row_size; i += Pooling::kWidth) pool_down(i);
        if (i < row_size) pool_down(i, static_cast<int>(row_size - i));
      });

  // A vector that runs into the next pixel is stored whole, and that pixel then overwrites it.
  int64_t left = row.output_width * row.channels;
  const float full_inverse_area = 1 / static_cast<float>(row.taps * height);
  for (int64_t origin = -row.pad_before; left > 0; origin += row.stride) {
    const int64_t first = max<int64_t>(origin, 0);
    const int64_t count = min(origin + row.taps, row.input_width) - first;
    const float inverse_area =
        count == row.taps ? full_inverse_area : 1 / static_cast<float>(count * height);
    const auto* pixel = partials + first * row.channels;
    with_taps(
        count, [&](int64_t taps) __attribute__((always_inline)) {
          const auto pool_across = [&](int64_t c, int lanes) __attribute__((always_inline)) {
            auto total = load<typename Pooling::Vector>(pixel + c);
#pragma GCC unroll 2
            for (int64_t k = 1; k < taps; ++k) {
              total = Pooling::combine(
                  total, load<typename Pooling::Vector>(pixel + k * row.channels + c));
            }
            Pooling::write(y + c, total, lanes, inverse_area, row);
          };
          int64_t c = 0;
          for (const int64_t end = min(row.channels, left - Pooling::kWidth + 1); c < end;
               c += Pooling::kWidth) {
            pool_across(c, Pooling::kWidth);
          }
          if (c < row.channels) pool_across(c, static_cast<int>(left - c));
        });
    y += row.channels;
    left -= row.channels;
  }
}

template <typename OfFloats, typename OfBytes>
void pool(PoolRow row, const void* x, int64_t height, void* y, void* scratch) {
  (row.rescale.to_bytes ? pool_with<OfBytes> : pool_with<OfFloats>)(row, x, height, y, scratch);
}

// Calls visit(index among the pooled values, lanes, for_each_tap) for each vector of a pooled row.
// for_each_tap takes a function of a position in the window and an index into the image's rows.
template <typename Visit>
LINNET_INLINE void for_each_window(const PoolRow& row, WindowRows rows, Visit visit) {
  for (int64_t pixel = 0; pixel < row.output_width; ++pixel) {
    const int64_t origin = pixel * row.stride - row.pad_before;
    const int64_t first = max<int64_t>(-origin, 0);
    const int64_t end = min(row.taps, row.input_width - origin);
    const auto visit_vector = [&](int64_t c, int lanes) __attribute__((always_inline)) {
      visit(
          pixel * row.channels + c, lanes, [&](auto visit_tap) __attribute__((always_inline)) {
            for (int64_t y = rows.first; y < rows.end; ++y) {
              for (int64_t x = first; x < end; ++x) {
                visit_tap(static_cast<int32_t>(y * row.taps + x),
                          ((y - rows.first) * row.input_width + origin + x) * row.channels + c);
              }
            }
          });
    };
    int64_t c = 0;
    for (; c + kLanes <= row.channels; c += kLanes) visit_vector(c, kLanes);
    if (c < row.channels) visit_vector(c, static_cast<int>(row.channels - c));
  }
}

void max_pool_with_positions(const PoolRow& __restrict row, const float* x, WindowRows rows,
                             float* y, float* positions) {
  for_each_window(
      row, rows, [&](int64_t index, int lanes, auto for_each_tap) __attribute__((always_inline)) {
        F32 largest = splat(-kInfinity);
        I32 position{};
        for_each_tap([&](int32_t tap, int64_t at) __attribute__((always_inline)) {
          const F32 value = load_lanes(x + at, lanes);
          position = value > largest ? splat(tap) : position;
          largest = max(value, largest);
        });
        store_partial(y + index, clamp(largest, splat(row.rescale.low), splat(row.rescale.high)),
                      lanes);
        // MediaPipe adds a tenth, so that truncating the float cannot lose one.
        store_partial(positions + index, to_float(position) + 0.1F, lanes);
      });
}

int64_t max_unpool(const PoolRow& __restrict row, const float* pooled, const float* positions,
                   WindowRows rows, float* image) {
  I32 placed{};
  for_each_window(
      row, rows, [&](int64_t index, int lanes, auto for_each_tap) __attribute__((always_inline)) {
        const F32 value = load_lanes(pooled + index, lanes);
        // A NaN counts as 0.
        const F32 given = clamp(load_lanes(positions + index, lanes), splat(-1.F), splat(0x1p30F));
        const I32 position = lane_numbers() < lanes
                                 ? __builtin_convertvector(given >= -1 ? given : F32{}, I32)
                                 : splat(-1);
        for_each_tap([&](int32_t tap, int64_t at) __attribute__((always_inline)) {
          const I32 is_here = position == tap;
          store_partial(image + at, is_here ? value : load_lanes(image + at, lanes), lanes);
          placed -= is_here;
        });
      });
  return reduce_lanes(placed, [](I32 a, I32 b) { return a + b; })[0];
}

LINNET_INLINE F32 blend(F32 lower, F32 upper, float fraction) {
  return fma(upper, splat(fraction), lower * (1 - fraction));
}

template <typename T>
void blend_pixels_of(const T* x, const Blend* blends, int64_t pixels, int64_t channels,
                     float* row) {
  const int64_t last = (channels - 1) / kLanes * kLanes;
  const int rest = static_cast<int>(channels - last);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, row += channels) {
    const T* lower = x + blends[pixel].lower;
    const T* upper = x + blends[pixel].upper;
    const float fraction = blends[pixel].fraction;
    for (int64_t c = 0; c < last; c += kLanes) {
      store(row + c, blend(load_values(lower + c), load_values(upper + c), fraction));
    }
    store(row + last,
          blend(load_values(lower + last, rest), load_values(upper + last, rest), fraction));
  }
}

void blend_pixels(const void* x, bool from_bytes, const Blend* blends, int64_t pixels,
                  int64_t channels, float* row) {
  if (!from_bytes)
    return blend_pixels_of(static_cast<const float*>(x), blends, pixels, channels, row);
  blend_pixels_of(static_cast<const uint8_t*>(x), blends, pixels, channels, row);
}

void blend_rows(const float* lower, const float* upper, float fraction, void* y, bool to_bytes,
                int64_t count) {
  int64_t i = 0;
  if (!to_bytes) {
    const auto at = [&] { return blend(load<F32>(lower + i), load<F32>(upper + i), fraction); };
    for (; i + kLanes < count; i += kLanes) store(static_cast<float*>(y) + i, at());
    return store_partial(static_cast<float*>(y) + i, at(), static_cast<int>(count - i));
  }
  // Ties are common when an image is doubled. This makes them round up, and changes little else.
  const F32 nudge = splat(0x1p-15F);
  const auto at = [&](int k) {
    const F32 from_lower = fma(load<F32>(lower + i + k * kLanes), splat(1 - fraction), nudge);
    return round_to_int(fma(load<F32>(upper + i + k * kLanes), splat(fraction), from_lower));
  };
  for (; i + kVectorBytes < count; i += kVectorBytes) {
    store(static_cast<uint8_t*>(y) + i, narrow(at(0), at(1), at(2), at(3)));
  }
  store_part<1, 0>(static_cast<uint8_t*>(y) + i, narrow(at(0), at(1), at(2), at(3)),
                   static_cast<int>(count - i));
}

}  // namespace

extern constinit const ImageKernels image_kernels = {
    pool<Averaging<float>, Averaging<uint8_t>>,
    pool<MaximumOfFloats, MaximumOfBytes>,
    max_pool_with_positions,
    max_unpool,
    blend_pixels,
    blend_rows,
};

}  // namespace linnet::cpu::LINNET_ISA
