#pragma once

#include <map>

#include "runtime/plan/program.h"

// Going through a graph with shapes but no data. Each stage whose shapes and keys are known is
// planned, in subgraphs too. A loop that keeps its shapes, or an IF whose branches agree, passes
// them on.

namespace linnet {

// The shapes of the outputs. Those that depend on data are not static.
Result<std::vector<Shape>> survey_shapes(const Program& program, int graph,
                                         std::span<const Shape> input_shapes);

struct Outline {
  std::vector<Shape> output_shapes;
  std::map<int, int64_t> macs;  // By the number of the caller's operation.
};

// The same without compiling anything.
Result<Outline> survey_outline(const Program& program, int graph,
                               std::span<const Shape> input_shapes);

// Where the operations run, from the inputs' declared shapes. Stages that cannot be planned yet are
// forecast from their types. Without `makes_plans`, nothing is compiled.
Result<Report> survey_placement(const Program& program, int graph, bool makes_plans);

}  // namespace linnet
