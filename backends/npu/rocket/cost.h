// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/steps.h"

// Time estimates for steps and layers, at the 200 MHz at which `rocket` runs the NPU.

namespace linnet::rocket {

// A shorter step stays on one core. A step on several cores is a job of its own, which costs up to
// two more ioctls and interrupts.
inline constexpr double kShortestSharedStepNs = 500e3;

// Nanoseconds on one core.
Result<double> estimate_step(const Step& step);

// Nanoseconds, or the reason why the compiler would refuse the layer.
Result<double> estimate_layer(const npu::NpuLayer& layer, int cores);

}  // namespace linnet::rocket
