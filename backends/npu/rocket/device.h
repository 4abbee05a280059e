// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet::rocket {

// A new `linnet-rk3588`, or null if the machine has no such NPU.
const Device* find_device();

}  // namespace linnet::rocket
