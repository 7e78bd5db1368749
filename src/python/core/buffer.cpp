// Buffer, ManagedBuffer and the batched operations on them.
#include <cstring>

#include "cupola/memory_pool.hpp"
#include "cupola/transfer.hpp"
#include "cupola/virtual_memory.hpp"
#include "python/core/module.hpp"
#include "python/support/array_export.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

struct ManagedBuffer : Buffer {};
struct VirtualMemoryBuffer : Buffer {};

const Lazy descriptor_class("_ipc", "IPCBufferDescriptor");

const Lazy host_class("_locations", "Host");

Location to_location(nb::handle place) {
  if (nb::isinstance<Device>(place)) return nb::cast<Device>(place);
  if (place.is_none()) raise_error("ArgumentError", "a location is required: a Device or a Host");
  if (!nb::isinstance(place, host_class.get())) {
    nb::raise_type_error("a location must be a Device or a Host, got %s", nb::repr(place).c_str());
  }
  if (truth(place.attr("is_numa_current"))) return Location::host_numa_current();
  const nb::object node = place.attr("numa_id");
  return node.is_none() ? Location::host() : Location::host_numa(to_int(node, "numa_id"));
}

nb::object location_object(Location location) {
  if (location.is_device()) return device_object(Device(location.id()));
  if (location.type() == CU_MEM_LOCATION_TYPE_HOST_NUMA) return host_class(location.id());
  return host_class("is_numa_current"_a = location.type() == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
}

Buffer from_handle(nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner, nb::handle stream) {
  const CUdeviceptr address = pointer.is_none() ? 0 : to_unsigned(pointer, "ptr");
  const std::size_t bytes = to_unsigned(size, "size");
  if (resource.is_none()) {
    if (!stream.is_none()) throw nb::value_error("stream orders the free, so it needs a memory resource (mr)");
    return Buffer::borrow(address, bytes, keep(nb::borrow(owner)));
  }
  if (!owner.is_none()) throw nb::value_error("owner and memory resource cannot be both specified together");
  auto source = to_resource(resource);
  if (!stream.is_none()) return Buffer::adopt(address, bytes, std::move(source), to_stream(stream));
  // Memory that the device cannot reach needs neither a stream nor a driver.
  const bool on_device = !nb::hasattr(resource, "is_device_accessible") || source->is_device_accessible();
  const ContextScope scope(on_device ? Device().context() : Context());
  return Buffer::adopt(address, bytes, std::move(source), on_device ? Stream::default_stream() : Stream());
}

CopyOptions to_copy_options(nb::handle given) {
  static const Lazy dataclass("_options", "CopyOptions");
  const nb::object options = as_options(given, dataclass);
  const auto hint = [&](const char* name) {
    const nb::object place = options.attr(name);
    return place.is_none() ? std::nullopt : std::optional(to_location(place));
  };
  return {static_cast<SourceAccess>(
              choose(options.attr("src_access_order"), "src_access_order", {"stream", "during_api_call", "any"})),
          hint("src_location_hint"), hint("dst_location_hint"),
          choose(options.attr("overlap_mode"), "overlap_mode", {"default", "prefer_overlap_with_compute"}) == 1};
}

void copy(const Buffer& destination, const Buffer& source, const Stream& stream, nb::handle options) {
  if (options.is_none()) return destination.copy_from(source, stream);
  const CopyOptions native = to_copy_options(options);
  copy_batch(stream, {&source, 1}, {&destination, 1}, {&native, 1});
}

Typed<"Buffer"> copy_to(const Buffer& self, Buffer* destination, nb::handle stream, nb::handle options) {
  const Stream queue = to_stream(stream);
  if (!destination && (options.is_none() || !self.memory_resource())) return buffer_object(self.clone(queue));
  nb::object result =
      destination ? nb::find(destination) : buffer_object(self.memory_resource()->allocate(self.size(), queue));
  copy(nb::cast<const Buffer&>(result), self, queue, options);
  return result;
}

void fill(const Buffer& self, nb::handle value, nb::handle stream) {
  const auto [pattern, width] = to_fill_value(value);
  self.fill(pattern, width, to_stream(stream));
}

Anything to_dlpack(const Buffer& self, nb::handle stream, nb::handle max_version, nb::handle device, nb::handle copy) {
  ArrayLayout layout;
  layout.data = self.handle();
  layout.item = &item_type(DLDataType{kDLInt, 8, 1});
  layout.readonly = false;
  layout.rank = 1;
  layout.axis[0] = {static_cast<std::int64_t>(self.size()), 1};
  const DLDevice home = dlpack_device(self);
  order_consumer(self, stream);
  return export_dlpack(layout, home, nb::cast(Buffer(self)), max_version, device, copy);
}

Typed<"Buffer"> from_ipc_descriptor(nb::handle resource, nb::handle described, nb::handle stream) {
  if (!nb::isinstance(described, descriptor_class.get())) nb::raise_type_error("expected an IPCBufferDescriptor");
  if (nb::hasattr(described, "_import")) return described.attr("_import")(resource, stream);
  const auto pool = std::dynamic_pointer_cast<MemoryPool>(to_resource(resource));
  if (!pool) nb::raise_type_error("mr must be a DeviceMemoryResource or a PinnedMemoryResource");
  IpcBufferDescriptor descriptor{.size = to_unsigned(described.attr("size"), "size")};
  const std::string bytes = to_bytes(described.attr("_payload"), "the descriptor");
  if (bytes.size() != sizeof descriptor.data) throw nb::value_error("the IPC descriptor is damaged");
  std::memcpy(&descriptor.data, bytes.data(), bytes.size());
  const ContextScope scope(Device().context());
  return buffer_object(
      pool->import_buffer(descriptor, stream.is_none() ? Stream::default_stream() : to_stream(stream)));
}

Typed<"cupola.core.IPCBufferDescriptor"> ipc_descriptor(nb::pointer_and_handle<Buffer> self) {
  static const Lazy of_virtual_memory("_virtual_ipc", "describe");
  if (dynamic_cast<const VirtualMemoryResource*>(self.p->memory_resource().get())) return of_virtual_memory(self.h);
  const IpcBufferDescriptor descriptor = MemoryPool::export_buffer(*self.p);
  return descriptor_class.get().attr("_of")(bytes_object(&descriptor.data, sizeof descriptor.data), descriptor.size);
}

bool is_mapped(const Buffer& self) {
  const auto resource = self.memory_resource();
  if (const auto* pages = dynamic_cast<const VirtualMemoryResource*>(resource.get())) return pages->is_imported(self);
  const auto* pool = dynamic_cast<const MemoryPool*>(resource.get());
  return pool && pool->is_mapped();
}

void bind_plain(nb::class_<Buffer>& type) {
  refuse_construction(type, "use Device.allocate, a MemoryResource or Buffer.from_handle");
  def_identity(type);
  def_forwarded(type, "__reduce__", {"_ipc", "reduce_buffer"}, "(self) -> tuple", "Only an IPC buffer can be pickled.");
  type.def_static("from_handle", from_handle, "ptr"_a.none(), "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(),
                  nb::kw_only(), "stream"_a = nb::none(),
                  "Wrap an address. With `mr`, that resource frees it on `stream`; with `owner`, that is kept alive.")
      .def_static("from_ipc_descriptor", from_ipc_descriptor, "mr"_a, "ipc_descriptor"_a, "stream"_a = nb::none(),
                  "Map a buffer of another process through `mr`, the mapping of its pool or a VirtualMemoryResource.")
      .def_prop_ro(
          "handle", [](const Buffer& self)->Typed<"int"> {
            static nb::handle type;
            if (!type) type = nb::getattr(nb::module_::import_("cupola.bindings._address"), "DeviceAddress").release();
            return type(self.handle());
          },
          "The address: a CUdeviceptr that is also an int.")
      .def_prop_ro("size", &Buffer::size, "The size in bytes.")
      .def_prop_ro("device_id", &Buffer::device_id, "The device's ordinal, or -1 for memory of no one device.")
      .def_prop_ro("is_device_accessible", &Buffer::is_device_accessible, "Whether kernels can use the memory.")
      .def_prop_ro("is_host_accessible", &Buffer::is_host_accessible, "Whether the host can use the memory.")
      .def_prop_ro("is_managed", &Buffer::is_managed, "Whether the memory migrates between host and device.")
      .def_prop_ro("is_mapped", is_mapped, "Whether the memory belongs to another process.")
      .def_prop_ro("is_closed", &Buffer::is_closed, "Whether `close` has been called.")
      .def_prop_ro(
          "memory_resource",
          [](const Buffer& self)->Typed<"MemoryResource | None"> { return resource_object(self.memory_resource()); },
          "The resource that frees the memory, or None.")
      .def_prop_ro(
          "owner", [](const Buffer& self) -> Anything { return kept_object(self.owner()); },
          "What `from_handle` was to keep alive.")
      .def_prop_ro("ipc_descriptor", ipc_descriptor, "What another process maps this buffer from.")
      .def(
          "get_ipc_descriptor", [](nb::handle self)->Typed<"cupola.core.IPCBufferDescriptor"> {
            return nb::object(self.attr("ipc_descriptor"));
          })
      .def(
          "close",
          [](Buffer& self, nb::handle stream) { stream.is_none() ? self.close() : self.close(to_stream(stream)); },
          "stream"_a = nb::none(),
          "Drop this reference. With the last one the memory is freed, in the order of `stream` or else of the stream "
          "that it was allocated on, and after the launches and copies that use it.")
      .def(
          "set_deallocation_stream",
          [](const Buffer& self, nb::handle stream) { self.set_deallocation_stream(to_stream(stream)); },
          "stream"_a.none(), "Choose the stream that orders the free.")

      .def(
          "__enter__", [](nb::handle self)->Typed<"typing.Self"> { return nb::borrow(self); })
      .def("__exit__", [](Buffer& self, const nb::args&) { self.close(); })
      .def("copy_to", copy_to, "dst"_a = nb::none(), nb::kw_only(), "stream"_a.none(), "options"_a = nb::none(),
           "Queue a copy to `dst`, or to a new buffer of the same resource, and return the destination.")
      .def(
          "copy_from",
          [](const Buffer& self, const Buffer& source, nb::handle stream, nb::handle options) {
            copy(self, source, to_stream(stream), options);
          },
          "src"_a, nb::kw_only(), "stream"_a.none(), "options"_a = nb::none(),
          "Queue a copy from a buffer of this size.")
      .def("fill", fill, "value"_a.none(), nb::kw_only(), "stream"_a.none(),
           "Queue a fill with a byte given as an int, or with a pattern of 1, 2 or 4 bytes such as a NumPy scalar.")
      .def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(), "The memory as a vector of int8, which keeps it alive.")
      .def(
          "__dlpack_device__", [](const Buffer& self)->Typed<"tuple[int, int]"> {
            const DLDevice device = dlpack_device(self);
            return nb::make_tuple(static_cast<int>(device.device_type), device.device_id);
          })
      .def("__repr__", [](nb::pointer_and_handle<Buffer> object) {
        const Buffer& self = *object.p;
        const std::string name = concat('<', nb::str(object.h.type().attr("__name__")).c_str());
        if (!self) return concat(name, " closed>");
        return concat(name, " ptr=", hex(self.handle()), " size=", self.size(),
                      is_mapped(self) ? " is_mapped=True>" : ">");
      });
}

/// `values` converted one by one. If `may_be_single`, anything but a sequence stands for a list of itself.
template <class Convert>
auto each(nb::handle values, const char* what, bool may_be_single, Convert convert) {
  std::vector<decltype(convert(values))> converted;
  if (PySequence_Check(values.ptr())) {
    for (const nb::handle value : values) converted.push_back(convert(value));
  } else if (may_be_single) {
    converted.push_back(convert(values));
  } else {
    nb::raise_type_error("%s must be a sequence of buffers, got %s", what, Py_TYPE(values.ptr())->tp_name);
  }
  return converted;
}

std::vector<Buffer> to_buffers(nb::handle values, const char* what) {
  return each(values, what, false, [what](nb::handle value) {
    if (!nb::isinstance<Buffer>(value))
      nb::raise_type_error("%s must hold Buffers, got %s", what, nb::repr(value).c_str());
    return nb::cast<Buffer>(value);
  });
}

std::vector<Location> to_locations(nb::handle places) { return each(places, "locations", true, to_location); }

/// A list names a location for each buffer, even if it has only one.
std::vector<Location> locations_for(nb::handle buffers, nb::handle places) {
  if (PySequence_Check(places.ptr()) && PySequence_Check(buffers.ptr()) && nb::len(places) != nb::len(buffers)) {
    throw std::invalid_argument(
        concat("the lengths differ: ", nb::len(buffers), " buffers and ", nb::len(places), " locations"));
  }
  return to_locations(places);
}

void bind_managed(nb::module_& m) {
  static const Lazy accessed_by_set("_locations", "AccessedBy");
  nb::class_<ManagedBuffer, Buffer> type(m, "ManagedBuffer",
                                         "A buffer of managed memory, with advice and prefetching.");
  refuse_construction(type, "use ManagedMemoryResource.allocate or ManagedBuffer.from_handle");
  type.def_static(
          "from_handle",
          [](nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner, nb::handle stream) {
            return ManagedBuffer{from_handle(pointer, size, resource, owner, stream)};
          },
          "ptr"_a.none(), "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
          "As `Buffer.from_handle`, for the address of managed memory.")
      .def_prop_rw(
          "read_mostly", is_read_mostly,
          [](const Buffer& self, nb::handle value) { set_read_mostly(self, truth(value)); },
          "Whether each reader may keep a copy of the pages.")
      .def_prop_rw(
          "preferred_location", [](const Buffer& self)->Typed<"Device | cupola.core.Host | None"> {
            const auto location = preferred_location(self);
            return location ? location_object(*location) : nb::none();
          },
          [](const Buffer& self, nb::handle place) {
            set_preferred_location(self, place.is_none() ? std::nullopt : std::optional(to_location(place)));
          },
          nb::for_setter("value"_a.none()), "The Device or Host where the pages should stay, or None.")
      .def_prop_ro(
          "last_prefetch_location", [](const Buffer& self)->Typed<"Device | cupola.core.Host | None"> {
            const auto location = last_prefetch_location(self);
            return location ? location_object(*location) : nb::none();
          },
          "Where the last prefetch was to move the pages. None if there was none, or if they differ in that.")
      .def_prop_rw(
          "accessed_by", [](nb::handle self) -> Anything { return accessed_by_set(self); },
          [](nb::handle self, nb::handle places) { accessed_by_set(self).attr("_assign")(places); },
          "A live set of the places that keep the memory mapped.")
      .def("_accessed_by",
           [](const Buffer& self) {
             nb::list places;
             for (const Location location : accessed_by(self)) places.append(location_object(location));
             return places;
           })
      .def("_set_accessed_by",
           [](const Buffer& self, nb::handle place, bool value) { set_accessed_by(self, to_location(place), value); })
      .def(
          "prefetch",
          [](const Buffer& self, nb::handle place, nb::handle stream) {
            prefetch(to_stream(stream), {&self, 1}, to_locations(place));
          },
          "location"_a.none(), nb::kw_only(), "stream"_a.none(), "Queue moving the pages to a Device or Host.")
      .def(
          "discard", [](const Buffer& self, nb::handle stream) { discard(to_stream(stream), {&self, 1}); },
          nb::kw_only(), "stream"_a.none(), "Queue dropping the contents, so that they need not migrate.")
      .def(
          "discard_prefetch",
          [](const Buffer& self, nb::handle place, nb::handle stream) {
            discard_and_prefetch(to_stream(stream), {&self, 1}, to_locations(place));
          },
          "location"_a.none(), nb::kw_only(), "stream"_a.none(), "`discard`, then `prefetch`.");
}

void bind_batches(nb::module_& m) {
  m.def(
      "copy_batch",
      [](nb::handle stream, nb::handle sources, nb::handle destinations, nb::handle options) {
        copy_batch(to_stream(stream), to_buffers(sources, "srcs"), to_buffers(destinations, "dsts"),
                   options.is_none() ? std::vector<CopyOptions>() : each(options, "options", true, to_copy_options));
      },
      "stream"_a.none(), "srcs"_a, "dsts"_a, nb::kw_only(), "options"_a = nb::none(),
      "Queue a copy from each source to its destination, in any order. `options` is one CopyOptions, or one each.");
  m.def(
      "prefetch_batch",
      [](nb::handle stream, nb::handle buffers, nb::handle places) {
        prefetch(to_stream(stream), to_buffers(buffers, "buffers"), locations_for(buffers, places));
      },
      "stream"_a.none(), "buffers"_a, "locations"_a.none(),
      "Prefetch managed buffers to one location, or to one each.");
  m.def(
      "discard_batch",
      [](nb::handle stream, nb::handle buffers) { discard(to_stream(stream), to_buffers(buffers, "buffers")); },
      "stream"_a.none(), "buffers"_a, "Discard the contents of managed buffers.");
  m.def(
      "discard_prefetch_batch",
      [](nb::handle stream, nb::handle buffers, nb::handle places) {
        discard_and_prefetch(to_stream(stream), to_buffers(buffers, "buffers"), locations_for(buffers, places));
      },
      "stream"_a.none(), "buffers"_a, "locations"_a.none(), "`discard_batch`, then `prefetch_batch`.");
}

}  // namespace

DLDevice dlpack_device(const Buffer& buffer) {
  if (!buffer.is_host_accessible()) {
    if (!buffer.is_device_accessible()) throw nb::buffer_error("neither the host nor a device can reach the buffer");
    return {kDLCUDA, buffer.device_id()};
  }
  if (!buffer.is_device_accessible()) return {kDLCPU, 0};
  return {buffer.is_managed() ? kDLCUDAManaged : kDLCUDAHost, 0};
}

void order_consumer(const Buffer& buffer, nb::handle stream) {
  // None means the legacy stream, but is also all that a consumer on the host can say.
  if (stream.is_none() ? buffer.is_host_accessible() : to_integer(stream, "stream") == -1) return;
  const ContextScope scope(Device(std::max(buffer.device_id(), 0)).context());
  buffer.lead(stream.is_none() ? Stream::legacy_default() : to_stream(stream));
}

nb::object buffer_object(Buffer buffer) {
  const MemoryResource* resource = buffer.memory_resource().get();
  if (resource && typeid(*resource) == typeid(ManagedMemoryResource)) return nb::cast(ManagedBuffer{std::move(buffer)});
  if (resource && typeid(*resource) == typeid(VirtualMemoryResource))
    return nb::cast(VirtualMemoryBuffer{std::move(buffer)});
  return nb::cast(std::move(buffer));
}

void bind_buffer(nb::module_& m) {
  nb::class_<Buffer> type(m, "Buffer", "A range of memory, freed with its last reference.", nb::is_weak_referenceable(),
                          nb::pooled());
  bind_plain(type);
  bind_managed(m);
  refuse_construction(
      nb::class_<VirtualMemoryBuffer, Buffer>(m, "VirtualMemoryBuffer", "A buffer of mapped pages, which can grow."),
      "use VirtualMemoryResource.allocate");
  bind_batches(m);
}

}  // namespace cupola::python
