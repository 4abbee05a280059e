// SPDX-License-Identifier: Apache-2.0

#include <android/NeuralNetworks.h>

#include "runtime/base/buffer.h"
#include "tools/nn-bench/runner.h"

// Calls ANeuralNetworksNAME, and returns from the caller if it fails.
#define LINNET_NNAPI(name, ...) \
  LINNET_TRY(check(ANeuralNetworks##name(__VA_ARGS__), "ANeuralNetworks" #name))

namespace linnet::bench {
namespace {

Status check(int code, const char* function) {
  return code == ANEURALNETWORKS_NO_ERROR ? Status() : logged_failure(function);
}

// Operand indices and dimensions are never negative, so they read the same unsigned.
const uint32_t* as_unsigned(const int32_t* numbers) {
  return reinterpret_cast<const uint32_t*>(numbers);
}

// Builds, compiles and executes an NnapiModel through libneuralnetworks.so.
class NnapiRunner final : public Runner {
 public:
  NnapiRunner(const Flags& flags, const NnapiModel& description, const CompileOptions& options)
      : description_(description),
        graph_(description.graphs[0]),
        options_(options),
        uses_burst_(flags.nnapi_mode == "burst"),
        is_async_(flags.nnapi_mode == "async"),
        is_fenced_(flags.nnapi_mode == "fenced") {}

  ~NnapiRunner() override {
    for (ANeuralNetworksExecution* execution : executions_)
      ANeuralNetworksExecution_free(execution);
    ANeuralNetworksBurst_free(burst_);
    ANeuralNetworksCompilation_free(compilation_);
    for (ANeuralNetworksModel* model : models_) ANeuralNetworksModel_free(model);
  }

  Status start() override {
    models_.resize(description_.graphs.size());
    for (size_t index = models_.size(); index-- > 0;) LINNET_TRY(build_model(index));
    LINNET_TRY(compile());
    if (uses_burst_) LINNET_NNAPI(Burst_create, compilation_, &burst_);
    for (const TensorId id : graph_.inputs) inputs_.emplace_back(graph_.tensors[id].bytes());
    for (const TensorId id : graph_.outputs) outputs_.emplace_back(graph_.tensors[id].bytes());
    LINNET_TRY(add_execution());
    if (description_.states.empty()) return {};
    // A second execution reads the states that the first has written, and runs alternate between
    // the two.
    swap_states();
    LINNET_TRY(add_execution());
    swap_states();
    return {};
  }

  Status set_inputs(std::span<const Tensor> inputs) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(inputs_[i].data(), inputs[i].data.get(), inputs[i].bytes());
    }
    return {};
  }

  Status run() override {
    ANeuralNetworksExecution* execution = executions_[runs_++ % executions_.size()];
    ANeuralNetworksEvent* event = nullptr;
    if (is_async_) {
      LINNET_NNAPI(Execution_startCompute, execution, &event);
    } else if (is_fenced_) {
      LINNET_NNAPI(Execution_startComputeWithDependencies, execution, nullptr, 0, 0, &event);
    } else if (uses_burst_) {
      LINNET_NNAPI(Execution_burstCompute, execution, burst_);
    } else {
      LINNET_NNAPI(Execution_compute, execution);
    }
    if (event == nullptr) return {};
    const int code = ANeuralNetworksEvent_wait(event);
    ANeuralNetworksEvent_free(event);
    return check(code, "ANeuralNetworksEvent_wait");
  }

  Result<std::vector<Tensor>> outputs() override {
    const bool is_swapped = runs_ % 2 == 0;
    if (is_swapped) swap_states();
    std::vector<Tensor> results;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Tensor& result = results.emplace_back(graph_.tensors[graph_.outputs[i]]);
      result.data = copy_constant(outputs_[i].data(), result.bytes());
    }
    if (is_swapped) swap_states();
    return results;
  }

 private:
  void swap_states() {
    const auto count = std::ssize(description_.states);
    std::swap_ranges(inputs_.end() - count, inputs_.end(), outputs_.end() - count);
  }

  Status add_execution() {
    ANeuralNetworksExecution*& execution = executions_.emplace_back();
    LINNET_NNAPI(Execution_create, compilation_, &execution);
    LINNET_NNAPI(Execution_setReusable, execution, true);
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      LINNET_NNAPI(Execution_setInput, execution, i, nullptr, inputs_[i].data(), inputs_[i].size());
    }
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      LINNET_NNAPI(Execution_setOutput, execution, i, nullptr, outputs_[i].data(),
                   outputs_[i].size());
    }
    return {};
  }

  Status add_operand(ANeuralNetworksModel* model, const NnapiCalls& calls, TensorId id,
                     const Tensor& tensor) {
    const Quantization& quantization = tensor.quantization;
    const ANeuralNetworksOperandType type{
        calls.codes[id], static_cast<uint32_t>(tensor.shape.rank()),
        tensor.shape.rank() > 0 ? as_unsigned(tensor.shape.begin()) : nullptr, quantization.scale,
        quantization.zero_point};
    LINNET_NNAPI(Model_addOperand, model, &type);
    if (quantization.is_per_channel()) {
      const ANeuralNetworksSymmPerChannelQuantParams scales{
          static_cast<uint32_t>(quantization.channel_axis),
          static_cast<uint32_t>(quantization.channel_scales.size()),
          quantization.channel_scales.data()};
      LINNET_NNAPI(Model_setOperandSymmPerChannelQuantParams, model, id, &scales);
    }
    if (tensor.is_constant()) {
      LINNET_NNAPI(Model_setOperandValue, model, id, tensor.data.get(), tensor.bytes());
    } else if (calls.omitted.contains(id)) {
      LINNET_NNAPI(Model_setOperandValue, model, id, nullptr, 0);
    } else if (calls.graphs.contains(id)) {
      LINNET_NNAPI(Model_setOperandValueFromModel, model, id, models_[calls.graphs.at(id)]);
    }
    return {};
  }

  Status build_model(size_t index) {
    const Graph& graph = description_.graphs[index];
    const NnapiCalls& calls = description_.calls[index];
    ANeuralNetworksModel*& model = models_[index];
    LINNET_NNAPI(Model_create, &model);
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      LINNET_TRY(add_operand(model, calls, id, graph.tensors[id]));
    }
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      const std::vector<TensorId>& inputs = calls.operands[i];
      LINNET_NNAPI(Model_addOperation, model, static_cast<int32_t>(node.op), inputs.size(),
                   as_unsigned(inputs.data()), node.outputs.size(),
                   as_unsigned(node.outputs.data()));
    }
    LINNET_NNAPI(Model_identifyInputsAndOutputs, model, graph.inputs.size(),
                 as_unsigned(graph.inputs.data()), graph.outputs.size(),
                 as_unsigned(graph.outputs.data()));
    LINNET_NNAPI(Model_finish, model);
    return {};
  }

  Result<std::vector<const ANeuralNetworksDevice*>> named_devices() const {
    uint32_t count = 0;
    LINNET_NNAPI(_getDeviceCount, &count);
    std::vector<const ANeuralNetworksDevice*> devices;
    for (const Device* wanted : options_.devices) {
      for (uint32_t i = 0; i < count; ++i) {
        ANeuralNetworksDevice* device = nullptr;
        const char* name = nullptr;
        LINNET_NNAPI(_getDevice, i, &device);
        LINNET_NNAPI(Device_getName, device, &name);
        if (std::string_view(name) == wanted->info().name) devices.push_back(device);
      }
    }
    return devices;
  }

  Status compile() {
    if (options_.devices_named) {
      LINNET_ASSIGN(const auto devices, named_devices());
      LINNET_NNAPI(Compilation_createForDevices, models_[0], devices.data(), devices.size(),
                   &compilation_);
    } else {
      LINNET_NNAPI(Compilation_create, models_[0], &compilation_);
    }
    LINNET_NNAPI(Compilation_finish, compilation_);
    return {};
  }

  const NnapiModel& description_;
  const Graph& graph_;
  const CompileOptions& options_;
  const bool uses_burst_;
  const bool is_async_;
  const bool is_fenced_;
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;
  std::vector<ANeuralNetworksModel*> models_;
  ANeuralNetworksCompilation* compilation_ = nullptr;
  ANeuralNetworksBurst* burst_ = nullptr;
  std::vector<ANeuralNetworksExecution*> executions_;
  size_t runs_ = 0;
};

}  // namespace

std::unique_ptr<Runner> make_nnapi_runner(const Flags& flags, const NnapiModel& model,
                                          const CompileOptions& options) {
  return std::make_unique<NnapiRunner>(flags, model, options);
}

}  // namespace linnet::bench
