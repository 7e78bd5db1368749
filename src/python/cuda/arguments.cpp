#include "python/cuda/arguments.hpp"

#include "cupola/tensor_map.hpp"
#include "python/cuda/members.hpp"
#include "python/cuda/numbers.hpp"
#include "python/cuda/reading.hpp"
#include "python/support/reach.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

constexpr unsigned max_tuple_depth = 64;
constexpr std::size_t max_values = 16384;

[[noreturn, gnu::noinline]] void refuse(std::string_view message) {
  throw nb::value_error(std::string(message).c_str());
}

}  // namespace

inline void Arguments::add_scalar(const ItemType& item, const void* value, std::size_t size, bool is_python) {
  keys.push_back(ArgumentKey::scalar(item, is_python));
  std::memcpy(words.extend(2), value, size);
}

inline void Arguments::require_reach_from(int device, const ArrayLayout& layout) const {
  if (device != device_ && has_several_devices()) require_reach(layout.data);
}

[[gnu::always_inline]] inline void Arguments::add_array(ArgumentKey key, const ArrayLayout& layout) {
  keys.push_back(key);
  const unsigned rank = layout.rank;
  std::uint64_t* out = words.extend(1 + 2 * rank);
  out[0] = layout.data;
  if (rank == 1) {
    out[1] = layout.axis[0].extent;
    out[2] = layout.axis[0].stride;
    return;
  }
#pragma GCC unroll 1
  for (unsigned i = 0; i < rank; ++i) {
    out[1 + i] = layout.axis[i].extent;
    out[1 + rank + i] = layout.axis[i].stride;
  }
}

[[gnu::always_inline]] inline bool Arguments::read_value(PyObject* value, unsigned depth) {
  const Reading reading = reading_of(value);
  switch (reading.sort) {
    case Sort::own: {
      const auto& array = *reinterpret_cast<const DeviceArray*>(reinterpret_cast<const char*>(value) + reading.offset);
      if (array.memory.heap == heap_) [[likely]] {  // That heap is open, and on this device.
        array.memory.backing->latest_stream = stream_;
      } else {
        use_own(array, value);
      }
      add_array(array.key, array.layout);
      return true;
    }
    case Sort::numpy_scalar: {
      const void* stored = stored_number(value);
      if (reading.item->size == 4) {
        add_scalar(*reading.item, stored, 4, false);
      } else if (reading.item->size == 8) {
        add_scalar(*reading.item, stored, 8, false);
      } else {
        add_scalar(*reading.item, stored, reading.item->size, false);
      }
      return true;
    }
    case Sort::integer: {
      int overflow = 0;
      const std::int64_t number = read_integer(value, overflow);
      overflow == 0 ? add_scalar(*reading.item, &number, sizeof number) : read_large_integer(value);
      return true;
    }
    case Sort::real:
      add_scalar(*reading.item, stored_number(value), sizeof(double));
      return true;
    case Sort::complex:
      add_scalar(*reading.item, stored_number(value), 2 * sizeof(double));
      return true;
    case Sort::boolean: {
      const bool truth = value == Py_True;
      add_scalar(*reading.item, &truth, sizeof truth);
      return true;
    }
    case Sort::none:
      keys.push_back(ArgumentKey::none());
      return true;
    case Sort::tuple:
      return read_tuple(value, nb::handle(value).type(), depth);
    case Sort::members:
      return read_members(value, depth);
    case Sort::composite: {
      const auto& composite = nb::cast<const Composite&>(nb::handle(value));
      return read_tuple(composite.members.ptr(), composite.whole, depth);
    }
    case Sort::object:
      keys.push_back(ArgumentKey::object(value));
      return true;
    case Sort::tensor_map:
      read_tensor_map(value);
      return true;
    case Sort::packed: {
      const auto& packed = nb::cast<const Packed&>(nb::handle(value));
      add_packed(packed.type, packed.bytes.data(), packed.bytes.size());
      return true;
    }
    case Sort::other:
      return read_foreign(value);
    case Sort::list:
      return is_for_tiles_ && read_list(value, depth);
    case Sort::name:
      if (is_for_tiles_) read_name(value);
      return is_for_tiles_;
    case Sort::host:
      break;
  }
  return false;
}

[[gnu::noinline]] void Arguments::use_own(const DeviceArray& array, PyObject* value) {
  if (!array.layout.item) refuse("a device array was passed before it was initialised");  // It is still zeroed.
  array.require_memory();
  require_reach_from(array.memory.device, array.layout);
  if (arrays.add_quickly(*array.memory.backing, array.memory.device)) return;
  if (array.layout.size() != 0) arrays.add(array.view(), value);
}

bool Arguments::read(std::span<PyObject* const> values) {
  for (PyObject* value : values) {
    if (!read_value(value, 0)) return false;
  }
  return true;
}

void Arguments::begin_members(nb::handle whole, std::size_t count, unsigned depth) {
  if (depth >= max_tuple_depth) refuse(concat("tuples and instances can be nested at most ", max_tuple_depth, " deep"));
  if (count > ArgumentKey::max_members || keys.size() + count > max_values) {
    refuse(concat("a tuple argument can have at most ", ArgumentKey::max_members, " members, and a launch ", max_values,
                  " values: pass an array"));
  }
  keys.push_back(ArgumentKey::tuple(whole, count));
}

bool Arguments::read_tuple(PyObject* tuple, nb::handle whole, unsigned depth) {
  const std::size_t count = PyTuple_GET_SIZE(tuple);
  begin_members(whole, count, depth);
  for (std::size_t i = 0; i < count; ++i) {
    if (!read_value(PyTuple_GET_ITEM(tuple, i), depth + 1)) return false;
  }
  return true;
}

bool Arguments::read_members(PyObject* value, unsigned depth) {
  auto members = members_of(value, depth);
  if (!members) return keys.push_back(ArgumentKey::object(value)), true;
  begin_members(members->whole, members->all.size(), depth);
  for (auto& [member, is_constant] : members->all) {
    PyObject* const object = held.emplace_back(std::move(member)).ptr();
    if (is_constant) {
      keys.push_back(ArgumentKey::object(object));
    } else if (!read_value(object, depth + 1)) {
      return false;
    }
  }
  return true;
}

bool Arguments::read_list(PyObject* list, unsigned depth) {
  PyObject* const items = held.emplace_back(nb::tuple(nb::handle(list))).ptr();
  return read_tuple(items, nb::handle(list).type(), depth);
}

void Arguments::read_name(PyObject* value) {
  Py_INCREF(value);
  if (PyUnicode_CheckExact(value)) PyUnicode_InternInPlace(&value);  // Equal strings then have one key.
  keys.push_back(ArgumentKey::object(held.emplace_back(nb::steal(value))));
}

void Arguments::add_packed(nb::handle type, const void* bytes, std::size_t size) {
  const unsigned count = (size + 15) / 16 * 2;  // A number needs room to be converted.
  keys.push_back(ArgumentKey::packed(type, count));
  std::memcpy(words.extend(count), bytes, size);
}

void Arguments::read_tensor_map(nb::handle value) {
  static PyObject* type = nullptr;
  if (!type) type = nb::getattr(value, "_numba_type_").release().ptr();
  const auto& map = nb::cast<const TensorMap&>(value);
  add_packed(type, &map.native(), sizeof(CUtensorMap));
  arrays.add_owner(map.view().owner);
}

void Arguments::read_large_integer(PyObject* value) {
  const std::uint64_t number = PyLong_AsUnsignedLongLong(value);
  if (PyErr_Occurred()) {
    PyErr_Clear();
    refuse("Int value is too large: an integer argument must fit in 64 bits");
  }
  add_scalar(item_type(DLDataType{kDLUInt, 64, 1}), &number, sizeof number);
}

bool Arguments::read_foreign(PyObject* value) {
  ArrayView view;
  if (!view_array(value, view, {.consumer = stream_})) return false;
  const DLDeviceType place = view.device.device_type;
  if (place == kDLCPU) return false;
  if (place != kDLCUDA && place != kDLCUDAHost && place != kDLCUDAManaged) {
    refuse(concat("a ", Py_TYPE(value)->tp_name, " argument lies on DLPack device type ", int{place}, ", not on CUDA"));
  }
  require_reach_from(place == kDLCUDA ? view.device.device_id : -1, view);
  add_array(ArgumentKey::array(view), view);
  arrays.add(view, value);
  return true;
}

nb::list Arguments::describe() const {
  const auto item = [](ArgumentKey key) {
    return key.item().dtype ? nb::borrow(key.item().dtype) : nb::object(nb::str(key.item().name));
  };
  nb::list described;
  std::size_t offset = 0;
  for (const ArgumentKey key : keys) {
    const auto bytes = [&](std::size_t size) {
      return nb::bytes(reinterpret_cast<const char*>(words.begin()) + offset, size);
    };
    switch (key.kind()) {
      case ArgumentKey::Kind::none:
        described.append(nb::make_tuple("none", offset));
        break;
      case ArgumentKey::Kind::scalar:
        described.append(nb::make_tuple("scalar", offset, item(key), key.is_python(), bytes(key.item().size)));
        break;
      case ArgumentKey::Kind::record:
        described.append(nb::make_tuple("record", offset, item(key)));
        break;
      case ArgumentKey::Kind::array:
        described.append(nb::make_tuple("array", offset, item(key), key.rank(), key.order(), key.readonly(),
                                        key.misaligned(), bytes(sizeof(std::uint64_t) * key.words())));
        break;
      case ArgumentKey::Kind::tuple:
        described.append(nb::make_tuple("tuple", offset, key.type(), key.members()));
        break;
      case ArgumentKey::Kind::packed:
        described.append(nb::make_tuple("packed", offset, key.type()));
        break;
      case ArgumentKey::Kind::object:
        described.append(nb::make_tuple("object", offset, key.type()));
        break;
    }
    offset += sizeof(std::uint64_t) * key.words();
  }
  return described;
}

}  // namespace cupola::python
