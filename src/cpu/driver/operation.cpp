// The operations that need nothing but a stream: host functions, and writing and awaiting words of memory.
#include "cpu/driver/operation.hpp"

#include <unistd.h>

#include <algorithm>

#include "cpu/driver/memory.hpp"
#include "cpu/driver/stream.hpp"

namespace cupola::cpu::api {
namespace {

using Step = CUstreamBatchMemOpParams;

/// The size of the word that `step` touches, or zero. Waits and writes have one layout.
std::size_t word_size(const Step& step) {
  switch (step.operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
      return 4;
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
      return 8;
    case CU_STREAM_MEM_OP_BARRIER:
      return 0;
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
      unsupported("flushing remote writes");
  }
  fail(CUDA_ERROR_INVALID_VALUE);
}

template <class Word>
void perform(const Step& step, Word value, const std::atomic<bool>& cancelled) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(step.waitValue.address));
  if (step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
    note_write({step.waitValue.address}, {}, {sizeof value, 1, 1});
    return word.store(value);
  }
  const auto is_met = [&] {
    const Word found = word.load();
    switch (step.waitValue.flags & 3) {
      case CU_STREAM_WAIT_VALUE_GEQ:
        return static_cast<std::make_signed_t<Word>>(found - value) >= 0;
      case CU_STREAM_WAIT_VALUE_EQ:
        return found == value;
      case CU_STREAM_WAIT_VALUE_AND:
        return (found & value) != 0;
      default:
        return static_cast<Word>(~(found | value)) != 0;
    }
  };
  poll_until(is_met, cancelled);
}

void submit_word(CUstream stream, CUstreamBatchMemOpType kind, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  Step step{.waitValue = {.operation = kind, .address = address, .flags = flags}};
  step.waitValue.value64 = value;
  stream_of(stream)->submit(std::make_shared<MemoryOperations>(std::span(&step, 1)));
}

}  // namespace

void poll_until(const std::function<bool()>& has_happened, const std::atomic<bool>& cancelled) {
  const Unlocked unlocked;
  for (unsigned pause = 10; !cancelled && !has_happened(); pause = std::min(2 * pause, 1000U)) usleep(pause);
}

HostCall::HostCall(CUhostFn function, void* data) : Operation(CU_GRAPH_NODE_TYPE_HOST), function(function), data(data) {
  require(function != nullptr);
}

// Runs after an interrupt too, because callbacks release what was kept for the work before them.
void HostCall::run(const std::atomic<bool>&) const {
  const InCallback scope;
  function(data);
}

std::string HostCall::describe() const { return concat("function ", hex(reinterpret_cast<std::uintptr_t>(function))); }

MemoryOperations::MemoryOperations(std::span<const Step> given)
    : Operation(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP), steps(given.begin(), given.end()) {
  require(!steps.empty() && steps.size() < 256);
  for (const Step& step : steps) {
    const std::size_t size = word_size(step);
    if (size == 0) continue;
    require(step.waitValue.address % size == 0, "the address is not aligned");
    check_range(step.waitValue.address, size);
  }
}

void MemoryOperations::run(const std::atomic<bool>& cancelled) const {
  for (const Step& step : steps) {
    const std::size_t size = word_size(step);
    if (size == 0) continue;
    const auto pinned = pin_range(step.waitValue.address, size);
    if (size == 4) {
      perform(step, step.waitValue.value, cancelled);
    } else {
      perform(step, step.waitValue.value64, cancelled);
    }
  }
}

std::string MemoryOperations::describe() const { return concat(steps.size(), " operations"); }

CUPOLA_API(cuLaunchHostFunc, 10000, CUstream stream, CUhostFn function, void* data) {
  stream_of(stream)->submit(std::make_shared<HostCall>(function, data));
}

CUPOLA_API(cuStreamWaitValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  submit_word(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

CUPOLA_API(cuStreamWaitValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  submit_word(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

CUPOLA_API(cuStreamWriteValue32, 11070, CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  submit_word(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags);
}

CUPOLA_API(cuStreamWriteValue64, 11070, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  submit_word(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags);
}

CUPOLA_API(cuStreamBatchMemOp, 11070, CUstream stream, unsigned count, Step* steps, unsigned flags) {
  require(flags == 0);
  stream_of(stream)->submit(std::make_shared<MemoryOperations>(items(steps, count)));
}

}  // namespace cupola::cpu::api
