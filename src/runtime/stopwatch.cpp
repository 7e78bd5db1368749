// The driver is called directly, since a query of an `Event` would report the exceptions of the work before it.
#include "runtime/stopwatch.hpp"

#include "driver/driver.hpp"

namespace cupola::runtime {

Stopwatch::Stopwatch()
    : start_(Context::require_current(), {.timing_enabled = true}), stop_(start_.context(), start_.options()) {}

void Stopwatch::start(CUstream stream) noexcept { (void)CUPOLA_TRY_UNLOCKED(cuEventRecord, start_.handle(), stream); }

void Stopwatch::stop(CUstream stream) noexcept {
  (void)CUPOLA_TRY_UNLOCKED(cuEventRecord, stop_.handle(), stream);
  has_stopped_.store(true, std::memory_order_release);
}

std::optional<double> Stopwatch::seconds() const {
  if (!has_stopped()) return std::nullopt;
  float milliseconds = 0;
  const CUresult result = CUPOLA_TRY(cuEventElapsedTime, &milliseconds, start_.handle(), stop_.handle());
  if (result == CUDA_ERROR_NOT_READY) return std::nullopt;
  check(result, "cuEventElapsedTime");
  return milliseconds / 1e3;
}

}  // namespace cupola::runtime
