// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/model.h"

#include <android/NeuralNetworks.h>

#include <fstream>
#include <sstream>

namespace linnet::conformance {
namespace {

template <typename T>
std::vector<T> copy(const flatbuffers::Vector<T>* items) {
  return {items->data(), items->data() + items->size()};
}

std::vector<Operand> read_operands(const format::Spec& spec) {
  std::vector<std::shared_ptr<const Bytes>> buffers;
  for (const format::Buffer* buffer : *spec.buffers()) {
    buffers.push_back(std::make_shared<Bytes>(copy(buffer->bytes())));
  }
  std::vector<Operand> operands;
  for (const format::Operand* operand : *spec.operands()) {
    operands.push_back({
        .type = operand->type(),
        .role = operand->role(),
        .dimensions = copy(operand->dimensions()),
        .scale = operand->scale(),
        .zero_point = operand->zero_point(),
        .channel_scales = copy(operand->channel_scales()),
        .channel_dimension = operand->channel_dimension(),
        .data = buffers.at(operand->buffer()),
        .subgraph = operand->subgraph(),
        .check = operand->check(),
        .atol = operand->atol(),
        .rtol = operand->rtol(),
        .probabilities = copy(operand->probabilities()),
    });
  }
  return operands;
}

Graph read_graph(const format::Graph& stored, const std::vector<Operand>& shared) {
  Graph graph;
  for (uint32_t index = 0; index < stored.operands()->size(); ++index) {
    const Role role = graph.operands.emplace_back(shared.at(stored.operands()->Get(index))).role;
    if (role == Role::Input || role == Role::OmittedInput) graph.inputs.push_back(index);
    if (role == Role::Output) graph.outputs.push_back(index);
  }
  for (const format::Operation* operation : *stored.operations()) {
    graph.operations.push_back(
        {operation->type(), copy(operation->inputs()), copy(operation->outputs())});
  }
  return graph;
}

}  // namespace

std::vector<Spec> load_specs(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string file = contents.str();
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  if (!format::VerifySpecsBuffer(verifier)) {
    throw Failure("the test models in " + path + " are missing or damaged");
  }

  std::vector<Spec> specs;
  uint32_t count = 0;
  for (const format::Spec* stored : *format::GetSpecs(file.data())->specs()) {
    Spec& spec = specs.emplace_back(Spec{stored->operation()->str(), stored->is_chains()});
    const std::vector<Operand> operands = read_operands(*stored);
    for (const format::Model* model : *stored->models()) {
      spec.models.push_back({
          .name = spec.operation + "/" + model->variation()->str(),
          .number = count++,
          .relaxed = model->relaxed(),
          .has_signed_twin = model->has_signed_twin(),
          .outcome = model->outcome(),
          .data_type = model->data_type()->str(),
          .fed = model->fed(),
      });
      for (const format::Graph* graph : *model->graphs()) {
        spec.models.back().graphs.push_back(read_graph(*graph, operands));
      }
    }
  }
  return specs;
}

Model signed_twin(Model model) {
  for (Graph& graph : model.graphs) {
    for (Operand& operand : graph.operands) {
      if (operand.type != ANEURALNETWORKS_TENSOR_QUANT8_ASYMM) continue;
      auto shifted = std::make_shared<Bytes>(*operand.data);
      for (uint8_t& code : *shifted) code ^= 0x80;
      operand.type = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
      operand.zero_point -= 128;
      operand.data = shifted;
    }
  }
  return model;
}

}  // namespace linnet::conformance
