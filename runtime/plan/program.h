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
  // LINNET_REPORT. Fails with kUnsupported if the devices cannot take an operation. Shapes that do
  // not fit are no error yet, since others may come: `prepare` or the run reports them.
  static Result<std::shared_ptr<const Program>> compile(std::shared_ptr<const Model> model,
                                                        CompileOptions options, int entry = 0);

  // Where the main graph would run. Its orphans are the operations that none of the devices takes,
  // or whose subgraphs they cannot take. Compiles nothing.
  static Result<Placement> forecast(std::shared_ptr<const Model> model, CompileOptions options);

  // Plans a graph for these input shapes, and returns its output shapes. Those that depend on data
  // are not static.
  Result<std::vector<Shape>> prepare(std::span<const Shape> input_shapes, int graph = 0) const;

  const Model& model() const { return *model_; }
  const CompileOptions& options() const { return options_; }
  // As of compilation.
  const Report& report() const { return report_; }

  // One of the model's graphs as an entry point. It is staged when it is first asked for.
  Result<const StagedGraph*> staged(int graph) const;
  // From the stage's cache, or else made now. `key` is that of the arguments.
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
