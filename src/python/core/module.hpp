// What the files of cupola._core offer each other.
#pragma once

#include <dlpack/dlpack.h>

#include "cupola/location.hpp"
#include "python/support/binding.hpp"

namespace cupola::python {

/// As `to_stream`. In a program that has imported `experimental`, None is the default stream, as it was in that API.
Stream allocation_stream(nb::handle stream);

template <std::size_t size>
struct TypeName {
  constexpr TypeName(const char (&name)[size]) {
    for (std::size_t i = 0; i < size; ++i) text[i] = name[i];
  }
  char text[size]{};
};

/// A result that the stubs show as having the Python type `name`.
template <TypeName name>
struct Typed : nb::object {
  static constexpr auto Name = nb::detail::const_name(name.text);
  using nb::object::object;
  Typed(nb::object object) : nb::object(std::move(object)) {}
};
using Anything = Typed<"typing.Any">;

void bind_streams(nb::module_& m);
void bind_device(nb::module_& m);
void bind_buffer(nb::module_& m);
void bind_memory_resources(nb::module_& m);
void bind_virtual_memory(nb::module_& m);
void bind_green_contexts(nb::module_& m);
void bind_toolchain(nb::module_& m);
void bind_launch(nb::module_& m);
void bind_views(nb::module_& m);
void bind_tensor_map(nb::module_& m);
void bind_profile(nb::module_& m);
void bind_testing(nb::module_& m);

EventOptions to_event_options(nb::handle options);
StreamOptions to_stream_options(nb::handle options);
/// The library's own part of a resource, without what a subclass in Python overrides.
std::shared_ptr<MemoryResource> native_resource(nb::handle resource);
std::shared_ptr<MemoryResource> to_resource(nb::handle resource);
nb::object resource_object(const std::shared_ptr<MemoryResource>& resource);
/// A Buffer, or the subclass that goes with its resource.
nb::object buffer_object(Buffer buffer);

DLDevice dlpack_device(const Buffer& buffer);
/// Makes `stream`, the argument of `__dlpack__`, follow the work on the buffer.
void order_consumer(const Buffer& buffer, nb::handle stream);

}  // namespace cupola::python
