// C structs and unions as Python objects.
#pragma once

#include "python/bindings/codec.hpp"

namespace cupola::python::bindings {

struct Record {
  PyObject ob_base;
  char* data;
  size_t size;
  void* allocation;  ///< Null in a view.
  Record* root;      ///< In a view of part of another record: the outermost one.
  PyObject* anchor;  ///< In a view of memory that is not part of `root`: what owns that memory.
  PyObject* kept;    ///< In the outermost record: null, or a dict from a field's address to what it points into.
};

/// The base of every struct class.
PyTypeObject* record_type();

inline Record* as_record(PyObject* object) {
  return PyObject_TypeCheck(object, record_type()) ? reinterpret_cast<Record*>(object) : nullptr;
}

inline char* data_of(nb::handle record) { return reinterpret_cast<Record*>(record.ptr())->data; }

/// Zeroed memory for `count` items, owned by the result.
nb::object new_block(size_t count, size_t item_size);

nb::object new_record(const Codec& codec);
nb::object view_record(const Codec& codec, const void* data, PyObject* owner);

/// The bytes of a struct of `codec`'s type, ours or the peer's, or null if `value` is not one. Throws BadValue if one
/// of its count fields exceeds the list that it counts.
char* record_data(const Codec& codec, PyObject* value);

/// Adds to `keep` what the pointers in a record point into, for when its bytes have been copied.
void keep_pointees(PyObject* record, Keep& keep);

struct Field {
  std::string name;
  const Codec* codec;
  size_t offset;
  const Codec* count = nullptr;  ///< If set, the field points to as many items as the field at `count_offset` says.
  size_t count_offset = 0;
  std::string count_name;
};

void add_field(nb::handle type, Field field);

}  // namespace cupola::python::bindings
