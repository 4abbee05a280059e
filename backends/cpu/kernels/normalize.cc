// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/normalize.h"

#include "backends/cpu/kernels/transpose.h"
#include "backends/cpu/vector/activations.h"
#include "backends/cpu/vector/values.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

constexpr int kLongestTinyLine = 24;

// Writes (x - the line's maximum) * scale. It may write up to a vector past the end.
template <typename T>
void subtract_maxima(LineNormalization n, const T* x, int64_t lines, float* differences) {
  for (int64_t line = 0; line < lines; ++line, x += n.length, differences += n.length) {
    const F32 top = reduce_line(x, n.length, splat(-kInfinity), kUnchanged,
                                [](F32 a, F32 b) { return max(a, b); });
    int64_t i = 0;
    for (; i + kLanes < n.length; i += kLanes) {
      store(differences + i, (load_values(x + i) - top) * n.scale);
    }
    store(differences + i, (load_values(x + i, static_cast<int>(n.length - i)) - top) * n.scale);
  }
}

// Three passes over one line: the maximum, the exponentials and their sum, and the division.
template <typename T>
void softmax_of_long_line(const LineNormalization& __restrict n, const T* x, void* y, int64_t first,
                          float* powers) {
  const int64_t length = n.length;
  const F32 top =
      reduce_line(x, length, splat(-kInfinity), kUnchanged, [](F32 a, F32 b) { return max(a, b); });
  const auto exponent = [&, scale = n.scale](F32 v) { return (v - top) * scale * kLog2OfE; };
  F32 sum{};
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
    F32 weights[4];
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) weights[v] = exponent(load_values(x + i + v * kLanes));
    exp2_of_negative(weights);
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) store(powers + i + v * kLanes, weights[v]);
    sum += (weights[0] + weights[1]) + (weights[2] + weights[3]);
  }
  for (; i < length; i += kLanes) {
    const int count = lanes_for(length - i);
    const F32 weights = exp2_of_negative(exponent(load_values(x + i, count)));
    store(powers + i, weights);
    sum += lane_numbers() < count ? weights : F32{};
  }
  const float factor = 1 / reduce_lanes(sum, kAdd)[0];
  const auto probability = [&](int64_t at) { return load<F32>(powers + at) * factor; };
  const auto quantized = [&, scale = splat(n.rescale.scale),
                          bias = splat(n.rescale.bias)](int64_t at) {
    return round_to_int(min(fma(probability(at), scale, bias), splat(255.F)));
  };
  for (i = 0; i + 4 * kLanes <= length; i += 4 * kLanes) {
    if constexpr (sizeof(T) == 1) {
      store(static_cast<T*>(y) + first + i,
            narrow(quantized(i), quantized(i + kLanes), quantized(i + 2 * kLanes),
                   quantized(i + 3 * kLanes)));
    } else {
      LINNET_UNROLL
      for (int v = 0; v < 4; ++v)
        store(static_cast<T*>(y) + first + i + v * kLanes, probability(i + v * kLanes));
    }
  }
  for (; i < length; i += kLanes)
    store_rescaled(y, first + i, probability(i), lanes_for(length - i), n.rescale);
}

// Each lane takes a line, so that nothing is reduced across lanes.
template <bool kLogarithm, typename T>
void softmax_of_tiny_lines(const LineNormalization& __restrict n, const T* x, T* y, int64_t lines) {
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint32_t>;
  constexpr int kLines = 64;
  const int length = static_cast<int>(n.length);
  T columns[kLongestTinyLine][kLines];
  auto* column_bytes = reinterpret_cast<std::byte*>(columns);
  for (int64_t first = 0; first < lines; first += kLines) {
    const int count = static_cast<int>(min<int64_t>(kLines, lines - first));
    for (int i = 0; i < length && count % kLanes != 0; ++i) {
      __builtin_memset(columns[i] + count / kLanes * kLanes, 0, kLanes * sizeof(T));
    }
    transpose_matrix<Bits>(reinterpret_cast<const std::byte*>(x + first * length),
                           length * sizeof(T), column_bytes, sizeof *columns, count, length);
    for (int line = 0; line < count; line += kLanes) {
      F32 top = splat(-kInfinity);
      for (int i = 0; i < length; ++i) top = max(top, load_values(columns[i] + line));
      F32 terms[kLongestTinyLine];
      F32 sum{};
      for (int i = 0; i < length; ++i) {
        const F32 difference = (load_values(columns[i] + line) - top) * n.scale;
        const F32 power = exp_of_negative(difference);
        terms[i] = kLogarithm ? difference : power;
        sum += power;
      }
      const F32 norm = kLogarithm ? log(sum) : 1 / sum;
      for (int i = 0; i < length; ++i) {
        store_rescaled(columns[i], line, kLogarithm ? terms[i] - norm : terms[i] * norm, kLanes,
                       n.rescale);
      }
    }
    transpose_matrix<Bits>(column_bytes, sizeof *columns,
                           reinterpret_cast<std::byte*>(y + first * length), length * sizeof(T),
                           length, count);
  }
}

// Chooses a kernel by the lines' length. Those of middling length are done in batches, so that the
// exponentials fill whole vectors.
template <bool kLogarithm>
void softmax(LineNormalization n, const void* x, void* y, int64_t lines, float* scratch) {
  if (n.length <= kLongestTinyLine && n.has_many_lines) {
    return n.from_bytes ? softmax_of_tiny_lines<kLogarithm>(n, static_cast<const uint8_t*>(x),
                                                            static_cast<uint8_t*>(y), lines)
                        : softmax_of_tiny_lines<kLogarithm>(n, static_cast<const float*>(x),
                                                            static_cast<float*>(y), lines);
  }
  if (!kLogarithm && n.length >= 8 * kLanes) {
    for (int64_t first = 0; first < lines * n.length; first += n.length) {
      n.from_bytes
          ? softmax_of_long_line(n, static_cast<const uint8_t*>(x) + first, y, first, scratch)
          : softmax_of_long_line(n, static_cast<const float*>(x) + first, y, first, scratch);
    }
    return;
  }
  const int64_t lines_at_once = max<int64_t>((kSoftmaxBlock - kLanes) / n.length, 1);
  float* differences = scratch;
  float* powers = scratch + (n.length + kSoftmaxBlock) / kLanes * kLanes;
  for (int64_t line = 0; line < lines; line += lines_at_once) {
    const int64_t count = min(lines_at_once, lines - line);
    const int64_t first = line * n.length;
    if (n.from_bytes) {
      subtract_maxima(n, static_cast<const uint8_t*>(x) + first, count, differences);
    } else {
      subtract_maxima(n, static_cast<const float*>(x) + first, count, differences);
    }
    const int64_t elements = count * n.length;
    for (int64_t i = 0; i < elements; i += kLanes) {
      store(powers + i, exp_of_negative(load<F32>(differences + i)));
    }
    for (int64_t start = 0; start < elements; start += n.length) {
      const F32 sum = reduce_line(powers + start, n.length, F32{}, kUnchanged, kAdd);
      const F32 term = kLogarithm ? log(sum) : splat(1 / sum[0]);
      const auto result = [&](int64_t i) {
        return kLogarithm ? load<F32>(differences + i) - term : load<F32>(powers + i) * term;
      };
      const int64_t end = start + n.length;
      int64_t i = start;
      for (; i + kLanes < end; i += kLanes)
        store_rescaled(y, first + i, result(i), kLanes, n.rescale);
      store_rescaled(y, first + i, result(i), static_cast<int>(end - i), n.rescale);
    }
  }
}

template <typename T>
void l2_of(LineNormalization n, const T* x, void* y, int64_t lines) {
  constexpr float kSmallestNorm = 1e-6F;
  const auto square = [&](F32 v) { return (v - n.zero_point) * (v - n.zero_point); };
  for (int64_t first = 0; first < lines * n.length; first += n.length) {
    const float norm = __builtin_sqrtf(reduce_line(x + first, n.length, F32{}, square, kAdd)[0]);
    // TFLite's 8-bit arithmetic has no smallest norm, and so no use for the scale.
    const float factor = 1 / max(kSmallestNorm, norm);
    for (int64_t i = 0; i < n.length; i += kLanes) {
      const int count = lanes_for(n.length - i);
      store_rescaled(y, first + i, (load_values(x + first + i, count) - n.zero_point) * factor,
                     count, n.rescale);
    }
  }
}

void l2(LineNormalization n, const void* x, void* y, int64_t lines, float* /*scratch*/) {
  if (n.from_bytes) return l2_of(n, static_cast<const uint8_t*>(x), y, lines);
  l2_of(n, static_cast<const float*>(x), y, lines);
}

// Calls visit(read, write) for each vector, with the functions that load and store it in an array.
template <typename Visit>
LINNET_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    visit([&](const float* x) { return load<F32>(x + i); },
          [&](float* y, F32 v) { store(y + i, v); });
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    visit([&](const float* x) { return load_partial(x + i, rest); },
          [&](float* y, F32 v) { store_partial(y + i, v, rest); });
  }
}

// Does each phase for a few lines together, since each ends in a long dependency chain.
void standardize(const Standardization& __restrict norm, const float* x, float* y, int64_t lines) {
  constexpr int kLines = 4;
  const int64_t length = norm.length;
  for (; lines > 0; lines -= kLines) {
    const int count = static_cast<int>(min<int64_t>(lines, kLines));
    float means[kLines] = {};
    float factors[kLines];
    for (int i = 0; i < count && norm.centres; ++i) {
      means[i] = reduce_line(x + i * length, length, F32{}, kUnchanged, kAdd)[0] /
                 static_cast<float>(length);
    }
    for (int i = 0; i < count; ++i) {
      const auto square = [mean = means[i]](F32 v) { return (v - mean) * (v - mean); };
      const float sum = reduce_line(x + i * length, length, F32{}, square, kAdd)[0];
      factors[i] = 1 / __builtin_sqrtf(sum * norm.factor + norm.epsilon);
    }
    for (int i = 0; i < count; ++i, x += length, y += length) {
      for_each_vector(length, [&, mean = means[i], factor = factors[i]](auto read, auto write) {
        F32 v = (read(x) - mean) * factor;
        if (norm.gamma != nullptr) v *= read(norm.gamma);
        write(y, norm.beta != nullptr ? v + read(norm.beta) : v);
      });
    }
  }
}

void add_products(const float* const* x, float sign, float* y, int64_t length) {
  for_each_vector(length, [=, a = x[0], b = x[1], c = x[2], d = x[3]](auto read, auto write) {
    write(y, read(a) * read(b) + sign * read(c) * read(d));
  });
}

}  // namespace

extern constinit const NormalizeKernels normalize_kernels = {softmax<false>, softmax<true>, l2,
                                                             standardize, add_products};

}  // namespace linnet::cpu::LINNET_ISA
