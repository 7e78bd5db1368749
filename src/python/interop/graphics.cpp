// GraphicsResource.
#include "cupola/graphics.hpp"

#include "python/interop/binding.hpp"

namespace cupola::python {
namespace {

/// Closing one ends its mapping at once, even though views of it may remain.
struct MappedBuffer : Buffer {
  GraphicsResource resource;
};

struct MappedArray : OpaqueArray {
  GraphicsResource resource;
};

struct Resource {
  GraphicsResource native;
  Stream entry_stream;  ///< If set, a `with` block maps it.
  nb::object mapped = nb::none();
};

template <class Mapped>
void close_mapped(Mapped& self, nb::handle stream) {
  if (self.is_closed()) return;
  self.resource.unmap(stream.is_none() ? Stream() : to_stream(stream));
  self.resource.close();
  self.close();
}

unsigned to_flags(nb::handle given) {
  if (given.is_none()) return 0;
  unsigned flags = 0;
  for (const nb::handle name : PyUnicode_Check(given.ptr()) ? nb::make_tuple(given) : nb::tuple(given)) {
    const auto position =
        choose(name, "register flag", {"none", "read_only", "write_discard", "surface_load_store", "texture_gather"});
    flags |= (1U << position) >> 1;
  }
  return flags;
}

unsigned to_name(nb::handle number, const char* what) { return to_unsigned(number, what, UINT32_MAX); }

bool is_mapped(const Resource& self) { return self.native && self.native.is_mapped(); }

void unmap(Resource& self, nb::handle stream) {
  if (!self.native.is_mapped()) throw std::runtime_error("GraphicsResource is not mapped");
  self.mapped.attr("close")(stream);
  self.mapped = nb::none();
}

nb::object map(Resource& self, const Stream& stream) {
  return self.mapped = nb::cast(MappedBuffer{self.native.map(stream), self.native});
}

void close(Resource& self, nb::handle stream) {
  if (is_mapped(self)) unmap(self, stream);
  self = {};
}

}  // namespace

void bind_graphics(nb::module_& m) {
  const auto none = nb::none();
  def_context_manager(nb::class_<MappedBuffer, Buffer>(m, "_MappedBuffer", "A mapped OpenGL buffer.")
                          .def("close", close_mapped<MappedBuffer>, "stream"_a = none, "Unmap it."));
  nb::class_<MappedArray, OpaqueArray>(m, "_MappedArray", "A mapped OpenGL image.")
      .def("close", close_mapped<MappedArray>, "stream"_a = none, "Unmap it.");

  nb::class_<Resource> type(m, "GraphicsResource",
                            "An OpenGL buffer or image that kernels can use while it is mapped. Its OpenGL context "
                            "must be current.",
                            nb::is_weak_referenceable());
  refuse_construction(type, "use from_gl_buffer() or from_gl_image()");
  const auto handle = [](const Resource& self) {
    return handle_object(HandleKind::graphics_resource, self.native ? self.native.handle() : nullptr);
  };
  type.def_static(
          "from_gl_buffer",
          [](nb::handle buffer, nb::handle flags, nb::handle stream) {
            const Stream entry_stream = stream.is_none() ? Stream() : to_stream(stream);
            return Resource{GraphicsResource::from_gl_buffer(to_name(buffer, "gl_buffer"), to_flags(flags)),
                            entry_stream};
          },
          "gl_buffer"_a, nb::kw_only(), "flags"_a = none, "stream"_a = none,
          "Register a buffer. `flags` is one or several of 'none', 'read_only', 'write_discard', 'surface_load_store' "
          "and 'texture_gather'.\n\nWith `stream`, a `with` block over the result maps it and gets the Buffer.")
      .def_static(
          "from_gl_image",
          [](nb::handle image, nb::handle target, nb::handle flags) {
            return Resource{
                GraphicsResource::from_gl_image(to_name(image, "image"), to_name(target, "target"), to_flags(flags))};
          },
          "image"_a, "target"_a, nb::kw_only(), "flags"_a = none,
          "Register a texture or a renderbuffer; `target` is GL_TEXTURE_2D, for one.")
      .def(
          "map", [](Resource& self, nb::handle stream) { return map(self, to_stream(stream)); }, nb::kw_only(),
          "stream"_a.none(), "Map a buffer for later work on `stream`. Closing the returned Buffer unmaps it.")
      .def(
          "map_array",
          [](Resource& self, nb::handle stream, unsigned level, unsigned layer) {
            return self.mapped =
                       nb::cast(MappedArray{self.native.map_array(to_stream(stream), level, layer), self.native});
          },
          nb::kw_only(), "stream"_a.none(), "level"_a = 0, "layer"_a = 0,
          "Map an image for later work on `stream`. Closing the returned OpaqueArray unmaps it.")
      .def("unmap", unmap, nb::kw_only(), "stream"_a = none,
           "Give it back to OpenGL after the work on `stream`, which by default is the one that mapped it.")
      .def("close", close, "stream"_a = none, "Unmap it if need be, and unregister it.")
      .def("__enter__",
           [](nb::pointer_and_handle<Resource> self) {
             return self.p->entry_stream ? map(*self.p, self.p->entry_stream) : nb::borrow(self.h);
           })
      .def("__exit__", [](Resource& self, const nb::args&) { close(self, nb::none()); })
      .def_prop_ro("is_mapped", is_mapped)
      .def_prop_ro("is_closed", [](const Resource& self) { return self.native.is_closed(); })
      .def_prop_ro("handle", handle)
      .def_prop_ro("resource_handle", handle)
      .def("__repr__", [](const Resource& self) {
        if (!self.native) return concat("<GraphicsResource closed>");
        return concat("<GraphicsResource handle=", hex(reinterpret_cast<std::uintptr_t>(self.native.handle())),
                      is_mapped(self) ? " mapped>" : ">");
      });
}

}  // namespace cupola::python
