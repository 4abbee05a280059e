#include "tools/nn-sim/ethosu/driver.h"
#include "tools/nn-sim/npu.h"
#include "tools/nn-sim/rocket/driver.h"

namespace linnet::sim {

std::unique_ptr<Npu> make_npu(std::string_view name, LinuxVersion release) {
  if (name == "ethos-u65") return make_ethos_u65(release);
  if (name == "rk3588") return make_rk3588(release);
  return nullptr;
}

}  // namespace linnet::sim
