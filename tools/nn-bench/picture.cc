#include "tools/nn-bench/picture.h"

#include <stb/stb_image_resize.h>

#include "runtime/graph/elements.h"
#include "tools/nn-bench/bitmap.h"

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

Result<std::vector<uint8_t>> decode(const std::string& path, const Layout& layout) {
  LINNET_ASSIGN(const Bitmap bitmap, read_bitmap(path, layout.channels));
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

}  // namespace

Status load_picture(const Flags& flags, std::span<Tensor> inputs) {
  for (Tensor& input : inputs) {
    const std::optional<Layout> layout = picture_layout(input.shape);
    if (!layout || input.type == DType::kComplex64 || input.type == DType::kString) continue;
    LINNET_ASSIGN(const std::vector<uint8_t> pixels, decode(flags.image, *layout));
    const int64_t area = int64_t{layout->height} * layout->width;
    const std::shared_ptr<void> data = allocate_constant(input.bytes());
    for (int64_t i = 0; i < input.shape.elements(); ++i) {
      const int64_t at = i % std::ssize(pixels);
      const int pixel = pixels[layout->planar ? at % area * layout->channels + at / area : at];
      if (is_8_bit(input.type)) {
        // An 8-bit input's range is that of the pixels that it was calibrated on.
        store_integer(input.type, data.get(), i, pixel + range_of(input.type).min);
      } else if (is_float(input.type) || input.is_quantized()) {
        store_real(input, data.get(), i, (pixel - flags.input_mean) / flags.input_std);
      } else {
        store_integer(input.type, data.get(), i, pixel);
      }
    }
    input.data = data;
    return {};
  }
  return invalid("no input has the shape of a picture with 1 or 3 channels");
}

}  // namespace linnet::bench
