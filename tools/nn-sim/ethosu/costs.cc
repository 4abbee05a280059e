// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/costs.h"

#include <cmath>

#include "backends/npu/ethosu/timing.h"

namespace linnet::sim::u65 {
namespace {

ethosu::Extent extent_of(const Extent& extent) {
  return {extent.height, extent.width, extent.depth};
}

ethosu::FeatureMap form_of(const FeatureMap& map) {
  return {.size = extent_of(map.extent), .layout = map.layout, .element_bytes = map.type.bytes};
}

KernelAxis axis_of(const Window& window) { return {window.taps(), window.stride, window.dilation}; }

Cost cost_of(const BlockOperation& step, Traffic& traffic) {
  ethosu::Operation operation{.opcode = step.opcode,
                              .elementwise = step.operands.mode,
                              .ifm = form_of(step.ifm),
                              .ofm = form_of(step.ofm),
                              .kernel = {axis_of(step.rows), axis_of(step.columns)},
                              .upscales = step.upscale != Upscale::kNone,
                              .operand_scaling = step.operands.scaling};
  Residence residence{.ifm = memory_of(step.ifm.region), .ofm = memory_of(step.ofm.region)};
  if (step.ifm2) {
    operation.ifm2 = form_of(*step.ifm2);
    residence.ifm2 = memory_of(step.ifm2->region);
  } else {
    operation.scalar = 0;
  }
  if (step.activation.table) operation.table = std::make_shared<Table>();
  int64_t weight_bytes = 0;
  if (step.weights && step.channel_scales) {
    residence.weights = memory_of(step.weights->region);
    weight_bytes = step.weights->bytes.size() + step.channel_scales->bytes.size();
  }
  return Timing(operation, residence, static_cast<double>(weight_bytes))
      .cost(extent_of(step.block), &traffic);
}

Cost cost_of(const Transfer& step, Traffic& traffic) {
  const auto bytes = static_cast<double>(step.source.bytes.size());
  traffic.read[memory_of(step.source.region)] += bytes;
  if (const int region = step.destination.region; region != kShramRegion) {
    traffic.written[memory_of(region)] += bytes;
  }
  return transfer_cost(bytes);
}

}  // namespace

// Operations run in sequence, and so do transfers. The two sequences synchronize at waits, and
// share the DRAM.
Work work_of(const Program& program) {
  Traffic traffic;
  double dram_cycles = 0;
  // The end times of the operations, and of the transfers. Each list starts with a sentinel of 0.
  std::array<std::vector<double>, 2> ends = {{{0}, {0}}};
  for (const Program::Step& step : program.steps) {
    const Cost cost =
        std::visit([&](const auto& work) { return cost_of(work, traffic); }, step.work);
    std::vector<double>& own = ends[step.work.index()];
    const std::vector<double>& others = ends[1 - step.work.index()];
    own.push_back(std::max(own.back(), others.rbegin()[step.others_in_flight]) + cost.cycles);
    dram_cycles += cost.dram_cycles;
  }
  return {.tasks = std::ssize(ends[0]) - 1,
          .dram_read = std::llround(traffic.read[kDram]),
          .dram_written = std::llround(traffic.written[kDram]),
          .sram_read = std::llround(traffic.read[kSram]),
          .sram_written = std::llround(traffic.written[kSram]),
          .cycles = std::llround(std::max({ends[0].back(), ends[1].back(), dram_cycles}))};
}

}  // namespace linnet::sim::u65
