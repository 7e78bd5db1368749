// Times one of the program's own launches, and never waits for it.
#pragma once

#include <atomic>
#include <cupola/event.hpp>
#include <optional>

namespace cupola::runtime {

class Stopwatch {
 public:
  /// In the current context.
  Stopwatch();

  // For the launching thread, which has dropped the host language's lock.
  void start(CUstream stream) noexcept;
  void stop(CUstream stream) noexcept;

  bool has_stopped() const { return has_stopped_.load(std::memory_order_acquire); }
  /// Empty until the launch has run. Throws if the driver cannot tell.
  std::optional<double> seconds() const;

 private:
  Event start_, stop_;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace cupola::runtime
