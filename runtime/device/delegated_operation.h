// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet {

// An external operation that may do several of the caller's operations on a device. Reports and
// profiles list them under that device.
class DelegatedOperation : public ExternalOperation {
 public:
  const Device* device = nullptr;  // Null for the host's own code.
  std::vector<int> operations;
  int64_t macs = 0;
};

// Null unless the operation is a DelegatedOperation that runs on a device.
inline const DelegatedOperation* as_delegated(const ExternalOperation& operation) {
  const auto* delegated = dynamic_cast<const DelegatedOperation*>(&operation);
  return delegated != nullptr && delegated->device != nullptr ? delegated : nullptr;
}

}  // namespace linnet
