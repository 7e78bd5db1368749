// VirtualMemoryResource.
#include "cupola/virtual_memory.hpp"

#include <cstring>

#include "python/core/module.hpp"

namespace cupola::python {
namespace {

const Lazy virtual_options("_options", "VirtualMemoryResourceOptions");

VirtualMemoryResourceOptions to_virtual_options(nb::handle given) {
  VirtualMemoryResourceOptions native;
  const nb::object options = as_options(given, virtual_options);
  if (options.is_none()) return native;
  // Each list of choices is in the order of the driver's values.
  const auto pick = [&](const char* name, std::initializer_list<std::string_view> choices) {
    return choose(options.attr(name), name, choices);
  };
  const auto access = [&](const char* name) {
    if (options.attr(name).is_none()) return CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return pick(name, {"r", "rw"}) ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
  };
  const auto number = [&](const char* name) {
    return options.attr(name).is_none() ? 0 : to_unsigned(options.attr(name), name);
  };
  native.allocation_type = static_cast<CUmemAllocationType>(1 + pick("allocation_type", {"pinned", "managed"}));
  native.location_type =
      static_cast<CUmemLocationType>(1 + pick("location_type", {"device", "host", "host_numa", "host_numa_current"}));
  native.granularity = static_cast<CUmemAllocationGranularity_flags>(pick("granularity", {"minimum", "recommended"}));
  if (options.attr("handle_type").is_none()) {
    native.handle_type = CU_MEM_HANDLE_TYPE_NONE;
  } else if (pick("handle_type", {"posix_fd", "fabric"})) {
    native.handle_type = CU_MEM_HANDLE_TYPE_FABRIC;
  }
  native.gpu_direct_rdma = truth(options.attr("gpu_direct_rdma"));
  native.addr_hint = number("addr_hint");
  native.addr_align = number("addr_align");
  for (const nb::handle peer : options.attr("peers")) native.peers.push_back(to_device(peer));
  native.self_access = access("self_access");
  native.peer_access = access("peer_access");
  if (!options.attr("numa_id").is_none() && native.location_type != CU_MEM_LOCATION_TYPE_HOST_NUMA) {
    throw nb::value_error("numa_id is only for the location_type 'host_numa'");
  }
  if (!options.attr("numa_id").is_none())
    native.numa_id = static_cast<int>(to_unsigned(options.attr("numa_id"), "numa_id", INT32_MAX));
  return native;
}

std::shared_ptr<VirtualMemoryResource> native(nb::handle self) {
  auto resource = std::dynamic_pointer_cast<VirtualMemoryResource>(native_resource(self));
  if (!resource) nb::raise_type_error("expected a VirtualMemoryResource, got %s", Py_TYPE(self.ptr())->tp_name);
  return resource;
}

Typed<"VirtualMemoryBuffer"> modify_allocation(nb::handle self, Buffer& buffer, nb::handle size, nb::handle config) {
  std::optional<VirtualMemoryResourceOptions> options;
  if (!config.is_none()) {
    options = to_virtual_options(config);
    const VirtualMemoryResourceOptions own = to_virtual_options(self.attr("config"));
    if (options->location_type != own.location_type || options->numa_id != own.numa_id ||
        options->handle_type != own.handle_type) {
      throw nb::value_error("config must have the resource's location_type, numa_id and handle_type");
    }
  }
  Buffer grown = buffer;
  native(self)->grow(grown, to_unsigned(size, "new_size"), options);
  if (buffer) buffer = grown;
  return buffer_object(std::move(grown));
}

/// A pair for each allocation: a file descriptor or the bytes of a fabric handle, and the size.
nb::list export_buffer(nb::handle self, const Buffer& buffer) {
  nb::list parts;
  for (const auto& [handle, size] : native(self)->export_buffer(buffer)) {
    const auto* fabric = std::get_if<CUmemFabricHandle>(&handle);
    const nb::object held = fabric ? nb::object(bytes_object(fabric, sizeof *fabric)) : nb::int_(std::get<int>(handle));
    parts.append(nb::make_tuple(held, size));
  }
  return parts;
}

Typed<"VirtualMemoryBuffer"> import_buffer(nb::handle self, nb::handle given, nb::handle size, nb::handle stream) {
  std::vector<SharedPages> parts;
  for (const nb::handle pair : given) {
    const nb::object handle = pair[0];
    SharedPages& part = parts.emplace_back(SharedPages{.size = to_unsigned(nb::object(pair[1]), "a size")});
    if (!nb::isinstance<nb::bytes>(handle)) {
      part.handle = to_int(handle, "a file descriptor");
      continue;
    }
    CUmemFabricHandle& fabric = part.handle.emplace<CUmemFabricHandle>();
    if (nb::len(handle) != sizeof fabric) throw nb::value_error("the IPC descriptor is damaged");
    std::memcpy(&fabric, PyBytes_AS_STRING(handle.ptr()), sizeof fabric);
  }
  const ContextScope scope(Device().context());
  return buffer_object(
      native(self)->import_buffer(parts, to_unsigned(size, "size"), stream.is_none() ? Stream() : to_stream(stream)));
}

}  // namespace

void bind_virtual_memory(nb::module_& m) {
  nb::class_<VirtualMemoryResource, MemoryResource> type(m, "VirtualMemoryResource",
                                                         "Mapped pages, whose allocations can grow without a copy.");
  type.def(
          "__init__",
          [](nb::pointer_and_handle<VirtualMemoryResource> self, nb::handle device, nb::handle config) {
            const nb::object options = config.is_none() ? virtual_options() : as_options(config, virtual_options);
            self.h.attr("config") = options;
            self.h.attr("device") = device_object(to_device(device));
            new (self.p) VirtualMemoryResource(to_device(device), to_virtual_options(options));
            // It teaches multiprocessing to send file descriptors, which is too late once pickling has begun.
            if (self.p->is_ipc_enabled()) nb::module_::import_("cupola.core._ipc");
          },
          "device_id"_a, "config"_a = nb::none())
      .def("modify_allocation", modify_allocation, "buf"_a, "new_size"_a, "config"_a = nb::none(),
           "Grow `buf` to at least `new_size` bytes, and return a second buffer of the same memory. Either can be "
           "closed "
           "without the other. The contents stay, and so does the address if the range behind it is free. `config` is "
           "for the new pages.")
      .def_prop_ro("is_ipc_enabled", &VirtualMemoryResource::is_ipc_enabled,
                   "Whether processes can share the buffers: they are device memory, and have a `handle_type`.")
      .def("_export", export_buffer)
      .def("_import", import_buffer, "parts"_a, "size"_a, "stream"_a.none());
  def_forwarded(type, "__reduce__", {"_virtual_ipc", "reduce_resource"}, "(self) -> tuple",
                "A resource is pickled as its options, with the UUIDs of its devices.");
}

}  // namespace cupola::python
