// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/driver.h"
#include "tools/nn-sim/npu.h"
#include "tools/nn-sim/rocket/drivers.h"

namespace linnet::sim {

std::unique_ptr<Npu> make_npu(std::string_view name, std::string_view driver,
                              LinuxVersion release) {
  if (name == "ethos-u65") return make_ethos_u65(release);
  if (name == "rk3588")
    return driver == "rknpu" ? make_rk3588_with_rknpu() : make_rk3588_with_rocket(release);
  return nullptr;
}

}  // namespace linnet::sim
