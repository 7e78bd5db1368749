// MemoryResource, which Python may subclass, and the resources that come with the library.
#include "cupola/memory_resources.hpp"

#include <nanobind/stl/shared_ptr.h>

#include "core/memory/buffer_state.hpp"
#include "cupola/memory_pool.hpp"
#include "python/common/interpreter_lock.hpp"
#include "python/common/lookup.hpp"
#include "python/common/state_lock.hpp"
#include "python/core/module.hpp"

namespace cupola::python {
namespace {

/// What a subclass inherits for the members that it does not define.
struct Unimplemented final : MemoryResource {
  [[noreturn]] static void refuse(const char* member) {
    static const Lazy error("_errors", "AbstractMemberError");
    PyErr_Format(error.get().ptr(), "a subclass of MemoryResource must implement %s", member);
    throw nb::python_error();
  }
  Buffer allocate(std::size_t, const Stream&) override { refuse("allocate"); }
  void deallocate(CUdeviceptr, std::size_t, const Stream&) override { refuse("deallocate"); }
  bool is_device_accessible() const override { refuse("is_device_accessible"); }
  bool is_host_accessible() const override { refuse("is_host_accessible"); }
  int device_id() const override { refuse("device_id"); }
};
static_assert(sizeof(Unimplemented) == sizeof(MemoryResource), "it is constructed in the base's storage");

/// A resource written in Python, as the library sees it.
class PythonResource final : public MemoryResource {
 public:
  explicit PythonResource(nb::handle object) : object(object), owner_(keep(nb::borrow(object))) {}

  Buffer allocate(std::size_t size, const Stream& stream) override {
    const nb::gil_scoped_acquire gil;
    const StateLock lock;
    const nb::object buffer = object.attr("allocate")(size, "stream"_a = stream_object(stream));
    if (!nb::isinstance<Buffer>(buffer))
      nb::raise_type_error("allocate must return a Buffer, got %s", nb::repr(buffer).c_str());
    return nb::cast<Buffer>(buffer);
  }

  /// Only destructors get here, so a failure is reported as Python reports that of `__del__`.
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override {
    if (!nb::is_alive()) return;
    with_interpreter_lock([&] {
      const StateLock lock;
      const nb::error_scope pending;
      try {
        object.attr("deallocate")(pointer, size, "stream"_a = stream_object(stream));
      } catch (nb::python_error& error) {
        error.discard_as_unraisable(object);
      }
    });
  }

  bool is_device_accessible() const override { return ask("is_device_accessible") != 0; }
  bool is_host_accessible() const override { return ask("is_host_accessible") != 0; }
  bool is_managed() const override { return ask("is_managed") != 0; }
  int device_id() const override { return ask("device_id"); }

  const nb::handle object;

 private:
  static nb::object stream_object(const Stream& stream) { return stream ? nb::cast(Stream(stream)) : nb::none(); }
  int ask(const char* property) const {
    const nb::gil_scoped_acquire gil;
    const StateLock lock;
    return to_int(object.attr(property), property);
  }
  Owner owner_;
};

/// The C++ side of any resource. A subclass need not have called the base's `__init__`.
std::shared_ptr<MemoryResource> native(nb::handle self) {
  if (!nb::isinstance<MemoryResource>(self))
    nb::raise_type_error("expected a MemoryResource, got %s", nb::repr(self).c_str());
  if (!nb::inst_ready(self)) return std::make_shared<Unimplemented>();
  auto* const resource = nb::inst_ptr<MemoryResource>(self);
  if (auto shared = resource->weak_from_this().lock()) return shared;
  return {resource, [owner = keep(nb::borrow(self))](MemoryResource*) mutable { owner.reset(); }};
}

/// A pool orders its memory by a stream; the other resources can do without.
Stream stream_for(const MemoryResource& resource, nb::handle stream) {
  const bool needed = dynamic_cast<const MemoryPool*>(&resource) || dynamic_cast<const GraphMemoryResource*>(&resource);
  return stream.is_none() && !needed ? Stream() : allocation_stream(stream);
}

void bind_base(nb::module_& m) {
  nb::class_<MemoryResource>(
      m, "MemoryResource",
      "Where buffers come from. A subclass defines `allocate`, `deallocate` and the properties, and makes its buffers "
      "with `Buffer.from_handle(ptr, size, mr=self, stream=stream)`.",
      nb::is_weak_referenceable(), nb::dynamic_attr())
      .def("__init__", [](MemoryResource* self) { new (self) Unimplemented; })
      .def(
          "allocate",
          [](nb::handle self, nb::handle size, nb::handle stream) {
            const auto resource = native(self);
            if (const auto* pool = dynamic_cast<MemoryPool*>(resource.get()); pool && pool->is_mapped()) {
              nb::raise_type_error("Cannot allocate from a mapped IPC-enabled memory resource");
            }
            Buffer buffer = resource->allocate(to_unsigned(size, "size"), stream_for(*resource, stream));
            if (nb::inst_python_derived(self) && nb::isinstance<LegacyPinnedMemoryResource>(self)) {
              detail::BufferState::of(buffer)->resource = to_resource(self);  // The subclass may have a `deallocate`.
            }
            return buffer_object(std::move(buffer));
          },
          "size"_a, "stream"_a = nb::none(), nb::sig("def allocate(self, size: int, stream: object = None) -> Buffer"),
          "Allocate `size` bytes. Pools and graph memory need the `stream` that orders the allocation and the free.")
      .def(
          "deallocate",
          [](nb::handle self, nb::handle pointer, nb::handle size, nb::handle stream) {
            const auto resource = native(self);
            resource->deallocate(to_unsigned(pointer, "ptr"), to_unsigned(size, "size"), stream_for(*resource, stream));
          },
          "ptr"_a, "size"_a, "stream"_a = nb::none(), "Free memory that no Buffer is going to free.")
      .def_prop_ro(
          "is_device_accessible", [](nb::handle self) { return native(self)->is_device_accessible(); },
          "Whether kernels can use the memory.")
      .def_prop_ro(
          "is_host_accessible", [](nb::handle self) { return native(self)->is_host_accessible(); },
          "Whether the host can use the memory.")
      .def_prop_ro(
          "is_managed", [](nb::handle self) { return native(self)->is_managed(); },
          "Whether the memory migrates between host and device.")
      .def_prop_ro(
          "device_id", [](nb::handle self) { return native(self)->device_id(); },
          "The device's ordinal, or -1 for memory of no one device.");
  def_forwarded(m.attr("MemoryResource"), "__repr__", {"_attributes", "describe_resource"}, "(self) -> str", "");
}

/// Another reference to a pool, for its attributes, which outlast `close` as its buffers do.
struct PoolReference final : MemoryPool {
  explicit PoolReference(const MemoryPool& pool)
      : MemoryPool(pool), on_host(pool.is_host_accessible()), device(pool.device_id()) {}
  bool is_host_accessible() const override { return on_host; }
  int device_id() const override { return device; }
  bool on_host;
  int device;
};

void bind_pool(nb::module_& m) {
  static const Lazy attributes("_attributes", "MemPoolAttributes");
  static const Lazy allocation_handle("_ipc", "allocation_handle");
  static const Lazy uuid("_ipc", "pool_uuid");
  nb::class_<MemoryPool, MemoryResource> type(m, "MemoryPool", "The base of the stream-ordered pools.");
  type.def_prop_ro(
          "handle",
          [](const MemoryPool& self) -> Anything { return handle_object(HandleKind::memory_pool, self.handle()); },
          "The CUmemoryPool.")
      .def("close", &MemoryPool::close, "Stop allocating. An owned pool is destroyed with its last buffer.")
      .def(
          "trim",
          [](const MemoryPool& self, nb::handle kept) {
            self.trim(to_unsigned(kept, "min_bytes_to_keep", UINT64_MAX));
          },
          "min_bytes_to_keep"_a = 0, "Return unused memory to the system. A free counts once a wait has covered it.")
      .def_prop_ro("is_closed", &MemoryPool::is_closed, "Whether an owned pool has been closed.")
      .def_prop_ro("is_handle_owned", &MemoryPool::is_handle_owned, "False for the driver's pool, which stays open.")
      .def_prop_ro("is_ipc_enabled", &MemoryPool::is_ipc_enabled, "Whether processes can share the pool.")
      .def_prop_ro("is_mapped", &MemoryPool::is_mapped, "Whether the pool is another process's, and cannot allocate.")
      .def_prop_ro(
          "attributes", [](const MemoryPool& self)->Typed<"cupola.core.MemPoolAttributes"> {
            return attributes(std::shared_ptr<MemoryPool>(std::make_shared<PoolReference>(self)));
          },
          "The pool's policy and usage.")
      .def_prop_ro(
          "uuid", [](nb::handle self) -> Anything { return uuid(self); },
          "What names an IPC pool in every process, else None.")
      .def_prop_ro(
          "allocation_handle",
          [](nb::handle self)->Typed<"cupola.core.IPCAllocationHandle"> { return allocation_handle(self); },
          "The file descriptor from which another process maps the pool.")
      .def(
          "get_allocation_handle",
          [](nb::handle self)->Typed<"cupola.core.IPCAllocationHandle"> { return allocation_handle(self); })
      .def("_attribute",
           [](const MemoryPool& self, int which) { return self.attribute(static_cast<CUmemPool_attribute>(which)); })
      .def("_set_attribute",
           [](const MemoryPool& self, int which, std::uint64_t value) {
             self.set_attribute(static_cast<CUmemPool_attribute>(which), value);
           })
      .def("_export", [](const MemoryPool& self) { return self.export_pool().descriptor; });
  def_forwarded(
      type, "register", {"_ipc", "register"}, "(self, uuid: object) -> typing.Self",
      "Make this mapped pool the one that unpickled buffers of `uuid` use, unless there is one. Returns that.");
  def_forwarded(type, "__reduce__", {"_ipc", "reduce_pool"}, "(self) -> tuple", "A pool is pickled as its UUID.");
}

bool wants_ipc(nb::handle options) {
  const bool wanted = truth(options.attr("ipc_enabled"));
  if (wanted) nb::module_::import_("cupola.core._ipc");  // It teaches multiprocessing to send pools.
  return wanted;
}

template <class Pool, class... Args>
nb::object import_pool(nb::handle allocation_handle, Args... args) {
  static const Lazy adopt("_ipc", "adopt_mapping");
  static const Lazy check_kind("_ipc", "check_kind");
  check_kind(nb::type<Pool>(), allocation_handle);
  const ContextScope scope(Device().context());
  const PoolShare share{to_int(nb::int_(allocation_handle), "alloc_handle")};
  // It lives in its Python object, so that its buffers keep that, and the UUID in it, alive.
  const nb::object pool = nb::inst_alloc(nb::type<Pool>());
  new (nb::inst_ptr<Pool>(pool)) Pool(args..., share);
  nb::inst_mark_ready(pool);
  return adopt(pool, allocation_handle);
}

template <class Pool>
Anything registered_pool(nb::handle uuid) {
  static const Lazy registered("_ipc", "from_registry");
  return registered(uuid, nb::type<Pool>());
}

constexpr char registered_pool_doc[] = "The mapped pool that was registered under `uuid`.";

void bind_device_pool(nb::module_& m) {
  static const Lazy dataclass("_options", "DeviceMemoryResourceOptions");
  static const Lazy peers("_locations", "PeerAccess");
  nb::class_<DeviceMemoryResource, MemoryPool>(
      m, "DeviceMemoryResource", "Device memory from the device's current pool or, with `options`, from a new pool.")
      .def(
          "__init__",
          [](DeviceMemoryResource* self, nb::handle device, nb::handle given) {
            std::optional<DeviceMemoryResourceOptions> native;
            if (const nb::object options = as_options(given, dataclass); !options.is_none()) {
              native = {wants_ipc(options), to_unsigned(options.attr("max_size"), "max_size")};
            }
            new (self) DeviceMemoryResource(to_device(device), native);
          },
          "device_id"_a, "options"_a = nb::none())
      .def_static("from_registry", registered_pool<DeviceMemoryResource>, "uuid"_a, registered_pool_doc)
      .def_static(
          "from_allocation_handle",
          [](nb::handle device, nb::handle handle) -> Anything {
            return import_pool<DeviceMemoryResource>(handle, to_device(device));
          },
          "device_id"_a, "alloc_handle"_a, "Map the pool of another process.")
      .def_prop_rw(
          "peer_accessible_by", [](nb::handle self) -> Anything { return peers(self); },
          [](const DeviceMemoryResource& self, nb::handle given) {
            std::vector<Device> devices;
            for (const nb::handle device : given) devices.push_back(to_device(device));
            self.set_peer_accessible_by(devices);
          },
          "A live set of the other devices that can use the pool's buffers.")
      .def("_peers", [](const DeviceMemoryResource& self) {
        nb::list devices;
        for (const Device device : self.peer_accessible_by()) devices.append(device_object(device));
        return devices;
      });
}

std::optional<Location> preferred_by(nb::handle options) {
  const nb::object kind = options.attr("preferred_location_type");
  const nb::object id = options.attr("preferred_location");
  if (kind.is_none()) {
    if (id.is_none()) return {};
    return id.equal(nb::int_(-1)) ? Location::host() : Location(to_device(id));
  }
  switch (choose(kind, "preferred_location_type", {"device", "host", "host_numa"})) {
    case 0:
      if (id.is_none()) throw nb::value_error("preferred_location must be a device ordinal for the type 'device'");
      return to_device(id);
    case 1:
      if (!id.is_none()) throw nb::value_error("preferred_location must be None for the type 'host'");
      return Location::host();
    default:
      if (id.is_none()) return Location::host_numa_current();
      return Location::host_numa(static_cast<int>(to_unsigned(id, "preferred_location", INT32_MAX)));
  }
}

void bind_host_pools(nb::module_& m) {
  static const Lazy pinned_options("_options", "PinnedMemoryResourceOptions");
  static const Lazy managed_options("_options", "ManagedMemoryResourceOptions");
  static const Lazy location_type("typing", "ManagedMemoryLocationType");
  nb::class_<PinnedMemoryResource, MemoryPool>(
      m, "PinnedMemoryResource", "Page-locked host memory from the driver's pool or, with `options`, from a new pool.")
      .def(
          "__init__",
          [](PinnedMemoryResource* self, nb::handle given) {
            std::optional<PinnedMemoryResourceOptions> native;
            if (const nb::object options = as_options(given, pinned_options); !options.is_none()) {
              native = {wants_ipc(options), to_unsigned(options.attr("max_size"), "max_size")};
              if (const nb::object node = options.attr("numa_id"); !node.is_none())
                native->numa_id = to_int(node, "numa_id");
            }
            new (self) PinnedMemoryResource(native);
          },
          "options"_a = nb::none())
      .def_static("from_registry", registered_pool<PinnedMemoryResource>, "uuid"_a, registered_pool_doc)
      .def_static(
          "from_allocation_handle",
          [](nb::handle handle) -> Anything { return import_pool<PinnedMemoryResource>(handle); }, "alloc_handle"_a,
          "Map the pool of another process.")
      .def_prop_ro("numa_id", &PinnedMemoryResource::numa_id,
                   "The NUMA node, or -1 when the system places the memory.");

  nb::class_<ManagedMemoryResource, MemoryPool>(m, "ManagedMemoryResource",
                                                "Memory that migrates between host and devices. It needs CUDA 13.")
      .def(
          "__init__",
          [](ManagedMemoryResource* self, nb::handle given) {
            const nb::object options = as_options(given, managed_options);
            new (self) ManagedMemoryResource(options.is_none() ? std::nullopt : preferred_by(options));
          },
          "options"_a = nb::none())
      .def_prop_ro(
          "preferred_location", [](const ManagedMemoryResource& self)->Typed<"tuple[str, int | None] | None"> {
            const auto place = self.preferred_location();
            if (!place) return nb::none();
            if (*place == Location::host()) return nb::make_tuple(location_type("host"), nb::none());
            return nb::make_tuple(location_type(place->is_device() ? "device" : "host_numa"), place->id());
          },
          "None, or the kind of place and its device ordinal or NUMA node.");
}

void bind_others(nb::module_& m) {
  static const Lazy graph_attributes("_attributes", "GraphMemoryResourceAttributes");
  refuse_construction(nb::class_<SynchronousMemoryResource, MemoryResource>(
                          m, "SynchronousMemoryResource", "Device memory from cuMemAlloc, for devices without pools."),
                      "it is the `memory_resource` of such a device");
  nb::class_<LegacyPinnedMemoryResource, MemoryResource>(m, "LegacyPinnedMemoryResource",
                                                         "Page-locked host memory from cuMemAllocHost.")
      .def(nb::init<>())
      .def("__reduce__",
           [](nb::handle self) -> Anything { return nb::make_tuple(self.type(), nb::tuple(), self.attr("__dict__")); });

  nb::class_<GraphMemoryResource, MemoryResource>(
      m, "GraphMemoryResource", "Memory of the graph being captured: allocating and freeing become its nodes.")
      .def(
          "__init__",
          [](GraphMemoryResource* self, nb::handle device) { new (self) GraphMemoryResource(to_device(device)); },
          "device_id"_a)
      .def(
          "close", [](nb::handle) {}, "There is nothing to release.")
      .def("trim", &GraphMemoryResource::trim, "Return the memory that no running graph needs to the system.")
      .def_prop_ro(
          "attributes",
          [](nb::handle self)->Typed<"cupola.core.GraphMemoryResourceAttributes"> { return graph_attributes(self); },
          "The memory that graphs use and reserve.")
      .def("_attribute", [](const GraphMemoryResource& self,
                            int which) { return self.attribute(static_cast<CUgraphMem_attribute>(which)); })
      .def("_set_attribute", [](const GraphMemoryResource& self, int which, std::int64_t value) {
        if (value != 0) throw nb::attribute_error("a high-water mark may only be set to zero");
        self.reset_attribute(static_cast<CUgraphMem_attribute>(which));
      });
}

}  // namespace

Stream allocation_stream(nb::handle stream) {
  const bool old_api = stream.is_none() && imported("cupola.core.experimental").is_valid();
  return old_api ? Stream::default_stream() : to_stream(stream);
}

std::shared_ptr<MemoryResource> native_resource(nb::handle resource) { return native(resource); }

std::shared_ptr<MemoryResource> to_resource(nb::handle resource) {
  auto inner = native(resource);
  if (nb::inst_python_derived(resource)) return std::make_shared<PythonResource>(resource);
  return inner;
}

nb::object resource_object(const std::shared_ptr<MemoryResource>& resource) {
  if (const auto* written_in_python = dynamic_cast<const PythonResource*>(resource.get())) {
    return nb::borrow(written_in_python->object);
  }
  return nb::cast(resource);
}

void bind_memory_resources(nb::module_& m) {
  bind_base(m);
  bind_pool(m);
  bind_device_pool(m);
  bind_host_pools(m);
  bind_others(m);
}

}  // namespace cupola::python
