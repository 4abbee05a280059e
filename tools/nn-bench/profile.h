// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/replica.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

// Fills in the layers and trace of a trial that has been timed.
Status profile(Replica& replica, Trial& trial);

}  // namespace linnet::bench
