// SPDX-License-Identifier: Apache-2.0

// Writes the generated conformance models into a folder, as scripts that build and run them.
#include <bit>
#include <fstream>
#include <iostream>

#include "fuzz/nnapi_script.h"
#include "generated_tests/harness/model.h"

namespace linnet::fuzz {
namespace {

using conformance::Graph;
using conformance::Indices;
using conformance::Model;
using conformance::Operand;
using conformance::Role;
using Words = std::vector<int32_t>;

constexpr size_t kMostContentBytes = 128;
constexpr uint32_t kOneModelIn = 3;

Words operator+(Words words, const Indices& list) {
  words.push_back(static_cast<int32_t>(list.size()));
  words.insert(words.end(), list.begin(), list.end());
  return words;
}

template <typename T>
Words with_contents(Words words, const std::vector<T>& contents) {
  const size_t bytes = std::min(contents.size() * sizeof(T), kMostContentBytes);
  const size_t first = words.size();
  words.resize(first + (bytes + 3) / 4);
  if (bytes != 0) std::memcpy(&words[first], contents.data(), bytes);
  return words;
}

// Appends the calls that build a graph. `has_open_shapes` leaves the computed tensors' shapes
// undeclared, so that the model stays valid when a mutation changes a size or a parameter.
void build(const Graph& graph, int32_t earlier_graphs, bool has_open_shapes, Script& script) {
  script.push_back({Verb::kNewModel});
  for (int32_t i = 0; i < std::ssize(graph.operands); ++i) {
    const Operand& operand = graph.operands[i];
    const bool is_computed = operand.role == Role::Output || operand.role == Role::Temporary;
    const Words type = {0, operand.type, std::bit_cast<int32_t>(operand.scale), operand.zero_point};
    script.push_back({Verb::kAddOperand,
                      type + (has_open_shapes && is_computed ? Indices() : operand.dimensions)});
    if (!operand.channel_scales.empty()) {
      const Words head = {0, i, static_cast<int32_t>(operand.channel_dimension), 0};
      script.push_back({Verb::kSetChannelScales, with_contents(head, operand.channel_scales)});
    }
    if (operand.role == Role::Constant || operand.role == Role::MemoryConstant) {
      const Words head = {0, i, operand.role == Role::MemoryConstant, 0, 0};
      script.push_back({Verb::kSetValue, with_contents(head, *operand.data)});
    } else if (operand.role == Role::OmittedConstant) {
      script.push_back({Verb::kSetValue, {0, i, 0, 0, -1}});
    } else if (operand.role == Role::Subgraph) {
      const int32_t age = earlier_graphs - static_cast<int32_t>(operand.subgraph);
      script.push_back({Verb::kSetSubgraph, {0, i, age}});
    }
  }
  for (const conformance::Operation& operation : graph.operations) {
    script.push_back(
        {Verb::kAddOperation, Words{0, operation.type} + operation.inputs + operation.outputs});
  }
  script.push_back({Verb::kIdentify, Words{0} + graph.inputs + graph.outputs});
  script.push_back({Verb::kFinishModel});
}

// One form of execution: the "source" of output 0, and the calls before and after the binding.
struct ExecutionMode {
  int32_t output_source;
  Script before;
  Script after;
};

const ExecutionMode kExecutionModes[] = {
    {0, {}, {{Verb::kCompute}}},
    {1, {{Verb::kAskSupport}}, {{Verb::kStart}, {Verb::kWait}}},
    {0, {{Verb::kTuneExecution, {0, 0, 1}}}, {{Verb::kCompute}, {Verb::kCompute}}},
    {0, {{Verb::kNewBurst}}, {{Verb::kBurstCompute}}},
    {0, {{Verb::kNewFence}}, {{Verb::kStartAfter, {0, 0, 1, 0}}, {Verb::kWait}}},
    {2,
     {{Verb::kNewDescriptor},
      {Verb::kAddRole, {0, 0, 1, 0}},
      {Verb::kFinishDescriptor},
      {Verb::kMemoryFromDescriptor}},
     {{Verb::kStartAfter}, {Verb::kMemoryFromDescriptor}, {Verb::kCopyMemory, {1, 0}}}},
    {0, {}, {{Verb::kCompute}}},
};

Script script_of(const Model& model, uint32_t seed_index) {
  const ExecutionMode& mode = kExecutionModes[seed_index % std::size(kExecutionModes)];
  Script script = {{Verb::kSettings, {static_cast<int32_t>(seed_index % 5)}}};
  for (int32_t i = 0; i < std::ssize(model.graphs); ++i) {
    build(model.graphs[i], i, seed_index % 4 != 0 && model.graphs.size() == 1, script);
  }
  script.insert(script.end(),
                {{Verb::kNewCompilation}, {Verb::kFinishCompilation}, {Verb::kNewExecution}});
  script.insert(script.end(), mode.before.begin(), mode.before.end());
  const Graph& graph = model.main();
  for (int32_t i = 0; i < std::ssize(graph.inputs); ++i) {
    const Bytes& data = *graph.input(i).data;
    script.push_back(
        {Verb::kSetInput, with_contents({0, i, 0, 0, data.empty() ? -1 : 0, 0}, data)});
  }
  for (int32_t i = 0; i < std::ssize(graph.outputs); ++i) {
    script.push_back({Verb::kSetOutput, {0, i, i == 0 ? mode.output_source : 0}});
  }
  script.insert(script.end(), mode.after.begin(), mode.after.end());
  script.push_back({Verb::kAskResults});
  return script;
}

}  // namespace
}  // namespace linnet::fuzz

int main(int argc, char** argv) {
  using namespace linnet;
  if (argc != 3) {
    std::cerr << "usage: nnapi_seeds FOLDER CONFORMANCE_MODELS\n";
    return 2;
  }
  uint32_t seed_index = 0;
  for (const conformance::Spec& spec : conformance::load_specs(argv[2])) {
    for (const conformance::Model& model : spec.models) {
      // Sampled by a hash, since a fixed stride would alias with the cycles in a spec's variations.
      if (std::hash<std::string>()(model.name) % fuzz::kOneModelIn != 0) continue;
      const fuzz::Bytes input = store(fuzz::script_of(model, seed_index++));
      std::ofstream(argv[1] + ("/" + std::to_string(model.number)), std::ios::binary)
          .write(reinterpret_cast<const char*>(input.data()), std::ssize(input));
    }
  }
}
