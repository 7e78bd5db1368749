// Events: points in a stream that can be waited for, timed and shared between processes.
#pragma once

#include "cupola/context.hpp"

namespace cupola {

struct EventOptions {
  bool timing_enabled = false;
  /// `sync` sleeps instead of spinning.
  bool blocking_sync = false;
  /// Other processes can import the event. It excludes timing.
  bool ipc_enabled = false;
};

/// Plain bytes from which another process opens an event.
struct IpcEventDescriptor {
  CUipcEventHandle handle{};
  bool blocking_sync = false;
};

namespace detail {
struct EventState;
}

class Event : public detail::Handle<Event, CUevent, detail::EventState> {
 public:
  static constexpr const char* kind = "Event";
  Event() = default;
  explicit Event(const Context& context, EventOptions options = {});

  /// Opens another process's event in the current context.
  static Event from_ipc_descriptor(const IpcEventDescriptor& descriptor);
  /// Borrows an event of the current context that was made with `options`, and keeps `owner` alive.
  static Event from_handle(CUevent handle, EventOptions options = {}, Owner owner = {});

  const Context& context() const;
  const EventOptions& options() const;
  IpcEventDescriptor ipc_descriptor() const;

  /// Whether the work before the last record has finished.
  bool is_done() const;
  void sync() const;
  /// Milliseconds from `start` to this event. Both must have timing and be done.
  float operator-(const Event& start) const;
};

}  // namespace cupola
