// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/fold.h"

#include "runtime/base/weight_store.h"
#include "runtime/device/device.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/table.h"

namespace linnet {

Status ConstantFolder::fold(const Node& node) {
  if (has_trait(node, kKeepsBytes)) {
    graph_.tensors[node.outputs[0]].data = graph_.input_of(node, 0).data;
    return {};
  }
  const auto is_large = [&](TensorId id) {
    return graph_.tensors[id].bytes() > kSmallConstantBytes;
  };
  const bool is_shared = weights_ != nullptr && !has_trait(node, kDataDependentShape) &&
                         !has_trait(node, kReadsOnlyShape) &&
                         std::any_of(node.outputs.begin(), node.outputs.end(), is_large);
  return is_shared ? compute_once(node) : compute(node);
}

Status ConstantFolder::compute(const Node& node) {
  values_.resize(graph_.tensors.size());
  std::vector<std::shared_ptr<const void>> copies;
  for (const TensorId id : node.inputs) {
    if (id == kNoTensor || has_trait(node, kReadsOnlyShape)) continue;
    const Tensor& input = graph_.tensors[id];
    const void* data = input.data.get();
    if (input.bytes() > kLargestEagerConstantBytes) {
      LINNET_ASSIGN(copies.emplace_back(), readable(input.data, input.bytes()));
      data = copies.back().get();
    }
    values_[id].data = const_cast<void*>(data);
  }
  for (const TensorId id : node.outputs) {
    Tensor& output = graph_.tensors[id];
    std::shared_ptr<void> data = allocate_constant(output.bytes());
    values_[id] = {data.get(), output.bytes(), output.shape};
    output.data = std::move(data);
  }
  Status status = run_reference_kernel(graph_, node, values_);
  for (const TensorId id : node.outputs) {
    graph_.tensors[id].shape = values_[id].shape;
    if (!status.ok()) graph_.tensors[id].data = nullptr;
  }
  return status;
}

// Folds through the weight store. All plans then see the result at one address, which is also the
// key of its packed forms.
Status ConstantFolder::compute_once(const Node& node) {
  Fingerprint fingerprint;
  add_operation(fingerprint, node);
  std::vector<WeightStore::Bytes> sources;
  for (const TensorId id : node.inputs) {
    fingerprint.add(id == kNoTensor);
    if (id == kNoTensor) continue;
    hash_tensor_type(fingerprint, graph_.tensors[id]);
    hash_constant(fingerprint, graph_.tensors[id].data.get(), graph_.tensors[id].bytes());
    sources.push_back(graph_.tensors[id].data);
  }
  for (const TensorId id : node.outputs) hash_tensor_type(fingerprint, graph_.tensors[id]);
  const Digest digest = fingerprint.digest();
  const auto key_of = [&](size_t output) { return Fingerprint().add(digest, output).digest(); };

  const std::lock_guard lock(weights_->mutex());
  std::vector<WeightStore::Bytes> results;
  for (size_t i = 0; i < node.outputs.size(); ++i) results.push_back(weights_->find(key_of(i)));
  if (std::count(results.begin(), results.end(), nullptr) > 0) LINNET_TRY(compute(node));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    WeightStore::Bytes& data = graph_.tensors[node.outputs[i]].data;
    data = results[i] != nullptr ? results[i] : weights_->insert(key_of(i), data, sources);
  }
  return {};
}

}  // namespace linnet
