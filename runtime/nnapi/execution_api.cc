// SPDX-License-Identifier: Apache-2.0

// The calls on executions and bursts.
#include "runtime/nnapi/execution.h"

using namespace linnet;
using namespace linnet::nnapi;

namespace {

template <typename Body>
int on_execution(const char* function, const ANeuralNetworksExecution* execution, Body&& body) {
  return api_call(function, [&]() -> Status {
    NNAPI_NEED(execution);
    return body(*execution->object);
  });
}

template <typename T, typename CHandle>
int create_for(const char* function, const ANeuralNetworksCompilation* compilation,
               CHandle** result, const char* parameter) {
  return api_create(function, result, parameter, [&](auto& object) -> Status {
    NNAPI_NEED(compilation);
    LINNET_TRY(compilation->object->check_finished());
    object = std::make_shared<T>(compilation->object);
    return {};
  });
}

int bind_buffer(const char* function, ANeuralNetworksExecution* execution, Side side, int32_t index,
                const ANeuralNetworksOperandType* type, void* buffer, size_t length) {
  return on_execution(function, execution, [&](Execution& self) {
    if (length != 0) NNAPI_NEED(buffer);
    return self.bind(side, index, type, buffer, length);
  });
}

int bind_memory(const char* function, ANeuralNetworksExecution* execution, Side side, int32_t index,
                const ANeuralNetworksOperandType* type, const ANeuralNetworksMemory* memory,
                size_t offset, size_t length) {
  return on_execution(function, execution, [&](Execution& self) {
    NNAPI_NEED(memory);
    return self.bind(side, index, type, memory->object, offset, length);
  });
}

}  // namespace

uint64_t ANeuralNetworks_getDefaultLoopTimeout() { return kDefaultLoopTimeout.count(); }

uint64_t ANeuralNetworks_getMaximumLoopTimeout() { return kMaximumLoopTimeout.count(); }

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return create_for<Execution>(__func__, compilation, execution, "execution");
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst) {
  return create_for<Burst>(__func__, compilation, burst, "burst");
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return bind_buffer(__func__, execution, Side::kInput, index, type, const_cast<void*>(buffer),
                     length);
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length) {
  return bind_buffer(__func__, execution, Side::kOutput, index, type, buffer, length);
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return bind_memory(__func__, execution, Side::kInput, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return bind_memory(__func__, execution, Side::kOutput, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable) {
  return on_execution(__func__, execution,
                      [&](Execution& self) { return self.enable_padding(enable); });
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return on_execution(__func__, execution,
                      [&](Execution& self) { return self.set_reusable(reusable); });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return on_execution(__func__, execution,
                      [&](Execution& self) { return self.set_measure_timing(measure); });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return on_execution(__func__, execution,
                      [&](Execution& self) { return self.set_timeout(duration); });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution,
                                            uint64_t duration) {
  return on_execution(__func__, execution,
                      [&](Execution& self) { return self.set_loop_timeout(duration); });
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return on_execution(__func__, execution, [](Execution& self) { return self.compute(); });
}

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst) {
  return on_execution(__func__, execution, [&](Execution& self) {
    NNAPI_NEED(burst);
    return self.compute(*burst->object);
  });
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event) {
  return api_create(__func__, event, "event", [&](auto& object) -> Status {
    NNAPI_NEED(execution);
    LINNET_ASSIGN(object, execution->object->start(std::nullopt));
    return {};
  });
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event) {
  return api_create(__func__, event, "event", [&](auto& object) -> Status {
    NNAPI_NEED(execution);
    if (num_dependencies != 0) NNAPI_NEED(dependencies);
    Fencing fencing{.timeout = parse_timeout(duration)};
    for (const ANeuralNetworksEvent* dependency : std::span(dependencies, num_dependencies)) {
      NNAPI_NEED(dependency);
      fencing.dependencies.push_back(dependency->object);
    }
    LINNET_ASSIGN(object, execution->object->start(std::move(fencing)));
    return {};
  });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank) {
  return on_execution(__func__, execution, [&](const Execution& self) {
    NNAPI_NEED(rank);
    std::optional<Shape> shape;
    Status status = self.output_shape(index, shape);
    if (shape) *rank = shape->rank();
    return status;
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions) {
  return on_execution(__func__, execution, [&](const Execution& self) {
    NNAPI_NEED(dimensions);
    std::optional<Shape> shape;
    Status status = self.output_shape(index, shape);
    LINNET_CHECK(!shape || shape->rank() > 0, "output ", index, " is a scalar");
    if (shape) std::copy(shape->begin(), shape->end(), dimensions);
    return status;
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration) {
  return on_execution(__func__, execution, [&](const Execution& self) -> Status {
    NNAPI_NEED(duration);
    *duration = UINT64_MAX;
    LINNET_ASSIGN(*duration, self.duration(durationCode));
    return {};
  });
}
