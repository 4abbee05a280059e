// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/kernel.h"

// The element-wise kernels of one input.

namespace linnet::reference {

// Functions that keep the type, such as EXP and RELU.
Status unary(Call& call);

Status cast(Call& call);

// QUANTIZE and DEQUANTIZE.
Status convert(Call& call);

}  // namespace linnet::reference
