// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/kernel.h"

#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/abi/hosting.h"
#include "runtime/graph/constants.h"
#include "runtime/ops/op.h"
#include "runtime/tflite/abi/own_delegate.h"

namespace linnet::tflite {
namespace {

// A filter's packing depends on the image size. If that size is dynamic, the filters are kept in
// memory, so that a resize still works after the file is gone, as it does on the host's kernels.
Status keep_filters_for_resizing(const TfLiteContext& context, HostModel& part) {
  const auto has_open_size = [&](int id) {
    const std::span<const int> signature = values_of(context.tensors[id].dims_signature);
    return signature.size() > 1 && std::count(signature.begin() + 1, signature.end(), -1) != 0;
  };
  if (std::none_of(part.inputs.begin(), part.inputs.end(), has_open_size)) return {};
  for (Graph& graph : part.model.graphs) {
    for (Tensor& tensor : graph.tensors) {
      if (tensor.shape.rank() == 4) LINNET_TRY(make_resident(tensor));
    }
  }
  return {};
}

// Messages give a tensor's number, since its name lies in a file that may be gone.
Status resize(TfLiteContext& context, TfLiteTensor& tensor, const Shape& shape) {
  if (context.ResizeTensor(&context, &tensor, make_array(shape).release()) == kTfLiteOk) return {};
  return error(Code::kFailed, "the host cannot give tensor ", &tensor - context.tensors,
               " the shape ", shape);
}

}  // namespace

Result<CompileOptions> options_for(const TfLiteContext& context, const TfLiteDelegate& delegate) {
  LINNET_ASSIGN(Settings settings, settings_for_host(context.recommended_num_threads));
  // On Linnet's own library, the host writes LINNET_REPORT, and LINNET_DELEGATE may name this very
  // delegate. Neither setting may be applied twice.
  const bool host_is_linnet = is_hosted_by_linnet(context);
  if (host_is_linnet) {
    settings.report.clear();
    std::erase(settings.devices, kDelegateDevice);
  }
  LINNET_TRY(apply_options(delegate, settings));
  LINNET_ASSIGN(CompileOptions options, options_from(std::move(settings)));
  if (host_is_linnet && !options.devices_named) {
    std::erase_if(options.devices, [](const Device* device) {
      return std::string_view(device->info().name) == kDelegateDevice;
    });
  }
  return options;
}

Kernel::Kernel(const HostGraph& host, const TfLiteDelegateParams& params)
    : host_(host.context()), delegate_(*params.delegate), storage_(host.storage()) {
  Result<HostModel> part = translate_partition(host, params);
  translated_ = part.status();
  if (!part.ok()) return;
  part_ = std::make_shared<HostModel>(std::move(*part));
  const std::vector<Tensor>& variables = part_->model.variables;
  TfLiteTensor* anchor = variables.empty() ? nullptr : host.anchor();
  state_ = anchor != nullptr ? state_on(*anchor) : std::make_shared<KeptState>();
  for (size_t i = state_->variables.size(); i < variables.size(); ++i) {
    state_->variables.push_back(std::make_shared<Variable>(variables[i]));
  }
  inputs_.resize(part_->inputs.size());
  outputs_.resize(part_->outputs.size());
  // No parking on Linnet's own library: it may give the tensor other memory meanwhile, and the
  // parked block would leak.
  if (!is_hosted_by_linnet(host_)) parked_.resize(part_->outputs.size());
}

// LiteRT's Python rejects an empty tensor whose data pointer is not null, yet the host allocates
// memory for every dynamic tensor. Only the host may free that memory, so the pointer is parked
// here until the next prepare, invoke or free.
void Kernel::park_empty_outputs() {
  for (size_t i = 0; i < parked_.size(); ++i) {
    TfLiteTensor& output = host_.tensors[part_->outputs[i]];
    if (output.allocation_type == kTfLiteDynamic && output.bytes == 0 && parked_[i] == nullptr) {
      std::swap(parked_[i], output.data.data);
    }
  }
}

void Kernel::unpark() {
  for (size_t i = 0; i < parked_.size(); ++i) {
    if (parked_[i] == nullptr) continue;
    TfLiteTensor& output = host_.tensors[part_->outputs[i]];
    if (output.allocation_type == kTfLiteDynamic && output.data.data == nullptr) {
      std::swap(parked_[i], output.data.data);
    }
  }
}

Status Kernel::read_inputs(const TfLiteContext& context) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TfLiteTensor& tensor = context.tensors[part_->inputs[i]];
    if (!has_shape(tensor, inputs_[i].shape)) [[unlikely]] {
      LINNET_ASSIGN(inputs_[i].shape, checked_shape(values_of(tensor.dims)));
    }
    // The host gives an empty tensor a null pointer, which the session would read as an omitted
    // input.
    alignas(kBufferAlignment) static std::byte nowhere;
    inputs_[i].data = tensor.bytes != 0 ? tensor.data.data : &nowhere;
  }
  return {};
}

Status Kernel::compile(const TfLiteContext& context, std::span<const Shape> input_shapes) {
  session_ = nullptr;
  Graph& graph = part_->model.graphs[0];
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    graph.tensors[graph.inputs[i]].shape = input_shapes[i];
  }
  if (state_->has_run) {
    std::erase_if(graph.nodes, [](const Node& node) { return node.op == Op::kCallOnce; });
  }
  LINNET_TRY(keep_filters_for_resizing(context, *part_));
  LINNET_ASSIGN(CompileOptions options, options_for(context, delegate_));
  LINNET_ASSIGN(auto program, Program::compile({part_, &part_->model}, std::move(options)));
  session_ = std::make_unique<Session>(std::move(program), state_->variables);
  host_threads_ = context.recommended_num_threads;
  return {};
}

Status Kernel::prepare(TfLiteContext& context) {
  LINNET_TRY(translated_);
  unpark();
  LINNET_TRY(read_inputs(context));
  std::vector<Shape> input_shapes;
  for (const Value& input : inputs_) input_shapes.push_back(input.shape);
  if (session_ == nullptr || host_threads_ != context.recommended_num_threads) {
    LINNET_TRY(compile(context, input_shapes));
  }
  LINNET_ASSIGN(const std::vector<Shape> shapes, session_->program().prepare(input_shapes));
  for (size_t i = 0; i < shapes.size(); ++i) {
    TfLiteTensor& output = context.tensors[part_->outputs[i]];
    if (output.is_variable) continue;
    // The host constant-folded this tensor in an earlier allocation, and its next node would go on
    // using that stale value.
    if (output.allocation_type == kTfLitePersistentRo) output.allocation_type = kTfLiteDynamic;
    if (shapes[i].is_static()) {
      LINNET_TRY(resize(context, output, shapes[i]));
    } else if (output.allocation_type != kTfLiteCustom) {
      make_dynamic(output);
    }
  }
  return {};
}

Status Kernel::invoke(TfLiteContext& context) {
  LINNET_CHECK(session_ != nullptr, "the host invokes a node that it has not prepared");
  unpark();
  LINNET_TRY(read_inputs(context));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TfLiteTensor& output = context.tensors[part_->outputs[i]];
    // The run still reads the old state while it writes the new.
    outputs_[i].data = output.is_variable ? nullptr : output.data.data;
    outputs_[i].capacity = output.bytes;
  }
  LINNET_TRY(session_->run(inputs_, outputs_));
  state_->has_run = true;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    TfLiteTensor& output = context.tensors[part_->outputs[i]];
    const Value& result = outputs_[i];
    if (result.data == output.data.data && has_shape(output, result.shape)) continue;
    LINNET_TRY(hand_over(context, result, output));
  }
  park_empty_outputs();
  return {};
}

// For a result that is not in the host's tensor, or whose shape that tensor does not have yet.
Status Kernel::hand_over(TfLiteContext& context, const Value& result, TfLiteTensor& output) {
  const void* source = result.data;
  const size_t capacity = output.bytes;
  if (source == output.data.data && capacity != 0) {
    spare_.reserve(capacity);  // Resizing loses a tensor's contents.
    source = std::memcpy(spare_.data(), source, capacity);
  }
  if (output.data.data == nullptr || !has_shape(output, result.shape)) {
    LINNET_TRY(resize(context, output, result.shape));
  }
  if (output.bytes == 0) return {};
  LINNET_CHECK(output.data.data != nullptr &&
                   (output.allocation_type == kTfLiteDynamic || output.bytes <= capacity),
               "tensor ", &output - context.tensors, " has no room for shape ", result.shape);
  std::memcpy(output.data.data, source, output.bytes);
  return {};
}

}  // namespace linnet::tflite
