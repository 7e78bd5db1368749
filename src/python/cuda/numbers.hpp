// Reading number arguments, and converting them to the types that a signature declares.
#pragma once

#include <Python.h>
#include <dlpack/dlpack.h>

#include <cstdint>

namespace cupola::python {

/// `PyLong_AsLongLongAndOverflow` for an exact `int`, without the call for a small one.
inline std::int64_t read_integer(PyObject* number, int& overflow) {
#if PY_VERSION_HEX >= 0x030C0000
  auto* integer = reinterpret_cast<PyLongObject*>(number);
  if (PyUnstable_Long_IsCompact(integer)) return PyUnstable_Long_CompactValue(integer);
#endif
  return PyLong_AsLongLongAndOverflow(number, &overflow);
}

/// Converts in place, in 16 bytes of room. As in a kernel, integers wrap and floats are cut towards zero.
/// Raises ValueError for a float that no 64-bit integer can hold.
void convert_number(void* place, DLDataType from, DLDataType to);

}  // namespace cupola::python
