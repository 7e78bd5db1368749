// What the Python classes of `cupola.cuda.cudadrv` are made of: contexts, streams, events and raw memory.
#include <nanobind/stl/string.h>

#include <cstring>

#include "core/profile/activities.hpp"
#include "driver/driver.hpp"
#include "driver/libraries.hpp"
#include "driver/nvrtc.hpp"
#include "python/common/interpreter_lock.hpp"
#include "python/cuda/bindings.hpp"
#include "python/cuda/session.hpp"
#include "python/support/owner.hpp"

extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();

namespace cupola::python {
namespace {

using namespace nb::literals;
using Address = std::uintptr_t;

template <class Handle>
Handle from_address(Address address) {
  return reinterpret_cast<Handle>(address);
}

Address address_of(const void* handle) { return reinterpret_cast<Address>(handle); }

ContextState& state_of(Address context) { return context_state(from_address<CUcontext>(context)); }

/// Holds the heap itself, which `cuda.close()` on another thread may replace while this one waits.
std::shared_ptr<Heap> heap_of(Address context) { return state_of(context).heap; }

struct HostEvent {
  Event event;
};

/// Gives memory that the host can reach Python's buffer protocol.
struct HostBytes {
  Address address;
  std::size_t size;
};

int get_bytes(PyObject* self, Py_buffer* view, int flags) {
  const HostBytes bytes = nb::inst_ready(self) ? *nb::inst_ptr<HostBytes>(self) : HostBytes{};
  return PyBuffer_FillInfo(view, self, from_address<void*>(bytes.address), static_cast<Py_ssize_t>(bytes.size), 0,
                           flags);
}

/// The driver's thread hands the status to `callback`, which must not call CUDA.
void add_callback(nb::handle stream, nb::object callback) {
  const StreamRef target = resolve_stream(stream);
  const StreamScope scope(target);
  // The callback has a reference of its own, since after a fault the work seems over before the driver has called it.
  const auto run = [](CUstream, CUresult status, void* data) {
    const InCallback in_callback;
    with_interpreter_lock([&] {
      PyObject* function = static_cast<PyObject*>(data);
      PyObject* result = PyObject_CallFunction(function, "i", static_cast<int>(status));
      result ? Py_DECREF(result) : PyErr_WriteUnraisable(function);
      Py_DECREF(function);
    });
  };
  Work work(target.handle);
  work.keeps(keep(callback));
  CUPOLA_CALL(cuStreamAddCallback, target.handle, run, callback.ptr(), 0);
  static_cast<void>(callback.release());
}

void synchronize_stream(nb::handle given) {
  const StreamRef stream = resolve_stream(given);
  const StreamScope scope(stream);
  wait_for(stream.handle);
}

void synchronize(const ContextState& state) { std::shared_ptr(state.heap)->synchronize(); }

void bind_devices(nb::module_& module) {
  module.def("start_driver", start_driver);
  module.def("is_initialized", driver::is_initialized);
  module.def("driver_version", driver::version);
  module.def("toolkit_version", [] {
    int major = driver::version() / 1000, minor = driver::version() % 1000 / 10;
    if (driver::has_library(driver::Library::nvrtc)) CUPOLA_NVRTC_CALL(nvrtcVersion, &major, &minor);
    return nb::make_tuple(major, minor);
  });
  module.def("has_linker", [] { return driver::has_library(driver::Library::nvjitlink); });
  module.def("device_count", Device::count);
  module.def("device_name", [](int id) { return Device(id).name(); });
  module.def("device_uuid", [](int id) { return Device(id).uuid(); });
  module.def("device_attribute",
             [](int id, int which) { return Device(id).attribute(static_cast<CUdevice_attribute>(which)); });
  module.def("can_access_peer", [](int id, int peer) { return Device(id).can_access_peer(Device(peer)); });
  module.def("compute_capability", [](int id) {
    const ComputeCapability capability = Device(id).compute_capability();
    return nb::make_tuple(capability.major, capability.minor);
  });
  module.def("primary_context", [](int id) { return address_of(Device(id).primary_context().handle()); });
  module.def("set_profiling", [](bool on) {
    current_state();
    on ? CUPOLA_CALL(cuProfilerStart) : CUPOLA_CALL(cuProfilerStop);
  });
}

void bind_contexts(nb::module_& module) {
  module.def("require_context", [] { return address_of(current_state().handle); });
  module.def("active_context", [] { return address_of(current_handle()); });
  module.def("known_contexts", [] {
    nb::list handles;
    for (const auto& [handle, state] : context_states()) handles.append(address_of(handle));
    return handles;
  });
  module.def("context_device", [](Address context) { return state_of(context).device; });
  module.def("set_context", [](Address context) { CUPOLA_CALL(cuCtxSetCurrent, from_address<CUcontext>(context)); });
  module.def("push_context", [](Address context) { CUPOLA_CALL(cuCtxPushCurrent, from_address<CUcontext>(context)); });
  module.def("pop_context", [] {
    CUcontext context = nullptr;
    CUPOLA_CALL(cuCtxPopCurrent, &context);
    return address_of(context);
  });
  module.def("synchronize_context", [](Address context) { synchronize(state_of(context)); });
  module.def("synchronize", [] { synchronize(current_state()); }, "Wait for all the work of the current context.");
  module.def("memory_info", [](Address context) {
    const ContextScope scope(from_address<CUcontext>(context));
    std::size_t free = 0, total = 0;
    CUPOLA_CALL(cuMemGetInfo, &free, &total);
    return nb::make_tuple(free, total);
  });
  module.def("enable_peer_access", [](Address context, Address peer, unsigned flags) {
    const ContextScope scope(from_address<CUcontext>(context));
    CUPOLA_CALL(cuCtxEnablePeerAccess, from_address<CUcontext>(peer), flags);
  });
}

void bind_memory(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_bytes)}, {}};
  nb::class_<HostBytes>(module, "HostBytes", nb::type_slots(slots)).def(nb::init<Address, std::size_t>());
  module.def("allocate", [](Address context, std::size_t size) { return heap_of(context)->allocate(size); });
  module.def("allocate_managed", [](Address context, std::size_t size, bool global) {
    return heap_of(context)->allocate(size, MemoryKind::managed, global ? CU_MEM_ATTACH_GLOBAL : CU_MEM_ATTACH_HOST);
  });
  module.def("allocate_pinned", [](Address context, std::size_t size, bool mapped, bool portable, bool combined) {
    const unsigned flags = (mapped ? CU_MEMHOSTALLOC_DEVICEMAP : 0) | (portable ? CU_MEMHOSTALLOC_PORTABLE : 0) |
                           (combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0);
    return heap_of(context)->allocate(size, MemoryKind::pinned, flags);
  });
  module.def("buffer_address", [](const Buffer& buffer) { return buffer.handle(); });
  module.def("flush_frees", [](Address context) { heap_of(context)->flush(); });
  module.def("hold_frees",
             [](Address context, bool on) { on ? heap_of(context)->hold() : heap_of(context)->end_hold(); });
  module.def("frees_held", [](Address context) { return heap_of(context)->is_held(); });
  module.def("queued_frees", [](Address context) { return heap_of(context)->queued_count(); });
  module.def("close_heap", [](Address context) { close_heap(state_of(context)); });

  module.def("finalize", [](nb::object finalizer) {
    if (!InCallback::is_on()) return static_cast<void>(finalizer());
    outside_callbacks([function = finalizer.ptr(), kept = keep(finalizer)] {
      with_interpreter_lock([&] {
        PyObject* result = PyObject_CallNoArgs(function);
        result ? Py_DECREF(result) : PyErr_WriteUnraisable(function);
      });
    });
  });
  module.def("pin", [](Address context, Address pointer, std::size_t size, bool mapped) {
    const BlockingScope blocking;
    const ContextScope scope(from_address<CUcontext>(context));
    CUPOLA_CALL(cuMemHostRegister, from_address<void*>(pointer), size, mapped ? CU_MEMHOSTREGISTER_DEVICEMAP : 0);
  });
  module.def("unpin", [](Address context, Address pointer) {
    outside_callbacks([=] {
      const BlockingScope blocking;
      const ContextScope scope(from_address<CUcontext>(context));
      CUPOLA_RELEASE(cuMemHostUnregister, from_address<void*>(pointer));
    });
  });
  module.def("mapped_address", [](Address context, Address pointer) {
    const ContextScope scope(from_address<CUcontext>(context));
    CUdeviceptr mapped = 0;
    CUPOLA_CALL(cuMemHostGetDevicePointer, &mapped, from_address<void*>(pointer), 0);
    return mapped;
  });
  module.def("fill_bytes", [](nb::handle memory, std::uint8_t value, std::size_t size, nb::handle stream) {
    const auto pointer = nb::cast<CUdeviceptr>(memory.attr("device_pointer"));
    const StreamRef target = resolve_stream(stream);
    const StreamScope scope(target);
    if (size > 0) {
      Work work(target.handle);
      if (target.given) work.keeps(keep(nb::borrow(memory)));
      const Timed timed([&] { return fill_of(size); }, target.handle);
      CUPOLA_CALL(cuMemsetD8Async, pointer, value, size, target.handle);
    }
    if (!target.given) wait_for(target.handle);
  });

  module.def("export_memory", [](CUdeviceptr pointer) {
    current_state();
    CUdeviceptr base = 0;
    std::size_t size = 0;
    CUipcMemHandle handle;
    CUPOLA_CALL(cuMemGetAddressRange, &base, &size, pointer);
    CUPOLA_CALL(cuIpcGetMemHandle, &handle, base);
    return nb::make_tuple(nb::bytes(handle.reserved, sizeof handle), pointer - base);
  });
  module.def("open_memory", [](Address context, const nb::bytes& bytes) {
    CUipcMemHandle handle;
    if (bytes.size() != sizeof handle) throw nb::value_error("an IPC memory handle has 64 bytes");
    std::memcpy(&handle, bytes.c_str(), sizeof handle);
    const BlockingScope blocking;
    const ContextScope scope(from_address<CUcontext>(context));
    CUdeviceptr pointer = 0;
    CUPOLA_CALL(cuIpcOpenMemHandle, &pointer, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return pointer;
  });
  module.def("close_memory", [](Address context, CUdeviceptr pointer) {
    outside_callbacks([=] {
      const BlockingScope blocking;
      const ContextScope scope(from_address<CUcontext>(context));
      CUPOLA_RELEASE(cuIpcCloseMemHandle, pointer);
    });
  });
}

void bind_streams(nb::module_& module) {
  nb::class_<HostStream>(module, "Stream")
      .def(
          "__init__",
          [](HostStream* self, Address context, nb::handle borrowed) {
            if (!borrowed.is_none()) {
              new (self) HostStream{Stream::from_handle(from_address<CUstream>(nb::cast<Address>(borrowed))), nullptr};
              return;
            }
            const Context owner = heap_of(context)->context();
            new (self) HostStream{Stream(owner, {.nonblocking = false}), owner.handle(), owner.id()};
          },
          "context"_a, "borrowed"_a.none())
      .def("__int__", [](const HostStream& self) { return address_of(self.stream.handle()); })
      .def("_add_callback", add_callback)
      .def("_record",
           [](nb::handle self) {
             const StreamRef stream = resolve_stream(self);
             const StreamScope scope(stream);
             return HostEvent{Stream::from_handle(stream.handle).record()};
           })
      .def("synchronize", synchronize_stream, "Wait for all the work that has been queued.");
  module.def("synchronize_stream", synchronize_stream, "stream"_a.none());
  module.def(
      "synchronize_quietly",
      [](nb::handle stream) {
        {
          const Quietly quietly;
          synchronize_stream(stream);
        }
        release_finished();
      },
      "stream"_a.none());
  module.def("report_unseen_failure", [] {
    if (driver::is_initialized()) report_unseen_failure();
  });
  module.def(
      "stream_address", [](nb::handle stream) { return address_of(resolve_stream(stream).handle); }, "stream"_a.none());
  module.def(
      "is_capturing", [](nb::handle stream) { return is_capturing(resolve_stream(stream).handle); }, "stream"_a.none());

  nb::class_<HostEvent>(module, "Event")
      .def("__init__",
           [](HostEvent* self, Address context, bool timing) {
             new (self) HostEvent{Event(heap_of(context)->context(), {.timing_enabled = timing})};
           })
      .def_prop_ro("_address", [](const HostEvent& self) { return address_of(self.event.handle()); })
      .def(
          "query", [](const HostEvent& self) { return self.event.is_done(); },
          "Whether the work before the last `record` has finished.")
      .def(
          "synchronize", [](const HostEvent& self) { self.event.sync(); },
          "Wait for the work before the last `record`.")
      .def(
          "record",
          [](const HostEvent& self, nb::handle stream) {
            const StreamRef target = resolve_stream(stream);
            const StreamScope scope(target, self.event.context().handle());
            Stream::from_handle(target.handle).record(self.event);
          },
          "stream"_a.none() = 0, "Mark the point that `stream`'s queue has reached.")
      .def(
          "wait",
          [](const HostEvent& self, nb::handle stream) {
            const StreamRef target = resolve_stream(stream);
            const StreamScope scope(target);
            Stream::from_handle(target.handle).wait(self.event);
          },
          "stream"_a.none() = 0, "Make later work on `stream` wait for this event. The host does not wait.")
      .def(
          "elapsed_time", [](const HostEvent& self, const HostEvent& end) { return end.event - self.event; },
          "evtend"_a, "The milliseconds from this event to `evtend`. Both must have finished.");
}

}  // namespace

void bind_session(nb::module_& module) {
  module.def("set_settings", set_settings);
  bind_devices(module);
  bind_contexts(module);
  bind_memory(module);
  bind_streams(module);
}

}  // namespace cupola::python
