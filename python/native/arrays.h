// SPDX-License-Identifier: Apache-2.0

// Copies and views between tensors and NumPy arrays. The `try_` functions are fast paths for the
// usual cases; linnet/_tensor.py handles the rest.
#pragma once

#include "python/native/session.h"

namespace linnet::python {

// `table` is NumPy's _ARRAY_API, and `dtypes` maps a TfLiteType to its dtype.
void use_numpy(const py::capsule& table, const py::dict& dtypes);

// False unless the value is a contiguous array of a shown tensor's own type and shape.
bool try_write(Session& session, py::handle index, py::handle value, int subgraph);
// These give None unless it is a shown tensor of numbers, with data and dimensions.
py::object try_read(Session& session, py::handle index, int subgraph);
py::object try_view(Session& session, py::handle index);

// An array that views a tensor's memory; `dtype` and `shape` must match its size in bytes. The
// session cannot run while the array exists.
py::object view(Session& session, int index, int subgraph, py::handle dtype,
                const std::vector<int>& shape);

}  // namespace linnet::python
