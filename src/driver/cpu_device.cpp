#include "driver/cpu_device.hpp"
#include "driver/libraries.hpp"
#include "driver/nvjitlink.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace cupola {
namespace {

std::atomic<const CpuExtension*> extension = nullptr;
std::atomic<InterruptCheck> interrupt_check = nullptr;

thread_local int deferrals = 0;

const char* assemblers_objection(const char* ptx) {
  if (!driver::has_library(driver::Library::nvjitlink)) return nullptr;
  const char* flags[] = {"-arch=sm_90a", "-Xptxas=-O0"};
  nvJitLinkHandle link = nullptr;
  nvJitLinkResult status = CUPOLA_NVJITLINK_TRY(nvJitLinkCreate, &link, std::size(flags), flags);
  if (status == NVJITLINK_SUCCESS)
    status = CUPOLA_NVJITLINK_TRY(nvJitLinkAddData, link, NVJITLINK_INPUT_PTX, ptx, std::strlen(ptx) + 1, "PTX");
  if (status == NVJITLINK_SUCCESS) status = CUPOLA_NVJITLINK_TRY(nvJitLinkComplete, link);
  thread_local std::string log;
  log = error_log(link);
  if (link) CUPOLA_NVJITLINK_TRY(nvJitLinkDestroy, &link);
  // PTX that is newer than the toolkit may still suit a driver.
  return status == NVJITLINK_ERROR_PTX_COMPILE && log.find("Unsupported .version") == std::string::npos ? log.c_str()
                                                                                                        : nullptr;
}

}  // namespace

std::string take_failure_detail(CUresult code) {
  const CpuExtension* device = extension.load();
  const char* detail = device != nullptr ? device->take_failure_detail(code) : nullptr;
  return detail != nullptr ? detail : "";
}

FaultsDeferred::FaultsDeferred() noexcept { ++deferrals; }
FaultsDeferred::~FaultsDeferred() { --deferrals; }

void set_interrupt_check(InterruptCheck check) { interrupt_check = check; }

bool is_interrupted() noexcept {
  const InterruptCheck check = interrupt_check.load();
  return check != nullptr && check();
}

bool wants_line_info() {
  const char* checks = std::getenv("CUPOLA_CPU_CHECKS");
  return !runs_machine_code() && (checks == nullptr || std::string_view(checks) != "off");
}

bool wants_fresh_memory() {
  const char* checks = extension.load() == nullptr ? nullptr : std::getenv("CUPOLA_CPU_CHECKS");
  return checks != nullptr && std::string_view(checks) == "strict";
}

bool runs_machine_code() { return extension.load() == nullptr && !cpu_device_expected(); }

void attach_cpu_device(GetProcAddress get_proc_address) {
  void* address = nullptr;
  if (get_proc_address(cpu_extension_name, &address, CUDA_VERSION, 0, nullptr) != CUDA_SUCCESS) return;
  const auto* device = static_cast<const CpuExtension*>(address);
  device->set_interrupt_check(is_interrupted);
  device->set_fault_check([] { return deferrals != 0; });
  device->set_assembler(assemblers_objection);
  extension = device;
}

}  // namespace cupola
