// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet::ethosu {

// A fifth of the driver's limit: the margin is for a slow clock and a busy bus.
constexpr double kLongestJobNs = 100e6;

// A new `linnet-ethos-u65`, or null if the machine has no such NPU.
const Device* find_device(double job_ns = kLongestJobNs);

}  // namespace linnet::ethosu
