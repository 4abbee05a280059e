// SPDX-License-Identifier: Apache-2.0

// The part of the Interpreter that exposes intermediate tensors, which are otherwise fused away.
// Their shapes come from a second translation that is never compiled. To get a tensor's value, it
// is made an extra output of the graph.
#include "runtime/ops/table.h"
#include "runtime/plan/survey.h"
#include "runtime/tflite/import/tensors.h"
#include "runtime/tflite/interpreter/interpreter.h"

namespace linnet::tflite {
namespace {

// After this many requests for single tensors, all are kept at once, to avoid recompiling for each.
constexpr size_t kMostSingleRequests = 8;

bool can_be_output(const SourceTensor& tensor) {
  return tensor.type != kTfLiteResource && tensor.type != kTfLiteVariant;
}

// The operators' outputs, except dequantized or densified weights, which keep their declared
// shapes.
std::vector<int> results_of(const SourceSubgraph& subgraph) {
  std::vector<int> results;
  std::vector<bool> is_weights(subgraph.tensors.size());
  for (const SourceOperator& op : subgraph.operators) {
    const bool unpacks =
        (op.code == kTfLiteBuiltinDequantize || op.code == kTfLiteBuiltinDensify) &&
        std::ranges::all_of(op.inputs, [&](int id) {
          return id >= 0 && (is_weights[id] || subgraph.tensors[id].is_constant());
        });
    for (const int id : op.outputs) {
      is_weights[id] = unpacks;
      if (!unpacks && can_be_output(subgraph.tensors[id])) results.push_back(id);
    }
  }
  return results;
}

Status check_can_keep(EntryPoint& entry, int id) {
  LINNET_CHECK(entry.subgraph().is_computed(id) && can_be_output(entry.source().tensors[id]),
               "tensor ", id, " has no value that could be shown");
  return {};
}

}  // namespace

Result<Model> Interpreter::undelegated_model(bool shows_intermediates) {
  Edits all;
  for (int index = 0; index < subgraphs_.size(); ++index) {
    const SourceSubgraph& graph = source().subgraphs[index];
    if (is_for_validation(graph)) continue;
    SubgraphEdit& edit = all[index];
    const Subgraph* shown = subgraphs_.find(index);
    if ((shown != nullptr && shown->has_kernels()) ||
        !std::ranges::all_of(graph.operators, is_supported)) {
      edit.operators = subgraphs_[index].undelegated_operators();
    }
    if (!shows_intermediates || !subgraphs_.is_entry(index)) continue;
    edit.more_inputs = states_of(graph);
    edit.more_outputs = results_of(graph);
  }
  // Separate resources, so that this translation's variables and tables do not count as the model's
  // state.
  Resources resources{resources_.strings};
  return translate(source(), all, resources);
}

Status Interpreter::infer_shapes(EntryPoint& entry) {
  LINNET_ASSIGN(std::vector<Shape> input_shapes, entry.input_shapes());
  const auto known = inferred_for_.find(entry.index());
  if (known != inferred_for_.end() && known->second == input_shapes) return {};
  inferred_for_.erase(entry.index());
  if (shape_program_ == nullptr) {
    LINNET_ASSIGN(Model model, undelegated_model(true));
    LINNET_TRY(validate(model));
    shape_program_ = std::make_unique<Program>(std::make_shared<Model>(std::move(model)),
                                               CompileOptions{settings_, {&reference_device()}});
  }
  LINNET_ASSIGN(Outline outline, survey_outline(*shape_program_, entry.index(), input_shapes));
  macs_[entry.index()] = std::move(outline.macs);
  Subgraph& subgraph = entry.subgraph();
  auto shape = outline.output_shapes.begin() + std::ssize(entry.source().outputs);
  for (const int id : results_of(entry.source())) {
    TfLiteTensor& tensor = subgraph.described(id);
    const bool is_static = shape->is_static();
    if (is_static && !has_shape(tensor, *shape)) LINNET_TRY(subgraph.reshape(id, *shape));
    ++shape;
    // Switch the tensor between arena and dynamic to match. A tensor that an external kernel made
    // dynamic has no static shape here either.
    const TfLiteAllocationType kind = tensor.allocation_type;
    if (tensor.type == kTfLiteString || kind != (is_static ? kTfLiteDynamic : kTfLiteArenaRw))
      continue;
    if (owns_data(tensor)) release_data(tensor);
    tensor.allocation_type = is_static ? kTfLiteArenaRw : kTfLiteDynamic;
  }
  inferred_for_[entry.index()] = std::move(input_shapes);
  return {};
}

Result<TfLiteTensor*> Interpreter::tensor(int id) {
  LINNET_ASSIGN(TfLiteTensor* const found, main().subgraph().tensor(id));
  if (shows_intermediates_ || !main().is_hidden(id)) return found;
  const BusyMark::Scope busy(busy_);
  shows_intermediates_ = true;
  if (main().is_ready()) (void)infer_shapes(main());
  return main().subgraph().tensor(id);
}

Result<TfLiteContext*> Interpreter::context(int subgraph) {
  const BusyMark::Scope busy(busy_);
  LINNET_CHECK(subgraph >= 0 && subgraph < subgraphs_.size(), "there is no subgraph ", subgraph);
  subgraphs_[subgraph].describe_all();
  EntryPoint* entry = entry_points_[subgraph].get();
  if (entry != nullptr && entry->is_ready()) (void)infer_shapes(*entry);
  return &subgraphs_[subgraph].get();
}

// Makes intermediate tensors extra outputs of the graph.
Status Interpreter::keep(EntryPoint& entry, std::span<const int> ids) {
  std::vector<int> hidden;
  std::ranges::copy_if(ids, std::back_inserter(hidden),
                       [&](int id) { return entry.is_hidden(id); });
  if (hidden.empty()) return {};
  // A trial translation finds tensors whose declared type is not what their operator produces.
  Edits trial = edits();
  std::vector<int>& outputs = trial[entry.index()].more_outputs;
  const size_t first = entry.source().outputs.size() + outputs.size();
  outputs.insert(outputs.end(), hidden.begin(), hidden.end());
  const Result<Model> model = translate(source(), trial, resources_);
  for (size_t i = 0; i < hidden.size(); ++i) {
    const Result<DType> declared = graph_type(entry.source().tensors[hidden[i]].type);
    const Graph* graph = model.ok() ? &model->graphs[entry.index()] : nullptr;
    const bool is_stale =
        graph != nullptr &&
        (!declared.ok() || graph->tensors[graph->outputs[first + i]].type != *declared);
    if (!is_stale && entry.is_hidden(hidden[i])) entry.keep(hidden[i]);
    LINNET_CHECK(!is_stale || ids.size() > 1, "tensor ", hidden[i],
                 " has another type than the file declares");
  }
  forget_translation();
  must_offer_again_ = !delegates_.empty();
  return {};
}

Status Interpreter::keep_all(EntryPoint& entry) {
  entry.save_inputs(false);
  return keep(entry, results_of(entry.source()));
}

Status Interpreter::use_callers_memory(EntryPoint& entry, int id,
                                       const TfLiteCustomAllocation& memory) {
  const BusyMark::Scope busy(busy_);
  LINNET_TRY(entry.subgraph().tensor(id).status());
  if (entry.is_hidden(id)) {
    LINNET_TRY(check_can_keep(entry, id));
    LINNET_TRY(keep(entry, {&id, 1}));
  }
  return entry.use_callers_memory(id, memory);
}

Result<TfLiteTensor*> Interpreter::fetch(int subgraph, int id) {
  const BusyMark::Scope busy(busy_);
  LINNET_CHECK(subgraph >= 0 && subgraph < subgraphs_.size(), "there is no subgraph ", subgraph);
  LINNET_ASSIGN(TfLiteTensor * tensor, subgraphs_[subgraph].tensor(id));
  if (tensor->allocation_type == kTfLiteMmapRo) return tensor;
  LINNET_CHECK(subgraphs_.is_entry(subgraph), "subgraph ", subgraph,
               " runs inside control flow, which keeps no values");
  EntryPoint& entry = entry_point(subgraph);
  if (entry.is_hidden(id)) {
    LINNET_TRY(check_can_keep(entry, id));
    LINNET_CHECK(entry.is_ready(), "tensor ", id, " has no value before the tensors are allocated");
    const bool can_replay = !has_state() && !subgraphs_.has_kernels() && !entry.updates_inputs();
    LINNET_CHECK(can_replay || !entry.has_run(), "tensor ", id,
                 " was not kept, and this model cannot be run again: preserve all tensors");
    if (entry.kept().size() >= kMostSingleRequests) LINNET_TRY(keep_all(entry));
    LINNET_TRY(keep(entry, {&id, 1}));
    LINNET_TRY(prepare(entry));
    if (entry.has_run()) LINNET_TRY(entry.replay(*session_));
    tensor = &entry.subgraph()[id];
  }
  LINNET_TRY(entry.subgraph().ensure_readable(*tensor));
  return tensor;
}

}  // namespace linnet::tflite
