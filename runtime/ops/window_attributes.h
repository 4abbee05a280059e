#pragma once

#include <cstdint>

#include "runtime/graph/limits.h"

namespace linnet {

// How two elements become one. Only a scatter replaces.
enum class Combiner : int32_t { kReplace, kAdd, kMultiply, kMax, kMin };

// Windows of a tensor x whose starts are data, as [batch..., depth]. Side by side the windows are
// [batch..., sizes...]. A gather moves a window that sticks out inside; a scatter skips that part.
struct Slices {
  // The axis of x that each of a start's `depth` indices applies to. The others start at 0.
  int8_t indexed_axes[kMaxRank] = {};
  int32_t depth = 0;
  // A bit for each axis of x along which a window has one element, and no dimension.
  uint32_t dropped_axes = 0;
  Combiner combiner = Combiner::kReplace;

  bool drops(int axis) const { return (dropped_axes >> axis & 1) != 0; }
};

// Along one axis. Padding adds nothing to a window, and crops if it is negative.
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
