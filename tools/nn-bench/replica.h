#pragma once

#include "runtime/exec/session.h"
#include "tools/nn-bench/workload.h"

namespace linnet::bench {

// The workload on the runtime that is linked into nn-bench. That is the libraries' own code, but
// can be watched layer by layer, which their C APIs do not offer.
class Replica {
 public:
  static Result<std::unique_ptr<Replica>> create(const Workload& workload, CompileOptions options);
  Replica(const Workload& workload, std::shared_ptr<const Program> program);

  Status run(const RunOptions& options);
  // Runs it, and gives a line for each accelerator whose work has gone to the CPU by failing.
  Result<std::vector<std::string>> find_failures();
  const Program& program() const { return session_.program(); }
  // Of the last run.
  std::span<const Value> outputs() const { return outputs_; }

 private:
  Session session_;
  int entry_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
};

}  // namespace linnet::bench
