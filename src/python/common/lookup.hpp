// Reading from what Python code in another thread can change.
#pragma once

#include <nanobind/nanobind.h>

namespace cupola::python {

#ifdef Py_GIL_DISABLED

/// Null if there is nothing. With the GIL it is borrowed, and lasts until Python code runs.
using Found = nanobind::object;

inline Found dict_item(PyObject* dict, PyObject* key) {
  PyObject* item = nullptr;
  if (PyDict_GetItemRef(dict, key, &item) < 0) throw nanobind::python_error();
  return nanobind::steal(item);
}
inline Found dict_item(PyObject* dict, const char* key) { return dict_item(dict, nanobind::str(key).ptr()); }
inline Found cell_value(PyObject* cell) { return nanobind::steal(PyCell_Get(cell)); }

#else

using Found = nanobind::handle;

inline Found dict_item(PyObject* dict, PyObject* key) { return PyDict_GetItem(dict, key); }
inline Found dict_item(PyObject* dict, const char* key) { return PyDict_GetItemString(dict, key); }
inline Found cell_value(PyObject* cell) { return PyCell_GET(cell); }

#endif

/// Null if it has not been imported.
inline nanobind::object imported(const char* module) {
  return nanobind::borrow(dict_item(PyImport_GetModuleDict(), module));
}

}  // namespace cupola::python
