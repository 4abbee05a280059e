// SPDX-License-Identifier: Apache-2.0

// Where a tensor's elements lie in memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/npu/ethosu/registers.h"
#include "backends/npu/ethosu/uapi.h"

namespace linnet::sim::u65 {

using namespace ethosu;

// The SHRAM is treated as one more region, after the job's own.
inline constexpr int kShramRegion = kRegionCount;

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

struct Extent {
  int height = 1;
  int width = 1;
  int depth = 1;

  int64_t elements() const { return int64_t{height} * width * depth; }
  bool operator==(const Extent&) const = default;
};

// From `begin` up to but not including `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin >= end; }
  int64_t size() const { return end - begin; }
  bool overlaps(const Interval& other) const { return begin < other.end && other.begin < end; }
};

struct Box {
  Interval rows, columns, channels;
};

// Bytes of one region.
struct Footprint {
  int region = 0;
  std::vector<Interval> runs;  // Sorted and disjoint.

  bool overlaps(const Footprint& other) const;
  int64_t bytes() const;
};

struct ByteRange {
  int region = 0;
  Interval bytes;

  Footprint footprint() const;
};

struct ElementType {
  int bytes = 1;
  bool is_signed = false;

  int64_t lowest() const { return is_signed ? -(int64_t{1} << (8 * bytes - 1)) : 0; }
  int64_t highest() const { return lowest() + (int64_t{1} << (8 * bytes)) - 1; }
  // The number that the low bytes of `bits` stand for.
  int32_t from_bits(uint32_t bits) const {
    const int unused = 32 - 8 * bytes;
    return is_signed ? static_cast<int32_t>(bits << unused) >> unused
                     : static_cast<int32_t>(bits << unused >> unused);
  }
};

struct Addressing {
  int region = 0;
  Layout layout = Layout::kNhwc;
  std::array<int64_t, 4> bases{};
  int left_width = 0;
  std::array<int, 2> top_heights{};  // Of the left and the right tiles.
  // `brick_stride` leads from a channel to the one 16 further on, in either layout.
  int64_t row_stride = 0, column_stride = 0, brick_stride = 0;

  bool operator==(const Addressing&) const = default;
};

struct FeatureMap : Addressing {
  Extent extent;
  ElementType type;
  int32_t zero_point = 0;

  int64_t address(int64_t row, int64_t column, int64_t channel = 0) const {
    const int side = column >= left_width ? 1 : 0;
    const bool below = row >= top_heights[side];
    return bases[side + (below ? 2 : 0)] + (row - (below ? top_heights[side] : 0)) * row_stride +
           (column - int64_t{side} * left_width) * column_stride +
           channel / kBrickChannels * brick_stride + channel % kBrickChannels * type.bytes;
  }

  // Whole bricks are written, so their unused channels lose their contents.
  int written_depth() const;
  int64_t written_bytes() const {
    return int64_t{extent.height} * extent.width * written_depth() * type.bytes;
  }
  Box whole() const { return {{0, extent.height}, {0, extent.width}, {0, extent.depth}}; }
  Box written() const { return {{0, extent.height}, {0, extent.width}, {0, written_depth()}}; }
  Footprint footprint(const Box& box) const;
};

}  // namespace linnet::sim::u65
