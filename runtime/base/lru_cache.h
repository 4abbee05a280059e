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
  // The value that was last found or inserted, if it has this key. It spares the hashing.
  T* find_latest(std::string_view key) {
    return !entries_.empty() && entries_.front().key == key ? &entries_.front().value : nullptr;
  }

  T* find(std::string_view key) {
    if (T* latest = find_latest(key)) return latest;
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
    for (total_cost_ += cost; total_cost_ > budget && !entries_.empty(); entries_.pop_back()) {
      total_cost_ -= entries_.back().cost;
      index_.erase(entries_.back().key);
    }
    entries_.splice(entries_.begin(), added);
    return entries_.front().value;
  }

 private:
  struct Entry {
    std::string key;
    T value;
    size_t cost;
  };

  std::list<Entry> entries_;  // The most recent first.
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
  size_t total_cost_ = 0;
};

}  // namespace linnet
