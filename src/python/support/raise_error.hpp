// Raising the exceptions of `cupola.core._errors` that have no C++ class.
#pragma once

#include <nanobind/nanobind.h>

namespace cupola::python {

[[noreturn]] inline void raise_error(const char* class_name, const char* message) {
  PyErr_SetString(nanobind::module_::import_("cupola.core._errors").attr(class_name).ptr(), message);
  throw nanobind::python_error();
}

}  // namespace cupola::python
