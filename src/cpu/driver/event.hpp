#pragma once

#include "cpu/driver/stream.hpp"

namespace cupola::cpu::api {

struct SharedProgress;

struct Event : Object {
  Event(Context& context, unsigned flags) : Object(&context), flags(flags) {}

  /// Makes the event stand for the end of `task`.
  void record(const TaskPtr& task);

  /// A task that ends with what the event stands for now. Null if it was never recorded.
  TaskPtr completion() const;

  unsigned flags;
  TaskPtr recorded;
  std::shared_ptr<Capture> capture;  ///< Set if it was last recorded in a capture, with `frontier`.
  Frontier frontier;
  std::shared_ptr<SharedProgress> shared;  ///< Set for an interprocess event.
};

/// A graph node that records or awaits an event. The launch of the graph does the work.
struct EventOperation : Operation {
  EventOperation(CUgraphNodeType type, CUevent event) : Operation(type), event(share(find<Event>(event))) {}
  std::string describe() const override { return concat("event ", hex(event->id())); }

  std::shared_ptr<Event> event;
};

void record_on(Stream& stream, Event& event);
void record_context(Context& context, Event& event);
void make_context_wait(Context& context, const Event& event);

}  // namespace cupola::cpu::api
