// Foreign arrays whose library would reuse their memory without waiting for our work on it. Needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "cupola/context.hpp"

namespace cupola::python {

/// Keeps `objects` alive until the work now queued on `stream` has finished.
void hold_until_done(const Context& context, CUstream stream, nanobind::object objects);

/// Lets go of the objects whose work has finished.
void release_borrowed();

}  // namespace cupola::python
