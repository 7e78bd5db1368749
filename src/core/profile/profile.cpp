#include "cupola/profile.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <stdexcept>

#include "core/profile/device_clock.hpp"
#include "cupola/capture.hpp"
#include "cupola/work.hpp"

namespace cupola {

std::atomic<bool> detail::is_profiling = false;

/// All of one profile. What is being timed shares it, since another thread may finish the profile meanwhile.
class detail::Recorder {
 public:
  explicit Recorder(std::size_t most_records) : ledger(most_records) {}

  DeviceClock& clock_of_current_context() {
    const std::lock_guard lock(mutex_);
    return clocks_.try_emplace(Context::current_id(), ledger).first->second;
  }

  std::vector<DeviceClock*> clocks() {
    const std::lock_guard lock(mutex_);
    std::vector<DeviceClock*> all;
    for (auto& [context, clock] : clocks_) all.push_back(&clock);
    return all;
  }

  Ledger ledger;

 private:
  std::mutex mutex_;
  std::map<unsigned long long, DeviceClock> clocks_;
};

namespace {

using detail::Recorder;

struct Current {
  std::mutex mutex;
  std::shared_ptr<Recorder> recorder;
};

/// Never destroyed: other threads may queue work while the process exits.
Current& current() {
  static auto* const instance = new Current;
  return *instance;
}

void stop_recording() {
  const std::lock_guard lock(current().mutex);
  current().recorder = nullptr;
  detail::is_profiling = false;
}

/// Whether this thread is timing something of the same sort.
bool& is_timing(const Activity& activity) {
  thread_local bool on_device = false, on_host = false;
  return activity.is_on_device() ? on_device : on_host;
}

}  // namespace

Profile::Profile(std::size_t most_records) {
  const std::lock_guard lock(current().mutex);
  if (current().recorder) {
    throw std::runtime_error("a profile is open already: it covers the whole process, so there is one at a time");
  }
  current().recorder = recorder_ = std::make_shared<Recorder>(most_records);
  detail::is_profiling = true;
}

Profile::~Profile() {
  if (recorder_) stop_recording();
}

Timeline Profile::finish(bool wait) {
  if (!recorder_) throw std::runtime_error("this profile has finished");
  stop_recording();
  const BlockingScope blocking;
  const std::shared_ptr<Recorder> recorder = std::move(recorder_);
  for (DeviceClock* clock : recorder->clocks()) {
    const CaptureRelaxed relaxed;
    clock->finish(wait);
  }
  return recorder->ledger.close();
}

struct Timed::Open {
  std::shared_ptr<Recorder> recorder;
  CUstream stream = nullptr;
  DeviceClock* clock = nullptr;  ///< Null for the host's work.
  DeviceClock::Measurement measurement;
  int exceptions = std::uncaught_exceptions();
  bool is_cancelled = false;
};

void Timed::begin(Activity activity, CUstream stream) noexcept {
  bool& is_inside = is_timing(activity);
  if (is_inside) return;
  const BlockingScope blocking;
  auto open = std::make_unique<Open>();
  if (const std::lock_guard lock(current().mutex); !(open->recorder = current().recorder)) return;
  thread_local const long thread = syscall(SYS_gettid);
  open->measurement.label = {std::move(activity), thread};
  if (open->measurement.label.activity.is_on_device()) {
    open->stream = stream ? stream : CU_STREAM_LEGACY;
    if (!takes_work(open->stream)) return;
    try {
      const CaptureRelaxed relaxed;
      open->clock = &open->recorder->clock_of_current_context();
      open->clock->start(open->measurement, open->stream);
    } catch (const std::exception&) {  // The work itself reports what is wrong with the device.
      return open->recorder->ledger.add_untimed();
    }
  } else {
    open->measurement.call.start = open->recorder->ledger.now();
  }
  is_inside = true;
  open_ = open.release();
}

void Timed::end() noexcept {
  const BlockingScope blocking;
  const std::unique_ptr<Open> open(open_);
  DeviceClock::Measurement& measurement = open->measurement;
  Ledger& ledger = open->recorder->ledger;
  is_timing(measurement.label.activity) = false;
  if (open->is_cancelled || std::uncaught_exceptions() > open->exceptions) return;
  if (!open->clock) {
    measurement.call.duration = ledger.now() - measurement.call.start;
    return ledger.add(measurement.label, measurement.call, measurement.call);
  }
  try {
    open->clock->stop(std::move(measurement), open->stream);
  } catch (const std::exception&) {
    ledger.add_untimed();
  }
}

void Timed::cancel() noexcept {
  if (open_) open_->is_cancelled = true;
}

void Timed::note_cache_hit() noexcept {
  if (open_) open_->measurement.label.activity.kind = Activity::Kind::cache_hit;
}

}  // namespace cupola
