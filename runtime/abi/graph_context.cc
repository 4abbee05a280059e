// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/graph_context.h"

#include <numeric>
#include <optional>

#include "runtime/abi/hosting.h"

namespace linnet::tflite {
namespace {

constexpr size_t kSpareTensors = 16;

bool is_known(TfLiteExternalContextType type) {
  return type >= 0 && type < kTfLiteMaxExternalContexts;
}

}  // namespace

Result<std::span<const std::byte>> ContextGroup::metadata(std::string_view name) {
  return invalid("the model has no metadata '", name, "'");
}

Result<ContextGroup::FilePlace> ContextGroup::place_in_file(const void* /*options*/) {
  return invalid("the model does not come from a file");
}

GraphContext::Node::~Node() {
  for (TfLiteIntArray* array : {inputs, outputs, intermediates, temporaries}) std::free(array);
}

TfLiteOperator& GraphContext::Node::as_operator() {
  if (registration.registration_external != nullptr) return *registration.registration_external;
  if (description == nullptr) {
    description = std::make_unique<TfLiteOperator>(
        TfLiteOperator{static_cast<TfLiteBuiltinOperator>(registration.builtin_code),
                       registration.custom_name, registration.version});
  }
  return *description;
}

std::string GraphContext::Node::kernel_name() const {
  return registration.custom_name != nullptr ? printable(registration.custom_name) : "the kernel";
}

GraphContext::GraphContext(ContextGroup& group, int threads) : Context(threads), group_(group) {
  install_delegate_callbacks();
  install_group_callbacks();
}

GraphContext::~GraphContext() {
  for (const std::unique_ptr<Node>& node : nodes_) {
    call_free(node->registration, &context_, node->user_data);
  }
  for (TfLiteTensor& tensor : tensors()) {
    if (tensor.delegate != nullptr) free_buffer_handle(tensor, &context_);
  }
}

// Installs the TfLiteContext callbacks with which a delegate inspects and claims nodes.
void GraphContext::install_delegate_callbacks() {
  context_.GetExecutionPlan = [](TfLiteContext* context, TfLiteIntArray** plan) {
    return run_callback(context, [&] {
      GraphContext& self = of(context);
      auto& shown = self.shown_plans_;
      if (shown.empty() || !std::ranges::equal(values_of(shown.back().get()), self.plan_)) {
        shown.push_back(make_array(self.plan_));
      }
      *plan = shown.back().get();
      return Status();
    });
  };
  context_.GetNodeAndRegistration = [](TfLiteContext* context, int index, TfLiteNode** node,
                                       TfLiteRegistration** registration) {
    return run_callback(context, [&]() -> Status {
      GraphContext& self = of(context);
      LINNET_CHECK(index >= 0 && index < std::ssize(self.nodes_), "there is no node ", index);
      *node = &self.node(index);
      *registration = &self.node(index).registration;
      return {};
    });
  };
  context_.PreviewDelegatePartitioning = [](TfLiteContext* context, const TfLiteIntArray* claimed,
                                            TfLiteDelegateParams** partitions, int* count) {
    return run_callback(context, [&]() -> Status {
      GraphContext& self = of(context);
      LINNET_TRY(self.preview(claimed));
      *partitions = self.preview_.data();
      *count = static_cast<int>(self.preview_.size());
      return {};
    });
  };
  context_.ReplaceNodeSubsetsWithDelegateKernels = [](TfLiteContext* context,
                                                      TfLiteRegistration kernel,
                                                      const TfLiteIntArray* claimed,
                                                      TfLiteDelegate* delegate) {
    return run_callback(context, [&] { return of(context).replace(kernel, claimed, delegate); });
  };
}

// Installs the TfLiteContext callbacks that reach beyond this subgraph.
void GraphContext::install_group_callbacks() {
  context_.GetExternalContext = [](TfLiteContext* context, TfLiteExternalContextType type) {
    return is_known(type) ? of(context).group_.external_contexts[type] : nullptr;
  };
  context_.SetExternalContext = [](TfLiteContext* context, TfLiteExternalContextType type,
                                   TfLiteExternalContext* external) {
    if (is_known(type)) of(context).group_.external_contexts[type] = external;
  };
  // Delegates probe for metadata, so its absence is not reported.
  context_.GetModelMetadata = [](const TfLiteContext* context, const char* name, const char** data,
                                 size_t* bytes) {
    const auto found = without_exceptions([&]() -> Result<std::span<const std::byte>> {
      LINNET_CHECK(name != nullptr && data != nullptr && bytes != nullptr, "an argument is NULL");
      if (name == kHostMark) return std::as_bytes(std::span(kHostMark));
      return of(context).group_.metadata(name);
    });
    if (!found.ok()) return kTfLiteError;
    *data = reinterpret_cast<const char*>(found->data());
    *bytes = found->size();
    return kTfLiteOk;
  };
  context_.AcquireSubgraphContext = [](TfLiteContext* context, int index, TfLiteContext** other) {
    return run_callback(context, [&]() -> Status {
      LINNET_ASSIGN(GraphContext * found, of(context).group_.context_at(index));
      *other = &found->get();
      return {};
    });
  };
  context_.ReleaseSubgraphContext = [](TfLiteContext* context, int index) {
    return run_callback(context, [&] { return of(context).group_.context_at(index).status(); });
  };
}

GraphContext::Node& GraphContext::add_node(std::span<const int> inputs,
                                           std::span<const int> outputs,
                                           std::span<const int> intermediates) {
  auto node = std::make_unique<Node>();
  node->inputs = make_array(inputs).release();
  node->outputs = make_array(outputs).release();
  node->intermediates = make_array(intermediates).release();
  node->temporaries = make_array(std::span<const int>()).release();
  // So that running out of memory leaves no node outside the plan.
  if (plan_.size() == plan_.capacity()) plan_.reserve(2 * plan_.size() + 1);
  nodes_.push_back(std::move(node));
  plan_.push_back(static_cast<int>(nodes_.size() - 1));
  return *nodes_.back();
}

Status GraphContext::failure(const Node* node, const char* step) {
  const bool is_delegates = node == nullptr || node->delegate != nullptr;
  group_.has_failed_delegate |= is_delegates;
  return error(Code::kFailed, is_delegates ? "the delegate" : node->kernel_name(), " failed to ",
               step, take_messages());
}

Status GraphContext::initialize(Node& node, const void* options, size_t length) {
  add_tensors(0, kSpareTensors);
  node.user_data = call_init(node.registration, &context_, options, length);
  if (node.user_data != kernel_init_failed()) return {};
  node.user_data = nullptr;
  return failure(&node, "create its kernel");
}

Status GraphContext::prepare(Node& node) {
  std::optional<InsideDelegate> inside;
  if (node.delegate != nullptr) inside.emplace();
  forget_messages();
  add_tensors(0, kSpareTensors);
  if (call_prepare(node.registration, &context_, &node) != kTfLiteOk) {
    return failure(&node, node.delegate != nullptr ? "prepare a kernel" : "prepare");
  }
  for (const TfLiteIntArray* ids : {node.inputs, node.outputs, node.temporaries}) {
    LINNET_TRY(place_arena_tensors(values_of(ids)));
  }
  return {};
}

Status GraphContext::invoke(Node& node) {
  for (const int id : values_of(node.inputs)) {
    if (id >= 0 && (*this)[id].delegate != node.delegate) LINNET_TRY(ensure_readable((*this)[id]));
  }
  std::optional<InsideDelegate> inside;
  if (node.delegate != nullptr) inside.emplace();
  forget_messages();
  if (call_invoke(node.registration, &context_, &node) == kTfLiteOk) return {};
  return failure(&node, "run");
}

Status GraphContext::offer(TfLiteDelegate& delegate) {
  const InsideDelegate inside;
  forget_messages();
  group_.takes_claims = true;
  group_.has_unfinished_claim = false;
  const Status status = without_exceptions([&] {
    const bool has_succeeded = call_prepare(delegate, &context_) == kTfLiteOk;
    return has_succeeded && !group_.has_unfinished_claim ? Status() : failure(nullptr, "prepare");
  });
  group_.takes_claims = false;
  return status;
}

Result<std::vector<NodeSubset>> GraphContext::subsets_for(const TfLiteIntArray* claimed) {
  std::vector<const TfLiteNode*> planned;
  std::vector<int> positions(nodes_.size(), -1);
  for (const int index : plan_) {
    positions[index] = static_cast<int>(planned.size());
    planned.push_back(&node(index));
    // Delegates may edit the nodes' operand lists, so the ids are checked again.
    for (const TfLiteIntArray* ids : {node(index).inputs, node(index).outputs}) {
      for (const int id : values_of(ids)) {
        LINNET_CHECK(id < std::ssize(tensors()), "node ", index, " names unknown tensor ", id);
      }
    }
  }
  std::vector<bool> is_claimed(plan_.size());
  for (const int index : values_of(claimed)) {
    LINNET_CHECK(index >= 0 && index < std::ssize(nodes_) && positions[index] >= 0,
                 "it claims node ", index, ", which is not in the plan");
    LINNET_CHECK(node(index).delegate == nullptr, "it claims node ", index,
                 ", which is a delegate's kernel");
    is_claimed[positions[index]] = true;
  }
  std::vector<int> needed = retained;
  needed.insert(needed.end(), boundary_.outputs.begin(), boundary_.outputs.end());
  return split_into_subsets(planned, is_claimed, needed, tensors().size());
}

std::unique_ptr<GraphContext::Partition> GraphContext::partition_of(
    const NodeSubset& subset, std::span<const int> plan, TfLiteDelegate* delegate) const {
  std::vector<int> indices;
  for (const int position : subset.positions) indices.push_back(plan[position]);
  auto made = std::make_unique<Partition>();
  made->nodes = make_array(indices);
  made->inputs = make_array(subset.inputs);
  made->outputs = make_array(subset.outputs);
  made->params = {delegate, made->nodes.get(), made->inputs.get(), made->outputs.get()};
  if (const auto* builder = delegate != nullptr ? builder_of(*delegate) : nullptr) {
    made->opaque_params = {delegate, builder->data, made->nodes.get(), made->inputs.get(),
                           made->outputs.get()};
  }
  return made;
}

Status GraphContext::preview(const TfLiteIntArray* claimed) {
  LINNET_ASSIGN(const std::vector<NodeSubset> subsets, subsets_for(claimed));
  preview_.clear();
  previewed_.clear();
  for (const NodeSubset& subset : subsets) {
    if (!subset.is_claimed) continue;
    preview_.push_back(previewed_.emplace_back(partition_of(subset, plan_, nullptr))->params);
  }
  return {};
}

// Implements ReplaceNodeSubsetsWithDelegateKernels: each subset of claimed nodes becomes one new
// node in the plan, which runs the delegate's kernel.
Status GraphContext::replace(const TfLiteRegistration& given, const TfLiteIntArray* claimed,
                             TfLiteDelegate* delegate) {
  TfLiteRegistration kernel = kernel_of(given);
  TfLiteOperator* const op = kernel.registration_external;
  if (op != nullptr && group_.operators[op] == nullptr) group_.operators[op].reset(op);
  kernel.builtin_code = kTfLiteBuiltinDelegate;
  kernel.custom_name = op != nullptr ? op->custom_name : given.custom_name;
  kernel.version = op != nullptr ? op->version : given.version;
  LINNET_CHECK(group_.takes_claims, "it claims nodes outside its Prepare");
  LINNET_CHECK(delegate != nullptr, "it claims nodes for a NULL delegate");
  if (values_of(claimed).empty()) return {};

  LINNET_ASSIGN(const std::vector<NodeSubset> subsets, subsets_for(claimed));
  const size_t first_kernel = nodes_.size();
  const bool was_unfinished = std::exchange(group_.has_unfinished_claim, true);
  const std::vector<int> old_plan = std::exchange(plan_, {});
  for (const NodeSubset& subset : subsets) {
    if (!subset.is_claimed) {
      for (const int position : subset.positions) plan_.push_back(old_plan[position]);
      continue;
    }
    Node& made = add_node(subset.inputs, subset.outputs);
    made.registration = kernel;
    made.delegate = delegate;
    made.partition = partition_of(subset, old_plan, delegate);
    made.builtin_data = builder_of(*delegate) != nullptr
                            ? static_cast<void*>(&made.partition->opaque_params)
                            : &made.partition->params;
    for (const int position : subset.positions) {
      made.might_have_side_effect |= node(old_plan[position]).might_have_side_effect;
    }
    for (const int id : subset.outputs) (*this)[id].delegate = delegate;
  }
  for (size_t index = first_kernel; creates_kernels_ && index < nodes_.size(); ++index) {
    LINNET_TRY(initialize(*nodes_[index], nodes_[index]->builtin_data, 0));
  }
  group_.has_unfinished_claim = was_unfinished;
  return {};
}

void GraphContext::undo_claims() {
  for (; !nodes_.empty() && nodes_.back()->delegate != nullptr; nodes_.pop_back()) {
    const Node& kernel = *nodes_.back();
    call_free(kernel.registration, &context_, kernel.user_data);
    for (const int id : values_of(kernel.outputs)) {
      TfLiteTensor& tensor = (*this)[id];
      free_buffer_handle(tensor, &context_);
      tensor.delegate = nullptr;
      tensor.data_is_stale = false;
    }
  }
  plan_.resize(nodes_.size());
  std::iota(plan_.begin(), plan_.end(), 0);
  shown_plans_.clear();
}

Status GraphContext::set_buffer_handle(TfLiteTensor& tensor, TfLiteBufferHandle handle,
                                       TfLiteDelegate* delegate) {
  LINNET_CHECK(tensor.delegate == nullptr || tensor.delegate == delegate, "tensor '", tensor.name,
               "' belongs to another delegate");
  free_buffer_handle(tensor, &context_);
  tensor.delegate = delegate;
  tensor.buffer_handle = handle;
  return {};
}

}  // namespace linnet::tflite
