// Dividing a device's multiprocessors and work queues among green contexts.
#pragma once

#include <span>

#include "cupola/device.hpp"

namespace cupola {

/// One share of a split.
struct SmGroupOptions {
  /// At least this many multiprocessors. Zero takes all that the other groups leave.
  unsigned count = 0;
  /// How many of them must, or preferably would, be scheduled together, as the blocks of a cluster are.
  unsigned coscheduled_sm_count = 0;
  unsigned preferred_coscheduled_sm_count = 0;
  /// Allows finer groups, at the price of co-scheduling.
  bool backfill = false;
};

struct SmSplit;

/// A set of streaming multiprocessors.
class SmResource {
 public:
  explicit SmResource(Device device);
  explicit SmResource(const Context& context);

  unsigned sm_count() const noexcept;
  unsigned min_partition_size() const noexcept { return min_partition_size_; }
  unsigned coscheduled_alignment() const noexcept { return coscheduled_alignment_; }
  /// The flags of the split that made this set.
  unsigned flags() const noexcept { return flags_; }
  std::span<const CUdevResource> parts() const noexcept { return parts_; }

  /// Disjoint groups, each rounded up to what the hardware allows. Those of a dry run make no context.
  SmSplit split(std::span<const SmGroupOptions> groups, bool dry_run = false) const;
  bool is_usable() const noexcept { return usable_; }

 private:
  SmResource(const CUdevResource& whole, Device device);
  std::vector<CUdevResource> parts_;
  unsigned min_partition_size_;
  unsigned coscheduled_alignment_;
  unsigned flags_ = 0;
  bool usable_ = true;
};

struct SmSplit {
  std::vector<SmResource> groups;
  SmResource remainder;
};

enum class WorkqueueScope { device_ctx, green_ctx_balanced };

/// How a context shares the hardware's work queues. It needs a CUDA 13.1 driver.
class WorkqueueResource {
 public:
  explicit WorkqueueResource(Device device);
  explicit WorkqueueResource(const Context& context);

  Device device() const;
  WorkqueueScope sharing_scope() const noexcept;
  void set_sharing_scope(WorkqueueScope scope) noexcept;
  /// How many streams are expected to run at once.
  unsigned concurrency_limit() const noexcept;
  void set_concurrency_limit(unsigned limit);
  const CUdevResource& native() const noexcept { return native_; }

 private:
  CUdevResource native_{};
};

/// A context whose kernels run on the given multiprocessors only. It is not made current.
Context create_green_context(Device device, std::span<const SmResource> multiprocessors,
                             std::span<const WorkqueueResource> workqueues = {});

}  // namespace cupola
