// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/tasks.h"

namespace linnet::rocket {
namespace {

constexpr int kLongestBurst = 15;
// No source has a formula. Mesa sets this plus the vertical stride, which boards accept for every
// layer.
constexpr int kPrefetchedRows = 51;

void set_output_shape(TaskRegisters& task, int32_t width, int32_t height, int32_t channels,
                      int32_t group, int64_t surface_atoms) {
  for (const Field& field : {dpu::kWidthM1, dpu::kDmaWidthM1, rdma::kWidthM1}) {
    task.set(field, width - 1);
  }
  for (const Field& field : {dpu::kHeightM1, dpu::kDmaHeightM1, rdma::kHeightM1}) {
    task.set(field, height - 1);
  }
  for (const Field& field : {dpu::kChannelsM1, dpu::kDmaChannelsM1, rdma::kChannelsM1}) {
    task.set(field, round_up(channels, group) - 1);
  }
  task.set(dpu::kRealChannelsM1, channels - 1);
  const int32_t surfaces = group / kAtomBytes;
  for (const Field& field : dpu::kGroupSurfacesM1) task.set(field, surfaces - 1);
  task.set(dpu::kSurfaceStride, surface_atoms);
  task.set(dpu::kGroupStride, surface_atoms * surfaces);
}

// The DPU settings that all tasks share. BN and EW are off, and nothing clamps.
void set_output(TaskRegisters& task, Location output) {
  task.set(dpu::kPointer, dpu::kPingPong);
  task.set(rdma::kPointer, dpu::kPingPong);
  task.set(dpu::kOutputMode, dpu::kToMemory);
  task.set(dpu::kBurstM1, kLongestBurst);
  task.set(rdma::kBurstM1, kLongestBurst);
  task.set(rdma::kPriorities, rdma::kEqualPriorities);
  task.set(dpu::kOutput, output);
  task.set(bs::kAlu, kAluAdd);
  for (const Field& field : {bs::kClamp.off, bn::kOff, bn::kAddOff, bn::kMultiplyOff,
                             bn::kClamp.off, ew::kOff, ew::kAluOff, ew::kConverterOff, ew::kScale,
                             ew::kTableOff, ew::kClamp.off, rdma::kOperandOff}) {
    task.set(field, 1);
  }
}

void set_clamp(TaskRegisters& task, const ClampFields& clamp, std::optional<int32_t> ceiling) {
  task.set(clamp.off, 0);
  task.set(clamp.has_ceiling, ceiling.has_value());
  task.set(clamp.ceiling, ceiling.value_or(0));
}

// Sets the OUT stage. `clamp` selects the earlier stage that applies the range.
void set_requantization(TaskRegisters& task, const OutputScaling& scaling, const OutputRange& range,
                        const ClampFields& clamp) {
  if (range.clamps) set_clamp(task, clamp, scaling.ceiling);
  task.set(dpu::kOutOffset, range.zero);
  task.set(dpu::kOutScale, scaling.gain.mantissa);
  task.set(dpu::kOutShift, scaling.gain.shift);
}

void set_bn_addend(TaskRegisters& task, int64_t addend) {
  task.set(bn::kOff, 0);
  task.set(bn::kAddOff, 0);
  task.set(bn::kAlu, kAluAdd);
  task.set(bn::kAddend, addend);
}

// Sets up a LUT. The BN stage turns a value into an index that falls exactly on an entry, with
// entries 2^spacing apart.
void set_lookup(TaskRegisters& task, const Lookup& lookup, const Gain& gain, int spacing) {
  task.load(lookup);
  set_bn_addend(task, int64_t{kMiddleEntry} << (gain.shift + spacing));
  task.set(bn::kMultiplyOff, 0);
  task.set(bn::kFactor, gain.mantissa);
  task.set(bn::kShift, gain.shift);
  task.set(bn::kNegativeShift, gain.shift);
  task.set(ew::kOff, 0);
  task.set(ew::kTableOff, 0);
  task.set(lut::kChoice, lut::kChoiceBySign);
  for (const lut::TableFields& table : lut::kTables) task.set(table.spacing, spacing);
  task.set(lut::kTables[0].start, -((kLutEntries - 1) << spacing));
  task.set(lut::kTables[1].end, (kLutEntries - 1) << spacing);
  // With a negative offset here, boards give garbage for an input of 0. So the entries are signed.
  set_requantization(task, {{1 << 14, 14 + kEntryShift}}, {}, ew::kClamp);
}

void set_second_operand(TaskRegisters& task, Location start, int32_t zero, const Gain& gain) {
  for (const Field& field : {ew::kOff, ew::kAluOff, ew::kConverterOff, rdma::kOperandOff}) {
    task.set(field, 0);
  }
  for (const Field& field : {ew::kOperandFromMemory, ew::kOperandBytes, ew::kOperandPerPixel,
                             ew::kOffsetFirst, rdma::kOperandBytes, rdma::kOperandPerPixel}) {
    task.set(field, 1);
  }
  task.set(rdma::kOperand, start);
  task.set(ew::kOffset, -zero);
  task.set(ew::kScale, gain.mantissa);
  task.set(ew::kShift, gain.shift);
}

// Sets up a convolution's second operand. `offset` is the piece's in the output, whose layout a
// full-size operand shares.
void set_operand(TaskRegisters& task, const ConvolutionStep& step, const OperandScaling& scaling,
                 const ConvolutionPiece& piece, int64_t offset) {
  const Operand& operand = *step.operand;
  if (operand.is_broadcast) {
    set_second_operand(task, piece.operand + piece.channels.first, operand.zero, scaling.gain);
    task.set(ew::kOperandPerPixel, 0);
    task.set(rdma::kOperandPerPixel, 0);
    task.set(rdma::kOperandSurfaceStride, 1);
  } else {
    const int64_t surface = step.output_pixels;
    set_second_operand(task, piece.operand + offset + surface * kAtomBytes, operand.zero,
                       scaling.gain);
    task.set(rdma::kInputOff, 0);
    task.set(rdma::kInput, piece.operand + offset);
    task.set(rdma::kSharedPorts, rdma::kBothFetchOperand);
    task.set(rdma::kOperandSurfaceStride, surface);
    for (const Field& field : rdma::kSurfaceGaps) {
      task.set(field, 2 * surface - int64_t{piece.rows.outputs} * piece.columns.outputs);
    }
  }
  if (operand.ratio) {
    set_clamp(task, bs::kClamp, scaling.lifted_ceiling);
    set_bn_addend(task, -scaling.lift);
    task.set(ew::kAlu, kAluAdd);
  } else {
    task.set(ew::kMultiplies, 1);
  }
  set_requantization(task, scaling.output, operand.range, ew::kClamp);
}

// The offset in bytes of a piece's first pixel in a surface.
int64_t offset_of(const Pitches& pitches, int32_t image, int32_t row, int32_t column) {
  return (pitches.first + image * pitches.image + row * pitches.row + column) * kAtomBytes;
}

// A task without a convolution. All its maps have the same layout, so each is treated as a single
// surface.
TaskRegisters block_task(const Block& block, Location input, Location output) {
  TaskRegisters task(kEnableElementwise);
  set_output_shape(task, block.width, block.height, kAtomBytes, kAtomBytes, block.atoms());
  set_output(task, output);
  for (const Field& field : {dpu::kFromMemory, rdma::kFromMemory, dpu::kOffsetOff}) {
    task.set(field, 1);
  }
  task.set(rdma::kInput, input);
  return task;
}

void set_window(TaskRegisters& task, const ConvolutionStep& step, const ConvolutionPiece& piece) {
  task.set(cna::kStrideX, step.x.stride);
  task.set(cna::kStrideY, step.y.stride);
  task.set(cna::kDilationXM1, step.x.dilation - 1);
  task.set(cna::kDilationYM1, step.y.dilation - 1);
  task.set(cna::kKernelWidth, step.x.taps);
  task.set(cna::kKernelHeight, step.y.taps);
  task.set(cna::kPadLeft, piece.columns.pad);
  task.set(cna::kPadTop, piece.rows.pad);
  const int32_t zero = step.input_zero;
  task.set(cna::kPadValue, step.is_depthwise ? zero * 256 + (zero & 0xff) : zero);
  task.set(cna::kOutputWidth, piece.columns.outputs);
  task.set(cna::kOutputPixels, piece.columns.outputs * piece.rows.outputs);
  task.set(core::kWidthM1, piece.columns.outputs - 1);
  task.set(core::kHeightM1, piece.rows.outputs - 1);
}

void set_input(TaskRegisters& task, const ConvolutionStep& step, const ConvolutionPiece& piece) {
  const int32_t width = piece.columns.inputs;
  const int32_t channels = fetched_channels(step, piece.channels.count);
  for (const Field& field : {cna::kWidth, cna::kDmaWidth}) task.set(field, width);
  for (const Field& field : {cna::kHeight, cna::kDmaHeight}) task.set(field, piece.rows.inputs);
  for (const Field& field : {cna::kChannels, cna::kDmaChannels}) task.set(field, channels);
  // Other compilers fetch a single channel in another way, so it is presented as a whole atom.
  const bool is_whole = step.is_depthwise || step.input_channels == 1;
  task.set(cna::kRealChannelsM1, (is_whole ? channels : step.input_channels) - 1);
  task.set(cna::kDataEntries, entries_per_row(width, channels));
  task.set(cna::kDataBanks, piece.data_banks);
  task.set(cna::kPrefetchedRows, kPrefetchedRows + step.y.stride);
  task.set(cna::kConverter, cna::kConverterOff);
  for (const Field& field : cna::kConverterScales) task.set(field, 1);
  task.set(cna::kDataBurstM1, kLongestBurst);

  const int64_t surface = step.input_pixels;
  const Pitches pitches = step.input_pitches();
  const int64_t first_channel = step.is_depthwise ? piece.channels.first : 0;
  task.set(cna::kInput,
           piece.input + first_channel * surface +
               offset_of(pitches, piece.image, piece.rows.first_input, piece.columns.first_input));
  const bool skips_columns = width != pitches.row && piece.rows.inputs > 1;
  task.set(cna::kSingleLines, skips_columns);
  task.set(cna::kLineStride, skips_columns ? pitches.row : 4 * width);
  task.set(cna::kSurfaceStride, surface - (skips_columns ? width : 4 * width));
}

void set_weights(TaskRegisters& task, const ConvolutionStep& step, const ConvolutionPiece& piece) {
  const int64_t bytes = weight_bytes(step, piece.channels.count);
  const int64_t kernels = step.is_depthwise ? 1 : round_up(piece.channels.count, 2);
  const int32_t banks = kCbufBanks - piece.data_banks;
  task.set(cna::kWeights, piece.weights);
  task.set(cna::kWeightBytes, bytes);
  task.set(cna::kKernels, kernels);
  task.set(cna::kKernelBytes, bytes / kernels);
  task.set(cna::kWeightBanks, banks);
  task.set(cna::kWeightBurstM1, kLongestBurst);
  if (bytes <= int64_t{banks - 1} * kBankBytes) task.note_resident_weights();
}

void set_channel_operands(TaskRegisters& task, const ConvolutionStep& step,
                          const ConvolutionScaling& scaling, Location table) {
  const bool has_factors = !scaling.factors.empty();
  task.set(rdma::kChannelTable, table);
  task.set(rdma::kChannelData, has_factors ? rdma::kAddendsOffsetsFactors : rdma::kAddends);
  task.set(bs::kAddendFromMemory, 1);
  task.set(bs::kMultiplyOff, !has_factors);
  task.set(bs::kFactorFromMemory, has_factors);
  task.set(bs::kShift, scaling.factor_shift);
  task.set(bs::kNegativeShift, scaling.factor_shift);
  task.set(dpu::kOffsetFromMemory, has_factors);
  task.set(dpu::kWeightOffset, has_factors ? 0 : -step.weight_zero());
}

}  // namespace

// Sets up the CNA and CORE, and then the DPU for a second operand, a LUT or plain requantization.
TaskRegisters convolution_task(const ConvolutionStep& step, const ConvolutionScaling& scaling,
                               const ConvolutionPiece& piece) {
  TaskRegisters task(kEnableConvolution);
  for (const Field& field : {cna::kMode, dpu::kMode, rdma::kMode}) {
    task.set(field, step.is_depthwise ? kDepthwiseMode : 0);
  }
  task.set(core::kDepthwise, step.is_depthwise);
  task.set(core::kQuantized, 1);
  task.set(rdma::kInputOff, 1);
  set_window(task, step, piece);
  set_input(task, step, piece);
  set_weights(task, step, piece);
  set_channel_operands(task, step, scaling, piece.channel_table);

  const int32_t channels =
      step.is_depthwise ? fetched_channels(step, piece.channels.count) : piece.channels.count;
  const Pitches pitches = step.output_pitches();
  task.set(core::kChannelsM1, round_up(channels, step.group()) - 1);
  set_output_shape(task, piece.columns.outputs, piece.rows.outputs, channels, step.group(),
                   step.output_pixels);
  for (const Field& field : dpu::kRowGaps) {
    task.set(field, piece.rows.outputs > 1 ? pitches.row - piece.columns.outputs : 0);
  }
  const int64_t offset =
      piece.channels.first * step.output_pixels +
      offset_of(pitches, piece.image, piece.rows.first_output, piece.columns.first_output);
  set_output(task, piece.output + offset);
  if (step.operand) {
    set_operand(task, step, scaling.operand, piece, offset);
  } else if (step.table) {
    // BN rounds as OUT would have, so the LUT gets the same value as without fusion.
    set_lookup(task, {*step.table, step.range.zero, /*is_fused=*/1}, scaling.table_gain, 0);
    set_clamp(task, bn::kClamp, kLutEntries - 1);
  } else {
    set_requantization(task, scaling.output, step.range, bn::kClamp);
    task.set(bn::kOff, !step.range.clamps);
  }
  return task;
}

TaskRegisters elementwise_task(const ElementwiseStep& step, const ElementwiseScaling& scaling,
                               const Block& block, Location first, Location second,
                               Location output) {
  const auto offset = [&](const Rows& rows) {
    return (rows.first + block.row * rows.pitch + block.first_atom) * kAtomBytes;
  };
  TaskRegisters task =
      block_task(block, first + offset(step.first), output + offset({.pitch = step.row_atoms}));
  task.set(bs::kAddend, -step.first_zero);
  task.set(bs::kFactor, step.sign * kFirstOperandGain);
  set_second_operand(task, second + offset(step.second), step.second_zero, scaling.second);
  task.set(rdma::kOperandSurfaceStride, block.atoms());
  if (!block.is_folded) {
    task.set(rdma::kRowGaps[0], step.first.pitch - block.width);
    task.set(rdma::kRowGaps[1], step.second.pitch - block.width);
  }
  task.set(ew::kAlu, step.takes_maximum ? kAluMaximum : kAluAdd);
  set_requantization(task, scaling.output, step.range, ew::kClamp);
  return task;
}

TaskRegisters table_task(const TableStep& step, const Block& block, Location input,
                         Location output) {
  // The only spacing that boards have run.
  constexpr int kSpacing = 5;
  const int64_t offset = block.first_atom * kAtomBytes;
  TaskRegisters task = block_task(block, input + offset, output + offset);
  for (const Field& field : {bs::kOff, bs::kAddOff, bs::kMultiplyOff}) task.set(field, 1);
  task.set(bs::kAlu, 0);
  set_lookup(task, {step.table}, {1 << 14, 14 - kSpacing}, kSpacing);
  return task;
}

}  // namespace linnet::rocket
