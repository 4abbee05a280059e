// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <unordered_map>

#include "backends/npu/ethosu/blocks.h"
#include "backends/npu/ethosu/stripes.h"

// A cascade is a few consecutive operations that run interleaved, each computing a stripe of rows
// at a time. The tensors between them stay in rolling buffers in the SRAM. Most cascades of one
// operation have one stripe.

namespace linnet::ethosu {

// A cascade uses stripes and DMA copies only if one of its feature maps is this large. So models
// with small tensors need not run the known-answer job for stripes.
constexpr bool may_be_striped(int64_t elements, int64_t sram_bytes) {
  return sram_bytes > 0 && elements > sram_bytes / 6;
}

constexpr int kMaxIterations = 1024;

// How an operation runs in its cascade.
struct Stage {
  int block_bricks = 1;
  Memory weights = kDram;
  // The output channels in each slice of the weights. With several slices, the DMA prefetches the
  // next one into the SRAM while one runs.
  int32_t slice = 0;
};

struct RollingBuffer {
  int storage = -1;
  int32_t rows = 0;
  int64_t bytes = 0;
};

struct Cascade {
  size_t first = 0;  // Among the job's operations.
  std::vector<Stage> stages = {};
  int32_t stripe_height = 0;
  // Rolling buffers for the storages that only this cascade uses.
  std::vector<RollingBuffer> between = {};
  // Rolling buffers through which the DMA copies the first IFM in and the last OFM out; unused if
  // they have no rows. The DMA moves each byte once and in long bursts, while the NPU's own NHWC
  // accesses are short.
  RollingBuffer fetched = {};
  RollingBuffer stored = {};
  // The SRAM that weights may use, from address 0.
  int64_t weight_bytes = 0;
  Cost cost = {};

  int64_t sram_bytes() const;
};

// The memory that the rest of the schedule gives to a candidate cascade.
struct MemoryContext {
  // Where each operation's feature maps are.
  std::vector<Residence> residences;
  int64_t free_sram;
};

// Finds the cheapest way to run consecutive operations of a job as one cascade.
class CascadePlanner {
 public:
  CascadePlanner(std::span<const Operation> operations, int64_t sram_bytes)
      : operations_(operations), sram_bytes_(sram_bytes) {}

  bool may_stripe(size_t first, size_t count) const;

  // Plans `count` operations from `first` on, which must satisfy can_run_in_stripes(). `between`
  // lists the storages that only they use. Returns the best cascade for each of `contexts`, or
  // nothing where its buffers cannot fit.
  std::vector<std::optional<Cascade>> plan(size_t first, size_t count, std::span<const int> between,
                                           std::span<const MemoryContext> contexts);

 private:
  // Indexed by the block's depth in bricks, minus one.
  using Costs = std::array<Cost, kMaxBlock[kC] / kBrickChannels>;
  // `count` equal parts of an operation.
  struct Parts {
    int32_t rows;
    int32_t channels;
    int count;
  };
  struct PricedStage {
    Stage stage;
    Cost cost;
  };

  double weight_bytes(size_t index, int32_t channels);
  const Costs& costs_of(size_t index, const Parts& parts, const Residence& residence);
  PricedStage price(size_t index, std::span<const Parts> parts, Residence residence,
                    Memory weights);
  void try_stripes(Cascade cascade, std::span<const std::vector<Parts>> parts, int iterations,
                   const MemoryContext& context, std::optional<Cascade>& best);
  void try_slices(size_t index, const MemoryContext& context, std::optional<Cascade>& best);

  std::span<const Operation> operations_;
  int64_t sram_bytes_;
  std::unordered_map<const Weights*, double> channel_bytes_;
  std::unordered_map<uint64_t, Costs> costs_;
};

}  // namespace linnet::ethosu
