// The memory resources that are no pools.
#pragma once

#include "cupola/device.hpp"

namespace cupola {

/// Device memory from cuMemAlloc. Freeing waits for the stream.
class SynchronousMemoryResource : public MemoryResource {
 public:
  explicit SynchronousMemoryResource(Device device) : device_(device) {}
  Buffer allocate(std::size_t size, const Stream& stream = {}) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream = {}) override;
  bool is_device_accessible() const override { return true; }
  bool is_host_accessible() const override { return false; }
  int device_id() const override { return device_.id(); }

 private:
  Device device_;
};

/// Page-locked host memory from cuMemAllocHost. Freeing waits for the stream.
class LegacyPinnedMemoryResource : public MemoryResource {
 public:
  Buffer allocate(std::size_t size, const Stream& stream = {}) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream = {}) override;
  bool is_device_accessible() const override { return true; }
  bool is_host_accessible() const override { return true; }
  int device_id() const override { return -1; }
};

/// Memory of the graph that a stream is capturing: allocating and freeing become nodes of that graph.
class GraphMemoryResource : public MemoryResource {
 public:
  explicit GraphMemoryResource(Device device) : device_(device) {}
  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  bool is_device_accessible() const override { return true; }
  bool is_host_accessible() const override { return false; }
  int device_id() const override { return device_.id(); }

  /// Returns the memory that no running graph needs to the system.
  void trim() const;
  std::uint64_t attribute(CUgraphMem_attribute which) const;
  /// Sets one of the two high-water marks back to the current figure.
  void reset_attribute(CUgraphMem_attribute which) const;

 private:
  Device device_;
};

}  // namespace cupola
