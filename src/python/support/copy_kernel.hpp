// The kernel for copies that the driver's own calls cannot make. It is PTX, so that copying needs no compiler.
#pragma once

#include <cuda.h>

#include "python/support/copy_plan.hpp"

namespace cupola::python {

/// Queues a plan whose two ends the device can reach, in the current context.
void copy_by_kernel(CopyPlan plan, CUstream stream);

}  // namespace cupola::python
