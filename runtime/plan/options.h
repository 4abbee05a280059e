// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/device/device.h"

namespace linnet {

class FailedDevices;

// How to compile. Start from default_options(), then apply what the caller has asked for.
struct CompileOptions {
  Settings settings;
  std::vector<const Device*> devices;
  // The user named the devices, so each takes all that it can, in order. Otherwise cost decides.
  bool devices_named = false;
  // NNAPI's cache token, or empty.
  std::vector<std::byte> cache_token = {};
  // Keeps each partition's graph, for RunOptions::inspect.
  bool keep_graphs = false;
  // Set by Program if it may fall back from a failing accelerator to the other devices.
  std::shared_ptr<FailedDevices> failed_devices = {};
};

// The devices and thread count that the settings ask for. Refuses a mistyped setting.
Result<CompileOptions> options_from(Settings settings);

// The same from the environment.
Result<CompileOptions> default_options();

}  // namespace linnet
