// SPDX-License-Identifier: Apache-2.0

// An input of the TFLite fuzzer is a .tflite file, and then a Trailer. Each input tensor's name
// encodes its contents, one letter for each nibble, so that the contents follow the tensor through
// mutations.
#pragma once

#include <string>
#include <string_view>

#include "fuzz/host.h"

namespace linnet::fuzz {

// The fuzzer registers an operator of this name.
constexpr const char* kCustomName = "Touch";

struct Trailer {
  uint32_t settings;
  // Unless `new_size` is 0, inputs are resized for a second run: along one axis, or in rank.
  int32_t axis;
  int32_t new_size;
};

inline std::string encode_as_name(std::span<const uint8_t> contents) {
  std::string name;
  for (const uint8_t byte : contents) {
    name += {static_cast<char>('@' + byte / 16), static_cast<char>('@' + byte % 16)};
  }
  return name;
}

inline Bytes decode_name(std::string_view name) {
  Bytes contents;
  for (size_t i = 1; i < name.size(); i += 2) {
    contents.push_back((name[i - 1] & 15) * 16 + (name[i] & 15));
  }
  return contents;
}

}  // namespace linnet::fuzz
