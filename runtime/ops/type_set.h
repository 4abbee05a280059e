// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <string>

#include "runtime/graph/tensor.h"

namespace linnet {

// A set of element types, one bit for each DType.
using TypeSet = uint32_t;

constexpr TypeSet type_bit(DType type) { return TypeSet{1} << static_cast<int>(type); }

namespace types {
constexpr TypeSet kFloats =
    type_bit(DType::kFloat32) | type_bit(DType::kFloat16) | type_bit(DType::kFloat64);
constexpr TypeSet kBytes = type_bit(DType::kInt8) | type_bit(DType::kUInt8);
constexpr TypeSet kQuantized = kBytes | type_bit(DType::kInt16) | type_bit(DType::kUInt16);
constexpr TypeSet kIndices = type_bit(DType::kInt32) | type_bit(DType::kInt64);
constexpr TypeSet kIntegers = kQuantized | kIndices | type_bit(DType::kUInt32);
constexpr TypeSet kBool = type_bit(DType::kBool);
constexpr TypeSet kComplex = type_bit(DType::kComplex64);
constexpr TypeSet kNumbers = kFloats | kIntegers;
// These are moved, cast and selected; front ends convert them for any arithmetic.
constexpr TypeSet kStorageOnly =
    type_bit(DType::kBFloat16) | type_bit(DType::kUInt64) | type_bit(DType::kString);
constexpr TypeSet kAny = kNumbers | kBool | kComplex | kStorageOnly;
constexpr TypeSet kPacked = type_bit(DType::kInt4) | type_bit(DType::kInt2);
// The types that convolutions, pools and similar layers take.
constexpr TypeSet kLayerFloats = type_bit(DType::kFloat32) | type_bit(DType::kFloat16);
constexpr TypeSet kLayerValues = kLayerFloats | kBytes | type_bit(DType::kInt16);
}  // namespace types

}  // namespace linnet
