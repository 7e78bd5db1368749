// The CUDA runtime API. On a GPU it is libcudart. That library cannot reach the CPU device, so there its calls
// are made of the driver's.
#pragma once

#pragma GCC visibility push(default)
namespace cupola::driver {

/// The function, or null if libcudart lacks it. Throws CudaSupportError, also for a call that the CPU device lacks.
void* runtime_function(const char* name);

/// The release whose signatures `runtime_function` follows, or 0 without a runtime. It does not start CUDA.
int runtime_version();

}  // namespace cupola::driver
#pragma GCC visibility pop
