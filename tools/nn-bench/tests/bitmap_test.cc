// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/bitmap.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

namespace linnet::bench {
namespace {

using namespace std::literals;
using Pixels = std::vector<uint8_t>;

Result<Bitmap> read(const std::string& contents, int channels) {
  const std::string path = testing::TempDir() + cat("linnet-bitmap-", getpid());
  std::ofstream(path) << contents;
  Result<Bitmap> bitmap = read_bitmap(path, channels);
  std::remove(path.c_str());
  return bitmap;
}

TEST(Bitmap, NetpbmSamplesAreSharesOfTheFilesMaximum) {
  for (const std::string& file : {
           "P6 1 1 255\n\xff\x33\x00"s,
           "P6\n# a comment\n1 1\n65535\n\xff\xff\x33\x80\x00\x40"s,
           "P6 1 1 1000\n\x03\xe8\x00\xc8\x00\x00"s,
           "P6 1 1 15\n\x0f\x03\x00"s,
           "P3 1 1 5\n5 1 0\n"s,
       }) {
    EXPECT_EQ(read(file, 3)->pixels, (Pixels{255, 51, 0})) << file;
    EXPECT_EQ(read(file, 1)->pixels, Pixels{106}) << file;  // 0.299 * 255 + 0.587 * 51
  }
  EXPECT_EQ(read("P5 2 1 65535\n\x33\x80\xff\x00"s, 1)->pixels, (Pixels{51, 254}));
  EXPECT_EQ(read("P5 1 1 65535\n\x33\x80"s, 3)->pixels, (Pixels{51, 51, 51}));
  EXPECT_FALSE(read("P6 2 2 255\nabc", 3).ok());
}

// Two rows of three greys, numbered from 1.
constexpr uint8_t kStored[] = {40, 80, 120, 160, 200, 240};

void append(void* text, void* bytes, int count) {
  static_cast<std::string*>(text)->append(static_cast<const char*>(bytes), count);
}

// 26 bytes of TIFF with one entry.
std::string exif(char orientation, bool is_big_endian) {
  return is_big_endian
             ? "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + "\0\0\0\0\0\0"s
             : "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + orientation + "\0\0\0\0\0\0\0"s;
}

// Editors may put other blocks, such as XMP, in front.
std::string jpeg_with(const std::string& block) {
  std::string file;
  stbi_write_jpg_to_func(append, &file, 3, 2, 1, kStored, 100);
  return file.insert(2, "\xff\xe1\0\x0ahttp://n\xff\xe1\0\x22"s + "Exif\0\0"s + block);
}

std::string png_with(const std::string& block) {
  std::string file;
  stbi_write_png_to_func(append, &file, 3, 2, 1, kStored, 0);
  constexpr size_t kEndOfHeader = 33;
  return file.insert(kEndOfHeader, "\0\0\0\x1a"s + "eXIf" + block + "CRC!");
}

TEST(Bitmap, ExifOrientationIsApplied) {
  // By the EXIF standard's table of the sides on which row 0 and column 0 are shown.
  const std::string shown[] = {"123456", "123456", "321654", "654321", "456123",
                               "142536", "415263", "635241", "362514", "123456"};
  for (char orientation = 0; orientation <= 9; ++orientation) {
    for (const bool is_big_endian : {false, true}) {
      const std::string block = exif(orientation, is_big_endian);
      for (const std::string& file : {jpeg_with(block), png_with(block)}) {
        const Result<Bitmap> bitmap = read(file, 3);
        ASSERT_TRUE(bitmap.ok()) << bitmap.status().message();
        std::string numbers;
        for (size_t i = 1; i < bitmap->pixels.size(); i += 3) {
          numbers += cat((bitmap->pixels[i] + 20) / 40);
        }
        EXPECT_EQ(numbers, shown[int{orientation}]) << int{orientation} << file.substr(1, 3);
        EXPECT_EQ(bitmap->width, orientation >= 5 && orientation <= 8 ? 2 : 3);
      }
    }
  }
}

}  // namespace
}  // namespace linnet::bench
