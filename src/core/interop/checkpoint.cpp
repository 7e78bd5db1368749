#include "cupola/checkpoint.hpp"

#include <stdexcept>

#include "cupola/handle.hpp"
#include "driver/driver.hpp"
#include "support/text.hpp"

namespace cupola {

CheckpointProcess::CheckpointProcess(int pid) : pid_(pid) {
  if (pid <= 0) throw std::invalid_argument(concat("pid must be a positive int, got ", pid));
}

CUprocessState CheckpointProcess::state() const {
  const BlockingScope blocking;
  CUprocessState found{};
  CUPOLA_CALL(cuCheckpointProcessGetState, pid_, &found);
  return found;
}

int CheckpointProcess::restore_thread_id() const {
  const BlockingScope blocking;
  int thread = 0;
  CUPOLA_CALL(cuCheckpointProcessGetRestoreThreadId, pid_, &thread);
  return thread;
}

void CheckpointProcess::lock(unsigned timeout_ms) const {
  const BlockingScope blocking;
  CUcheckpointLockArgs arguments{.timeoutMs = timeout_ms};
  CUPOLA_CALL(cuCheckpointProcessLock, pid_, &arguments);
}

void CheckpointProcess::checkpoint() const {
  const BlockingScope blocking;
  CUcheckpointCheckpointArgs arguments{};
  CUPOLA_CALL(cuCheckpointProcessCheckpoint, pid_, &arguments);
}

void CheckpointProcess::restore(std::span<const CUcheckpointGpuPair> moves) const {
  if (!moves.empty() && driver::version() < 13000) {
    throw std::runtime_error("restoring onto other GPUs needs a driver for CUDA 13.0");
  }
  const BlockingScope blocking;
  CUcheckpointRestoreArgs arguments{
      .gpuPairs = moves.empty() ? nullptr : const_cast<CUcheckpointGpuPair*>(moves.data()),
      .gpuPairsCount = static_cast<unsigned>(moves.size())};
  CUPOLA_CALL(cuCheckpointProcessRestore, pid_, &arguments);
}

void CheckpointProcess::unlock() const {
  const BlockingScope blocking;
  CUcheckpointUnlockArgs arguments{};
  CUPOLA_CALL(cuCheckpointProcessUnlock, pid_, &arguments);
}

}  // namespace cupola
