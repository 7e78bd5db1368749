// Conversion between Python objects and C values, driven by a description of the C type.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>
#include <vector>

#include "python/handles/handles.hpp"

namespace cupola::python::bindings {

namespace nb = nanobind;

/// A value that does not suit its C type. Whoever catches it adds where the value was meant to go.
struct BadValue {
  PyObject* exception;
  std::string message;
};

/// Sets the Python exception for the C++ exception in flight. `place` goes before the message of a BadValue.
void restore_exception(std::string_view place);

inline nb::object owned(PyObject* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(object);
}

/// The objects that stored pointers point into.
class Keep {
 public:
  void add(nb::handle object);
  const nb::object& objects() const { return list_; }  ///< A list, or null if nothing was added.

 private:
  nb::object list_;
};

enum class Kind : std::uint8_t {
  integer,
  boolean,
  real,
  enumeration,
  handle,
  pointer,        ///< void*: an address, a buffer or None.
  string,         ///< const char*, read as bytes.
  text,           ///< const char*, read as str.
  chars,          ///< char[N], read as all N bytes.
  inline_string,  ///< char[N], read as bytes up to the first NUL.
  inline_text,    ///< char[N], read as str up to the first NUL.
  record,         ///< A struct or a union.
  array,          ///< T[N]
  reference,      ///< T*, to one value.
  kernel_params,  ///< void**: the arguments of a launch.
};

/// One C type. Codecs are made once for each type, and are never freed.
struct Codec {
  Kind kind;
  std::string name;
  size_t size = 8;
  bool is_signed = false;
  PyTypeObject* type = nullptr;       ///< The class of an enumeration, a handle or a record.
  std::vector<std::string> accepted;  ///< The names of other classes that stand for this type, ours or the peer's.
  const Codec* element = nullptr;
  PyObject* members = nullptr;  ///< Of an enumeration: a dict from value to member.
  PyObject* adapt = nullptr;    ///< Of a handle: makes an int of an object that is no handle, or returns None.
  HandleLayout layout;
  std::uint32_t stamp = 0;  ///< Of an NVML record: the version that its first field must hold.

  void store(void* to, PyObject* value, Keep& keep) const;

  /// Records are views if `owner`, the record that holds `from`, is given; otherwise they are copies.
  nb::object load(const void* from, PyObject* owner = nullptr) const;

  /// Of an integer, an enumeration or a handle.
  std::int64_t load_integer(const void* from) const;

  /// `count` values in a row, as a list.
  nb::object load_list(const void* from, size_t count, PyObject* owner) const;

  /// Whether the class of `value`, or one of its bases, is among `accepted`.
  bool accepts(PyObject* value) const;
};

inline constexpr size_t unknown_size = SIZE_MAX;

struct Memory {
  void* address = nullptr;
  size_t size = unknown_size;  ///< Known for buffers.
  bool writable = true;
};

/// What a pointer argument points to: None, an address, a handle that is an address, or a contiguous buffer.
Memory memory_of(PyObject* value, Keep& keep);

/// Items in a row: a sequence, a single item, a buffer of items, an address or None. The size counts items.
Memory items_of(const Codec& item, PyObject* value, Keep& keep);

/// The address of one value of `item`'s type. For a record or a handle it is the object's own storage.
void* reference_to(const Codec& item, PyObject* value, Keep& keep);

/// The `void**` of a launch.
void* kernel_params_of(PyObject* value, Keep& keep);

[[noreturn]] void reject(std::string_view expected, PyObject* value);

const Codec& codec_of(nb::handle capsule);

}  // namespace cupola::python::bindings
