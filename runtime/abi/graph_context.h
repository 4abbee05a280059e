// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/abi/arrays.h"
#include "runtime/abi/callbacks.h"
#include "runtime/abi/context.h"
#include "runtime/abi/node_subsets.h"

namespace linnet::tflite {

class GraphContext;

// What the contexts of one interpreter share. It must outlive them.
class ContextGroup {
 public:
  struct FilePlace {
    int descriptor;
    int64_t offset;
  };

  virtual ~ContextGroup() = default;
  virtual Result<GraphContext*> context_at(int subgraph) = 0;
  virtual Result<std::span<const std::byte>> metadata(std::string_view name);
  // Where an operator's options lie in the model's file.
  virtual Result<FilePlace> place_in_file(const void* options);

  TfLiteExternalContext* external_contexts[kTfLiteMaxExternalContexts] = {};
  // The kernels that opaque delegates have handed over.
  std::map<TfLiteOperator*, std::unique_ptr<TfLiteOperator>> operators;
  // True only within a delegate's Prepare.
  bool takes_claims = false;
  // A claim, which is a call of ReplaceNodeSubsetsWithDelegateKernels, has failed halfway. The
  // delegate may have ignored the error.
  bool has_unfinished_claim = false;
  // Set whenever a delegate's own code fails.
  bool has_failed_delegate = false;
};

// A complete TfLiteContext: it shows a graph to delegates, and runs their kernels and third-party
// operators. If one of them fails, the error has Code::kFailed and quotes what it has reported.
class GraphContext : public Context {
 public:
  // The nodes that one delegate kernel replaces, with their inputs and outputs.
  struct Partition {
    Malloced<TfLiteIntArray> nodes, inputs, outputs;
    TfLiteDelegateParams params = {};
    TfLiteOpaqueDelegateParams opaque_params = {};
  };
  struct Node : TfLiteNode {
    Node() : TfLiteNode{} {}
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node();

    // As opaque delegates see the registration.
    TfLiteOperator& as_operator();
    std::string kernel_name() const;

    TfLiteRegistration registration{};
    std::unique_ptr<TfLiteOperator> description;
    std::unique_ptr<Partition> partition;
  };
  // The graph's name, inputs, outputs and variable tensors. The lists must outlive the context.
  struct Boundary {
    const char* name = "";
    std::span<const int> inputs, outputs, variables;
  };

  GraphContext(ContextGroup& group, int threads);
  ~GraphContext() override;

  static GraphContext& of(const TfLiteContext* context) {
    return static_cast<GraphContext&>(Context::of(context));
  }
  ContextGroup& group() const { return group_; }
  const Boundary& boundary() const { return boundary_; }

  Node& node(int index) { return *nodes_[index]; }
  size_t node_count() const { return nodes_.size(); }
  // TFLite's execution plan: node indices, in the order in which they run.
  const std::vector<int>& plan() const { return plan_; }

  // These call a node's kernel. `prepare` then gives memory to its operands and temporaries.
  Status initialize(Node& node, const void* options, size_t length);
  Status prepare(Node& node);
  Status invoke(Node& node);

  // Calls the delegate's Prepare, in which it claims nodes.
  Status offer(TfLiteDelegate& delegate);
  // Frees all delegates' kernels, and restores the original execution plan.
  void undo_claims();

  // Ties a tensor to a buffer on a delegate's device.
  Status set_buffer_handle(TfLiteTensor& tensor, TfLiteBufferHandle handle,
                           TfLiteDelegate* delegate);

  // A delegate may set it, to keep later ones and itself from being shown this graph.
  bool skips_delegation = false;
  // Tensors besides the graph's outputs that must not vanish inside a delegate's kernel.
  std::vector<int> retained;

 protected:
  // Appends it to the plan too.
  Node& add_node(std::span<const int> inputs, std::span<const int> outputs,
                 std::span<const int> intermediates = {});

  Boundary boundary_;
  // If false, a delegate's claims are recorded but its kernels are not created.
  bool creates_kernels_ = true;

 private:
  void install_delegate_callbacks();
  void install_group_callbacks();
  Result<std::vector<NodeSubset>> subsets_for(const TfLiteIntArray* claimed);
  std::unique_ptr<Partition> partition_of(const NodeSubset& subset, std::span<const int> plan,
                                          TfLiteDelegate* delegate) const;
  Status preview(const TfLiteIntArray* claimed);
  Status replace(const TfLiteRegistration& given, const TfLiteIntArray* claimed,
                 TfLiteDelegate* delegate);
  Status failure(const Node* node, const char* step);

  ContextGroup& group_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<int> plan_;
  // Every array that GetExecutionPlan has returned, since delegates keep pointers to earlier ones.
  std::vector<Malloced<TfLiteIntArray>> shown_plans_;
  std::vector<std::unique_ptr<Partition>> previewed_;
  std::vector<TfLiteDelegateParams> preview_;
};

}  // namespace linnet::tflite
