// SPDX-License-Identifier: Apache-2.0

// How the bytes of a hardware buffer are laid out.
#pragma once

#include <android/hardware_buffer.h>

#include <vector>

#include "runtime/base/status.h"

namespace linnet::nnapi {

struct Plane {
  size_t offset;
  size_t pixel_bytes;
  size_t width;  // In pixels, as is the stride.
  size_t stride;
  size_t rows;

  size_t row_bytes() const { return width * pixel_bytes; }
  size_t stride_bytes() const { return stride * pixel_bytes; }
};

// An image is *stored* with padded rows. NNAPI reads and writes it *packed*: all rows of all planes
// in order, with no padding.
struct ImageLayout {
  static Result<ImageLayout> of(const AHardwareBuffer_Desc& description);

  size_t stored_bytes() const;
  size_t packed_bytes() const;
  void pack(const std::byte* stored, std::byte* packed) const;
  void unpack(const std::byte* packed, std::byte* stored) const;

  std::vector<Plane> planes;
};

}  // namespace linnet::nnapi
