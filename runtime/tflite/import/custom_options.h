// SPDX-License-Identifier: Apache-2.0

// Reads the options of custom operators, which are FlexBuffers.
#pragma once

#include <flatbuffers/flexbuffers.h>

#include <optional>
#include <span>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::tflite {

// A verified copy of a FlexBuffer. Its root is null if the bytes are damaged.
class FlexBuffer {
 public:
  explicit FlexBuffer(std::span<const uint8_t> bytes);
  FlexBuffer(const FlexBuffer&) = delete;
  FlexBuffer& operator=(const FlexBuffer&) = delete;

  flexbuffers::Reference root() const { return root_; }

 private:
  std::vector<uint8_t> bytes_;
  flexbuffers::Reference root_;
};

// A FlexBuffer map of numbers. `status` reports the first key that was missing and had no fallback.
class NumberMap {
 public:
  explicit NumberMap(std::span<const uint8_t> bytes) : buffer_(bytes) {}

  double number(const char* key, std::optional<double> fallback = {});
  float real(const char* key) { return static_cast<float>(number(key)); }
  int32_t integer(const char* key, std::optional<double> fallback = {});

  Status status() const { return missing_ ? invalid("its options lack ", missing_) : Status(); }

 private:
  FlexBuffer buffer_;
  const char* missing_ = nullptr;
};

// An attribute of a Flex operator that is an integer, a bool or a type. 0 if it is not there.
uint64_t flex_attribute(std::span<const uint8_t> options, std::string_view name);

}  // namespace linnet::tflite
