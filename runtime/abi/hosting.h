#pragma once

#include <functional>

#include "runtime/device/device.h"

struct TfLiteDelegate;

namespace linnet {

inline constexpr const char* kDelegateDevice = "linnet-delegate";

// The metadata by which our own delegate knows that Linnet is its host.
inline constexpr std::string_view kHostMark = "linnet-host";

class HostedDelegate : public Device {
 public:
  // The first failure of the delegate's own to claim or prepare nodes, or success.
  virtual Status failure() const = 0;
  // `complain` hears, once, if the delegate fails to claim nodes from now on.
  virtual void on_failure(std::function<void(const Status&)> complain) = 0;
};

// Makes a device of a program's own delegate, which must outlive it. Defined by backends/delegate.
Result<std::unique_ptr<HostedDelegate>> host_delegate(TfLiteDelegate& delegate);

}  // namespace linnet
