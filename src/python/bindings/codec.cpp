#include "python/bindings/codec.hpp"

#include <algorithm>
#include <cstring>
#include <cupola/error.hpp>

#include "python/bindings/record.hpp"
#include "python/common/floats.hpp"
#include "support/text.hpp"

namespace cupola::python::bindings {
namespace {

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

void write_integer(void* to, size_t size, std::uint64_t bits) {
  switch (size) {
    case 8:
      return write(to, bits);
    case 4:
      return write(to, static_cast<std::uint32_t>(bits));
    case 2:
      return write(to, static_cast<std::uint16_t>(bits));
    default:
      return write(to, static_cast<std::uint8_t>(bits));
  }
}

std::string_view short_name(const PyTypeObject* type) {
  const std::string_view name = type->tp_name;
  return name.substr(name.rfind('.') + 1);
}

/// The bits of a Python int, which must be in the range of the C type.
std::uint64_t checked_bits(PyObject* number, size_t size, bool is_signed, std::string_view type) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
  const int spare = 64 - static_cast<int>(size) * 8;
  const auto bits = static_cast<std::uint64_t>(value);
  if (overflow == 0) [[likely]] {
    if (is_signed ? static_cast<long long>(bits << spare) >> spare == value
                  : value >= 0 && bits << spare >> spare == bits) {
      return bits;
    }
  } else if (overflow > 0 && spare == 0 && !is_signed) {
    const std::uint64_t large = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
  }
  throw BadValue{PyExc_OverflowError,
                 concat(nb::str(nb::int_(nb::handle(number))).c_str(), " is out of range for ", type)};
}

/// An int for what is an integer in all but type: NumPy's integers, and handles that are numbers. Else null.
nb::object as_integer(PyObject* value) {
  if (PyLong_Check(value)) return nb::borrow(value);
  if (const HandleObject* handle = as_handle(value); handle != nullptr && handle->layout.form == HandleForm::pointer) {
    return {};
  }
  const bool from_peer = !peer_class_name(Py_TYPE(value)).empty();
  if (!from_peer && !PyIndex_Check(value)) return {};
  PyObject* number = from_peer ? PyNumber_Long(value) : PyNumber_Index(value);
  if (number == nullptr) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) nb::raise_python_error();
    PyErr_Clear();
  }
  return nb::steal(number);
}

/// An int for a float without a fraction, as `size / 2` gives. The extents of a launch lose theirs. Else null.
nb::object float_as_integer(const Codec& codec, PyObject* value) {
  if (codec.kind == Kind::enumeration || (codec.kind == Kind::handle && codec.layout.form == HandleForm::pointer)) {
    return {};
  }
  const bool truncates = codec.kind == Kind::integer && codec.adapt != nullptr;
  const auto number = truncates ? finite_float(value) : whole_float(value);
  if (!number) return {};
  return truncates ? nb::handle(codec.adapt)(*number) : owned(PyLong_FromDouble(*number));
}

std::uint64_t integer_bits(const Codec& codec, PyObject* value) {
  if (PyLong_Check(value)) [[likely]] {
    return checked_bits(value, codec.size, codec.is_signed, codec.name);
  }
  nb::object number = as_integer(value);
  if (!number.is_valid()) number = float_as_integer(codec, value);
  if (!number.is_valid()) reject(codec.kind == Kind::integer ? "an integer" : codec.name, value);
  return checked_bits(number.ptr(), codec.size, codec.is_signed, codec.name);
}

std::uint64_t enumeration_bits(const Codec& codec, PyObject* value) {
  // A member of another of these enums is nearly always a mix-up. Plain ints and other packages' enums pass.
  PyTypeObject* type = Py_TYPE(value);
  if (type != codec.type && type->tp_base == codec.type->tp_base && !codec.accepts(value)) reject(codec.name, value);
  return integer_bits(codec, value);
}

bool has_only_int(PyObject* value) {
  const PyNumberMethods* number = Py_TYPE(value)->tp_as_number;
  return number != nullptr && number->nb_int != nullptr && number->nb_float == nullptr;
}

std::uint64_t handle_bits(const Codec& codec, PyObject* value) {
  if (Py_TYPE(value) == codec.type) [[likely]] {
    return reinterpret_cast<HandleObject*>(value)->value();
  }
  if (value == Py_None) return 0;
  if (PyLong_Check(value)) return integer_bits(codec, value);
  if (handle_value(value)) {
    if (!codec.accepts(value)) reject(codec.name, value);
    return integer_bits(codec, owned(PyNumber_Long(value)).ptr());
  }
  if (codec.adapt != nullptr) {
    const nb::object number = nb::handle(codec.adapt)(nb::handle(value));
    if (!number.is_none()) return integer_bits(codec, number.ptr());
  }
  return integer_bits(codec, has_only_int(value) ? owned(PyNumber_Long(value)).ptr() : value);
}

/// The text as bytes, which end in a NUL that their length leaves out.
nb::object encoded(PyObject* value) {
  if (PyBytes_Check(value)) return nb::borrow(value);
  if (PyUnicode_Check(value)) return owned(PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape"));
  if (PyObject_CheckBuffer(value) && !PyNumber_Check(value)) return owned(PyBytes_FromObject(value));
  if (nb::hasattr(value, "__fspath__")) return encoded(owned(PyOS_FSPath(value)).ptr());
  if (nb::hasattr(value, "tobytes") && PySequence_Check(value)) return owned(PyBytes_FromObject(value));
  reject("bytes or str", value);
}

const char* string_of(PyObject* value, Keep& keep) {
  if (value == Py_None) return nullptr;
  const nb::object bytes = encoded(value);
  keep.add(bytes);
  return PyBytes_AS_STRING(bytes.ptr());
}

void store_chars(const Codec& codec, void* to, PyObject* value) {
  nb::object bytes;
  if (PyList_Check(value) || PyTuple_Check(value)) {
    nb::list unsigned_items;
    for (const nb::handle item : nb::handle(value))
      unsigned_items.append(item < nb::int_(0) ? item + nb::int_(256) : nb::borrow(item));
    bytes = owned(PyBytes_FromObject(unsigned_items.ptr()));
  } else {
    bytes = encoded(value);
  }
  const size_t length = nb::len(bytes), room = codec.size - (codec.kind == Kind::inline_text ? 1 : 0);
  if (length > room) throw BadValue{PyExc_ValueError, concat(length, " bytes do not fit in ", codec.name)};
  std::memset(to, 0, codec.size);
  std::memcpy(to, PyBytes_AS_STRING(bytes.ptr()), length);
}

nb::object sequence_of(PyObject* value) {
  if (!PySequence_Check(value) || PyUnicode_Check(value) || PyBytes_Check(value)) reject("a list or a tuple", value);
  return owned(PySequence_Tuple(value));
}

void store_items(const Codec& item, char* to, nb::handle items, Keep& keep) {
  size_t index = 0;
  try {
    for (; index < nb::len(items); ++index)
      item.store(to + index * item.size, PyTuple_GET_ITEM(items.ptr(), index), keep);
  } catch (BadValue& error) {
    error.message = concat("item ", index, ": ", error.message);
    throw;
  }
}

void store_array(const Codec& codec, void* to, PyObject* value, Keep& keep) {
  const nb::object items = sequence_of(value);
  if (nb::len(items) * codec.element->size > codec.size) {
    throw BadValue{PyExc_ValueError, concat(nb::len(items), " items do not fit in ", codec.name)};
  }
  // The items may be views of the very array that they are stored in.
  const nb::object staged = new_block(1, codec.size);
  store_items(*codec.element, data_of(staged), items, keep);
  std::memcpy(to, data_of(staged), codec.size);
}

double real_of(PyObject* value) {
  const double number = PyFloat_AsDouble(value);
  if (number == -1 && PyErr_Occurred() != nullptr) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) nb::raise_python_error();
    PyErr_Clear();
    reject("a number", value);
  }
  return number;
}

nb::object decoded(const char* text, size_t length) { return owned(PyUnicode_DecodeUTF8(text, length, "replace")); }

}  // namespace

void restore_exception(std::string_view place) {
  try {
    throw;
  } catch (const BadValue& error) {
    PyErr_SetString(error.exception, concat(place, ": ", error.message).c_str());
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, concat(place, ": ", error.what()).c_str());
  }
}

void reject(std::string_view expected, PyObject* value) {
  throw BadValue{PyExc_TypeError, concat("expected ", expected, ", not ", short_name(Py_TYPE(value)))};
}

void Keep::add(nb::handle object) {
  if (!list_.is_valid()) list_ = nb::list();
  if (PyList_Append(list_.ptr(), object.ptr()) != 0) nb::raise_python_error();
}

const Codec& codec_of(nb::handle capsule) {
  const void* codec = PyCapsule_GetPointer(capsule.ptr(), "codec");
  if (codec == nullptr) nb::raise_python_error();
  return *static_cast<const Codec*>(codec);
}

bool Codec::accepts(PyObject* value) const {
  for (const PyTypeObject* each = Py_TYPE(value); each != nullptr; each = each->tp_base) {
    if (std::find(accepted.begin(), accepted.end(), short_name(each)) != accepted.end()) return true;
  }
  return false;
}

Memory memory_of(PyObject* value, Keep& keep) {
  const auto at = [](PyObject* number) {
    return Memory{reinterpret_cast<void*>(checked_bits(number, 8, false, "an address"))};
  };
  if (PyLong_Check(value)) return at(value);
  if (value == Py_None) return {};
  if (const auto address = handle_value(value)) return {reinterpret_cast<void*>(*address)};
  if (!PyObject_CheckBuffer(value) || (PyIndex_Check(value) && !PySequence_Check(value))) {
    // NumPy's integers are buffers too, but one that is passed as a pointer means an address.
    if (const nb::object number = as_integer(value); number.is_valid()) return at(number.ptr());
    if (!peer_class_name(Py_TYPE(value)).empty()) return at(nb::handle(value).attr("getPtr")().ptr());
    reject("an address, a buffer or None", value);
  }
  // Asking for no format lets through item types that the buffer protocol cannot name, such as datetime64.
  auto* buffer = new Py_buffer;
  if (PyObject_GetBuffer(value, buffer, PyBUF_STRIDES) != 0) {
    delete buffer;
    nb::raise_python_error();
  }
  keep.add(nb::capsule(buffer, [](void* held) noexcept {
    PyBuffer_Release(static_cast<Py_buffer*>(held));
    delete static_cast<Py_buffer*>(held);
  }));
  if (!PyBuffer_IsContiguous(buffer, 'A')) throw BadValue{PyExc_ValueError, "the buffer is not contiguous"};
  return {buffer->buf, static_cast<size_t>(buffer->len), buffer->readonly == 0};
}

Memory items_of(const Codec& item, PyObject* value, Keep& keep) {
  if (value == Py_None) return {nullptr, 0};
  if (PyLong_Check(value) && item.kind != Kind::enumeration) {
    const Memory memory = memory_of(value, keep);
    return memory.address == nullptr ? Memory{nullptr, 0} : memory;
  }
  const bool is_single = item.kind == Kind::record ? record_data(item, value) != nullptr
                                                   : item.kind == Kind::handle && handle_value(value).has_value();
  if (is_single) return {reference_to(item, value, keep), 1};
  const nb::object items = sequence_of(value);
  if (nb::len(items) == 0) return {nullptr, 0};
  const nb::object block = new_block(nb::len(items), item.size);
  keep.add(block);
  store_items(item, data_of(block), items, keep);
  return {data_of(block), nb::len(items)};
}

void* reference_to(const Codec& item, PyObject* value, Keep& keep) {
  if (value == Py_None) return nullptr;
  if (item.kind == Kind::record) {
    if (PyLong_Check(value)) return memory_of(value, keep).address;
    char* data = record_data(item, value);
    if (data == nullptr) reject(item.name, value);
    keep.add(value);
    return data;
  }
  if (item.kind == Kind::handle && Py_TYPE(value) == item.type) {
    keep.add(value);
    return reinterpret_cast<HandleObject*>(value)->slot;
  }
  const nb::object block = new_block(1, item.size);
  keep.add(block);
  item.store(data_of(block), value, keep);
  return data_of(block);
}

void Codec::store(void* to, PyObject* value, Keep& keep) const {
  switch (kind) {
    case Kind::integer:
      return write_integer(to, size, integer_bits(*this, value));
    case Kind::enumeration:
      return write_integer(to, size, enumeration_bits(*this, value));
    case Kind::handle:
      return write_integer(to, size, handle_bits(*this, value));
    case Kind::boolean:
      return write_integer(to, size, real_of(value) != 0);
    case Kind::real:
      return size == 4 ? write(to, static_cast<float>(real_of(value))) : write(to, real_of(value));
    case Kind::pointer:
      return write(to, memory_of(value, keep).address);
    case Kind::string:
    case Kind::text:
      return write(to, string_of(value, keep));
    case Kind::chars:
    case Kind::inline_string:
    case Kind::inline_text:
      return store_chars(*this, to, value);
    case Kind::record:
      if (const char* data = record_data(*this, value)) {
        std::memmove(to, data, size);
        return keep_pointees(value, keep);
      }
      reject(name, value);
    case Kind::array:
      return store_array(*this, to, value, keep);
    case Kind::reference:
      return write(to, reference_to(*element, value, keep));
    case Kind::kernel_params:
      return write(to, kernel_params_of(value, keep));
  }
}

std::int64_t Codec::load_integer(const void* from) const {
  switch (size) {
    case 8:
      return read<std::int64_t>(from);
    case 4:
      return is_signed ? read<std::int32_t>(from) : std::int64_t{read<std::uint32_t>(from)};
    case 2:
      return is_signed ? read<std::int16_t>(from) : read<std::uint16_t>(from);
    default:
      return is_signed ? read<std::int8_t>(from) : read<std::uint8_t>(from);
  }
}

nb::object Codec::load(const void* from, PyObject* owner) const {
  const auto* chars = static_cast<const char*>(from);
  switch (kind) {
    case Kind::handle:
      return owned(make_handle(type, layout, load_integer(from)));
    case Kind::integer:
    case Kind::pointer:
    case Kind::kernel_params:
      return owned(is_signed ? PyLong_FromLongLong(load_integer(from))
                             : PyLong_FromUnsignedLongLong(load_integer(from)));
    case Kind::enumeration: {
      // A value that the headers do not name, such as a newer driver's, stays an int.
      const nb::object number = owned(PyLong_FromLongLong(load_integer(from)));
      PyObject* member = PyDict_GetItem(members, number.ptr());
      return member != nullptr ? nb::borrow(member) : number;
    }
    case Kind::boolean:
      return nb::bool_(load_integer(from) != 0);
    case Kind::real:
      return nb::float_(size == 4 ? read<float>(from) : read<double>(from));
    case Kind::string:
    case Kind::text:
      if (const char* text = read<const char*>(from)) {
        return kind == Kind::text ? decoded(text, std::strlen(text)) : nb::bytes(text);
      }
      return nb::none();
    case Kind::chars:
      return nb::bytes(chars, size);
    case Kind::inline_string:
      return nb::bytes(chars, strnlen(chars, size));
    case Kind::inline_text:
      return decoded(chars, strnlen(chars, size));
    case Kind::record: {
      if (owner != nullptr) return view_record(*this, from, owner);
      nb::object copy = new_record(*this);
      std::memcpy(data_of(copy), from, size);
      return copy;
    }
    case Kind::array:
      return element->load_list(from, size / element->size, owner);
    case Kind::reference:
      return read<void*>(from) != nullptr ? element->load(read<void*>(from), owner) : nb::none();
  }
  return nb::none();
}

nb::object Codec::load_list(const void* from, size_t count, PyObject* owner) const {
  nb::list items;
  for (size_t i = 0; from != nullptr && i < count; ++i)
    items.append(load(static_cast<const char*>(from) + i * size, owner));
  return items;
}

}  // namespace cupola::python::bindings
