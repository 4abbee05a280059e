// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::bench {

// Rows from the top, with interleaved channels.
struct Bitmap {
  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<uint8_t> pixels;
};

// A PNG, JPEG, BMP, GIF, PGM or PPM file as a viewer shows it, with 1 or 3 channels.
Result<Bitmap> read_bitmap(const std::string& path, int channels);

}  // namespace linnet::bench
