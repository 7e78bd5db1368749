#include "cpu/driver/nvml.hpp"

#include <nvml.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "cpu/driver/device.hpp"
#include "cpu/driver/memory.hpp"
#include "cpu/driver/options.hpp"
#include "support/files.hpp"

namespace cupola::cpu::api {
namespace {

/// A handle is the device's ordinal, counted from here so that neither null nor a small number is one.
constexpr std::uintptr_t first_handle = 0xc000;

[[noreturn]] void refuse(nvmlReturn_t status) { throw status; }

int ordinal_of(nvmlDevice_t device) {
  const std::uintptr_t ordinal = reinterpret_cast<std::uintptr_t>(device) - first_handle;
  require(ordinal < static_cast<std::uintptr_t>(options().devices));
  return static_cast<int>(ordinal);
}

nvmlDevice_t handle_of(int ordinal) { return reinterpret_cast<nvmlDevice_t>(first_handle + ordinal); }

std::string uuid_of(int ordinal) {
  std::string text = "GPU";
  const CUuuid uuid = device_uuid(ordinal);
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0)) text += '-';
    for (const int shift : {4, 0}) text += "0123456789abcdef"[uuid.bytes[i] >> shift & 15];
  }
  return text;
}

void give_text(char* buffer, unsigned room, const std::string& text) {
  if (text.size() >= room) refuse(NVML_ERROR_INSUFFICIENT_SIZE);
  std::memcpy(&at(buffer), text.c_str(), text.size() + 1);
}

/// With `count` at zero, the caller only asks how many there are.
template <class Item>
void give_list(unsigned* count, Item* list, const std::vector<Item>& found, nvmlReturn_t if_only_counted) {
  const unsigned room = std::exchange(at(count), static_cast<unsigned>(found.size()));
  if (room < found.size()) refuse(room == 0 ? if_only_counted : NVML_ERROR_INSUFFICIENT_SIZE);
  std::ranges::copy(found, items(list, found.size()).begin());
}

void give_devices(unsigned* count, nvmlDevice_t* list, int except) {
  std::vector<nvmlDevice_t> found;
  for (int ordinal = 0; ordinal < options().devices; ++ordinal) {
    if (ordinal != except) found.push_back(handle_of(ordinal));
  }
  give_list(count, list, found, NVML_SUCCESS);
}

/// Each process has devices of its own, so nothing is in use until this one has started them.
std::size_t used_memory(nvmlDevice_t device) {
  std::pair<int, std::size_t> asked(ordinal_of(device), 0);
  guard(
      [](void* closure) {
        auto& [ordinal, used] = *static_cast<decltype(asked)*>(closure);
        used = total_memory() - free_memory(ordinal);
      },
      &asked, false);
  return asked.second;
}

template <class Memory>
void give_memory(nvmlDevice_t device, Memory* memory) {
  at(memory).used = used_memory(device);
  memory->total = total_memory();
  memory->free = memory->total - memory->used;
  if constexpr (requires { memory->reserved; }) memory->reserved = 0;
}

template <class Info>
void give_pci_info(nvmlDevice_t device, Info* info) {
  Info found{};
  if constexpr (requires { info->version; }) found.version = at(info).version;
  found.bus = ordinal_of(device);
  std::snprintf(found.busId, sizeof found.busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, found.bus, 0);
  if constexpr (requires { info->busIdLegacy; }) {
    std::snprintf(found.busIdLegacy, sizeof found.busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT, 0, found.bus, 0);
  }
  at(info) = found;
}

/// The cores that kernels run on are those that the process may use.
void give_cores(nvmlDevice_t device, unsigned words, unsigned long* mask) {
  ordinal_of(device);
  cpu_set_t cores;
  if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0) refuse(NVML_ERROR_OPERATING_SYSTEM);
  std::ranges::fill(items(mask, words), 0);
  std::memcpy(&at(mask), &cores, std::min(sizeof cores, words * sizeof *mask));
}

void give_process_name(unsigned pid, char* name, unsigned room) try {
  require(name != nullptr && room != 0);
  std::snprintf(name, room, "%s", cupola::read_file(concat("/proc/", pid, "/cmdline")).c_str());
} catch (const std::system_error&) {
  refuse(NVML_ERROR_NOT_FOUND);
}

void find_by_uuid(const char* uuid, nvmlDevice_t* device) {
  for (int ordinal = 0; ordinal < options().devices; ++ordinal) {
    if (uuid_of(ordinal) == &at(uuid)) return give(&at(device), handle_of(ordinal));
  }
  refuse(NVML_ERROR_NOT_FOUND);
}

const char* error_string(nvmlReturn_t status) {
  switch (status) {
    case NVML_SUCCESS:
      return "success";
    case NVML_ERROR_INVALID_ARGUMENT:
      return "an argument is invalid";
    case NVML_ERROR_NOT_SUPPORTED:
      return "the CPU device has no such thing";
    case NVML_ERROR_NOT_FOUND:
      return "not found";
    case NVML_ERROR_INSUFFICIENT_SIZE:
      return "there is too little room for the result";
    case NVML_ERROR_DRIVER_NOT_LOADED:
      return "the CPU device cannot start, because CUPOLA_CPU_DEVICES or another of its settings is invalid";
    default:
      return "the call failed";
  }
}

/// It reads no argument, so one signature serves.
__attribute__((no_sanitize("undefined"))) nvmlReturn_t not_supported() { return NVML_ERROR_NOT_SUPPORTED; }

template <class Signature, class Body>
struct Call;

template <class... Arguments, class Body>
struct Call<nvmlReturn_t(Arguments...), Body> {
  static nvmlReturn_t run(Arguments... arguments) try {
    Body{}()(arguments...);
    return NVML_SUCCESS;
  } catch (const nvmlReturn_t status) {
    return status;
  } catch (const Failure& failure) {
    return failure.code == CUDA_ERROR_INVALID_DEVICE ? NVML_ERROR_NOT_FOUND : NVML_ERROR_INVALID_ARGUMENT;
  } catch (const std::invalid_argument&) {
    return NVML_ERROR_DRIVER_NOT_LOADED;
  } catch (const std::exception&) {
    return NVML_ERROR_UNKNOWN;
  }
};

template <class Signature, class Body>
void* call_of(Body) {
  return reinterpret_cast<void*>(&Call<Signature, Body>::run);
}

#define ANSWER(function, ...) \
  if (symbol == #function) return call_of<decltype(function)>([] { return __VA_ARGS__; })

/// For a function whose result is the same for every device.
#define ALWAYS(function, value) \
  ANSWER(function, [](nvmlDevice_t device, auto* result) { ordinal_of(device), at(result) = value; })

void* system_function(std::string_view symbol) {
  if (symbol == "nvmlErrorString") return reinterpret_cast<void*>(error_string);
  ANSWER(nvmlInit_v2, [] { options(); });
  ANSWER(nvmlInitWithFlags, [](unsigned) { options(); });
  ANSWER(nvmlShutdown, [] {});
  ANSWER(nvmlSystemGetCudaDriverVersion, [](int* version) { at(version) = driver_version(); });
  ANSWER(nvmlSystemGetCudaDriverVersion_v2, [](int* version) { at(version) = driver_version(); });
  ANSWER(nvmlSystemGetProcessName, give_process_name);
  ANSWER(nvmlSystemGetTopologyGpuSet,
         [](unsigned, unsigned* count, nvmlDevice_t* list) { give_devices(count, list, -1); });
  ANSWER(nvmlDeviceGetCount_v2, [](unsigned* count) { at(count) = options().devices; });
  ANSWER(nvmlDeviceGetHandleByUUID, find_by_uuid);
  ANSWER(nvmlDeviceGetHandleByIndex_v2, [](unsigned index, nvmlDevice_t* device) {
    require(index < static_cast<unsigned>(options().devices));
    at(device) = handle_of(static_cast<int>(index));
  });
  ANSWER(nvmlDeviceGetHandleByPciBusId_v2,
         [](const char* id, nvmlDevice_t* device) { at(device) = handle_of(device_on_bus(id)); });
  return nullptr;
}

void* identity_function(std::string_view symbol) {
  ANSWER(nvmlDeviceGetIndex, [](nvmlDevice_t device, unsigned* index) { at(index) = ordinal_of(device); });
  ANSWER(nvmlDeviceGetName, [](nvmlDevice_t device, char* name, unsigned room) {
    ordinal_of(device), give_text(name, room, device_name);
  });
  ANSWER(nvmlDeviceGetUUID,
         [](nvmlDevice_t device, char* uuid, unsigned room) { give_text(uuid, room, uuid_of(ordinal_of(device))); });
  ANSWER(nvmlDeviceGetPciInfo_v3, give_pci_info<nvmlPciInfo_t>);
  ANSWER(nvmlDeviceGetPciInfoExt, give_pci_info<nvmlPciInfoExt_t>);
  ANSWER(nvmlDeviceGetCudaComputeCapability, [](nvmlDevice_t device, int* major, int* minor) {
    ordinal_of(device);
    at(major) = architecture / 10;
    at(minor) = architecture % 10;
  });
  ALWAYS(nvmlDeviceGetArchitecture, NVML_DEVICE_ARCH_HOPPER);
  ALWAYS(nvmlDeviceGetBrand, NVML_BRAND_UNKNOWN);
  ALWAYS(nvmlDeviceGetComputeMode, NVML_COMPUTEMODE_DEFAULT);
  ALWAYS(nvmlDeviceIsMigDeviceHandle, 0);
  ALWAYS(nvmlDeviceGetMaxMigDeviceCount, 0);
  ALWAYS(nvmlDeviceGetNumFans, 0);
  ALWAYS(nvmlDeviceGetSupportedEventTypes, 0);
  return nullptr;
}

void* usage_function(std::string_view symbol) {
  ANSWER(nvmlDeviceGetMemoryInfo, give_memory<nvmlMemory_t>);
  ANSWER(nvmlDeviceGetMemoryInfo_v2, give_memory<nvmlMemory_v2_t>);
  ANSWER(nvmlDeviceGetComputeRunningProcesses_v3, [](nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* list) {
    std::vector<nvmlProcessInfo_t> found;
    if (const std::size_t used = used_memory(device))
      found.push_back({static_cast<unsigned>(getpid()), used, ~0U, ~0U});
    give_list(count, list, found, NVML_ERROR_INSUFFICIENT_SIZE);
  });
  ANSWER(nvmlDeviceGetFieldValues, [](nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
    ordinal_of(device);
    require(count >= 0);
    for (nvmlFieldValue_t& field : items(fields, count)) field.nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
  });
  ANSWER(nvmlDeviceGetCpuAffinity, give_cores);
  ANSWER(nvmlDeviceGetCpuAffinityWithinScope,
         [](nvmlDevice_t device, unsigned words, unsigned long* mask, unsigned) { give_cores(device, words, mask); });
  ANSWER(nvmlDeviceGetTopologyNearestGpus, [](nvmlDevice_t device, nvmlGpuTopologyLevel_t, unsigned* count,
                                              nvmlDevice_t* list) { give_devices(count, list, ordinal_of(device)); });
  ANSWER(nvmlDeviceGetTopologyCommonAncestor,
         [](nvmlDevice_t first, nvmlDevice_t second, nvmlGpuTopologyLevel_t* level) {
           ordinal_of(first), ordinal_of(second);
           at(level) = NVML_TOPOLOGY_INTERNAL;
         });
  ANSWER(nvmlDeviceGetP2PStatus,
         [](nvmlDevice_t first, nvmlDevice_t second, nvmlGpuP2PCapsIndex_t kind, nvmlGpuP2PStatus_t* status) {
           ordinal_of(first), ordinal_of(second);
           at(status) = kind == NVML_P2P_CAPS_INDEX_NVLINK ? NVML_P2P_STATUS_NOT_SUPPORTED : NVML_P2P_STATUS_OK;
         });
  return nullptr;
}

}  // namespace

void* nvml_function(std::string_view symbol) {
  for (const auto find : {system_function, identity_function, usage_function}) {
    if (void* function = find(symbol)) return function;
  }
  return reinterpret_cast<void*>(not_supported);
}

}  // namespace cupola::cpu::api
