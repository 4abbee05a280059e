// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/timing.h"

#include "backends/npu/ethosu/uapi.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

struct Bus {
  double bytes_per_cycle;
  // A shorter access takes as long as a whole burst.
  int burst_bytes;
  int read_latency;
  int write_latency;
};

constexpr Bus kBuses[] = {{3.75, 128, 500, 250}, {16, 32, 32, 32}};
// To read an operation's commands, and to drain the pipeline between two that depend on each other.
constexpr double kStartCycles = 150;
// The blocks whose commands are under way at once.
constexpr double kBlocksInFlight = 4;
// The weight decoder needs this long for a microblock's weights, however few pixels use them.
constexpr int kDecodeCycles = 32;
// The bytes of scales that are fetched in one latency.
constexpr double kScaleFetchBytes = 256;

double cycles_per_output(const Operation& operation) {
  if (operation.table) return 1;
  if (operation.is_sum()) {
    return operation.operand_scaling == OperandScaling::kBoth16Bits ? 0.5 : 0.75;
  }
  const bool multiplies = operation.opcode == Opcode::kElementwise &&
                          operation.elementwise == ElementwiseMode::kMultiply;
  return multiplies || operation.has_wide_sums() ? 0.375 : 0.25;
}

Extent smaller(const Extent& a, const Extent& b) {
  return {std::min(a[kY], b[kY]), std::min(a[kX], b[kX]), std::min(a[kC], b[kC])};
}

// The bus cycles per byte when a feature map moves block by block. NHWC is written at most 16
// channels at a time.
double cycles_per_byte(const FeatureMap& map, const Extent& block, const Bus& bus, bool writes) {
  const int elements = map.layout == Layout::kBricks ? kBrickChannels * block[kX]
                       : writes                      ? std::min(block[kC], kBrickChannels)
                                                     : block[kC];
  return bus.burst_bytes / bus.bytes_per_cycle /
         std::min(elements * map.element_bytes, bus.burst_bytes);
}

double area_of(const Extent& size) { return static_cast<double>(size[kY]) * size[kX]; }

}  // namespace

Memory memory_of(int region) { return region == kSramRegion ? kSram : kDram; }

Timing::Timing(const Operation& operation, const Residence& residence, double weight_bytes)
    : operation_(operation),
      residence_(residence),
      weight_bytes_(weight_bytes),
      cycles_per_output_(cycles_per_output(operation)),
      is_kernel_first_(operation.goes_kernel_first()) {
  const auto& [rows, columns] = operation.kernel;
  const int height = kMaxSubkernel / rows.dilation;
  const int width = kMaxSubkernel / columns.dilation;
  for (int top = 0; top < rows.taps; top += height) {
    for (int left = 0; left < columns.taps; left += width) {
      const int taps = std::min(height, rows.taps - top) * std::min(width, columns.taps - left);
      ++subkernels_;
      kernel_steps_ += operation.opcode == Opcode::kPool ? std::max(taps, 4)
                                                         : divide_up(taps, operation.tap_group());
    }
  }
}

// The MAC array's cycles for one block of outputs.
double Timing::multiplier_cycles(const Extent& outputs, int32_t input_depth) const {
  const Operation& operation = operation_;
  if (operation.opcode == Opcode::kElementwise) return 0;
  const bool has_flat_microblocks =
      operation.has_weights() && operation.is_row() && operation.ofm.size[kX] % 2 == 0;
  const int microblocks = has_flat_microblocks
                              ? divide_up(outputs[kX], 4)
                              : divide_up(outputs[kY], 2) * divide_up(outputs[kX], 2);
  const double steps =
      static_cast<double>(kernel_steps_) * divide_up(outputs[kC], kMicroblockDepth);
  const int bytes = operation.ifm.element_bytes;
  if (operation.opcode == Opcode::kPool) return steps * microblocks * bytes;
  if (operation.opcode == Opcode::kDepthwise) {
    return steps * std::max(kDecodeCycles, 4 * microblocks * bytes);
  }
  return steps * std::max(kDecodeCycles, 4 * microblocks) *
         divide_up(operation.inputs(), input_depth) *
         (is_kernel_first_ ? divide_up(input_depth, kMicroblockDepth) : 1);
}

// The blocks are pipelined, so an operation takes as long as the slowest of the computation, the
// DRAM and the SRAM.
Cost Timing::cost(const Extent& block, Traffic* traffic) const {
  const Operation& operation = operation_;
  const FeatureMap& ifm = operation.ifm;
  const FeatureMap& ofm = operation.ofm;
  const Extent input_block = operation.input_block(block);
  const Extent inputs = smaller(input_block, ifm.size);
  const Extent outputs = smaller(block, ofm.size);
  const double patches =
      static_cast<double>(divide_up(ofm.size[kY], block[kY])) * divide_up(ofm.size[kX], block[kX]);
  const int depth_blocks = divide_up(ofm.size[kC], block[kC]);

  std::array<double, 2> busy = {};
  // Counts a feature map's traffic, and returns the cycles to move one block of it.
  const auto move = [&](const FeatureMap& map, Memory memory, double pixels, bool writes) {
    const Bus& bus = kBuses[memory];
    const double rate = cycles_per_byte(map, writes ? block : input_block, bus, writes);
    const double bytes = pixels * map.stored_depth() * map.element_bytes;
    busy[memory] += bytes * rate;
    if (traffic != nullptr) (writes ? traffic->written : traffic->read)[memory] += bytes;
    const Extent& moved = writes ? outputs : inputs;
    return (writes ? bus.write_latency : bus.read_latency) + area_of(moved) * moved[kC] * rate;
  };
  const bool is_elementwise = operation.opcode == Opcode::kElementwise;
  const double passes = subkernels_ * (operation.opcode == Opcode::kConvolution ? depth_blocks : 1);
  const double pixels_read =
      is_elementwise ? area_of(ofm.size) : patches * passes * area_of(inputs);
  const double waiting = move(ifm, residence_.ifm, pixels_read, false) +
                         move(ofm, residence_.ofm, area_of(ofm.size), true);
  if (operation.reads_ifm2()) move(operation.ifm2, residence_.ifm2, pixels_read, false);

  const int32_t lanes = is_elementwise ? std::min(block[kC], ofm.stored_depth()) : outputs[kC];
  double output = cycles_per_output_ * area_of(outputs) * lanes;
  if (operation.has_weights()) {
    const Bus& bus = kBuses[residence_.weights];
    busy[residence_.weights] += patches * weight_bytes_ / bus.bytes_per_cycle;
    if (traffic != nullptr) traffic->read[residence_.weights] += patches * weight_bytes_;
    output =
        std::max(output, outputs[kC] * kScaleRecordBytes * bus.read_latency / kScaleFetchBytes);
  }
  const double multiplying = multiplier_cycles(outputs, inputs[kC]);
  const double least = (waiting + output + multiplying) / kBlocksInFlight;
  const double pipeline = std::max({multiplying, output, least}) * patches * depth_blocks +
                          std::max(std::min(multiplying, output), least);
  return {kStartCycles + std::max({pipeline, busy[kDram], busy[kSram]}), busy[kDram]};
}

Cost transfer_cost(double bytes) {
  const double cycles = bytes / kBuses[kDram].bytes_per_cycle;
  return {kBuses[kDram].read_latency + cycles, cycles};
}

double estimate_ns(const Operation& operation) {
  constexpr double kStartNs = 500;
  constexpr double kBytesPerNs = 3;
  const Extent& size = operation.ofm.size;
  const double microblocks = static_cast<double>(divide_up(size[kY], 2)) * divide_up(size[kX], 2) *
                             divide_up(size[kC], kMicroblockDepth);
  // A microblock takes a cycle for every tap and 8 bytes of input.
  int64_t steps = operation.taps();
  if (operation.opcode == Opcode::kConvolution) {
    const int32_t unit =
        operation.goes_kernel_first() ? kMicroblockDepth : operation.inputs_at_once();
    steps = round_up(steps, operation.tap_group()) * round_up(operation.inputs(), unit) /
            kMicroblockDepth;
  }
  auto bytes = static_cast<double>(operation.ofm.bytes() + operation.ifm.bytes());
  if (operation.reads_ifm2()) bytes += static_cast<double>(operation.ifm2.bytes());
  if (operation.has_weights()) {
    bytes += static_cast<double>(operation.taps()) * operation.inputs() * size[kC];
  }
  return kStartNs +
         std::max({microblocks * static_cast<double>(steps * operation.ifm.element_bytes),
                   static_cast<double>(operation.ofm.elements()) * cycles_per_output(operation),
                   bytes / kBytesPerNs});
}

}  // namespace linnet::ethosu
