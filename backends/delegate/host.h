#pragma once

#include <deque>

#include "backends/delegate/operators.h"
#include "runtime/abi/arrays.h"
#include "runtime/abi/context.h"
#include "runtime/device/device.h"

namespace linnet::delegate {

// Plays TFLite's interpreter for one graph and one delegate. It has no kernels of its own, so the
// delegate must claim every operator. A failure of the delegate's own has Code::kFailed.
class Host final : private tflite::Context {
 public:
  Host(TfLiteGraph graph, int threads, bool relaxed);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() override;

  // Call one of these, once. `ask` only hears the delegate's claims, and creates no kernel.
  Status ask(TfLiteDelegate& delegate);
  Status prepare(TfLiteDelegate& delegate);

  Status run(const RunContext& context);
  std::string kernel_name() const;

 private:
  struct Entry {
    tflite::OwnedNode node;
    TfLiteRegistration registration{};
    bool is_initialized = false;
  };
  // Claimed nodes that follow one another in the plan.
  struct Subset {
    tflite::Malloced<TfLiteIntArray> nodes, inputs, outputs;
    TfLiteDelegateParams params;
  };

  static Host& of(TfLiteContext* context) { return static_cast<Host&>(Context::of(context)); }
  void report(const char* format, va_list args) override;
  Status failure(const char* step);

  void offer_delegate_calls();
  Entry& add_node(std::span<const int> inputs, std::span<const int> outputs);
  Subset& add_subset(std::span<const int> nodes);
  Result<std::vector<Subset*>> add_subsets(const TfLiteIntArray* claimed);
  Status replace(const TfLiteRegistration& registration, const TfLiteIntArray* claimed,
                 TfLiteDelegate* delegate);
  Status fetch(int id, const Value& output);

  TfLiteGraph graph_;
  // The graph's operators, then the delegate's kernels. Delegates keep pointers into these lists.
  std::deque<Entry> entries_;
  std::deque<Subset> subsets_;
  std::vector<TfLiteDelegateParams> preview_;
  std::vector<int> plan_;
  tflite::Malloced<TfLiteIntArray> shown_plan_;
  bool creates_kernels_ = false;
  char message_[512] = "";  // The delegate's latest.
};

}  // namespace linnet::delegate
