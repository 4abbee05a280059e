#include "runtime/tflite/import/translate.h"

#include <set>

#include "runtime/ops/table.h"
#include "runtime/tflite/import/foreign.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

Status check_none_missing(const SourceModel& source, const ExternalOperators& externals) {
  std::set<std::pair<int32_t, std::string_view>> seen;
  std::string missing;
  bool needs_flex = false;
  for (const SourceSubgraph& subgraph : source.subgraphs) {
    // TFLite's benchmarks add these subgraphs to a file, and nothing else runs them.
    if (subgraph.name.starts_with("VALIDATION:")) continue;
    for (const SourceOperator& op : subgraph.operators) {
      if (find_operator(op) != nullptr || (externals.claims && externals.claims(op))) continue;
      if (!seen.emplace(op.code, op.custom_name).second) continue;
      const bool is_custom = op.code == kTfLiteBuiltinCustom;
      if (const std::string_view accelerator = accelerator_of(op.custom_name);
          !accelerator.empty()) {
        return unsupported("the model was compiled for ", accelerator, " (operator ",
                           op.custom_name, "): use the file that it was compiled from");
      }
      needs_flex |= is_flex(op.custom_name);
      missing += cat(missing.empty() ? "" : ", ", operator_name(op), is_custom ? " (custom)" : "");
    }
  }
  if (missing.empty()) return {};
  return unsupported(
      "the model has operators that Linnet lacks: ", missing,
      needs_flex ? ". It needs full TensorFlow (Flex): convert it without SELECT_TF_OPS" : "");
}

}  // namespace

Result<Model> translate(const SourceModel& source, const ExternalOperators& externals,
                        std::shared_ptr<StringPool> strings) {
  LINNET_TRY(check_none_missing(source, externals));
  ModelBuilder builder(source, externals, std::move(strings));
  LINNET_TRY(builder.add_entry(0));
  for (const Signature& signature : source.signatures) {
    LINNET_TRY(builder.add_entry(signature.subgraph)
                   .within(cat("signature '", printable(signature.key), "'")));
  }
  return std::move(builder.model());
}

}  // namespace linnet::tflite
