// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/base/busy_mark.h"
#include "runtime/tflite/interpreter/entry_point.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "runtime/tflite/interpreter/subgraphs.h"
#include "runtime/tflite/interpreter/telemetry.h"

struct TfLiteInterpreterOptions {
  int threads = -1;
  linnet::tflite::Reporter reporter;
  linnet::tflite::Registry registry;
  std::vector<TfLiteDelegate*> delegates;
  TfLiteTelemetryProfilerStruct* profiler = nullptr;
  bool can_cancel = false;
  bool falls_back = false;
  bool preserves_all_tensors = false;
  linnet::Status failure;  // From a setter that returns void.
};

namespace linnet::tflite {

class WeightsCache;

// What a TfLiteInterpreter is: a model's variables and entry points. The model is translated at
// creation, so that errors show early, and compiled at the first allocation, when the input shapes
// are known. Delegates and requests for intermediate tensors change the graph, which is then
// translated again.
//
// Members that return a TfLiteStatus report their own failure.
class Interpreter {
 public:
  Interpreter(std::shared_ptr<const SourceModel> source, const TfLiteInterpreterOptions& options);
  Status initialize(const TfLiteInterpreterOptions& options);

  const SourceModel& source() const { return subgraphs_.source(); }
  const Reporter& reporter() const { return reporter_; }
  EntryPoint& main() const { return *entry_points_[0]; }
  EntryPoint& entry_point(int subgraph);
  // The main subgraph by its tensors' names, for a model without signatures.
  const Signature& placeholder_signature();

  TfLiteStatus allocate(EntryPoint& entry);
  TfLiteStatus invoke(EntryPoint& entry);
  // May be called from any thread.
  Status cancel();
  // Whether another thread was using it when this process was forked.
  bool is_abandoned() const { return busy_.is_abandoned(); }
  // Resets the state of the recurrent operators in one subgraph.
  void reset_variables(int subgraph);
  Status set_threads(int threads);

  // ---- delegation.cc

  // Applies a delegate. If that fails, the interpreter stays as it was.
  TfLiteStatus modify_graph(TfLiteDelegate* delegate);
  bool allows_buffer_handle_output = false;

  // ---- intermediates.cc

  // A tensor of the main subgraph. Once an intermediate has been asked for, each allocation infers
  // the intermediates' shapes.
  Result<TfLiteTensor*> tensor(int id);
  // A subgraph's context, with all tensors and nodes described and the current shapes.
  Result<TfLiteContext*> context(int subgraph);
  // A tensor with its value from the last run.
  Result<TfLiteTensor*> fetch(int subgraph, int id);
  Status use_callers_memory(EntryPoint& entry, int id, const TfLiteCustomAllocation& memory);
  // The graph without delegates. An operator that nobody implements keeps its declared output
  // shapes.
  Result<Model> undelegated_model(bool shows_intermediates);

  // ---- For nn-bench, which watches a run layer by layer

  // Keeps each partition's graph, and turns off the report and the cache.
  void keep_partition_graphs();
  Status allocate_tensors(EntryPoint& entry);
  // Why LINNET_DELEGATE has been given up, if it has.
  const Status& environment_delegate_failure() const { return environments_failure_; }
  const Program& program() const { return session_->program(); }
  Status run(EntryPoint& entry, const RunOptions& options);

 private:
  // Runs the body of a C function. A failure is reported, and returns the code that `fail_with` has
  // set, or else kTfLiteError.
  template <typename Function>
  TfLiteStatus run_callback(const Function& function) {
    failure_code_ = kTfLiteError;
    subgraphs_.has_failed_delegate = false;
    const TfLiteStatus status = reporter_.run([&]() -> Status {
      const BusyMark::Scope busy(busy_);
      return function();
    });
    return status == kTfLiteOk ? status : failure_code_;
  }
  Status fail_with(TfLiteStatus code, Status failure) {
    if (!failure.ok()) failure_code_ = code;
    return failure;
  }

  Edits edits();
  bool lacks_operators() {
    return !check_none_missing(source(), edits(), OperatorKinds::kAll).ok();
  }
  Status translate_again();
  // Drops what has been translated and compiled. The session stays, for its variables.
  void forget_translation();
  Result<CompileOptions> compile_options() const;
  Status compile(int subgraph, std::span<const Shape> input_shapes);
  // Makes an entry point ready to run. If it already was, its tensors keep their contents.
  Status prepare(EntryPoint& entry);
  Status prepare_ready_entries();
  bool has_state() const;

  // ---- delegation.cc

  bool takes_delegates() const;
  Status add_delegates(std::span<TfLiteDelegate* const> delegates);
  Status take_options(const TfLiteDelegate& delegate);
  Status host(std::span<TfLiteDelegate* const> delegates);
  Status offer(TfLiteDelegate& delegate);
  bool has_fixed_shapes(int subgraph);
  Status refresh_delegates(EntryPoint& entry, std::span<const Shape> input_shapes);
  Status host_from_environment();
  Status withdraw_delegates_from(size_t first);
  bool may_drop_environments_delegate() const;
  Status drop_environments_delegate(const Status& failure);
  Status recover(EntryPoint& entry, const RunOptions& options, const Status& failure);

  // ---- intermediates.cc

  // Gives the tensors between the operators the shapes that follow from the inputs'.
  Status infer_shapes(EntryPoint& entry);
  Status keep(EntryPoint& entry, std::span<const int> ids);
  Status keep_all(EntryPoint& entry);

  Reporter reporter_;
  Settings settings_;
  Resources resources_{std::make_shared<StringPool>()};
  std::shared_ptr<TfLiteDelegate> environments_delegate_;  // It outlives its kernels.
  Subgraphs subgraphs_;
  std::vector<std::unique_ptr<EntryPoint>> entry_points_;  // Per subgraph, made on demand.
  std::shared_ptr<Model> model_;                           // Null while it is out of date.
  std::unique_ptr<Session> session_;
  bool is_compiled_ = false;
  bool wants_report_ = true;
  bool keeps_graphs_ = false;

  std::vector<TfLiteDelegate*> delegates_;  // Those that are hosted, in order.
  // By entry point: the input shapes that the delegates were shown, and each operator's MACs.
  std::map<int, std::vector<Shape>> offered_shapes_;
  std::map<int, std::map<int, int64_t>> macs_;
  bool must_offer_again_ = false;
  bool has_read_environment_ = false;
  Status environments_failure_;
  bool falls_back_;
  std::shared_ptr<WeightsCache> weights_cache_;

  std::unique_ptr<Program> shape_program_;
  std::map<int, std::vector<Shape>> inferred_for_;  // By entry point: its inputs' shapes.
  bool shows_intermediates_ = false;
  bool preserves_all_tensors_;

  std::optional<Signature> placeholder_signature_;
  Telemetry telemetry_;
  TfLiteStatus failure_code_ = kTfLiteError;
  std::atomic<bool> is_cancelled_ = false;
  RunOptions run_options_;
  BusyMark busy_;
};

}  // namespace linnet::tflite
