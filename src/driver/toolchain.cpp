// Statuses and logs of NVRTC, libNVVM and nvJitLink.
#include <iterator>

#include "driver/nvjitlink.hpp"
#include "driver/nvrtc.hpp"
#include "driver/nvvm.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

/// A log that a tool hands out as a size and then as text. It is empty if either call fails.
template <class Handle, class Status>
std::string read_log(Handle handle, Status (*get_size)(Handle, size_t*), Status (*get_text)(Handle, char*)) {
  size_t size = 0;
  if (handle == nullptr || get_size(handle, &size) != 0 || size == 0) return {};
  std::string log(size + 1, '\0');
  if (get_text(handle, log.data()) != 0) return {};
  log.resize(log.find('\0'));
  return log;
}

// nvJitLink has no function that names a status.
std::string status_name(nvJitLinkResult status) {
  static constexpr std::string_view names[] = {"UNRECOGNIZED_OPTION", "MISSING_ARCH",         "INVALID_INPUT",
                                               "PTX_COMPILE",         "NVVM_COMPILE",         "INTERNAL",
                                               "THREADPOOL",          "UNRECOGNIZED_INPUT",   "FINALIZE",
                                               "NULL_INPUT",          "INCOMPATIBLE_OPTIONS", "INCORRECT_INPUT_TYPE",
                                               "ARCH_MISMATCH",       "OUTDATED_LIBRARY",     "MISSING_FATBIN",
                                               "UNRECOGNIZED_ARCH",   "UNSUPPORTED_ARCH",     "LTO_NOT_ENABLED"};
  const size_t index = static_cast<size_t>(status) - 1;
  return index < std::size(names) ? concat("NVJITLINK_ERROR_", names[index]) : concat("nvJitLink error ", index + 1);
}

}  // namespace

#define FUNCTION(library, name) CUPOLA_LIBRARY_FUNCTION(library, name, #name)

std::string program_log(nvrtcProgram program) {
  return read_log(program, FUNCTION(nvrtc, nvrtcGetProgramLogSize), FUNCTION(nvrtc, nvrtcGetProgramLog));
}

std::string program_log(nvvmProgram program) {
  return read_log(program, FUNCTION(nvvm, nvvmGetProgramLogSize), FUNCTION(nvvm, nvvmGetProgramLog));
}

std::string error_log(nvJitLinkHandle linker) {
  return read_log(linker, FUNCTION(nvjitlink, nvJitLinkGetErrorLogSize), FUNCTION(nvjitlink, nvJitLinkGetErrorLog));
}

std::string info_log(nvJitLinkHandle linker) {
  return read_log(linker, FUNCTION(nvjitlink, nvJitLinkGetInfoLogSize), FUNCTION(nvjitlink, nvJitLinkGetInfoLog));
}

void check(nvrtcResult status, std::string_view call, nvrtcProgram program) {
  if (status == NVRTC_SUCCESS) return;
  throw NvrtcError(concat(call, ": ", CUPOLA_NVRTC_TRY(nvrtcGetErrorString, status)), program_log(program), status);
}

void check(nvvmResult status, std::string_view call, nvvmProgram program) {
  if (status == NVVM_SUCCESS) return;
  throw NvvmError(concat(call, ": ", CUPOLA_NVVM_TRY(nvvmGetErrorString, status)), program_log(program), status);
}

void check(nvJitLinkResult status, std::string_view call, nvJitLinkHandle linker) {
  if (status == NVJITLINK_SUCCESS) return;
  throw LinkError(concat(call, ": ", status_name(status)), error_log(linker), status);
}

}  // namespace cupola
