#include <atomic>
#include <cstdio>
#include <cupola/error.hpp>

#include "driver/cpu_device.hpp"
#include "driver/session.hpp"
#include "driver/table.hpp"
#include "driver/warnings.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

std::atomic<bool (*)(const std::string&) noexcept> warning_handler;

/// The detail, if any, must have been taken before: the CPU device appends one that nobody has taken.
std::string describe(CUresult code, std::string_view call, std::string_view detail = {}) {
  const char* text = nullptr;
  if (CUPOLA_TRY(cuGetErrorString, code, &text) != CUDA_SUCCESS) text = "unknown error";
  return concat(call, ": ", text, " (", error_name(code), ')', detail.empty() ? "" : ": ", detail);
}

/// Whether the context is gone or unusable, so that releasing what it owned can only fail.
bool ends_context(CUresult code) {
  switch (code) {
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
      return true;
    default:
      return code == CUDA_ERROR_ASSERT || (code >= CUDA_ERROR_HARDWARE_STACK_ERROR && code <= CUDA_ERROR_LAUNCH_FAILED);
  }
}

}  // namespace

DriverError::DriverError(CUresult code, std::string_view call) : DriverError(code, call, describe(code, call)) {}

DriverError::DriverError(CUresult code, std::string_view call, const std::string& message)
    : Error(message), code(code), call(call) {}

CompileError::CompileError(std::string_view message, std::string log, int code)
    : Error(concat(message, log.empty() ? "" : "\n", log)), log(std::move(log)), code(code) {}

std::string error_name(CUresult code) {
  const char* name = nullptr;
  return CUPOLA_TRY(cuGetErrorName, code, &name) == CUDA_SUCCESS ? name : concat("CUresult ", static_cast<int>(code));
}

void throw_driver_error(CUresult code, std::string_view call) {
  driver::initialize();
  const std::string detail = take_failure_detail(code);
  if (code == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER) {
    if (const int needed = driver::version_needed(call)) {
      throw DriverTooOldError(code, call,
                              concat(call, " needs CUDA ", driver::version_text(needed), "; this driver has ",
                                     driver::version_text(driver::version())));
    }
  }
  if (code == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemoryError(code, call, describe(code, call, detail));
  throw DriverError(code, call, describe(code, call, detail));
}

void warn_on_failure(CUresult code, std::string_view call) noexcept {
  if (code == CUDA_SUCCESS || ends_context(code) || !driver::is_initialized()) return;
  const std::string detail = take_failure_detail(code);
  warn(describe(code, call, detail));
}

void warn(const std::string& message) noexcept {
  if (const auto handler = warning_handler.load(); handler != nullptr && handler(message)) return;
  std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
}

void set_warning_handler(bool (*handler)(const std::string&) noexcept) noexcept { warning_handler = handler; }

}  // namespace cupola
