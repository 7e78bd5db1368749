// Letting C++ objects keep Python objects alive.
#pragma once

#include <nanobind/nanobind.h>

#include "cupola/handle.hpp"

namespace cupola::python {

namespace nb = nanobind;

/// The deleter of such an owner. It is safe on any thread, and does nothing once the interpreter is gone.
struct DropReference {
  void operator()(const void* object) const noexcept;
};

/// None gives an empty owner.
Owner keep(nb::object object);

/// The object that `owner` keeps, or None if it came from anywhere but `keep`.
nb::object kept_object(const Owner& owner);

}  // namespace cupola::python
