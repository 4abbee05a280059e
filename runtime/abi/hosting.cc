// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/hosting.h"

#include <cstdlib>

#include "runtime/base/immortal.h"
#include "runtime/device/device.h"

namespace linnet {
namespace {

thread_local int delegate_depth = 0;

class AppliedDelegates final : public Device {
 public:
  const DeviceInfo& info() const override {
    static constexpr DeviceInfo kInfo{kDelegateDevice, LINNET_VERSION, DeviceKind::kAccelerator};
    return kInfo;
  }
  Result<double> estimate(const Graph& /*graph*/, const Node& /*node*/) const override {
    return refusal();
  }
  Result<std::unique_ptr<Executable>> compile(Graph /*partition*/,
                                              const CompileContext& /*context*/) const override {
    return refusal();
  }

 private:
  static Status refusal() { return unsupported("the delegate does not claim it"); }
};

}  // namespace

std::string_view delegate_setting() {
  static const char* const setting = [] {
    const char* variable = std::getenv("LINNET_DELEGATE");
    return variable != nullptr && *variable != '\0' ? strdup(variable) : nullptr;
  }();
  return setting != nullptr ? setting : "";
}

const Device& applied_delegates() {
  static const Immortal<AppliedDelegates> device;
  return device.get();
}

InsideDelegate::InsideDelegate() { ++delegate_depth; }
InsideDelegate::~InsideDelegate() { --delegate_depth; }
bool InsideDelegate::is_active() { return delegate_depth > 0; }

}  // namespace linnet
