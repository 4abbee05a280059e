// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/feature_map.h"

#include <algorithm>

namespace linnet::sim::u65 {
namespace {

void append(std::vector<Interval>& runs, Interval run) {
  if (!runs.empty() && run.begin >= runs.back().begin && run.begin <= runs.back().end) {
    runs.back().end = std::max(runs.back().end, run.end);
  } else {
    runs.push_back(run);
  }
}

}  // namespace

bool Footprint::overlaps(const Footprint& other) const {
  if (region != other.region) return false;
  auto mine = runs.begin();
  auto theirs = other.runs.begin();
  while (mine != runs.end() && theirs != other.runs.end()) {
    if (mine->overlaps(*theirs)) return true;
    ++(mine->end <= theirs->begin ? mine : theirs);
  }
  return false;
}

int64_t Footprint::bytes() const {
  int64_t sum = 0;
  for (const Interval& run : runs) sum += run.size();
  return sum;
}

Footprint ByteRange::footprint() const {
  return {region, bytes.empty() ? std::vector<Interval>() : std::vector{bytes}};
}

int FeatureMap::written_depth() const {
  return static_cast<int>(round_up(extent.depth, layout == Layout::kBricks ? kBrickChannels : 1));
}

Footprint FeatureMap::footprint(const Box& box) const {
  const int64_t group = layout == Layout::kBricks ? kBrickChannels : box.channels.end;
  std::vector<Interval> runs;
  for (int64_t row = box.rows.begin; row < box.rows.end; ++row) {
    for (int64_t channel = box.channels.begin, next; channel < box.channels.end; channel = next) {
      next = std::min(round_up(channel + 1, group), box.channels.end);
      for (int64_t column = box.columns.begin; column < box.columns.end; ++column) {
        const int64_t start = address(row, column, channel);
        append(runs, {start, start + (next - channel) * type.bytes});
      }
    }
  }
  if (!std::ranges::is_sorted(runs, {}, &Interval::begin)) {
    std::ranges::sort(runs, {}, &Interval::begin);
  }
  Footprint merged{region};
  for (const Interval& run : runs) append(merged.runs, run);
  return merged;
}

}  // namespace linnet::sim::u65
