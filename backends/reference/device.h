// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet::reference {

// `nnapi-reference`: every operation, as plain loops on one thread.
const Device& device();

}  // namespace linnet::reference
