#include "core/profile/device_clock.hpp"

#include <algorithm>
#include <set>

#include "driver/cpu_device.hpp"
#include "driver/driver.hpp"

namespace cupola {
namespace {

using namespace std::chrono_literals;
using Time = Timeline::Time;

constexpr std::size_t least_to_collect = 64;
constexpr Time life_of_reference = 100ms;
/// The thread that has the turn may be in a copy that waits, in the end, for this one.
constexpr Time longest_wait_for_turn = 50ms;

CUresult measure(Time& time, const Event& from, const Event& to) {
  float milliseconds = 0;
  const CUresult result = CUPOLA_TRY(cuEventElapsedTime, &milliseconds, from.handle(), to.handle());
  time = std::chrono::round<Time>(std::chrono::duration<double, std::milli>(milliseconds));
  return result;
}

}  // namespace

Event DeviceClock::take_event() {
  if (spare_.empty()) return Event(context_, {.timing_enabled = true});
  Event event = std::move(spare_.back());
  spare_.pop_back();
  return event;
}

void DeviceClock::start(Measurement& measurement, CUstream stream) {
  const StreamId id = id_of(stream);
  {
    const std::lock_guard lock(mutex_);
    if (pending_.size() >= std::max(next_collection_, least_to_collect)) collect();
    const auto [lane, is_new] = lanes_.try_emplace(id);
    if (is_new) lane->second.track = ledger_.add_track({context_.device_id(), stream});
    measurement.label.track = lane->second.track;
    measurement.turn = {lane->second.turn, std::defer_lock};
    measurement.before = take_event();
    measurement.after = take_event();
  }
  static_cast<void>(measurement.turn.try_lock_for(longest_wait_for_turn));
  measurement.call.start = ledger_.now();
  CUPOLA_CALL(cuEventRecord, measurement.before.handle(), stream);
}

void DeviceClock::stop(Measurement measurement, CUstream stream) {
  CUPOLA_CALL(cuEventRecord, measurement.after.handle(), stream);
  measurement.call.duration = ledger_.now() - measurement.call.start;
  measurement.turn = {};
  const std::lock_guard lock(mutex_);
  pending_.push_back(std::move(measurement));
}

CUresult DeviceClock::read(Measurement& measurement) {
  Timeline::Span run;
  CUresult result = measure(run.duration, measurement.before, measurement.after);
  if (result == CUDA_SUCCESS && reference_) result = measure(run.start, reference_, measurement.before);
  if (result != CUDA_SUCCESS) return result;
  const bool is_new_reference = !reference_ || run.start > life_of_reference;
  run.start += reference_time_;
  if (is_new_reference) {
    std::swap(reference_, measurement.before);
    reference_time_ = run.start;
  }
  offset_ = std::max(offset_, measurement.call.start - run.start);
  ledger_.add(measurement.label, measurement.call, run);
  if (measurement.before) spare_.push_back(std::move(measurement.before));
  spare_.push_back(std::move(measurement.after));
  return CUDA_SUCCESS;
}

void DeviceClock::collect() {
  std::set<unsigned> busy;
  std::vector<Measurement> left;
  for (Measurement& measurement : pending_) {
    const CUresult result = busy.contains(measurement.label.track) ? CUDA_ERROR_NOT_READY : read(measurement);
    if (result == CUDA_ERROR_NOT_READY) {
      busy.insert(measurement.label.track);
      left.push_back(std::move(measurement));
    } else if (result != CUDA_SUCCESS) {
      ledger_.add_untimed();
    }
  }
  pending_ = std::move(left);
  next_collection_ = 2 * pending_.size();
}

void DeviceClock::finish(bool wait) {
  std::vector<Event> awaited;
  if (const std::lock_guard lock(mutex_); wait && !context_.is_lost()) {
    for (const Measurement& measurement : pending_) awaited.push_back(measurement.after);
  }
  const FaultsDeferred deferred;
  for (const Event& event : awaited) {
    const CUresult result = CUPOLA_TRY(cuEventSynchronize, event.handle());
    if (result == interrupted_code && !runs_machine_code()) check(result, "cuEventSynchronize");
  }
  const std::lock_guard lock(mutex_);
  if (!context_.is_lost()) {
    const ContextScope scope(context_);
    collect();
  }
  ledger_.add_untimed(std::exchange(pending_, {}).size());
  for (const auto& [id, lane] : lanes_) ledger_.set_offset(lane.track, offset_);
}

}  // namespace cupola
