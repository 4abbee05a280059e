#include "backends/cpu/kernels/winograd.h"

#include "backends/cpu/vector/math.h"
#include "backends/cpu/vector/values.h"

// Channel counts are at least a vector, and the last vector of channels overlaps the one before it.

namespace linnet::cpu::LINNET_ISA {
namespace {

LINNET_INLINE void spread_taps(F32 a, F32 b, F32 c, F32 (&out)[4]) {
  out[0] = a;
  out[1] = (a + c + b) * 0.5F;
  out[2] = (a + c - b) * 0.5F;
  out[3] = c;
}

LINNET_INLINE void spread_inputs(F32 a, F32 b, F32 c, F32 d, F32 (&out)[4]) {
  out[0] = a - c;
  out[1] = b + c;
  out[2] = c - b;
  out[3] = b - d;
}

void transform_filter(const float* filter, int channels, float* planes, ptrdiff_t plane_step) {
  for (ptrdiff_t next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = min<ptrdiff_t>(next, channels - kLanes);
    const auto tap = [&](ptrdiff_t index) {
      return load<F32>(filter + index * channels + channel);
    };
    F32 columns[3][4];
    for (int x = 0; x < 3; ++x) spread_taps(tap(x), tap(3 + x), tap(6 + x), columns[x]);
    for (int y = 0; y < 4; ++y) {
      F32 row[4];
      spread_taps(columns[0][y], columns[1][y], columns[2][y], row);
      for (int x = 0; x < 4; ++x) store(planes + (4 * y + x) * plane_step + channel, row[x]);
    }
  }
}

float transform_input(const WinogradInput& __restrict input,
                      const WinogradPlanes& __restrict planes) {
  const ptrdiff_t channels = planes.channels;
  LargestMagnitude largest;
  for (ptrdiff_t tile = 0; tile < planes.tiles; ++tile) {
    for (ptrdiff_t next = 0; next < channels; next += kLanes) {
      const ptrdiff_t channel = min(next, channels - kLanes);
      F32 columns[4][4];
      LINNET_UNROLL
      for (int x = 0; x < 4; ++x) {
        const ptrdiff_t column = input.first_column + 2 * tile + x;
        F32 pixels[4] = {};
        if (column >= 0 && column < input.width) {
          LINNET_UNROLL
          for (int y = 0; y < 4; ++y) {
            if (input.rows[y] != nullptr)
              pixels[y] = load<F32>(input.rows[y] + column * channels + channel);
          }
        }
        // A tile shares its first two columns with the one before it.
        if (x >= 2 || tile == 0) largest.include(pixels);
        spread_inputs(pixels[0], pixels[1], pixels[2], pixels[3], columns[x]);
      }
      float* target = planes.first + tile * channels + channel;
      LINNET_UNROLL
      for (int y = 0; y < 4; ++y) {
        F32 row[4];
        spread_inputs(columns[0][y], columns[1][y], columns[2][y], columns[3][y], row);
        LINNET_UNROLL
        for (int x = 0; x < 4; ++x, target = in_register(target + planes.plane_step))
          store(target, row[x]);
      }
    }
  }
  return largest.value();
}

LINNET_INLINE void finish_pixel(F32 sum, const WinogradOutput& output, int row, ptrdiff_t pixel,
                                ptrdiff_t channel, ptrdiff_t channels) {
  sum += load<F32>(output.bias + channel);
  if (const int lanes = min<ptrdiff_t>(output.residual_channels - channel, kLanes); lanes > 0) {
    sum += load_partial(output.residuals[row] + pixel * output.residual_channels + channel, lanes);
  }
  sum = clamp(sum, splat(output.finish.min), splat(output.finish.max));
  if (output.finish.hard_swish) sum = hard_swish(sum);
  if (output.slopes != nullptr) sum = sum < 0 ? sum * load<F32>(output.slopes + channel) : sum;
  store(output.rows[row] + pixel * channels + channel, sum);
}

void transform_output(const WinogradPlanes& __restrict planes,
                      const WinogradOutput& __restrict output) {
  const ptrdiff_t channels = planes.channels;
  for (ptrdiff_t tile = 0; tile < planes.tiles; ++tile) {
    for (ptrdiff_t next = 0; next < channels; next += kLanes) {
      const ptrdiff_t channel = min(next, channels - kLanes);
      const float* source = planes.first + tile * channels + channel;
      F32 halves[4][2];
      LINNET_UNROLL
      for (int y = 0; y < 4; ++y) {
        F32 row[4];
        LINNET_UNROLL
        for (int x = 0; x < 4; ++x, source = in_register(source + planes.plane_step))
          row[x] = load<F32>(source);
        halves[y][0] = row[0] + row[1] + row[2];
        halves[y][1] = row[1] - row[2] - row[3];
      }
      LINNET_UNROLL
      for (int x = 0; x < 2; ++x) {
        const ptrdiff_t pixel = 2 * tile + x;
        if (pixel >= output.pixels) break;
        if (output.rows[0] != nullptr) {
          finish_pixel(halves[0][x] + halves[1][x] + halves[2][x], output, 0, pixel, channel,
                       channels);
        }
        if (output.rows[1] != nullptr) {
          finish_pixel(halves[1][x] - halves[2][x] - halves[3][x], output, 1, pixel, channel,
                       channels);
        }
      }
    }
  }
}

int64_t find_inaccurate(const float* outputs, const float* largest_weights, float largest_input,
                        int64_t first, int64_t channels) {
  for (; first < channels; first += kLanes) {
    const int lanes = lanes_for(channels - first);
    const F32 least =
        load_partial(largest_weights + first, lanes) * largest_input / kLargestCancellation;
    const F32 size = abs(load_partial(outputs + first, lanes));
    const I32 is_accurate = (least <= 1) | ((least <= size) & (size < kInfinity));
    const I32 candidates = is_accurate ? splat(kLanes) : lane_numbers();
    const int lane = reduce_lanes(candidates, [](I32 a, I32 b) { return min(a, b); })[0];
    if (lane < lanes) return first + lane;
  }
  return channels;
}

}  // namespace

extern constinit const WinogradKernels winograd_kernels = {transform_filter, transform_input,
                                                           transform_output, find_inaccurate};

}  // namespace linnet::cpu::LINNET_ISA
