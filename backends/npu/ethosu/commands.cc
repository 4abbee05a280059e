#include "backends/npu/ethosu/commands.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

// Of transfers, and of operations.
constexpr size_t kMaxRunning = 2;

bool any_overlap(const std::vector<Range>& some, const std::vector<Range>& others) {
  return std::any_of(some.begin(), some.end(), [&](const Range& range) {
    return std::any_of(others.begin(), others.end(),
                       [&](const Range& other) { return range.overlaps(other); });
  });
}

uint16_t input_precision(const FeatureMap& map) {
  return ifm_precision::kSigned.put(map.is_signed) | ifm_precision::kLayout.put(map.layout);
}

// A padded average divides each sum by the pixels under its own window.
bool has_global_scale(const Operation& operation) {
  if (operation.opcode == Opcode::kPool) {
    return operation.pool == PoolMode::kAverage && !operation.is_padded();
  }
  return operation.opcode == Opcode::kElementwise &&
         operation.elementwise != ElementwiseMode::kMinimum &&
         operation.elementwise != ElementwiseMode::kMaximum;
}

// Blocks go through the channels, then along the rows. This is the top row of one of them.
int64_t top_of_block(const Extent& size, const Extent& block, int64_t index) {
  const int64_t per_row = int64_t{divide_up(size[kX], block[kX])} * divide_up(size[kC], block[kC]);
  const int64_t count = per_row * divide_up(size[kY], block[kY]);
  return std::clamp<int64_t>(index < 0 ? count + index : index, 0, count - 1) / per_row * block[kY];
}

}  // namespace

struct CommandWriter::MapRegisters {
  Register region;
  Register zero_point;
  Register width0;     // Then the two heights.
  WideRegister base0;  // Then three more, and the strides of x, y and c.
};

CommandWriter::CommandWriter(std::span<const Storage> storages) : storages_(storages) {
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

Range CommandWriter::range_of(const FeatureMap& map) const {
  const Storage& storage = storages_[map.storage];
  return {storage.region, storage.address + map.offset, map.reach()};
}

void CommandWriter::set_map(const MapRegisters& names, const FeatureMap& map) {
  const Range range = range_of(map);
  set_region(names.region, range.region);
  set(names.zero_point, map.zero_point);
  const auto set_series = [&](auto first, std::initializer_list<int64_t> values) {
    auto code = static_cast<uint16_t>(first);
    for (const int64_t value : values) set(static_cast<decltype(first)>(code++), value);
  };
  // One tile holds it all.
  set_series(names.width0, {map.size[kX] - 1, map.size[kY] - 1, map.size[kY] - 1});
  set_series(names.base0,
             {range.address, 0, 0, 0, map.strides[kX], map.strides[kY], map.strides[kC]});
}

void CommandWriter::set_inputs(const Operation& operation) {
  set_map({Register::kIfmRegion, Register::kIfmZeroPoint, Register::kIfmWidth0M1,
           WideRegister::kIfmBase0},
          operation.ifm);
  set(Register::kIfmDepthM1, operation.ifm.size[kC] - 1);
  set(Register::kIfmPrecision, input_precision(operation.ifm) |
                                   ifm_precision::kOperandScaling.put(operation.operand_scaling));
  set(Register::kIfmUpscale, static_cast<int>(Upscale::kNone));
  if (operation.opcode != Opcode::kElementwise) return;

  constexpr MapRegisters kIfm2Registers{Register::kIfm2Region, Register::kIfm2ZeroPoint,
                                        Register::kIfm2Width0M1, WideRegister::kIfm2Base0};
  const FeatureMap& ifm2 = operation.ifm2;
  uint16_t broadcast = ifm2_broadcast::kSwapOperands.put(operation.swaps_operands);
  if (operation.scalar) {
    broadcast |= ifm2_broadcast::kScalar.put(true);
    set(Register::kIfm2Scalar, *operation.scalar);
    // The NPU reads no IFM2 now, but Linux 6.19.6 checks its bounds, so it gets the IFM's.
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
  if (operation.elementwise == ElementwiseMode::kAdd ||
      operation.elementwise == ElementwiseMode::kSubtract) {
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
          field::kPartKernelFirst.put(goes_kernel_first(operation)));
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
  // No other rounding is used: Linux 7.1.7 to 7.2.6 misread the field, and reject kNatural.
  set(Register::kOfmPrecision, ofm_precision::kSigned.put(ofm.is_signed) |
                                   ofm_precision::kLayout.put(ofm.layout) |
                                   ofm_precision::kGlobalScale.put(is_global) |
                                   ofm_precision::kRounding.put(Rounding::kDouble));
  if (is_global || operation.opcode == Opcode::kElementwise) {
    set(WideRegister::kOfmScale, operation.scale);
  } else {
    // Pools read no records, but the driver wants these set all the same.
    set_region(Register::kScaleRegion, operands.scales.region);
    set(WideRegister::kScaleBase, operands.scales.address);
    set(WideRegister::kScaleLength, operands.scales.bytes);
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
  set(Register::kAccumulatorFormat, static_cast<int>(AccumulatorFormat::kInt32));
  set(Register::kBlockDependency, block_dependency(operation, blocking.block));
}

// All or nothing: the first blocks start early only if they read no row of the last ones before.
int CommandWriter::block_dependency(const Operation& operation, const Extent& block) const {
  if (!previous_) return 0;
  const FeatureMap& written = previous_->ofm;
  const bool awaits_ifm = range_of(operation.ifm).overlaps(range_of(written));
  const bool awaits_ifm2 =
      operation.reads_ifm2() && range_of(operation.ifm2).overlaps(range_of(written));
  if (!awaits_ifm && !awaits_ifm2) return kMaxBlockDependency;
  const FeatureMap& read = awaits_ifm ? operation.ifm : operation.ifm2;
  if ((awaits_ifm && awaits_ifm2) || read != written || read.size != operation.ifm.size) return 0;
  const KernelAxis& rows = operation.kernel[kY];
  const int64_t last_row =
      top_of_block(operation.ofm.size, block, kMaxBlockDependency - 1) + block[kY] - 1;
  const int64_t rows_read = last_row * rows.stride + rows.span() + 1;
  const int64_t rows_done = top_of_block(written.size, previous_->block, -kMaxBlockDependency);
  return rows_read <= rows_done ? kMaxBlockDependency : 0;
}

void CommandWriter::await(Accesses accesses, Opcode wait, std::deque<Accesses>& others,
                          std::deque<Accesses>& own) {
  const auto conflict = std::find_if(others.rbegin(), others.rend(), [&](const Accesses& other) {
    return any_overlap(accesses.writes, other.writes) ||
           any_overlap(accesses.writes, other.reads) || any_overlap(accesses.reads, other.writes);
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
  await({{from}, {{region, address, from.bytes}}}, Opcode::kKernelWait, operations_, transfers_);
  put(Opcode::kDmaStart);
}

void CommandWriter::run(const Operation& operation, const Blocking& blocking,
                        const Operands& operands) {
  set_inputs(operation);
  if (operation.opcode != Opcode::kElementwise) set_kernel(operation);
  set_output(operation, operands);
  set_blocking(operation, blocking);
  Accesses accesses{{range_of(operation.ifm), operands.scales, operands.weights},
                    {range_of(operation.ofm)}};
  if (operation.reads_ifm2()) accesses.reads.push_back(range_of(operation.ifm2));
  if (operation.table) {
    accesses.reads.push_back({kShram, table_address(0), int64_t{kTableCount} * kTableBytes});
  }
  await(std::move(accesses), Opcode::kDmaWait, transfers_, operations_);
  put(operation.opcode, operation.opcode == Opcode::kPool ? static_cast<int>(operation.pool)
                        : operation.opcode == Opcode::kElementwise
                            ? static_cast<int>(operation.elementwise)
                            : 0);
  previous_ = {operation.ofm, blocking.block};
}

void CommandWriter::finish(const Range& from, int region, int64_t address) {
  put(Opcode::kKernelWait, 0);
  operations_.clear();
  transfer(from, region, address);
  put(Opcode::kDmaWait, 0);
  put(Opcode::kStop, 0xffff);
}

}  // namespace linnet::ethosu
