// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/image.h"

#include <cstring>

namespace linnet::nnapi {
namespace {

// Rows are padded to this many pixels, as on most phones, so that a program that ignores the stride
// fails here too.
constexpr size_t kStrideAlignment = 16;
constexpr uint32_t kLongestSide = 1 << 15;

// The size of a pixel in the format's first plane, or 0 for an unknown format.
size_t pixel_bytes_of(uint32_t format) {
  switch (format) {
    case AHARDWAREBUFFER_FORMAT_R8_UNORM:
    case AHARDWAREBUFFER_FORMAT_S8_UINT:
    case AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420:
      return 1;
    case AHARDWAREBUFFER_FORMAT_R5G6B5_UNORM:
    case AHARDWAREBUFFER_FORMAT_R16_UINT:
    case AHARDWAREBUFFER_FORMAT_D16_UNORM:
    case AHARDWAREBUFFER_FORMAT_YCbCr_P010:
      return 2;
    case AHARDWAREBUFFER_FORMAT_R8G8B8_UNORM:
    case AHARDWAREBUFFER_FORMAT_D24_UNORM:
      return 3;
    case AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM:
    case AHARDWAREBUFFER_FORMAT_R8G8B8X8_UNORM:
    case AHARDWAREBUFFER_FORMAT_R10G10B10A2_UNORM:
    case AHARDWAREBUFFER_FORMAT_R16G16_UINT:
    case AHARDWAREBUFFER_FORMAT_D24_UNORM_S8_UINT:
    case AHARDWAREBUFFER_FORMAT_D32_FLOAT:
      return 4;
    case AHARDWAREBUFFER_FORMAT_R16G16B16A16_FLOAT:
    case AHARDWAREBUFFER_FORMAT_R10G10B10A10_UNORM:
    case AHARDWAREBUFFER_FORMAT_D32_FLOAT_S8_UINT:
      return 8;
    default:
      return 0;
  }
}

// Calls visit(offset when stored, offset when packed, bytes) for each row.
template <typename Visit>
void for_each_row(const std::vector<Plane>& planes, const Visit& visit) {
  size_t packed = 0;
  for (const Plane& plane : planes) {
    for (size_t row = 0; row < plane.rows; ++row, packed += plane.row_bytes()) {
      visit(plane.offset + row * plane.stride_bytes(), packed, plane.row_bytes());
    }
  }
}

}  // namespace

Result<ImageLayout> ImageLayout::of(const AHardwareBuffer_Desc& description) {
  const auto& [width, height, layers, format, usage, stride, rfu0, rfu1] = description;
  LINNET_CHECK(width > 0 && height > 0 && layers > 0, "the width, height or layers are 0");
  if (format == AHARDWAREBUFFER_FORMAT_BLOB) {
    LINNET_CHECK(height == 1 && layers == 1, "a BLOB needs height 1 and 1 layer");
    return ImageLayout{{{0, 1, width, width, 1}}};
  }
  const size_t pixel_bytes = pixel_bytes_of(format);
  LINNET_CHECK(pixel_bytes != 0, "format ", format, " is unknown");
  LINNET_CHECK(width <= kLongestSide && height <= kLongestSide && layers <= kLongestSide,
               "the width, height or layers are above the limit of ", kLongestSide);
  const size_t padded = (width + kStrideAlignment - 1) / kStrideAlignment * kStrideAlignment;
  ImageLayout layout{{{0, pixel_bytes, width, padded, size_t{height} * layers}}};
  const bool is_planar = format == AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420;
  if (!is_planar && format != AHARDWAREBUFFER_FORMAT_YCbCr_P010) return layout;

  LINNET_CHECK(width % 2 == 0 && height % 2 == 0 && layers == 1,
               "a YUV image needs an even width and height, and 1 layer");
  // P010 has pairs of Cb and Cr in one plane.
  for (int plane = 0; plane < (is_planar ? 2 : 1); ++plane) {
    layout.planes.push_back({layout.stored_bytes(), is_planar ? pixel_bytes : 2 * pixel_bytes,
                             width / 2, padded / 2, height / 2});
  }
  return layout;
}

size_t ImageLayout::stored_bytes() const {
  return planes.back().offset + planes.back().rows * planes.back().stride_bytes();
}

size_t ImageLayout::packed_bytes() const {
  size_t bytes = 0;
  for (const Plane& plane : planes) bytes += plane.rows * plane.row_bytes();
  return bytes;
}

void ImageLayout::pack(const std::byte* stored, std::byte* packed) const {
  for_each_row(planes, [&](size_t from, size_t to, size_t bytes) {
    std::memcpy(packed + to, stored + from, bytes);
  });
}

void ImageLayout::unpack(const std::byte* packed, std::byte* stored) const {
  for_each_row(planes, [&](size_t to, size_t from, size_t bytes) {
    std::memcpy(stored + to, packed + from, bytes);
  });
}

}  // namespace linnet::nnapi
