// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "python/native/session.h"

namespace linnet::python {

// try_write, try_read, try_view and invoke as plain built-in functions, bound to one session. A
// small model runs in a microsecond, and each call through pybind11's dispatcher takes a third of
// that.
py::tuple make_shortcuts(std::shared_ptr<Session> session);

}  // namespace linnet::python
