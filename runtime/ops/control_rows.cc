#include "runtime/ops/nnapi_operands.h"

namespace linnet {
namespace {

void read_call_operands(NnapiOperands& operands) {
  const int32_t first = operands.subgraph();
  operands.set(Subgraphs{first, operands.subgraph()});
  constexpr OperandTypes kValues = operand::kTensors | operand::kScalars;
  for (size_t i = operands.op() == Op::kIf ? 3 : 2; i < operands.input_count(); ++i) {
    operands.tensor(kValues);
  }
  operands.require(operands.output_count() > 0, "there is no output");
  for (size_t i = 0; i < operands.output_count(); ++i) operands.output(kValues);
}

void read_if_operands(NnapiOperands& operands) {
  operands.tensor(operand::kBool, {1, 1});
  operands.require(operands.input_tensor(0).shape.is_compatible_with({1}),
                   "the condition must have shape [1]");
  read_call_operands(operands);
}

constexpr uint32_t kTraits = kRunByRuntime | kStateful;

constexpr OpRow kRows[] = {
    {.op = Op::kIf,
     .name = "IF",
     .signature = "B *~ -> *~",
     .traits = kTraits,
     .feature_level = 4,
     .nnapi_operands = read_if_operands},
    {.op = Op::kWhile,
     .name = "WHILE",
     .signature = "*~ -> *~",
     .traits = kTraits,
     .feature_level = 4,
     .nnapi_operands = read_call_operands},
    {.op = Op::kAssignVariable, .name = "ASSIGN_VARIABLE", .signature = "* ->", .traits = kTraits},
    {.op = Op::kCallOnce, .name = "CALL_ONCE", .signature = "->", .traits = kTraits},
    {.op = Op::kComposite, .name = "COMPOSITE", .signature = "*~ -> *~", .traits = kTraits},
    {.op = Op::kExternal, .name = "CUSTOM", .signature = "*~ -> *~", .traits = kTraits},
    {.op = Op::kReadVariable, .name = "READ_VARIABLE", .signature = "-> *", .traits = kTraits},
};

}  // namespace

std::span<const OpRow> control_rows() { return kRows; }

}  // namespace linnet
