#include "cupola/stream.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "core/known_handles.hpp"
#include "core/priority.hpp"
#include "core/release.hpp"
#include "core/work/watches.hpp"
#include "cupola/capture.hpp"
#include "cupola/device.hpp"
#include "driver/driver.hpp"
#include "driver/session.hpp"
#include "support/text.hpp"

namespace cupola {

struct detail::StreamState {
  ~StreamState() {
    if (!owned || context.is_lost()) return;
    forget_handle(owned);
    CUPOLA_RELEASE(cuStreamDestroy, owned);
  }
  Context context;  ///< Empty for a borrowed stream, whose context the driver knows.
  Owner owner;
  CUstream owned = nullptr;
};

int checked_priority(int priority) {
  if (priority == 0) return 0;
  int lowest = 0;
  int highest = 0;
  CUPOLA_CALL(cuCtxGetStreamPriorityRange, &lowest, &highest);
  if (priority > lowest || priority < highest) {
    throw std::invalid_argument(concat("priority=", priority, " is out of range [", highest, ", ", lowest, "]"));
  }
  return priority;
}

Stream::Stream(const Context& context, StreamOptions options) {
  context.require_alive("Context");
  const ContextScope scope(context.handle());
  const int priority = checked_priority(options.priority.value_or(0));
  state_ = make_state<detail::StreamState>();
  state_->context = context;
  if (context.is_green()) {
    if (!options.nonblocking) throw std::invalid_argument("the streams of a green context must be nonblocking");
    CUPOLA_CALL(cuGreenCtxStreamCreate, &raw_, context.green_handle(), CU_STREAM_NON_BLOCKING, priority);
  } else {
    CUPOLA_CALL(cuStreamCreateWithPriority, &raw_, options.nonblocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT,
                priority);
  }
  state_->owned = raw_;
  remember_handle(raw_, state_);
}

Stream Stream::find(CUstream handle) {
  const Stream stream(handle, state_in<detail::StreamState>(owner_of_handle(handle)));
  return stream.is_lost() ? Stream() : stream;
}

Stream Stream::from_handle(CUstream handle, Owner owner) {
  auto state = std::make_shared<detail::StreamState>();
  state->owner = std::move(owner);
  return {handle, std::move(state)};
}

const Stream& Stream::legacy_default() {
  static const auto* const stream = new Stream(from_handle(CU_STREAM_LEGACY));
  return *stream;
}

const Stream& Stream::per_thread_default() {
  static const auto* const stream = new Stream(from_handle(CU_STREAM_PER_THREAD));
  return *stream;
}

const Stream& Stream::default_stream() {
  static const bool per_thread = driver::wants_per_thread_stream();
  return per_thread ? per_thread_default() : legacy_default();
}

bool Stream::is_default() const { return !handle() || raw_ == CU_STREAM_LEGACY || raw_ == CU_STREAM_PER_THREAD; }
bool Stream::is_kept_alive() const { return is_default() || state_->owned || state_->owner; }
bool Stream::is_lost() const noexcept { return state_ && state_->context.is_lost(); }

CUcontext Stream::context_handle() const {
  if (const Context& known = state().context) {
    known.require_alive(kind);
    return known.handle();
  }
  if (is_default()) return nullptr;
  CUcontext context = nullptr;
  CUPOLA_CALL(cuStreamGetCtx, Stream(*this).handle(), &context);
  return context;
}

CUcontext Stream::context_to_enter() const {
  const Context& known = state().context;
  return known && known.id() == Context::current_id() ? nullptr : context_handle();
}

Context Stream::context() const {
  state().context.require_alive(kind);
  if (state_->context) return state_->context;
  return is_default() ? Context::require_current() : Context::from_handle(context_handle());
}

Device Stream::device() const { return context().device(); }

bool Stream::is_nonblocking() const {
  unsigned flags = 0;
  CUPOLA_CALL(cuStreamGetFlags, handle(), &flags);
  return (flags & CU_STREAM_NON_BLOCKING) != 0;
}

int Stream::priority() const {
  int value = 0;
  CUPOLA_CALL(cuStreamGetPriority, Stream(*this).handle(), &value);
  return value;
}

bool Stream::is_capturing() const { return cupola::is_capturing(Stream(*this).handle()); }

bool Stream::is_done() const {
  const Owner kept = share();
  const ContextScope scope(context_to_enter());
  const Covered covered(raw_);
  const CUresult result = CUPOLA_TRY(cuStreamQuery, raw_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "cuStreamQuery");
  covered.finish();
  return true;
}

void Stream::sync() const {
  const Stream kept = *this;
  state().context.require_alive(kind);
  wait_for(kept.handle());
}

Event Stream::record(EventOptions options) const {
  Event event(context(), options);
  record(event);
  return event;
}

void Stream::record(const Event& event) const {
  const Owner kept = share(), kept_event = event.share();
  state().context.require_alive(kind);
  event.context().require_alive(Event::kind);
  const BlockingScope blocking;  // Once for both calls.
  CUPOLA_CALL(cuEventRecord, event.identity(), raw_);
  if (!keep_alive_if_capturing(raw_, kept_event)) note_record(event.identity(), raw_);
}

void Stream::wait(const Event& event) const {
  const Owner kept = share(), kept_event = event.share();
  const ContextScope scope(context_to_enter());
  event.context().require_alive(Event::kind);
  const BlockingScope blocking;  // Once for both calls.
  CUPOLA_CALL(cuStreamWaitEvent, raw_, event.identity(), 0);
  if (!keep_alive_if_capturing(raw_, kept_event)) note_wait(raw_, event.identity());
}

void Stream::wait(const Stream& other) const {
  if (other.handle() != handle()) wait(other.record());
}

}  // namespace cupola
