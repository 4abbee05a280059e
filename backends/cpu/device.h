// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet::cpu {

// `linnet-cpu`: tuned kernels for the operations of real networks, on several threads.
const Device& device();

}  // namespace linnet::cpu
