// Times the work of one context, by an event before and after each piece on its own stream.
#pragma once

#include <optional>

#include "core/profile/ledger.hpp"
#include "core/work/loans.hpp"

namespace cupola {

/// Any thread may use it, within a `BlockingScope` and a `CaptureRelaxed`. Only `finish` waits for the device. The
/// driver is called directly, since an `Event`'s own methods would report the failures of the work before it.
class DeviceClock {
 public:
  struct Measurement {
    Timeline::Label label;
    Timeline::Span call;
    Event before, after;
    std::unique_lock<std::timed_mutex> turn;
  };

  /// For the current context.
  explicit DeviceClock(Ledger& ledger) : ledger_(ledger) {}

  void start(Measurement& measurement, CUstream stream);
  void stop(Measurement measurement, CUstream stream);
  /// Gives the ledger all that has ended.
  void finish(bool wait);

 private:
  struct Lane {
    unsigned track = 0;
    /// Held from one event to the other, so that no other thread's work gets between them.
    std::timed_mutex turn;
  };

  Event take_event();
  void collect();
  /// CUDA_SUCCESS if it has gone into the ledger.
  CUresult read(Measurement& measurement);

  Ledger& ledger_;
  const Context context_ = Context::require_current();
  std::mutex mutex_;
  std::map<StreamId, Lane> lanes_;
  std::vector<Measurement> pending_;
  std::size_t next_collection_ = 0;
  std::vector<Event> spare_;
  /// A recent event, and its time on the device's clock. The driver's floats are exact only over short times.
  Event reference_;
  Timeline::Time reference_time_{};
  /// From the device's clock to the host's: the least by which no work starts before it was asked for.
  Timeline::Time offset_ = Timeline::Time::min();
};

}  // namespace cupola
