// Stream-ordered memory pools, and sharing them between processes.
#pragma once

#include "cupola/location.hpp"

namespace cupola {

/// Plain bytes from which a process that has imported the pool maps one of its buffers.
struct IpcBufferDescriptor {
  CUmemPoolPtrExportData data{};
  std::size_t size = 0;
};

/// The file descriptor of a pool that another process exported. It stays the caller's to close.
struct PoolShare {
  int descriptor;
};

namespace detail {
struct PoolState;
}

/// What the three kinds of pool have in common. The driver's pool lives as long as any of its buffers.
class MemoryPool : public MemoryResource {
 public:
  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  bool is_device_accessible() const override { return true; }

  CUmemoryPool handle() const;
  /// False for a pool that the driver owns, which `close` leaves alone.
  bool is_handle_owned() const noexcept { return owned_; }
  bool is_closed() const noexcept { return state_ == nullptr; }
  void close() noexcept;
  std::uint64_t attribute(CUmemPool_attribute which) const;
  void set_attribute(CUmemPool_attribute which, std::uint64_t value) const;
  /// Returns unused memory to the system until the pool holds at most `bytes_to_keep`.
  void trim(std::size_t bytes_to_keep = 0) const;

  bool is_ipc_enabled() const noexcept { return ipc_enabled_; }
  /// Whether the pool was imported. Such a pool maps buffers, but cannot allocate.
  bool is_mapped() const noexcept { return mapped_; }
  /// A new file descriptor for another process, which the caller closes.
  PoolShare export_pool() const;
  static IpcBufferDescriptor export_buffer(const Buffer& buffer);
  /// Importing one buffer twice gives two references to one mapping.
  Buffer import_buffer(const IpcBufferDescriptor& descriptor, const Stream& stream);

 protected:
  void borrow(CUmemoryPool pool);
  void create(CUmemAllocationType type, CUmemLocation location, bool ipc_enabled, std::size_t max_size);
  void import_pool(PoolShare share);
  void set_access(Device device, bool allowed) const;

 private:
  std::shared_ptr<detail::PoolState> state() const;
  std::shared_ptr<detail::PoolState> state_;
  bool owned_ = false;
  bool ipc_enabled_ = false;
  bool mapped_ = false;
};

struct DeviceMemoryResourceOptions {
  bool ipc_enabled = false;
  /// Zero leaves the limit to the driver.
  std::size_t max_size = 0;
};

class DeviceMemoryResource : public MemoryPool {
 public:
  /// Without options it borrows the device's current pool, and has it keep freed memory for reuse.
  explicit DeviceMemoryResource(Device device, std::optional<DeviceMemoryResourceOptions> options = {});
  DeviceMemoryResource(Device device, PoolShare share);

  bool is_host_accessible() const override { return false; }
  int device_id() const override { return device_.id(); }

  /// The other devices that can read and write the pool's buffers.
  std::vector<Device> peer_accessible_by() const;
  void set_peer_accessible_by(const std::vector<Device>& peers) const;

 private:
  Device device_;
};

struct PinnedMemoryResourceOptions {
  bool ipc_enabled = false;
  std::size_t max_size = 0;
  /// By default the system places the memory; a pool for IPC takes the node nearest to the current device.
  std::optional<int> numa_id;
};

/// Page-locked host memory.
class PinnedMemoryResource : public MemoryPool {
 public:
  explicit PinnedMemoryResource(std::optional<PinnedMemoryResourceOptions> options = {});
  explicit PinnedMemoryResource(PoolShare share);

  bool is_host_accessible() const override { return true; }
  int device_id() const override { return -1; }
  /// -1 when the system places the memory.
  int numa_id() const noexcept { return numa_id_; }

 private:
  int numa_id_ = -1;
};

/// Memory that migrates between the host and the devices. Its pools need CUDA 13.
class ManagedMemoryResource : public MemoryPool {
 public:
  explicit ManagedMemoryResource(std::optional<Location> preferred_location = {});

  bool is_host_accessible() const override { return true; }
  bool is_managed() const override { return true; }
  int device_id() const override { return preferred_ && preferred_->is_device() ? preferred_->id() : -1; }
  std::optional<Location> preferred_location() const noexcept { return preferred_; }

 private:
  std::optional<Location> preferred_;
};

}  // namespace cupola
