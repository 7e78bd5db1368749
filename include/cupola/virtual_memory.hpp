// Allocations built from reserved addresses and mapped pages, which can grow without a copy.
#pragma once

#include <span>
#include <variant>

#include "cupola/device.hpp"

namespace cupola {

struct VirtualMemoryResourceOptions {
  CUmemAllocationType allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED;
  CUmemLocationType location_type = CU_MEM_LOCATION_TYPE_DEVICE;
  /// Memory placed on the host as a whole cannot be exported, and ignores this.
  CUmemAllocationHandleType handle_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  CUmemAllocationGranularity_flags granularity = CU_MEM_ALLOC_GRANULARITY_RECOMMENDED;
  bool gpu_direct_rdma = false;
  CUdeviceptr addr_hint = 0;
  /// Zero means the granularity.
  std::size_t addr_align = 0;
  std::vector<Device> peers;
  CUmemAccess_flags self_access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  CUmemAccess_flags peer_access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  /// The node, for the location type `HOST_NUMA`.
  int numa_id = 0;
};

/// One physical allocation on its way to another process.
struct SharedPages {
  std::variant<int, CUmemFabricHandle> handle;  ///< An `int` is a file descriptor.
  std::size_t size = 0;
};

/// Sizes are rounded up to the granularity. Freeing waits for the stream.
class VirtualMemoryResource : public MemoryResource {
 public:
  explicit VirtualMemoryResource(Device device, VirtualMemoryResourceOptions options = {});
  ~VirtualMemoryResource() override;

  Buffer allocate(std::size_t size, const Stream& stream = {}) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream = {}) override;
  bool is_device_accessible() const override;
  bool is_host_accessible() const override { return options_.location_type != CU_MEM_LOCATION_TYPE_DEVICE; }
  int device_id() const override { return is_host_accessible() ? -1 : device_.id(); }

  /// Grows `buffer` to at least `size` bytes and keeps its contents; `options` apply to the new pages and access to
  /// them. The address stays if the range behind it is free. Otherwise the same pages get a second, longer range, and
  /// the old one stays valid for as long as other copies of `buffer` live. After a failure nothing has changed.
  void grow(Buffer& buffer, std::size_t size, const std::optional<VirtualMemoryResourceOptions>& options = {});

  /// Whether the memory is a device's and has a type of handle.
  bool is_ipc_enabled() const;
  /// The allocations of `buffer`, in the order of their addresses. The caller closes the file descriptors.
  std::vector<SharedPages> export_buffer(const Buffer& buffer) const;
  /// Maps another process's allocations, with this resource's access. The buffer is their first `size` bytes.
  Buffer import_buffer(std::span<const SharedPages> parts, std::size_t size, const Stream& stream = {});
  /// Whether any of the buffer's memory is another process's.
  bool is_imported(const Buffer& buffer) const;

 private:
  struct Ranges;
  void require_own(const Buffer& buffer) const;
  void require_ipc() const;
  Device device_;
  VirtualMemoryResourceOptions options_;
  std::unique_ptr<Ranges> ranges_;
};

}  // namespace cupola
