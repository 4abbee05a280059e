// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/program.h"

#include <bitset>
#include <deque>

#include "tools/nn-sim/ethosu/blocks.h"

namespace linnet::sim::u65 {
namespace {

// How many operations, and how many transfers, can run at once. A command that would start one more
// waits.
constexpr size_t kMostInFlight = 2;

// The memory that a step uses.
struct Accesses {
  Command command;
  size_t step;
  std::vector<Footprint> reads;
  Footprint write;
};

bool overlaps_any(const Footprint& write, const std::vector<Footprint>& reads) {
  return std::ranges::any_of(reads, [&](const Footprint& read) { return read.overlaps(write); });
}

Status check_finished(const std::deque<Accesses>& in_flight, const Accesses& next,
                      const char* wait) {
  for (const Accesses& other : in_flight) {
    LINNET_CHECK(!next.write.overlaps(other.write) && !overlaps_any(next.write, other.reads) &&
                     !overlaps_any(other.write, next.reads),
                 "it shares memory with ", other.command, ", and no ", wait, " lies between them");
  }
  return {};
}

void keep_latest(std::deque<Accesses>& in_flight, size_t count) {
  while (in_flight.size() > count) in_flight.pop_front();
}

// An element may only be overwritten by the one result that depends on it.
bool works_in_place(const BlockOperation& operation, const FeatureMap& input) {
  const FeatureMap& output = operation.ofm;
  return !operation.sums_channels() && operation.rows.span == 1 && operation.columns.span == 1 &&
         input.extent == output.extent && input.type.bytes == output.type.bytes &&
         static_cast<const Addressing&>(input) == output;
}

// Builds a Program, and checks each command for memory hazards against those still in flight.
class ProgramReader {
 public:
  Status add(const Command& command, const Registers& registers) {
    switch (command.opcode) {
      case Opcode::kDmaStart:
        return add_transfer(command, registers);
      case Opcode::kDmaWait:
      case Opcode::kKernelWait:
        LINNET_CHECK(command.parameter < 4, "count ", command.parameter, " is out of range");
        keep_latest(command.opcode == Opcode::kDmaWait ? transfers_ : operations_,
                    command.parameter);
        return {};
      case Opcode::kInterrupt:
        return invalid("the driver would take it for the end of the job");
      case Opcode::kPmuMask:
        return {};
      default:
        return add_operation(command, registers);
    }
  }

  Program program;

 private:
  Status add_transfer(const Command& command, const Registers& registers) {
    LINNET_ASSIGN(const Transfer transfer, read_transfer(command, registers));
    Accesses accesses{command,
                      program.steps.size(),
                      {transfer.source.footprint()},
                      transfer.destination.footprint()};
    LINNET_CHECK(!overlaps_any(accesses.write, accesses.reads), "it overwrites its own source");
    LINNET_TRY(check_finished(operations_, accesses, "KERNEL_WAIT"));
    if (const auto& [region, bytes] = transfer.destination; region == kShramRegion) {
      for (int64_t at = bytes.begin; at < bytes.end; ++at) loaded_.set(at - kTablesAddress);
    }
    program.steps.push_back({command, transfer, std::ssize(operations_)});
    return start(transfers_, std::move(accesses));
  }

  Status add_operation(const Command& command, const Registers& registers) {
    LINNET_ASSIGN(const BlockOperation operation, read_operation(command, registers));
    LINNET_TRY(check_block_configuration(operation));
    Accesses accesses{
        command, program.steps.size(), {}, operation.ofm.footprint(operation.ofm.written())};
    LINNET_CHECK(accesses.write.bytes() == operation.ofm.written_bytes(),
                 "it writes some bytes twice, since its tiles or rows overlap");
    LINNET_TRY(add_constants(operation, accesses));
    LINNET_TRY(add_input(operation, operation.ifm, accesses));
    if (operation.ifm2) LINNET_TRY(add_input(operation, *operation.ifm2, accesses));
    LINNET_TRY(check_finished(transfers_, accesses, "DMA_WAIT"));
    if (!operations_.empty()) {
      const auto& previous = std::get<BlockOperation>(program.steps[operations_.back().step].work);
      LINNET_TRY(check_block_dependency(previous, operation));
    }
    program.steps.push_back({command, operation, std::ssize(transfers_)});
    return start(operations_, std::move(accesses));
  }

  Status add_constants(const BlockOperation& operation, Accesses& accesses) const {
    for (const auto& range : {operation.weights, operation.channel_scales}) {
      if (range) accesses.reads.push_back(range->footprint());
    }
    LINNET_CHECK(!overlaps_any(accesses.write, accesses.reads), "it overwrites its own weights");
    // BLOCKDEP delays only the reads of feature maps, not those of weights.
    LINNET_CHECK(
        operations_.empty() || !overlaps_any(operations_.back().write, accesses.reads),
        "the operation before it writes its weights, and no KERNEL_WAIT lies between them");
    if (const auto& table = operation.activation.table) {
      for (int64_t at = table->bytes.begin; at < table->bytes.end; ++at) {
        LINNET_CHECK(loaded_[at - kTablesAddress], "this job has not loaded its table");
      }
      accesses.reads.push_back(table->footprint());
    }
    return {};
  }

  static Status add_input(const BlockOperation& operation, const FeatureMap& input,
                          Accesses& accesses) {
    accesses.reads.push_back(input.footprint(input.whole()));
    LINNET_CHECK(
        !accesses.reads.back().overlaps(accesses.write) || works_in_place(operation, input),
        "it overwrites input that another of its blocks may need");
    return {};
  }

  Status start(std::deque<Accesses>& in_flight, Accesses accesses) {
    for (const Footprint& read : accesses.reads) LINNET_TRY(extend_region(read));
    LINNET_TRY(extend_region(accesses.write));
    in_flight.push_back(std::move(accesses));
    keep_latest(in_flight, kMostInFlight);
    return {};
  }

  Status extend_region(const Footprint& footprint) {
    if (footprint.runs.empty()) return {};
    LINNET_CHECK(footprint.runs.front().begin >= 0, "it reaches below region ", footprint.region);
    int64_t& region_bytes = program.region_bytes[footprint.region];
    region_bytes = std::max(region_bytes, footprint.runs.back().end);
    return {};
  }

  std::deque<Accesses> operations_, transfers_;
  std::bitset<size_t{kTableCount} * kTableBytes> loaded_;
};

}  // namespace

Result<Program> read_program(std::span<const uint32_t> words) {
  ProgramReader reader;
  LINNET_TRY(for_each_command(words, [&](const Command& command, const Registers& registers) {
    return reader.add(command, registers);
  }));
  return std::move(reader.program);
}

}  // namespace linnet::sim::u65
