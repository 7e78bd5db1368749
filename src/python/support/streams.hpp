// The many ways in which Python code names a stream or a device.
#pragma once

#include <nanobind/nanobind.h>

#include "cupola/device.hpp"

namespace cupola::python {

namespace nb = nanobind;

/// As `nb::isinstance`, without a search for the class at each call. For classes of cupola._core, which stays loaded.
template <class T>
bool is_instance(nb::handle object) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<T>().ptr());
  return PyObject_TypeCheck(object.ptr(), type);
}

/// Takes a Stream, an object with `__cuda_stream__` (which it keeps alive), a CuPy or torch stream, a CUstream or an
/// address. Raises TypeError for anything else, None included.
Stream to_stream(nb::handle object);

/// Takes a Device or an ordinal; None is the current device.
Device to_device(nb::handle object);

/// The one Python object for `device`.
nb::object device_object(Device device);

}  // namespace cupola::python
