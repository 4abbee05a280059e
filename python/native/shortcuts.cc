// SPDX-License-Identifier: Apache-2.0

#include "python/native/shortcuts.h"

#include "python/native/arrays.h"

namespace linnet::python {
namespace {

using Arguments = PyObject* const*;

int subgraph_of(PyObject* number) {
  const long subgraph = PyLong_AsLong(number);
  if (subgraph == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return subgraph == static_cast<int>(subgraph) ? static_cast<int>(subgraph) : -1;
}

py::object write(Session& session, Arguments arguments) {
  return py::bool_(try_write(session, arguments[0], arguments[1], subgraph_of(arguments[2])));
}
py::object read(Session& session, Arguments arguments) {
  return try_read(session, arguments[0], subgraph_of(arguments[1]));
}
py::object look(Session& session, Arguments arguments) { return try_view(session, arguments[0]); }
py::object invoke(Session& session, Arguments /*arguments*/) {
  session.run([&] {
    session.has_new_inputs = false;
    return api.InterpreterInvoke(session.handle());
  });
  return py::none();
}

template <auto kFunction, Py_ssize_t kCount>
PyObject* call(PyObject* capsule, Arguments arguments, Py_ssize_t count) {
  if (count != kCount) return PyErr_Format(PyExc_TypeError, "It takes %zd arguments", kCount);
  try {
    const auto* session =
        static_cast<std::shared_ptr<Session>*>(PyCapsule_GetPointer(capsule, nullptr));
    return kFunction(**session, arguments).release().ptr();
  } catch (const std::exception&) {
    py::detail::translate_exception(std::current_exception());
    return nullptr;
  }
}

template <auto kFunction, Py_ssize_t kCount>
py::object bind(const py::capsule& session) {
  static PyMethodDef definition{
      "shortcut", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call<kFunction, kCount>)),
      METH_FASTCALL, nullptr};
  PyObject* function = PyCFunction_New(&definition, session.ptr());
  if (function == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(function);
}

}  // namespace

py::tuple make_shortcuts(std::shared_ptr<Session> session) {
  const py::capsule self(new std::shared_ptr(std::move(session)),
                         [](void* held) { delete static_cast<std::shared_ptr<Session>*>(held); });
  return py::make_tuple(bind<write, 3>(self), bind<read, 2>(self), bind<look, 1>(self),
                        bind<invoke, 0>(self));
}

}  // namespace linnet::python
