// SPDX-License-Identifier: Apache-2.0

// The test models in memory, where the suites can derive others from them.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "generated_tests/models_generated.h"

namespace linnet::conformance {

using Bytes = std::vector<uint8_t>;
using Indices = std::vector<uint32_t>;
using format::Check;
using format::Outcome;
using format::Role;

// Something is wrong with the library under test, or with how the suite was started.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// models.fbs describes the fields.
struct Operand {
  int32_t type = 0;
  Role role = Role::Temporary;
  Indices dimensions;
  float scale = 0;
  int32_t zero_point = 0;
  std::vector<float> channel_scales;
  uint32_t channel_dimension = 0;
  // An allocation of its own, so that a sanitizer sees a read past its end.
  std::shared_ptr<const Bytes> data = std::make_shared<Bytes>();
  uint32_t subgraph = 0;
  Check check = Check::Elements;
  double atol = 0;
  double rtol = 0;
  std::vector<float> probabilities;
};

struct Operation {
  int32_t type = 0;
  Indices inputs;
  Indices outputs;
};

struct Graph {
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  Indices inputs;
  Indices outputs;

  const Operand& input(size_t index) const { return operands[inputs[index]]; }
  const Operand& output(size_t index) const { return operands[outputs[index]]; }
};

struct Model {
  std::string name;     // OPERATION/example/choices.../type[/feed]
  uint32_t number = 0;  // Its index among all models. Suites vary their choices by it.
  std::vector<Graph> graphs;
  bool relaxed = false;
  bool has_signed_twin = false;
  Outcome outcome = Outcome::Success;
  std::string data_type;
  bool fed = false;

  Graph& main() { return graphs.back(); }
  const Graph& main() const { return graphs.back(); }
};

struct Spec {
  std::string operation;
  bool is_chains = false;
  std::vector<Model> models = {};
};

// Reads the generator's output.
std::vector<Spec> load_specs(const std::string& path);

// The same model with int8 in place of uint8.
Model signed_twin(Model model);

}  // namespace linnet::conformance
