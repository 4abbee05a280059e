// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/schedule.h"

#include <cmath>
#include <map>

#include "backends/npu/ethosu/uapi.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

constexpr int kMaxCascadeOperations = 8;
// Between cascades, a tensor stays in the SRAM if it is no larger than a *limit*: one of these
// fractions of the SRAM. That leaves less room for buffers and weights, so the scheduler chooses a
// limit for each cascade.
constexpr std::array kLimits = {0.0, 1.0 / 32, 1.0 / 8, 1.0 / 4, 1.0 / 2, 1.0};

class Scheduler {
 public:
  Scheduler(std::span<const Operation> operations, std::span<const Lifetime> lifetimes,
            int64_t sram_bytes, int64_t reserved_bytes)
      : operations_(operations),
        lifetimes_(lifetimes),
        sram_bytes_(std::max<int64_t>(sram_bytes - reserved_bytes, 0) / kAlignment * kAlignment),
        planner_(operations, sram_bytes),
        alive_(operations.size()),
        routes_(operations.size() + 1) {
    for (int storage = 0; storage < std::ssize(lifetimes); ++storage) {
      if (!is_kept(storage, kLimits.size() - 1)) continue;
      const Lifetime& life = lifetimes[storage];
      for (int index = life.first; index <= life.last; ++index) alive_[index].push_back(storage);
    }
  }

  // The shortest path through the operations, by dynamic programming.
  std::vector<Cascade> run(std::vector<Storage>& storages) {
    const int count = static_cast<int>(operations_.size());
    for (Route& route : routes_[0]) route.score = 0;
    for (int first = 0; first < count; ++first) {
      for (int end = first + 1; end <= std::min(first + kMaxCascadeOperations, count); ++end) {
        if (end > first + 1 && !can_run_in_stripes(operations_.subspan(first, end - first))) break;
        extend_routes(first, end);
      }
    }
    std::vector<Cascade> cascades;
    std::map<int, Lifetime> kept;
    size_t limit = best_limit(count, 0);
    for (int end = count; end > 0;) {
      Route& route = routes_[end][limit];
      const auto first = static_cast<int>(route.cascade.first);
      for (const int storage : kept_during(first, end, limit)) {
        kept[storage].include(static_cast<int>(cascades.size()));
      }
      cascades.push_back(std::move(route.cascade));
      limit = route.previous_limit;
      end = first;
    }
    place(cascades, kept, storages);
    std::ranges::reverse(cascades);
    return cascades;
  }

 private:
  // The cheapest schedule of the operations before some index, whose last cascade has some limit.
  struct Route {
    double score = INFINITY;
    Cascade cascade;
    size_t previous_limit = 0;
  };

  int64_t bytes_of(int storage) const {
    return round_up(static_cast<int64_t>(lifetimes_[storage].bytes), kAlignment);
  }
  bool is_kept(int storage, size_t limit) const {
    return lifetimes_[storage].first >= 0 && static_cast<double>(bytes_of(storage)) <=
                                                 kLimits[limit] * static_cast<double>(sram_bytes_);
  }
  // Whether a storage is written and read only by the operations from `first` to `end`.
  bool lies_between(int storage, int first, int end) const {
    const Lifetime& life = lifetimes_[storage];
    return life.first >= first && life.last < end && life.first < life.last &&
           operations_[life.first].ofm.storage == storage;
  }

  // The storages that stay whole in the SRAM while those operations run.
  std::vector<int> kept_during(int first, int end, size_t limit) const {
    std::vector<int> kept;
    for (int index = first; index < end; ++index) {
      for (const int storage : alive_[index]) {
        const bool is_new = index == first || lifetimes_[storage].first == index;
        if (is_new && is_kept(storage, limit) && !lies_between(storage, first, end)) {
          kept.push_back(storage);
        }
      }
    }
    return kept;
  }

  // The limit of the cheapest route up to `index` that leaves each live tensor in the memory where
  // limit `next` expects it.
  size_t best_limit(int index, size_t next) const {
    size_t best = next;
    for (size_t limit = 0; limit < kLimits.size(); ++limit) {
      const auto moves = [&](int storage) {
        return lifetimes_[storage].first < index &&
               is_kept(storage, limit) != is_kept(storage, next);
      };
      if (routes_[index][limit].score < routes_[index][best].score &&
          (index == std::ssize(alive_) || std::ranges::none_of(alive_[index], moves))) {
        best = limit;
      }
    }
    return best;
  }

  MemoryContext context_of(int first, int end, size_t limit) const {
    const auto memory = [&](const FeatureMap& map) {
      return is_kept(map.storage, limit) || lies_between(map.storage, first, end) ? kSram : kDram;
    };
    MemoryContext context{.free_sram = sram_bytes_};
    for (const int storage : kept_during(first, end, limit)) context.free_sram -= bytes_of(storage);
    for (const Operation& each : operations_.subspan(first, end - first)) {
      context.residences.push_back(
          {memory(each.ifm), each.reads_ifm2() ? memory(each.ifm2) : kDram, memory(each.ofm)});
    }
    return context;
  }

  // Tries the operations from `first` to `end` as one cascade, under each limit.
  void extend_routes(int first, int end) {
    const std::span operations = operations_.subspan(first, end - first);
    std::vector<int> between;
    for (int index = first; index < end; ++index) {
      const int storage = operations_[index].ofm.storage;
      if (lifetimes_[storage].first == index && lies_between(storage, first, end)) {
        between.push_back(storage);
      }
    }
    // The first and last operations must both use a rolling buffer, or a shorter cascade does as
    // well.
    const auto is_between = [&](int storage) { return lies_between(storage, first, end); };
    const auto feeds_last = [&](int storage) { return operations.back().reads(storage); };
    if (operations.size() > 1 &&
        !(planner_.may_stripe(first, operations.size()) && is_between(operations[0].ofm.storage) &&
          std::ranges::any_of(between, feeds_last))) {
      return;
    }
    // Limits that keep the same tensors share a plan.
    std::vector<MemoryContext> distinct;
    std::array<size_t, kLimits.size()> plan_of;
    for (size_t limit = 0; limit < kLimits.size(); ++limit) {
      MemoryContext context = context_of(first, end, limit);
      if (limit == 0 || context.free_sram != distinct.back().free_sram) {
        distinct.push_back(std::move(context));
      }
      plan_of[limit] = distinct.size() - 1;
    }
    const auto plans = planner_.plan(first, operations.size(), between, distinct);
    for (size_t limit = 0; limit < kLimits.size(); ++limit) {
      const std::optional<Cascade>& cascade = plans[plan_of[limit]];
      if (!cascade) continue;
      const size_t previous = best_limit(first, limit);
      const double score = routes_[first][previous].score + cascade->cost.score();
      if (score < routes_[end][limit].score) routes_[end][limit] = {score, *cascade, previous};
    }
  }

  // Assigns SRAM addresses, from the top down: kept tensors, rolling buffers, weights. The
  // lifetimes in `kept` are indices of cascades. A tensor that finds no gap stays in the DRAM.
  void place(std::vector<Cascade>& cascades, const std::map<int, Lifetime>& kept,
             std::vector<Storage>& storages) const {
    std::vector<std::pair<int, Lifetime>> smallest_first(kept.begin(), kept.end());
    std::ranges::stable_sort(smallest_first, {},
                             [&](const auto& each) { return bytes_of(each.first); });
    // Per cascade, from the start of each tensor to its end.
    std::vector<std::map<int64_t, int64_t>> taken(cascades.size());
    for (const auto& [storage, life] : smallest_first) {
      std::multimap<int64_t, int64_t, std::greater<>> starts_by_end;
      int64_t floor = 0;
      for (int index = life.first; index <= life.last; ++index) {
        for (const auto& [start, end] : taken[index]) starts_by_end.emplace(end, start);
        floor = std::max(floor, cascades[index].sram_bytes());
      }
      int64_t address = sram_bytes_ - bytes_of(storage);
      for (const auto& [end, start] : starts_by_end) {
        if (end > address) address = std::min(address, start - bytes_of(storage));
      }
      if (address < floor) continue;
      storages[storage].region = kSramRegion;
      storages[storage].address = address;
      for (int index = life.first; index <= life.last; ++index) {
        taken[index][address] = address + bytes_of(storage);
      }
    }
    for (size_t index = 0; index < cascades.size(); ++index) {
      Cascade& cascade = cascades[index];
      int64_t address = taken[index].empty() ? sram_bytes_ : taken[index].begin()->first;
      const auto roll = [&](const RollingBuffer& buffer) {
        address -= buffer.bytes;
        storages[buffer.storage] = {.bytes = buffer.bytes,
                                    .region = kSramRegion,
                                    .address = address,
                                    .rolling_rows = buffer.rows};
      };
      std::ranges::for_each(cascade.between, roll);
      for (RollingBuffer* copy : {&cascade.fetched, &cascade.stored}) {
        if (copy->rows == 0) continue;
        copy->storage = static_cast<int>(storages.size());
        storages.emplace_back();
        roll(*copy);
      }
      cascade.weight_bytes = address;
    }
  }

  std::span<const Operation> operations_;
  std::span<const Lifetime> lifetimes_;
  int64_t sram_bytes_;
  CascadePlanner planner_;
  // For each operation, the storages that could be in the SRAM then.
  std::vector<std::vector<int>> alive_;
  std::vector<std::array<Route, kLimits.size()>> routes_;
};

}  // namespace

std::vector<Cascade> schedule(std::span<const Operation> operations,
                              std::span<const Lifetime> lifetimes, int64_t sram_bytes,
                              int64_t reserved_bytes, std::vector<Storage>& storages) {
  return Scheduler(operations, lifetimes, sram_bytes, reserved_bytes).run(storages);
}

}  // namespace linnet::ethosu
