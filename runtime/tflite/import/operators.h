// SPDX-License-Identifier: Apache-2.0

// The table of the TFLite operators that we translate.
#pragma once

#include "runtime/tflite/import/operation.h"

namespace linnet::tflite {

struct OperatorRow {
  TfLiteBuiltinOperator code;
  Op op;  // The graph operation that does the work, the main one of several, or kCount for none.
  // The import rule. Null if the operands carry over as they are, and there are no options.
  Status (*translate)(Operation& op) = nullptr;
  bool takes_handles = false;  // Whether it accepts resource handles and tensor lists.
  const char* custom_name = nullptr;
};

constexpr OperatorRow custom(const char* name, Op op, Status (*translate)(Operation&)) {
  return {.code = kTfLiteBuiltinCustom, .op = op, .translate = translate, .custom_name = name};
}

// Runs a row's rule. Where the operation cannot compute on bfloat16, uint64 or strings, it converts
// the inputs and outputs.
Status translate_with_conversions(const OperatorRow& row, Operation& op);

// Null if we lack the operator.
const OperatorRow* find_operator(const SourceOperator& op);

// The table of docs/tflite-operators.md.
std::string operator_table_markdown();

// The families of rows, one file each.
std::span<const OperatorRow> control_operators();
std::span<const OperatorRow> custom_operators();
std::span<const OperatorRow> layer_operators();
std::span<const OperatorRow> layout_operators();
std::span<const OperatorRow> list_operators();
std::span<const OperatorRow> math_operators();
std::span<const OperatorRow> signal_operators();
std::span<const OperatorRow> stateful_operators();
std::span<const OperatorRow> string_operators();
std::span<const OperatorRow> window_operators();

}  // namespace linnet::tflite
