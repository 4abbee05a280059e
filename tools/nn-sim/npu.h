// SPDX-License-Identifier: Apache-2.0

// What one NPU adds to the simulator: its driver's own ioctls, and the hardware behind them.
#pragma once

#include <any>
#include <map>
#include <memory>
#include <string_view>

#include "tools/nn-sim/buffer.h"
#include "tools/nn-sim/options.h"

namespace linnet::sim {

class Kernel;

// One opening of the device node.
struct File {
  std::map<uint32_t, std::shared_ptr<Buffer>> handles;
  std::any driver_data;

  // Null for a handle that is not open.
  std::shared_ptr<Buffer> find(uint32_t handle) const;
  // Returns the lowest free handle, as the kernel does.
  uint32_t add(std::shared_ptr<Buffer> buffer);
};

struct DriverVersion {
  std::string_view name;
  std::string_view description;
  int major = 0;
  int minor = 0;
  int patch = 0;
};

// The node is /dev/FOLDER/NAME, and /sys/class/CLASS/NAME/device/driver leads to its driver.
struct NodePlace {
  std::string_view folder;
  std::string_view name;
  std::string_view sysfs_class;
  std::string_view platform_driver;
};

class Npu {
 public:
  virtual ~Npu() = default;

  virtual DriverVersion version() const = 0;
  virtual NodePlace place() const { return {"accel", "accel0", "accel", version().name}; }
  // The NPU's device-tree `compatible`, or that of the similar chip for the fault `other-chip`.
  virtual std::string_view compatible(bool is_other_chip) const = 0;
  // Serves a request from DRM_COMMAND_BASE up, under the kernel's lock. `argument` is not null.
  // Returns a negated error number on failure.
  virtual int ioctl(Kernel& kernel, File& file, uint32_t request, void* argument) = 0;
};

// Null unless the name is one of kNpuNames. An empty `driver` means the mainline one.
std::unique_ptr<Npu> make_npu(std::string_view name, std::string_view driver, LinuxVersion release);

}  // namespace linnet::sim
