// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/npu.h"

namespace linnet::sim {

// An Ethos-U65-256 with 96 KiB of SRAM, as in the i.MX 93, behind Linux's `ethosu` driver.
std::unique_ptr<Npu> make_ethos_u65(LinuxVersion release);

}  // namespace linnet::sim
