// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/picture.h"

#include <stb/stb_image_resize.h>
#include <turbojpeg.h>

#include "runtime/graph/elements.h"
#include "tools/nn-bench/bitmap.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

struct Layout {
  int height;
  int width;
  int channels;
  bool planar;
};

std::optional<Layout> picture_layout(const Shape& shape) {
  if (shape.rank() != 4 || shape.elements() == 0) return std::nullopt;
  if (shape[3] == 1 || shape[3] == 3) return Layout{shape[1], shape[2], shape[3], false};
  if (shape[1] == 1 || shape[1] == 3) return Layout{shape[2], shape[3], shape[1], true};
  return std::nullopt;
}

Result<std::vector<uint8_t>> stretch(const Bitmap& bitmap, const Layout& layout) {
  std::vector<uint8_t> resized(static_cast<size_t>(layout.height) * layout.width * layout.channels);
  // The default filter would blur a picture that has the right size already.
  if (stbir_resize_uint8_generic(bitmap.pixels.data(), bitmap.width, bitmap.height, 0,
                                 resized.data(), layout.width, layout.height, 0, layout.channels,
                                 STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                 STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    return Status::out_of_memory();
  }
  return resized;
}

bool fits(const Normalization& given, int channels) {
  const auto has_count = [&](size_t count) {
    return count == 1 || count == static_cast<size_t>(channels);
  };
  return has_count(given.mean.size()) && has_count(given.deviation.size()) &&
         std::ranges::all_of(given.deviation, [](float each) { return each > 0; });
}

std::string to_text(std::span<const float> values) {
  std::vector<std::string> parts;
  for (const float value : values) parts.push_back(format("%g", value));
  return values.size() == 1 ? parts[0] : cat("[", join(parts, ", "), "]");
}

// Returns the normalization, and its description for the report. `stated` is the one in the model's
// metadata, or null.
std::pair<Normalization, std::string> choose_normalization(const Flags& flags,
                                                           const Normalization* stated) {
  Normalization chosen = stated != nullptr ? *stated : Normalization{{127.5}, {127.5}};
  if (flags.input_mean) chosen.mean.assign(1, static_cast<float>(*flags.input_mean));
  if (flags.input_std) chosen.deviation.assign(1, static_cast<float>(*flags.input_std));
  const char* origin =
      stated != nullptr ? "from the model's metadata" : "a guess: see --input_mean and --input_std";
  return {chosen, cat("(pixel - ", to_text(chosen.mean), ") / ", to_text(chosen.deviation), ", ",
                      flags.input_mean || flags.input_std ? "from the flags" : origin)};
}

// Stores the pixels in the input's type and layout. Returns a description of their scaling.
std::string fill(Tensor& input, std::span<const uint8_t> pixels, const Layout& layout,
                 const Flags& flags, const Normalization* stated) {
  // An 8-bit input's range is that of the pixels that it was calibrated on.
  const bool is_normalized =
      !is_8_bit(input.type) && (is_float(input.type) || input.is_quantized());
  const int64_t offset = is_8_bit(input.type) ? range_of(input.type).min : 0;
  const auto [normalization, description] = choose_normalization(flags, stated);
  const int64_t area = int64_t{layout.height} * layout.width;
  const std::shared_ptr<void> data = allocate_constant(input.bytes());
  for (int64_t i = 0; i < input.shape.elements(); ++i) {
    const int64_t at = i % std::ssize(pixels);
    const auto position =
        static_cast<size_t>(layout.planar ? at % area * layout.channels + at / area : at);
    if (is_normalized) {
      const double mean = normalization.mean[position % normalization.mean.size()];
      store_real(input, data.get(), i,
                 (pixels[position] - mean) /
                     normalization.deviation[position % normalization.deviation.size()]);
    } else {
      store_integer(input.type, data.get(), i, pixels[position] + offset);
    }
  }
  input.data = data;
  return is_normalized ? description : cat("integers from ", offset, " to ", offset + UINT8_MAX);
}

}  // namespace

Result<Picture> load_picture(const Flags& flags, const ModelMetadata& metadata,
                             std::span<Tensor> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    Tensor& input = inputs[index];
    const std::optional<Layout> layout = picture_layout(input.shape);
    if (!layout || input.type == DType::kComplex64 || input.type == DType::kString) continue;
    LINNET_ASSIGN(const Bitmap bitmap, read_bitmap(flags.image, layout->channels));
    LINNET_ASSIGN(const std::vector<uint8_t> pixels, stretch(bitmap, *layout));
    const auto stated = metadata.normalizations.find(index);
    const bool is_stated =
        stated != metadata.normalizations.end() && fits(stated->second, layout->channels);
    return Picture{bitmap.width, bitmap.height, layout->width, layout->height,
                   fill(input, pixels, *layout, flags, is_stated ? &stated->second : nullptr)};
  }
  return invalid("no input has the shape of a picture with 1 or 3 channels");
}

Result<std::string> thumbnail_of(const std::string& path) {
  constexpr int kMostPixels = 640, kQuality = 85;
  LINNET_ASSIGN(const Bitmap bitmap, read_bitmap(path, 3));
  const double scale = std::min(1.0, 1.0 * kMostPixels / std::max(bitmap.width, bitmap.height));
  const auto scaled = [&](int size) { return std::max(1, static_cast<int>(size * scale)); };
  const Layout layout{scaled(bitmap.height), scaled(bitmap.width), 3, false};
  LINNET_ASSIGN(const std::vector<uint8_t> pixels, stretch(bitmap, layout));
  const std::unique_ptr<void, int (*)(tjhandle)> encoder(tjInitCompress(), tjDestroy);
  unsigned long size = tjBufSize(layout.width, layout.height, TJSAMP_420);
  std::string file(size, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(file.data());
  LINNET_CHECK(tjCompress2(encoder.get(), pixels.data(), layout.width, 0, layout.height, TJPF_RGB,
                           &bytes, &size, TJSAMP_420, kQuality, TJFLAG_NOREALLOC) == 0,
               tjGetErrorStr2(encoder.get()));
  return file.substr(0, size);
}

}  // namespace linnet::bench
