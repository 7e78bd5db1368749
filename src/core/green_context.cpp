#include "cupola/green_context.hpp"

#include <algorithm>
#include <cstring>

#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {
namespace {

// Work queues came with CUDA 13.1, after the headers that this is built with.
constexpr int workqueue_release = 13010;
constexpr int workqueue_config_type = 1000;
struct WorkqueueConfig {
  CUdevice device;
  unsigned concurrency_limit;
  WorkqueueScope scope;
};

WorkqueueConfig config_of(const CUdevResource& resource) {
  WorkqueueConfig config;
  std::memcpy(&config, &resource.sm, sizeof config);
  return config;
}

void store(CUdevResource& resource, const WorkqueueConfig& config) {
  std::memcpy(static_cast<void*>(&resource.sm), &config, sizeof config);
}

CUdevResourceType workqueue_type() {
  if (driver::version() < workqueue_release) {
    throw DriverTooOldError(
        CUDA_ERROR_NOT_SUPPORTED, "cuDeviceGetDevResource",
        "workqueue resources need CUDA 13.1; this driver has " + driver::version_text(driver::version()));
  }
  CUdevResourceType type;
  std::memcpy(&type, &workqueue_config_type, sizeof type);
  return type;
}

CUdevResource resource_of(Device device, CUdevResourceType type) {
  CUdevResource resource{};
  CUPOLA_CALL(cuDeviceGetDevResource, device.handle(), &resource, type);
  return resource;
}

CUdevResource resource_of(const Context& context, CUdevResourceType type) {
  CUdevResource resource{};
  if (context.is_green()) {
    CUPOLA_CALL(cuGreenCtxGetDevResource, context.green_handle(), &resource, type);
  } else {
    CUPOLA_CALL(cuCtxGetDevResource, context.handle(), &resource, type);
  }
  return resource;
}

unsigned split_flags(std::span<const SmGroupOptions> groups, unsigned alignment) {
  unsigned flags = 0;
  for (const SmGroupOptions& group : groups) {
    if (std::max(group.coscheduled_sm_count, group.preferred_coscheduled_sm_count) > alignment) {
      return CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE;
    }
    if (group.backfill) flags = CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
  }
  return flags;
}

/// The driver cuts equal parts. Groups of one size are those parts; any others are built from the smallest.
unsigned part_size(std::span<const SmGroupOptions> groups) {
  unsigned size = groups[0].count;
  for (const SmGroupOptions& group : groups) {
    if (group.count != groups[0].count) size = 0;
  }
  for (const SmGroupOptions& group : groups) size = std::max(size, group.coscheduled_sm_count);
  return std::max(size, 1U);
}

}  // namespace

SmResource::SmResource(const CUdevResource& whole, Device device)
    : parts_{whole},
      min_partition_size_(whole.sm.minSmPartitionSize),
      coscheduled_alignment_(whole.sm.smCoscheduledAlignment) {
  if (driver::version() < 13000) {  // Older drivers leave these unset.
    const int major = device.compute_capability().major;
    min_partition_size_ = major >= 9 ? 8 : major == 8 ? 4 : 2;
    coscheduled_alignment_ = major >= 9 ? 8 : 2;
  }
}

SmResource::SmResource(Device device) : SmResource(resource_of(device, CU_DEV_RESOURCE_TYPE_SM), device) {}
SmResource::SmResource(const Context& context)
    : SmResource(resource_of(context, CU_DEV_RESOURCE_TYPE_SM), context.device()) {}

unsigned SmResource::sm_count() const noexcept {
  unsigned count = 0;
  for (const CUdevResource& part : parts_) count += part.sm.smCount;
  return count;
}

SmSplit SmResource::split(std::span<const SmGroupOptions> groups, bool dry_run) const {
  if (groups.empty()) throw std::invalid_argument("a split needs at least one group");
  if (parts_.size() != 1) {
    throw std::invalid_argument("a group cannot be split again: create a context from it, and split that context's");
  }
  const auto too_many = [&] {
    return std::invalid_argument(concat("groups of ", join(groups, ", ", [](const auto& each) { return each.count; }),
                                        " multiprocessors cannot be cut from these ", sm_count()));
  };
  const unsigned size = part_size(groups);
  if (size > sm_count()) throw too_many();

  SmResource blank = *this;
  blank.parts_.clear();
  blank.flags_ = split_flags(groups, coscheduled_alignment_);
  blank.usable_ = !dry_run;
  unsigned count = sm_count();
  std::vector<CUdevResource> parts(count);
  CUdevResource rest{};
  CUPOLA_CALL(cuDevSmResourceSplitByCount, parts.data(), &count, parts_.data(), &rest, blank.flags_, size);

  SmSplit split{std::vector(groups.size(), blank), blank};
  unsigned next = 0;
  std::size_t open_groups = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    open_groups += groups[i].count == 0;
    while (split.groups[i].sm_count() < groups[i].count) {
      if (next == count) throw too_many();
      split.groups[i].parts_.push_back(parts[next++]);
    }
  }
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].count != 0) continue;
    const std::size_t share = (count - next) / open_groups--;
    if (share == 0) throw too_many();
    split.groups[i].parts_.assign(parts.begin() + next, parts.begin() + next + share);
    next += share;
  }
  split.remainder.parts_.assign(parts.begin() + next, parts.begin() + count);
  if (rest.type == CU_DEV_RESOURCE_TYPE_SM && rest.sm.smCount > 0) split.remainder.parts_.push_back(rest);
  return split;
}

WorkqueueResource::WorkqueueResource(Device device) : native_(resource_of(device, workqueue_type())) {}
WorkqueueResource::WorkqueueResource(const Context& context) : native_(resource_of(context, workqueue_type())) {}

Device WorkqueueResource::device() const { return Device(config_of(native_).device); }
WorkqueueScope WorkqueueResource::sharing_scope() const noexcept { return config_of(native_).scope; }
unsigned WorkqueueResource::concurrency_limit() const noexcept { return config_of(native_).concurrency_limit; }

void WorkqueueResource::set_sharing_scope(WorkqueueScope scope) noexcept {
  store(native_, {config_of(native_).device, concurrency_limit(), scope});
}

void WorkqueueResource::set_concurrency_limit(unsigned limit) {
  if (limit == 0) throw std::invalid_argument("concurrency_limit must be >= 1");
  store(native_, {config_of(native_).device, limit, sharing_scope()});
}

Context create_green_context(Device device, std::span<const SmResource> multiprocessors,
                             std::span<const WorkqueueResource> workqueues) {
  std::vector<CUdevResource> resources;
  for (const SmResource& set : multiprocessors) {
    if (!set.is_usable()) throw std::invalid_argument("the SM resources of a dry-run split cannot make a context");
    resources.insert(resources.end(), set.parts().begin(), set.parts().end());
  }
  if (resources.empty()) throw std::invalid_argument("a context's resources must include some multiprocessors");
  for (const WorkqueueResource& queues : workqueues) resources.push_back(queues.native());
  device.primary_context();  // Retained first, so that it is not set up and torn down with each green context.
  const BlockingScope blocking;
  CUdevResourceDesc description = nullptr;
  CUPOLA_CALL(cuDevResourceGenerateDesc, &description, resources.data(), resources.size());
  CUgreenCtx green = nullptr;
  CUPOLA_CALL(cuGreenCtxCreate, &green, description, device.handle(), CU_GREEN_CTX_DEFAULT_STREAM);
  return Context::adopt_green(green);
}

}  // namespace cupola
