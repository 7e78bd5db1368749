// Keeping alive what captured work uses.
#pragma once

#include <cuda.h>

#include "cupola/handle.hpp"

namespace cupola {

/// Whether any graph builder is capturing. It costs one load, and guards the call below on fast paths.
bool any_capture_active() noexcept;

/// If `stream` is being captured, `owner` lives as long as the graph and all that is made from it. Returns whether so.
bool keep_alive_if_capturing(CUstream stream, Owner owner);

}  // namespace cupola
