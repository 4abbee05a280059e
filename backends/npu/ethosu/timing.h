// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/operation.h"

// What work costs on the U65-256 of an i.MX 93, in cycles of 1 GHz. The rates, bursts and latencies
// are those that Arm publishes in Vela for that system. No board has confirmed them.

namespace linnet::ethosu {

enum Memory { kDram, kSram };

Memory memory_of(int region);

// Where an operation's operands are.
struct Residence {
  Memory ifm = kDram;
  Memory ifm2 = kDram;
  Memory ofm = kDram;
  Memory weights = kDram;
};

struct Cost {
  double cycles = 0;
  // The cycles in which the DRAM is busy.
  double dram_cycles = 0;

  void add(const Cost& other, double times = 1) {
    cycles += times * other.cycles;
    dram_cycles += times * other.dram_cycles;
  }
  // What the compiler minimises. DRAM traffic counts even when it is not the bottleneck, since it
  // takes power and the CPU's bandwidth.
  double score() const { return cycles + dram_cycles / 8; }
};

// Bytes, by Memory.
struct Traffic {
  std::array<double, 2> read = {};
  std::array<double, 2> written = {};
};

// Estimates an operation's cost for different block sizes. The operation must outlive this.
class Timing {
 public:
  // `weight_bytes` are those of the compressed weights and their scales.
  Timing(const Operation& operation, const Residence& residence, double weight_bytes);

  Cost cost(const Extent& block, Traffic* traffic = nullptr) const;

 private:
  double multiplier_cycles(const Extent& outputs, int32_t input_depth) const;

  const Operation& operation_;
  Residence residence_;
  double weight_bytes_;
  double cycles_per_output_;
  bool is_kernel_first_;
  int subkernels_ = 0;
  // Summed over the subkernels.
  int kernel_steps_ = 0;
};

// The cost of a DMA transfer to or from the DRAM.
Cost transfer_cost(double bytes);

// A rougher estimate, for use before blocks and memories are chosen. It assumes that each byte
// moves once.
double estimate_ns(const Operation& operation);

}  // namespace linnet::ethosu
