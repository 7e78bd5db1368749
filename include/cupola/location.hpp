// Places where memory can live.
#pragma once

#include "cupola/device.hpp"

namespace cupola {

/// A device, or the host as a whole or one of its NUMA nodes.
class Location {
 public:
  Location(Device device) noexcept : native_{CU_MEM_LOCATION_TYPE_DEVICE, device.id()} {}
  explicit Location(CUmemLocation native) noexcept : native_(native) {}
  static Location host() noexcept { return Location({CU_MEM_LOCATION_TYPE_HOST, 0}); }
  static Location host_numa(int node) noexcept { return Location({CU_MEM_LOCATION_TYPE_HOST_NUMA, node}); }
  /// The node of whichever thread makes the call.
  static Location host_numa_current() noexcept { return Location({CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, 0}); }

  CUmemLocationType type() const noexcept { return native_.type; }
  /// The device ordinal or the NUMA node.
  int id() const noexcept { return native_.id; }
  bool is_device() const noexcept { return type() == CU_MEM_LOCATION_TYPE_DEVICE; }
  CUmemLocation native() const noexcept { return native_; }
  friend bool operator==(Location a, Location b) noexcept { return a.type() == b.type() && a.id() == b.id(); }

 private:
  CUmemLocation native_;
};

}  // namespace cupola
