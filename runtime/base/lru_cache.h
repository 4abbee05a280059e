// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace linnet {

// Values by key. Past a total cost, the least recently used ones are dropped.
template <typename T>
class LruCache {
 public:
  T* find(std::string_view key) {
    // The usual case, the same key as last time, needs no hashing.
    if (!entries_.empty() && entries_.front().key == key) return &entries_.front().value;
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  // The key must be new. The new value always stays.
  T& insert(std::string_view key, T value, size_t cost, size_t budget) {
    std::list<Entry> added;
    added.push_back({std::string(key), std::move(value), cost});
    index_.emplace(added.front().key, added.begin());
    const bool is_bimodal = total_cost_ + cost > budget && entries_.size() >= kLeastBimodalEntries;
    for (total_cost_ += cost; total_cost_ > budget && !entries_.empty(); entries_.pop_back()) {
      total_cost_ -= entries_.back().cost;
      index_.erase(entries_.back().key);
    }
    T& inserted = added.front().value;
    const bool goes_to_lru_end = is_bimodal && ++bimodal_insertions_ % kBimodalPeriod != 0;
    entries_.splice(goes_to_lru_end ? entries_.end() : entries_.begin(), added);
    return inserted;
  }

 private:
  // Under strict LRU, a long cycle of keys evicts each just before its next use. So a full cache
  // with at least this many entries inserts at the LRU end, except for one insertion in each period
  // (bimodal insertion).
  static constexpr size_t kLeastBimodalEntries = 64;
  static constexpr size_t kBimodalPeriod = 8;

  struct Entry {
    std::string key;
    T value;
    size_t cost;
  };

  std::list<Entry> entries_;  // The most recent first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
  size_t total_cost_ = 0;
  size_t bimodal_insertions_ = 0;
};

}  // namespace linnet
