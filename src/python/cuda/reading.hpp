// How a kernel argument is read, which follows from its Python type.
#pragma once

#include "python/support/item_type.hpp"
#include "python/support/type_cache.hpp"

namespace cupola::python {

enum class Sort : std::uint8_t {
  own,
  numpy_scalar,
  integer,
  real,
  complex,
  boolean,
  none,
  tuple,
  members,
  composite,
  object,
  tensor_map,
  packed,
  host,
  list,
  name,  ///< A string, a dtype or a member of an enumeration that is no number.
  other
};

struct Reading {
  Sort sort = Sort::other;
  std::uint32_t offset = 0;  ///< Of an own array within its Python object.
  const ItemType* item = nullptr;
};

Reading choose_reading(nb::handle value);

[[gnu::always_inline]] inline Reading reading_of(PyObject* value) {
  static constinit TypeCache<Reading> readings;
  return readings.get(Py_TYPE(value), [&] { return choose_reading(value); });
}

/// Floats, complex numbers and NumPy's scalars hold their value right after the object's head.
inline const void* stored_number(const PyObject* number) { return number + 1; }

}  // namespace cupola::python
