// Kernels, and the shape of a launch.
#pragma once

#include <span>
#include <string>

#include "cupola/device.hpp"

namespace cupola {

struct Dim3 {
  constexpr Dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z) {}
  friend bool operator==(const Dim3&, const Dim3&) = default;
  unsigned x, y, z;
};

/// How the blocks of a cluster are placed. `unset` leaves that to the kernel; the rest are the driver's values plus
/// one.
enum class ClusterScheduling : std::uint8_t { unset, by_default, spread, load_balancing };

struct LaunchConfig {
  /// Counts blocks, or clusters when `cluster` is set.
  Dim3 grid;
  Dim3 block;
  std::optional<Dim3> cluster;
  /// Dynamic shared memory in bytes. A launch opts the kernel in to more than 48 KiB.
  unsigned shmem_size = 0;
  bool is_cooperative = false;
  bool programmatic_stream_serialization = false;
  ClusterScheduling cluster_scheduling_policy_preference = ClusterScheduling::unset;
  /// Lower numbers run first, and the driver clamps them to its range. Zero leaves the kernel its stream's priority.
  int priority = 0;
  friend bool operator==(const LaunchConfig&, const LaunchConfig&) = default;
};

struct ParamInfo {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct BlockSizeSuggestion {
  int min_grid_size = 0;
  int max_block_size = 0;
};

namespace detail {
struct KernelState;
}

/// An entry point of loaded code, which it keeps loaded. It runs in any context.
class Kernel : public detail::Handle<Kernel, CUkernel, detail::KernelState> {
 public:
  static constexpr const char* kind = "Kernel";
  Kernel() = default;
  /// Borrows a kernel and keeps `owner` alive, and the kernel's `ObjectCode` if it has one. Without a `name`, the
  /// driver is asked for it.
  static Kernel from_handle(CUkernel handle, Owner owner = {}, std::string name = {});

  const std::string& name() const;
  /// The kernel as loaded into the current context. It is valid while the kernel and that context are.
  CUfunction function() const;
  /// Whether the driver can list the parameters, as it can since CUDA 12.4.
  bool has_parameter_info() const;
  std::span<const ParamInfo> parameters() const;

  int attribute(CUfunction_attribute which, Device device = {}) const;
  void set_attribute(CUfunction_attribute which, int value, Device device = {}) const;
  /// Raises the kernel's limit of dynamic shared memory to `bytes`, if it is lower. Throws when the device has less.
  void reserve_shared_memory(std::size_t bytes, Device device = {}) const;

  // Occupancy, in the current context.
  int max_active_blocks_per_multiprocessor(int block_size, std::size_t dynamic_shared_memory = 0) const;
  /// `shared_memory_for`, if given, computes the dynamic shared memory from the block size.
  BlockSizeSuggestion max_potential_block_size(std::size_t dynamic_shared_memory = 0, int block_size_limit = 0,
                                               CUoccupancyB2DSize shared_memory_for = nullptr) const;
  std::size_t available_dynamic_shared_memory_per_block(int blocks_per_multiprocessor, int block_size) const;
  int max_potential_cluster_size(const LaunchConfig& config, const Stream& stream) const;
  int max_active_clusters(const LaunchConfig& config, const Stream& stream) const;

 private:
  friend struct detail::KernelState;
  using Handle::Handle;
};

}  // namespace cupola
