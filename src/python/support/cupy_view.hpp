// Reading a CuPy array straight from its fields, since CuPy has no C interface for it.
#pragma once

#include "python/support/array_view.hpp"

namespace cupola::python {

bool is_cupy_array_type(PyTypeObject* type);

/// Where the fields lie is found once, and checked against the array's public attributes. Returns false, for the caller
/// to use a public protocol, if that check fails or cannot be made yet.
bool view_cupy_array(nb::handle object, ArrayView& view);

}  // namespace cupola::python
