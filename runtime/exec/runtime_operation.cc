#include "runtime/exec/runtime_operation.h"

#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

Result<bool> truth_of(const Value& condition) {
  LINNET_CHECK(condition.shape.elements() == 1, "the condition has shape ", condition.shape,
               ", not one element");
  return *static_cast<const uint8_t*>(condition.data) != 0;
}

}  // namespace

RuntimeOperation::RuntimeOperation(const Program& program, const Graph& graph, const Node& node)
    : program_(program),
      graph_(graph),
      node_(node),
      results_(node.outputs.size()),
      dynamic_outputs_(node.outputs.size()) {
  for (Value& result : results_) result_addresses_.push_back(&result);
}

Frame& RuntimeOperation::frame(size_t callee) {
  if (frames_[callee] == nullptr) {
    frames_[callee] = std::make_unique<Frame>(program_, callees_of(node_)[callee]);
  }
  return *frames_[callee];
}

void RuntimeOperation::gather(std::span<const Value* const> inputs) {
  arguments_.clear();
  for (const Value* input : inputs) arguments_.push_back(input != nullptr ? *input : Value());
}

Status RuntimeOperation::call(size_t callee, std::span<const Value* const> inputs,
                              const RunState& state) {
  gather(inputs);
  return frame(callee).run(arguments_, results_, state);
}

Status RuntimeOperation::loop(const RunContext& context, const RunState& state) {
  const RunOptions& options = state.options;
  const Graph& body = program_.model().graphs[node_.get<Subgraphs>().second];
  body_results_.resize(body.outputs.size());
  for (std::vector<OwnedValue>& values : carried_) values.resize(body.outputs.size());
  gather(context.inputs);
  const Seconds limit = options.loop_timeout ? Seconds(*options.loop_timeout)
                                             : Seconds(program_.options().settings.loop_timeout);
  const Clock::time_point start = Clock::now();
  for (size_t turn = 0;; turn ^= 1) {
    Value condition;
    LINNET_TRY(frame(0).run(arguments_, {&condition, 1}, state));
    LINNET_ASSIGN(const bool goes_on, truth_of(condition));
    if (!goes_on) break;
    if (Clock::now() - start > limit) {
      return error(Code::kLoopTimeout, "the loop ran longer than ", limit.count() * 1e3, " ms",
                   options.loop_timeout ? "" : " (LINNET_LOOP_TIMEOUT)");
    }
    std::vector<OwnedValue>& next = carried_[turn];
    for (size_t i = 0; i < next.size(); ++i) body_results_[i] = next[i].value();
    LINNET_TRY(frame(1).run(arguments_, body_results_, state));
    for (size_t i = 0; i < next.size(); ++i) {
      next[i].assign(body_results_[i], body.tensors[body.outputs[i]].type);
      arguments_[i] = next[i].value();
    }
  }
  std::copy_n(arguments_.begin(), results_.size(), results_.begin());
  return {};
}

Status RuntimeOperation::run_external(const RunContext& context) {
  ExternalOperation& external = *program_.model().externals[node_.get<Reference>().index];
  const Clock::time_point start = Clock::now();
  LINNET_TRY(external.run(context.inputs, result_addresses_));
  if (context.profile != nullptr) {
    context.profile->push_back({nullptr, external.name(), {node_.origin}, 0, start, Clock::now()});
  }
  return {};
}

Status RuntimeOperation::compute(const RunContext& context, const RunState& state) {
  switch (node_.op) {
    case Op::kIf: {
      LINNET_ASSIGN(const bool holds, truth_of(*context.inputs[0]));
      return call(holds ? 0 : 1, context.inputs.subspan(1), state);
    }
    case Op::kWhile:
      return loop(context, state);
    case Op::kCall:
      return call(0, context.inputs, state);
    case Op::kCallOnce:
      if (state.variables.was_called(node_.get<Subgraphs>().first)) return {};
      LINNET_TRY(call(0, {}, state));
      state.variables.set_called(node_.get<Subgraphs>().first);
      return {};
    case Op::kAssignVariable:
      state.variables.assign(node_.get<Reference>().index, *context.inputs[0]);
      return {};
    case Op::kReadVariable: {
      LINNET_ASSIGN(results_[0], state.variables.read(node_.get<Reference>().index));
      return {};
    }
    default:
      return run_external(context);
  }
}

Status RuntimeOperation::run(const RunContext& context, const RunState& state) {
  for (size_t i = 0; i < results_.size(); ++i) {
    const bool is_static = graph_.output_of(node_, i).shape.is_static();
    results_[i] = is_static ? *context.outputs[i] : dynamic_outputs_[i].value();
  }
  if (const Status status = compute(context, state); !status.ok()) {
    return status.within(describe(node_));
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    const Tensor& declared = graph_.output_of(node_, i);
    const Value& result = results_[i];
    LINNET_CHECK(
        result.shape.is_static() && (result.data != nullptr || result.shape.elements() == 0),
        describe(node_), ": output ", i, " has no value");
    LINNET_CHECK(declared.shape.is_compatible_with(result.shape), describe(node_), ": output ", i,
                 " has shape ", result.shape, ", but is declared as ", declared.shape);
    if (!declared.shape.is_static()) {
      dynamic_outputs_[i].buffer.reserve(0);
      dynamic_outputs_[i].assign(result, declared.type);
      *context.outputs[i] = dynamic_outputs_[i].value();
    } else if (declared.shape.elements() != 0) {
      deliver(result, declared.type, *context.outputs[i]);
    }
  }
  return {};
}

}  // namespace linnet
