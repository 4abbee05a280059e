// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/plan/call_tree.h"

namespace linnet::bench {

// NNAPI has no variables, so each that the entry reads becomes one more input and one more output.
// Returns their initial values.
Result<std::vector<Tensor>> expose_variables(CallTree& entry, const Model& model);

}  // namespace linnet::bench
