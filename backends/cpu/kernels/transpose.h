// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

// A Transposer (see copy.h) for uint8_t, uint16_t or uint32_t.
template <typename T>
void transpose_matrix(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                      ptrdiff_t to_stride, int rows, int columns);

}  // namespace linnet::cpu::LINNET_ISA
