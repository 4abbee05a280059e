// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/devices.h"

namespace linnet::nnapi {
namespace {

// A device's handle is its address. It is looked up among the known devices, so that a bad handle
// is never dereferenced.
Result<const Device*> device_of(const ANeuralNetworksDevice* device) {
  NNAPI_NEED(device);
  for (const Device* known : all_devices()) {
    if (static_cast<const void*>(known) == device) return known;
  }
  return invalid("the device did not come from ANeuralNetworks_getDevice");
}

template <typename T, typename Answer>
int query_device(const char* function, const ANeuralNetworksDevice* device, T* result,
                 Answer&& answer) {
  return api_call(function, [&]() -> Status {
    NNAPI_NEED(result);
    LINNET_ASSIGN(const Device* known, device_of(device));
    *result = answer(known->info());
    return {};
  });
}

}  // namespace

Result<std::vector<const Device*>> parse_devices(const ANeuralNetworksDevice* const* devices,
                                                 uint32_t count) {
  NNAPI_NEED(devices);
  LINNET_CHECK(count > 0, "the list of devices is empty");
  std::vector<const Device*> parsed;
  for (const ANeuralNetworksDevice* handle : std::span(devices, count)) {
    LINNET_ASSIGN(const Device* device, device_of(handle));
    LINNET_CHECK(std::find(parsed.begin(), parsed.end(), device) == parsed.end(),
                 device->info().name, " is listed twice");
    parsed.push_back(device);
  }
  return parsed;
}

Result<CompileOptions> options_for(Settings settings, std::span<const Device* const> named) {
  LINNET_ASSIGN(CompileOptions options, options_from(std::move(settings)));
  if (named.empty()) return options;
  // The order of the caller's list is ignored. Devices stay fastest first, or in the order of
  // LINNET_DEVICES.
  std::erase_if(options.devices, [&](const Device* device) {
    return std::find(named.begin(), named.end(), device) == named.end();
  });
  LINNET_CHECK(!options.devices.empty(), "LINNET_DEVICES leaves out ", named[0]->info().name);
  options.devices_named = true;
  return options;
}

}  // namespace linnet::nnapi

using namespace linnet;
using namespace linnet::nnapi;

int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return ANEURALNETWORKS_FEATURE_LEVEL_8; }

int ANeuralNetworks_getDeviceCount(uint32_t* numDevices) {
  return api_call(__func__, [&]() -> Status {
    NNAPI_NEED(numDevices);
    *numDevices = 0;
    LINNET_ASSIGN(const CompileOptions options, default_options());
    *numDevices = options.devices.size();
    return {};
  });
}

int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device) {
  return api_call(__func__, [&]() -> Status {
    NNAPI_NEED(device);
    LINNET_ASSIGN(const CompileOptions options, default_options());
    LINNET_TRY(check_index("device", devIndex, options.devices.size()));
    *device =
        reinterpret_cast<ANeuralNetworksDevice*>(const_cast<Device*>(options.devices[devIndex]));
    return {};
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return query_device(__func__, device, name, [](const DeviceInfo& info) { return info.name; });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return query_device(__func__, device, version,
                      [](const DeviceInfo& info) { return info.version; });
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return query_device(__func__, device, type, [](const DeviceInfo& info) {
    return info.kind == DeviceKind::kCpu ? ANEURALNETWORKS_DEVICE_CPU
                                         : ANEURALNETWORKS_DEVICE_ACCELERATOR;
  });
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel) {
  return query_device(__func__, device, featureLevel,
                      [](const DeviceInfo&) { return ANeuralNetworks_getRuntimeFeatureLevel(); });
}

// Devices live in this process, so one that is listed is ready.
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return api_call(__func__, [&] { return device_of(device).status(); });
}

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extensionName,
                                              bool* isExtensionSupported) {
  return api_call(__func__, [&] {
    NNAPI_NEED(extensionName);
    NNAPI_NEED(isExtensionSupported);
    *isExtensionSupported = false;
    return device_of(device).status();
  });
}
