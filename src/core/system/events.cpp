#include <cstdio>

#include "cupola/system.hpp"
#include "driver/nvml.hpp"

namespace cupola::system {

DeviceEvents::DeviceEvents(Device device, std::uint64_t event_types) {
  // Looked up here, because a destructor has no way to report that it is missing.
  const auto release = reinterpret_cast<decltype(&nvmlEventSetFree)>(nvml_function("nvmlEventSetFree"));
  nvmlEventSet_t set = nullptr;
  CUPOLA_NVML_CALL(nvmlEventSetCreate, &set);
  set_ = {set, release};
  CUPOLA_NVML_CALL(nvmlDeviceRegisterEvents, device.handle(), event_types, set);
}

std::optional<DeviceEvent> DeviceEvents::wait(unsigned timeout_ms) const {
  nvmlEventData_t event = {};
  const nvmlReturn_t status =
      CUPOLA_NVML_TRY(nvmlEventSetWait, static_cast<nvmlEventSet_t>(set_.get()), &event, timeout_ms);
  if (status == NVML_ERROR_TIMEOUT) return std::nullopt;
  check(status, "nvmlEventSetWait");
  return DeviceEvent{Device(event.device), event.eventType, event.eventData, event.gpuInstanceId,
                     event.computeInstanceId};
}

std::string SystemEvent::pci_bus_id() const {
  // The driver packs the domain, the bus and the device as 16, 8 and 8 bits.
  char text[32];
  std::snprintf(text, sizeof text, "%08X:%02X:%02X.0", gpu_id >> 16, gpu_id >> 8 & 0xff, gpu_id & 0xff);
  return text;
}

SystemEvents::SystemEvents(std::uint64_t system_event_types) {
  const auto release = reinterpret_cast<decltype(&nvmlSystemEventSetFree)>(nvml_function("nvmlSystemEventSetFree"));
  nvmlSystemEventSetCreateRequest_t created = {.version = nvmlSystemEventSetCreateRequest_v1};
  CUPOLA_NVML_CALL(nvmlSystemEventSetCreate, &created);
  set_ = {created.set, [release](nvmlSystemEventSet_t set) {
            nvmlSystemEventSetFreeRequest_t request = {nvmlSystemEventSetFreeRequest_v1, set};
            release(&request);
          }};
  nvmlSystemRegisterEventRequest_t request = {nvmlSystemRegisterEventRequest_v1, system_event_types, created.set};
  CUPOLA_NVML_CALL(nvmlSystemRegisterEvents, &request);
}

std::vector<SystemEvent> SystemEvents::wait(unsigned timeout_ms, unsigned limit) const {
  if (limit == 0) throw std::invalid_argument("there must be room for at least one event");
  std::vector<nvmlSystemEventData_v1_t> data(limit);
  nvmlSystemEventSetWaitRequest_t request = {nvmlSystemEventSetWaitRequest_v1, timeout_ms,
                                             static_cast<nvmlSystemEventSet_t>(set_.get()), data.data(), limit};
  const nvmlReturn_t status = CUPOLA_NVML_TRY(nvmlSystemEventSetWait, &request);
  if (status == NVML_ERROR_TIMEOUT) return {};
  check(status, "nvmlSystemEventSetWait");
  std::vector<SystemEvent> events;
  for (unsigned i = 0; i < request.numEvent && i < limit; ++i) events.push_back({data[i].eventType, data[i].gpuId});
  return events;
}

}  // namespace cupola::system
