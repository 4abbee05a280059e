#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/abi/hosting.h"
#include "runtime/base/busy_mark.h"
#include "runtime/exec/session.h"
#include "runtime/tflite/c_api/entry_point.h"
#include "runtime/tflite/c_api/registry.h"
#include "runtime/tflite/c_api/reporter.h"

struct TfLiteInterpreterOptions {
  int threads = -1;
  linnet::tflite::Reporter reporter;
  linnet::tflite::Registry registry;
  std::vector<TfLiteDelegate*> delegates;
  bool can_cancel = false;
  linnet::Status failure;  // Of a setter that cannot return it.
};

namespace linnet::tflite {

class CustomNode;

// A model's variables and entry points. It is translated at once, so that a missing operator is
// known early, and compiled at the first allocation, when the shapes that matter are known.
class Interpreter {
 public:
  Interpreter(std::shared_ptr<const SourceModel> source, const TfLiteInterpreterOptions& options);
  Status initialize(const TfLiteInterpreterOptions& options);

  const SourceModel& source() const { return *source_; }
  const Reporter& reporter() const { return reporter_; }
  EntryPoint& main() const { return *entry_points_[0]; }
  EntryPoint& entry_point(int subgraph);

  // Adds a delegate, and tries it at once. One that fails leaves everything as it was.
  Status modify_graph(TfLiteDelegate* delegate, bool& is_delegates_fault);

  Status allocate(EntryPoint& entry);
  // Reports its own failure.
  TfLiteStatus invoke(EntryPoint& entry);
  // From any thread.
  Status cancel();
  // Whether another thread was using it when this process was forked.
  bool is_abandoned() const { return busy_.is_abandoned(); }
  // Of recurrent operators, in one subgraph.
  void reset_variables(int subgraph);

 private:
  // Takes over the options of one of our own delegates, and hosts any other.
  Status add_delegate(TfLiteDelegate* delegate);
  void report_failures_of_delegates();
  Result<CompileOptions> compile_options() const;
  Status compile(int subgraph, std::span<const Shape> input_shapes);

  std::shared_ptr<const SourceModel> source_;
  Reporter reporter_;
  Settings settings_;
  std::shared_ptr<StringPool> strings_ = std::make_shared<StringPool>();
  std::shared_ptr<Model> model_;
  // With their subgraphs. The model owns them.
  std::vector<std::pair<int, CustomNode*>> custom_nodes_;
  std::vector<std::unique_ptr<HostedDelegate>> hosted_;  // They outlive the session.
  std::unique_ptr<Session> session_;
  std::vector<std::unique_ptr<EntryPoint>> entry_points_;  // Per subgraph, made on demand.
  std::atomic<bool> is_cancelled_ = false;
  RunOptions run_options_;
  BusyMark busy_;
};

}  // namespace linnet::tflite
