#include "backends/delegate/host.h"

#include <cstdio>
#include <set>

#include "runtime/abi/hosting.h"
#include "tensorflow/lite/builtin_ops.h"

namespace linnet::delegate {
namespace {

using tflite::make_array;
using tflite::values_of;

std::set<int> set_of(std::span<const int> list) { return {list.begin(), list.end()}; }

// As in TFLite, only constants have data while a delegate makes its claims.
void describe(TfLiteTensor& described, const Tensor& tensor) {
  described.type = tflite_type(tensor.type);
  described.name = tensor.name.c_str();
  tflite::set_shape(described, tensor.shape);
  described.allocation_type = tensor.is_constant() ? kTfLiteMmapRo : kTfLiteArenaRw;
  described.data.raw_const = tensor.values<char>();
  const Quantization& quantization = tensor.quantization;
  if (!quantization.is_set()) return;
  const std::span<const float> scales = quantization.is_per_channel()
                                            ? std::span(quantization.channel_scales)
                                            : std::span(&quantization.scale, 1);
  tflite::set_quantization(described, scales, std::vector(scales.size(), quantization.zero_point),
                           quantization.channel_axis);
}

}  // namespace

Host::Host(TfLiteGraph graph, int threads, bool relaxed)
    : Context(threads), graph_(std::move(graph)) {
  context_.allow_fp32_relax_to_fp16 = relaxed;
  offer_delegate_calls();
  add_tensors(graph_.tensors.size());
  reserve_spare_tensors();
  for (size_t id = 0; id < graph_.tensors.size(); ++id) {
    Tensor& tensor = graph_.tensors[id];
    if (tensor.name.empty()) tensor.name = cat("tensor", id);
    describe(tensors_[id], tensor);
  }
  for (Operator& op : graph_.operators) {
    plan_.push_back(static_cast<int>(entries_.size()));
    Entry& entry = add_node(op.inputs, op.outputs);
    entry.node.builtin_data = op.params.get();
    entry.registration = {.builtin_code = op.code, .version = op.version};
  }
}

Host::~Host() {
  for (Entry& entry : entries_) {
    if (entry.is_initialized && entry.registration.free != nullptr) {
      entry.registration.free(&context_, entry.node.user_data);
    }
  }
  for (TfLiteTensor& tensor : std::span(tensors_.data(), tensors_.size())) {
    if (tensor.buffer_handle != kTfLiteNullBufferHandle && tensor.delegate != nullptr &&
        tensor.delegate->FreeBufferHandle != nullptr) {
      tensor.delegate->FreeBufferHandle(&context_, tensor.delegate, &tensor.buffer_handle);
    }
  }
}

void Host::offer_delegate_calls() {
  context_.GetModelMetadata = [](const TfLiteContext*, const char* name, const char** data,
                                 size_t* bytes) {
    *data = "";
    *bytes = 0;
    return name == kHostMark ? kTfLiteOk : kTfLiteError;
  };
  context_.GetExecutionPlan = [](TfLiteContext* context, TfLiteIntArray** plan) {
    return answer(context, [&] {
      Host& host = of(context);
      // An earlier answer stays valid for as long as the plan is the same.
      const std::span<const int> shown = values_of(host.shown_plan_.get());
      if (!std::equal(shown.begin(), shown.end(), host.plan_.begin(), host.plan_.end())) {
        host.shown_plan_ = make_array(host.plan_);
      }
      *plan = host.shown_plan_.get();
      return Status();
    });
  };
  context_.GetNodeAndRegistration = [](TfLiteContext* context, int index, TfLiteNode** node,
                                       TfLiteRegistration** registration) {
    return answer(context, [&]() -> Status {
      std::deque<Entry>& entries = of(context).entries_;
      LINNET_CHECK(index >= 0 && index < std::ssize(entries), "there is no node ", index);
      *node = &entries[index].node;
      *registration = &entries[index].registration;
      return {};
    });
  };
  context_.PreviewDelegatePartitioning = [](TfLiteContext* context, const TfLiteIntArray* claimed,
                                            TfLiteDelegateParams** partitions, int* count) {
    return answer(context, [&]() -> Status {
      Host& host = of(context);
      LINNET_ASSIGN(const std::vector<Subset*> subsets, host.add_subsets(claimed));
      host.preview_.clear();
      for (const Subset* subset : subsets) host.preview_.push_back(subset->params);
      *partitions = host.preview_.data();
      *count = static_cast<int>(subsets.size());
      return {};
    });
  };
  context_.ReplaceNodeSubsetsWithDelegateKernels = [](TfLiteContext* context,
                                                      TfLiteRegistration registration,
                                                      const TfLiteIntArray* claimed,
                                                      TfLiteDelegate* delegate) {
    return answer(context, [&] { return of(context).replace(registration, claimed, delegate); });
  };
}

void Host::report(const char* format, va_list args) {
  std::vsnprintf(message_, sizeof message_, format, args);
  log(LogLevel::kInfo, message_);
}

Status Host::failure(const char* step) {
  Status status = error(Code::kFailed, "the delegate failed to ", step, *message_ ? ": " : "",
                        printable(message_));
  *message_ = '\0';
  return status;
}

Host::Entry& Host::add_node(std::span<const int> inputs, std::span<const int> outputs) {
  Entry& entry = entries_.emplace_back();
  entry.node.inputs = make_array(inputs).release();
  entry.node.outputs = make_array(outputs).release();
  entry.node.intermediates = make_array(std::span<const int>()).release();
  entry.node.temporaries = make_array(std::span<const int>()).release();
  return entry;
}

Host::Subset& Host::add_subset(std::span<const int> nodes) {
  std::set<int> read, written, needed = set_of(graph_.outputs);
  const std::set<int> inside = set_of(nodes);
  for (const int index : plan_) {
    const TfLiteNode& node = entries_[index].node;
    const bool is_inside = inside.contains(index);
    for (const int id : values_of(node.inputs)) (is_inside ? read : needed).insert(id);
    if (!is_inside) continue;
    for (const int id : values_of(node.outputs)) written.insert(id);
  }
  std::vector<int> inputs, outputs;
  std::set_difference(read.begin(), read.end(), written.begin(), written.end(),
                      std::back_inserter(inputs));
  std::set_intersection(written.begin(), written.end(), needed.begin(), needed.end(),
                        std::back_inserter(outputs));
  Subset& subset =
      subsets_.emplace_back(Subset{make_array(nodes), make_array(inputs), make_array(outputs)});
  subset.params = {nullptr, subset.nodes.get(), subset.inputs.get(), subset.outputs.get()};
  return subset;
}

Result<std::vector<Host::Subset*>> Host::add_subsets(const TfLiteIntArray* claimed) {
  const std::set<int> planned = set_of(plan_), wanted = set_of(values_of(claimed));
  for (const int index : wanted) {
    LINNET_CHECK(planned.contains(index), "it claims node ", index, ", which is not in the plan");
  }
  const auto is_claimed = [&](int index) { return wanted.contains(index); };
  std::vector<Subset*> subsets;
  auto first = std::find_if(plan_.begin(), plan_.end(), is_claimed);
  while (first != plan_.end()) {
    const auto last = std::find_if_not(first, plan_.end(), is_claimed);
    subsets.push_back(&add_subset({&*first, static_cast<size_t>(last - first)}));
    first = std::find_if(last, plan_.end(), is_claimed);
  }
  return subsets;
}

Status Host::replace(const TfLiteRegistration& registration, const TfLiteIntArray* claimed,
                     TfLiteDelegate* delegate) {
  LINNET_ASSIGN(const std::vector<Subset*> subsets, add_subsets(claimed));
  for (Subset* subset : subsets) {
    LINNET_CHECK(registration.invoke != nullptr, "its kernel has no invoke function");
    const std::span<const int> nodes = values_of(subset->nodes.get());
    const auto first = std::find(plan_.begin(), plan_.end(), nodes[0]);
    *first = static_cast<int>(entries_.size());
    plan_.erase(first + 1, first + std::ssize(nodes));

    Entry& entry = add_node(values_of(subset->inputs.get()), values_of(subset->outputs.get()));
    // Old delegates lack the later members, and some leave them unset.
    entry.registration = {.init = registration.init,
                          .free = registration.free,
                          .prepare = registration.prepare,
                          .invoke = registration.invoke,
                          .builtin_code = kTfLiteBuiltinDelegate,
                          .custom_name = registration.custom_name,
                          .version = registration.version};
    subset->params.delegate = entry.node.delegate = delegate;
    entry.node.builtin_data = &subset->params;
    for (const int id : values_of(entry.node.outputs)) tensors_[id].delegate = delegate;
    if (!creates_kernels_ || registration.init == nullptr) continue;
    entry.node.user_data =
        registration.init(&context_, reinterpret_cast<const char*>(&subset->params), 0);
    entry.is_initialized = true;
  }
  return {};
}

Status Host::ask(TfLiteDelegate& delegate) {
  if (delegate.Prepare(&context_, &delegate) != kTfLiteOk) return failure("prepare");
  for (const int index : plan_) {
    if (index >= std::ssize(graph_.operators)) continue;
    return unsupported("the delegate does not claim ", graph_.operators[index].description,
                       *message_ ? ": " : "", printable(message_));
  }
  return {};
}

Status Host::prepare(TfLiteDelegate& delegate) {
  creates_kernels_ = true;
  LINNET_TRY(ask(delegate));
  for (const int index : plan_) {
    Entry& kernel = entries_[index];
    if (kernel.registration.prepare != nullptr &&
        kernel.registration.prepare(&context_, &kernel.node) != kTfLiteOk) {
      return failure("prepare a kernel");
    }
    const TfLiteNode& node = kernel.node;
    for (const TfLiteIntArray* ids : {node.inputs, node.outputs, node.temporaries}) {
      for (const int id : values_of(ids)) LINNET_TRY(place(tensors_[id]));
    }
  }
  return {};
}

Status Host::fetch(int id, const Value& output) {
  TfLiteTensor& tensor = tensors_[id];
  const size_t bytes = graph_.tensors[id].bytes();
  if (tensor.data_is_stale) {
    TfLiteDelegate* owner = tensor.delegate;
    if (owner == nullptr || owner->CopyFromBufferHandle == nullptr ||
        owner->CopyFromBufferHandle(&context_, owner, tensor.buffer_handle, &tensor) != kTfLiteOk) {
      return failure("copy a result from its buffer");
    }
    tensor.data_is_stale = false;
  }
  if (tensor.data.data == nullptr || tensor.bytes < bytes ||
      !tflite::has_shape(tensor, output.shape)) {
    return error(Code::kFailed, "the delegate gave no result of shape ", output.shape);
  }
  std::memcpy(output.data, tensor.data.data, bytes);
  return {};
}

// Tensors are copied, since a delegate may keep their addresses from one run to the next.
Status Host::run(const RunContext& context) {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const TfLiteTensor& input = tensors_[graph_.inputs[i]];
    // One that no kernel reads has no memory.
    if (input.allocation_type == kTfLiteMmapRo || input.data.data == nullptr) continue;
    std::memcpy(input.data.data, context.inputs[i]->data,
                std::min(input.bytes, graph_.tensors[graph_.inputs[i]].bytes()));
  }
  for (const int index : plan_) {
    Entry& kernel = entries_[index];
    if (kernel.registration.invoke(&context_, &kernel.node) != kTfLiteOk) return failure("run");
  }
  for (size_t i = 0; i < graph_.outputs.size(); ++i) {
    LINNET_TRY(fetch(graph_.outputs[i], *context.outputs[i]));
  }
  return {};
}

std::string Host::kernel_name() const {
  const char* name = entries_.back().registration.custom_name;
  return name != nullptr ? name : "delegate";
}

}  // namespace linnet::delegate
