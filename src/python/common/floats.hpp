// Floats where integers are expected. Programs compute sizes with `/`, and cuda.core and cuda.bindings take the result.
#pragma once

#include <Python.h>

#include <cmath>
#include <cstring>
#include <optional>

namespace cupola::python {

/// The value of a Python or NumPy float, if it is finite.
inline std::optional<double> finite_float(PyObject* value) {
  if (!PyFloat_Check(value) && std::strncmp(Py_TYPE(value)->tp_name, "numpy.float", 11) != 0) return {};
  const double number = PyFloat_AsDouble(value);
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

/// The value of such a float, if it has no fraction.
inline std::optional<double> whole_float(PyObject* value) {
  const auto number = finite_float(value);
  return number && *number == std::trunc(*number) ? number : std::nullopt;
}

/// As `PyNumber_Index`, but it also takes a float without a fraction.
inline PyObject* whole_number(PyObject* value) {
  const auto number = PyLong_Check(value) ? std::nullopt : whole_float(value);
  return number ? PyLong_FromDouble(*number) : PyNumber_Index(value);
}

}  // namespace cupola::python
