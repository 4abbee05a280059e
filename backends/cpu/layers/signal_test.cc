// SPDX-License-Identifier: Apache-2.0

// FFTs against the reference.

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

TEST(CpuSignal, Spectrogram) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    const int length = 1 << graph.between(1, 9);
    const TensorId x = graph.input({}, {graph.between(1, 40), 1, graph.between(1, 2 * length)});
    const TensorId spectrum =
        graph.add(Op::kRfft2d, {x, graph.integers({1, length})}, {.type = DType::kComplex64});
    ASSERT_TRUE(
        graph.agrees({spectrum, graph.add(Op::kComplexAbs, {spectrum}, {}),
                      graph.apply(Op::kReal, {spectrum}), graph.apply(Op::kImag, {spectrum})}));
  }
}

}  // namespace
}  // namespace linnet::cpu
