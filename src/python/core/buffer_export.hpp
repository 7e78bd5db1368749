// A Buffer as DLPack sees it.
#pragma once

#include <dlpack/dlpack.h>

#include "python/core/module.hpp"

namespace cupola::python {

DLDevice dlpack_device(const Buffer& buffer);

/// Makes `stream`, the argument of `__dlpack__`, wait for the stream that the buffer was allocated on.
void order_consumer(const Buffer& buffer, nb::handle stream);

}  // namespace cupola::python
