// The machine's GPUs as NVML sees them. Nothing here starts CUDA, except `Device::to_cuda_device`.
//
// Failures throw NvmlError. An `int` or a mask that has the name of an NVML type holds a value of that type. For what
// is not here, pass `Device::handle()` to NVML itself.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cupola/device.hpp"

struct nvmlDevice_st;

#pragma GCC visibility push(default)
namespace cupola::system {

/// The newest CUDA release that the driver runs: {13, 0}.
std::vector<int> user_mode_driver_version();

/// {580, 95, 5}.
std::vector<int> kernel_mode_driver_version();
std::vector<int> nvml_version();
std::string process_name(unsigned pid);

struct MemoryInfo {
  std::uint64_t total, reserved, free, used;  ///< In bytes.
};

/// The percentage of the last sample period in which each was busy.
struct Utilization {
  unsigned gpu, memory;
};

struct ProcessInfo {
  unsigned pid;
  std::optional<std::uint64_t> used_gpu_memory;
  std::optional<unsigned> gpu_instance_id, compute_instance_id;  ///< On MIG devices.
};

struct FieldId {
  unsigned field;  ///< NVML_FI_*
  unsigned scope = 0;
};

/// One field of a query. Each field succeeds or fails by itself.
struct FieldValue {
  using Number = std::variant<std::int64_t, std::uint64_t, double>;

  FieldId id;
  std::int64_t timestamp, latency_usec;
  int status;
  Number number;

  /// Throws the field's own error.
  Number value() const;
};

class Device {
 public:
  explicit Device(nvmlDevice_st* handle) : handle_(handle) {}
  static Device by_index(unsigned index);
  /// With or without the "GPU-" or "MIG-" in front.
  static Device by_uuid(const std::string& uuid);
  static Device by_pci_bus_id(const std::string& pci_bus_id);

  /// Every GPU counts, whatever CUDA_VISIBLE_DEVICES says, and the order may differ from CUDA's.
  static unsigned count();
  static std::vector<Device> all();
  static std::vector<Device> near_cpu(unsigned cpu);

  nvmlDevice_st* handle() const { return handle_; }
  bool operator==(const Device&) const = default;

  std::string name() const;
  std::string uuid() const;
  std::string uuid_without_prefix() const;
  MemoryInfo memory_info() const;
  Utilization utilization() const;
  int temperature() const;  ///< In degrees Celsius.

  /// The same GPU in the object model. Throws std::runtime_error if CUDA does not see it.
  cupola::Device to_cuda_device() const;

  /// The numbers of the nearest CPUs and NUMA nodes.
  std::vector<unsigned> cpu_affinity(int affinity_scope = 0) const;
  std::vector<unsigned> memory_affinity(int affinity_scope = 0) const;
  std::vector<Device> nearest(int topology_level) const;
  std::vector<Device> mig_devices() const;
  std::vector<ProcessInfo> compute_processes() const;
  std::vector<FieldValue> field_values(std::span<const FieldId> ids) const;
  unsigned nvlink_count() const;

 private:
  nvmlDevice_st* handle_;
};

struct DeviceEvent {
  Device device;
  std::uint64_t event_type, data;
  unsigned gpu_instance_id, compute_instance_id;
};

/// Records a device's events from its construction on.
class DeviceEvents {
 public:
  DeviceEvents(Device device, std::uint64_t event_types);

  /// The next event, or nothing if none comes in time.
  std::optional<DeviceEvent> wait(unsigned timeout_ms) const;

 private:
  std::shared_ptr<void> set_;
};

struct SystemEvent {
  std::uint64_t system_event_type;
  unsigned gpu_id;

  std::string pci_bus_id() const;
};

/// Records GPUs being bound to the driver, and unbound from it.
class SystemEvents {
 public:
  explicit SystemEvents(std::uint64_t system_event_types);

  /// At most `limit` events; none if none comes in time.
  std::vector<SystemEvent> wait(unsigned timeout_ms, unsigned limit) const;

 private:
  std::shared_ptr<void> set_;
};

}  // namespace cupola::system
#pragma GCC visibility pop
