// SPDX-License-Identifier: Apache-2.0

#include "python/native/arrays.h"

#include <pybind11/numpy.h>

#include <algorithm>

namespace linnet::python {
namespace {

using Flags = py::detail::npy_api;

// The entries of NumPy's C API table that we use, which NumPy 1 and 2 have at the same indices.
// Debian's pybind11 predates NumPy 2, and cannot find that version's table.
struct Numpy {
  PyTypeObject* ndarray;
  PyObject* (*new_from_descr)(PyTypeObject* type, PyObject* dtype, int rank, const intptr_t* shape,
                              const intptr_t* strides, void* data, int flags, PyObject* prototype);
  int (*set_base_object)(PyObject* array, PyObject* base);
  // By TfLiteType, with an element's size. They last for as long as the process.
  std::vector<std::pair<PyObject*, size_t>> dtypes;
} numpy;

// Null unless the tensor's bytes are just its elements, as NumPy lays them out.
PyObject* plain_dtype(const TfLiteTensor* tensor) {
  if (tensor == nullptr || static_cast<size_t>(tensor->type) >= numpy.dtypes.size() ||
      tensor->data.data == nullptr || tensor->allocation_type == kTfLiteMmapRo) {
    return nullptr;
  }
  auto [dtype, bytes] = numpy.dtypes[tensor->type];
  for (const int size : values_of(tensor->dims)) bytes *= static_cast<size_t>(size);
  return bytes == tensor->bytes ? dtype : nullptr;
}

// Converts a Python index. One that does not fit an int gives -1.
int number_of(py::handle index) {
  const Py_ssize_t number = PyNumber_AsSsize_t(index.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return number == static_cast<int>(number) ? static_cast<int>(number) : -1;
}

TfLiteTensor* shown_tensor(Session& session, int index, int subgraph) {
  return session.is_shown(subgraph, index) ? &session.fetch(subgraph, index) : nullptr;
}

// Null data gives the array memory of its own.
py::object make_array(std::span<const int> dims, PyObject* dtype, void* data = nullptr,
                      int flags = 0) {
  intptr_t shape[32];
  if (dims.size() > std::size(shape)) throw py::value_error("The tensor has too many dimensions");
  std::ranges::copy(dims, shape);
  PyObject* array =
      numpy.new_from_descr(numpy.ndarray, py::handle(dtype).inc_ref().ptr(),
                           static_cast<int>(dims.size()), shape, nullptr, data, flags, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(array);
}

// The base object of a view. It keeps the session alive, and counts as one of its views.
struct Pin {
  explicit Pin(Session& pinned) : session(pinned.shared_from_this()) { ++session->view_count; }
  ~Pin() { --session->view_count; }

  std::shared_ptr<Session> session;
};

py::object make_view(Session& session, std::span<const int> dims, PyObject* dtype, void* data,
                     bool is_constant) {
  py::object array = make_array(dims, dtype, data, is_constant ? 0 : Flags::NPY_ARRAY_WRITEABLE_);
  auto pin = std::make_unique<Pin>(session);
  PyObject* base = PyCapsule_New(pin.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<Pin*>(PyCapsule_GetPointer(capsule, nullptr));
  });
  if (base == nullptr) throw py::error_already_set();
  pin.release();
  if (numpy.set_base_object(array.ptr(), base) != 0) throw py::error_already_set();
  return array;
}

}  // namespace

void use_numpy(const py::capsule& table, const py::dict& dtypes) {
  void** entries = table.get_pointer<void*>();
  numpy.ndarray = static_cast<PyTypeObject*>(entries[2]);
  numpy.new_from_descr = reinterpret_cast<decltype(numpy.new_from_descr)>(entries[94]);
  numpy.set_base_object = reinterpret_cast<decltype(numpy.set_base_object)>(entries[282]);
  for (const auto& [type, dtype] : dtypes) {
    const auto code = type.cast<size_t>();
    numpy.dtypes.resize(std::max(numpy.dtypes.size(), code + 1));
    numpy.dtypes[code] = {dtype.inc_ref().ptr(), dtype.attr("itemsize").cast<size_t>()};
  }
}

bool try_write(Session& session, py::handle index, py::handle value, int subgraph) {
  const std::lock_guard guard(session.lock());
  TfLiteTensor* tensor = shown_tensor(session, number_of(index), subgraph);
  session.has_new_inputs = true;
  if (Py_TYPE(value.ptr()) != numpy.ndarray) return false;
  const py::detail::PyArray_Proxy& source = *py::detail::array_proxy(value.ptr());
  const bool fits =
      source.descr == plain_dtype(tensor) && (source.flags & Flags::NPY_ARRAY_C_CONTIGUOUS_) != 0 &&
      std::ranges::equal(values_of(tensor->dims), std::span(source.dimensions, source.nd));
  if (fits) std::memmove(tensor->data.data, source.data, tensor->bytes);
  return fits;
}

py::object try_read(Session& session, py::handle index, int subgraph) {
  const std::lock_guard guard(session.lock());
  const TfLiteTensor* tensor = shown_tensor(session, number_of(index), subgraph);
  PyObject* const dtype = plain_dtype(tensor);
  if (dtype == nullptr || tensor->dims->size == 0) return py::none();
  py::object array = make_array(values_of(tensor->dims), dtype);
  std::memcpy(py::detail::array_proxy(array.ptr())->data, tensor->data.data, tensor->bytes);
  return array;
}

py::object try_view(Session& session, py::handle index) {
  const std::lock_guard guard(session.lock());
  const int number = number_of(index);
  const TfLiteTensor* tensor = shown_tensor(session, number, 0);
  PyObject* const dtype = plain_dtype(tensor);
  if (dtype == nullptr) return py::none();
  session.has_new_inputs |= std::ranges::count(inputs_of(session), number) != 0;
  return make_view(session, values_of(tensor->dims), dtype, tensor->data.data, false);
}

py::object view(Session& session, int index, int subgraph, py::handle dtype,
                const std::vector<int>& shape) {
  const std::lock_guard guard(session.lock());
  const TfLiteTensor& tensor = session.fetch(subgraph, index);
  session.show(subgraph, index);
  // A large constant is read from the model's file only now.
  void* data = api.TensorData(&tensor);
  if (data == nullptr) throw std::runtime_error("The model's file has changed");
  return make_view(session, shape, dtype.ptr(), data, tensor.allocation_type == kTfLiteMmapRo);
}

}  // namespace linnet::python
