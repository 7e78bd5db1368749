#include "driver/interruptible.hpp"

#include <cmath>
#include <cupola/error.hpp>
#include <cupola/handle.hpp>
#include <future>
#include <thread>

#include "driver/cpu_device.hpp"
#include "driver/driver.hpp"
#include "support/main_thread.hpp"

namespace cupola::driver {

void run_interruptibly(std::function<void()> job) {
  if (!is_main_thread()) return job();
  run_within(INFINITY, std::move(job));
}

bool run_within(double seconds, std::function<void()> job) {
  using Seconds = std::chrono::duration<double>;
  const auto start = std::chrono::steady_clock::now();
  const auto left = [&] { return seconds - Seconds(std::chrono::steady_clock::now() - start).count(); };
  CUcontext context = nullptr;  // The driver's own compiler works in it.
  if (is_initialized()) CUPOLA_CALL(cuCtxGetCurrent, &context);
  std::packaged_task<void()> task([context, job = std::move(job)] {
    if (context) CUPOLA_CALL(cuCtxSetCurrent, context);
    job();
  });
  std::future<void> outcome = task.get_future();
  const BlockingScope blocking;
  std::thread worker(std::move(task));
  while (outcome.wait_for(Seconds(std::min(left(), 0.05))) == std::future_status::timeout) {
    const bool is_late = left() <= 0;
    if (!is_late && !(is_main_thread() && is_interrupted())) continue;
    worker.detach();
    if (is_late) return false;
    throw DriverError(interrupted_code, "compiling");
  }
  worker.join();
  outcome.get();
  return true;
}

}  // namespace cupola::driver
