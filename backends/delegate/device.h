// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

struct TfLiteDelegate;

namespace linnet::delegate {

// The TFLite delegate that LINNET_DELEGATE names, or null if that is not set.
const Device* device();

std::unique_ptr<Device> device_for(std::shared_ptr<TfLiteDelegate> delegate);

}  // namespace linnet::delegate
