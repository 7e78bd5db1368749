// Lets Ctrl-C end the wait for a compiler, which has no way to be stopped.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#pragma GCC visibility push(default)
namespace cupola::driver {

/// Runs `job`, and throws what it throws. On the main thread it runs on another, so that an interrupt can throw a
/// `DriverError` with `interrupted_code`. The job is then left to finish unheard, so it must own all that it uses.
void run_interruptibly(std::function<void()> job);

/// The same on any thread, which also stops waiting after `seconds`, and then gives false.
bool run_within(double seconds, std::function<void()> job);

/// `run_interruptibly` for a job with a result.
template <class Job>
auto interruptibly(Job job) {
  const auto result = std::make_shared<std::optional<decltype(job())>>();
  run_interruptibly([result, job = std::move(job)] { result->emplace(job()); });
  return std::move(**result);
}

}  // namespace cupola::driver
#pragma GCC visibility pop
