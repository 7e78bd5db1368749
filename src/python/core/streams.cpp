// Context, Event and Stream.
#include <cstring>

#include "core/known_handles.hpp"
#include "python/core/module.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

std::string address_of(const void* handle) { return hex(reinterpret_cast<std::uintptr_t>(handle)); }

void bind_context(nb::class_<Context>& type) {
  static const Lazy resources("_attributes", "DeviceResources");
  refuse_construction(type, "use Device.context or Device.create_context");
  def_identity(type);
  type.def_prop_ro(
          "handle", [](const Context& self) -> Anything { return handle_object(HandleKind::context, self.handle()); },
          "The CUcontext.")
      .def_prop_ro("is_closed", &Context::is_closed, "Whether `close` has been called.")
      .def_prop_ro("is_green", &Context::is_green, "Whether the context was made from a share of the device.")
      .def_prop_ro(
          "resources",
          [](const Context& self)->Typed<"cupola.core.DeviceResources"> { return self.handle(), resources(self); },
          "The multiprocessors and work queues that the context may use.")
      .def(
          "create_stream",
          [](const Context& self, nb::handle options) { return Stream(self, to_stream_options(options)); },
          "options"_a = nb::none(), "A new stream in this context.")
      .def(
          "close",
          [](Context& self) {
            if (self && self.is_green() && self == Context::current()) {
              nb::raise("a green context cannot be closed while it is current: call Device.set_current() first");
            }
            self.close();
          },
          "Drop this reference. A green context is destroyed once its streams and events are gone too.")
      .def("__repr__", [](const Context& self) {
        if (!self) return concat("<Context closed>");
        return concat("<Context handle=", address_of(self.handle()), " device=", self.device_id(),
                      self.is_green() ? " green>" : ">");
      });
}

void bind_event(nb::class_<Event>& type) {
  static const Lazy descriptor_class("_ipc", "IPCEventDescriptor");
  refuse_construction(type, "use Stream.record or Device.create_event");
  def_identity(type);
  def_forwarded(type, "__reduce__", {"_ipc", "reduce_event"}, "(self) -> tuple", "Only an IPC event can be pickled.");
  type.def_prop_ro(
          "handle", [](const Event& self) -> Anything { return handle_object(HandleKind::event, self.handle()); },
          "The CUevent.")
      .def("close", &Event::close, "Drop this reference to the event.")
      .def_prop_ro("is_closed", &Event::is_closed, "Whether `close` has been called.")
      .def_prop_ro(
          "context", [](const Event& self) { return self.context(); }, "The context that the event was made in.")
      .def_prop_ro(
          "device", [](const Event& self)->Typed<"Device"> { return device_object(self.context().device()); },
          "The event's device.")
      .def_prop_ro("is_done", &Event::is_done, "Whether the work before the last record has finished.")
      .def("sync", &Event::sync, "Block until the work before the last record has finished.")
      .def(
          "__sub__", [](const Event& end, const Event& start) { return end - start; }, nb::is_operator(),
          "The milliseconds between two finished events that have timing.")
      .def_prop_ro(
          "ipc_descriptor", [](const Event& self)->Typed<"cupola.core.IPCEventDescriptor"> {
            const IpcEventDescriptor descriptor = self.ipc_descriptor();
            return descriptor_class.get().attr("_of")(bytes_object(&descriptor.handle, sizeof descriptor.handle),
                                                      descriptor.blocking_sync);
          },
          "What another process opens this event from.")
      .def(
          "get_ipc_descriptor", [](nb::handle self)->Typed<"cupola.core.IPCEventDescriptor"> {
            return nb::object(self.attr("ipc_descriptor"));
          })
      .def_static(
          "from_ipc_descriptor",
          [](nb::handle described) {
            if (!nb::isinstance(described, descriptor_class.get()))
              nb::raise_type_error("expected an IPCEventDescriptor");
            IpcEventDescriptor descriptor{.blocking_sync = truth(described.attr("_blocking_sync"))};
            const std::string bytes = to_bytes(described.attr("_payload"), "the descriptor");
            if (bytes.size() != sizeof descriptor.handle) throw nb::value_error("the IPC descriptor is damaged");
            std::memcpy(&descriptor.handle, bytes.data(), bytes.size());
            const ContextScope scope(Device().context());
            return Event::from_ipc_descriptor(descriptor);
          },
          "ipc_descriptor"_a, "Open an event of another process.")
      .def("__repr__", [](const Event& self) {
        if (!self) return concat("<Event closed>");
        return concat("<Event handle=", address_of(self.handle()), self.options().timing_enabled ? " timing" : "",
                      self.options().ipc_enabled ? " ipc>" : ">");
      });

  const struct {
    const char* name;
    bool EventOptions::* option;
    bool when;
    const char* doc;
  } flags[] = {
      {"is_timing_enabled", &EventOptions::timing_enabled, true, "Whether the event records the time."},
      {"is_blocking_sync", &EventOptions::blocking_sync, true, "Whether `sync` sleeps instead of spinning."},
      {"is_ipc_enabled", &EventOptions::ipc_enabled, true, "Whether other processes can open the event."},
      {"is_timing_disabled", &EventOptions::timing_enabled, false, "The opposite of `is_timing_enabled`."},
      {"is_sync_busy_waited", &EventOptions::blocking_sync, true, "The former name of `is_blocking_sync`."},
  };
  for (const auto& flag : flags) {
    type.def_prop_ro(
        flag.name,
        [option = flag.option, when = flag.when](const Event& self) { return self.options().*option == when; },
        flag.doc);
  }
}

Stream awaited_stream(nb::handle object) {
  try {
    return to_stream(object);
  } catch (const nb::builtin_exception& thrown) {
    if (thrown.type() != nb::exception_type::type_error) throw;
    raise_error("ArgumentError",
                concat("only an Event or a stream can be waited for, got ", Py_TYPE(object.ptr())->tp_name).c_str());
  }
}

void bind_stream(nb::class_<Stream>& type) {
  static const Lazy builder_class("graph", "GraphBuilder");
  refuse_construction(type, "use Device.create_stream or Stream.from_handle");
  def_identity(type);
  type.def_prop_ro(
          "handle", [](const Stream& self) -> Anything { return handle_object(HandleKind::stream, self.handle()); },
          "The CUstream.")
      .def(
          "__cuda_stream__", [](const Stream& self)->Typed<"tuple[int, int]"> {
            return nb::make_tuple(0, reinterpret_cast<std::uintptr_t>(self.handle()));
          },
          "The protocol's version, 0, and the stream's address.")
      .def_static(
          "from_handle",
          [](nb::handle handle) {
            const CUstream raw = to_stream(nb::int_(to_unsigned(handle, "handle"))).handle();
            return Stream::from_handle(raw, owner_of_handle(raw));
          },
          "handle"_a, "Wrap the stream at this address. The caller keeps it alive, unless it is one of Cupola's.")
      .def_static("legacy_default", [] { return Stream::legacy_default(); })
      .def_static("per_thread_default", [] { return Stream::per_thread_default(); })
      .def(
          "close",
          [](Stream& self) {
            if (self && !self.is_default()) self.close();
          },
          "Drop this reference to the stream. Queued work still runs. A default stream stays open.")
      .def_prop_ro("is_closed", &Stream::is_closed, "Whether `close` has been called.")
      .def_prop_ro("is_nonblocking", &Stream::is_nonblocking, "Whether it runs beside the legacy default stream.")
      .def_prop_ro("priority", &Stream::priority, "The priority; lower numbers run first.")
      .def_prop_ro("context", &Stream::context, "The stream's context; for a default stream, the current one.")
      .def_prop_ro(
          "device", [](const Stream& self)->Typed<"Device"> { return device_object(self.device()); },
          "The device of `context`.")
      .def_prop_ro(
          "resources", [](const Stream& self)->Typed<"cupola.core.DeviceResources"> {
            return nb::object(nb::cast(self.context()).attr("resources"));
          },
          "The resources of `context`.")
      .def("sync", &Stream::sync,
           "Block until everything queued so far has finished.\n\nRaises:\n    CUDAError: If any of that work failed.")
      .def(
          "record",
          [](const Stream& self, nb::handle event, nb::handle options) {
            if (event.is_none()) return nb::cast(self.record(to_event_options(options)));
            if (!nb::isinstance<Event>(event))
              nb::raise_type_error("event must be an Event, got %s", nb::repr(event).c_str());
            self.record(nb::cast<const Event&>(event));
            return nb::borrow(event);
          },
          "event"_a = nb::none(), "options"_a = nb::none(),
          nb::sig("def record(self, event: Event | None = None, options: object = None) -> Event"),
          "Record `event`, or a new one made with `options`, and return it.")
      .def(
          "wait",
          [](const Stream& self, nb::handle other) {
            if (nb::isinstance<Event>(other)) return self.wait(nb::cast<const Event&>(other));
            self.wait(awaited_stream(other));
          },
          "event_or_stream"_a.none(), "Start later work after the event, or after all that the other stream holds now.")
      .def(
          "create_graph_builder", [](nb::handle self)->Typed<"cupola.core.graph.GraphBuilder"> {
            return builder_class.get().attr("_from_stream")(self);
          },
          "A builder that captures this stream.")
      .def("__repr__", [](const Stream& self) {
        if (!self) return concat("<Stream closed>");
        const char* role = self.handle() == CU_STREAM_PER_THREAD ? " per-thread default" : " legacy default";
        // A borrowed stream may be gone, so the driver is not asked about it.
        const std::string place = self.is_default() ? role
                                  : self.is_kept_alive() && !self.is_lost()
                                      ? concat(" context=", address_of(self.context_handle()))
                                      : "";
        return concat("<Stream handle=", address_of(self.handle()), place, ">");
      });
}

}  // namespace

EventOptions to_event_options(nb::handle given) {
  static const Lazy dataclass("_options", "EventOptions");
  if (given.is_none()) return {};
  const nb::object options = as_options(given, dataclass);
  if (truth(options.attr("timing_enabled")) && truth(options.attr("ipc_enabled"))) {
    raise_error("ArgumentError", "an event cannot have both ipc_enabled and timing_enabled");
  }
  return {truth(options.attr("timing_enabled")), truth(options.attr("blocking_sync")),
          truth(options.attr("ipc_enabled"))};
}

StreamOptions to_stream_options(nb::handle given) {
  static const Lazy dataclass("_options", "StreamOptions");
  if (given.is_none()) return {};
  const nb::object options = as_options(given, dataclass);
  const nb::object priority = options.attr("priority");
  return {truth(options.attr("nonblocking")),
          priority.is_none() ? std::nullopt : std::optional(to_int(priority, "priority"))};
}

void bind_streams(nb::module_& m) {
  nb::class_<Context> context(m, "Context", "The state of a device that streams, events and memory belong to.",
                              nb::is_weak_referenceable());
  nb::class_<Event> event(m, "Event", "A point in a stream that can be waited for and timed.",
                          nb::is_weak_referenceable());
  nb::class_<Stream> stream(m, "Stream", "A queue of device work that runs in submission order.",
                            nb::is_weak_referenceable());
  bind_context(context);
  bind_event(event);
  bind_stream(stream);
  m.attr("LEGACY_DEFAULT_STREAM") = nb::cast(Stream(Stream::legacy_default()));
  m.attr("PER_THREAD_DEFAULT_STREAM") = nb::cast(Stream(Stream::per_thread_default()));
}

}  // namespace cupola::python
