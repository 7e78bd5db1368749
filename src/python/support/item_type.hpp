// The types of array items, joining NumPy's dtypes with DLPack's codes. Everything here needs the GIL.
#pragma once

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <cstdint>

namespace cupola::python {

namespace nb = nanobind;

/// Each distinct type has one record, which lives as long as the process.
struct ItemType {
  nb::handle dtype;  ///< Null for a type that NumPy only knows through `ml_dtypes`, when that is not installed.
  const char* name;  ///< NumPy's or ml_dtypes' name; null where DLPack has no code for the type.
  DLDataType code;   ///< Meaningful when `name` is set.
  std::uint32_t size;
  std::uint32_t alignment;

  /// `dtype`, or a TypeError that says what to install.
  nb::handle require_dtype() const;
};

/// `dtype` must be a `numpy.dtype`. Raises TypeError for one that holds Python objects.
const ItemType& item_type(nb::handle dtype);

/// Raises BufferError for a code that has no dtype.
const ItemType& item_type(DLDataType code);

/// The `numpy` module.
nb::handle numpy();

/// `numpy.dtype(spec)`.
nb::object to_dtype(nb::handle spec);

}  // namespace cupola::python
