#include "runtime/tflite/delegate/kernel.h"

#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/abi/hosting.h"
#include "runtime/graph/constants.h"
#include "runtime/ops/op.h"
#include "runtime/tflite/abi/own_delegate.h"

namespace linnet::tflite {
namespace {

// How a convolution's filter is packed depends on the image's size. Where the model leaves that
// open, the filters are kept, so that a resize works as the host's does when the file is gone.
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
  // Then the environment's report is the host's, and the environment's delegate is this one.
  const bool is_guest = is_hosted_by_linnet(context);
  if (is_guest) {
    settings.report.clear();
    std::erase(settings.devices, kDelegateDevice);
  }
  LINNET_TRY(apply_options(delegate, settings));
  LINNET_ASSIGN(CompileOptions options, options_from(std::move(settings)));
  if (is_guest && !options.devices_named) {
    std::erase_if(options.devices, [](const Device* device) {
      return std::string_view(device->info().name) == kDelegateDevice;
    });
  }
  return options;
}

Kernel::Kernel(const HostGraph& host, const TfLiteDelegateParams& params)
    : host_(host.context()), delegate_(*params.delegate), storage_(host.storage()) {
  Result<HostModel> part = translate_run(host, params);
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
  // Linnet may place such a tensor anew, and could then not take its old memory back.
  if (!is_hosted_by_linnet(host_)) parked_.resize(part_->outputs.size());
}

// LiteRT's Python takes an empty tensor with an address for a broken one, yet the host gives every
// dynamic tensor an address. Only the host can free that memory, so it is hidden and given back.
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
    // The host gives an empty tensor no address, but to the session that means an omitted one.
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
    // An earlier allocation let the host fold it, and the host's next node would trust that value.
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
