// SPDX-License-Identifier: Apache-2.0

// Names what users hand us in place of a .tflite file, so that a refusal can say what to do.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace linnet::tflite {

// Ends the sentence "the file is ...", for bytes that lack TFLite's identifier.
std::string_view describe_foreign_file(std::span<const std::byte> bytes);

// The accelerator whose compiler wraps its code in this custom operator, or nothing.
std::string_view accelerator_of(std::string_view custom_name);

// Whether this custom operator stands for an operation of full TensorFlow.
inline bool is_flex(std::string_view custom_name) { return custom_name.starts_with("Flex"); }

}  // namespace linnet::tflite
