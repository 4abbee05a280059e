// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// Drops the layers whose outputs nothing reads. Turns the outputs of those that read only
// constants, such as packed weights, into constants: it finds them in the model's WeightStore or
// the cache directory, or else runs the layers. Lets go of the constants no longer read, and takes
// the others out of their file. Returns the bytes that it has added.
Result<size_t> precompute(Network& network, const Target& target, const CompileContext& context);

}  // namespace linnet::cpu
