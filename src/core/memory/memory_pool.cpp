#include "cupola/memory_pool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <system_error>

#include "core/lock.hpp"
#include "core/memory/buffer_state.hpp"
#include "core/release.hpp"
#include "cupola/capture.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

using detail::BufferState;

struct detail::PoolState {
  ~PoolState();
  CUmemoryPool raw = nullptr;
  bool owned = true;
  int descriptor = -1;  ///< Of a pool for IPC.

  /// The slot for the buffer of this descriptor. The caller holds the mutex.
  std::weak_ptr<BufferState>& shared_as(const CUmemPoolPtrExportData& data) {
    if (shared.size() >= size_before_sweep) {
      std::erase_if(shared, [](const auto& entry) { return entry.second.expired(); });
      size_before_sweep = 2 * shared.size() + 64;
    }
    return shared[{reinterpret_cast<const char*>(&data), sizeof data}];
  }

  std::mutex mutex;
  /// What was exported or imported. The driver maps a buffer once however often it is imported, unmaps it at the first
  /// free, and cannot map the process's own.
  std::map<std::string, std::weak_ptr<BufferState>> shared;
  std::size_t size_before_sweep = 64;
};

namespace {

constexpr auto shareable = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

int duplicate(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw std::system_error(errno, std::generic_category(), "the file descriptor of a memory pool");
  return copy;
}

/// The pools for IPC. Importing a pool again gives the same handle, which the driver does not count.
struct SharedPools {
  static SharedPools& instance() {
    static auto* const pools = new SharedPools;
    return *pools;
  }
  std::mutex mutex;
  std::map<CUmemoryPool, std::pair<const detail::PoolState*, std::weak_ptr<detail::PoolState>>> by_handle;
};

bool is_flag(CUmemPool_attribute which) { return which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

CUmemoryPool current_pool(CUmemLocation location, CUmemAllocationType type) {
  CUmemoryPool pool = nullptr;
  CUPOLA_CALL(cuMemGetMemPool, &pool, &location, type);
  return pool;
}

bool has_host_pools() {
  int supported = 0;
  return CUPOLA_TRY(cuDeviceGetAttribute, &supported, CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
                    Device().handle()) == CUDA_SUCCESS &&
         supported;
}

int nearest_numa_node() { return std::max(Device().attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID), 0); }

}  // namespace

detail::PoolState::~PoolState() {
  std::optional<BlockingLock> lock;
  if (descriptor >= 0) {
    close(descriptor);
    lock.emplace(SharedPools::instance().mutex);
    auto& pools = SharedPools::instance().by_handle;
    const auto entry = pools.find(raw);
    if (entry == pools.end() || entry->second.first != this) return;  // A later import has taken the handle over.
    pools.erase(entry);
  }
  if (owned && raw) CUPOLA_RELEASE(cuMemPoolDestroy, raw);
}

std::shared_ptr<detail::PoolState> MemoryPool::state() const {
  if (!state_) detail::throw_closed("memory resource");
  return state_;
}

void MemoryPool::borrow(CUmemoryPool pool) {
  state_ = make_state<detail::PoolState>();
  state_->raw = pool;
  state_->owned = false;
}

void MemoryPool::create(CUmemAllocationType type, CUmemLocation location, bool ipc_enabled, std::size_t max_size) {
  CUmemPoolProps properties{};
  properties.allocType = type;
  properties.handleTypes = ipc_enabled ? shareable : CU_MEM_HANDLE_TYPE_NONE;
  properties.location = location;
  properties.maxSize = max_size;
  state_ = make_state<detail::PoolState>();
  CUPOLA_CALL(cuMemPoolCreate, &state_->raw, &properties);
  // The driver exports no buffer of a pool that has not itself been exported.
  if (ipc_enabled) {
    CUPOLA_CALL(cuMemPoolExportToShareableHandle, &state_->descriptor, state_->raw, shareable, 0);
    const BlockingLock lock(SharedPools::instance().mutex);
    SharedPools::instance().by_handle[state_->raw] = {state_.get(), state_};
  }
  owned_ = true;
  ipc_enabled_ = ipc_enabled;
}

void MemoryPool::import_pool(PoolShare share) {
  if (share.descriptor < 0) throw std::invalid_argument(concat(share.descriptor, " is not a file descriptor"));
  const auto imported = make_state<detail::PoolState>();
  imported->descriptor = duplicate(share.descriptor);  // So that the pool can be passed on.
  const BlockingLock lock(SharedPools::instance().mutex);
  CUPOLA_CALL(cuMemPoolImportFromShareableHandle, &imported->raw,
              reinterpret_cast<void*>(static_cast<std::intptr_t>(share.descriptor)), shareable, 0);
  auto& known = SharedPools::instance().by_handle[imported->raw];
  state_ = known.second.lock();
  if (!state_) {
    state_ = imported;
    known = {state_.get(), state_};
  }
  owned_ = ipc_enabled_ = mapped_ = true;
}

void MemoryPool::set_access(Device device, bool allowed) const {
  const CUmemAccessDesc access{Location(device).native(),
                               allowed ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE};
  CUPOLA_CALL(cuMemPoolSetAccess, handle(), &access, 1);
}

CUmemoryPool MemoryPool::handle() const { return state()->raw; }

void MemoryPool::close() noexcept {
  if (owned_) state_.reset();
}

Buffer MemoryPool::allocate(std::size_t size, const Stream& stream) {
  auto pool = state();
  if (mapped_) throw std::logic_error("cannot allocate from a mapped IPC-enabled memory resource");
  const CUstream queue = stream.handle();
  const ContextScope scope(stream.context_to_enter());
  release_finished();
  Work work(queue);
  if (work.is_captured()) {
    throw std::runtime_error("cannot allocate from a memory pool on a capturing stream: use GraphMemoryResource");
  }
  auto buffer = BufferState::prepare(*this, size, stream);
  if (size > 0) {
    const BlockingScope blocking;
    CUdeviceptr pointer = 0;
    CUPOLA_CALL(cuMemAllocFromPoolAsync, &pointer, size, pool->raw, queue);
    buffer->pointer = pointer;
  }
  buffer->parent = std::move(pool);
  Buffer made = BufferState::wrap(std::move(buffer));
  work.uses(made);  // Its free may be on another thread, for which a per-thread stream is another.
  return made;
}

void MemoryPool::deallocate(CUdeviceptr pointer, std::size_t, const Stream& stream) {
  if (!pointer) return;
  CUPOLA_CALL(cuMemFreeAsync, pointer, stream ? stream.handle() : CU_STREAM_LEGACY);
}

std::uint64_t MemoryPool::attribute(CUmemPool_attribute which) const {
  int flag = 0;
  cuuint64_t amount = 0;
  const CaptureRelaxed relaxed;
  CUPOLA_CALL(cuMemPoolGetAttribute, handle(), which, is_flag(which) ? static_cast<void*>(&flag) : &amount);
  return is_flag(which) ? flag : amount;
}

void MemoryPool::set_attribute(CUmemPool_attribute which, std::uint64_t value) const {
  int flag = value != 0;
  const CaptureRelaxed relaxed;
  CUPOLA_CALL(cuMemPoolSetAttribute, handle(), which, is_flag(which) ? static_cast<void*>(&flag) : &value);
}

void MemoryPool::trim(std::size_t bytes_to_keep) const {
  const auto pool = state();
  const CaptureRelaxed relaxed;
  CUPOLA_CALL(cuMemPoolTrimTo, pool->raw, bytes_to_keep);
}

PoolShare MemoryPool::export_pool() const {
  if (!ipc_enabled_) throw std::runtime_error("this memory resource is not IPC-enabled: create it with ipc_enabled");
  return {duplicate(state()->descriptor)};
}

IpcBufferDescriptor MemoryPool::export_buffer(const Buffer& buffer) {
  const auto* pool = dynamic_cast<const MemoryPool*>(buffer.memory_resource().get());
  if (!pool || !pool->ipc_enabled_) throw std::runtime_error("this buffer's memory resource is not IPC-enabled");
  IpcBufferDescriptor descriptor{.size = buffer.size()};
  if (descriptor.size == 0) return descriptor;
  if (!pool->mapped_) {
    CUPOLA_CALL(cuMemPoolExportPointer, &descriptor.data, buffer.handle());
    const auto state = pool->state();
    const BlockingLock lock(state->mutex);
    state->shared_as(descriptor.data) = BufferState::of(buffer);
    return descriptor;
  }
  // The driver exports no mapping, so one is passed on under the descriptor that it came by.
  descriptor.data = *static_cast<const CUmemPoolPtrExportData*>(BufferState::of(buffer)->parent.get());
  return descriptor;
}

Buffer MemoryPool::import_buffer(const IpcBufferDescriptor& descriptor, const Stream& stream) {
  const auto pool = state();
  if (!ipc_enabled_) throw std::runtime_error("this memory resource is not IPC-enabled");
  auto buffer = BufferState::prepare(*this, descriptor.size, stream);
  if (descriptor.size == 0) return BufferState::wrap(std::move(buffer));

  const auto origin = std::make_shared<std::pair<CUmemPoolPtrExportData, Owner>>(descriptor.data, pool);
  buffer->parent = Owner(origin, &origin->first);
  const BlockingLock lock(pool->mutex);
  auto& known = pool->shared_as(descriptor.data);
  if (auto mapped = known.lock()) return BufferState::wrap(std::move(mapped));
  if (!mapped_) throw std::runtime_error("this process's own pool has no live buffer with this IPC descriptor");

  CUPOLA_CALL(cuMemPoolImportPointer, &buffer->pointer, pool->raw, &origin->first);
  std::size_t mapped_size = 0;
  if (CUPOLA_TRY(cuPointerGetAttribute, &mapped_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, buffer->pointer) ==
          CUDA_SUCCESS &&
      descriptor.size > mapped_size) {
    throw std::invalid_argument(
        concat("the IPC descriptor claims ", descriptor.size, " bytes, but the allocation has ", mapped_size));
  }
  known = buffer;
  return BufferState::wrap(std::move(buffer));
}

DeviceMemoryResource::DeviceMemoryResource(Device device, std::optional<DeviceMemoryResourceOptions> options)
    : device_(device) {
  if (options) {
    create(CU_MEM_ALLOCATION_TYPE_PINNED, Location(device).native(), options->ipc_enabled, options->max_size);
    return;
  }
  CUmemoryPool pool = nullptr;
  CUPOLA_CALL(cuDeviceGetMemPool, &pool, device.handle());
  borrow(pool);
  // Otherwise every synchronisation gives the memory back, and the next allocation maps it anew.
  if (attribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) == 0) set_attribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, UINT64_MAX);
}

DeviceMemoryResource::DeviceMemoryResource(Device device, PoolShare share) : device_(device) { import_pool(share); }

std::vector<Device> DeviceMemoryResource::peer_accessible_by() const {
  const CUmemoryPool pool = handle();
  std::vector<Device> peers;
  for (const Device peer : Device::all()) {
    if (peer == device_) continue;
    CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    CUmemLocation location = Location(peer).native();
    CUPOLA_CALL(cuMemPoolGetAccess, &flags, pool, &location);
    if (flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) peers.push_back(peer);
  }
  return peers;
}

void DeviceMemoryResource::set_peer_accessible_by(const std::vector<Device>& peers) const {
  for (const Device peer : peers) {
    if (!peer.can_access_peer(device_)) {
      throw std::invalid_argument(concat("device ", peer.id(), " cannot access the memory of device ", device_.id()));
    }
  }
  const std::vector<Device> before = peer_accessible_by();
  for (const Device device : Device::all()) {
    const bool wanted = std::find(peers.begin(), peers.end(), device) != peers.end();
    const bool had = std::find(before.begin(), before.end(), device) != before.end();
    if (device != device_ && wanted != had) set_access(device, wanted);
  }
}

PinnedMemoryResource::PinnedMemoryResource(std::optional<PinnedMemoryResourceOptions> options) {
  const auto [ipc_enabled, max_size, node] = options.value_or(PinnedMemoryResourceOptions{});
  if (node && *node < 0) throw std::invalid_argument(concat("numa_id must be >= 0, not ", *node));
  if (node || ipc_enabled || !has_host_pools()) {
    numa_id_ = node ? *node : nearest_numa_node();
    create(CU_MEM_ALLOCATION_TYPE_PINNED, Location::host_numa(numa_id_).native(), ipc_enabled, max_size);
  } else if (options) {
    create(CU_MEM_ALLOCATION_TYPE_PINNED, Location::host().native(), false, max_size);
  } else {
    borrow(current_pool(Location::host().native(), CU_MEM_ALLOCATION_TYPE_PINNED));
  }
  set_access(Device(), true);
}

PinnedMemoryResource::PinnedMemoryResource(PoolShare share) {
  import_pool(share);
  set_access(Device(), true);
}

ManagedMemoryResource::ManagedMemoryResource(std::optional<Location> preferred_location)
    : preferred_(preferred_location) {
  if (preferred_ && preferred_->type() == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) {
    preferred_ = Location::host_numa(nearest_numa_node());
  }
  borrow(current_pool(preferred_ ? preferred_->native() : CUmemLocation{CU_MEM_LOCATION_TYPE_NONE, 0},
                      CU_MEM_ALLOCATION_TYPE_MANAGED));
}

}  // namespace cupola
