// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/job_writer.h"

#include "backends/npu/ethosu/uapi.h"

namespace linnet::ethosu {
namespace {

class JobWriter {
 public:
  JobWriter(std::span<const Storage> storages, Constants& constants, CommandWriter& writer)
      : storages_(storages), constants_(constants), writer_(writer) {
    table_addresses_.fill(-1);
  }

  // Writes one cascade. After each iteration's first operation, the DMA stores the previous
  // iteration's output and prefetches the next one's input, so that both overlap with the
  // computation.
  void write(std::span<const Operation> operations, const Cascade& cascade) {
    const Stripes stripes(operations, cascade.stripe_height);
    const size_t last = operations.size() - 1;
    const auto copy_around = [&](int iteration) {
      copy_rows(operations[last].ofm, cascade.stored, stripes.made(iteration - 1, last), false);
      copy_rows(operations[0].ifm, cascade.fetched, stripes.newly_read(iteration + 1), true);
    };
    std::vector<Operation> staged(operations.begin(), operations.end());
    staged[0].ifm = in_buffer(staged[0].ifm, cascade.fetched);
    staged[last].ofm = in_buffer(staged[last].ofm, cascade.stored);
    begin_weights(staged, cascade);
    copy_around(-1);
    for (int iteration = 0; iteration < stripes.iterations(); ++iteration) {
      for (size_t member = 0; member <= last; ++member) {
        if (const Interval rows = stripes.made(iteration, member); rows.size() > 0) {
          run_slices(staged[member].part(kY, rows.begin, rows.size()), cascade.stages[member]);
        }
        if (member == 0) copy_around(iteration);
      }
    }
    copy_around(stripes.iterations());
  }

 private:
  static FeatureMap in_buffer(FeatureMap map, const RollingBuffer& buffer) {
    if (buffer.rows > 0) {
      map.storage = buffer.storage;
      map.offset = 0;
    }
    return map;
  }

  void copy_rows(const FeatureMap& map, const RollingBuffer& buffer, const Interval& rows,
                 bool fetches) {
    if (buffer.rows == 0 || rows.size() == 0) return;
    const PlacedMap far(map.part(kY, rows.begin, rows.size()), storages_);
    const PlacedMap near(in_buffer(map, buffer).part(kY, rows.begin, rows.size()), storages_);
    int32_t row = 0;
    for (const Range& tile : near.tiles()) {
      if (tile.bytes == 0) break;
      const Range whole{far.region, far.address_of({row, 0, 0}), tile.bytes};
      fetches ? writer_.transfer(whole, tile.region, tile.address)
              : writer_.transfer(tile, whole.region, whole.address);
      row = near.top_rows;
    }
  }

  EncodedWeights encode(const Operation& operation, const Stage& stage) {
    return constants_.add_weights(operation, block_depth(operation, stage.block_bricks));
  }

  // New weights go after the previous ones if there is room, so that the DMA can load them while
  // the previous ones are still in use.
  void make_room(int64_t bytes) {
    if (next_weights_ + bytes > weight_room_) next_weights_ = 0;
  }

  void begin_weights(std::span<const Operation> operations, const Cascade& cascade) {
    resident_.clear();
    weight_room_ = cascade.weight_bytes;
    int64_t bytes = 0;
    for (size_t member = 0; member < operations.size(); ++member) {
      const Stage& stage = cascade.stages[member];
      if (stage.weights == kSram && stage.slice == operations[member].ofm.size[kC]) {
        bytes += encode(operations[member], stage).bytes();
      }
    }
    make_room(bytes);
  }

  // Copies an operation's weights to the SRAM if its stage says so, and returns where they are.
  // Weights that exceed their estimated room are read from the DRAM instead.
  Operands stage_weights(const Operation& operation, const Stage& stage, bool is_slice) {
    const EncodedWeights encoded = encode(operation, stage);
    Range weights{kConstantRegion, encoded.address, encoded.bytes()};
    if (is_slice) make_room(weights.bytes);
    if (stage.weights == kSram && !resident_.contains(weights.address) &&
        next_weights_ + weights.bytes <= weight_room_) {
      writer_.transfer(weights, kSramRegion, next_weights_);
      resident_[weights.address] = next_weights_;
      next_weights_ += weights.bytes;
    }
    if (const auto found = resident_.find(weights.address); found != resident_.end()) {
      weights = {kSramRegion, found->second};
    }
    return {{weights.region, weights.address, encoded.scale_bytes},
            {weights.region, weights.address + encoded.scale_bytes, encoded.weight_bytes}};
  }

  // Returns a LUT's SHRAM slot, loading it if need be. Slots are reused round-robin.
  int stage_table(const Table& table) {
    const int64_t address = constants_.add(table);
    const auto found = std::ranges::find(table_addresses_, address);
    if (found != table_addresses_.end()) return static_cast<int>(found - table_addresses_.begin());
    const int slot = tables_loaded_++ % kTableCount;
    table_addresses_[slot] = address;
    writer_.transfer({kConstantRegion, address, kTableBytes}, kShram, table_address(slot));
    return slot;
  }

  void run_slices(const Operation& stripe, const Stage& stage) {
    const auto memory = [&](const FeatureMap& map) {
      return memory_of(storages_[map.storage].region);
    };
    const int32_t depth = stripe.ofm.size[kC];
    for (int32_t first = 0; first < depth; first += stage.slice) {
      const Operation part = stripe.part(kC, first, std::min(stage.slice, depth - first));
      Operands operands =
          part.weights ? stage_weights(part, stage, stage.slice < depth) : Operands();
      if (part.table) operands.table_slot = stage_table(*part.table);
      const Timing timing(part,
                          {memory(part.ifm), part.reads_ifm2() ? memory(part.ifm2) : kDram,
                           memory(part.ofm), memory_of(operands.weights.region)},
                          static_cast<double>(operands.scales.bytes + operands.weights.bytes));
      writer_.run(part,
                  choose_blocking(part, timing, block_depth(part, stage.block_bricks)).value(),
                  operands);
    }
  }

  std::span<const Storage> storages_;
  Constants& constants_;
  CommandWriter& writer_;
  // For the current cascade: where in the SRAM the weights from each address are.
  std::map<int64_t, int64_t> resident_;
  int64_t weight_room_ = 0;
  int64_t next_weights_ = 0;
  std::array<int64_t, kTableCount> table_addresses_;
  int tables_loaded_ = 0;
};

}  // namespace

void write_cascades(std::span<const Operation> operations, std::span<const Cascade> cascades,
                    std::span<const Storage> storages, Constants& constants,
                    CommandWriter& writer) {
  JobWriter job(storages, constants, writer);
  for (const Cascade& cascade : cascades) {
    job.write(operations.subspan(cascade.first, cascade.stages.size()), cascade);
  }
}

}  // namespace linnet::ethosu
