// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/tests/support.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

namespace linnet::nnapi_test {

Type::Type(int32_t code, Indices dimensions, float scale, int32_t zero_point)
    : dimensions_(std::move(dimensions)),
      type_{code, static_cast<uint32_t>(dimensions_.size()),
            dimensions_.empty() ? nullptr : dimensions_.data(), scale, zero_point} {}

Model::Model() { EXPECT_OK(ANeuralNetworksModel_create(out())); }

uint32_t Model::operand(const Type& type) {
  EXPECT_OK(ANeuralNetworksModel_addOperand(*this, type));
  return operand_count_++;
}

uint32_t Model::constant(const Type& type, const void* value, size_t length) {
  const uint32_t index = operand(type);
  EXPECT_OK(ANeuralNetworksModel_setOperandValue(*this, index, value, length));
  return index;
}

uint32_t Model::reference(const Model& other) {
  const uint32_t index = operand({ANEURALNETWORKS_MODEL});
  EXPECT_OK(ANeuralNetworksModel_setOperandValueFromModel(*this, index, other));
  return index;
}

void Model::operation(int32_t code, const Indices& inputs, const Indices& outputs) {
  EXPECT_OK(ANeuralNetworksModel_addOperation(*this, code, inputs.size(), inputs.data(),
                                              outputs.size(), outputs.data()));
}

void Model::add(uint32_t a, uint32_t b, uint32_t sum) {
  operation(ANEURALNETWORKS_ADD, {a, b, int32(ANEURALNETWORKS_FUSED_NONE)}, {sum});
}

void Model::identify(const Indices& inputs, const Indices& outputs) {
  EXPECT_OK(ANeuralNetworksModel_identifyInputsAndOutputs(*this, inputs.size(), inputs.data(),
                                                          outputs.size(), outputs.data()));
}

void Model::finish(const Indices& inputs, const Indices& outputs) {
  identify(inputs, outputs);
  EXPECT_OK(ANeuralNetworksModel_finish(*this));
}

Model add_model(const Indices& input, const Indices& output) {
  Model model;
  const uint32_t a = model.tensor(input), b = model.tensor(input), sum = model.tensor(output);
  model.add(a, b, sum);
  model.finish({a, b}, {sum});
  return model;
}

Model counting_model() {
  // All three models take the counter as operand 0 and the limit as operand 1, and give operand 2.
  Model condition, body, model;
  for (Model* each : {&condition, &body, &model}) {
    each->tensor({1});
    each->tensor({1});
    each->operand(
        {each == &condition ? ANEURALNETWORKS_TENSOR_BOOL8 : ANEURALNETWORKS_TENSOR_FLOAT32, {1}});
  }
  condition.operation(ANEURALNETWORKS_LESS, {0, 1}, {2});
  condition.finish({0, 1}, {2});
  const float one = 1;
  body.add(0, body.constant(floats({1}), &one, sizeof one), 2);
  body.finish({0, 1}, {2});
  model.operation(ANEURALNETWORKS_WHILE, {model.reference(condition), model.reference(body), 0, 1},
                  {2});
  model.finish({0, 1}, {2});
  return model;
}

ANeuralNetworksDevice* find_device(const std::string& name) {
  uint32_t count = 0;
  EXPECT_OK(ANeuralNetworks_getDeviceCount(&count));
  for (uint32_t i = 0; i < count; ++i) {
    ANeuralNetworksDevice* device = nullptr;
    const char* device_name = "";
    EXPECT_OK(ANeuralNetworks_getDevice(i, &device));
    EXPECT_OK(ANeuralNetworksDevice_getName(device, &device_name));
    if (name == device_name) return device;
  }
  return nullptr;
}

Compilation unfinished_compilation(const Model& model, const char* device) {
  Compilation compilation;
  if (device) {
    const ANeuralNetworksDevice* named = find_device(device);
    EXPECT_OK(ANeuralNetworksCompilation_createForDevices(model, &named, 1, compilation.out()));
  } else {
    EXPECT_OK(ANeuralNetworksCompilation_create(model, compilation.out()));
  }
  return compilation;
}

Compilation compile(const Model& model, const char* device) {
  Compilation compilation = unfinished_compilation(model, device);
  EXPECT_OK(ANeuralNetworksCompilation_finish(compilation));
  return compilation;
}

Execution new_execution(const Compilation& compilation) {
  Execution execution;
  EXPECT_OK(ANeuralNetworksExecution_create(compilation, execution.out()));
  return execution;
}

Execution with_inputs(const Compilation& compilation, const ANeuralNetworksOperandType* type) {
  Execution execution = new_execution(compilation);
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, type, &kA, kBytes));
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 1, type, &kB, kBytes));
  return execution;
}

Execution add_execution(const Compilation& compilation, Floats& sum) {
  Execution execution = with_inputs(compilation);
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &sum, kBytes));
  return execution;
}

Execution memory_execution(const Compilation& compilation, const Memory& input,
                           const Memory& output, size_t input_length, size_t output_length) {
  Execution execution = new_execution(compilation);
  EXPECT_OK(
      ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, input, 0, input_length));
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 1, nullptr, &kB, kBytes));
  EXPECT_OK(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, output, 0,
                                                         output_length));
  return execution;
}

SharedMemory::SharedMemory(size_t size) : size(size), fd(memfd_create("test", MFD_CLOEXEC)) {
  constexpr int kProtect = PROT_READ | PROT_WRITE;
  EXPECT_EQ(ftruncate(fd, size), 0);
  bytes = static_cast<char*>(mmap(nullptr, size, kProtect, MAP_SHARED, fd, 0));
  EXPECT_OK(ANeuralNetworksMemory_createFromFd(size, kProtect, fd, 0, memory.out()));
}

SharedMemory::~SharedMemory() {
  munmap(bytes, size);
  close(fd);
}

Gate::Gate() : fd(eventfd(0, EFD_CLOEXEC)) {
  EXPECT_OK(ANeuralNetworksEvent_createFromSyncFenceFd(fd, event.out()));
}

Gate::~Gate() { close(fd); }

void Gate::open() const { EXPECT_EQ(eventfd_write(fd, 1), 0); }

Event start_after(const Execution& execution,
                  const std::vector<const ANeuralNetworksEvent*>& dependencies) {
  Event event;
  EXPECT_OK(ANeuralNetworksExecution_startComputeWithDependencies(
      execution, dependencies.data(), dependencies.size(), 0, event.out()));
  return event;
}

MemoryDesc new_desc() {
  MemoryDesc desc;
  EXPECT_OK(ANeuralNetworksMemoryDesc_create(desc.out()));
  return desc;
}

MemoryDesc finished_desc(const Compilation& compilation, Roles roles) {
  MemoryDesc desc = new_desc();
  if (roles != Roles::kOutput) {
    EXPECT_OK(ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 1));
  }
  if (roles != Roles::kInput) {
    EXPECT_OK(ANeuralNetworksMemoryDesc_addOutputRole(desc, compilation, 0, 1));
  }
  EXPECT_OK(ANeuralNetworksMemoryDesc_finish(desc));
  return desc;
}

Memory device_memory(const Compilation& compilation, Roles roles) {
  Memory memory;
  EXPECT_OK(ANeuralNetworksMemory_createFromDesc(finished_desc(compilation, roles), memory.out()));
  return memory;
}

}  // namespace linnet::nnapi_test
