// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/arena.h"

#include <bit>
#include <map>

#include "runtime/base/buffer.h"
#include "runtime/graph/topology.h"

namespace linnet {
namespace {

// First fit is quadratic, so only this many of the largest buffers get it. They decide the arena's
// size.
constexpr size_t kMostFitted = 192;

size_t footprint(const Lifetime& lifetime) {
  return round_up(lifetime.bytes + kArenaSlack, kBufferAlignment);
}

// Each buffer takes the lowest gap between the already placed buffers whose lifetimes overlap its
// own.
void place_by_first_fit(std::span<const Lifetime> lifetimes, std::span<const size_t> buffers,
                        ArenaLayout& layout) {
  std::vector<size_t> by_offset;
  for (const size_t buffer : buffers) {
    const Lifetime& ours = lifetimes[buffer];
    size_t offset = 0;
    for (const size_t other : by_offset) {
      const Lifetime& theirs = lifetimes[other];
      if (theirs.last < ours.first || ours.last < theirs.first) continue;
      if (offset + footprint(ours) <= layout.offsets[other]) break;
      offset = std::max(offset, layout.offsets[other] + footprint(theirs));
    }
    layout.offsets[buffer] = offset;
    layout.size = std::max(layout.size, offset + footprint(ours));
    const auto below = [&](size_t other) { return layout.offsets[other] <= offset; };
    by_offset.insert(std::partition_point(by_offset.begin(), by_offset.end(), below), buffer);
  }
}

// In order of time, each buffer reuses a freed slot of its power-of-two size, or grows the arena.
void place_in_slots(std::span<const Lifetime> lifetimes, std::span<size_t> buffers,
                    ArenaLayout& layout) {
  std::sort(buffers.begin(), buffers.end(),
            [&](size_t a, size_t b) { return lifetimes[a].first < lifetimes[b].first; });
  std::multimap<std::pair<size_t, int>, size_t> offsets_by_size_and_last_use;
  for (const size_t buffer : buffers) {
    const Lifetime& lifetime = lifetimes[buffer];
    const size_t size = std::bit_ceil(footprint(lifetime));
    const auto oldest = offsets_by_size_and_last_use.lower_bound({size, 0});
    if (oldest != offsets_by_size_and_last_use.end() &&
        oldest->first < std::pair(size, lifetime.first)) {
      layout.offsets[buffer] = oldest->second;
      offsets_by_size_and_last_use.erase(oldest);
    } else {
      layout.offsets[buffer] = std::exchange(layout.size, layout.size + size);
    }
    offsets_by_size_and_last_use.emplace(std::pair(size, lifetime.last), layout.offsets[buffer]);
  }
}

}  // namespace

ArenaLayout plan_arena(std::span<const Lifetime> lifetimes) {
  ArenaLayout layout{std::vector(lifetimes.size(), ArenaLayout::kElsewhere)};
  std::vector<size_t> buffers;
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (lifetimes[i].first >= 0) buffers.push_back(i);
  }
  std::sort(buffers.begin(), buffers.end(), [&](size_t a, size_t b) {
    return std::pair(lifetimes[b].bytes, a) < std::pair(lifetimes[a].bytes, b);
  });
  const size_t fitted = std::min(buffers.size(), kMostFitted);
  place_by_first_fit(lifetimes, std::span(buffers).first(fitted), layout);
  place_in_slots(lifetimes, std::span(buffers).subspan(fitted), layout);
  return layout;
}

std::vector<Lifetime> intermediate_lifetimes(const Graph& graph) {
  std::vector<Lifetime> lifetimes(graph.tensors.size());
  for (int step = 0; step < std::ssize(graph.nodes); ++step) {
    for_each_read(graph.nodes[step], [&](TensorId id) { lifetimes[id].last = step; });
    for (const TensorId id : graph.nodes[step].outputs) {
      lifetimes[id] = {graph.tensors[id].bytes(), step, step};
    }
  }
  for (const TensorId id : graph.outputs) lifetimes[id] = {};
  return lifetimes;
}

}  // namespace linnet
