#include "runtime/heap.hpp"

#include <algorithm>

#include "cupola/capture.hpp"
#include "cupola/device.hpp"
#include "cupola/work.hpp"
#include "driver/cpu_device.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola::runtime {

/// One kind of the heap's memory, as the object model sees it.
class Heap::Resource final : public MemoryResource {
 public:
  Resource(std::shared_ptr<Heap> heap, MemoryKind kind) : heap_(std::move(heap)), kind_(kind) {}

  Buffer allocate(std::size_t size, const Stream&) override {
    return heap_->allocate(size, kind_, is_managed() ? CU_MEM_ATTACH_GLOBAL : 0);
  }
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream&) override {
    heap_->release({pointer, size, kind_});
  }
  bool is_device_accessible() const override { return true; }
  bool is_host_accessible() const override { return kind_ != MemoryKind::device; }
  bool is_managed() const override { return kind_ == MemoryKind::managed; }
  int device_id() const override { return kind_ == MemoryKind::pinned ? -1 : heap_->context_.device_id(); }

 private:
  std::shared_ptr<Heap> heap_;
  MemoryKind kind_;
};

Heap::Heap(Context context, Limits limits)
    : context_(std::move(context)),
      max_count_(limits.count),
      max_bytes_(static_cast<std::size_t>(limits.ratio * static_cast<double>(context_.device().total_memory()))) {}

bool Heap::reuse(Block& block) {
  if (block.kind != MemoryKind::device || wants_fresh_memory()) return false;
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(queue_.begin(), queue_.end(), [&](const Block& queued) {
    return queued.kind == block.kind && queued.size == block.size && queued.serial <= idle_until_;
  });
  if (found == queue_.end()) return false;
  block.pointer = found->pointer;
  queued_bytes_ -= block.size;
  queue_.erase(found);
  return true;
}

CUresult Heap::try_allocate(Block& block, unsigned flags) const {
  const BlockingScope blocking;
  const ContextScope scope(context_);
  const CaptureRelaxed relaxed;
  const std::size_t size = std::max<std::size_t>(block.size, 1);
  switch (block.kind) {
    case MemoryKind::device:
      return CUPOLA_TRY(cuMemAlloc, &block.pointer, size);
    case MemoryKind::managed:
      return CUPOLA_TRY(cuMemAllocManaged, &block.pointer, size, flags);
    case MemoryKind::pinned:
      return CUPOLA_TRY(cuMemHostAlloc, reinterpret_cast<void**>(&block.pointer), size, flags);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

Buffer Heap::allocate(std::size_t size, MemoryKind kind, unsigned flags) {
  release_finished();
  Block block{0, size, kind};
  CUresult result = reuse(block) ? CUDA_SUCCESS : try_allocate(block, flags);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    flush();
    result = try_allocate(block, flags);
  }
  if (result != CUDA_SUCCESS) throw_driver_error(result, concat("allocating ", size, " bytes"));

  std::shared_ptr<Resource> resource;
  {
    const std::lock_guard lock(mutex_);
    if (kind == MemoryKind::device) live_.emplace(block.pointer, false);
    std::weak_ptr<Resource>& shared = resources_[static_cast<int>(kind)];
    resource = shared.lock();
    if (!resource) shared = resource = std::make_shared<Resource>(shared_from_this(), kind);
  }
  return Buffer::adopt(block.pointer, size, std::move(resource), Stream::legacy_default());
}

bool Heap::is_due() const { return is_closed() || queue_.size() > max_count_ || queued_bytes_ > max_bytes_; }

void Heap::release(Block block) noexcept {
  try {
    {
      const std::lock_guard lock(mutex_);
      if (block.kind == MemoryKind::device) {
        const auto entry = live_.extract(block.pointer);
        if (!entry) return;  // `close` has freed it.
        block.serial = entry.mapped() ? 0 : ++released_;
      }
      queue_.push_back(block);
      queued_bytes_ += block.size;
      if (!is_due()) return;
    }
    flush();
  } catch (const DriverError& error) {
    warn_on_failure(error.code, error.call);
  } catch (const std::exception&) {  // CUDA is gone, as in a forked child, and the memory with it.
  }
}

void Heap::synchronize() {
  std::unique_lock lock(mutex_);
  const std::uint64_t covered = released_;
  lock.unlock();
  context_.sync();
  lock.lock();
  idle_until_ = std::max(idle_until_, covered);
}

void Heap::mark_idle(CUdeviceptr pointer) {
  const std::lock_guard lock(mutex_);
  if (const auto found = live_.find(pointer); found != live_.end()) found->second = true;
}

void Heap::flush() {
  release_finished();
  std::vector<Block> blocks;
  {
    const std::lock_guard lock(mutex_);
    if (holds_ > 0) return;
    blocks.swap(queue_);
    queued_bytes_ = 0;
  }
  free(blocks);
}

void Heap::free(const std::vector<Block>& blocks) const {
  if (blocks.empty() || context_.is_lost()) return;
  const BlockingScope blocking;
  const ContextScope scope(context_);
  const CaptureRelaxed relaxed;
  for (const Block& block : blocks) {
    if (block.kind == MemoryKind::pinned) {
      CUPOLA_RELEASE(cuMemFreeHost, reinterpret_cast<void*>(block.pointer));
    } else {
      CUPOLA_RELEASE(cuMemFree, block.pointer);
    }
  }
}

void Heap::hold() {
  const std::lock_guard lock(mutex_);
  ++holds_;
}

void Heap::end_hold() {
  {
    const std::lock_guard lock(mutex_);
    if (holds_ > 0) --holds_;
    if (!is_due()) return;
  }
  flush();
}

bool Heap::is_held() const {
  const std::lock_guard lock(mutex_);
  return holds_ > 0;
}

std::size_t Heap::queued_count() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

void Heap::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    holds_ = 0;
    for (const auto& [pointer, idle] : live_) queue_.push_back({pointer, 0, MemoryKind::device});
    live_.clear();
  }
  flush();
}

}  // namespace cupola::runtime
