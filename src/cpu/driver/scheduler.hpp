// Runs work when what it follows has finished. Streams, events and graphs are all chains of these tasks.
// Everything here needs the driver's lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace cupola::cpu::api {

struct Task;
using TaskPtr = std::shared_ptr<Task>;
using Tasks = std::vector<TaskPtr>;

/// Quick work keeps the lock, and runs on whichever thread makes it ready. Slow work gets a thread of its own.
enum class Pace { quick, slow };

struct Task {
  std::function<void()> work;  ///< Called with the lock held. It must not throw.
  Pace pace = Pace::quick;
  std::size_t unmet = 0;
  Tasks successors;
  bool done = false;
  bool awaited = false;
  std::int64_t finished_at = 0;  ///< In nanoseconds.
};

inline bool is_done(const TaskPtr& task) { return task == nullptr || task->done; }

/// A task that follows `after`, and that does not start before `release` either.
TaskPtr held_task(const Tasks& after, std::function<void()> work = {}, Pace pace = Pace::quick);
void release(const TaskPtr& task);

TaskPtr schedule(const Tasks& after, std::function<void()> work = {}, Pace pace = Pace::quick);

/// Blocks without the lock. If the user interrupts, all work is cancelled and this fails.
void wait_for(const Tasks& tasks);

/// Blocks while very much is queued, so that a loop of launches does not fill the host's memory.
void limit_backlog();

/// Set when the work that was queued while it was current is to stop.
using Cancellation = std::shared_ptr<const std::atomic<bool>>;
Cancellation current_cancellation();

/// Counts as a running kernel, which the process waits for before it exits.
struct RunningKernel {
  RunningKernel();
  ~RunningKernel();
};

/// Cancels all work, now and later, and waits for the kernels to stop.
void stop_for_exit();

/// Sets what `wait_for` asks whether the user has interrupted. Needs no lock.
void poll_while_waiting(bool (*is_interrupted)() noexcept);

}  // namespace cupola::cpu::api
