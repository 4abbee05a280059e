// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/node_subsets.h"

#include <queue>

#include "runtime/abi/arrays.h"

namespace linnet::tflite {
namespace {

constexpr int kNobody = -1;

std::vector<NodeSubset> group(std::span<const TfLiteNode* const> plan,
                              const std::vector<bool>& is_claimed, size_t tensor_count) {
  std::vector<std::vector<int>> followers(plan.size());
  std::vector<int> waits_for(plan.size());
  std::vector<int> writer(tensor_count, kNobody);
  // The unclaimed and the claimed nodes that are ready, with the earliest on top.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready[2];
  for (int position = 0, last_effect = kNobody; position < std::ssize(plan); ++position) {
    const auto follow = [&](int earlier) {
      if (earlier == kNobody) return;
      followers[earlier].push_back(position);
      ++waits_for[position];
    };
    for (const int id : values_of(plan[position]->inputs)) follow(id >= 0 ? writer[id] : kNobody);
    if (plan[position]->might_have_side_effect) follow(std::exchange(last_effect, position));
    for (const int id : values_of(plan[position]->outputs)) {
      if (id >= 0) writer[id] = position;
    }
    if (waits_for[position] == 0) ready[is_claimed[position]].push(position);
  }
  std::vector<NodeSubset> subsets;
  while (!ready[0].empty() || !ready[1].empty()) {
    const bool kind = ready[0].empty() || (!ready[1].empty() && ready[1].top() < ready[0].top());
    NodeSubset& subset = subsets.emplace_back(NodeSubset{kind});
    while (!ready[kind].empty()) {
      const int position = subset.positions.emplace_back(ready[kind].top());
      ready[kind].pop();
      for (const int next : followers[position]) {
        if (--waits_for[next] == 0) ready[is_claimed[next]].push(next);
      }
    }
  }
  return subsets;
}

void sort_without_repeats(std::vector<int>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace

std::vector<NodeSubset> split_into_subsets(std::span<const TfLiteNode* const> plan,
                                           const std::vector<bool>& is_claimed,
                                           std::span<const int> needed_afterwards,
                                           size_t tensor_count) {
  std::vector<NodeSubset> subsets = group(plan, is_claimed, tensor_count);
  std::vector<NodeSubset*> home(tensor_count);
  for (NodeSubset& subset : subsets) {
    for (const int position : subset.positions) {
      for (const int id : values_of(plan[position]->inputs)) {
        if (id < 0 || home[id] == &subset) continue;
        subset.inputs.push_back(id);
        if (home[id] != nullptr) home[id]->outputs.push_back(id);
      }
      for (const int id : values_of(plan[position]->outputs)) {
        if (id >= 0) home[id] = &subset;
      }
    }
  }
  for (const int id : needed_afterwards) {
    if (home[id] != nullptr) home[id]->outputs.push_back(id);
  }
  for (NodeSubset& subset : subsets) {
    sort_without_repeats(subset.inputs);
    sort_without_repeats(subset.outputs);
  }
  return subsets;
}

}  // namespace linnet::tflite
