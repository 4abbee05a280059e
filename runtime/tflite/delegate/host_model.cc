#include "runtime/tflite/delegate/host_model.h"

#include <list>
#include <unordered_map>

#include "runtime/abi/arrays.h"
#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {
namespace {

bool needs_the_whole_model(int32_t code) {
  switch (code) {
    case kTfLiteBuiltinIf:
    case kTfLiteBuiltinWhile:
    case kTfLiteBuiltinCallOnce:
    case kTfLiteBuiltinStablehloCase:
    case kTfLiteBuiltinStablehloComposite:
    case kTfLiteBuiltinStablehloWhile:
    case kTfLiteBuiltinVarHandle:
    case kTfLiteBuiltinReadVariable:
    case kTfLiteBuiltinAssignVariable:
      return true;
    default:
      return false;
  }
}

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
  tensor.scales = values_of(affine.scale);
  tensor.zero_points.assign(zero_points.begin(), zero_points.end());
  tensor.zero_points.resize(tensor.scales.size(), zero_points.empty() ? 0 : zero_points[0]);
  tensor.quantized_dimension = affine.quantized_dimension;
  return {};
}

Result<SourceTensor> view_of(const TfLiteTensor& host) {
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
    tensor.data = {static_cast<const std::byte*>(host.data.data), host.bytes};
    if (host.sparsity != nullptr) tensor.sparsity = view_of(*host.sparsity);
  }
  return tensor;
}

// A one-subgraph SourceModel with only the tensors that its operators touch, so that translating
// node by node takes time in step with the graph's size.
class Excerpter {
 public:
  explicit Excerpter(const TfLiteContext& context) : context_(context) {
    source_.subgraphs.emplace_back();
  }

  Status add(const SourceOperator& op) {
    if (needs_the_whole_model(op.code)) {
      return unsupported("subgraphs and resource variables are the host's");
    }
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
    HostModel result{.outputs = {outputs.begin(), outputs.end()}};
    for (const int id : inputs_) {
      result.inputs.push_back(host_ids_[id]);
      if (subgraph().tensors[id].is_variable) result.outputs.push_back(host_ids_[id]);
    }
    subgraph().inputs = inputs_;
    LINNET_ASSIGN(subgraph().outputs, renumber(result.outputs));
    LINNET_ASSIGN(result.model, translate(source_));
    return result;
  }

 private:
  SourceSubgraph& subgraph() { return source_.subgraphs[0]; }

  Result<std::span<const int32_t>> renumber(std::span<const int> host_ids) {
    std::vector<int32_t>& ids = lists_.emplace_back(host_ids.begin(), host_ids.end());
    for (int32_t& id : ids) {
      if (id == kTfLiteOptionalTensor) continue;
      LINNET_CHECK(static_cast<size_t>(id) < context_.tensors_size, "the host lacks tensor ", id);
      const auto [known, is_new] = own_ids_.try_emplace(id, static_cast<int>(host_ids_.size()));
      if (is_new) {
        Result<SourceTensor> tensor = view_of(context_.tensors[id]);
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
  SourceModel source_;
  std::list<std::vector<int32_t>> lists_;
  std::vector<int32_t> inputs_;
  std::vector<int> host_ids_;
  std::unordered_map<int, int> own_ids_;
};

}  // namespace

Result<HostModel> translate_host(const HostGraph& host,
                                 std::span<const HostGraph::Operator* const> operators,
                                 std::span<const int> outputs) {
  Excerpter excerpter(host.context());
  for (const HostGraph::Operator* op : operators) LINNET_TRY(excerpter.add(*op));
  LINNET_ASSIGN(HostModel result, excerpter.finish(outputs));
  for (Node& node : result.model.graphs[0].nodes) {
    if (node.origin >= 0) node.origin = operators[node.origin]->index;
  }
  result.model.relaxed = host.context().allow_fp32_relax_to_fp16;
  return result;
}

}  // namespace linnet::tflite
