// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/driver_bounds.h"

#include <algorithm>

namespace linnet::sim::u65 {
namespace {

// Where the releases differ. Each bound is the earliest release that was seen to have the change.
struct Quirks {
  explicit Quirks(LinuxVersion release)
      : overlooks_scalars(release < LinuxVersion{6, 19, 8}),
        misreads_element_size(release < LinuxVersion{7, 1, 7}),
        takes_rounding_for_tiling(release < LinuxVersion{7, 2, 8}),
        rejects_unknown_tiling(release >= LinuxVersion{7, 1, 7}) {}

  bool overlooks_scalars;
  bool misreads_element_size;
  // A U85 has the arrangement of its tiles in the bits where a U65 has its rounding.
  bool takes_rounding_for_tiling;
  bool rejects_unknown_tiling;
};

// Extends the bounds by one command, with the real driver's arithmetic and its mistakes.
class BoundsFinder {
 public:
  BoundsFinder(const Registers& registers, Quirks quirks, DriverBounds& bounds)
      : registers_(registers), quirks_(quirks), bounds_(bounds) {}

  Status add(const Command& command) {
    switch (command.opcode) {
      case Opcode::kConvolution:
      case Opcode::kDepthwise:
        LINNET_TRY(add_stream("weights", Register::kWeightRegion, WideRegister::kWeightBase,
                              WideRegister::kWeightLength));
        return add_windowed();
      case Opcode::kPool:
        return add_windowed();
      case Opcode::kElementwise:
        return add_elementwise(ElementwiseMode{command.parameter});
      case Opcode::kDmaStart:
        add_transfer_end(Register::kDmaSourceRegion, WideRegister::kDmaSource, false);
        add_transfer_end(Register::kDmaDestinationRegion, WideRegister::kDmaDestination, true);
        return {};
      default:
        return {};
    }
  }

 private:
  // In the driver, an unset register has every bit set, and strides are unsigned.
  int64_t get(Register name) const {
    return static_cast<int64_t>(registers_.find(name).value_or(0xffff));
  }
  uint64_t get(WideRegister name) const {
    const auto value = registers_.find(name);
    return value ? *value & kAddressMask : ~uint64_t{0};
  }

  void extend(Register region, uint64_t end, bool written) {
    const int64_t index = get(region) % kRegionCount;
    bounds_.sizes[index] = std::max(bounds_.sizes[index], end);
    bounds_.written[index] |= written;
  }

  // Finds the tile that holds a position, and makes the position relative to that tile.
  Result<int> find_tile(const MapRegisters& map, int64_t& row, int64_t& column) const {
    const auto passes = [&](int64_t& position, Register size_m1) {
      const bool beyond = position > get(size_m1);
      if (beyond) position -= get(size_m1) + 1;
      return beyond;
    };
    const Rounding rounding = quirks_.takes_rounding_for_tiling
                                  ? Rounding(ofm_precision::kRounding.get(get(map.precision)))
                                  : Rounding::kDouble;
    if (rounding == Rounding::kDouble) {
      const bool is_right = passes(column, map.left_width_m1);
      const bool is_lower = passes(row, is_right ? map.right_height_m1 : map.left_height_m1);
      return (is_right ? 1 : 0) + (is_lower ? 2 : 0);
    }
    // The driver misreads this mode as three tiles, one above the other.
    if (rounding == Rounding::kTruncate) {
      return passes(row, map.right_height_m1) ? 2 : passes(row, map.left_height_m1) ? 1 : 0;
    }
    LINNET_CHECK(!quirks_.rejects_unknown_tiling,
                 "this release's driver rejects natural rounding of the ", map.name);
    return 0;
  }

  // The position is that of the map's last element. Older drivers check only that one, and so
  // overlook the upper tile.
  Status add_map(const MapRegisters& map, int64_t row, int64_t column, int64_t channel) {
    LINNET_TRY(add_element(map, row, column, channel));
    const int64_t left_column = std::min(column, get(map.left_width_m1));
    return add_element(map, std::min(row, get(map.left_height_m1)), left_column, channel);
  }

  Status add_element(const MapRegisters& map, int64_t row, int64_t column, int64_t channel) {
    LINNET_CHECK(registers_.find(map.region), "the driver wants a region for the ", map.name);
    LINNET_CHECK(row >= 0 && column >= 0, "the padding leaves nothing of the ", map.name);
    LINNET_ASSIGN(const int tile, find_tile(map, row, column));
    LINNET_CHECK(registers_.find(map.base(tile)), "the driver wants an address for tile ", tile,
                 " of the ", map.name);
    const auto precision = static_cast<uint32_t>(get(map.precision));
    const int64_t bytes =
        1 << (quirks_.misreads_element_size ? kOfm : map).element_size.get(precision);
    uint64_t address = get(map.base(tile)) + row * get(map.row_stride);
    if (Layout(ifm_precision::kLayout.get(precision)) == Layout::kNhwc) {
      address +=
          column * get(map.column_stride) + channel * (quirks_.misreads_element_size ? 1 : bytes);
    } else {
      address += channel / kBrickChannels * get(map.brick_stride) +
                 (column * kBrickChannels + channel % kBrickChannels) * bytes;
    }
    extend(map.region, address + 1, &map == &kOfm);
    return {};
  }

  Status add_stream(const char* name, Register region, WideRegister base, WideRegister length) {
    LINNET_CHECK(registers_.find(region) && registers_.find(base) && registers_.find(length),
                 "the driver wants a region, address and length for the ", name);
    extend(region, get(base) + static_cast<uint32_t>(get(length)), false);
    return {};
  }

  Status add_output() {
    return add_map(kOfm, get(Register::kOfmHeightM1), get(Register::kOfmWidthM1),
                   get(Register::kOfmDepthM1));
  }

  Status add_windowed() {
    const auto strides = static_cast<uint32_t>(get(Register::kKernelStride));
    const auto stride = [&](Field low, Field high) {
      return 1 + low.get(strides) + 2 * (high.get(strides) & 1);
    };
    const int64_t row =
        get(Register::kOfmHeightM1) * stride(kernel_stride::kYLow, kernel_stride::kYHigh) +
        get(Register::kKernelHeightM1) - get(Register::kIfmPadTop) - get(Register::kIfmPadBottom);
    const int64_t column =
        get(Register::kOfmWidthM1) * stride(kernel_stride::kXLow, kernel_stride::kXHigh) +
        get(Register::kKernelWidthM1) - get(Register::kIfmPadLeft) - get(Register::kIfmPadRight);
    LINNET_TRY(add_map(kIfm, row, column, get(Register::kIfmDepthM1)));
    // The driver requires scales even for a pool, which reads none.
    if (ofm_precision::kGlobalScale.get(get(Register::kOfmPrecision)) == 0) {
      LINNET_TRY(add_stream("scales", Register::kScaleRegion, WideRegister::kScaleBase,
                            WideRegister::kScaleLength));
    }
    return add_output();
  }

  Status add_elementwise(ElementwiseMode mode) {
    // On a U65, the driver takes the first operand to be broadcast along every axis.
    LINNET_TRY(add_element(kIfm, 0, 0, 0));
    const auto broadcast = static_cast<uint32_t>(get(Register::kIfm2Broadcast));
    const bool unary =
        mode >= ElementwiseMode::kLeakyRelu && mode <= ElementwiseMode::kCountLeadingZeros;
    if (!unary && (quirks_.overlooks_scalars || ifm2_broadcast::kScalar.get(broadcast) == 0)) {
      const auto last = [&](Field axis, Register size) {
        return axis.get(broadcast) ? 0 : get(size);
      };
      LINNET_TRY(add_map(kIfm2, last(ifm2_broadcast::kHeight, Register::kOfmHeightM1),
                         last(ifm2_broadcast::kWidth, Register::kOfmWidthM1),
                         last(ifm2_broadcast::kDepth, Register::kOfmDepthM1)));
    }
    return add_output();
  }

  void add_transfer_end(Register region, WideRegister address, bool written) {
    if (dma_region::kShram.get(get(region)) != 0) return;
    extend(region, get(address) + get(WideRegister::kDmaLength), written);
  }

  const Registers& registers_;
  const Quirks quirks_;
  DriverBounds& bounds_;
};

}  // namespace

Result<DriverBounds> find_driver_bounds(std::span<const uint32_t> words, LinuxVersion release) {
  const Quirks quirks(release);
  DriverBounds bounds;
  LINNET_TRY(for_each_command(words, [&](const Command& command, const Registers& registers) {
    return BoundsFinder(registers, quirks, bounds).add(command);
  }));
  return bounds;
}

}  // namespace linnet::sim::u65
