#include "cupola/buffer.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/memory/buffer_state.hpp"
#include "core/release.hpp"
#include "cupola/capture.hpp"
#include "cupola/memory_resources.hpp"
#include "cupola/virtual_memory.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

using detail::BufferState;

namespace {

/// Above this many streams, a buffer forgets those that have nothing left to do.
constexpr std::size_t users_before_pruning = 8;

struct PointerFacts {
  unsigned memory_type = 0;  ///< Zero for host memory that the driver does not know.
  int is_managed = 0;
  int device_id = -1;
};

PointerFacts facts_about(CUdeviceptr pointer) {
  PointerFacts facts;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* answers[] = {&facts.memory_type, &facts.is_managed, &facts.device_id};
  CUPOLA_CALL(cuPointerGetAttributes, 3, asked, answers, pointer);
  if (facts.memory_type == 0) facts.device_id = -1;
  return facts;
}

bool frees_by_waiting(const MemoryResource& resource) {
  return dynamic_cast<const LegacyPinnedMemoryResource*>(&resource) ||
         dynamic_cast<const SynchronousMemoryResource*>(&resource) ||
         dynamic_cast<const VirtualMemoryResource*>(&resource);
}

void copy_bytes(CUdeviceptr destination, CUdeviceptr source, std::size_t size, const Stream& stream, Owner /*kept*/) {
  if (size == 0) return;
  const Stream kept = stream;
  const ContextScope scope(kept.context_handle());
  const BlockingScope blocking;
  CUPOLA_CALL(cuMemcpyAsync, destination, source, size, kept.handle());
}

}  // namespace

MemoryResource::~MemoryResource() = default;

std::shared_ptr<BufferState> BufferState::prepare(MemoryResource& resource, std::size_t size, const Stream& stream) {
  auto state = std::make_shared<BufferState>();
  state->resource = resource.weak_from_this().lock();
  if (!state->resource) throw std::logic_error("a MemoryResource must be held by a std::shared_ptr to allocate");
  state->size = size;
  if (stream) {
    if (stream.is_default()) state->context = Context::require_current();
    state->home = stream;
    state->home_handle.store(stream.handle(), std::memory_order_relaxed);
  }
  return state;
}

void BufferState::set_home(const Stream& stream) {
  Context meant = stream.is_default() ? Context::require_current() : Context();
  Stream previous = stream;  // What is replaced is dropped after the lock.
  const std::lock_guard lock(mutex);
  std::swap(home, previous);
  if (meant) std::swap(context, meant);  // Otherwise a default stream among the users still means the former.
  home_handle.store(home.handle(), std::memory_order_relaxed);
}

void BufferState::add_user(const Stream& stream) {
  if (!stream.is_kept_alive()) return;  // It may be gone by the time of the free.
  std::vector<Stream> idle;
  const std::lock_guard lock(mutex);
  last_user.store(stream.handle(), std::memory_order_relaxed);
  if (std::find(users.begin(), users.end(), stream) != users.end()) return;
  if (users.size() >= users_before_pruning) {
    idle.swap(users);
    for (const Stream& user : idle) {
      if (user.is_default() || user.is_capturing() || !user.is_done()) users.push_back(user);
    }
  }
  if (stream.is_default() && !context) context = Context::current();
  users.push_back(stream);
}

std::shared_ptr<BufferState> BufferState::successor() const {
  auto later = std::make_shared<BufferState>();
  later->size = size;
  later->resource = resource;
  later->parent = parent;
  later->home = home;
  later->context = context;
  later->users = users;
  later->pointer = pointer;
  return later;
}

void BufferState::free() {
  auto steady = is_on_release_thread() ? hold_captures_steady() : std::unique_lock<std::recursive_timed_mutex>();
  // A capturing stream runs nothing, and can free only its graph's memory. The free waits until that graph is gone.
  if (!is_graph_memory && home && any_capture_active() && home.is_capturing()) {
    keep_alive_if_capturing(home.handle(), successor());
    return;
  }
  const ContextScope scope(context);
  if (steady && frees_by_waiting(*resource)) {  // No capture is held up for a wait.
    const auto is_idle = [](const Stream& stream) { return !stream || stream.is_capturing() || stream.is_done(); };
    if (!is_idle(home) || !std::ranges::all_of(users, is_idle)) return release_later(successor());
    steady.unlock();
    return resource->deallocate(pointer, size, {});
  }
  for (const Stream& user : users) {
    if (user.is_capturing()) continue;
    if (home) {
      home.wait(user);
    } else {
      user.sync();
    }
  }
  resource->deallocate(pointer, size, home);
}

BufferState::~BufferState() {
  if (resource && pointer) release("a buffer", [&] { free(); });
}

Buffer Buffer::adopt(CUdeviceptr pointer, std::size_t size, std::shared_ptr<MemoryResource> resource,
                     const Stream& stream) {
  if (!resource) throw std::invalid_argument("Buffer::adopt needs a memory resource; use Buffer::borrow without one");
  auto state = BufferState::prepare(*resource, size, stream);
  // What a resource allocates on a capturing stream, it may have to free within that capture.
  state->is_graph_memory = any_capture_active() && stream && stream.is_capturing();
  state->pointer = pointer;
  return BufferState::wrap(std::move(state));
}

Buffer Buffer::borrow(CUdeviceptr pointer, std::size_t size, Owner owner) {
  auto state = std::make_shared<BufferState>();
  state->pointer = pointer;
  state->size = size;
  state->owner = std::move(owner);
  return BufferState::wrap(std::move(state));
}

std::size_t Buffer::size() const { return state().size; }
const std::shared_ptr<MemoryResource>& Buffer::memory_resource() const { return state().resource; }
const Owner& Buffer::owner() const { return state().owner; }

int Buffer::device_id() const {
  return memory_resource() ? memory_resource()->device_id() : facts_about(raw_).device_id;
}

bool Buffer::is_device_accessible() const {
  return memory_resource() ? memory_resource()->is_device_accessible() : facts_about(raw_).memory_type != 0;
}

bool Buffer::is_host_accessible() const {
  if (memory_resource()) return memory_resource()->is_host_accessible();
  const PointerFacts facts = facts_about(raw_);
  return facts.memory_type != CU_MEMORYTYPE_DEVICE || facts.is_managed;
}

bool Buffer::is_managed() const {
  return (memory_resource() && memory_resource()->is_managed()) || facts_about(raw_).is_managed;
}

void Buffer::copy_from(const Buffer& source, const Stream& stream) const {
  if (source.size() != size()) {
    throw std::invalid_argument(
        concat("buffer sizes mismatch: the source has ", source.size(), " bytes and the destination ", size()));
  }
  source.record_use(stream);
  const Owner kept = source.share();
  upload(source.data(), stream);
}

void Buffer::upload(const void* source, const Stream& stream) const {
  record_use(stream);
  copy_bytes(raw_, reinterpret_cast<CUdeviceptr>(source), size(), stream, share());
}

void Buffer::download(void* destination, const Stream& stream) const {
  record_use(stream);
  copy_bytes(reinterpret_cast<CUdeviceptr>(destination), raw_, size(), stream, share());
}

Buffer Buffer::clone(const Stream& stream) const {
  if (!memory_resource()) {
    throw std::invalid_argument("a destination buffer must be given, because this buffer has no memory resource");
  }
  Buffer copy = memory_resource()->allocate(size(), stream);
  copy.copy_from(*this, stream);
  return copy;
}

void Buffer::fill(std::uint32_t pattern, std::size_t width, const Stream& stream) const {
  if (width != 1 && width != 2 && width != 4) {
    throw std::invalid_argument(concat("a fill value must be 1, 2, or 4 bytes long, not ", width));
  }
  if (size() % width != 0) {
    throw std::invalid_argument(concat("the buffer's size (", size(), ") must be divisible by ", width));
  }
  const std::size_t count = size() / width;
  record_use(stream);
  if (count == 0) return;
  const Buffer kept = *this;
  const Stream kept_stream = stream;
  const ContextScope scope(stream.context_handle());
  const BlockingScope blocking;
  if (width == 1) {
    CUPOLA_CALL(cuMemsetD8Async, raw_, static_cast<unsigned char>(pattern), count, kept_stream.handle());
  } else if (width == 2) {
    CUPOLA_CALL(cuMemsetD16Async, raw_, static_cast<unsigned short>(pattern), count, kept_stream.handle());
  } else {
    CUPOLA_CALL(cuMemsetD32Async, raw_, pattern, count, kept_stream.handle());
  }
}

void Buffer::record_use(const Stream& stream) const {
  BufferState& shared = state();
  CUstream user = stream.handle();
  if (any_capture_active() && !shared.is_graph_memory && keep_alive_if_capturing(user, state_)) return;
  if (!user) user = CU_STREAM_LEGACY;
  if (user == shared.home_handle.load(std::memory_order_relaxed) ||
      user == shared.last_user.load(std::memory_order_relaxed) || !shared.resource) {
    return;
  }
  shared.add_user(stream.handle() ? stream : Stream::legacy_default());
}

Stream Buffer::deallocation_stream() const {
  const std::lock_guard lock(state().mutex);
  return state_->home;
}

void Buffer::set_deallocation_stream(const Stream& stream) const {
  BufferState& shared = state();
  // Work on the former stream has not been recorded as a use.
  const Stream former = deallocation_stream();
  shared.set_home(stream);
  if (former && former != stream && shared.resource) shared.add_user(former);
}

void Buffer::close(const Stream& stream) {
  if (is_closed()) return;
  if (state_->resource) set_deallocation_stream(stream);
  close();
}

}  // namespace cupola
