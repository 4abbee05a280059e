// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace linnet::tflite {

// A line of /proc/self/maps.
struct Mapping {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  bool is_shared = false;
  uint64_t offset = 0;
  uint64_t inode = 0;  // 0 for anonymous memory.
  std::string path;
};

std::optional<Mapping> mapping_at(const void* address);

}  // namespace linnet::tflite
