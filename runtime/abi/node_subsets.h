// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// Nodes that can run in one go, and that a delegate has either all claimed or all left.
struct NodeSubset {
  bool is_claimed;
  std::vector<int> positions = {};  // In the plan.
  // Of claimed nodes: the tensors that enter them, and those that others need from them.
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
};

// Groups a plan's nodes as TFLite does, so that delegates get the partitions that they expect: each
// subset takes every node of its kind that can run. Nodes with side effects keep their order.
// All the nodes' tensors are below `tensor_count`, or omitted.
std::vector<NodeSubset> split_into_subsets(std::span<const TfLiteNode* const> plan,
                                           const std::vector<bool>& is_claimed,
                                           std::span<const int> needed_afterwards,
                                           size_t tensor_count);

}  // namespace linnet::tflite
