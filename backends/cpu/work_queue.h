// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace linnet::cpu {

// Hands out the pieces of a pipeline. Each thread works through its own share from the front. One
// that has finished steals from the back of the others', so a slow or busy core holds up nobody.
class WorkQueue {
 public:
  explicit WorkQueue(int threads) : shares_(threads > 1 ? threads : 0) {}

  void reset(int shares) {
    for (int i = 0; i < shares; ++i) shares_[i].taken.store(0, std::memory_order_relaxed);
  }

  // Calls work(share, piece) for as long as pieces are left. `own` is the calling thread's share,
  // and pieces_of(share) says how many a share has.
  template <typename PiecesOf, typename Work>
  void drain(int own, int shares, PiecesOf pieces_of, Work work) {
    for (int visited = 0; visited < shares; ++visited) {
      const int share = (own + visited) % shares;
      const uint64_t pieces = pieces_of(share);
      std::atomic<uint64_t>& taken = shares_[share].taken;
      for (uint64_t next = 0;;) {
        const uint64_t seen = taken.load(std::memory_order_relaxed);
        if (seen % kBack + seen / kBack >= pieces) break;
        // Consecutive pieces reuse input rows, so a thief also takes from the front until the
        // share's owner has started.
        const bool goes_forwards = visited == 0 || seen % kBack == next;
        const uint64_t before =
            taken.fetch_add(goes_forwards ? 1 : kBack, std::memory_order_relaxed);
        if (before % kBack + before / kBack >= pieces) break;
        if (goes_forwards) ++next;
        work(share, goes_forwards ? before % kBack : pieces - 1 - before / kBack);
      }
    }
  }

 private:
  static constexpr uint64_t kBack = uint64_t{1} << 32;
  struct alignas(64) Share {
    // The pieces taken from the front, plus kBack for each one taken from the back.
    std::atomic<uint64_t> taken{0};
  };

  std::vector<Share> shares_;
};

}  // namespace linnet::cpu
