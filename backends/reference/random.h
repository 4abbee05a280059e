// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/kernel.h"

// Given the same seeds, these draw the same numbers as Android and TFLite.

namespace linnet::reference {

Status random_multinomial(Call& call);
Status random_normal(Call& call);
Status random_uniform(Call& call);

}  // namespace linnet::reference
