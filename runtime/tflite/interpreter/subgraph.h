// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/abi/graph_context.h"
#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {

class KernelOperation;

// The variables that a subgraph reads before it writes them: the state of its recurrent layers.
std::vector<int> states_of(const SourceSubgraph& subgraph);

// One subgraph of one interpreter, as the TfLiteContext that the program, its operators and its
// delegates see. Most programs look only at inputs and outputs, so the other TfLiteTensors and the
// nodes are filled in ("described") on demand.
class Subgraph final : public GraphContext {
 public:
  Subgraph(ContextGroup& group, const SourceSubgraph& source, int threads, StringPool& strings);

  const SourceSubgraph& source() const { return source_; }
  StringPool& strings() const { return strings_; }

  // By its number in the file.
  Result<TfLiteTensor*> tensor(int id);
  TfLiteTensor& described(int id);
  // Describes all tensors and nodes.
  void describe_all();
  // Makes every constant safe to read directly.
  Status load_constants();

  // Binds the program's own kernel to an operator.
  Status bind(int index, const TfLiteRegistration& kernel);
  bool has_kernels() const { return has_bound_kernels_ || is_delegated(); }
  bool is_delegated() const { return node_count() > source_.operators.size(); }
  // Returns to the graph that the file has.
  void withdraw_claims();
  // Makes each external kernel's `prepare` be called before it next runs.
  void invalidate_kernels();

  // The execution plan as operators for the translator, with external kernels in place of the nodes
  // that they run. `macs` is indexed by operator.
  std::vector<SubgraphEdit::Operator> planned_operators(const std::map<int, int64_t>& macs);
  // The file's operators without any delegation, for shape inference. An operator that nobody
  // implements keeps its declared output shapes.
  std::vector<SubgraphEdit::Operator> undelegated_operators();

  // Who reads and writes a tensor in the last execution plan. External kernels work directly in the
  // TfLiteTensor's memory.
  struct Use {
    bool is_written_by_kernel = false;
    bool is_read_by_kernel = false;
    bool is_read_by_us = false;
  };
  Use use_of(int id) const { return uses_.empty() ? Use{.is_read_by_us = true} : uses_[id]; }
  // Whether a tensor is an input of the subgraph, or an operator's output.
  bool is_computed(int id);

  // Whether control flow may call it, so that its outputs go to our operators.
  bool is_callee = true;

 private:
  Status load_constant(int id);
  SubgraphEdit::Operator as_external(int index);

  const SourceSubgraph& source_;
  StringPool& strings_;
  std::vector<int> variables_;
  std::vector<Use> uses_;
  std::vector<bool> is_computed_;
  std::map<int, std::shared_ptr<KernelOperation>> operations_;  // By node.
  bool has_bound_kernels_ = false;
};

}  // namespace linnet::tflite
