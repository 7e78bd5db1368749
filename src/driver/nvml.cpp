#include "driver/nvml.hpp"

#include "driver/libraries.hpp"
#include "driver/session.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

void* find(const char* symbol) {
  if (void* found = driver::nvml_of_cpu_device(symbol)) return found;
  if (!driver::has_library(driver::Library::nvml)) {
    throw NvmlError(NVML_ERROR_LIBRARY_NOT_FOUND,
                    "NVML (libnvidia-ml.so.1) was not found. It is part of NVIDIA's driver");
  }
  if (void* found = driver::find_symbol(driver::Library::nvml, symbol)) return found;
  throw NvmlError(NVML_ERROR_FUNCTION_NOT_FOUND, concat(symbol, " needs a newer NVIDIA driver"));
}

}  // namespace

void* nvml_function(const char* symbol) {
  // A failure is tried again by the next call. There is no shutdown: other threads may use NVML until the very end.
  [[maybe_unused]] static const bool initialized = [] {
    check(reinterpret_cast<decltype(&nvmlInit_v2)>(find("nvmlInit_v2"))(), "nvmlInit");
    return true;
  }();
  return find(symbol);
}

void check(nvmlReturn_t status, std::string_view call) {
  if (status == NVML_SUCCESS) return;
  throw NvmlError(status,
                  concat(call, ": ", reinterpret_cast<decltype(&nvmlErrorString)>(find("nvmlErrorString"))(status)));
}

}  // namespace cupola
