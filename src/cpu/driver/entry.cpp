// The way in: cuGetProcAddress, cuInit, and what surrounds every other call.
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "cpu/driver/api.hpp"
#include "cpu/driver/context.hpp"
#include "cpu/driver/executable.hpp"
#include "cpu/driver/module.hpp"
#include "cpu/driver/nvml.hpp"
#include "cpu/driver/options.hpp"
#include "cpu/driver/scheduler.hpp"
#include "cpu/driver/tables.hpp"
#include "driver/cpu_device.hpp"

extern "C" __attribute__((visibility("default"))) CUresult cupola_cpu_get_proc_address(
    const char* name, void** function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status);

namespace cupola::cpu::api {
namespace {

enum class Phase { fresh, ready, forked };
std::atomic<Phase> phase = Phase::fresh;
const Entry* entries = nullptr;

// Plain data, because calls still arrive while a thread's objects are being destroyed.
struct Caller {
  bool per_thread_stream = false;
  bool in_callback = false;
  CUresult failure = CUDA_SUCCESS;  ///< The code that `detail` belongs to, until it is taken.
  char detail[4096] = "";
};
thread_local Caller caller;

CUresult failed(CUresult code, const char* detail) {
  caller.failure = *detail == '\0' ? CUDA_SUCCESS : code;
  std::snprintf(caller.detail, sizeof caller.detail, "%s", detail);
  return code;
}

const char* take_detail(CUresult code) {
  if (code == CUDA_SUCCESS || caller.failure != code) return nullptr;
  caller.failure = CUDA_SUCCESS;
  return caller.detail;
}

CUresult refuse_after_fork() {
  return failed(CUDA_ERROR_NOT_INITIALIZED,
                "the device was initialised before this process was forked; start processes with 'spawn'");
}

/// Reads "12.4" or "12040". Zero for anything else.
int parse_version(const char* text) {
  int major = 0, minor = 0;
  char excess = 0;
  const int fields = std::sscanf(text, "%6d.%2d%c", &major, &minor, &excess);
  if (fields == 1 && major >= 1000) return major;
  return (fields == 1 || fields == 2) && major > 0 && major < 100 && minor >= 0 ? major * 1000 + minor * 10 : 0;
}

void finish(int, void*) {
  if (phase == Phase::forked) return;
  const Locked lock;
  stop_for_exit();
  print_unreported_faults();
}

CUresult init(unsigned flags) {
  if (flags != 0) return failed(CUDA_ERROR_INVALID_VALUE, "");
  if (phase == Phase::forked) return refuse_after_fork();
  const char* version = std::getenv("CUPOLA_CPU_DRIVER_VERSION");
  if (version != nullptr && *version != '\0' && parse_version(version) == 0) {
    return failed(CUDA_ERROR_INVALID_VALUE, "CUPOLA_CPU_DRIVER_VERSION must be a version such as 12.4");
  }
  try {
    options();
  } catch (const std::invalid_argument& error) {
    return failed(CUDA_ERROR_INVALID_VALUE, error.what());
  }
  if (phase.exchange(Phase::ready) == Phase::fresh) {
    define_graph_functions();
    pthread_atfork(nullptr, nullptr, [] { phase = Phase::forked; });
    on_exit(finish, nullptr);  // See support/immortal_statics.cpp.
  }
  return CUDA_SUCCESS;
}

CUresult get_version(int* version) {
  give(version, driver_version());
  return version != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult get_error_name(CUresult code, const char** name) {
  const ErrorText* text = error_text(code);
  give(name, text != nullptr ? text->name : nullptr);
  return text != nullptr && name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult get_error_string(CUresult code, const char** description) {
  const ErrorText* text = error_text(code);
  give(description, text != nullptr ? text->description : nullptr);
  if (text == nullptr || description == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const bool is_fault = code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_ASSERT ||
                        (code >= CUDA_ERROR_HARDWARE_STACK_ERROR && code <= CUDA_ERROR_LAUNCH_FAILED);
  if (const char* report = is_fault || phase == Phase::fresh ? take_detail(code) : nullptr) {
    std::snprintf(caller.detail, sizeof caller.detail, "%s", concat(text->description, ": ", report).c_str());
    *description = caller.detail;
  }
  return CUDA_SUCCESS;
}

CUresult get_proc_address_11030(const char* name, void** function, int version, cuuint64_t flags) {
  return cupola_cpu_get_proc_address(name, function, version, flags, nullptr);
}

/// Stands for every function that the CPU device lacks. It reads no argument, so one signature serves.
__attribute__((no_sanitize("undefined"))) CUresult refuse() {
  return failed(CUDA_ERROR_NOT_SUPPORTED, "the CPU device does not implement this call");
}

template <class Function>
Entry unguarded(const char* name, int version, Function* function) {
  return {name, version, reinterpret_cast<void*>(function), reinterpret_cast<void*>(function)};
}

const Entry before_init[] = {
    unguarded("cuInit", 2000, init),
    unguarded("cuDriverGetVersion", 2020, get_version),
    unguarded("cuGetErrorName", 6000, get_error_name),
    unguarded("cuGetErrorString", 6000, get_error_string),
    unguarded("cuGetProcAddress", 11030, get_proc_address_11030),
    unguarded("cuGetProcAddress", 12000, cupola_cpu_get_proc_address),
};

CpuExtension extension{.take_failure_detail = take_detail,
                       .set_interrupt_check = poll_while_waiting,
                       .set_fault_check = ask_before_reporting_faults,
                       .set_assembler = ask_before_loading};

CUdriverProcAddressQueryResult resolve(std::string_view name, int version, bool per_thread, void*& function) {
  bool known = false;
  const Entry* best = nullptr;
  for (const Entry* entry = entries; entry != nullptr; entry = entry->next) {
    if (name != entry->name || entry->version > driver_version()) continue;
    known = true;
    if (entry->version <= version && (best == nullptr || entry->version > best->version)) best = entry;
  }
  if (best != nullptr) {
    function = per_thread ? best->per_thread : best->legacy;
  } else if (name == cpu_extension_name) {
    function = &extension;
  } else if (name.starts_with("nvml")) {
    function = nvml_function(name);
  } else if (const int since = first_release_with(name); since != 0 && since <= driver_version()) {
    known = true;
    if (since <= version) function = reinterpret_cast<void*>(refuse);
  }
  if (function != nullptr) return CU_GET_PROC_ADDRESS_SUCCESS;
  return known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

}  // namespace

void fail(CUresult code) { throw Failure{code, {}}; }
void fail(CUresult code, std::string detail) { throw Failure{code, std::move(detail)}; }
void unsupported(std::string_view what) { fail(CUDA_ERROR_NOT_SUPPORTED, concat("the CPU device lacks ", what)); }

InCallback::InCallback() { caller.in_callback = true; }
InCallback::~InCallback() { caller.in_callback = false; }

int driver_version() {
  static const int version = [] {
    const char* text = std::getenv("CUPOLA_CPU_DRIVER_VERSION");
    const int chosen = text != nullptr ? parse_version(text) : 0;
    return chosen != 0 ? chosen : 13000;
  }();
  return version;
}

bool null_stream_is_per_thread() { return caller.per_thread_stream; }

Entry::Entry(const char* name, int version, void* legacy, void* per_thread)
    : name(name), version(version), legacy(legacy), per_thread(per_thread), next(entries) {
  entries = this;
}

CUresult guard(void (*body)(void*), void* closure, bool per_thread) {
  if (phase == Phase::fresh) return failed(CUDA_ERROR_NOT_INITIALIZED, "");
  if (phase == Phase::forked) return refuse_after_fork();
  if (caller.in_callback) return failed(CUDA_ERROR_NOT_PERMITTED, "a host callback must not call the driver");
  caller.per_thread_stream = per_thread;
  const Locked lock;
  try {
    body(closure);
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return failed(failure.code, failure.detail.c_str());
  } catch (const std::bad_alloc&) {
    return failed(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left");
  } catch (const std::logic_error& error) {
    return failed(CUDA_ERROR_INVALID_VALUE, error.what());
  } catch (const std::exception& error) {
    return failed(CUDA_ERROR_UNKNOWN, error.what());
  }
}

}  // namespace cupola::cpu::api

CUresult cupola_cpu_get_proc_address(const char* name, void** function, int version, cuuint64_t flags,
                                     CUdriverProcAddressQueryResult* status) {
  using namespace cupola::cpu::api;
  if (name == nullptr || function == nullptr || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *function = nullptr;
  give(status, resolve(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, *function));
  return CUDA_SUCCESS;
}
