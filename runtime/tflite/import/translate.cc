// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/translate.h"

#include <set>

#include "runtime/ops/table.h"
#include "runtime/tflite/import/foreign.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {

bool is_supported(const SourceOperator& op) { return find_operator(op) != nullptr; }

Status check_none_missing(const SourceModel& source, const Edits& edits, OperatorKinds kinds) {
  std::set<std::pair<int32_t, std::string_view>> seen;
  std::string missing;
  bool needs_flex = false;
  bool matters = kinds == OperatorKinds::kAll;
  for (int index = 0; index < std::ssize(source.subgraphs); ++index) {
    if (is_for_validation(source.subgraphs[index])) continue;
    const OperatorList operators(source, edits, index);
    for (size_t position = 0; position < operators.size(); ++position) {
      const OperatorUse use = operators[position];
      const SourceOperator& op = use.source;
      if (use.external != nullptr || is_supported(op)) continue;
      if (!seen.emplace(op.code, op.custom_name).second) continue;
      const bool is_custom = op.code == kTfLiteBuiltinCustom;
      matters |= !is_custom;
      if (const std::string_view accelerator = accelerator_of(op.custom_name);
          kinds == OperatorKinds::kAll && !accelerator.empty()) {
        return unsupported("the model was compiled for ", accelerator, " (operator ",
                           op.custom_name,
                           "): load its delegate, or use the file that it was compiled from");
      }
      needs_flex |= is_flex(op.custom_name);
      missing += cat(missing.empty() ? "" : ", ", operator_name(op), is_custom ? " (custom)" : "");
    }
  }
  if (missing.empty() || !matters) return {};
  return unsupported(
      "the model has operators that Linnet lacks: ", missing,
      needs_flex ? ". It needs full TensorFlow (Flex): convert it without SELECT_TF_OPS" : "");
}

Result<Model> translate(const SourceModel& source, const Edits& edits, Resources& resources) {
  LINNET_TRY(check_none_missing(source, edits, OperatorKinds::kAll));
  ModelBuilder builder(source, edits, resources);
  LINNET_TRY(builder.add_entry(0));
  for (const Signature& signature : source.signatures) {
    LINNET_TRY(builder.add_entry(signature.subgraph)
                   .within(cat("signature '", printable(signature.key), "'")));
  }
  builder.model().variables = resources.variables;
  return std::move(builder.model());
}

Result<Model> translate(const SourceModel& source) {
  Resources resources;
  return translate(source, {}, resources);
}

}  // namespace linnet::tflite
