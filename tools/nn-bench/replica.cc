// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/replica.h"

#include "runtime/plan/failures.h"

namespace linnet::bench {

Result<std::unique_ptr<GraphReplica>> GraphReplica::create(const Workload& workload,
                                                           CompileOptions options) {
  options.keep_graphs = true;
  // Only the timed library may write the report and the cache.
  options.settings.report.clear();
  options.settings.cache_dir.clear();
  LINNET_ASSIGN(auto program, Program::compile(workload.model, std::move(options), workload.entry));
  return std::make_unique<GraphReplica>(workload, std::move(program));
}

GraphReplica::GraphReplica(const Workload& workload, std::shared_ptr<const Program> program)
    : session_(std::move(program)),
      entry_(workload.entry),
      outputs_(workload.graph().outputs.size()) {
  const Graph& graph = workload.graph();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    inputs_.push_back({.data = const_cast<void*>(workload.inputs[i].data.get()),
                       .shape = graph.tensors[graph.inputs[i]].shape});
  }
}

Status GraphReplica::run(const RunOptions& options) {
  std::fill(outputs_.begin(), outputs_.end(), Value{});
  return session_.run(inputs_, outputs_, options, entry_);
}

Result<std::vector<std::string>> GraphReplica::find_failures() {
  const CompileOptions& options = program().options();
  std::vector<std::string> failures;
  for (const Device* device : options.devices) {
    if (options.failed_devices == nullptr || device->info().kind == DeviceKind::kCpu) continue;
    LINNET_TRY(run({}));
    const Status status = options.failed_devices->check(*device);
    if (!status.ok()) failures.push_back(status.within(device->info().name).message());
  }
  return failures;
}

}  // namespace linnet::bench
