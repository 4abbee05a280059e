// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <span>

#include "runtime/base/status.h"

struct TfLiteDelegate;

namespace linnet::tflite {

// Creates the delegate of a library that exports tflite_plugin_create_delegate and
// tflite_plugin_destroy_delegate. There are as many values as keys.
Result<std::shared_ptr<TfLiteDelegate>> load_plugin(const char* path,
                                                    std::span<const char* const> keys,
                                                    std::span<const char* const> values);

// The same from "LIB;key:value;key:value".
Result<std::shared_ptr<TfLiteDelegate>> load_plugin(std::string_view setting);

}  // namespace linnet::tflite
