// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/registry.h"

namespace linnet::tflite {

void Registry::add(int32_t code, const char* custom_name, const TfLiteRegistration& kernel,
                   int min_version, int max_version) {
  entries_.push_back(
      {code, custom_name != nullptr ? custom_name : "", min_version, max_version, kernel});
}

std::optional<TfLiteRegistration> Registry::find(const SourceOperator& op) const {
  if (resolver_) return resolver_(op);
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (entry->code == op.code && op.version >= entry->min_version &&
        op.version <= entry->max_version &&
        (op.code != kTfLiteBuiltinCustom || entry->custom_name == op.custom_name)) {
      return entry->kernel;
    }
  }
  if (!has_own_operators_) return std::nullopt;
  return TfLiteRegistration{};
}

}  // namespace linnet::tflite
