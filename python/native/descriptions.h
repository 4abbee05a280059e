// SPDX-License-Identifier: Apache-2.0

// Tensors and nodes as plain Python values. linnet/_native.pyi gives their keys.
#pragma once

#include "python/native/session.h"

namespace linnet::python {

py::dict describe_tensor(const TfLiteTensor& tensor);
py::list describe_nodes(TfLiteContext& context);
py::list list_of(std::span<const int> values);

}  // namespace linnet::python
