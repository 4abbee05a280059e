// SPDX-License-Identifier: Apache-2.0

// The C functions for opaque contexts.
#include "runtime/abi/graph_context.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "tensorflow/lite/c/c_api_opaque.h"

using namespace linnet;
using namespace linnet::tflite;

struct TfLiteOpaqueTensorBuilder {
  TfLiteType type;
  void* data;
  TfLiteAllocationType allocation_type;
  TfLiteQuantizationParams params;
  TfLiteQuantization quantization;
};

namespace {

GraphContext& graph_of(const TfLiteOpaqueContext* context) {
  return GraphContext::of(plain(context));
}

TfLiteStatus show(std::span<const int> list, const int** indices, int* count) {
  *indices = list.data();
  *count = static_cast<int>(list.size());
  return kTfLiteOk;
}

}  // namespace

const char* TfLiteOpaqueContextGetName(const TfLiteOpaqueContext* context) {
  return graph_of(context).boundary().name;
}

size_t TfLiteOpaqueContextGetNumNodes(const TfLiteOpaqueContext* context) {
  return graph_of(context).node_count();
}

size_t TfLiteOpaqueContextGetNumTensors(const TfLiteOpaqueContext* context) {
  return plain(context)->tensors_size;
}

TfLiteOpaqueTensor* TfLiteOpaqueContextGetOpaqueTensor(const TfLiteOpaqueContext* context,
                                                       int index) {
  const bool exists = static_cast<size_t>(index) < plain(context)->tensors_size;
  return exists ? opaque(&plain(context)->tensors[index]) : nullptr;
}

TfLiteStatus TfLiteOpaqueContextGetInputs(const TfLiteOpaqueContext* context, const int** indices,
                                          int* count) {
  return show(graph_of(context).boundary().inputs, indices, count);
}

TfLiteStatus TfLiteOpaqueContextGetOutputs(const TfLiteOpaqueContext* context, const int** indices,
                                           int* count) {
  return show(graph_of(context).boundary().outputs, indices, count);
}

TfLiteStatus TfLiteOpaqueContextGetVariables(const TfLiteOpaqueContext* context,
                                             const int** indices, int* count) {
  return show(graph_of(context).boundary().variables, indices, count);
}

TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(TfLiteOpaqueContext* context,
                                                 TfLiteIntArray** plan) {
  return plain(context)->GetExecutionPlan(plain(context), plan);
}

TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(TfLiteOpaqueContext* context, int node_index,
                                                       TfLiteOpaqueNode** node,
                                                       TfLiteOperator** op) {
  TfLiteNode* found = nullptr;
  TfLiteRegistration* registration = nullptr;
  TF_LITE_ENSURE_STATUS(
      plain(context)->GetNodeAndRegistration(plain(context), node_index, &found, &registration));
  return Context::run_callback(plain(context), [&] {
    *node = opaque(found);
    *op = &graph_of(context).node(node_index).as_operator();
    return Status();
  });
}

TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(
    TfLiteOpaqueContext* context, TfLiteOperator* kernel, const TfLiteIntArray* nodes,
    TfLiteOpaqueDelegate* delegate) {
  return plain(context)->ReplaceNodeSubsetsWithDelegateKernels(
      plain(context), {.registration_external = kernel}, nodes, delegate);
}

TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext* context,
                                             TfLiteOpaqueTensor* tensor, TfLiteIntArray* new_size) {
  return plain(context)->ResizeTensor(plain(context), plain(tensor), new_size);
}

TfLiteStatus TfLiteOpaqueContextGetExternalContext(TfLiteOpaqueContext* context, void** external,
                                                   TfLiteExternalContextType type) {
  *external = plain(context)->GetExternalContext(plain(context), type);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextGetMetadata(TfLiteOpaqueContext* context, const char* name,
                                            const char** data, size_t* bytes) {
  return plain(context)->GetModelMetadata(plain(context), name, data, bytes);
}

TfLiteStatus TfLiteOpaqueContextAcquireSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index,
                                                       TfLiteOpaqueContext** acquired) {
  TfLiteContext* other = nullptr;
  TF_LITE_ENSURE_STATUS(
      plain(context)->AcquireSubgraphContext(plain(context), subgraph_index, &other));
  *acquired = opaque(other);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextReleaseSubgraphContext(TfLiteOpaqueContext* context,
                                                       int subgraph_index) {
  return plain(context)->ReleaseSubgraphContext(plain(context), subgraph_index);
}

void TfLiteOpaqueContextReportError(TfLiteOpaqueContext* context, const char* format, ...) {
  va_list args;
  va_start(args, format);
  TfLiteOpaqueContextReportErrorVa(context, format, args);
  va_end(args);
}

void TfLiteOpaqueContextReportErrorVa(TfLiteOpaqueContext* context, const char* format,
                                      va_list args) {
  graph_of(context).report(format, args);
}

TfLiteStatus TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(TfLiteOpaqueContext* context,
                                                                  int subgraph_index) {
  return Context::run_callback(plain(context), [&]() -> Status {
    LINNET_CHECK(subgraph_index != 0, "the main subgraph cannot be skipped");
    LINNET_ASSIGN(GraphContext* const other, graph_of(context).group().context_at(subgraph_index));
    other->skips_delegation = true;
    return {};
  });
}

TfLiteStatus TfLiteOpaqueContextGetNodeInitDataMmapInfo(const TfLiteOpaqueContext* context,
                                                        const TfLiteOpaqueNode* node,
                                                        int* descriptor, int64_t* offset,
                                                        int64_t* size) {
  return Context::run_callback(plain(context), [&]() -> Status {
    const void* options = plain(node)->custom_initial_data;
    LINNET_ASSIGN(const auto place, graph_of(context).group().place_in_file(options));
    *descriptor = place.descriptor;
    *offset = place.offset;
    *size = options != nullptr ? plain(node)->custom_initial_data_size : -1;
    return {};
  });
}

TfLiteStatus TfLiteOpaqueContextGetSizeOfType(TfLiteOpaqueContext* context, TfLiteType type,
                                              size_t* bytes) {
  return Context::run_callback(plain(context), [&]() -> Status {
    *bytes = byte_size(type, {});
    LINNET_CHECK(*bytes != 0, "elements of type ", TfLiteTypeGetName(type), " have no fixed size");
    return {};
  });
}

TfLiteStatus TfLiteOpaqueContextAddTensor(TfLiteOpaqueContext* context,
                                          TfLiteOpaqueTensorBuilder* builder, int* index) {
  return Context::run_callback(plain(context), [&]() -> Status {
    LINNET_CHECK(builder != nullptr, "the tensor builder is NULL");
    const TfLiteAllocationType kind = builder->allocation_type;
    const bool is_in_arena = kind == kTfLiteArenaRw || kind == kTfLiteArenaRwPersistent;
    LINNET_CHECK(builder->data != nullptr ? kind == kTfLiteDynamic : is_in_arena,
                 "a new tensor must be dynamic and have data, or be in an arena and have none");
    const int added = graph_of(context).add_tensors(1);
    TfLiteTensor& tensor = graph_of(context)[added];
    tensor.type = builder->type;
    tensor.data.data = builder->data;
    tensor.allocation_type = kind;
    tensor.params = builder->params;
    tensor.quantization = builder->quantization;
    if (index != nullptr) *index = added;
    return {};
  });
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderCreate() {
  return new (std::nothrow) TfLiteOpaqueTensorBuilder{};
}

void TfLiteOpaqueTensorBuilderDelete(TfLiteOpaqueTensorBuilder* builder) { delete builder; }

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetType(TfLiteOpaqueTensorBuilder* builder,
                                                            TfLiteType type) {
  if (!is_missing(builder)) builder->type = type;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetData(TfLiteOpaqueTensorBuilder* builder,
                                                            void* data) {
  if (!is_missing(builder)) builder->data = data;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetAllocationType(
    TfLiteOpaqueTensorBuilder* builder, TfLiteAllocationType type) {
  if (!is_missing(builder)) builder->allocation_type = type;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantizationParams(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantizationParams params) {
  if (!is_missing(builder)) builder->params = params;
  return builder;
}

TfLiteOpaqueTensorBuilder* TfLiteOpaqueTensorBuilderSetQuantization(
    TfLiteOpaqueTensorBuilder* builder, TfLiteQuantization quantization) {
  if (!is_missing(builder)) builder->quantization = quantization;
  return builder;
}
