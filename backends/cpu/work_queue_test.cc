// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/work_queue.h"

#include <gtest/gtest.h>

#include <thread>

namespace linnet::cpu {
namespace {

using Pieces = std::vector<std::pair<int, uint64_t>>;

TEST(WorkQueue, AThiefTakesFromTheBackOnceTheOwnerHasStarted) {
  WorkQueue queue(2);
  queue.reset(2);
  const auto three = [](int /*share*/) { return 3; };
  Pieces slow;
  Pieces fast;
  queue.drain(1, 2, three, [&](int share, uint64_t piece) {
    slow.emplace_back(share, piece);
    queue.drain(0, 2, three, [&](int other, uint64_t one) { fast.emplace_back(other, one); });
  });
  EXPECT_EQ(slow, (Pieces{{1, 0}}));
  EXPECT_EQ(fast, (Pieces{{0, 0}, {0, 1}, {0, 2}, {1, 2}, {1, 1}}));
}

TEST(WorkQueue, EachPieceIsDoneOnce) {
  constexpr int kThreads = 4;
  const auto pieces_of = [](int share) { return 700 * share; };
  WorkQueue queue(kThreads);
  for (int round = 0; round < 20; ++round) {
    queue.reset(kThreads);
    std::vector<std::vector<int>> done(kThreads);
    for (int share = 0; share < kThreads; ++share) done[share].resize(pieces_of(share));
    {
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (int own = 0; own < kThreads; ++own) {
        threads.emplace_back([&, own] {
          queue.drain(own, kThreads, pieces_of,
                      [&](int share, uint64_t piece) { ++done[share][piece]; });
        });
      }
    }
    for (const std::vector<int>& counts : done) EXPECT_EQ(counts, std::vector(counts.size(), 1));
  }
}

}  // namespace
}  // namespace linnet::cpu
