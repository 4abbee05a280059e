// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/client.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "generated_tests/harness/compare.h"

namespace linnet::conformance {
namespace {

constexpr size_t kGuardBytes = 64;
// Constants in memory do not start at its beginning, so that an ignored offset shows.
constexpr size_t kConstantOffset = 12;

uint32_t count(const Indices& indices) { return static_cast<uint32_t>(indices.size()); }
const uint32_t* first(const Indices& indices) { return indices.empty() ? nullptr : indices.data(); }

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

}  // namespace

SharedMemory::SharedMemory(const Library& nn, const Bytes& contents)
    : size_(contents.size()), file_(fdopen(memfd_create("nn-conformance", 0), "r+"), fclose) {
  require(file_ != nullptr, "memfd_create");
  const int fd = fileno(file_.get());
  require(write(fd, contents.data(), size_) == std::ssize(contents), "write");
  memory_ = nn.Memory_createFromFd.make(nn.Memory_free, size_, PROT_READ | PROT_WRITE, fd, 0u);
}

Bytes SharedMemory::read() const {
  Bytes contents(size_);
  require(pread(fileno(file_.get()), contents.data(), size_, 0) == std::ssize(contents), "pread");
  return contents;
}

BuiltModel::BuiltModel(const Library& nn, const Device& device, const Model& model)
    : nn(nn), device(device), model(model) {
  for (const Graph& graph : model.graphs) build(graph);
}

void BuiltModel::build(const Graph& graph) {
  ANeuralNetworksModel* target = graphs_.emplace_back(nn.Model_create.make(nn.Model_free)).get();
  int32_t index = 0;
  for (const Operand& operand : graph.operands) add_operand(target, index++, operand);
  for (const Operation& operation : graph.operations) {
    nn.Model_addOperation(target, operation.type, count(operation.inputs), first(operation.inputs),
                          count(operation.outputs), first(operation.outputs));
  }
  nn.Model_identifyInputsAndOutputs(target, count(graph.inputs), first(graph.inputs),
                                    count(graph.outputs), first(graph.outputs));
  if (model.relaxed) nn.Model_relaxComputationFloat32toFloat16(target, true);
  nn.Model_finish(target);
}

void BuiltModel::add_operand(ANeuralNetworksModel* target, int32_t index, const Operand& operand) {
  const ANeuralNetworksOperandType type{operand.type, count(operand.dimensions),
                                        first(operand.dimensions), operand.scale,
                                        operand.zero_point};
  nn.Model_addOperand(target, &type);
  if (!operand.channel_scales.empty()) {
    const ANeuralNetworksSymmPerChannelQuantParams scales{
        operand.channel_dimension, static_cast<uint32_t>(operand.channel_scales.size()),
        operand.channel_scales.data()};
    nn.Model_setOperandSymmPerChannelQuantParams(target, index, &scales);
  }
  const Bytes& data = *operand.data;
  if (operand.role == Role::Constant) {
    nn.Model_setOperandValue(target, index, data.data(), data.size());
  } else if (operand.role == Role::OmittedConstant) {
    nn.Model_setOperandValue(target, index, nullptr, 0u);
  } else if (operand.role == Role::MemoryConstant) {
    Bytes contents = data;
    contents.insert(contents.begin(), kConstantOffset, kPoison);
    nn.Model_setOperandValueFromMemory(target, index, memories_.emplace_back(nn, contents).get(),
                                       kConstantOffset, data.size());
  } else if (operand.role == Role::Subgraph) {
    nn.Model_setOperandValueFromModel(target, index, graphs_.at(operand.subgraph).get());
  }
}

bool BuiltModel::is_supported() const {
  if (!device.handle) return true;
  const size_t operations = model.main().operations.size();
  const auto claimed = std::make_unique<bool[]>(operations);
  nn.Model_getSupportedOperationsForDevices(graphs_.back().get(), &device.handle, 1u, &claimed[0]);
  return std::count(claimed.get(), claimed.get() + operations, false) == 0;
}

Compilation BuiltModel::compile(const CacheEntry* cache) const {
  ANeuralNetworksModel* main = graphs_.back().get();
  Compilation compilation = device.handle ? nn.Compilation_createForDevices.make(
                                                nn.Compilation_free, main, &device.handle, 1u)
                                          : nn.Compilation_create.make(nn.Compilation_free, main);
  if (cache) nn.Compilation_setCaching(compilation.get(), cache->directory.c_str(), cache->token);
  nn.Compilation_finish(compilation.get());
  return compilation;
}

Execution::Execution(const Library& nn, const Graph& graph, const Compilation& compilation)
    : nn_(nn),
      graph_(graph),
      execution_(nn.Execution_create.make(nn.Execution_free, compilation.get())) {}

Execution& Execution::bind_buffers(size_t missing) {
  for (int32_t i = 0; i < std::ssize(graph_.inputs); ++i) {
    const Bytes& data = *graph_.input(i).data;
    nn_.Execution_setInput(get(), i, nullptr, data.empty() ? nullptr : data.data(), data.size());
  }
  for (int32_t i = 0; i < std::ssize(graph_.outputs); ++i) {
    const size_t size = graph_.output(i).data->size();
    const size_t length = i + 1 == std::ssize(graph_.outputs) ? size - missing : size;
    uint8_t* buffer = outputs_.emplace_back(size + kGuardBytes, kPoison).data();
    // A length of 0 would omit the output.
    nn_.Execution_setOutput(get(), i, nullptr, buffer, std::max<size_t>(length, 1));
  }
  return *this;
}

void Execution::check_buffers() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Bytes& buffer = outputs_[i];
    check_shape(i);
    compare_values(i, graph_.output(i), buffer);
    if (std::count(buffer.end() - kGuardBytes, buffer.end(), kPoison) != kGuardBytes) {
      throw Failure("output " + std::to_string(i) + " was written past its end");
    }
    std::fill(buffer.begin(), buffer.end(), kPoison);
  }
}

void Execution::check_shape(size_t output, int code) const {
  const auto call = [&](const auto& function, uint32_t* result) {
    const int actual = function.raw(get(), static_cast<int32_t>(output), result);
    if (actual != code) throw CallFailure(function.name, actual);
  };
  uint32_t rank = 0;
  call(nn_.Execution_getOutputOperandRank, &rank);
  Indices dimensions(rank);
  if (rank > 0) call(nn_.Execution_getOutputOperandDimensions, dimensions.data());
  compare_shape(output, graph_.output(output), dimensions);
}

}  // namespace linnet::conformance
