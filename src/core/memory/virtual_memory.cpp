#include "cupola/virtual_memory.hpp"

#include <unistd.h>

#include <map>
#include <stdexcept>

#include "core/lock.hpp"
#include "core/memory/buffer_state.hpp"
#include "cupola/work.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

using detail::BufferState;

namespace {

using Access = std::vector<CUmemAccessDesc>;

/// Physical memory, and who may use it wherever it is mapped.
struct Pages {
  Pages(std::size_t size, const CUmemAllocationProp& properties, Access access)
      : size(size), access(std::move(access)) {
    CUPOLA_CALL(cuMemCreate, &handle, size, &properties, 0);
  }
  Pages(SharedPages shared, Access access) : size(shared.size), access(std::move(access)), is_imported(true) {
    if (const int* descriptor = std::get_if<int>(&shared.handle)) {
      CUPOLA_CALL(cuMemImportFromShareableHandle, &handle, reinterpret_cast<void*>(std::intptr_t{*descriptor}),
                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    } else {
      CUPOLA_CALL(cuMemImportFromShareableHandle, &handle, &std::get<CUmemFabricHandle>(shared.handle),
                  CU_MEM_HANDLE_TYPE_FABRIC);
    }
  }
  Pages(const Pages&) = delete;
  ~Pages() { CUPOLA_RELEASE(cuMemRelease, handle); }

  SharedPages exported(CUmemAllocationHandleType type) const {
    SharedPages shared{.size = size};
    if (type == CU_MEM_HANDLE_TYPE_FABRIC) shared.handle = CUmemFabricHandle{};
    void* const slot = std::visit([](auto& held) -> void* { return &held; }, shared.handle);
    CUPOLA_CALL(cuMemExportToShareableHandle, slot, handle, type, 0);
    return shared;
  }

  CUmemGenericAllocationHandle handle = 0;
  std::size_t size;
  Access access;
  bool is_imported = false;
};

/// Reserved addresses, and the pages that are mapped to them from the start.
struct Segment {
  Segment(std::size_t size, std::size_t alignment, CUdeviceptr hint) : size(size) {
    CUPOLA_CALL(cuMemAddressReserve, &start, size, alignment, hint, 0);
  }
  Segment(const Segment&) = delete;
  ~Segment() {
    CUdeviceptr at = start;
    for (const auto& part : pages) CUPOLA_RELEASE(cuMemUnmap, std::exchange(at, at + part->size), part->size);
    CUPOLA_RELEASE(cuMemAddressFree, start, size);
  }

  void map(const std::shared_ptr<const Pages>& part) {
    const CUdeviceptr at = start + mapped;
    CUPOLA_CALL(cuMemMap, at, part->size, 0, part->handle, 0);
    mapped += part->size;
    pages.push_back(part);
    if (!part->access.empty()) CUPOLA_CALL(cuMemSetAccess, at, part->size, part->access.data(), part->access.size());
  }

  CUdeviceptr start = 0;
  std::size_t size;
  std::size_t mapped = 0;
  std::vector<std::shared_ptr<const Pages>> pages;
};

/// Segments that follow each other with no gap.
using Range = std::vector<std::unique_ptr<Segment>>;

std::vector<std::shared_ptr<const Pages>> pages_of(const Range& range) {
  std::vector<std::shared_ptr<const Pages>> all;
  for (const auto& segment : range) all.insert(all.end(), segment->pages.begin(), segment->pages.end());
  return all;
}

void check_support(Device device, const VirtualMemoryResourceOptions& options) {
  if (!device.attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {
    throw std::runtime_error(concat("device ", device.id(), " does not support virtual memory management"));
  }
  if (options.gpu_direct_rdma && !device.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)) {
    throw std::runtime_error(concat("GPU Direct RDMA is not supported on device ", device.id()));
  }
  if (options.handle_type == CU_MEM_HANDLE_TYPE_FABRIC &&
      !device.attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED)) {
    throw std::runtime_error(concat("device ", device.id(), " does not support fabric handles"));
  }
}

/// Options, as the driver takes them.
class Policy {
 public:
  Policy(Device device, const VirtualMemoryResourceOptions& options) {
    const bool on_device = options.location_type == CU_MEM_LOCATION_TYPE_DEVICE;
    properties_.type = options.allocation_type;
    properties_.location = {options.location_type, on_device ? device.id() : options.numa_id};
    if (options.location_type != CU_MEM_LOCATION_TYPE_HOST) properties_.requestedHandleTypes = options.handle_type;
    properties_.allocFlags.gpuDirectRDMACapable = options.gpu_direct_rdma;
    CUPOLA_CALL(cuMemGetAllocationGranularity, &granularity_, &properties_, options.granularity);

    if (!on_device) grant(properties_.location, options.self_access);
    grant({CU_MEM_LOCATION_TYPE_DEVICE, device.id()}, options.self_access);
    for (const Device peer : options.peers) {
      if (peer != device) grant({CU_MEM_LOCATION_TYPE_DEVICE, peer.id()}, options.peer_access);
    }
    alignment = options.addr_align ? options.addr_align : granularity_;
  }

  std::size_t round_up(std::size_t size) const {
    if (size > SIZE_MAX - granularity_) throw std::invalid_argument(concat("the size ", size, " is too large"));
    return (size + granularity_ - 1) / granularity_ * granularity_;
  }
  std::shared_ptr<const Pages> create(std::size_t size) const {
    return std::make_shared<Pages>(size, properties_, access_);
  }
  std::shared_ptr<const Pages> receive(const SharedPages& shared) const {
    return std::make_shared<Pages>(shared, access_);
  }

  std::size_t alignment;

 private:
  void grant(CUmemLocation location, CUmemAccess_flags flags) {
    if (flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) access_.push_back({location, flags});
  }

  CUmemAllocationProp properties_{};
  std::size_t granularity_ = 1;
  Access access_;
};

}  // namespace

struct VirtualMemoryResource::Ranges {
  std::mutex mutex;
  std::map<CUdeviceptr, Range> by_address;

  /// The caller holds the mutex.
  CUdeviceptr add(std::unique_ptr<Segment> segment) {
    const CUdeviceptr start = segment->start;
    by_address[start].push_back(std::move(segment));
    return start;
  }

  std::vector<std::shared_ptr<const Pages>> pages_at(CUdeviceptr start) {
    const QuickLock lock(mutex);
    const auto found = by_address.find(start);
    return found == by_address.end() ? pages_of({}) : pages_of(found->second);
  }
};

VirtualMemoryResource::VirtualMemoryResource(Device device, VirtualMemoryResourceOptions options)
    : device_(device), options_(std::move(options)), ranges_(std::make_unique<Ranges>()) {
  check_support(device, options_);
}

VirtualMemoryResource::~VirtualMemoryResource() = default;

bool VirtualMemoryResource::is_device_accessible() const {
  return options_.self_access != CU_MEM_ACCESS_FLAGS_PROT_NONE || !is_host_accessible();
}

Buffer VirtualMemoryResource::allocate(std::size_t size, const Stream& stream) {
  const ContextScope scope(device_.context());
  const Policy policy(device_, options_);
  auto buffer = BufferState::prepare(*this, policy.round_up(size), stream);
  if (size > 0) {
    const BlockingScope blocking;
    auto segment = std::make_unique<Segment>(buffer->size, policy.alignment, options_.addr_hint);
    segment->map(policy.create(buffer->size));
    const std::lock_guard lock(ranges_->mutex);
    buffer->pointer = ranges_->add(std::move(segment));
  }
  return BufferState::wrap(std::move(buffer));
}

void VirtualMemoryResource::deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) {
  if (!pointer) return;
  const Quietly quietly;
  if (stream && !stream.is_capturing()) stream.sync();
  const BlockingLock lock(ranges_->mutex);
  if (ranges_->by_address.erase(pointer) != 0) return;
  if (CUPOLA_TRY(cuMemUnmap, pointer, size) != CUDA_SUCCESS) {
    throw std::invalid_argument(concat(hex(pointer), " was not allocated by this VirtualMemoryResource, and no ", size,
                                       " bytes are mapped there"));
  }
  CUPOLA_CALL(cuMemAddressFree, pointer, size);
}

void VirtualMemoryResource::require_own(const Buffer& buffer) const {
  const bool is_known = buffer.handle() == 0 || !ranges_->pages_at(buffer.handle()).empty();
  if (buffer.memory_resource().get() != this || !is_known) {
    throw std::invalid_argument("the buffer was not allocated by this VirtualMemoryResource");
  }
}

void VirtualMemoryResource::grow(Buffer& buffer, std::size_t size,
                                 const std::optional<VirtualMemoryResourceOptions>& options) {
  require_own(buffer);
  const auto old = BufferState::of(buffer);
  if (options) check_support(device_, *options);
  if (size <= old->size) return;
  const ContextScope scope(device_.context());
  const Policy policy(device_, options.value_or(options_));
  auto moved = BufferState::prepare(*this, 0, old->home);
  {
    const BlockingLock lock(ranges_->mutex);
    const auto range = ranges_->by_address.find(old->pointer);
    auto pages = old->pointer != 0 ? pages_of(range->second) : pages_of({});
    std::size_t mapped = 0;
    for (const auto& part : pages) mapped += part->size;
    if (size <= mapped) {
      old->size = mapped;
      return;
    }
    const std::size_t extra = policy.round_up(size - mapped);
    pages.push_back(policy.create(extra));
    if (old->pointer != 0) {
      auto next = std::make_unique<Segment>(extra, 0, old->pointer + mapped);
      if (next->start == old->pointer + mapped) {
        next->map(pages.back());
        range->second.push_back(std::move(next));
        old->size = mapped + extra;
        return;
      }
    }
    auto whole = std::make_unique<Segment>(mapped + extra, policy.alignment, 0);
    for (const auto& part : pages) whole->map(part);
    moved->size = whole->size;
    moved->pointer = ranges_->add(std::move(whole));
  }
  buffer = BufferState::wrap(std::move(moved));
}

bool VirtualMemoryResource::is_ipc_enabled() const {
  return !is_host_accessible() && options_.handle_type != CU_MEM_HANDLE_TYPE_NONE;
}

void VirtualMemoryResource::require_ipc() const {
  if (is_ipc_enabled()) return;
  throw std::runtime_error("this memory resource is not IPC-enabled: that needs device memory and a handle_type");
}

bool VirtualMemoryResource::is_imported(const Buffer& buffer) const {
  return std::ranges::any_of(ranges_->pages_at(buffer.handle()), [](const auto& part) { return part->is_imported; });
}

std::vector<SharedPages> VirtualMemoryResource::export_buffer(const Buffer& buffer) const {
  const Buffer kept = buffer;
  require_own(kept);
  require_ipc();
  if (is_imported(kept)) {
    throw std::runtime_error("memory of another process cannot be exported again: pass on its descriptor, or a copy");
  }
  const ContextScope scope(device_.context());
  std::vector<SharedPages> parts;
  try {
    for (const auto& part : ranges_->pages_at(kept.handle())) parts.push_back(part->exported(options_.handle_type));
  } catch (...) {
    for (const SharedPages& part : parts) {
      if (const int* descriptor = std::get_if<int>(&part.handle)) close(*descriptor);
    }
    throw;
  }
  return parts;
}

Buffer VirtualMemoryResource::import_buffer(std::span<const SharedPages> parts, std::size_t size,
                                            const Stream& stream) {
  require_ipc();
  const ContextScope scope(device_.context());
  const Policy policy(device_, options_);
  std::size_t total = 0;
  for (const SharedPages& part : parts) {
    if (std::holds_alternative<int>(part.handle) == (options_.handle_type == CU_MEM_HANDLE_TYPE_FABRIC)) {
      throw std::invalid_argument("the memory was exported with another handle_type than this resource has");
    }
    if (part.size == 0 || __builtin_add_overflow(total, part.size, &total)) {
      throw std::invalid_argument(concat("an allocation cannot have ", part.size, " bytes"));
    }
  }
  if (size > total) throw std::invalid_argument(concat("a buffer of ", size, " bytes cannot lie in ", total));
  auto buffer = BufferState::prepare(*this, size, stream);
  if (total > 0) {
    const BlockingScope blocking;
    auto segment = std::make_unique<Segment>(total, policy.alignment, 0);
    for (const SharedPages& part : parts) segment->map(policy.receive(part));
    const std::lock_guard lock(ranges_->mutex);
    buffer->pointer = ranges_->add(std::move(segment));
  }
  return BufferState::wrap(std::move(buffer));
}

}  // namespace cupola
