// A bad argument that is caught before the driver sees it, to say more than the driver would.
#pragma once

#include <stdexcept>

namespace cupola {

/// The driver would have answered CUDA_ERROR_INVALID_VALUE, so in Python this is a CUDAError too.
struct [[gnu::visibility("default")]] InvalidValue : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

}  // namespace cupola
