// For functions that CPython calls directly, without nanobind in between.
#pragma once

#include <nanobind/nanobind.h>
#include "python/common/state_lock.hpp"

namespace cupola::python {

/// Sets the Python exception that nanobind's translators make of the C++ one that is being handled.
[[gnu::noinline]] inline void set_current_exception() noexcept {
  static PyObject* rethrow = nullptr;  // Made once, since a function of nanobind's is immortal without the GIL.
  if (!rethrow) rethrow = nanobind::cpp_function([] { throw; }).release().ptr();
  Py_XDECREF(PyObject_CallNoArgs(rethrow));
}

/// The object that `body` returns as a new reference, or null with an exception set.
PyObject* guarded(auto body) noexcept {
  const StateLock lock;
  try {
    return body().release().ptr();
  } catch (...) {
    set_current_exception();
    return nullptr;
  }
}

}  // namespace cupola::python
