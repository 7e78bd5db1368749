// The `void**` of a launch, from any of:
//   an address or a buffer     an array of pointers that the caller has built
//   (values, ctypes types)     as in cuda.bindings; the type None passes an object's own bytes
//   a list or tuple of values  each with bytes of its own: handles, structs, NumPy and ctypes scalars
#include <cstring>

#include "python/bindings/record.hpp"
#include "support/text.hpp"

namespace cupola::python::bindings {
namespace {

constexpr size_t slot_size = 16;

bool is_sequence(PyObject* value) { return PyTuple_Check(value) || PyList_Check(value); }

/// The codec for a type code of ctypes, or null.
const Codec* scalar_codec(char code) {
  static constexpr std::string_view codes = "bBhHiIlLqQfd?P";
  static const Codec* const codecs = new Codec[]{
      {Kind::integer, "int8", 1, true},  {Kind::integer, "uint8", 1},       {Kind::integer, "int16", 2, true},
      {Kind::integer, "uint16", 2},      {Kind::integer, "int32", 4, true}, {Kind::integer, "uint32", 4},
      {Kind::integer, "int64", 8, true}, {Kind::integer, "uint64", 8},      {Kind::integer, "int64", 8, true},
      {Kind::integer, "uint64", 8},      {Kind::real, "float", 4},          {Kind::real, "double", 8},
      {Kind::boolean, "bool", 1},        {Kind::pointer, "void*", 8}};
  const size_t index = codes.find(code);
  return index == std::string_view::npos ? nullptr : &codecs[index];
}

/// The codec of a ctypes scalar type, or null for any other.
const Codec* scalar_codec(PyObject* type) {
  static PyObject* attribute = nullptr;
  if (!attribute) attribute = PyUnicode_InternFromString("_type_");
  const nb::object code = nb::getattr(type, attribute, nb::none());
  if (!PyUnicode_Check(code.ptr()) || PyUnicode_GET_LENGTH(code.ptr()) != 1) return nullptr;
  return scalar_codec(static_cast<char>(PyUnicode_READ_CHAR(code.ptr(), 0)));
}

void* own_bytes(PyObject* value, char* slot, Keep& keep) {
  if (const HandleObject* handle = as_handle(value)) return handle->slot;
  if (PyLong_Check(value) && !PyLong_CheckExact(value) && !PyBool_Check(value)) {
    // The ints that have a width of their own: a buffer's handle, and the members of enums.
    scalar_codec(nb::hasattr(value, "getPtr") ? 'Q' : 'i')->store(slot, value, keep);
    return slot;
  }
  if (PyIndex_Check(value) && PyObject_CheckBuffer(value) && !PySequence_Check(value)) {
    const nb::object view = owned(PyMemoryView_FromObject(value));
    keep.add(view);
    return PyMemoryView_GET_BUFFER(view.ptr())->buf;
  }
  if (PyObject_CheckBuffer(value)) return memory_of(value, keep).address;
  if (nb::hasattr(value, "getPtr")) return memory_of(nb::handle(value).attr("getPtr")().ptr(), keep).address;
  reject("a handle, a struct, a NumPy or ctypes scalar, or a value with its ctypes type", value);
}

void* typed_bytes(PyObject* value, PyObject* type, char* slot, Keep& keep) {
  if (type == Py_None) return own_bytes(value, slot, keep);
  if (!PyType_Check(type)) reject("a ctypes type or None as the type", type);
  if (PyObject_TypeCheck(value, reinterpret_cast<PyTypeObject*>(type))) return own_bytes(value, slot, keep);
  if (const Codec* codec = scalar_codec(type)) {
    // A ctypes scalar of another type is converted as its number would be.
    const bool is_ctypes = !PyNumber_Check(value) && scalar_codec(reinterpret_cast<PyObject*>(Py_TYPE(value)));
    codec->store(slot, is_ctypes ? nb::getattr(value, "value").ptr() : value, keep);
    return slot;
  }
  const nb::object converted = nb::handle(type)(nb::handle(value));
  keep.add(converted);
  return own_bytes(converted.ptr(), slot, keep);
}

}  // namespace

void* kernel_params_of(PyObject* value, Keep& keep) {
  if (!is_sequence(value)) return memory_of(value, keep).address;
  nb::object values = owned(PySequence_Tuple(value)), types;
  if (nb::len(values) == 2 && is_sequence(PyTuple_GET_ITEM(values.ptr(), 0)) &&
      is_sequence(PyTuple_GET_ITEM(values.ptr(), 1))) {
    types = owned(PySequence_Tuple(PyTuple_GET_ITEM(values.ptr(), 1)));
    values = owned(PySequence_Tuple(PyTuple_GET_ITEM(values.ptr(), 0)));
    if (nb::len(types) != nb::len(values)) {
      throw BadValue{PyExc_ValueError, concat(nb::len(values), " values come with ", nb::len(types), " types")};
    }
  }
  const size_t count = nb::len(values);
  if (count == 0) return nullptr;
  const nb::object block = new_block(count, slot_size + sizeof(void*));
  keep.add(block);
  keep.add(values);
  void** pointers = reinterpret_cast<void**>(data_of(block) + count * slot_size);
  for (size_t i = 0; i < count; ++i) {
    try {
      PyObject* type = types.is_valid() ? PyTuple_GET_ITEM(types.ptr(), i) : Py_None;
      pointers[i] = typed_bytes(PyTuple_GET_ITEM(values.ptr(), i), type, data_of(block) + i * slot_size, keep);
    } catch (BadValue& error) {
      error.message = concat("kernel argument ", i, ": ", error.message);
      throw;
    }
  }
  return pointers;
}

}  // namespace cupola::python::bindings
