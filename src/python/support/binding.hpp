// What the bindings of cupola.core share: lazy Python names, and conversions whose errors name the parameter.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <bit>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "python/handles/handles.hpp"
#include "python/support/owner.hpp"
#include "python/support/streams.hpp"
#include "support/text.hpp"

namespace cupola::python {

using namespace nb::literals;

/// A name in a module below `cupola.core`, imported when first needed so that loading this extension stays quick.
class Lazy {
 public:
  constexpr Lazy(const char* module, const char* name) : module_(module), name_(name) {}
  nb::handle get() const;
  template <class... Args>
  nb::object operator()(Args&&... args) const {
    return get()(std::forward<Args>(args)...);
  }

 private:
  const char* module_;
  const char* name_;
  mutable PyObject* found_ = nullptr;
};

/// `options` as an instance of its dataclass, from that or from a dictionary. None stays None.
nb::object as_options(nb::handle options, const Lazy& dataclass);

/// Makes calling the class raise RuntimeError, with `advice` on how to get an instance.
void refuse_construction(nb::handle type, const char* advice);

/// Defines a method that forwards its arguments, `self` included, to `target`.
void def_forwarded(nb::handle type, const char* name, Lazy target, const char* signature, const char* doc);

/// The position of the string or string enum `value` among `choices`. Raises ValueError, which names `what`.
std::size_t choose(nb::handle value, const char* what, std::initializer_list<std::string_view> choices);

bool truth(nb::handle value);
/// From whatever has `__index__`, and from handles. Raises TypeError or ValueError, which name `what`.
std::int64_t to_integer(nb::handle value, const char* what);
std::uint64_t to_unsigned(nb::handle value, const char* what, std::uint64_t most = INT64_MAX);
int to_int(nb::handle value, const char* what);
std::vector<std::int64_t> to_integers(nb::handle values, const char* what);
/// From text (as UTF-8), a path, or anything with the buffer protocol.
std::string to_bytes(nb::handle value, const char* what);
nb::bytes bytes_object(const void* data, std::size_t size);
/// Bytes that are not UTF-8, as a compiler's log may quote, are replaced.
nb::str text_object(std::string_view text);
nb::object handle_object(HandleKind kind, const void* raw);

struct FillValue {
  std::uint32_t pattern = 0;
  std::size_t width = 1;
};
/// From an int, which is one byte, or from the bytes of an object. The width is not checked.
FillValue to_fill_value(nb::handle value);

/// Equality and hashing by handle, for a class derived from `detail::Handle`.
template <class T, class... Bases>
void def_identity(nb::class_<T, Bases...>& type) {
  type.def("__eq__", [](const T& a, const T& b) { return a == b; }, nb::is_operator());
  type.def("__hash__",
           [](const T& self) { return static_cast<Py_hash_t>(std::rotr((std::uintptr_t)self.identity(), 3)); });
}

}  // namespace cupola::python
