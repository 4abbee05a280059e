// SPDX-License-Identifier: Apache-2.0

#include "runtime/device/device.h"

#include "runtime/base/buffer.h"

namespace linnet {

Result<const Device*> find_device(std::string_view name) {
  std::string names;
  for (const Device* device : all_devices()) {
    if (device->info().name == name) return device;
    names += cat(names.empty() ? "" : ", ", device->info().name);
  }
  return invalid("there is no device '", name, "'; there are ", names);
}

Result<std::vector<Tensor>> evaluate(const Device& device, const Graph& graph,
                                     std::span<const void* const> inputs,
                                     const Settings& settings) {
  std::vector<Value> values;
  values.reserve(graph.inputs.size() + graph.outputs.size());
  std::vector<const Value*> input_values;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    values.push_back({const_cast<void*>(inputs[i]), 0, graph.tensors[graph.inputs[i]].shape});
    input_values.push_back(&values.back());
  }
  std::vector<Tensor> results;
  std::vector<Value*> output_values;
  for (const TensorId id : graph.outputs) {
    Tensor& result = results.emplace_back(graph.tensors[id]);
    const std::shared_ptr<void> data = allocate_constant(result.bytes());
    result.data = data;
    values.push_back({data.get(), result.bytes(), result.shape});
    output_values.push_back(&values.back());
  }
  LINNET_ASSIGN(const auto executable, device.compile(graph, {.settings = settings}));
  const Buffer workspace(executable->workspace_bytes());
  LINNET_ASSIGN(const auto instance, executable->instantiate());
  LINNET_TRY(instance->run({input_values, output_values, workspace.data()}));
  for (size_t i = 0; i < results.size(); ++i) results[i].shape = output_values[i]->shape;
  return results;
}

}  // namespace linnet
