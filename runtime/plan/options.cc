// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/options.h"

#include "runtime/base/processors.h"

namespace linnet {

Result<CompileOptions> options_from(Settings settings) {
  std::vector<const Device*> devices;
  for (const std::string& name : settings.devices) {
    const Result<const Device*> device = find_device(name);
    if (!device.ok()) return device.status().within("LINNET_DEVICES");
    if (std::find(devices.begin(), devices.end(), *device) == devices.end()) {
      devices.push_back(*device);
    }
  }
  for (const Device* device : all_devices()) LINNET_TRY(device->check(settings));
  const bool named = !devices.empty();
  if (!named) devices.assign(all_devices().begin(), all_devices().end());
  if (settings.threads == 0) settings.threads = available_processors();
  return CompileOptions{std::move(settings), std::move(devices), named};
}

Result<CompileOptions> default_options() {
  LINNET_ASSIGN(Settings settings, read_settings());
  return options_from(std::move(settings));
}

}  // namespace linnet
