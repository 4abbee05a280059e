// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/operators.h"

#include <algorithm>
#include <array>

#include "runtime/tflite/import/foreign.h"
#include "runtime/tflite/import/schema_generated.h"

namespace linnet::tflite {
namespace {

constexpr size_t kBuiltinCount = static_cast<size_t>(fb::Builtin::MAX) + 1;

using RowsByCode = std::array<const OperatorRow*, kBuiltinCount>;

const RowsByCode& builtin_rows() {
  static const RowsByCode rows = [] {
    RowsByCode by_code{};
    for (const auto family :
         {control_operators(), layer_operators(), layout_operators(), math_operators(),
          stateful_operators(), string_operators(), window_operators()}) {
      for (const OperatorRow& row : family) by_code[row.code] = &row;
    }
    return by_code;
  }();
  return rows;
}

constexpr std::array kCustomFamilies = {custom_operators, signal_operators, list_operators};

bool is_known(int32_t code) { return static_cast<size_t>(code) < kBuiltinCount; }

}  // namespace

const OperatorRow* find_operator(const SourceOperator& op) {
  if (op.code != kTfLiteBuiltinCustom) return is_known(op.code) ? builtin_rows()[op.code] : nullptr;
  for (const auto family : kCustomFamilies) {
    std::string_view name = op.custom_name;
    if (family == list_operators && is_flex(name))
      name.remove_prefix(std::string_view("Flex").size());
    for (const OperatorRow& row : family()) {
      if (name == row.custom_name) return &row;
    }
  }
  return nullptr;
}

const char* builtin_name(int32_t code) {
  return is_known(code) ? fb::EnumNameBuiltin(static_cast<fb::Builtin>(code)) : "";
}

std::string operator_name(const SourceOperator& op) {
  if (op.code == kTfLiteBuiltinCustom) return printable(op.custom_name);
  return is_known(op.code) ? builtin_name(op.code) : cat("builtin ", op.code);
}

std::string operator_table_markdown() {
  std::vector<std::string> lines;
  const auto list = [&](const char* name, const OperatorRow& row, const std::string& code) {
    lines.push_back(cat("| `", name, "` | ", code, " | ",
                        row.op == Op::kCount ? "none" : to_string(row.op), " |\n"));
  };
  for (const OperatorRow* row : builtin_rows()) {
    if (row != nullptr) list(builtin_name(row->code), *row, cat(static_cast<int>(row->code)));
  }
  std::sort(lines.begin(), lines.end());
  const size_t builtins = lines.size();
  for (const auto family : kCustomFamilies) {
    for (const OperatorRow& row : family()) list(row.custom_name, row, "custom");
  }
  std::string text =
      cat(builtins, " builtin and ", lines.size() - builtins, " custom operators:\n\n",
          "| Operator | Code | Graph operation |\n| --- | --- | --- |\n");
  for (const std::string& line : lines) text += line;
  return text;
}

}  // namespace linnet::tflite
