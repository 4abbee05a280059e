// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/status.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// TFLite has appended members to some TfLite...Params structs over time; builtin_op_data.h marks
// them "late". A host does not say which it has, and applies those it has whatever operator version
// the file declares. So where the version does not prove that a late member exists, non-zero bytes
// there may be an option or heap garbage. This refuses such an operator.
Status check_late_params(const SourceOperator& op);

}  // namespace linnet::tflite
