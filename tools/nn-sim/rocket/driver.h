#pragma once

#include "tools/nn-sim/npu.h"

namespace linnet::sim {

// The RK3588's NPU behind Linux's `rocket` driver.
std::unique_ptr<Npu> make_rk3588(LinuxVersion release);

}  // namespace linnet::sim
