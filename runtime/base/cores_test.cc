// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/test_boards.h"

namespace linnet {
namespace {

using namespace test_boards;

uint64_t chosen(const Cores& cores, uint64_t allowed, int threads = 1) {
  const CoreChoice choice = cores.choose(cpus(allowed), threads);
  uint64_t mask = 0;
  for (int cpu = 0; cpu < 64; ++cpu) mask |= uint64_t{CPU_ISSET(cpu, &choice.cpus) != 0} << cpu;
  return mask;
}

TEST(Cores, AnRk3588UsesItsBigCoresUnlessAskedForMore) {
  const Cores cores = rk3588();
  EXPECT_EQ(chosen(cores, 0xff), 0xf0);
  EXPECT_EQ(chosen(cores, 0xff, 4), 0xf0);
  EXPECT_EQ(chosen(cores, 0xff, 5), 0xff);
  const CoreKind& big = *cores.choose(cpus(0xff)).slowest;
  EXPECT_FALSE(big.is_in_order);
  EXPECT_EQ(big.cache_bytes, 512 << 10);
  EXPECT_NEAR(big.gigahertz, 2.33, 0.03);
}

TEST(Cores, AffinityComesFirst) {
  const Cores cores = rk3588();
  EXPECT_EQ(chosen(cores, 0x0f), 0x0f);
  EXPECT_EQ(cores.choose(cpus(0x0f)).slowest->cache_bytes, 256 << 10);
  EXPECT_EQ(chosen(cores, 0x3c), 0x30);
  // Five shares at a little core's pace beat one big core.
  EXPECT_EQ(chosen(cores, 0x1f), 0x1f);
}

TEST(Cores, LittleCoresAreLeftOutEvenIfNoClockScalesTheirCapacity) {
  EXPECT_EQ(chosen(board({{4, "530", "", kCortexA55}, {4, "1024", "", kCortexA76}}, ""), 0xff),
            0xf0);
}

TEST(Cores, MiddleCoresJoinAPrimeOne) {
  const Cores cores = board(
      {{4, "380", "", kCortexA55}, {3, "870", "", kCortexA76}, {1, "1024", "", kCortexA76}}, "");
  EXPECT_EQ(chosen(cores, 0xff), 0xf0);
}

TEST(Cores, LikeCoresAreAllUsed) {
  const Cores small = imx93();
  EXPECT_EQ(chosen(small, 0x3), 0x3);
  EXPECT_TRUE(small.kinds()[0].is_in_order);
  EXPECT_EQ(small.kinds()[0].cache_bytes, (64 + 256 / 2) << 10);
  const Cores pi = raspberry_pi_5();
  EXPECT_EQ(chosen(pi, 0xf), 0xf);
  EXPECT_EQ(pi.kinds()[0].cache_bytes, 512 << 10);
  EXPECT_EQ(pi.kinds()[0].gigahertz, 2.4);
}

TEST(Cores, ASharedCacheIsDivided) {
  EXPECT_EQ(board({{4, "1024", "", "", "1024K", true}}, "").kinds()[0].cache_bytes, 256 << 10);
}

TEST(Cores, WithoutSysfsAllCoresAreAlike) {
  EXPECT_EQ(chosen(Cores("/nowhere"), 0x35), 0x35);
  EXPECT_EQ(chosen(board({{4}, {4}}, ""), 0xff), 0xff);
}

}  // namespace
}  // namespace linnet
