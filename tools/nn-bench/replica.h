#pragma once

#include "runtime/exec/session.h"
#include "tools/nn-bench/workload.h"

namespace linnet::bench {

// The workload on the runtime that is linked into nn-bench. That is the libraries' own code, but
// can be watched layer by layer, which their C APIs do not offer.
class Replica {
 public:
  virtual ~Replica() = default;
  virtual Status run(const RunOptions& options) = 0;
  // Runs it, and gives a line for each accelerator whose work has gone to the CPU by failing.
  virtual Result<std::vector<std::string>> find_failures() = 0;
  virtual const Program& program() const = 0;
};

// One in which each layer goes to a device, which --verify can then ask again.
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

// One that shows the file's own graph to LINNET_DELEGATE, as the C library does.
Result<std::unique_ptr<Replica>> make_hosting_replica(const Workload& workload);

}  // namespace linnet::bench
