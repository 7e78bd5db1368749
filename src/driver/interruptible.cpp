#include "driver/interruptible.hpp"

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
  CUcontext context = nullptr;  // The driver's own compiler works in it.
  if (is_initialized()) CUPOLA_CALL(cuCtxGetCurrent, &context);
  std::packaged_task<void()> task([context, job = std::move(job)] {
    if (context) CUPOLA_CALL(cuCtxSetCurrent, context);
    job();
  });
  std::future<void> outcome = task.get_future();
  const BlockingScope blocking;
  std::thread worker(std::move(task));
  while (outcome.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
    if (!is_interrupted()) continue;
    worker.detach();
    throw DriverError(interrupted_code, "compiling");
  }
  worker.join();
  outcome.get();
}

}  // namespace cupola::driver
