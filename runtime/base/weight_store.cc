// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/weight_store.h"

namespace linnet {

WeightStore::Bytes WeightStore::find(const Digest& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second.lock() : nullptr;
}

WeightStore::Bytes WeightStore::insert(const Digest& key, Bytes bytes, std::vector<Bytes> sources) {
  if (entries_.size() > 2 * size_after_pruning_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    size_after_pruning_ = entries_.size();
  }
  const void* address = bytes.get();
  const Bytes entry(
      std::make_shared<std::pair<Bytes, std::vector<Bytes>>>(std::move(bytes), std::move(sources)),
      address);
  entries_[key] = entry;
  return entry;
}

}  // namespace linnet
