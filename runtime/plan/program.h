// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/specialization.h"

namespace linnet {

// A compiled model. Thread-safe; a Session runs it.
class Program {
 public:
  // Validates the model, plans what the declared shapes of graph `entry` allow, and writes
  // LINNET_REPORT. Fails with kUnsupported if the devices cannot take an operation. Declared shapes
  // that the shape rules refuse are no error yet, since the inputs may be resized: `prepare` or the
  // run reports them.
  static Result<std::shared_ptr<const Program>> compile(std::shared_ptr<const Model> model,
                                                        CompileOptions options, int entry = 0);

  // Predicts which device would run each operation of the main graph, without compiling anything.
  // Placement::orphans lists the operations that no device takes, or whose subgraphs have such an
  // operation.
  static Result<Placement> forecast(std::shared_ptr<const Model> model, CompileOptions options);

  // Plans a graph for these input shapes, and returns its output shapes. Those that depend on data
  // are not static.
  Result<std::vector<Shape>> prepare(std::span<const Shape> input_shapes, int graph = 0) const;

  const Model& model() const { return *model_; }
  const CompileOptions& options() const { return options_; }
  // The placement report, as it was at the end of `compile`.
  const Report& report() const { return report_; }

  // One of the model's graphs, split into stages as an entry point. That is done on first use.
  Result<const StagedGraph*> staged(int graph) const;
  // The plan for these arguments, from the stage's cache or newly compiled. `key` is their PlanKey.
  Result<std::shared_ptr<const Plan>> plan_for(const StageArguments& arguments,
                                               std::string_view key) const;

  // Use `compile`. The model must be valid.
  Program(std::shared_ptr<const Model> model, CompileOptions options);

 private:
  void write_report_if_wanted(const Report& report) const;
  void count_recompilation(const Plan& plan) const;

  std::shared_ptr<const Model> model_;
  CompileOptions options_;
  Report report_;
  bool has_report_ = false;
  mutable std::atomic<int64_t> recompilations_ = 0;
  mutable Mutex staging_mutex_;
  mutable std::vector<std::unique_ptr<const StagedGraph>> staged_;  // Per graph.
};

}  // namespace linnet
