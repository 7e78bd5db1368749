#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cupola/system.hpp"
#include "driver/nvml.hpp"
#include "support/text.hpp"

namespace cupola::system {
namespace {

constexpr unsigned text_room = 1024;

/// The numbers of "580.95.05".
std::vector<int> version_numbers(const char* text) {
  std::vector<int> numbers;
  for (char* end = nullptr; *text >= '0' && *text <= '9'; text = *end == '.' ? end + 1 : "") {
    numbers.push_back(static_cast<int>(std::strtol(text, &end, 10)));
  }
  return numbers;
}

/// A list that NVML hands out by `get(&count, items)`. It may grow between asking for its length and reading it.
template <class Item, class Get>
std::vector<Item> read_list(std::string_view call, Get get) {
  std::vector<Item> items;
  for (;;) {
    auto count = static_cast<unsigned>(items.size());
    const nvmlReturn_t status = get(&count, items.empty() ? nullptr : items.data());
    if (status != NVML_ERROR_INSUFFICIENT_SIZE) check(status, call);
    const bool complete = status == NVML_SUCCESS && count <= items.size();
    items.resize(status == NVML_SUCCESS ? count : std::max<size_t>(count, items.size()) + 8);
    if (complete) return items;
  }
}

template <class Get>
std::vector<Device> read_devices(std::string_view call, Get get) {
  const std::vector<nvmlDevice_t> handles = read_list<nvmlDevice_t>(call, get);
  return {handles.begin(), handles.end()};
}

/// The positions of the bits that `get(words, mask)` sets, in a mask with room for every CPU of the machine.
template <class Get>
std::vector<unsigned> read_mask(Get get) {
  constexpr unsigned bits = 8 * sizeof(unsigned long);
  std::vector<unsigned long> mask((std::max(sysconf(_SC_NPROCESSORS_CONF), 1024L) + bits - 1) / bits);
  get(static_cast<unsigned>(mask.size()), mask.data());
  std::vector<unsigned> positions;
  for (unsigned i = 0; i < mask.size() * bits; ++i) {
    if ((mask[i / bits] >> (i % bits) & 1) != 0) positions.push_back(i);
  }
  return positions;
}

/// NVML says "not available" with all bits set.
template <class T>
std::optional<T> if_available(T value) {
  return value == static_cast<T>(-1) ? std::nullopt : std::optional(value);
}

FieldValue::Number number_of(const nvmlFieldValue_t& field) {
  switch (field.valueType) {
    case NVML_VALUE_TYPE_DOUBLE:
      return field.value.dVal;
    case NVML_VALUE_TYPE_UNSIGNED_SHORT:
      return std::uint64_t{field.value.usVal};
    case NVML_VALUE_TYPE_UNSIGNED_INT:
      return std::uint64_t{field.value.uiVal};
    case NVML_VALUE_TYPE_SIGNED_INT:
      return std::int64_t{field.value.siVal};
    case NVML_VALUE_TYPE_SIGNED_LONG_LONG:
      return std::int64_t{field.value.sllVal};
    default:
      return std::uint64_t{field.value.ullVal};
  }
}

bool has_prefix(const std::string& uuid) { return uuid.starts_with("GPU-") || uuid.starts_with("MIG-"); }

}  // namespace

std::vector<int> user_mode_driver_version() {
  int version = 0;
  CUPOLA_NVML_CALL(nvmlSystemGetCudaDriverVersion_v2, &version);
  return {version / 1000, version % 1000 / 10};
}

std::vector<int> kernel_mode_driver_version() {
  char text[text_room] = "";
  CUPOLA_NVML_CALL(nvmlSystemGetDriverVersion, text, text_room);
  return version_numbers(text);
}

std::vector<int> nvml_version() {
  char text[text_room] = "";
  CUPOLA_NVML_CALL(nvmlSystemGetNVMLVersion, text, text_room);
  return version_numbers(text);
}

std::string process_name(unsigned pid) {
  char text[text_room + 1] = "";
  CUPOLA_NVML_CALL(nvmlSystemGetProcessName, pid, text, text_room);
  return text;
}

FieldValue::Number FieldValue::value() const {
  check(static_cast<nvmlReturn_t>(status), concat("field ", id.field));
  return number;
}

Device Device::by_index(unsigned index) {
  nvmlDevice_t handle = nullptr;
  const nvmlReturn_t status = CUPOLA_NVML_TRY(nvmlDeviceGetHandleByIndex, index, &handle);
  if (status != NVML_SUCCESS) check(status, concat("GPU ", index, " of ", count()));
  return Device(handle);
}

Device Device::by_uuid(const std::string& uuid) {
  nvmlDevice_t handle = nullptr;
  const auto find = [&](const std::string& full) {
    return CUPOLA_NVML_TRY(nvmlDeviceGetHandleByUUID, full.c_str(), &handle);
  };
  nvmlReturn_t status = find(has_prefix(uuid) ? uuid : "GPU-" + uuid);
  // CUDA gives a MIG device's UUID without a prefix, so one that says "GPU-" may be a guess.
  if (status == NVML_ERROR_NOT_FOUND && find("MIG-" + uuid.substr(has_prefix(uuid) ? 4 : 0)) == NVML_SUCCESS) {
    status = NVML_SUCCESS;
  }
  check(status, concat("the GPU with the UUID '", uuid, '\''));
  return Device(handle);
}

Device Device::by_pci_bus_id(const std::string& pci_bus_id) {
  nvmlDevice_t handle = nullptr;
  check(CUPOLA_NVML_TRY(nvmlDeviceGetHandleByPciBusId, pci_bus_id.c_str(), &handle),
        concat("the GPU with the PCI bus ID '", pci_bus_id, '\''));
  return Device(handle);
}

unsigned Device::count() {
  unsigned count = 0;
  CUPOLA_NVML_CALL(nvmlDeviceGetCount, &count);
  return count;
}

std::vector<Device> Device::all() {
  std::vector<Device> devices;
  for (unsigned index = 0, total = count(); index < total; ++index) devices.push_back(by_index(index));
  return devices;
}

std::vector<Device> Device::near_cpu(unsigned cpu) {
  return read_devices("nvmlSystemGetTopologyGpuSet", [&](unsigned* count, nvmlDevice_t* handles) {
    return CUPOLA_NVML_TRY(nvmlSystemGetTopologyGpuSet, cpu, count, handles);
  });
}

std::string Device::name() const {
  char text[text_room] = "";
  CUPOLA_NVML_CALL(nvmlDeviceGetName, handle_, text, text_room);
  return text;
}

std::string Device::uuid() const {
  char text[text_room] = "";
  CUPOLA_NVML_CALL(nvmlDeviceGetUUID, handle_, text, text_room);
  return text;
}

std::string Device::uuid_without_prefix() const {
  const std::string full = uuid();
  return full.substr(has_prefix(full) ? 4 : 0);
}

MemoryInfo Device::memory_info() const {
  nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
  CUPOLA_NVML_CALL(nvmlDeviceGetMemoryInfo_v2, handle_, &memory);
  return {memory.total, memory.reserved, memory.free, memory.used};
}

Utilization Device::utilization() const {
  nvmlUtilization_t rates = {};
  CUPOLA_NVML_CALL(nvmlDeviceGetUtilizationRates, handle_, &rates);
  return {rates.gpu, rates.memory};
}

int Device::temperature() const {
  // Its successor needs the driver of CUDA 12.9, and every driver still has this one.
  static const auto get = reinterpret_cast<nvmlReturn_t (*)(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned*)>(
      nvml_function("nvmlDeviceGetTemperature"));
  unsigned degrees = 0;
  check(get(handle_, NVML_TEMPERATURE_GPU, &degrees), "nvmlDeviceGetTemperature");
  return static_cast<int>(degrees);
}

cupola::Device Device::to_cuda_device() const {
  const std::string wanted = uuid_without_prefix();
  for (const cupola::Device& device : cupola::Device::all()) {
    if (device.uuid() == wanted) return device;
  }
  throw std::runtime_error(concat("CUDA does not see ", uuid(),
                                  ": CUDA_VISIBLE_DEVICES or CUPOLA_DEVICE hides it, or it is split into MIG devices"));
}

std::vector<unsigned> Device::cpu_affinity(int affinity_scope) const {
  return read_mask([&](unsigned words, unsigned long* mask) {
    CUPOLA_NVML_CALL(nvmlDeviceGetCpuAffinityWithinScope, handle_, words, mask, affinity_scope);
  });
}

std::vector<unsigned> Device::memory_affinity(int affinity_scope) const {
  return read_mask([&](unsigned words, unsigned long* mask) {
    CUPOLA_NVML_CALL(nvmlDeviceGetMemoryAffinity, handle_, words, mask, affinity_scope);
  });
}

std::vector<Device> Device::nearest(int topology_level) const {
  return read_devices("nvmlDeviceGetTopologyNearestGpus", [&](unsigned* count, nvmlDevice_t* handles) {
    const auto level = static_cast<nvmlGpuTopologyLevel_t>(topology_level);
    return CUPOLA_NVML_TRY(nvmlDeviceGetTopologyNearestGpus, handle_, level, count, handles);
  });
}

std::vector<Device> Device::mig_devices() const {
  unsigned slots = 0;
  CUPOLA_NVML_CALL(nvmlDeviceGetMaxMigDeviceCount, handle_, &slots);
  std::vector<Device> devices;
  for (unsigned slot = 0; slot < slots; ++slot) {
    nvmlDevice_t handle = nullptr;
    const nvmlReturn_t status = CUPOLA_NVML_TRY(nvmlDeviceGetMigDeviceHandleByIndex, handle_, slot, &handle);
    if (status == NVML_ERROR_NOT_FOUND) continue;
    check(status, "nvmlDeviceGetMigDeviceHandleByIndex");
    devices.emplace_back(handle);
  }
  return devices;
}

std::vector<ProcessInfo> Device::compute_processes() const {
  const auto get = [&](unsigned* count, nvmlProcessInfo_t* items) {
    return CUPOLA_NVML_TRY(nvmlDeviceGetComputeRunningProcesses, handle_, count, items);
  };
  std::vector<ProcessInfo> processes;
  for (const nvmlProcessInfo_t& each : read_list<nvmlProcessInfo_t>("nvmlDeviceGetComputeRunningProcesses", get)) {
    processes.push_back({each.pid, if_available<std::uint64_t>(each.usedGpuMemory), if_available(each.gpuInstanceId),
                         if_available(each.computeInstanceId)});
  }
  return processes;
}

std::vector<FieldValue> Device::field_values(std::span<const FieldId> ids) const {
  std::vector<nvmlFieldValue_t> fields;
  for (const FieldId& id : ids) fields.push_back({.fieldId = id.field, .scopeId = id.scope});
  if (!fields.empty())
    CUPOLA_NVML_CALL(nvmlDeviceGetFieldValues, handle_, static_cast<int>(fields.size()), fields.data());
  std::vector<FieldValue> values;
  for (const nvmlFieldValue_t& field : fields) {
    values.push_back(
        {{field.fieldId, field.scopeId}, field.timestamp, field.latencyUsec, field.nvmlReturn, number_of(field)});
  }
  return values;
}

unsigned Device::nvlink_count() const {
  const FieldId id = {NVML_FI_DEV_NVLINK_LINK_COUNT};
  const FieldValue links = field_values({&id, 1}).front();
  if (links.status == NVML_ERROR_NOT_SUPPORTED) return 0;
  return std::visit([](auto number) { return static_cast<unsigned>(number); }, links.value());
}

}  // namespace cupola::system
