// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/device.h"
#include "backends/delegate/device.h"
#include "backends/npu/ethosu/device.h"
#include "backends/npu/rocket/device.h"
#include "backends/reference/device.h"
#include "runtime/device/device.h"

namespace linnet {

std::span<const Device* const> all_devices() {
  // An accelerator that is not there is null.
  static const Device* devices[] = {
#ifdef LINNET_WITH_DELEGATE
      delegate::device(),
#endif
#ifdef LINNET_WITH_ETHOS_U65
      ethosu::find_device(),
#endif
#ifdef LINNET_WITH_RK3588
      rocket::find_device(),
#endif
#ifdef LINNET_WITH_CPU
      &cpu::device(),
#endif
      &reference::device(),
  };
  static const Device** const end = std::remove(std::begin(devices), std::end(devices), nullptr);
  return {devices, end};
}

}  // namespace linnet
