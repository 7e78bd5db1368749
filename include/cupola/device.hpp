// Devices: the entry point of the object model.
#pragma once

#include <string>
#include <vector>

#include "cupola/buffer.hpp"

namespace cupola {

struct ComputeCapability {
  int major = 0;
  int minor = 0;
  friend auto operator<=>(const ComputeCapability&, const ComputeCapability&) = default;
};

struct MemoryInfo {
  std::size_t free = 0;
  std::size_t total = 0;
};

/// A device ordinal. Making one initialises the driver, but creates no context.
class Device {
 public:
  /// The device of the current context, or device 0 when there is none.
  Device();
  explicit Device(int id);
  static int count();
  static std::vector<Device> all();

  int id() const noexcept { return id_; }
  CUdevice handle() const noexcept { return id_; }
  std::string name() const;
  /// In the 8-4-4-4-12 form, with no prefix.
  std::string uuid() const;
  std::string pci_bus_id() const;
  int attribute(CUdevice_attribute which) const;
  ComputeCapability compute_capability() const;
  /// The compute capability as digits: "90".
  std::string arch() const;
  std::size_t total_memory() const;
  MemoryInfo memory_info() const;
  bool can_access_peer(Device peer) const;

  /// Created on first use, and retained for the life of the process.
  const Context& primary_context() const;
  /// The current context if it is on this device, else the primary one. What follows works in this context.
  Context context() const;
  /// Makes the primary context current on the calling thread.
  void set_current() const;
  void sync() const;

  Stream create_stream(StreamOptions options = {}) const { return Stream(context(), options); }
  Event create_event(EventOptions options = {}) const { return Event(context(), options); }

  /// At first the device's current memory pool, or plain cuMemAlloc where there are no pools.
  std::shared_ptr<MemoryResource> memory_resource() const;
  void set_memory_resource(std::shared_ptr<MemoryResource> resource) const;
  Buffer allocate(std::size_t size, const Stream& stream) const;

  friend bool operator==(Device, Device) = default;

 private:
  int id_;
};

}  // namespace cupola
