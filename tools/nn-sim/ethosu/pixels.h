// SPDX-License-Identifier: Apache-2.0

// The NPU's input and output stages, which move one pixel's channels at a time.
#pragma once

#include "tools/nn-sim/ethosu/execute.h"

namespace linnet::sim::u65 {

inline std::span<uint8_t> bytes_of(const Regions& regions, const ByteRange& range) {
  return regions[range.region].subspan(range.bytes.begin, range.bytes.size());
}

inline uint32_t load_bits(const uint8_t* from, int bytes) {
  uint32_t bits = 0;
  for (int byte = 0; byte < bytes; ++byte) bits |= uint32_t{from[byte]} << (8 * byte);
  return bits;
}

// A whole input with its zero point subtracted, after upscaling and padding with zeros.
template <typename Element>
class InputImage {
 public:
  InputImage(const Regions& regions, const FeatureMap& map)
      : InputImage(regions, map, map.extent, {}, {}, Upscale::kNone) {}
  InputImage(const Regions& regions, const BlockOperation& operation)
      : InputImage(regions, operation.ifm, operation.ofm.extent, operation.rows, operation.columns,
                   operation.upscale) {}

  const Element* pixel(int64_t row, int64_t column) const { return &values_[index(row, column)]; }

 private:
  InputImage(const Regions& regions, const FeatureMap& map, const Extent& output,
             const Window& rows, const Window& columns, Upscale upscale)
      : extent_{rows.padded_size(output.height), columns.padded_size(output.width),
                map.extent.depth},
        values_(extent_.elements()) {
    const int halving = upscale == Upscale::kNone ? 0 : 1;
    const int step = upscale == Upscale::kZeros ? 2 : 1;
    for (int row = 0; row < rows.input_size(output.height); row += step) {
      for (int column = 0; column < columns.input_size(output.width); column += step) {
        load_pixel(map, &regions[map.region][map.address(row >> halving, column >> halving)],
                   &values_[index(row + rows.pad_before, column + columns.pad_before)]);
      }
    }
  }

  size_t index(int64_t row, int64_t column) const {
    return (row * extent_.width + column) * extent_.depth;
  }

  static void load_pixel(const FeatureMap& map, const uint8_t* pixel, Element* values) {
    const ElementType type = map.type;
    const int32_t zero_point = map.zero_point;
    const int sign = type.is_signed ? 0x80 : 0;
    for (int first = 0; first < map.extent.depth; first += kBrickChannels) {
      const uint8_t* brick = pixel + first / kBrickChannels * map.brick_stride;
      const int count = std::min(kBrickChannels, map.extent.depth - first);
      for (int64_t lane = 0; lane < count; ++lane) {
        const int32_t value =
            type.bytes == 1 ? (brick[lane] ^ sign) - sign
                            : type.from_bits(load_bits(brick + lane * type.bytes, type.bytes));
        values[first + lane] = static_cast<Element>(value - zero_point);
      }
    }
  }

  Extent extent_;
  std::vector<Element> values_;
};

// Adds the zero point to scaled results, clamps them, looks them up and stores them.
class OutputStage {
 public:
  OutputStage(const Regions& regions, const BlockOperation& operation, bool corrupt)
      : map_(operation.ofm),
        activation_(operation.activation),
        memory_(regions[map_.region]),
        table_(activation_.table ? bytes_of(regions, *activation_.table).data() : nullptr),
        zero_point_(activation_.range.bytes == 4 ? 0 : map_.zero_point),
        error_(corrupt ? kInjectedError : 0),
        bits_(map_.written_depth(), kUnusedChannel) {}

  // `result` gives a channel's scaled value.
  template <typename Function>
  void store(int row, int column, Function result) {
    const int depth = map_.extent.depth;
    const int64_t lowest = activation_.lowest, highest = activation_.highest;
    for (int channel = 0; channel < depth; ++channel) {
      bits_[channel] = std::clamp<int64_t>(result(channel) + zero_point_, lowest, highest);
    }
    if (table_ != nullptr) {
      for (int channel = 0; channel < depth; ++channel) bits_[channel] = look_up(bits_[channel]);
    }
    store_pixel(&memory_[map_.address(row, column)]);
  }

 private:
  static constexpr int kInjectedError = 37;
  static constexpr int kUnusedChannel = 0x5b5b5b5b;

  int64_t look_up(int64_t value) const {
    const int64_t index = value - activation_.range.lowest();
    const int bytes = map_.type.bytes;
    if (activation_.range.bytes == 1) return load_bits(table_ + index * bytes, bytes);
    constexpr int kSegment = 128;
    const uint32_t entry = load_bits(table_ + index / kSegment * 4, 4);
    const auto base = static_cast<int16_t>(entry), slope = static_cast<int16_t>(entry >> 16);
    return base + ((slope * (index % kSegment) + kSegment / 2) >> 7);
  }

  void store_pixel(uint8_t* pixel) const {
    const int64_t bytes = map_.type.bytes, depth = std::ssize(bits_), error = error_;
    for (int64_t first = 0; first < depth; first += kBrickChannels) {
      uint8_t* brick = pixel + first / kBrickChannels * map_.brick_stride;
      const int64_t* values = &bits_[first];
      const int64_t count = std::min<int64_t>(kBrickChannels, depth - first);
      for (int64_t byte = 0; byte < bytes; ++byte) {
        for (int64_t lane = 0; lane < count; ++lane) {
          brick[lane * bytes + byte] = static_cast<uint8_t>((values[lane] + error) >> (8 * byte));
        }
      }
    }
  }

  const FeatureMap& map_;
  const Activation& activation_;
  std::span<uint8_t> memory_;
  const uint8_t* table_;
  int32_t zero_point_;
  int error_;
  std::vector<int64_t> bits_;
};

}  // namespace linnet::sim::u65
