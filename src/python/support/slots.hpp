// For functions that CPython calls directly, without nanobind in between.
#pragma once

#include <nanobind/nanobind.h>

namespace cupola::python {

/// Sets the Python exception that nanobind's translators make of the C++ one that is being handled.
[[gnu::noinline]] inline void set_current_exception() noexcept {
  const nanobind::object rethrow = nanobind::cpp_function([] { throw; });
  Py_XDECREF(PyObject_CallNoArgs(rethrow.ptr()));
}

/// The object that `body` returns as a new reference, or null with an exception set.
PyObject* guarded(auto body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_current_exception();
    return nullptr;
  }
}

}  // namespace cupola::python
