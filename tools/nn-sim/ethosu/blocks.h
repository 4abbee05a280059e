// SPDX-License-Identifier: Apache-2.0

// Checks of the block size, the SHRAM layout and BLOCKDEP. Breaking a rule gives wrong results on a
// board, and no error. The rules are those that Arm's compiler, Vela, obeys.
#pragma once

#include "tools/nn-sim/ethosu/operation.h"

namespace linnet::sim::u65 {

// The block has a legal shape, and its buffers fit where the SHRAM layout puts them.
Status check_block_configuration(const BlockOperation& operation);

// No block that BLOCKDEP lets start early reads what `previous` has yet to write.
Status check_block_dependency(const BlockOperation& previous, const BlockOperation& operation);

}  // namespace linnet::sim::u65
