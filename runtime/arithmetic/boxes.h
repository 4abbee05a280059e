// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <tuple>

// Bounding boxes and their ranking, as the detection operations share them.

namespace linnet {

struct Interval {
  float low;
  float high;

  float length() const { return high - low; }
};

// Stored as x.low, y.low, x.high, y.high. Operations that store y first treat both axes alike.
struct Box {
  Interval x;
  Interval y;

  bool is_ordered() const { return x.low <= x.high && y.low <= y.high; }
};

// Intersection over union; 0 if either box is empty.
float overlap(const Box& a, const Box& b);

struct Candidate {
  float score;
  int32_t box;
  int32_t label;
};
using Candidates = std::span<Candidate>;

// The better score first. Ties go to the lower label and then the lower box, and NaN comes last.
inline bool ranks_before(const Candidate& a, const Candidate& b) {
  const auto key = [](const Candidate& candidate) {
    const float score = std::isnan(candidate.score) ? -INFINITY : candidate.score;
    return std::tuple(-score, candidate.label, candidate.box);
  };
  return key(a) < key(b);
}

// Sorts the best `limit` to the front, and returns them.
Candidates keep_best(Candidates candidates, size_t limit);

}  // namespace linnet
