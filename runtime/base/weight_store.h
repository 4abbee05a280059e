// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/base/fingerprint.h"
#include "runtime/base/mutex.h"

namespace linnet {

// What has been computed from one model's constants: packed, unpacked and folded weights. The key
// covers the source constants and the computation, so all plans, signatures and interpreters of the
// model share one copy. An entry lasts for as long as someone holds it.
class WeightStore {
 public:
  using Bytes = std::shared_ptr<const void>;

  // Hold it from a failed `find` until `insert`, so that two threads do not do the same work.
  Mutex& mutex() { return mutex_; }

  // Null if there is no such entry.
  Bytes find(const Digest& key) const;
  // Hold the returned pointer, not `bytes`. It also keeps `sources` alive: keys identify large
  // constants by address, so those addresses must not be reused.
  Bytes insert(const Digest& key, Bytes bytes, std::vector<Bytes> sources);

 private:
  Mutex mutex_;
  std::unordered_map<Digest, std::weak_ptr<const void>, Digest::Hash> entries_;
  size_t size_after_pruning_ = 0;
};

}  // namespace linnet
