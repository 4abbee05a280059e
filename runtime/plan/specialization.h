#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/base/mutex.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/stages.h"

namespace linnet {

// How many specialisations of one stage are kept, per compilation and per session.
constexpr size_t kRecentPlans = 4;

// What a stage's inputs were when a plan was made for them.
class Binding {
 public:
  // `values` is indexed by the tensor ids of the whole graph. Null data means an omitted input.
  Binding(const Stage& stage, std::span<const Value> values);

  bool matches(const Stage& stage, std::span<const Value> values) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Input& ours = inputs_[i];
      const Value& theirs = values[stage.inputs[i]];
      if (ours.omitted != (theirs.data == nullptr)) return false;
      if (ours.omitted) continue;
      if (ours.shape != theirs.shape) return false;
      if (ours.key && std::memcmp(ours.key.get(), theirs.data, ours.key_bytes) != 0) return false;
    }
    return true;
  }

  // The stage's graph, resolved for these inputs.
  Result<Graph> apply(const Stage& stage) const;

 private:
  struct Input {
    bool omitted;
    Shape shape;
    std::shared_ptr<const void> key = {};
    size_t key_bytes = 0;
  };
  std::vector<Input> inputs_;
};

struct Specialization {
  Binding binding;
  Plan plan;
};

// A stage's most recent plans. Thread-safe.
class PlanCache {
 public:
  Result<std::shared_ptr<const Specialization>> get(const Stage& stage,
                                                    std::span<const Value> values,
                                                    const CompileOptions& options, bool relaxed);

 private:
  Mutex mutex_;
  std::vector<std::shared_ptr<const Specialization>> recent_;
};

}  // namespace linnet
