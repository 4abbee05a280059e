// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// The elements of a sparse tensor of `shape` in row-major order, with zero bytes for absent ones.
Result<std::shared_ptr<const void>> densify(const Sparsity& sparsity, const Shape& shape,
                                            std::span<const std::byte> stored,
                                            size_t element_bytes);

}  // namespace linnet::tflite
