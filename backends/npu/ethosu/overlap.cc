// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/overlap.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

struct Box {
  Extent begin;
  Extent end;
};

int64_t block_count(const Extent& size, const Extent& block) {
  return int64_t{divide_up(size[kY], block[kY])} * divide_up(size[kX], block[kX]) *
         divide_up(size[kC], block[kC]);
}

// Blocks go through the channels, then along the rows, then down.
Box block_at(const Extent& size, const Extent& block, int64_t index) {
  Box box;
  for (const Dimension dimension : {kC, kX, kY}) {
    const int32_t count = divide_up(size[dimension], block[dimension]);
    box.begin[dimension] = static_cast<int32_t>(index % count) * block[dimension];
    box.end[dimension] = box.begin[dimension] + block[dimension];
    index /= count;
  }
  return box;
}

// The byte range of each row of a box. As in Vela, the box is extended by one element along each
// axis.
std::vector<Range> rows_of(const PlacedMap& map, const Box& box) {
  const int32_t column = std::min(box.end[kX], map.size[kX] - 1);
  const int32_t channel = std::min(box.end[kC], map.stored_depth() - 1);
  std::vector<Range> rows;
  for (int32_t row = box.begin[kY]; row <= std::min(box.end[kY], map.size[kY] - 1); ++row) {
    const int64_t first = map.address_of({row, box.begin[kX], box.begin[kC]});
    rows.push_back(
        {map.region, first, map.address_of({row, column, channel}) + map.element_bytes - first});
  }
  return rows;
}

// Whether `box` of `written` overlaps the part of `read` from its origin up to `end`.
bool meets(const PlacedMap& read, const Extent& end, const PlacedMap& written, const Box& box) {
  if (read.has_same_bytes(written)) {
    return box.begin[kY] < end[kY] && box.begin[kX] < end[kX] && box.begin[kC] < end[kC];
  }
  return any_overlap(rows_of(read, {{}, end}), rows_of(written, box));
}

}  // namespace

bool any_overlap(std::span<const Range> some, std::span<const Range> others) {
  return std::ranges::any_of(some, [&](const Range& range) {
    return std::ranges::any_of(others, [&](const Range& other) { return range.overlaps(other); });
  });
}

PlacedMap::PlacedMap(const FeatureMap& map, std::span<const Storage> storages)
    : FeatureMap(map),
      region(storages[storage].region),
      top_rows(size[kY]),
      top_address(storages[storage].address + offset) {
  const int32_t rolling_rows = storages[storage].rolling_rows;
  if (rolling_rows == 0) return;
  const int64_t row_start = storages[storage].address + offset % strides[kY];
  const auto first_row = static_cast<int32_t>(offset / strides[kY] % rolling_rows);
  top_address = row_start + first_row * strides[kY];
  top_rows = std::min(size[kY], rolling_rows - first_row);
  if (top_rows < size[kY]) bottom_address = row_start;
}

int64_t PlacedMap::address_of(const Extent& position) const {
  const int64_t row = position[kY] < top_rows
                          ? top_address + offset_along(kY, position[kY])
                          : bottom_address + offset_along(kY, position[kY] - top_rows);
  return row + offset_along(kX, position[kX]) + offset_along(kC, position[kC]);
}

std::array<Range, 2> PlacedMap::tiles() const {
  const auto tile = [&](int64_t address, int32_t rows) {
    return Range{region, address, rows > 0 ? offset_along(kY, rows - 1) + row_reach() : 0};
  };
  return {tile(top_address, top_rows), tile(bottom_address, size[kY] - top_rows)};
}

// A block takes one pass for each slice of the IFM's channels. Each time a pass starts, one more of
// the previous operation's last blocks is known to be written.
int block_dependency(const Operation& operation, const Extent& block, const PlacedMap& written,
                     const Extent& written_block, std::span<const Storage> storages) {
  const auto is_awaited = [&](const FeatureMap& map) {
    return any_overlap(PlacedMap(map, storages).tiles(), written.tiles());
  };
  const bool awaits_ifm = is_awaited(operation.ifm);
  const bool awaits_ifm2 = operation.reads_ifm2() && is_awaited(operation.ifm2);
  if (!awaits_ifm && !awaits_ifm2) return kMaxBlockDependency;
  const PlacedMap read(awaits_ifm ? operation.ifm : operation.ifm2, storages);
  if ((awaits_ifm && awaits_ifm2) || read.size != operation.ifm.size) return 0;

  const int32_t slice =
      operation.opcode == Opcode::kConvolution ? operation.inputs_at_once() : read.size[kC];
  const int slices = divide_up(read.size[kC], slice);
  const int64_t blocks_before = block_count(written.size, written_block);
  int allowed = kMaxBlockDependency;
  for (int pass = 0; pass < allowed; ++pass) {
    if (pass / slices >= block_count(operation.ofm.size, block)) break;
    const Box outputs = block_at(operation.ofm.size, block, pass / slices);
    Extent end{0, 0, (pass % slices + 1) * slice};
    for (const Dimension dimension : {kY, kX}) {
      const KernelAxis& axis = operation.kernel[dimension];
      end[dimension] =
          outputs.begin[dimension] * axis.stride +
          round_up((block[dimension] - 1) * axis.stride + axis.span(), kMicroblockSide);
    }
    int late = 0;
    while (late < std::min<int64_t>(allowed - pass, blocks_before) &&
           !meets(read, end, written,
                  block_at(written.size, written_block, blocks_before - 1 - late))) {
      ++late;
    }
    allowed = pass + late;
  }
  return allowed;
}

}  // namespace linnet::ethosu
