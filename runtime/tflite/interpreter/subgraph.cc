// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/subgraph.h"

#include "runtime/abi/hosting.h"
#include "runtime/tflite/interpreter/describe.h"
#include "runtime/tflite/interpreter/kernel_operation.h"

namespace linnet::tflite {
namespace {

// Spare capacity, so that the program's tensor pointers stay valid when delegates and operators add
// tensors.
constexpr size_t kSpareTensors = 256;

bool might_have_side_effect(const SourceSubgraph& subgraph, const SourceOperator& op) {
  const auto is_state = [&](int id) {
    return id >= 0 &&
           (subgraph.tensors[id].type == kTfLiteResource || subgraph.tensors[id].is_variable);
  };
  return op.code == kTfLiteBuiltinIf || op.code == kTfLiteBuiltinWhile ||
         op.code == kTfLiteBuiltinCallOnce || std::ranges::any_of(op.inputs, is_state) ||
         std::ranges::any_of(op.outputs, is_state);
}

}  // namespace

std::vector<int> states_of(const SourceSubgraph& subgraph) {
  std::vector<int> states;
  if (std::ranges::none_of(subgraph.tensors, &SourceTensor::is_variable)) return states;
  std::vector<bool> is_seen(subgraph.tensors.size());
  for (const SourceOperator& op : subgraph.operators) {
    for (const int id : op.inputs) {
      if (id == kOmittedTensor || is_seen[id]) continue;
      is_seen[id] = true;
      const SourceTensor& tensor = subgraph.tensors[id];
      const bool has_bytes = byte_size(tensor.type, tensor.shape) != 0;
      if (tensor.is_variable && !tensor.is_constant() && has_bytes) states.push_back(id);
    }
    for (const int id : op.outputs) is_seen[id] = true;
  }
  return states;
}

Subgraph::Subgraph(ContextGroup& group, const SourceSubgraph& source, int threads,
                   StringPool& strings)
    : GraphContext(group, threads), source_(source), strings_(strings) {
  add_tensors(source.tensors.size(), kSpareTensors);
  for (int id = 0; id < std::ssize(source.tensors); ++id) {
    if (source.tensors[id].is_variable) variables_.push_back(id);
  }
  boundary_ = {source.name.empty() ? "" : source.name.data(), source.inputs, source.outputs,
               variables_};
}

TfLiteTensor& Subgraph::described(int id) {
  TfLiteTensor& tensor = (*this)[id];
  if (tensor.dims == nullptr && id < std::ssize(source_.tensors)) {
    describe(tensor, source_.tensors[id]);
  }
  return tensor;
}

Result<TfLiteTensor*> Subgraph::tensor(int id) {
  LINNET_CHECK(id >= 0 && id < std::ssize(tensors()), "there is no tensor ", id, "; the model has ",
               tensors().size());
  return &described(id);
}

void Subgraph::describe_all() {
  for (int id = 0; id < std::ssize(source_.tensors); ++id) described(id);
  while (node_count() < source_.operators.size()) {
    const SourceOperator& op = source_.operators[node_count()];
    Node& added = add_node(op.inputs, op.outputs, op.intermediates);
    added.might_have_side_effect = might_have_side_effect(source_, op);
    added.registration = {.builtin_code = op.code, .version = op.version};
    if (op.code == kTfLiteBuiltinCustom) {
      added.registration.custom_name = op.custom_name.empty() ? "" : op.custom_name.data();
      added.custom_initial_data = op.custom_options.data();
      added.custom_initial_data_size = static_cast<int>(op.custom_options.size());
    } else {
      added.builtin_data = const_cast<void*>(op.params);
    }
  }
}

Status Subgraph::load_constant(int id) {
  if (id == kOmittedTensor) return {};
  LINNET_ASSIGN((*this)[id].data.data, data_of((*this)[id]));
  return {};
}

Status Subgraph::load_constants() {
  for (int id = 0; id < std::ssize(source_.tensors); ++id) LINNET_TRY(load_constant(id));
  return {};
}

Status Subgraph::bind(int index, const TfLiteRegistration& kernel) {
  if (!std::exchange(has_bound_kernels_, true)) describe_all();
  const SourceOperator& op = source_.operators[index];
  for (const int id : op.inputs) LINNET_TRY(load_constant(id));
  Node& bound = node(index);
  const TfLiteRegistration declared = std::exchange(bound.registration, kernel);
  bound.registration.builtin_code = op.code;
  bound.registration.version = op.version;
  bound.registration.custom_name = declared.custom_name;
  const void* options = op.code == kTfLiteBuiltinCustom ? bound.custom_initial_data : op.params;
  return initialize(bound, options, static_cast<size_t>(bound.custom_initial_data_size));
}

void Subgraph::withdraw_claims() {
  operations_.erase(operations_.lower_bound(static_cast<int>(source_.operators.size())),
                    operations_.end());
  undo_claims();
  skips_delegation = false;
  uses_.clear();
  // Restore the inputs: delegates rewire layers to their float16 weights, bypassing the DEQUANTIZE.
  for (int index = 0; index < static_cast<int>(node_count()); ++index) {
    TfLiteIntArray*& inputs = node(index).inputs;
    std::free(std::exchange(inputs, make_array(source_.operators[index].inputs).release()));
  }
}

void Subgraph::invalidate_kernels() {
  for (const auto& [index, operation] : operations_) operation->invalidate();
}

bool Subgraph::is_computed(int id) {
  if (is_computed_.empty()) {
    is_computed_.resize(source_.tensors.size());
    for (const int input : source_.inputs) is_computed_[input] = true;
    for (const SourceOperator& op : source_.operators) {
      for (const int output : op.outputs) is_computed_[output] = true;
    }
  }
  return id >= 0 && id < std::ssize(is_computed_) && is_computed_[id];
}

SubgraphEdit::Operator Subgraph::as_external(int index) {
  std::shared_ptr<KernelOperation>& operation = operations_[index];
  const Node& kernel = node(index);
  const std::span<const int> numbers = kernel.partition != nullptr
                                           ? values_of(kernel.partition->nodes.get())
                                           : std::span<const int>(&index, 1);
  SubgraphEdit::Operator op{source_.operators[numbers[0]], numbers[0]};
  if (operation == nullptr) operation = std::make_shared<KernelOperation>(*this, node(index));
  op.inputs = operation->inputs();
  op.outputs = operation->outputs();
  op.external = operation;
  if (kernel.delegate == nullptr) return op;
  op.code = kTfLiteBuiltinDelegate;
  operation->device = &applied_delegates();
  operation->operations.assign(numbers.begin(), numbers.end());
  // Options that we could not read never reached the delegate either, so the refusal stands.
  for (const int number : numbers) {
    if (op.refusal.ok()) op.refusal = source_.operators[number].refusal;
  }
  return op;
}

std::vector<SubgraphEdit::Operator> Subgraph::planned_operators(
    const std::map<int, int64_t>& macs) {
  std::vector<SubgraphEdit::Operator> operators;
  if (!has_kernels()) return operators;
  uses_.assign(source_.tensors.size(), {});
  for (const int index : plan()) {
    const bool is_kernel = node(index).delegate != nullptr || has_kernel(node(index).registration);
    const SubgraphEdit::Operator& op = operators.emplace_back(
        is_kernel ? as_external(index) : SubgraphEdit::Operator{source_.operators[index], index});
    for (const int id : op.inputs) {
      if (id >= 0) (is_kernel ? uses_[id].is_read_by_kernel : uses_[id].is_read_by_us) = true;
    }
    if (!is_kernel) continue;
    for (const int id : op.outputs) uses_[id].is_written_by_kernel = true;
    KernelOperation& operation = *operations_[index];
    operation.macs = 0;
    for (const int number : operation.operations) {
      if (const auto found = macs.find(number); found != macs.end())
        operation.macs += found->second;
    }
  }
  for (const int id : source_.outputs) uses_[id].is_read_by_us |= is_callee;
  return operators;
}

std::vector<SubgraphEdit::Operator> Subgraph::undelegated_operators() {
  describe_all();
  std::vector<SubgraphEdit::Operator> operators;
  for (int index = 0; index < std::ssize(source_.operators); ++index) {
    const SourceOperator& op = source_.operators[index];
    const bool is_ours = !has_kernel(node(index).registration) && is_supported(op);
    operators.push_back(is_ours ? SubgraphEdit::Operator{op, index} : as_external(index));
  }
  return operators;
}

}  // namespace linnet::tflite
