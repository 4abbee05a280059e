// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/cascade.h"

#include <cmath>

#include "backends/npu/ethosu/constants.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

constexpr int32_t kStripeHeights[] = {1, 2, 4, 6, 8, 10, 12, 16, 20, 28, 40, 64, 128, 512};
constexpr int32_t kSliceChannels[] = {16, 32, 48, 64, 96, 128, 192, 256, 512};

RollingBuffer buffer_for(const FeatureMap& map, int32_t rows) {
  return {map.storage, rows, round_up(rows * map.strides[kY], kAlignment)};
}

const FeatureMap& map_written(std::span<const Operation> operations, int storage) {
  return std::ranges::find(operations, storage,
                           [](const Operation& each) { return each.ofm.storage; })
      ->ofm;
}

// Whether the DMA may prefetch the first IFM. That can pay for a convolution, which reads its input
// many times, and for NHWC, whose bursts are short.
bool may_fetch(std::span<const Operation> operations) {
  const Operation& first = operations.front();
  const auto overwrites = [&](const Operation& each) {
    return each.ofm.storage == first.ifm.storage;
  };
  return (first.opcode == Opcode::kConvolution || first.ifm.layout == Layout::kNhwc) &&
         !first.upscales && first.ifm.row_reach() <= first.ifm.strides[kY] &&
         std::ranges::none_of(operations, overwrites);
}

// Whether the DMA may copy the OFM out. The OFM must have no gaps, which the DMA would overwrite.
bool may_store(const FeatureMap& ofm) {
  return ofm.layout == Layout::kNhwc && ofm.row_reach() == ofm.strides[kY] &&
         ofm.bytes() == ofm.size[kY] * ofm.strides[kY];
}

void keep_cheaper(Cascade cascade, std::optional<Cascade>& best) {
  if (!best || cascade.cost.score() < best->cost.score()) best = std::move(cascade);
}

// Adds the cost of DMA transfers. All but one overlap with the operations, and share the DRAM's
// bandwidth with them.
void add_overlapped(Cost& cost, double bytes, int transfers) {
  const Cost each = transfer_cost(bytes / transfers);
  cost.dram_cycles += (transfers - 1) * each.dram_cycles;
  cost.cycles = std::max({cost.cycles, cost.dram_cycles, (transfers - 1) * each.cycles});
  cost.add(each);
}

}  // namespace

int64_t Cascade::sram_bytes() const {
  int64_t bytes = weight_bytes + fetched.bytes + stored.bytes;
  for (const RollingBuffer& buffer : between) bytes += buffer.bytes;
  return bytes;
}

bool CascadePlanner::may_stripe(size_t first, size_t count) const {
  return std::ranges::any_of(operations_.subspan(first, count), [&](const Operation& each) {
    return may_be_striped(std::max(each.ifm.elements(), each.ofm.elements()), sram_bytes_);
  });
}

double CascadePlanner::weight_bytes(size_t index, int32_t channels) {
  const Operation& operation = operations_[index];
  if (!operation.weights) return 0;
  const auto [entry, is_new] = channel_bytes_.try_emplace(operation.weights.get());
  if (is_new) entry->second = estimate_channel_bytes(operation);
  return entry->second * channels;
}

const CascadePlanner::Costs& CascadePlanner::costs_of(size_t index, const Parts& parts,
                                                      const Residence& residence) {
  const uint64_t places =
      residence.ifm | residence.ifm2 << 1 | residence.ofm << 2 | residence.weights << 3;
  const auto [entry, is_new] = costs_.try_emplace(
      ((uint64_t{index} << 16 | parts.rows) << 16 | parts.channels) << 4 | places);
  Costs& costs = entry->second;
  if (!is_new) return costs;
  const Operation& whole = operations_[index];
  const int32_t middle = (whole.ofm.size[kY] - parts.rows) / 4 * 2;
  const Operation part = whole.part(kY, middle, parts.rows).part(kC, 0, parts.channels);
  const Timing timing(part, residence, weight_bytes(index, parts.channels));
  for (int i = 0; i < std::ssize(costs); ++i) {
    if (i * kBrickChannels >= parts.channels) {
      costs[i] = costs[i - 1];
      continue;
    }
    const std::optional<Blocking> blocking =
        choose_blocking(part, timing, block_depth(part, i + 1));
    costs[i] = blocking ? blocking->cost : Cost{INFINITY};
  }
  return costs;
}

// Chooses the cheapest block depth for an operation. The order of the encoded weights depends on
// that depth, so all parts share it.
CascadePlanner::PricedStage CascadePlanner::price(size_t index, std::span<const Parts> parts,
                                                  Residence residence, Memory weights) {
  residence.weights = weights;
  Costs totals;
  for (const Parts& each : parts) {
    const Costs& costs = costs_of(index, each, residence);
    for (size_t i = 0; i < totals.size(); ++i) totals[i].add(costs[i], each.count);
  }
  const auto best = std::ranges::min_element(totals, {}, &Cost::score);
  return {{static_cast<int>(best - totals.begin()) + 1, weights, parts.front().channels}, *best};
}

// Costs a cascade whose rolling buffers are chosen, and keeps it if it beats `best`. The remaining
// SRAM goes to the weights that save most per byte.
void CascadePlanner::try_stripes(Cascade cascade, std::span<const std::vector<Parts>> parts,
                                 int iterations, const MemoryContext& context,
                                 std::optional<Cascade>& best) {
  const bool fetches = cascade.fetched.rows > 0;
  const bool stores = cascade.stored.rows > 0;
  int64_t room = context.free_sram - cascade.sram_bytes();
  if (room < 0 || (fetches && context.residences.front().ifm == kSram) ||
      (stores && context.residences.back().ofm == kSram)) {
    return;
  }
  struct Offer {
    size_t member;
    PricedStage resident;
    int64_t bytes;
    double gain;
  };
  std::vector<Offer> offers;
  std::vector<PricedStage> chosen;
  for (size_t member = 0; member < parts.size(); ++member) {
    const size_t index = cascade.first + member;
    Residence residence = context.residences[member];
    if (fetches && member == 0) residence.ifm = kSram;
    if (stores && member + 1 == parts.size()) residence.ofm = kSram;
    chosen.push_back(price(index, parts[member], residence, kDram));
    const double bytes = weight_bytes(index, operations_[index].ofm.size[kC]);
    if (bytes == 0 || room_for_weights(bytes) > room) continue;
    PricedStage resident = price(index, parts[member], residence, kSram);
    resident.cost.add(transfer_cost(bytes));
    const double gain = chosen.back().cost.score() - resident.cost.score();
    if (gain > 0) offers.push_back({member, resident, room_for_weights(bytes), gain / bytes});
  }
  std::ranges::stable_sort(offers, std::greater(), &Offer::gain);
  for (const Offer& offer : offers) {
    if (offer.bytes > room) continue;
    room -= offer.bytes;
    cascade.weight_bytes += offer.bytes;
    chosen[offer.member] = offer.resident;
  }
  for (const PricedStage& each : chosen) {
    cascade.stages.push_back(each.stage);
    cascade.cost.add(each.cost);
  }
  const auto copy = [&](const FeatureMap& map) {
    add_overlapped(cascade.cost, static_cast<double>(map.size[kY] * map.strides[kY]), iterations);
  };
  if (fetches) copy(operations_[cascade.first].ifm);
  if (stores) copy(operations_[cascade.first + parts.size() - 1].ofm);
  keep_cheaper(std::move(cascade), best);
}

// Tries one operation alone, with its weights double-buffered through the SRAM in slices of output
// channels. A convolution reads its whole input again for each slice, which the costs include.
void CascadePlanner::try_slices(size_t index, const MemoryContext& context,
                                std::optional<Cascade>& best) {
  const Operation& operation = operations_[index];
  const auto [rows, columns, depth] = operation.ofm.size;
  for (const int32_t slice : kSliceChannels) {
    const int64_t bytes = 2 * room_for_weights(weight_bytes(index, slice));
    if (!operation.weights || slice >= depth || bytes > context.free_sram) return;
    std::vector<Parts> parts{{rows, slice, depth / slice}};
    if (depth % slice != 0) parts.push_back({rows, depth % slice, 1});
    auto [stage, cost] = price(index, parts, context.residences[0], kSram);
    add_overlapped(cost, weight_bytes(index, depth), divide_up(depth, slice));
    keep_cheaper({index, {stage}, rows, {}, {}, {}, bytes, cost}, best);
  }
}

// Tries each stripe height with and without the DMA copies, and then slices of the weights.
std::vector<std::optional<Cascade>> CascadePlanner::plan(size_t first, size_t count,
                                                         std::span<const int> between,
                                                         std::span<const MemoryContext> contexts) {
  const std::span operations = operations_.subspan(first, count);
  const FeatureMap& ifm = operations.front().ifm;
  const FeatureMap& ofm = operations.back().ofm;
  const bool is_large = may_stripe(first, count);
  const bool can_fetch = is_large && may_fetch(operations);
  const bool can_store = is_large && may_store(ofm);
  const int64_t most_sram = std::ranges::max(contexts, {}, &MemoryContext::free_sram).free_sram;
  std::vector<std::optional<Cascade>> best(contexts.size());
  // Returns false once the buffers are too large.
  const auto try_height = [&](int32_t height) {
    const Stripes stripes(operations, height);
    Cascade cascade{.first = first, .stripe_height = height};
    for (const int storage : between) {
      cascade.between.push_back(
          buffer_for(map_written(operations, storage), stripes.rows_between(storage)));
    }
    if (cascade.sram_bytes() > most_sram) return false;
    std::vector<std::vector<Parts>> parts(count);
    for (size_t member = 0; member < count; ++member) {
      for (int iteration = 0; iteration < stripes.iterations(); ++iteration) {
        const int32_t rows = stripes.made(iteration, member).size();
        if (rows == 0) continue;
        const auto same = std::ranges::find(parts[member], rows, &Parts::rows);
        if (same != parts[member].end()) {
          ++same->count;
        } else {
          parts[member].push_back({rows, operations[member].ofm.size[kC], 1});
        }
      }
    }
    for (int fetches = 0; fetches <= int{can_fetch}; ++fetches) {
      cascade.fetched = fetches ? buffer_for(ifm, stripes.rows_fetched()) : RollingBuffer();
      for (int stores = 0; stores <= int{can_store}; ++stores) {
        cascade.stored = stores ? buffer_for(ofm, stripes.rows_stored()) : RollingBuffer();
        if (stripes.iterations() > 1 && cascade.sram_bytes() == 0) continue;
        for (size_t i = 0; i < best.size(); ++i) {
          try_stripes(cascade, parts, stripes.iterations(), contexts[i], best[i]);
        }
      }
    }
    return true;
  };
  for (const int32_t height : kStripeHeights) {
    if (!is_large || height >= ofm.size[kY]) break;
    if (divide_up(ofm.size[kY], height) <= kMaxIterations && !try_height(height)) break;
  }
  try_height(ofm.size[kY]);
  for (size_t i = 0; count == 1 && i < best.size(); ++i) try_slices(first, contexts[i], best[i]);
  return best;
}

}  // namespace linnet::ethosu
