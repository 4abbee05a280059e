// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "runtime/graph/limits.h"

namespace linnet {

// The binary function of a SCATTER or REDUCE_WINDOW. Only SCATTER may use kReplace.
enum class Combiner : int32_t { kReplace, kAdd, kMultiply, kMax, kMin };

// For GATHER_SLICES and SCATTER: windows of a tensor x, whose start indices are a tensor [batch...,
// depth]. The stacked windows are [batch..., sizes...]. If a window is partly out of bounds, a
// gather clamps its start, and a scatter skips the part outside.
struct Slices {
  // The axis of x that each of a start's `depth` indices applies to. The others start at 0.
  int8_t indexed_axes[kMaxRank] = {};
  int32_t depth = 0;
  // A bit for each axis of x along which windows have size 1, and which the stacked windows omit.
  uint32_t dropped_axes = 0;
  Combiner combiner = Combiner::kReplace;

  bool drops(int axis) const { return (dropped_axes >> axis & 1) != 0; }
};

// REDUCE_WINDOW along one axis. Padding contributes nothing to a window, and crops if it is
// negative.
struct WindowReduction {
  Combiner combiner = Combiner::kAdd;
  int32_t axis = 0;
  int32_t size = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;
  int32_t pad_after = 0;
};

}  // namespace linnet
