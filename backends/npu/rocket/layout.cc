// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/layout.h"

namespace linnet::rocket {
namespace {

template <bool kPacks>
void reorder(const Tensor& form, const std::byte* source, std::byte* destination) {
  const Cube cube = Cube::of(form.shape);
  const auto sign = std::byte(form.type == DType::kUInt8 ? 0x80 : 0);
  const int64_t elements = cube.pixels * cube.channels;
  // From the last surface down and the first pixel up, whole atoms can be copied even where the
  // channels end sooner: what spills into the next pixel is overwritten afterwards.
  for (int64_t first = round_up(cube.channels, kAtomBytes); (first -= kAtomBytes) >= 0;) {
    for (int64_t pixel = 0; pixel < cube.pixels; ++pixel) {
      const int64_t dense = pixel * cube.channels + first;
      const int64_t packed = first * cube.pixels + pixel * kAtomBytes;
      const std::byte* from = source + (kPacks ? dense : packed);
      std::byte* to = destination + (kPacks ? packed : dense);
      if (dense + kAtomBytes <= elements) {
        std::byte atom[kAtomBytes];
        std::memcpy(atom, from, kAtomBytes);
        for (std::byte& value : atom) value ^= sign;
        std::memcpy(to, atom, kAtomBytes);
      } else {
        for (int64_t lane = 0; lane < elements - dense; ++lane) to[lane] = from[lane] ^ sign;
      }
    }
  }
}

}  // namespace

void pack_tensor(const Tensor& form, const std::byte* dense, std::byte* packed) {
  reorder<true>(form, dense, packed);
}

void unpack_tensor(const Tensor& form, const std::byte* packed, std::byte* dense) {
  reorder<false>(form, packed, dense);
}

}  // namespace linnet::rocket
