// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/exec/session.h"
#include "tools/nn-bench/workload.h"

namespace linnet::bench {

// A second instance of the model, on the copy of the runtime that is linked into nn-bench. It runs
// the same code as the timed library, but can be inspected layer by layer, which the C APIs do not
// allow.
class Replica {
 public:
  virtual ~Replica() = default;
  virtual Status run(const RunOptions& options) = 0;
  // Runs the model, and gives a message for each accelerator that failed and fell back to the CPU.
  virtual Result<std::vector<std::string>> find_failures() = 0;
  virtual const Program& program() const = 0;
};

// A replica that runs the imported graph. Each layer belongs to a device, on which --verify can
// rerun it alone.
class GraphReplica final : public Replica {
 public:
  static Result<std::unique_ptr<GraphReplica>> create(const Workload& workload,
                                                      CompileOptions options);
  GraphReplica(const Workload& workload, std::shared_ptr<const Program> program);

  Status run(const RunOptions& options) override;
  Result<std::vector<std::string>> find_failures() override;
  const Program& program() const override { return session_.program(); }
  // Of the last run.
  std::span<const Value> outputs() const { return outputs_; }

 private:
  Session session_;
  int entry_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

// A replica that shows the file's own graph to LINNET_DELEGATE, as the C library does.
Result<std::unique_ptr<Replica>> make_hosting_replica(const Workload& workload);

}  // namespace linnet::bench
