// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <deque>
#include <map>
#include <span>

#include "backends/npu/ethosu/blocks.h"
#include "backends/npu/ethosu/overlap.h"

namespace linnet::ethosu {

// The DMA region that means the SHRAM of the only core.
constexpr int kShram = dma_region::kShram.put(true) | dma_region::kRegion.put(3);

// Where an operation's constants are when it runs.
struct Operands {
  Range scales = {};
  Range weights = {};
  int table_slot = 0;
};

// Writes the commands of one job. The NPU starts a command while earlier ones are still running, so
// this adds the waits between transfers and operations that touch the same bytes.
class CommandWriter {
 public:
  // `marker` is where kDoneMarker lies among the constants.
  CommandWriter(std::span<const Storage> storages, const Range& marker);

  void transfer(const Range& from, int region, int64_t address);
  void run(const Operation& operation, const Blocking& blocking, const Operands& operands);
  // Ends the job: waits for all work, and then copies the completion marker to that address.
  void finish(int region, int64_t address);

  const std::vector<uint32_t>& words() const { return words_; }
  // A bit for each region that the job uses.
  uint32_t regions() const { return regions_; }

 private:
  struct Accesses {
    std::vector<Range> reads;
    std::vector<Range> writes;

    bool conflicts_with(const Accesses& other) const;
  };
  struct MapRegisters;
  struct Previous {
    PlacedMap ofm;
    Extent block;
  };

  void put(Opcode opcode, int parameter = 0);
  void set(Register name, int64_t value);
  void set(WideRegister name, int64_t value);
  void set(WideRegister name, const Scale& scale);
  void set_region(Register name, int region);

  void set_map(const MapRegisters& names, const FeatureMap& map);
  void set_inputs(const Operation& operation);
  void set_kernel(const Operation& operation);
  void set_output(const Operation& operation, const Operands& operands);
  void set_blocking(const Operation& operation, const Blocking& blocking);
  // Emits `wait` for the latest command in `others` that conflicts with `accesses`, and appends
  // `accesses` to `own`.
  void await(Accesses accesses, Opcode wait, std::deque<Accesses>& others,
             std::deque<Accesses>& own);

  std::span<const Storage> storages_;
  Range marker_;
  std::vector<uint32_t> words_;
  std::map<uint16_t, int64_t> registers_;
  uint32_t regions_ = 0;
  // The commands that may still be running, oldest first.
  std::deque<Accesses> transfers_;
  std::deque<Accesses> operations_;
  std::optional<Previous> previous_;
};

// The SHRAM address of a table.
constexpr int64_t table_address(int slot) {
  return int64_t{kShramBanks - kShramTableBanks} * kShramBankBytes + int64_t{slot} * kTableBytes;
}

}  // namespace linnet::ethosu
