// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/bitmap.h"

#include <endian.h>
#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <turbojpeg.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <memory>

#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

int size_of(std::string_view text) {
  return static_cast<int>(std::min<size_t>(text.size(), INT_MAX));
}

// Unlike stb, TurboJPEG scales samples by the file's maximum, and reads those of two bytes rightly.
Result<Bitmap> decode_netpbm(const std::string& path, int channels) {
  Bitmap bitmap{.channels = channels};
  int format = TJPF_UNKNOWN;  // It becomes the file's own: grey or RGB.
  const std::unique_ptr<unsigned char, void (*)(unsigned char*)> samples(
      tjLoadImage(path.c_str(), &bitmap.width, 1, &bitmap.height, &format, 0), tjFree);
  LINNET_CHECK(samples != nullptr, tjGetErrorStr2(nullptr));
  const int stored = tjPixelSize[format];
  for (int64_t i = 0; i < int64_t{bitmap.width} * bitmap.height; ++i) {
    const unsigned char* pixel = samples.get() + i * stored;
    if (stored == channels) {
      bitmap.pixels.insert(bitmap.pixels.end(), pixel, pixel + stored);
    } else if (stored == 1) {
      bitmap.pixels.insert(bitmap.pixels.end(), channels, *pixel);
    } else {  // The luma of BT.601, in 256ths.
      bitmap.pixels.push_back((77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2]) >> 8);
    }
  }
  return bitmap;
}

Result<Bitmap> decode_with_stb(std::string_view file, int channels) {
  Bitmap bitmap{.channels = channels};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(bytes_of(file), size_of(file), &bitmap.width, &bitmap.height, nullptr,
                            channels),
      stbi_image_free);
  LINNET_CHECK(pixels != nullptr, stbi_failure_reason());
  bitmap.pixels.assign(pixels.get(),
                       pixels.get() + static_cast<size_t>(bitmap.width) * bitmap.height * channels);
  return bitmap;
}

// libexif finds the block in a JPEG file by itself, but knows nothing of PNG's chunks.
std::string exif_of_png(std::string_view file) {
  using namespace std::literals;
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kFrameBytes = 12;  // A chunk's length and type, and behind its data a checksum.
  for (size_t at = kSignatureBytes; at + kFrameBytes <= file.size();) {
    uint32_t length = 0;
    std::memcpy(&length, &file[at], sizeof length);
    length = be32toh(length);
    if (file.substr(at + 4, 4) == "eXIf") return "Exif\0\0"s.append(file.substr(at + 8, length));
    at += kFrameBytes + length;
  }
  return {};
}

// EXIF's number, from 1 for a picture that is stored upright to 8.
int orientation_in(std::string_view exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(bytes_of(exif), size_of(exif)), exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Bitmap upright(Bitmap stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposes = orientation >= 5;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Bitmap shown = stored;
  if (transposes) std::swap(shown.width, shown.height);
  for (int64_t y = 0; y < stored.height; ++y) {
    for (int64_t x = 0; x < stored.width; ++x) {
      int64_t row = flips_rows ? stored.height - 1 - y : y;
      int64_t column = flips_columns ? stored.width - 1 - x : x;
      if (transposes) std::swap(row, column);
      std::copy_n(&stored.pixels[(y * stored.width + x) * stored.channels], stored.channels,
                  &shown.pixels[(row * shown.width + column) * stored.channels]);
    }
  }
  return shown;
}

}  // namespace

Result<Bitmap> read_bitmap(const std::string& path, int channels) {
  LINNET_ASSIGN(const std::string file, read_file(path));
  Result<Bitmap> stored =
      file.starts_with('P') ? decode_netpbm(path, channels) : decode_with_stb(file, channels);
  LINNET_CHECK(stored.ok(), "'", path, "' is no PNG, JPEG, BMP, GIF, PGM or PPM picture that can ",
               "be read: ", stored.status().message());
  const int orientation = orientation_in(file.starts_with("\x89PNG") ? exif_of_png(file) : file);
  return upright(std::move(*stored), orientation);
}

}  // namespace linnet::bench
