#pragma once

#include <map>

#include "backends/npu/rocket/program.h"
#include "backends/npu/rocket/tiling.h"

// The register values that make the NPU do one piece of a step.

namespace linnet::rocket {

class TaskRegisters {
 public:
  explicit TaskRegisters(uint32_t enabled_blocks) : enabled_blocks_(enabled_blocks) {}

  // Takes negative values too. Registers that are never set are written as 0.
  void set(const Field& field, int64_t value);
  void set(const Field& field, Location location);

  // Whether the two can share one fetch of the weights.
  bool keeps_weights_for(const TaskRegisters& next) const;
  void note_resident_weights() { has_resident_weights_ = true; }

  void load(const Lookup& lookup) { lookup_ = lookup; }

  void append_to(Program& program) const;

 private:
  uint32_t enabled_blocks_;
  std::map<uint16_t, uint32_t> values_;
  std::map<uint16_t, Location> locations_;
  std::optional<Lookup> lookup_;
  bool has_resident_weights_ = false;
};

struct ConvolutionPiece {
  Channels channels;
  int32_t image = 0;
  Span rows;
  Span columns;
  int32_t data_banks = 0;
  // Where the maps start.
  Location input;
  Location output;
  // Of these channels.
  Location weights;
  Location table;
  // Where the second operand starts, if there is one.
  Location operand = {};
};

TaskRegisters convolution_task(const ConvolutionStep& step, const ConvolutionScaling& scaling,
                               const ConvolutionPiece& piece);
// The weights of some output channels, in the order in which the CNA fetches them.
void pack_weights(const ConvolutionStep& step, Channels channels, std::byte* packed);
std::vector<std::byte> channel_table(const ConvolutionStep& step,
                                     const ConvolutionScaling& scaling);

// The locations are where the maps start.
TaskRegisters elementwise_task(const ElementwiseStep& step, const ElementwiseScaling& scaling,
                               const Block& block, Location first, Location second,
                               Location output);
TaskRegisters table_task(const TableStep& step, const Block& block, Location input,
                         Location output);

// Makes a task's commands lead on to those of another, for a driver that starts only the first.
void link_task(std::span<Command> task, uint32_t next_address, uint32_t next_count);

}  // namespace linnet::rocket
