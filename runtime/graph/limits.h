// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

// docs/limits.md states these.

namespace linnet {

constexpr int kMaxRank = 10;
// So that an element's index fits an int, and products of two sizes fit an int64_t.
constexpr int64_t kMaxElements = INT32_MAX;
constexpr int64_t kMaxTensorBytes = UINT32_MAX;
constexpr int kMaxSubgraphDepth = 64;
// Of a model, over all its graphs.
constexpr int64_t kMaxOperations = 250'000;
constexpr int64_t kMaxTensors = 2'000'000;

}  // namespace linnet
