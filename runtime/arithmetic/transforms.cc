// SPDX-License-Identifier: Apache-2.0

// BUCKETIZE, HADAMARD, MEL_FILTERS and NUMERIC_VERIFY.
#include <cmath>

#include "runtime/arithmetic/portable_kernel.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/signal_attributes.h"

#ifdef __clang__
#define LINNET_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define LINNET_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace linnet {
namespace {

// Two stages of the fast Walsh-Hadamard transform, on values that lie `distance` apart.
void butterfly4(const float* x, float* y, int64_t distance, float scale = 1) {
  const float sums[] = {x[0] + x[distance], x[2 * distance] + x[3 * distance]};
  const float differences[] = {x[0] - x[distance], x[2 * distance] - x[3 * distance]};
  y[0] = (sums[0] + sums[1]) * scale;
  y[distance] = (differences[0] + differences[1]) * scale;
  y[2 * distance] = (sums[0] - sums[1]) * scale;
  y[3 * distance] = (differences[0] - differences[1]) * scale;
}

// The orthonormal Walsh-Hadamard transform of each block of `size` elements, for `count` elements
// in all.
void transform(const float* __restrict x, float* __restrict y, int64_t count, int64_t size) {
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  int64_t distance = size >= 4 ? 4 : 1;
  if (size >= 4) {
    for (int64_t i = 0; i < count; i += 4) butterfly4(x + i, y + i, 1, scale);
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = x[i] * scale;
  }
  for (; 4 * distance <= size; distance *= 4) {
    for (float* group = y; group < y + count; group += 4 * distance) {
      LINNET_INDEPENDENT_ITERATIONS
      for (int64_t i = 0; i < distance; ++i) butterfly4(group + i, group + i, distance);
    }
  }
  if (distance == size) return;
  for (float* group = y; group < y + count; group += size) {
    LINNET_INDEPENDENT_ITERATIONS
    for (int64_t i = 0; i < distance; ++i) {
      const float other = group[i + distance];
      group[i + distance] = group[i] - other;
      group[i] += other;
    }
  }
}

int64_t count_blocks(const PortableCall& call) {
  return call.output().shape().elements() / call.node.get<BlockSize>().size;
}

void hadamard(const PortableCall& call, int64_t first, int64_t last) {
  constexpr int64_t kCachedElements = 2048;
  const int64_t size = call.node.get<BlockSize>().size;
  const int64_t step = std::max(size, kCachedElements);
  for (int64_t at = first * size; at < last * size; at += step) {
    transform(call.input(0).as<float>() + at, call.output().as<float>() + at,
              std::min(step, last * size - at), size);
  }
}

double to_mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Computes the mel filter bank: weights[bands, bins] for the bins that fall into some band, and the
// begin and size of the spectrogram's slice that holds those bins. If the spectrum is too narrow
// for the bands, the bias is 1, so that the logarithms are 0 as in TFLite.
void mel_filters(const PortableCall& call, int64_t /*first*/, int64_t /*last*/) {
  const auto& bands = call.node.get<MelBands>();
  const int32_t* shape = call.input(0).as<int32_t>();
  const MelBins bins(bands, shape[2], *call.input(1).as<int32_t>());
  const double lowest = to_mels(bands.lowest_hertz);
  const double spacing = (to_mels(bands.highest_hertz) - lowest) / (bands.count + 1.0);
  const int32_t used = call.output(0).shape()[1];
  auto* weights = call.output(0).as<float>();
  std::fill_n(weights, bands.count, 0);
  std::fill_n(call.output(3).as<float>(), bands.count, bins.is_too_narrow ? 1 : 0);
  for (int64_t i = 0; i < bins.count; ++i) {
    const double hertz = static_cast<double>(bins.first + i) * bins.hertz_per_bin;
    const double place = (to_mels(hertz) - lowest) / spacing;
    for (int32_t band = 0; band < bands.count; ++band) {
      weights[int64_t{band} * used + i] =
          static_cast<float>(std::max(1 - std::abs(place - (band + 1)), 0.0));
    }
  }
  std::ranges::copy(std::array{0, 0, bins.first}, call.output(1).as<int32_t>());
  std::ranges::copy(std::array{shape[0], shape[1], used}, call.output(2).as<int32_t>());
}

Status check_differences(const PortableCall& call) {
  const float most = call.node.get<Tolerance>().most;
  for (int64_t i = 0, count = call.output().shape().elements(); i < count; ++i) {
    const float found = call.input(0).as<float>()[i];
    const float wanted = call.input(1).as<float>()[i];
    if (std::abs(found - wanted) > most) {
      return invalid("element ", i, " is ", found, ", more than ", most, " from ", wanted);
    }
  }
  return {};
}

void subtract(const PortableCall& call, int64_t /*first*/, int64_t /*last*/) {
  const float* x = call.input(0).as<float>();
  std::transform(x, x + call.output().shape().elements(), call.input(1).as<float>(),
                 call.output().as<float>(), std::minus<>());
}

constexpr int64_t kBucketizedTogether = 8;

std::span<const float> boundaries_of(const PortableCall& call) {
  return {call.input(1).as<float>(), static_cast<size_t>(call.input(1).shape()[0])};
}

Status check_boundaries(const PortableCall& call) {
  LINNET_CHECK(std::ranges::is_sorted(boundaries_of(call)), "boundaries must ascend");
  return {};
}

int64_t count_bucketized_groups(const PortableCall& call) {
  return divide_up(call.output().shape().elements(), kBucketizedTogether);
}

// Branchless binary searches, since data would mispredict the branches. Several are interleaved.
// With few boundaries it is quicker to compare with them all.
template <typename T, typename Index>
void bucketize_groups(const PortableCall& call, int64_t first, int64_t last) {
  using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;
  const std::span<const float> boundaries = boundaries_of(call);
  const bool are_few = boundaries.size() <= 64 / sizeof(Real);
  const int64_t size = call.output().shape().elements();
  for (int64_t at = first * kBucketizedTogether; at < last * kBucketizedTogether;
       at += kBucketizedTogether) {
    Real values[kBucketizedTogether];
    uint32_t below[kBucketizedTogether] = {};
    for (int64_t i = 0; i < kBucketizedTogether; ++i) {
      values[i] = static_cast<Real>(call.input(0).as<T>()[std::min(at + i, size - 1)]);
    }
    for (size_t k = 0; are_few && k < boundaries.size(); ++k) {
      for (int64_t i = 0; i < kBucketizedTogether; ++i)
        below[i] += values[i] < boundaries[k] ? 0 : 1;
    }
    for (size_t left = are_few ? 0 : boundaries.size(); left > 0; left /= 2) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < kBucketizedTogether; ++i) {
        const size_t is_before = values[i] < boundaries[below[i] + left / 2] ? 1 : 0;
        below[i] += (left - left / 2) & (is_before - 1);
      }
    }
    std::copy_n(below, std::min(kBucketizedTogether, size - at), call.output().as<Index>() + at);
  }
}

template <typename Index>
auto bucketizer_for(DType type) {
  if (type == DType::kFloat32) return bucketize_groups<float, Index>;
  if (type == DType::kFloat64) return bucketize_groups<double, Index>;
  return type == DType::kInt32 ? bucketize_groups<int32_t, Index>
                               : bucketize_groups<int64_t, Index>;
}

void bucketize(const PortableCall& call, int64_t first, int64_t last) {
  const DType type = call.input(0).type();
  (call.output().type() == DType::kInt32 ? bucketizer_for<int32_t>(type)
                                         : bucketizer_for<int64_t>(type))(call, first, last);
}

constexpr PortableKernel kKernels[] = {
    {Op::kBucketize, bucketize, count_bucketized_groups, check_boundaries},
    {Op::kHadamard, hadamard, count_blocks},
    {Op::kMelFilters, mel_filters},
    {.op = Op::kNumericVerify, .run = subtract, .check = check_differences},
};

}  // namespace

std::span<const PortableKernel> transform_kernels() { return kKernels; }

}  // namespace linnet
