#include "cupola/buffer.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/lock.hpp"
#include "core/memory/buffer_state.hpp"
#include "core/profile/activities.hpp"
#include "core/release.hpp"
#include "cupola/capture.hpp"
#include "cupola/device.hpp"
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

/// The program has not asked for this wait, so the failures before `done` do not become those of `stream`.
void wait_to_free(const Stream& stream, const Event& done) {
  if (stream.is_capturing()) return stream.wait(done);
  const ContextScope scope(stream.context_to_enter());
  CUPOLA_CALL(cuStreamWaitEvent, stream.handle(), done.handle(), 0);
}

void copy_bytes(CUdeviceptr destination, CUdeviceptr source, std::size_t size, const Stream& stream,
                std::initializer_list<Buffer> buffers) {
  const Stream kept = stream;
  const ContextScope scope(kept.context_to_enter());
  Work work(kept);
  for (const Buffer& buffer : buffers) work.uses(buffer);
  if (size == 0) return;
  const Timed timed([&] { return copy_of(size, side_of(source), side_of(destination)); }, work.stream());
  CUPOLA_CALL(cuMemcpyAsync, destination, source, size, kept.handle());
}

}  // namespace

MemoryResource::~MemoryResource() = default;

std::shared_ptr<BufferState> BufferState::prepare(MemoryResource& resource, std::size_t size, const Stream& stream) {
  auto state = make_state<BufferState>();
  state->resource = resource.weak_from_this().lock();
  if (!state->resource) throw std::logic_error("a MemoryResource must be held by a std::shared_ptr to allocate");
  state->size = size;
  if (stream) {
    if (stream.is_default()) state->set_context(Context::require_current());
    state->home = stream;
    state->home_handle.store(stream.handle(), std::memory_order_relaxed);
  }
  return state;
}

void BufferState::set_context(Context meant) {
  context_handle.store(meant.handle(), std::memory_order_relaxed);
  context = std::move(meant);
}

void BufferState::set_home(const Stream& stream) {
  Context meant = stream.is_default() ? Context::require_current() : Context();
  Stream previous = stream;  // What is replaced is dropped after the lock.
  const QuickLock lock(mutex);
  std::swap(home, previous);
  if (meant) set_context(meant);  // Otherwise the legacy stream among the users still means the former.
  home_handle.store(home.handle(), std::memory_order_relaxed);
}

bool BufferState::add_user(CUstream stream) {
  if (!resource && !owner) return true;
  if (stream == CU_STREAM_PER_THREAD) return false;
  if (stream == CU_STREAM_LEGACY) {
    CUcontext current = nullptr;
    CUPOLA_CALL(cuCtxGetCurrent, &current);
    const CUcontext meant = context_handle.load(std::memory_order_relaxed);
    if (meant && meant != current) return false;
  }
  if (stream == home_handle.load(std::memory_order_relaxed) || stream == last_user.load(std::memory_order_relaxed)) {
    return true;
  }
  const Stream user = stream == CU_STREAM_LEGACY ? Stream::legacy_default() : Stream::find(stream);
  if (!user) return false;
  const Context current = user.is_default() ? Context::require_current() : Context();
  const Quietly quietly;
  const CaptureRelaxed relaxed;
  std::vector<Stream> idle;
  const BlockingLock lock(mutex);
  last_user.store(stream, std::memory_order_relaxed);
  if (std::find(users.begin(), users.end(), user) != users.end()) return true;
  if (users.size() >= users_before_pruning) {
    idle.swap(users);
    for (const Stream& each : idle) {
      if (!each.is_lost() && (each.is_default() || each.is_capturing() || !each.is_done())) users.push_back(each);
    }
  }
  if (current && !context) set_context(current);
  users.push_back(user);
  return true;
}

void BufferState::add_mark(StreamId stream, const Event& done) {
  const CaptureRelaxed relaxed;
  const BlockingLock lock(mutex);
  const bool are_many = marks.size() >= users_before_pruning;
  std::erase_if(marks, [&](const auto& mark) { return mark.first == stream || (are_many && has_passed(mark.second)); });
  marks.emplace_back(stream, done);
}

std::shared_ptr<BufferState> BufferState::successor() const {
  auto later = make_state<BufferState>();
  later->size = size;
  later->resource = resource;
  later->parent = parent;
  later->home = home;
  later->context = context;
  later->users = users;
  later->marks = marks;
  later->pointer = pointer;
  return later;
}

void BufferState::free_after_reset() {
  if (dynamic_cast<const LegacyPinnedMemoryResource*>(resource.get()) ||
      dynamic_cast<const SynchronousMemoryResource*>(resource.get())) {
    return;  // The reset has freed it, and the address may be another's by now.
  }
  const int device = context ? context.device_id() : std::max(resource->device_id(), 0);
  const Context& now = Device(device).primary_context();
  const ContextScope scope(now);
  now.sync();
  resource->deallocate(pointer, size, Stream::legacy_default());
}

void BufferState::free() {
  if (context.is_lost() || home.is_lost()) return free_after_reset();
  auto steady = is_on_release_thread() ? hold_captures_steady() : std::unique_lock<std::recursive_timed_mutex>();
  const ContextScope scope(context);
  // A capturing stream runs nothing, and can free only its graph's memory. The free waits until that graph is gone.
  if (!is_graph_memory && home && home.is_capturing()) {
    keep_alive_if_capturing(home.handle(), successor());
    return;
  }
  std::erase_if(users, [](const Stream& user) { return user.is_lost() || !takes_work(user.handle()); });
  std::erase_if(marks, [](const auto& mark) { return has_passed(mark.second); });
  if (steady && frees_by_waiting(*resource)) {  // No capture is held up for a wait.
    const auto is_idle = [](const Stream& stream) { return !stream || stream.is_capturing() || stream.is_done(); };
    if (!marks.empty() || !is_idle(home) || !std::ranges::all_of(users, is_idle)) return release_later(successor());
    steady.unlock();
    return resource->deallocate(pointer, size, {});
  }
  for (const Stream& user : users) {
    if (!home) {
      user.sync();
    } else if (user.handle() != home.handle()) {
      wait_to_free(home, user.record());
    }
  }
  for (const auto& [stream, done] : marks) home ? wait_to_free(home, done) : done.sync();
  resource->deallocate(pointer, size, home);
}

/// Nothing orders what dropping the owner does, so it is kept until the users have finished.
void BufferState::lend_owner() {
  for (const Stream& user : users) {
    if (user.is_lost() || (user.is_default() && context.is_lost())) continue;
    const ContextScope scope(user.is_default() ? context.handle() : user.context_handle());
    if (takes_work(user.handle()) && !user.is_done()) keep_for_queued_work(user.handle(), {owner});
  }
  for (const auto& [stream, done] : marks) {
    if (!has_passed(done)) keep_until(stream, done, {owner});
  }
}

BufferState::~BufferState() {
  if (resource && pointer) release("a buffer", [&] { free(); });
  if (owner && !(users.empty() && marks.empty())) release("a buffer", [&] { lend_owner(); });
}

Buffer Buffer::adopt(CUdeviceptr pointer, std::size_t size, std::shared_ptr<MemoryResource> resource,
                     const Stream& stream) {
  if (!resource) throw std::invalid_argument("Buffer::adopt needs a memory resource; use Buffer::borrow without one");
  auto state = BufferState::prepare(*resource, size, stream);
  // What a resource allocates on a capturing stream, it may have to free within that capture.
  state->is_graph_memory = stream && stream.is_capturing();
  state->pointer = pointer;
  return BufferState::wrap(std::move(state));
}

Buffer Buffer::borrow(CUdeviceptr pointer, std::size_t size, Owner owner) {
  auto state = make_state<BufferState>();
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
  copy_bytes(handle(), source.handle(), size(), stream, {*this, source});
}

void Buffer::upload(const void* source, const Stream& stream) const {
  copy_bytes(handle(), reinterpret_cast<CUdeviceptr>(source), size(), stream, {*this});
}

void Buffer::download(void* destination, const Stream& stream) const {
  copy_bytes(reinterpret_cast<CUdeviceptr>(destination), handle(), size(), stream, {*this});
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
  if (count == 0) return;
  const Buffer kept = *this;
  const Stream kept_stream = stream;
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  work.uses(kept);
  const Timed timed([&] { return fill_of(count * width); }, work.stream());
  if (width == 1) {
    CUPOLA_CALL(cuMemsetD8Async, raw_, static_cast<unsigned char>(pattern), count, kept_stream.handle());
  } else if (width == 2) {
    CUPOLA_CALL(cuMemsetD16Async, raw_, static_cast<unsigned short>(pattern), count, kept_stream.handle());
  } else {
    CUPOLA_CALL(cuMemsetD32Async, raw_, pattern, count, kept_stream.handle());
  }
}

void Buffer::record_use(const Stream& stream) const {
  OpenWork::on(stream, [kept = *this](Work& work) { work.uses(kept); });
}

void Buffer::lead(const Stream& consumer) const {
  const Owner kept[] = {share(), consumer.share()};
  BufferState& shared = state();
  std::optional<QuickLock> lock(std::in_place, shared.mutex);
  std::vector<Stream> streams = shared.users;
  const auto marks = shared.marks;
  if (shared.home && shared.home.is_kept_alive()) streams.push_back(shared.home);
  const Context meant = shared.context;
  lock.reset();
  if (!takes_work(consumer.handle())) return;
  std::vector<Event> ends;
  for (const Stream& stream : streams) {
    const ContextScope scope(stream.is_default() ? meant : Context());
    if (stream != consumer && !stream.is_lost() && takes_work(stream.handle())) ends.push_back(stream.record());
  }
  for (const auto& [stream, done] : marks) ends.push_back(done);
  for (const Event& end : ends) consumer.wait(end);
}

Stream Buffer::deallocation_stream() const {
  const auto kept = BufferState::of(*this);
  const QuickLock lock(kept->mutex);
  return kept->home;
}

void Buffer::set_deallocation_stream(const Stream& stream) const {
  const Buffer kept = *this;
  BufferState& shared = state();
  // Work on the former stream has not been recorded as a use.
  const Stream former = kept.deallocation_stream();
  const Context former_context = shared.context;
  shared.set_home(stream);
  if (!former || former == stream || former.is_lost() || !former.is_kept_alive()) return;
  const ContextScope scope(former.is_default() ? former_context : Context());
  if (!former.is_capturing()) kept.record_use(former);
}

void Buffer::close(const Stream& stream) {
  if (is_closed()) return;
  if (state_->resource) set_deallocation_stream(stream);
  close();
}

}  // namespace cupola
