// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// The graph's tensor itself if it is float32, or else a float32 copy of its real values. An 8-bit
// tensor must be a constant.
TensorId real_values(Builder& builder, TensorId id);

}  // namespace linnet::cpu
