// Suspending a process's use of its GPUs, and resuming it. It needs a driver for CUDA 12.8.
#pragma once

#include <cuda.h>

#include <span>

namespace cupola {

/// A process goes from running to locked to checkpointed, and back the same way.
class CheckpointProcess {
 public:
  explicit CheckpointProcess(int pid);

  int pid() const noexcept { return pid_; }
  CUprocessState state() const;
  int restore_thread_id() const;

  /// Waits for the process's work, and blocks its further calls to the driver. A timeout of zero never expires.
  void lock(unsigned timeout_ms = 0) const;
  /// Moves its device memory to the host and releases its GPUs.
  void checkpoint() const;
  /// `moves`, unless empty, pairs every GPU of the machine with the one that is to take its place.
  void restore(std::span<const CUcheckpointGpuPair> moves = {}) const;
  void unlock() const;

 private:
  int pid_;
};

}  // namespace cupola
