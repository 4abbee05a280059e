// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

// Readable bytes after each buffer of an arena, which belong to no other buffer.
constexpr size_t kArenaSlack = 64;

// A buffer's size and live range: it is needed from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  int first = -1;  // Negative for a buffer that lives elsewhere.
  int last = -1;

  void include(int step) {
    if (first < 0 || step < first) first = step;
    last = std::max(last, step);
  }
};

struct ArenaLayout {
  static constexpr size_t kElsewhere = SIZE_MAX;
  std::vector<size_t> offsets;
  size_t size = 0;
};

// Gives each buffer a cache-line-aligned offset. Buffers whose lifetimes do not overlap may share
// memory.
ArenaLayout plan_arena(std::span<const Lifetime> lifetimes);

// One lifetime per tensor, counted in nodes. Inputs, outputs and constants live elsewhere.
std::vector<Lifetime> intermediate_lifetimes(const Graph& graph);

}  // namespace linnet
