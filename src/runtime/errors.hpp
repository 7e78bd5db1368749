// The failures that only launches of Python kernels tell apart.
#pragma once

#include "cupola/error.hpp"

namespace cupola::runtime {

/// A launch needs more shared memory than a block can have.
struct SharedMemoryError : DriverError {
  explicit SharedMemoryError(const DriverError& refusal) : DriverError(refusal) {}
};

}  // namespace cupola::runtime
