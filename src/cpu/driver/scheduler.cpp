#include "cpu/driver/scheduler.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "cpu/driver/api.hpp"
#include "driver/cpu_device.hpp"

namespace cupola::cpu::api {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(50);
constexpr std::size_t max_workers = 128;  // As many kernels as a GPU runs at once.
constexpr std::size_t max_backlog = 1 << 16;

struct State {
  std::mutex mutex;
  std::condition_variable work_arrived, progress;
  std::deque<TaskPtr> ready;
  std::size_t workers = 0, idle_workers = 0, backlog = 0, running_kernels = 0;
  std::shared_ptr<std::atomic<bool>> cancellation = std::make_shared<std::atomic<bool>>();
  bool exiting = false;
};

// Never destroyed: the workers outlive the process's static objects.
State& state = *new State;
std::atomic<InterruptCheck> interrupt_check = nullptr;

/// The lock that the caller holds, in the form that a condition variable wants.
struct Borrowed : std::unique_lock<std::mutex> {
  Borrowed() : unique_lock(state.mutex, std::adopt_lock) {}
  ~Borrowed() { unique_lock::release(); }
};

void* serve(void*);

/// Finds a thread for each ready task. `own` of them are left to the caller, a worker that is about to look.
void staff(std::size_t own) {
  if (state.ready.size() <= own) return;
  for (std::size_t i = std::min(state.ready.size() - own, state.idle_workers); i != 0; --i) {
    state.work_arrived.notify_one();
  }
  while (state.ready.size() > state.idle_workers + own && state.workers < max_workers) {
    pthread_t thread;
    if (pthread_create(&thread, nullptr, serve, nullptr) != 0) break;
    pthread_detach(thread);
    ++state.workers;
    ++state.idle_workers;
  }
}

/// Runs `first`, and then all the quick work that this makes ready.
void run(TaskPtr first) {
  Tasks runnable{std::move(first)};
  while (!runnable.empty()) {
    const TaskPtr task = std::move(runnable.back());
    runnable.pop_back();
    if (task->work) task->work();
    task->work = nullptr;
    task->done = true;
    task->finished_at = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
    if (--state.backlog == max_backlog / 2 || task->awaited) state.progress.notify_all();
    for (TaskPtr& next : std::exchange(task->successors, {})) {
      if (--next->unmet != 0) continue;
      if (next->pace == Pace::quick) {
        runnable.push_back(std::move(next));
      } else {
        state.ready.push_back(std::move(next));
      }
    }
  }
}

void* serve(void*) {
  // A batch thread does not take the core from the thread that woke it, so a launch returns at once.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
  pthread_setname_np(pthread_self(), "cupola-stream");
  std::unique_lock lock(state.mutex);
  while (true) {
    state.work_arrived.wait(lock, [] { return !state.ready.empty(); });
    --state.idle_workers;
    TaskPtr task = std::move(state.ready.front());
    state.ready.pop_front();
    run(std::move(task));
    staff(1);
    ++state.idle_workers;
  }
}

bool is_interrupted() {
  const InterruptCheck check = interrupt_check.load();
  const Unlocked unlocked;
  return check != nullptr && check();
}

template <class Predicate>
void wait_until(Predicate is_over) {
  Borrowed lock;
  while (!state.progress.wait_for(lock, poll_interval, is_over)) {
    if (state.exiting || !is_interrupted()) continue;
    *std::exchange(state.cancellation, std::make_shared<std::atomic<bool>>()) = true;
    fail(interrupted_code, "the wait was interrupted, and the device's work was cancelled");
  }
}

}  // namespace

Locked::Locked() { state.mutex.lock(); }
Locked::~Locked() { state.mutex.unlock(); }
Unlocked::Unlocked() { state.mutex.unlock(); }
Unlocked::~Unlocked() { state.mutex.lock(); }

TaskPtr held_task(const Tasks& after, std::function<void()> work, Pace pace) {
  auto task = std::make_shared<Task>(Task{.work = std::move(work), .pace = pace, .unmet = 1});
  for (const TaskPtr& earlier : after) {
    if (is_done(earlier)) continue;
    earlier->successors.push_back(task);
    ++task->unmet;
  }
  ++state.backlog;
  return task;
}

void release(const TaskPtr& task) {
  if (--task->unmet != 0) return;
  if (task->pace == Pace::quick) {
    run(task);
  } else {
    state.ready.push_back(task);
  }
  staff(0);
}

TaskPtr schedule(const Tasks& after, std::function<void()> work, Pace pace) {
  TaskPtr task = held_task(after, std::move(work), pace);
  release(task);
  return task;
}

void wait_for(const Tasks& tasks) {
  for (const TaskPtr& task : tasks) {
    if (is_done(task)) continue;
    task->awaited = true;
    wait_until([&] { return task->done; });
  }
}

void limit_backlog() {
  if (state.backlog >= max_backlog) wait_until([] { return state.backlog <= max_backlog / 2; });
}

Cancellation current_cancellation() { return state.cancellation; }

RunningKernel::RunningKernel() { ++state.running_kernels; }

RunningKernel::~RunningKernel() {
  if (--state.running_kernels == 0 && state.exiting) state.progress.notify_all();
}

void stop_for_exit() {
  state.exiting = true;
  *state.cancellation = true;
  Borrowed lock;
  state.progress.wait_for(lock, std::chrono::seconds(30), [] { return state.running_kernels == 0; });
}

void poll_while_waiting(InterruptCheck check) { interrupt_check = check; }

}  // namespace cupola::cpu::api
