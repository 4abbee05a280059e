// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "runtime/plan/program.h"

// A survey is a dry run: it propagates shapes through a staged graph without any data, and plans
// each stage whose input shapes and key inputs are known, in subgraphs too. Shapes pass through a
// WHILE whose body keeps them, and through an IF whose branches agree.

namespace linnet {

// Plans the graph, and returns its outputs' shapes. Those that depend on data are not static.
Result<std::vector<Shape>> survey_shapes(const Program& program, int graph,
                                         std::span<const Shape> input_shapes);

struct Outline {
  std::vector<Shape> output_shapes;
  std::map<int, int64_t> macs;  // By the number of the caller's operation.
};

// The output shapes and the multiply-adds, without compiling anything.
Result<Outline> survey_outline(const Program& program, int graph,
                               std::span<const Shape> input_shapes);

// Where the operations run, from the inputs' declared shapes. Stages that cannot be planned yet are
// forecast from their types. Without `makes_plans`, nothing is compiled.
Result<Report> survey_placement(const Program& program, int graph, bool makes_plans);

}  // namespace linnet
