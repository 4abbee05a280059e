// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/operation.h"

// The NPU can start an operation before the previous one has ended. This finds how many blocks may
// safely overlap (BLOCKDEP).

namespace linnet::ethosu {

struct Range {
  int region = -1;
  int64_t address = 0;
  int64_t bytes = 0;

  bool overlaps(const Range& other) const {
    return region == other.region && bytes > 0 && other.bytes > 0 &&
           address < other.address + other.bytes && other.address < address + bytes;
  }
};

bool any_overlap(std::span<const Range> some, std::span<const Range> others);

// A feature map with its final addresses. In a rolling buffer it may wrap around, and is then two
// tiles.
struct PlacedMap : FeatureMap {
  PlacedMap(const FeatureMap& map, std::span<const Storage> storages);

  int64_t address_of(const Extent& position) const;
  // The second is empty if there is one tile.
  std::array<Range, 2> tiles() const;

  int region;
  int32_t top_rows;
  int64_t top_address;
  int64_t bottom_address = 0;
};

// BLOCKDEP for an operation whose predecessor writes `written` in blocks of `written_block`. It is
// never above what Vela allows.
int block_dependency(const Operation& operation, const Extent& block, const PlacedMap& written,
                     const Extent& written_block, std::span<const Storage> storages);

}  // namespace linnet::ethosu
