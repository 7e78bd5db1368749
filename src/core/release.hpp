// Releasing, from a destructor, what takes more than one driver call.
#pragma once

#include <mutex>

#include "cupola/capture.hpp"
#include "cupola/error.hpp"
#include "cupola/work.hpp"
#include "driver/cpu_device.hpp"
#include "driver/warnings.hpp"

namespace cupola {

// What graphs kept alive is released on a thread of its own, which the program does not order with its captures.

bool is_on_release_thread() noexcept;
void release_later(Owner owner);

/// No graph builder begins or ends a capture while this is held. It gives up after a second, because the holder
/// may be stuck in a resource of the program's.
std::unique_lock<std::recursive_timed_mutex> hold_captures_steady();

template <class State>
struct DeleteOutsideCallbacks {
  void operator()(const State* state) const {
    InCallback::is_on() ? release_later(std::shared_ptr<const State>(state)) : delete state;
  }
};

/// As `std::make_shared`, for a state whose destructor calls the driver.
template <class State, class... Arguments>
std::shared_ptr<State> make_state(Arguments&&... arguments) {
  return {new State(std::forward<Arguments>(arguments)...), DeleteOutsideCallbacks<State>()};
}

/// The state that `owner` keeps, if `make_state` made it with this type; or else null.
template <class State>
std::shared_ptr<State> state_in(const Owner& owner) {
  if (!std::get_deleter<DeleteOutsideCallbacks<State>>(owner)) return nullptr;
  return std::static_pointer_cast<State>(std::const_pointer_cast<void>(owner));
}

/// Runs `action` and warns of its failure, unless the resource is gone anyway.
template <class Action>
void release(const char* what, Action action) noexcept {
  const FaultsDeferred deferred;
  const Quietly quietly;
  const CaptureRelaxed relaxed;
  try {
    action();
  } catch (const DriverError& error) {
    warn_on_failure(error.code, error.call);
  } catch (const CudaSupportError&) {
    // In a forked child, the resource is the parent's.
  } catch (const std::exception& error) {
    warn(std::string("could not release ") + what + ": " + error.what());
  }
}

}  // namespace cupola
