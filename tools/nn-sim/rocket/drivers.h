// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/npu.h"

namespace linnet::sim {

// The RK3588's NPU behind Linux's `rocket` driver, and behind Rockchip's own `rknpu` 0.9.8.
std::unique_ptr<Npu> make_rk3588_with_rocket(LinuxVersion release);
std::unique_ptr<Npu> make_rk3588_with_rknpu();

}  // namespace linnet::sim
