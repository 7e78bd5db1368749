// Device.
#include "python/core/module.hpp"

namespace cupola::python {
namespace {

/// They are never released, like the devices.
nb::object singleton(Device device) {
  static std::vector<nb::handle> objects(Device::count());
  nb::handle& object = objects[device.id()];
  if (!object.is_valid()) object = nb::cast(device, nb::rv_policy::copy).release();
  return nb::borrow(object);
}

Typed<"Context | None"> set_current(Device self, const Context* context) {
  if (!context) {
    self.set_current();
    return nb::none();
  }
  if (context->device() != self) {
    nb::raise("the context belongs to device %d, not to device %d", context->device_id(), self.id());
  }
  Context previous = Context::current();
  context->set_current();
  return previous ? nb::cast(std::move(previous)) : nb::none();
}

Stream create_stream(Device self, nb::handle object, nb::handle options) {
  if (object.is_none()) return self.create_stream(to_stream_options(options));
  if (!options.is_none()) throw nb::value_error("obj and options cannot both be given");
  const Stream stream = to_stream(object);
  stream.handle();  // It throws for a closed one.
  return stream;
}

void bind_facts(nb::class_<Device>& type) {
  static const Lazy capability("_attributes", "ComputeCapability");
  static const Lazy properties("_device_properties", "DeviceProperties");
  static const Lazy resources("_attributes", "DeviceResources");
  static const Lazy system_device("system", "Device");
  type.def_prop_ro("device_id", &Device::id, "The ordinal.")
      .def_prop_ro("name", &Device::name, "The product's name.")
      .def_prop_ro("uuid", &Device::uuid, "The identifier that stays the same across processes and reboots.")
      .def_prop_ro("pci_bus_id", &Device::pci_bus_id, "The place on the bus, as domain:bus:device.function.")
      .def_prop_ro("arch", &Device::arch, "The compute capability as digits, such as '90'.")
      .def_prop_ro(
          "compute_capability", [](Device self)->Typed<"cupola.core._attributes.ComputeCapability"> {
            return capability(self.compute_capability().major, self.compute_capability().minor);
          },
          "A named tuple of `major` and `minor`.")
      .def_prop_ro(
          "properties", [](nb::handle self)->Typed<"cupola.core.DeviceProperties"> { return properties(self); },
          "The driver's attributes of the device.")
      .def_prop_ro(
          "resources", [](nb::handle self)->Typed<"cupola.core.DeviceResources"> { return resources(self); },
          "All its multiprocessors and work queues.")
      .def("_attribute", [](Device self, int which) { return self.attribute(static_cast<CUdevice_attribute>(which)); })
      .def(
          "can_access_peer", [](Device self, nb::handle peer) { return self.can_access_peer(to_device(peer)); },
          "peer"_a, "Whether this device can be given access to the memory of `peer`.")
      .def(
          "to_system_device", [](Device self)->Typed<"cupola.core.system.Device"> {
            return system_device("uuid"_a = "GPU-" + self.uuid());
          },
          "The same device as `cupola.core.system` sees it.");
}

void bind_factories(nb::class_<Device>& type) {
  type.def("create_stream", create_stream, "obj"_a = nb::none(), "options"_a = nb::none(),
           "A new stream, or the foreign stream `obj`, which is then kept alive.")
      .def(
          "create_event", [](Device self, nb::handle options) { return self.create_event(to_event_options(options)); },
          "options"_a = nb::none(), "A new event, not yet recorded.")
      .def(
          "allocate",
          [](Device self, nb::handle size, nb::handle stream) {
            return buffer_object(self.allocate(to_unsigned(size, "size"), allocation_stream(stream)));
          },
          "size"_a, "stream"_a = nb::none(), nb::sig("def allocate(self, size: int, stream: object = None) -> Buffer"),
          "Allocate `size` bytes from `memory_resource`, in the order of `stream`.")
      .def(
          "create_graph_builder", [](Device self)->Typed<"cupola.core.graph.GraphBuilder"> {
            return nb::cast(self.create_stream()).attr("create_graph_builder")();
          },
          "A builder that captures a stream of its own.");
  def_forwarded(type, "create_context", {"_options", "create_context"}, "(self, options: object = None) -> Context",
                "A green context over `options.resources`. It is not made current.");
  def_forwarded(type, "create_opaque_array", {"texture", "_create_opaque_array"},
                "(self, options: object) -> typing.Any",
                "An array in the hardware's own layout, for textures and surfaces.");
  def_forwarded(type, "create_mipmapped_array", {"texture", "_create_mipmapped_array"},
                "(self, options: object) -> typing.Any", "An opaque array with several levels of detail.");
  def_forwarded(type, "create_texture_object", {"texture", "_create_texture_object"},
                "(self, *, resource: object, options: object = None) -> typing.Any",
                "A texture that samples `resource`.");
  def_forwarded(type, "create_surface_object", {"texture", "_create_surface_object"},
                "(self, *, resource: object) -> typing.Any", "A surface that loads from and stores to `resource`.");
}

}  // namespace

void bind_device(nb::module_& m) {
  nb::class_<Device> type(
      m, "Device",
      "A GPU, or the CPU device. There is one object for each, and getting it creates no context.\n\n"
      "Without `device_id` it is the device of the current context, or else device 0.",
      nb::is_weak_referenceable(), nb::is_final());
  type.def(nb::new_([](nb::handle id)->Typed<"Device"> { return singleton(to_device(id)); }),
           "device_id"_a = nb::none())
      .def_static(
          "get_all_devices",
          [] {
            nb::list devices;
            for (const Device device : Device::all()) devices.append(singleton(device));
            return nb::tuple(devices);
          },
          "Every device that this process can see.")
      .def("set_current", set_current, "ctx"_a = nb::none(),
           "Make the primary context current on this thread, or make `ctx` current and return the previous context.")
      .def_prop_ro("context", &Device::context, "The current context if it is on this device, else the primary one.")
      .def("sync", &Device::sync, "Block until all the work of `context` has finished.")
      .def_prop_ro(
          "default_stream",
          [module = nb::handle(m)](Device) {
            const bool legacy = Stream::default_stream() == Stream::legacy_default();
            return nb::object(module.attr(legacy ? "LEGACY_DEFAULT_STREAM" : "PER_THREAD_DEFAULT_STREAM"));
          },
          nb::sig("def default_stream(self) -> Stream"),
          "The legacy default stream, or the per-thread one if CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM is set.")
      .def_prop_rw(
          "memory_resource",
          [](Device self)->Typed<"MemoryResource"> { return resource_object(self.memory_resource()); },
          [](Device self, nb::handle resource) { self.set_memory_resource(to_resource(resource)); },
          "Where `allocate` takes memory from: at first the device's current pool.")
      .def("__int__", &Device::id)
      .def("__hash__", &Device::id)
      .def(
          "__eq__", [](Device a, Device b) { return a == b; }, nb::is_operator())
      .def("__repr__", [](Device self) { return concat("<Device ", self.id(), " (", self.name(), ")>"); });
  def_forwarded(type, "__reduce__", {"_ipc", "reduce_device"}, "(self) -> tuple",
                "A device is pickled as its ordinal.");
  bind_facts(type);
  bind_factories(type);
}

}  // namespace cupola::python
