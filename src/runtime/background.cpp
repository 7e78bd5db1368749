#include "runtime/background.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "driver/compiler_call.hpp"

namespace cupola::runtime {
namespace {

constexpr int most_workers = 6;

/// A worker ends when it finds nothing to do.
struct Pool {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  int workers = 0;
  int running = 0;
  int forks = 0;  ///< That are waiting or under way.
};

/// Never destroyed, and replaced in a child.
Pool* pool = new Pool;

void before_fork() {
  std::unique_lock lock(pool->mutex);
  ++pool->forks;
  pool->changed.wait(lock, [] { return pool->running == 0; });
}

void after_fork() {
  const std::lock_guard lock(pool->mutex);
  --pool->forks;
  pool->changed.notify_all();
}

/// Half of the processors are left to the program.
int worker_limit() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::clamp(CPU_COUNT(&allowed) / 2, 1, most_workers) : 1;
}

void run_quietly(std::function<void()> job) noexcept {
  try {
    const driver::CompilerCall inside;
    std::exchange(job, nullptr)();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the kernel runs without it.
  }
}

void work() {
  pthread_setname_np(pthread_self(), "cupola tuner");
  for (std::unique_lock lock(pool->mutex);;) {
    pool->changed.wait(lock, [] { return pool->forks == 0; });
    if (pool->jobs.empty()) return void(--pool->workers);
    std::function<void()> job = std::move(pool->jobs.front());
    pool->jobs.pop_front();
    ++pool->running;
    lock.unlock();
    run_quietly(std::move(job));
    lock.lock();
    --pool->running;
    pool->changed.notify_all();
  }
}

}  // namespace

void run_in_background(std::function<void()> job) {
  [[maybe_unused]] static const int watching = pthread_atfork(before_fork, after_fork, [] { pool = new Pool; });
  const std::lock_guard lock(pool->mutex);
  if (pool->workers < worker_limit()) {
    std::thread(work).detach();
    ++pool->workers;
  }
  pool->jobs.push_back(std::move(job));
}

}  // namespace cupola::runtime
