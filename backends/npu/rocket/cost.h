#pragma once

#include "backends/npu/rocket/steps.h"

// How long steps and layers are estimated to take, at the clock that `rocket` leaves.

namespace linnet::rocket {

// A step on several cores is a job of its own, which costs up to two more ioctls and interrupts.
inline constexpr double kShortestSharedStepNs = 500e3;

// On one core.
Result<double> estimate_step(const Step& step);

// Nanoseconds, or the reason why the compiler would refuse the layer.
Result<double> estimate_layer(const npu::Layer& layer, int cores);

}  // namespace linnet::rocket
