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
    // The usual case spares the hashing.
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
    const bool is_crowded = total_cost_ + cost > budget && entries_.size() >= kLeastCrowd;
    for (total_cost_ += cost; total_cost_ > budget && !entries_.empty(); entries_.pop_back()) {
      total_cost_ -= entries_.back().cost;
      index_.erase(entries_.back().key);
    }
    T& inserted = added.front().value;
    const bool is_on_trial = is_crowded && ++crowded_insertions_ % kTrialPeriod != 0;
    entries_.splice(is_on_trial ? entries_.end() : entries_.begin(), added);
    return inserted;
  }

 private:
  // A long cycle of keys would drop each just before its turn. So in a full cache of many values,
  // most new ones are the first to go unless they are used again (bimodal insertion).
  static constexpr size_t kLeastCrowd = 64;
  static constexpr size_t kTrialPeriod = 8;

  struct Entry {
    std::string key;
    T value;
    size_t cost;
  };

  std::list<Entry> entries_;  // The most recent first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
  size_t total_cost_ = 0;
  size_t crowded_insertions_ = 0;
};

}  // namespace linnet
