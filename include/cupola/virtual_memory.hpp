// Allocations built from reserved addresses and mapped pages, which can grow without a copy.
#pragma once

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

  /// Grows `buffer` to at least `size` bytes and keeps its contents; `options` apply to the new pages and to access.
  /// The address stays if the range behind it is free. Otherwise the same pages get a second, longer range, and the
  /// old one stays valid for as long as other copies of `buffer` live. After a failure nothing has changed.
  void grow(Buffer& buffer, std::size_t size, const std::optional<VirtualMemoryResourceOptions>& options = {});

 private:
  struct Ranges;
  Device device_;
  VirtualMemoryResourceOptions options_;
  std::unique_ptr<Ranges> ranges_;
};

}  // namespace cupola
