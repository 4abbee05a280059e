#pragma once

#include "runtime/base/status.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// A host does not say which members its TfLite...Params have, and applies those that it has
// whatever version the file declares. Refuses an operator that may have a late member set which its
// version does not prove. Only the host knows whether those bytes are an option or what malloc left
// there.
Status check_late_params(const SourceOperator& op);

}  // namespace linnet::tflite
