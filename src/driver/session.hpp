// Which driver this process uses.
#pragma once

#include <cuda.h>

#include <string>

#include "driver/cpu_device.hpp"

namespace cupola::driver {

/// libcuda as it is installed: loaded, but not started.
struct NvidiaDriver {
  void* handle = nullptr;
  int version = 0;
  bool absent = false;  ///< There is no driver, as opposed to a broken one.
  std::string problem;
};

const NvidiaDriver& nvidia_driver();

struct Session {
  GetProcAddress get_proc_address = nullptr;  ///< Null if no device can be used; `failure` and `problem` say why.
  int version = 0;
  bool cpu = false;
  CUresult failure = CUDA_SUCCESS;
  std::string problem;

  void* find(const char* name, int signature_version, bool per_thread_stream = false) const;
};

/// Picks the device and starts its driver, once.
const Session& session() noexcept;

/// Whether `session` would pick a GPU, as far as that can be told without starting CUDA.
bool expects_gpu();

/// The CPU device's version of an NVML function, if NVML is to describe that device; or else null. It is, when the CPU
/// device was asked for, or would be picked on a machine without NVML. It does not start CUDA.
[[gnu::visibility("default")]] void* nvml_of_cpu_device(const char* symbol);

/// Whether stream 0 means each thread's own default stream in what `lookup` and `runtime_function` give, and
/// whether that stream is the object model's default.
bool wants_per_thread_stream();

/// The CUDA version of the driver that is or would be picked, or 0 without one. It does not start CUDA.
[[gnu::visibility("default")]] int expected_version();

}  // namespace cupola::driver
