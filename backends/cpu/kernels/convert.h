// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

// Type conversions. None touches memory beyond its elements.
struct ConvertKernels {
  // to[i] = from[i] ^ mask
  void (*flip_bytes)(const uint8_t* from, uint8_t* to, size_t count, uint8_t mask);
  // to[i] = (from[i] ^ mask) - offset
  void (*widen_bytes)(const uint8_t* from, int16_t* to, size_t count, uint8_t mask, int offset);
  void (*widen_halves)(const uint16_t* from, float* to, size_t count);
  // The sum of from[i] ^ mask, modulo 2^32.
  uint32_t (*sum_bytes)(const uint8_t* from, size_t count, uint8_t mask);
  // to[i] = table[from[i]]
  void (*lookup)(const uint8_t* from, uint8_t* to, size_t count, const uint8_t* table);
  // Unpacks `count` signed fields of 4 or 2 bits to a byte each, in stored form.
  void (*unpack_fields)(const uint8_t* packed, size_t bits, size_t count, uint8_t* stored);
};

}  // namespace linnet::cpu
