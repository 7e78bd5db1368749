#include "cpu/driver/scheduler.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "cpu/debugger/debugger.hpp"
#include "cpu/driver/api.hpp"
#include "cpu/driver/shuffle.hpp"
#include "driver/cpu_device.hpp"

namespace cupola::cpu::api {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(50);
constexpr std::size_t max_workers = 128;  // As many kernels as a GPU runs at once.
constexpr std::size_t max_backlog = 1 << 16;

struct State {
  std::mutex mutex;
  std::condition_variable work_arrived, work_put_off, progress;
  std::deque<TaskPtr> ready;
  std::size_t workers = 0, idle_workers = 0, backlog = 0, running_kernels = 0;
  std::shared_ptr<std::atomic<bool>> cancellation = std::make_shared<std::atomic<bool>>();
  bool exiting = false;
};

// Never destroyed: the workers outlive the process's static objects.
State& state = *new State;
std::atomic<InterruptCheck> interrupt_check = nullptr;
thread_local bool is_worker = false;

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

/// Passes on a task whose predecessors are done: to `runnable` if the calling thread is to run it.
void unblock(TaskPtr task, Tasks& runnable) {
  if (shuffle() != nullptr && task->pace != Pace::instant) {
    shuffle()->unblock(std::move(task));
  } else if (task->pace == Pace::slow) {
    state.ready.push_back(std::move(task));
  } else {
    runnable.push_back(std::move(task));
  }
}

/// Runs the tasks, and then all the quick work that this makes ready.
void run(Tasks runnable) {
  while (!runnable.empty()) {
    const TaskPtr task = std::move(runnable.back());
    runnable.pop_back();
    if (task->work) task->work();
    task->work = nullptr;
    task->needs.clear();
    task->cut = is_cut(task);
    task->done = true;
    task->finished_at = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
    if (--state.backlog == max_backlog / 2 || task->awaited) state.progress.notify_all();
    for (TaskPtr& next : std::exchange(task->successors, {})) {
      if (--next->unmet == 0) unblock(std::move(next), runnable);
    }
  }
}

/// Starts what may start. `own` is as for `staff`.
void advance(std::size_t own = 0) {
  while (TaskPtr task = shuffle() != nullptr ? shuffle()->next() : nullptr) {
    if (task->pace == Pace::slow) {
      state.ready.push_back(std::move(task));
    } else {
      run({std::move(task)});
      shuffle()->end_turn();
    }
  }
  if (shuffle() != nullptr && !shuffle()->is_idle()) state.work_put_off.notify_one();
  staff(own);
}

void* serve(void*) {
  // A batch thread does not take the core from the thread that woke it, so a launch returns at once.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
  pthread_setname_np(pthread_self(), "cupola-stream");
  is_worker = true;
  std::unique_lock lock(state.mutex);
  while (true) {
    state.work_arrived.wait(lock, [] { return !state.ready.empty(); });
    --state.idle_workers;
    TaskPtr task = std::move(state.ready.front());
    state.ready.pop_front();
    run({std::move(task)});
    if (shuffle() != nullptr) shuffle()->end_turn();
    advance(1);
    ++state.idle_workers;
  }
}

[[noreturn]] void watch_overdue_work() {
  pthread_setname_np(pthread_self(), "cupola-shuffle");
  std::unique_lock lock(state.mutex);
  while (true) {
    state.work_put_off.wait(lock, [] { return !shuffle()->is_idle(); });
    const Clock::time_point again = shuffle()->force_overdue();
    advance();
    const Unlocked unlocked;
    std::this_thread::sleep_until(again);
  }
}

void put_off(const TaskPtr& task) {
  [[maybe_unused]] static const bool is_watched = (std::thread(watch_overdue_work).detach(), true);
  shuffle()->put_off(task);
  state.work_put_off.notify_one();
}

/// Lets other work run while a worker waits for it.
struct TurnYielded : Immovable {
  TurnYielded() {
    if (order == nullptr) return;
    order->end_turn();
    advance();
  }
  ~TurnYielded() {
    if (order != nullptr) order->begin_turn();
  }
  Shuffle* order = is_worker ? shuffle() : nullptr;
};

bool is_interrupted() {
  const InterruptCheck check = interrupt_check.load();
  const Unlocked unlocked;
  return check != nullptr && check();
}

/// An interrupt tells the program that `awaited` is cut.
template <class Predicate>
void wait_until(Predicate is_over, const Tasks& awaited = {}) {
  Borrowed lock;
  while (!state.progress.wait_for(lock, poll_interval, is_over)) {
    if (!state.exiting && !is_worker) serve_stopped_launch();
    if (state.exiting || !is_interrupted()) continue;
    *std::exchange(state.cancellation, std::make_shared<std::atomic<bool>>()) = true;
    for (const TaskPtr& task : awaited) {
      if (is_cut(task)) task->told = true;
    }
    if (shuffle() != nullptr) shuffle()->want_all();
    advance();
    fail(interrupted_code, "the wait was interrupted, and the device's work was cancelled");
  }
}

}  // namespace

Locked::Locked() { state.mutex.lock(); }
Locked::~Locked() { state.mutex.unlock(); }
Unlocked::Unlocked() { state.mutex.unlock(); }
Unlocked::~Unlocked() { state.mutex.lock(); }

TaskPtr held_task(const Tasks& after, std::function<void()> work, Pace pace) {
  auto task =
      std::make_shared<Task>(Task{.work = std::move(work), .pace = pace, .cancelled = state.cancellation, .unmet = 1});
  for (const TaskPtr& earlier : after) {
    if (is_done(earlier)) continue;
    earlier->successors.push_back(task);
    ++task->unmet;
    add_need(*task, earlier);
  }
  ++state.backlog;
  if (shuffle() != nullptr && pace != Pace::instant) put_off(task);
  return task;
}

void release(const TaskPtr& task) {
  if (--task->unmet != 0) return;
  Tasks runnable;
  unblock(task, runnable);
  run(std::move(runnable));
  advance();
}

TaskPtr schedule(const Tasks& after, std::function<void()> work, Pace pace) {
  TaskPtr task = held_task(after, std::move(work), pace);
  release(task);
  return task;
}

void add_need(Task& task, TaskPtr other) {
  if (shuffle() != nullptr && !task.done) task.needs.push_back(std::move(other));
}

void hasten(const Tasks& tasks) {
  if (shuffle() == nullptr) return;
  shuffle()->want(tasks);
  advance();
}

void wait_for(const Tasks& tasks) {
  if (shuffle() != nullptr) shuffle()->note_wait();
  hasten(tasks);
  for (const TaskPtr& task : tasks) {
    if (is_done(task)) continue;
    task->awaited = true;
    const TurnYielded yielded;
    wait_until([&] { return task->done; }, tasks);
  }
}

bool poll(const Tasks& tasks) {
  if (!state.exiting && !is_worker) serve_stopped_launch();
  const auto all_done = [&] { return std::ranges::all_of(tasks, is_done); };
  if (shuffle() == nullptr || !shuffle()->note_query(tasks)) return all_done();
  // Short work ends within the query, so that the seed alone decides what the program sees.
  for (const TaskPtr& task : tasks) {
    if (!is_done(task)) task->awaited = true;
  }
  advance();
  Borrowed lock;
  return state.progress.wait_for(lock, poll_interval, all_done);
}

void limit_backlog() {
  if (state.backlog < max_backlog) return;
  if (shuffle() != nullptr) shuffle()->want_all();
  advance();
  wait_until([] { return state.backlog <= max_backlog / 2; });
}

bool is_exiting() { return state.exiting; }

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
