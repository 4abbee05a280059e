// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "runtime/base/mutex.h"
#include "runtime/device/device.h"

namespace linnet {

// The accelerators that have failed at compiling or running one Program, which then stops using
// them. Thread-safe.
class FailedDevices {
 public:
  // Why the device is no longer used, or success.
  Status check(const Device& device) const {
    const std::lock_guard lock(mutex_);
    const auto found = reasons_.find(&device);
    return found != reasons_.end() ? found->second : Status();
  }

  // Warns the first time.
  void add(const Device& device, const Status& cause) {
    const std::lock_guard lock(mutex_);
    if (!reasons_.try_emplace(&device, cause.within("it has failed")).second) return;
    log(LogLevel::kWarning,
        cat(device.info().name, " failed, so this model goes on without it: ", cause.message()));
  }

 private:
  mutable Mutex mutex_;
  std::map<const Device*, Status> reasons_;
};

}  // namespace linnet
