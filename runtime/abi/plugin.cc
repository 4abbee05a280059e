// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/plugin.h"

#include <dlfcn.h>

#include <cfenv>
#include <vector>

#include "runtime/abi/hosting.h"
#include "runtime/base/log.h"
#include "runtime/base/resident.h"

namespace linnet::tflite {
namespace {

using Create = TfLiteDelegate* (*)(const char* const* keys, const char* const* values, size_t count,
                                   void (*report)(const char* message));
using Destroy = void (*)(TfLiteDelegate* delegate);

// The plugin's error callback has no user data, and the plugin may keep it and call it later.
thread_local std::string* creation_error = nullptr;

void report_error(const char* message) {
  if (creation_error == nullptr) return log(LogLevel::kError, TextPiece(message).view());
  (void)without_exceptions([&] {
    *creation_error += cat(": ", message);
    return Status();
  });
}

}  // namespace

Result<std::shared_ptr<TfLiteDelegate>> load_plugin(const char* path,
                                                    std::span<const char* const> keys,
                                                    std::span<const char* const> values) {
  LINNET_CHECK(path != nullptr && *path != '\0', "the delegate has no path");
  // Loading a library that was linked with -ffast-math makes the thread flush denormals.
  std::fenv_t mode;
  std::fegetenv(&mode);
  // Delegates leave threads and exit handlers behind, so the plugin is never unloaded. Nor is this
  // library, whose callback the plugin may keep.
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  std::fesetenv(&mode);
  LINNET_CHECK(handle != nullptr, "cannot load the delegate: ", dlerror());
  stay_resident();
  const auto create = reinterpret_cast<Create>(dlsym(handle, "tflite_plugin_create_delegate"));
  const auto destroy = reinterpret_cast<Destroy>(dlsym(handle, "tflite_plugin_destroy_delegate"));
  dlclose(handle);
  LINNET_CHECK(create != nullptr && destroy != nullptr, path,
               " is no TFLite delegate: it lacks tflite_plugin_create_delegate or "
               "tflite_plugin_destroy_delegate");
  std::string message;
  std::string* const outer = std::exchange(creation_error, &message);
  const Result<TfLiteDelegate*> delegate = without_exceptions([&]() -> Result<TfLiteDelegate*> {
    return create(keys.data(), values.data(), keys.size(), report_error);
  });
  creation_error = outer;
  if (!delegate.ok()) return delegate.status().within(path);
  LINNET_CHECK(*delegate != nullptr, path, " failed to create its delegate", message);
  if (!message.empty()) log(LogLevel::kWarning, cat(path, message));
  return std::shared_ptr<TfLiteDelegate>(*delegate, destroy);
}

Result<std::shared_ptr<TfLiteDelegate>> load_plugin(std::string_view setting) {
  std::vector<std::string> items;
  for (size_t end = 0; end != std::string_view::npos; setting.remove_prefix(end + 1)) {
    end = setting.find(';');
    items.emplace_back(setting.substr(0, end));
  }
  std::vector<const char*> keys, values;
  for (std::string& item : std::span(items).subspan(1)) {
    if (item.empty()) continue;
    const size_t colon = item.find(':');
    LINNET_CHECK(colon != std::string::npos, "the option '", item, "' is not key:value");
    item[colon] = '\0';
    keys.push_back(item.c_str());
    values.push_back(item.c_str() + colon + 1);
  }
  const InsideDelegate inside;
  return load_plugin(items[0].c_str(), keys, values);
}

}  // namespace linnet::tflite
