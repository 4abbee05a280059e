// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/commands.h"

namespace linnet::ethosu {
namespace {

// How many transfers, and how many operations, can be in flight at once.
constexpr size_t kMaxRunning = 2;

ElementSize element_size_of(const FeatureMap& map) {
  return map.element_bytes == 1 ? ElementSize::k8Bits : ElementSize::k16Bits;
}

uint16_t input_precision(const FeatureMap& map) {
  return ifm_precision::kSigned.put(map.is_signed) |
         ifm_precision::kElementSize.put(element_size_of(map)) |
         ifm_precision::kLayout.put(map.layout);
}

// Whether the operation uses OFM_SCALE. A padded average does not: the NPU divides each sum by the
// number of real pixels in its window.
bool has_global_scale(const Operation& operation) {
  if (operation.opcode == Opcode::kPool) {
    return operation.pool == PoolMode::kAverage && !operation.is_padded();
  }
  return operation.opcode == Opcode::kElementwise &&
         operation.elementwise != ElementwiseMode::kMinimum &&
         operation.elementwise != ElementwiseMode::kMaximum;
}

}  // namespace

struct CommandWriter::MapRegisters {
  Register region;
  Register zero_point;
  Register width0;     // Then the two heights.
  WideRegister base0;  // Then three more, and the strides of x, y and c.
};

bool CommandWriter::Accesses::conflicts_with(const Accesses& other) const {
  return any_overlap(writes, other.writes) || any_overlap(writes, other.reads) ||
         any_overlap(reads, other.writes);
}

CommandWriter::CommandWriter(std::span<const Storage> storages, const Range& marker)
    : storages_(storages), marker_(marker) {
  set(Register::kCoresM1, 0);
}

void CommandWriter::put(Opcode opcode, int parameter) {
  words_.push_back(static_cast<uint32_t>(opcode) | static_cast<uint32_t>(parameter) << 16);
}

void CommandWriter::set(Register name, int64_t value) {
  const auto [entry, is_new] = registers_.try_emplace(static_cast<uint16_t>(name), value);
  if (!is_new && std::exchange(entry->second, value) == value) return;
  words_.push_back(entry->first | static_cast<uint32_t>(value) << 16);
}

void CommandWriter::set(WideRegister name, int64_t value) {
  const auto [entry, is_new] = registers_.try_emplace(static_cast<uint16_t>(name), value);
  if (!is_new && std::exchange(entry->second, value) == value) return;
  words_.push_back(entry->first | static_cast<uint32_t>(value >> 32) << 16);
  words_.push_back(static_cast<uint32_t>(value));
}

void CommandWriter::set(WideRegister name, const Scale& scale) {
  set(name, int64_t{scale.shift} << 32 | scale.multiplier);
}

void CommandWriter::set_region(Register name, int region) {
  if (region != kShram) regions_ |= 1U << region;
  set(name, region);
}

void CommandWriter::set_map(const MapRegisters& names, const FeatureMap& map) {
  const PlacedMap placed(map, storages_);
  set_region(names.region, placed.region);
  set(names.zero_point, map.zero_point);
  const auto set_series = [&](auto first, std::initializer_list<int64_t> values) {
    auto code = static_cast<uint16_t>(first);
    for (const int64_t value : values) set(static_cast<decltype(first)>(code++), value);
  };
  // The tiles on the right are not used.
  set_series(names.width0, {map.size[kX] - 1, placed.top_rows - 1, map.size[kY] - 1});
  set_series(names.base0, {placed.top_address, 0, placed.bottom_address, 0, map.strides[kX],
                           map.strides[kY], map.strides[kC]});
}

void CommandWriter::set_inputs(const Operation& operation) {
  set_map({Register::kIfmRegion, Register::kIfmZeroPoint, Register::kIfmWidth0M1,
           WideRegister::kIfmBase0},
          operation.ifm);
  set(Register::kIfmDepthM1, operation.ifm.size[kC] - 1);
  set(Register::kIfmPrecision, input_precision(operation.ifm) |
                                   ifm_precision::kOperandScaling.put(operation.operand_scaling));
  set(Register::kIfmUpscale,
      static_cast<int>(operation.upscales ? Upscale::kNearest : Upscale::kNone));
  if (operation.opcode != Opcode::kElementwise) return;

  constexpr MapRegisters kIfm2Registers{Register::kIfm2Region, Register::kIfm2ZeroPoint,
                                        Register::kIfm2Width0M1, WideRegister::kIfm2Base0};
  const FeatureMap& ifm2 = operation.ifm2;
  uint16_t broadcast = ifm2_broadcast::kSwapOperands.put(operation.swaps_operands);
  if (operation.scalar) {
    broadcast |= ifm2_broadcast::kScalar.put(true);
    set(Register::kIfm2Scalar, *operation.scalar);
    // The NPU reads no IFM2 with a scalar, but Linux 6.19.6 still checks its bounds, so point it at
    // the IFM.
    FeatureMap unread = operation.ifm;
    unread.zero_point = ifm2.zero_point;
    set_map(kIfm2Registers, unread);
  } else {
    broadcast |= ifm2_broadcast::kHeight.put(ifm2.size[kY] != operation.ofm.size[kY]) |
                 ifm2_broadcast::kWidth.put(ifm2.size[kX] != operation.ofm.size[kX]) |
                 ifm2_broadcast::kDepth.put(ifm2.size[kC] != operation.ofm.size[kC]);
    set_map(kIfm2Registers, ifm2);
  }
  set(Register::kIfm2Broadcast, broadcast);
  set(Register::kIfm2Precision, input_precision(ifm2));
  if (operation.is_sum()) {
    set(WideRegister::kOperandAScale, operation.scale_a);
    set(WideRegister::kOperandBScale, operation.scale_b);
  }
}

void CommandWriter::set_kernel(const Operation& operation) {
  namespace field = kernel_stride;
  const auto& [y, x] = operation.kernel;
  set(Register::kIfmPadTop, y.pad_before);
  set(Register::kIfmPadBottom, y.pad_after);
  set(Register::kIfmPadLeft, x.pad_before);
  set(Register::kIfmPadRight, x.pad_after);
  set(Register::kKernelHeightM1, y.span() - 1);
  set(Register::kKernelWidthM1, x.span() - 1);
  set(Register::kKernelStride,
      field::kXLow.put(x.stride - 1) | field::kXHigh.put((x.stride - 1) / 2) |
          field::kYLow.put(y.stride - 1) | field::kYHigh.put((y.stride - 1) / 2) |
          field::kDilationXM1.put(x.dilation - 1) | field::kDilationYM1.put(y.dilation - 1) |
          field::kPartKernelFirst.put(operation.goes_kernel_first()));
}

void CommandWriter::set_output(const Operation& operation, const Operands& operands) {
  const FeatureMap& ofm = operation.ofm;
  set_map({Register::kOfmRegion, Register::kOfmZeroPoint, Register::kOfmWidth0M1,
           WideRegister::kOfmBase0},
          ofm);
  set(Register::kOfmHeightM1, ofm.size[kY] - 1);
  set(Register::kOfmWidthM1, ofm.size[kX] - 1);
  set(Register::kOfmDepthM1, ofm.size[kC] - 1);
  const bool is_global = has_global_scale(operation);
  // Always the default rounding: Linux up to 7.2.6 misreads this field, and from 7.1.7 rejects
  // kNatural.
  set(Register::kOfmPrecision, ofm_precision::kSigned.put(ofm.is_signed) |
                                   ofm_precision::kElementSize.put(element_size_of(ofm)) |
                                   ofm_precision::kLayout.put(ofm.layout) |
                                   ofm_precision::kGlobalScale.put(is_global) |
                                   ofm_precision::kRounding.put(Rounding::kDouble));
  if (is_global || operation.opcode == Opcode::kElementwise) {
    set(WideRegister::kOfmScale, operation.scale);
  } else {
    // Pools read no scale records, but the driver requires these registers anyway.
    const Range& scales = operation.weights ? operands.scales : marker_;
    set_region(Register::kScaleRegion, scales.region);
    set(WideRegister::kScaleBase, scales.address);
    set(WideRegister::kScaleLength, scales.bytes);
  }
  if (operation.weights) {
    set_region(Register::kWeightRegion, operands.weights.region);
    set(WideRegister::kWeightBase, operands.weights.address);
    set(WideRegister::kWeightLength, operands.weights.bytes);
  }
  set(Register::kActivation,
      operation.table ? static_cast<int>(ActivationFunction::kTable0) + operands.table_slot : 0);
  set(Register::kActivationMin, operation.range.min);
  set(Register::kActivationMax, operation.range.max);
}

void CommandWriter::set_blocking(const Operation& operation, const Blocking& blocking) {
  set(Register::kOfmBlockHeightM1, blocking.block[kY] - 1);
  set(Register::kOfmBlockWidthM1, blocking.block[kX] - 1);
  set(Register::kOfmBlockDepthM1, blocking.block[kC] - 1);
  set(Register::kIfmBufferEnd, blocking.ifm_end);
  set(Register::kAccumulatorStart, blocking.accumulator_start);
  if (operation.reads_ifm2()) set(Register::kIfm2BufferStart, blocking.ifm2_start);
  // An element-wise operation has no accumulators, but Vela sets their format as for sums.
  const bool is_wide = operation.ifm.element_bytes == 2 && operation.opcode != Opcode::kPool;
  set(Register::kAccumulatorFormat,
      static_cast<int>(is_wide ? AccumulatorFormat::kInt40 : AccumulatorFormat::kInt32));
  set(Register::kBlockDependency,
      previous_
          ? block_dependency(operation, blocking.block, previous_->ofm, previous_->block, storages_)
          : 0);
}

void CommandWriter::await(Accesses accesses, Opcode wait, std::deque<Accesses>& others,
                          std::deque<Accesses>& own) {
  const auto conflict = std::find_if(others.rbegin(), others.rend(), [&](const Accesses& other) {
    return accesses.conflicts_with(other);
  });
  if (conflict != others.rend()) {
    put(wait, static_cast<int>(conflict - others.rbegin()));
    others.erase(others.begin(), conflict.base());
  }
  own.push_back(std::move(accesses));
  if (own.size() > kMaxRunning) own.pop_front();
}

void CommandWriter::transfer(const Range& from, int region, int64_t address) {
  set_region(Register::kDmaSourceRegion, from.region);
  set(WideRegister::kDmaSource, from.address);
  set_region(Register::kDmaDestinationRegion, region);
  set(WideRegister::kDmaDestination, address);
  set(WideRegister::kDmaLength, from.bytes);
  Accesses accesses{{from}, {{region, address, from.bytes}}};
  // Nothing says that two transfers keep their order.
  if (!transfers_.empty() && accesses.conflicts_with(transfers_.back())) put(Opcode::kDmaWait, 0);
  await(std::move(accesses), Opcode::kKernelWait, operations_, transfers_);
  put(Opcode::kDmaStart);
}

void CommandWriter::run(const Operation& operation, const Blocking& blocking,
                        const Operands& operands) {
  set_inputs(operation);
  if (operation.opcode != Opcode::kElementwise) set_kernel(operation);
  set_output(operation, operands);
  set_blocking(operation, blocking);
  Accesses accesses{{operands.scales, operands.weights}, {}};
  operation.for_each_map([&](const FeatureMap& map) {
    std::ranges::copy(
        PlacedMap(map, storages_).tiles(),
        std::back_inserter(&map == &operation.ofm ? accesses.writes : accesses.reads));
  });
  if (operation.table) {
    accesses.reads.push_back({kShram, table_address(0), int64_t{kTableCount} * kTableBytes});
  }
  await(std::move(accesses), Opcode::kDmaWait, transfers_, operations_);
  put(operation.opcode, operation.opcode == Opcode::kPool ? static_cast<int>(operation.pool)
                        : operation.opcode == Opcode::kElementwise
                            ? static_cast<int>(operation.elementwise)
                            : 0);
  previous_ = {{operation.ofm, storages_}, blocking.block};
}

void CommandWriter::finish(int region, int64_t address) {
  put(Opcode::kKernelWait, 0);
  operations_.clear();
  if (!transfers_.empty()) put(Opcode::kDmaWait, 0);
  transfer(marker_, region, address);
  put(Opcode::kDmaWait, 0);
  put(Opcode::kStop, 0xffff);
}

}  // namespace linnet::ethosu
