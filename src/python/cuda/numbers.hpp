// Converting a number argument to the type that a signature declares.
#pragma once

#include <dlpack/dlpack.h>

namespace cupola::python {

/// Converts in place, in 16 bytes of room. As in a kernel, integers wrap and floats are cut towards zero.
/// Raises ValueError for a float that no 64-bit integer can hold.
void convert_number(void* place, DLDataType from, DLDataType to);

}  // namespace cupola::python
