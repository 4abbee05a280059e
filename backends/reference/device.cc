// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/device.h"

#include "backends/reference/kernel.h"
#include "runtime/base/immortal.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/table.h"
#include "runtime/plan/arena.h"

namespace linnet::reference {
namespace {

Status run_kernel(const Graph& graph, const Node& node, std::span<Value> values, Scratch& scratch) {
  Call call(graph, node, values, scratch);
  const Status status = find_kernel(node.op)->run(call);
  return status.ok() ? status : status.within(describe(node));
}

class ReferenceInstance final : public Instance {
 public:
  ReferenceInstance(const Graph& graph, const ArenaLayout& layout)
      : graph_(graph), layout_(layout) {
    for (const Tensor& tensor : graph.tensors) {
      values_.push_back({const_cast<void*>(tensor.data.get()), 0, tensor.shape});
    }
  }

  Status run(const RunContext& context) override {
    for (size_t id = 0; id < values_.size(); ++id) {
      const size_t offset = layout_.offsets[id];
      if (offset != ArenaLayout::kElsewhere) values_[id].data = context.workspace + offset;
    }
    for (size_t i = 0; i < context.inputs.size(); ++i)
      values_[graph_.inputs[i]] = *context.inputs[i];
    for (size_t i = 0; i < context.outputs.size(); ++i) {
      values_[graph_.outputs[i]] = *context.outputs[i];
    }
    for (const Node& node : graph_.nodes) {
      if (context.interruption != nullptr) LINNET_TRY(context.interruption->check());
      LINNET_TRY(context.profile == nullptr ? run_node(node) : time_node(node, *context.profile));
    }
    for (size_t i = 0; i < context.outputs.size(); ++i) {
      context.outputs[i]->shape = values_[graph_.outputs[i]].shape;
    }
    return {};
  }

 private:
  Status run_node(const Node& node) {
    scratch_.rewind();
    return run_kernel(graph_, node, values_, scratch_);
  }

  Status time_node(const Node& node, std::vector<LayerTime>& profile) {
    const auto start = std::chrono::steady_clock::now();
    LINNET_TRY(run_node(node));
    const auto end = std::chrono::steady_clock::now();
    profile.push_back({&device(), to_string(node.op), {}, count_macs(graph_, node), start, end});
    if (node.origin >= 0) profile.back().operations = {node.origin};
    return {};
  }

  const Graph& graph_;
  const ArenaLayout& layout_;
  std::vector<Value> values_;
  Scratch scratch_;
};

class ReferenceExecutable final : public Executable {
 public:
  explicit ReferenceExecutable(Graph graph)
      : graph_(std::move(graph)), layout_(plan_arena(intermediate_lifetimes(graph_))) {}

  size_t workspace_bytes() const override { return layout_.size; }
  Result<std::unique_ptr<Instance>> instantiate() const override {
    return std::make_unique<ReferenceInstance>(graph_, layout_);
  }
  std::optional<size_t> footprint() const override {
    return graph_.tensors.size() * (sizeof(Tensor) + sizeof(Value)) +
           graph_.nodes.size() * sizeof(Node);
  }

 private:
  Graph graph_;
  ArenaLayout layout_;
};

class ReferenceDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  Result<double> estimate(const Graph& graph, const Node& node) const override {
    if (find_kernel(node.op) == nullptr) return unsupported("there is no kernel for ", node.op);
    constexpr double kCallNs = 100;
    constexpr double kNsPerByte = 2;
    return kCallNs + static_cast<double>(count_macs(graph, node)) +
           kNsPerByte * static_cast<double>(count_bytes(graph, node));
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& /*context*/) const override {
    return std::make_unique<ReferenceExecutable>(std::move(partition));
  }

 private:
  DeviceInfo info_{.name = "nnapi-reference", .version = LINNET_VERSION};
};

}  // namespace

const Device& device() {
  static const Immortal<ReferenceDevice> instance;
  return instance.get();
}

}  // namespace linnet::reference

linnet::Status linnet::run_reference_kernel(const Graph& graph, const Node& node,
                                            std::span<Value> values) {
  reference::Scratch scratch;
  return reference::run_kernel(graph, node, values, scratch);
}
