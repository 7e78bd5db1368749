// The exceptions that Cupola throws. Bad arguments throw std::invalid_argument or std::out_of_range.
#pragma once

#include <cuda.h>

#include <stdexcept>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace cupola {

/// The base of every failure that comes from a CUDA library, or from its absence.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A driver call failed: "cuMemAlloc: out of memory (CUDA_ERROR_OUT_OF_MEMORY)".
struct DriverError : Error {
  DriverError(CUresult code, std::string_view call);
  DriverError(CUresult code, std::string_view call, const std::string& message);
  CUresult code;
  std::string call;
};

struct OutOfMemoryError : DriverError {
  using DriverError::DriverError;
};

/// The driver is older than the call: "cuX needs CUDA 12.8; this driver has 12.4".
struct DriverTooOldError : DriverError {
  using DriverError::DriverError;
};

/// CUDA cannot be used in this process: no driver, no GPU, a broken driver, or a fork after CUDA was started.
struct CudaSupportError : Error {
  using Error::Error;
};

/// A CUDA library, or a function of one, is not installed. The message says how to get it.
struct LibraryNotFoundError : CudaSupportError {
  using CudaSupportError::CudaSupportError;
};

/// A tool rejected its input. `what()` is the message followed by the log.
struct CompileError : Error {
  CompileError(std::string_view message, std::string log, int code = 0);
  std::string log;
  int code;  ///< The status in the tool's own enum.
};

struct NvrtcError : CompileError {
  using CompileError::CompileError;
};

struct NvvmError : CompileError {
  using CompileError::CompileError;
};

struct LinkError : CompileError {
  using CompileError::CompileError;
};

/// An NVML call failed.
struct NvmlError : Error {
  NvmlError(int status, const std::string& message) : Error(message), code(status) {}
  int code;  ///< An nvmlReturn_t.
};

/// Throws the exception that fits `code`.
[[noreturn]] void throw_driver_error(CUresult code, std::string_view call);

inline void check(CUresult code, std::string_view call) {
  if (code != CUDA_SUCCESS) [[unlikely]] {
    throw_driver_error(code, call);
  }
}

/// For destructors: reports a failure on stderr. It is silent where the resource is gone anyway: at exit, in a forked
/// child, and once the context has been destroyed or has faulted.
void warn_on_failure(CUresult code, std::string_view call) noexcept;

/// "CUDA_ERROR_OUT_OF_MEMORY".
std::string error_name(CUresult code);

}  // namespace cupola
#pragma GCC visibility pop
