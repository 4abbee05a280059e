// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/host_model.h"

#include <algorithm>
#include <list>
#include <set>
#include <unordered_map>

#include "runtime/abi/arrays.h"
#include "runtime/tflite/delegate/subgraphs.h"
#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {
namespace {

std::shared_ptr<const Sparsity> view_of(const TfLiteSparsity& host) {
  auto sparsity = std::make_shared<Sparsity>();
  sparsity->traversal_order = values_of(host.traversal_order);
  sparsity->block_map = values_of(host.block_map);
  for (int i = 0; i < host.dim_metadata_size; ++i) {
    const TfLiteDimensionMetadata& dimension = host.dim_metadata[i];
    SparseLevel& level = sparsity->levels.emplace_back();
    if (dimension.format == kTfLiteDimDense) {
      level.dense_size = dimension.dense_size;
      continue;
    }
    const std::span<const int> segments = values_of(dimension.array_segments);
    const std::span<const int> indices = values_of(dimension.array_indices);
    level.segments.assign(segments.begin(), segments.end());
    level.indices.assign(indices.begin(), indices.end());
  }
  return sparsity;
}

Status view_quantization(const TfLiteTensor& host, SourceTensor& tensor) {
  if (host.quantization.type == kTfLiteNoQuantization) return {};
  LINNET_CHECK(host.quantization.params != nullptr, "its quantization has no parameters");
  if (host.quantization.type == kTfLiteBlockwiseQuantization) {
    const auto& blocks = *static_cast<const TfLiteBlockwiseQuantization*>(host.quantization.params);
    LINNET_CHECK(blocks.blocksize > 0 && blocks.scale >= 0, "its blocks have no size or no scales");
    tensor.blocks = {blocks.scale, blocks.zero_point, blocks.blocksize};
    return {};
  }
  if (host.quantization.type != kTfLiteAffineQuantization) {
    return unsupported("it has quantization of kind ", static_cast<int>(host.quantization.type));
  }
  const auto& affine = *static_cast<const TfLiteAffineQuantization*>(host.quantization.params);
  const std::span<const int> zero_points = values_of(affine.zero_point);
  const std::span<const float> scales = values_of(affine.scale);
  tensor.scales = std::vector(scales.begin(), scales.end());
  if (!zero_points.empty()) {
    tensor.set_zero_points(
        [&](size_t channel) { return zero_points[channel < zero_points.size() ? channel : 0]; });
  }
  tensor.quantized_dimension = affine.quantized_dimension;
  return {};
}

Result<SourceTensor> view_of(const TfLiteTensor& host, const HostStorage& storage) {
  if (host.allocation_type < kTfLiteMmapRo || host.allocation_type > kTfLiteCustom) {
    return unsupported("it has memory of kind ", static_cast<int>(host.allocation_type));
  }
  if (values_of(host.dims).size() > kMaxRank) return checked_shape(values_of(host.dims)).status();
  SourceTensor tensor{.name = host.name != nullptr ? host.name : "",
                      .type = host.type,
                      .shape = values_of(host.dims),
                      .shape_signature = values_of(host.dims_signature),
                      .is_variable = host.is_variable};
  LINNET_TRY(view_quantization(host, tensor));
  if (host.allocation_type == kTfLiteMmapRo) {
    LINNET_ASSIGN(tensor.data,
                  storage.locate({static_cast<const std::byte*>(host.data.data), host.bytes}));
    if (host.sparsity != nullptr) tensor.sparsity = view_of(*host.sparsity);
  }
  return tensor;
}

Status check_callee(const SourceSubgraph& callee) {
  const auto is_state = [](const SourceTensor& tensor) { return tensor.is_variable; };
  if (std::any_of(callee.tensors.begin(), callee.tensors.end(), is_state)) {
    return unsupported("its subgraph has a recurrent layer, whose state the host resets");
  }
  for (const SourceTensor& tensor : callee.tensors) {
    if (tensor.shape.size() > kMaxRank) return checked_shape(tensor.shape).status();
  }
  const auto is_call_once = [](const auto& op) { return op.code == kTfLiteBuiltinCallOnce; };
  if (std::any_of(callee.operators.begin(), callee.operators.end(), is_call_once)) {
    return unsupported("its subgraph has a CALL_ONCE");
  }
  return {};
}

// Builds a SourceModel with only the tensors and subgraphs that some operators touch, so that
// translating a graph node by node takes linear time.
class ExcerptBuilder {
 public:
  explicit ExcerptBuilder(const HostGraph& host)
      : context_(host.context()), storage_(*host.storage()) {
    source_.subgraphs.emplace_back();
  }

  Status add(const SourceOperator& op) {
    // The host's WHILE drops unused outputs when it is prepared.
    if (std::count(op.outputs.begin(), op.outputs.end(), kTfLiteOptionalTensor) != 0) {
      return unsupported("it has an omitted output");
    }
    for (const int index : subgraphs_of(op)) callees_.push_back(index);
    SourceOperator view = op;
    const size_t first_new = host_ids_.size();
    LINNET_ASSIGN(view.inputs, renumber(op.inputs));
    for (size_t id = first_new; id < host_ids_.size(); ++id) {
      const SourceTensor& tensor = subgraph().tensors[id];
      if (!tensor.is_constant()) inputs_.push_back(static_cast<int>(id));
      if (tensor.blocks) LINNET_TRY(renumber_blocks(id));
    }
    LINNET_ASSIGN(view.outputs, renumber(op.outputs));
    LINNET_ASSIGN(view.intermediates, renumber(op.intermediates));
    subgraph().operators.push_back(view);
    return {};
  }

  Result<HostModel> finish(std::span<const int> outputs) {
    // If a braced initializer throws, g++ 12 destroys the members of the nested Model twice.
    HostModel result;
    result.outputs.assign(outputs.begin(), outputs.end());
    for (const int id : inputs_) {
      result.inputs.push_back(host_ids_[id]);
      if (subgraph().tensors[id].is_variable) result.outputs.push_back(host_ids_[id]);
    }
    subgraph().inputs = inputs_;
    LINNET_ASSIGN(subgraph().outputs, renumber(result.outputs));
    if (!callees_.empty()) LINNET_TRY(add_callees());
    storage_.lend_to(source_);
    LINNET_ASSIGN(result.model, translate(source_));
    return result;
  }

 private:
  SourceSubgraph& subgraph() { return source_.subgraphs[0]; }

  // Copies in the subgraphs that the operators call, under their original indices.
  Status add_callees() {
    LINNET_ASSIGN(const SourceModel* model, storage_.source());
    for (const int index : reachable_from(*model, callees_)) {
      if (index == 0) return unsupported("it calls the main subgraph");
      LINNET_TRY(check_callee(model->subgraphs[index]));
      source_.subgraphs.resize(index + 1);
      source_.subgraphs[index] = model->subgraphs[index];
    }
    return {};
  }

  Result<std::span<const int32_t>> renumber(std::span<const int> host_ids) {
    std::vector<int32_t>& ids = lists_.emplace_back(host_ids.begin(), host_ids.end());
    for (int32_t& id : ids) {
      if (id == kTfLiteOptionalTensor) continue;
      LINNET_CHECK(static_cast<size_t>(id) < context_.tensors_size, "the host lacks tensor ", id);
      const auto [known, is_new] = own_ids_.try_emplace(id, static_cast<int>(host_ids_.size()));
      if (is_new) {
        Result<SourceTensor> tensor = view_of(context_.tensors[id], storage_);
        if (!tensor.ok()) return tensor.status().within(cat("tensor ", id));
        subgraph().tensors.push_back(std::move(*tensor));
        host_ids_.push_back(id);
      }
      id = known->second;
    }
    return std::span<const int32_t>(ids);
  }

  Status renumber_blocks(size_t id) {
    const BlockQuantization blocks = *subgraph().tensors[id].blocks;
    const int host_ids[] = {blocks.scales_tensor, blocks.zero_points_tensor};
    LINNET_ASSIGN(const auto ids, renumber(host_ids));
    subgraph().tensors[id].blocks = {ids[0], ids[1], blocks.block_size, blocks.block_shape};
    return {};
  }

  const TfLiteContext& context_;
  HostStorage& storage_;
  SourceModel source_;
  std::vector<int> callees_;
  std::list<std::vector<int32_t>> lists_;
  std::vector<int32_t> inputs_;
  std::vector<int> host_ids_;
  std::unordered_map<int, int> own_ids_;
};

using OperatorSet = std::set<const HostGraph::Operator*>;  // In execution order.

// The host puts every DEQUANTIZE and DENSIFY of weights into the first partition. Later partitions
// repeat those that they need, or their weights would arrive as non-constant inputs.
void add_unpackers(const HostGraph& host, const HostGraph::Operator& op, OperatorSet& operators) {
  for (const int id : op.inputs) {
    for (const HostGraph::Operator* producer = host.producer(id);
         producer != nullptr && producer->unpacks_constant && operators.insert(producer).second;) {
      producer = host.producer(producer->inputs[0]);
    }
  }
}

Result<HostModel> translate_with(const HostGraph& host, const OperatorSet& operators,
                                 const TfLiteDelegateParams& params) {
  const std::vector<const HostGraph::Operator*> ordered(operators.begin(), operators.end());
  return translate_host(host, ordered, values_of(params.output_tensors));
}

}  // namespace

Result<HostModel> translate_host(const HostGraph& host,
                                 std::span<const HostGraph::Operator* const> operators,
                                 std::span<const int> outputs) {
  ExcerptBuilder excerpt(host);
  for (const HostGraph::Operator* op : operators) LINNET_TRY(excerpt.add(*op));
  LINNET_ASSIGN(HostModel result, excerpt.finish(outputs));
  for (Node& node : result.model.graphs[0].nodes) {
    if (node.origin >= 0) node.origin = operators[node.origin]->index;
  }
  result.model.relaxed = host.context().allow_fp32_relax_to_fp16;
  return result;
}

Result<HostModel> translate_partition(const HostGraph& host, const TfLiteDelegateParams& params) {
  OperatorSet own;
  for (const int index : values_of(params.nodes_to_replace)) {
    LINNET_CHECK(host.operator_at(index) != nullptr, "the host hands over unknown node ", index);
    own.insert(host.operator_at(index));
  }
  OperatorSet all = own;
  for (const HostGraph::Operator* op : own) add_unpackers(host, *op, all);
  Result<HostModel> part = translate_with(host, all, params);
  // An added operator may be one that we left to the host because we cannot translate it.
  if (!part.ok()) return translate_with(host, own, params);
  for (Node& node : part->model.graphs[0].nodes) {
    if (!own.contains(host.operator_at(node.origin))) node.origin = -1;
  }
  return part;
}

}  // namespace linnet::tflite
