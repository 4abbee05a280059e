// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/boxes.h"

#include <algorithm>

namespace linnet {

float overlap(const Box& a, const Box& b) {
  const auto common = [](Interval first, Interval second) {
    return std::max(std::min(first.high, second.high) - std::max(first.low, second.low), 0.0F);
  };
  const float intersection = common(a.x, b.x) * common(a.y, b.y);
  if (intersection == 0) return 0;
  return intersection / (a.x.length() * a.y.length() + b.x.length() * b.y.length() - intersection);
}

Candidates keep_best(Candidates candidates, size_t limit) {
  const Candidates best = candidates.first(std::min(limit, candidates.size()));
  std::partial_sort(candidates.data(), best.data() + best.size(),
                    candidates.data() + candidates.size(), ranks_before);
  return best;
}

}  // namespace linnet
