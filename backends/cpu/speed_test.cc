// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/speed.h"

#include "backends/cpu/target.h"
#include "runtime/base/test_boards.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

using namespace test_boards;

// The convolutions of MobileNetV1 at 224 pixels, from table 1 of its paper.
double mobilenet_ms(const Speed& speed, DType type = DType::kInt8) {
  double ns = 0;
  Shape x{1, 224, 224, 3};
  const auto convolve = [&](Op op, const Shape& filter, int stride, int channels) {
    const Shape y{1, x[1] / stride, x[2] / stride, channels};
    const Graph graph{{{type, x}, {type, filter}, {type, y}}, {{op, {0, 1}, {2}}}, {0, 1}, {2}};
    ns += speed.nanoseconds_for(graph, graph.nodes[0]);
    x = y;
  };
  convolve(Op::kConv2d, {32, 3, 3, 3}, 2, 32);
  for (const int channels : {64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024}) {
    convolve(Op::kDepthwiseConv2d, {1, 3, 3, x[3]}, channels > x[3] && channels > 64 ? 2 : 1, x[3]);
    convolve(Op::kConv2d, {channels, 1, 1, x[3]}, 1, channels);
  }
  return ns / 1e6;
}

Speed speed_on(const Cores& cores, uint64_t allowed, int threads, const char* isa = "neondot") {
  return speed_of(isa, *cores.choose(cpus(allowed), threads).slowest, threads);
}

// ncnn's published times are 4.5 to 5 ms on the big cores and 7.9 to 12.2 on all. With Mesa, the
// NPU takes 11 ms.
TEST(Speed, AnRk3588IsAboutAsFastAsOthersHaveMeasured) {
  const Cores cores = rk3588();
  EXPECT_NEAR(mobilenet_ms(speed_on(cores, 0xff, 4)), 4.75, 1);
  EXPECT_NEAR(mobilenet_ms(speed_on(cores, 0xff, 8)), 10, 2.2);
  EXPECT_GT(mobilenet_ms(speed_on(cores, 0xff, 1)), 11);
}

TEST(Speed, FollowsTheCoresTheInstructionSetAndTheType) {
  const Cores pi = raspberry_pi_5();
  const double ms = mobilenet_ms(speed_on(pi, 0xf, 4));
  EXPECT_GT(mobilenet_ms(speed_on(imx93(), 0x3, 2)), 4 * ms);
  EXPECT_GT(mobilenet_ms(speed_on(pi, 0xf, 4, "neon")), 2 * ms);
  EXPECT_GT(mobilenet_ms(speed_on(pi, 0xf, 4), DType::kFloat32), 2 * ms);
  const Cores half_clock = board({{4, "1024", "1200000", kCortexA76}}, "");
  EXPECT_NEAR(mobilenet_ms(speed_on(half_clock, 0xf, 4)), 2 * ms, 0.01 * ms);
}

TEST(Speed, EachInstructionSetHasFiguresOfItsOwn) {
  const double generic = mobilenet_ms(speed_of("generic", {}, 1));
  for (const std::string& isa : available_isas()) {
    EXPECT_TRUE(isa == "generic" || mobilenet_ms(speed_of(isa, {}, 1)) < generic) << isa;
  }
}

TEST(Speed, MayBeStated) {
  setenv("LINNET_CPU_GMACS", "fast", 1);
  EXPECT_NE(expected_speed("", 4).status().message().find("'fast'"), std::string::npos);
  setenv("LINNET_CPU_GMACS", "10", 1);
  // 568 million multiply-adds, and some bytes.
  EXPECT_NEAR(mobilenet_ms(*expected_speed("", 4)), 60, 3.2);
  unsetenv("LINNET_CPU_GMACS");
}

TEST(Target, CountsOnTheCacheThatACoreHas) {
  EXPECT_EQ(cache_bytes_of(rk3588().kinds().front()), 512 << 10);
  EXPECT_EQ(cache_bytes_of(rk3588().kinds().back()), 256 << 10);
  EXPECT_EQ(cache_bytes_of(imx93().kinds()[0]), 192 << 10);
  EXPECT_EQ(cache_bytes_of(raspberry_pi_5().kinds()[0]), 512 << 10);
  EXPECT_GE(cache_bytes_of({}), 256 << 10);
}

}  // namespace
}  // namespace linnet::cpu
