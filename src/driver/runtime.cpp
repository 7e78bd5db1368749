#include "driver/runtime.hpp"

#include "driver/cpu_device.hpp"
#include "driver/libraries.hpp"
#include "driver/runtime/calls.hpp"
#include "driver/session.hpp"
#include "support/text.hpp"

namespace cupola::driver {
namespace {

void* from_libcudart(const char* name) {
  for (const char* suffix : {"_ptds", "_ptsz"}) {
    void* variant = wants_per_thread_stream() ? find_symbol(Library::cudart, concat(name, suffix).c_str()) : nullptr;
    if (variant != nullptr) return variant;
  }
  return find_symbol(Library::cudart, name);
}

void* over_driver(std::string_view name) {
  using namespace runtime;
  for (const auto find : {same_as_driver, device_call, memory_call, copy_call, array_call, kernel_call, graph_call}) {
    if (void* function = find(name.substr(std::string_view("cuda").size()))) return function;
  }
  return nullptr;
}

}  // namespace

void* runtime_function(const char* name) {
  const std::string_view wanted = name;
  const bool needs_no_device = wanted == "cudaGetErrorName" || wanted == "cudaGetErrorString" ||
                               (wanted.ends_with("GetVersion") && !cpu_device_expected());
  if (needs_no_device || !is_cpu_device()) return from_libcudart(name);
  if (void* function = over_driver(wanted)) return function;
  throw CudaSupportError(concat(name, " needs a GPU: the CPU device lacks this call of the runtime API"));
}

int runtime_version() {
  if (cpu_device_expected()) return CUDA_VERSION;
  return has_library(Library::cudart) ? library_version(Library::cudart) : 0;
}

}  // namespace cupola::driver
