// SPDX-License-Identifier: Apache-2.0

// Prints one core's peak rate of multiply-adds, with the best instructions that it has.

#include <algorithm>
#include <chrono>
#include <cstdio>

#define LINNET_ISA native
#ifdef __aarch64__
#define LINNET_NEON 1
#endif
#if defined(__AVX512VL__)
#define LINNET_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define LINNET_VECTOR_BYTES 32
#else
#define LINNET_VECTOR_BYTES 16
#endif
#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::native {
namespace {

constexpr int kSums = 12;
constexpr int kIterations = 100'000;

// Vector operations per nanosecond, in the best of many short trials.
template <typename V, typename Operation>
double best_rate(Operation operation) {
  double best = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    V sums[kSums] = {};
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kIterations; ++i) {
      LINNET_UNROLL
      for (V& sum : sums) {
        V operand{};
        asm volatile("" : "+x"(operand));
        sum = operation(sum, operand);
      }
    }
    LINNET_UNROLL
    for (V& sum : sums) asm volatile("" : : "x"(sum));
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, kSums * kIterations / time.count());
  }
  return best;
}

}  // namespace
}  // namespace linnet::cpu::native

int main() {
  using namespace linnet::cpu::native;
  const double floats = best_rate<F32>([](F32 sum, F32 a) { return fma(a, a, sum); });
  const double bytes = best_rate<I32>([](I32 sum, I32 a) { return dot(sum, a, a); });
  std::printf("float32: %.0f GMAC/s\nint8: %.0f GMAC/s\n", floats * kLanes,
              bytes * kLanes * kDotDepth);
}
