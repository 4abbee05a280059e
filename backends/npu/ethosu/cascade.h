#pragma once

#include <unordered_map>

#include "backends/npu/ethosu/blocks.h"
#include "backends/npu/ethosu/stripes.h"

// A cascade is a few consecutive operations that take turns, each making a stripe of rows. What
// passes between them stays in rolling buffers in the SRAM. Most cascades of one operation have one
// stripe.

namespace linnet::ethosu {

// A cascade has stripes and copies only if one of its feature maps is this large. So models of
// small tensors can do without the known-answer job for them.
constexpr bool may_be_striped(int64_t elements, int64_t sram_bytes) {
  return sram_bytes > 0 && elements > sram_bytes / 6;
}

constexpr int kMaxSteps = 1024;

// How an operation runs in its cascade.
struct Stage {
  int block_bricks = 1;
  Memory weights = kDram;
  // Output channels. If they are fewer than all, the next slice's weights are copied to the SRAM
  // while one runs.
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
  // For the storages that only its operations use.
  std::vector<RollingBuffer> between = {};
  // If they have rows, the DMA copies the first IFM in, and the last OFM out. It moves long bursts,
  // while the NPU's own are short in NHWC, and it moves each byte once.
  RollingBuffer fetched = {};
  RollingBuffer stored = {};
  // The SRAM that weights may use, from address 0.
  int64_t weight_bytes = 0;
  Cost cost = {};

  int64_t sram_bytes() const;
};

// Some consecutive operations, and what the rest of the schedule leaves to them.
struct Surroundings {
  // Where each one's feature maps are.
  std::vector<Residence> residences;
  int64_t free_sram;
};

// Finds the cheapest way to run consecutive operations of a job as one cascade.
class CascadePlanner {
 public:
  CascadePlanner(std::span<const Operation> operations, int64_t sram_bytes)
      : operations_(operations), sram_bytes_(sram_bytes) {}

  bool may_stripe(size_t first, size_t count) const;

  // Their operations can run in stripes, and `between` are the storages that only those use.
  // Returns one cascade for each of the surroundings, unless its buffers cannot fit.
  std::vector<std::optional<Cascade>> plan(size_t first, size_t count, std::span<const int> between,
                                           std::span<const Surroundings> surroundings);

 private:
  // By the depth of the block, in bricks less one.
  using Costs = std::array<Cost, kMaxBlock[kC] / kBrickChannels>;
  // So many parts of an operation have this size.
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
  void try_stripes(Cascade cascade, std::span<const std::vector<Parts>> parts, int steps,
                   const Surroundings& around, std::optional<Cascade>& best);
  void try_slices(size_t index, const Surroundings& around, std::optional<Cascade>& best);

  std::span<const Operation> operations_;
  int64_t sram_bytes_;
  std::unordered_map<const Weights*, double> channel_bytes_;
  std::unordered_map<uint64_t, Costs> costs_;
};

}  // namespace linnet::ethosu
