// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/library.h"

#include <dlfcn.h>

#include <algorithm>

namespace linnet::conformance {

std::string result_name(int code) {
  static constexpr const char* kNames[] = {"NO_ERROR",
                                           "OUT_OF_MEMORY",
                                           "INCOMPLETE",
                                           "UNEXPECTED_NULL",
                                           "BAD_DATA",
                                           "OP_FAILED",
                                           "BAD_STATE",
                                           "UNMAPPABLE",
                                           "OUTPUT_INSUFFICIENT_SIZE",
                                           "UNAVAILABLE_DEVICE",
                                           "MISSED_DEADLINE_TRANSIENT",
                                           "MISSED_DEADLINE_PERSISTENT",
                                           "RESOURCE_EXHAUSTED_TRANSIENT",
                                           "RESOURCE_EXHAUSTED_PERSISTENT",
                                           "DEAD_OBJECT"};
  return code >= 0 && code < std::ssize(kNames) ? kNames[code] : std::to_string(code);
}

Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {}

void* Library::symbol(const char* name, bool required) const {
  if (!handle_) throw Failure(dlerror());
  void* address = dlsym(handle_, name);
  if (!address && required) throw Failure(dlerror());
  return address;
}

bool Library::is_older() const {
  const auto level = _getRuntimeFeatureLevel.raw;
  return level == nullptr || level() < ANEURALNETWORKS_FEATURE_LEVEL_8;
}

std::vector<Device> Library::devices() const {
  uint32_t count = 0;
  _getDeviceCount(&count);
  std::vector<Device> devices;
  for (uint32_t index = 0; index < count; ++index) {
    ANeuralNetworksDevice* device = nullptr;
    const char* name = nullptr;
    _getDevice(index, &device);
    Device_getName(device, &name);
    devices.push_back({name, device});
  }
  return devices;
}

bool Library::has_accelerator() const {
  return std::ranges::any_of(devices(), [&](const Device& device) {
    int32_t type = 0;
    Device_getType(device.handle, &type);
    return type != ANEURALNETWORKS_DEVICE_CPU;
  });
}

}  // namespace linnet::conformance
