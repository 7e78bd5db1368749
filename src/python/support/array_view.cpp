#include "python/support/array_view.hpp"

#include <cstring>
#include <forward_list>

#include "python/common/lookup.hpp"
#include "python/support/cupy_view.hpp"
#include "python/support/lazy_tensors.hpp"
#include "python/support/library_streams.hpp"
#include "python/support/type_cache.hpp"
#include "python/support/view_tensor.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

/// One library's DLPack C exchange table.
struct Exchange final : StreamSource {
  explicit Exchange(const DLPackExchangeAPI* table) : table(table) {}

  CUstream current(DLDevice device) const override {
    void* stream = nullptr;
    if (table->current_work_stream(device.device_type, device.device_id, &stream) != 0) throw nb::python_error();
    return static_cast<CUstream>(stream);
  }

  const DLPackExchangeAPI* table;
};

enum class Way : std::uint8_t { none, own, numpy, exchange, cupy, dlpack, attributes };

struct Reader {
  Way way = Way::attributes;
  OwnReader own = nullptr;
  const Exchange* exchange = nullptr;
  const StreamSource* library = nullptr;
  LazinessCheck refuse_lazy;
};

/// The attribute, or null if there is none. Other failures propagate.
nb::object optional_attribute(nb::handle object, const char* name) {
  nb::object found = nb::steal(PyObject_GetAttrString(object.ptr(), name));
  if (!found) {
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
    PyErr_Clear();
  }
  return found;
}

void* capsule_attribute(nb::handle type, const char* attribute, const char* name) {
  const nb::object capsule = optional_attribute(type, attribute);
  return capsule && PyCapsule_IsValid(capsule.ptr(), name) ? PyCapsule_GetPointer(capsule.ptr(), name) : nullptr;
}

const Exchange* find_exchange(nb::handle type) {
  if (nb::hasattr(type, orders_by_dlpack_name)) return nullptr;
  const auto* header = static_cast<DLPackExchangeAPIHeader*>(
      capsule_attribute(type, "__dlpack_c_exchange_api__", "dlpack_exchange_api"));
  while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  if (!header) return nullptr;
  static auto* known = new std::forward_list<Exchange>;
  const auto* table = reinterpret_cast<const DLPackExchangeAPI*>(header);
  for (const Exchange& exchange : *known) {
    if (exchange.table == table) return &exchange;
  }
  return &known->emplace_front(table);
}

Reader choose_reader(nb::handle object) {
  const nb::handle type = object.type();
  if (void* own = capsule_attribute(type, own_reader_name, own_reader_name)) {
    return {.way = Way::own, .own = reinterpret_cast<OwnReader>(own)};
  }
  if (is_host_array(object)) return {.way = Way::numpy};
  // A scalar is no array, although it has `__dlpack__` since NumPy 2.6.
  if (nb::isinstance(object, numpy().attr("generic"))) return {.way = Way::none};
  if (const Exchange* exchange = find_exchange(type)) {
    return {.way = Way::exchange, .exchange = exchange, .refuse_lazy = LazinessCheck(type)};
  }
  const Way way = is_cupy_array_type(Py_TYPE(object.ptr())) ? Way::cupy
                  : nb::hasattr(type, "__dlpack__")         ? Way::dlpack
                                                            : Way::attributes;
  return {.way = way, .library = library_of(type), .refuse_lazy = LazinessCheck(type)};
}

bool works_on_streams(int device_type) { return device_type == kDLCUDA || device_type == kDLCUDAManaged; }

[[gnu::always_inline]] inline void read_tensor(const DLTensor& tensor, ArrayView& view) {
  static const ItemType* last_item = nullptr;
  if (!last_item || std::memcmp(&last_item->code, &tensor.dtype, sizeof tensor.dtype) != 0)
    last_item = &item_type(tensor.dtype);
  view.data = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  view.item = last_item;
  view.readonly = false;
  view.device = tensor.device;
  view.set_rank(tensor.ndim);
#pragma GCC unroll 1
  for (unsigned i = 0; i < view.rank; ++i) {
    view.axis[i] = {tensor.shape[i], tensor.strides ? tensor.strides[i] * view.item->size : 0};
  }
  if (!tensor.strides) view.pack();
}

template <class Managed>
[[gnu::noinline]] void adopt_tensor(Managed* managed, ArrayView& view) {
  view.owner = nb::capsule(managed, [](void* pointer) noexcept {
    auto* tensor = static_cast<Managed*>(pointer);
    if (tensor->deleter) tensor->deleter(tensor);
  });
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      throw nb::buffer_error(concat("DLPack version ", managed->version.major, " is not supported").c_str());
    }
    read_tensor(managed->dl_tensor, view);
    view.readonly = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  } else {
    read_tensor(managed->dl_tensor, view);
  }
}

[[gnu::always_inline]] inline void view_by_exchange(nb::handle object, const Exchange& exchange, ArrayView& view,
                                                    bool lasting) {
  if (!lasting && exchange.table->dltensor_from_py_object_no_sync) {
    DLTensor tensor;
    if (exchange.table->dltensor_from_py_object_no_sync(object.ptr(), &tensor) != 0) throw nb::python_error();
    read_tensor(tensor, view);
  } else {
    DLManagedTensorVersioned* managed = nullptr;
    if (exchange.table->managed_tensor_from_py_object_no_sync(object.ptr(), &managed) != 0) throw nb::python_error();
    adopt_tensor(managed, view);
  }
  if (works_on_streams(view.device.device_type)) view.stream_source = &exchange;
}

nb::object stream_argument(nb::handle object, const ViewRequest& request) {
  const int device_type = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
  if (device_type == kDLCPU || device_type == kDLCUDAHost) return nb::none();
  if (!works_on_streams(device_type)) {
    throw nb::buffer_error(
        concat("the array is on a device that CUDA cannot reach, of DLPack's type ", device_type).c_str());
  }
  if (!request.consumer) return nb::int_(-1);
  return nb::int_(reinterpret_cast<std::uintptr_t>(*request.consumer ? *request.consumer : CU_STREAM_LEGACY));
}

void view_by_dlpack(nb::handle object, ArrayView& view, const ViewRequest& request) {
  const nb::object stream = stream_argument(object, request);
  const nb::object method = object.attr("__dlpack__");
  nb::object capsule;
  try {
    capsule = method(nb::arg("stream") = stream,
                     nb::arg("max_version") = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method(nb::arg("stream") = stream);  // A producer from before DLPack 1.0.
  }
  const auto take = [&](const char* name, const char* used) -> void* {
    if (!PyCapsule_IsValid(capsule.ptr(), name)) return nullptr;
    void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
    PyCapsule_SetName(capsule.ptr(), used);
    return pointer;
  };
  if (void* versioned = take("dltensor_versioned", "used_dltensor_versioned")) {
    adopt_tensor(static_cast<DLManagedTensorVersioned*>(versioned), view);
  } else if (void* plain = take("dltensor", "used_dltensor")) {
    adopt_tensor(static_cast<DLManagedTensor*>(plain), view);
  } else {
    throw nb::buffer_error(concat(Py_TYPE(object.ptr())->tp_name, ".__dlpack__ gave no unused DLPack capsule").c_str());
  }
}

[[gnu::noinline]] bool view_by_interface(nb::handle object, ArrayView& view) {
  const nb::object description = optional_attribute(object, "__cuda_array_interface__");
  if (!description) return false;
  view_array_interface(description, view);
  // The interface can spell bfloat16 and its like only as opaque bytes.
  if (!view.item->name) {
    const nb::object dtype = optional_attribute(object, "dtype");
    if (dtype && nb::isinstance(dtype, numpy().attr("dtype")) && item_type(dtype).size == view.item->size) {
      view.item = &item_type(dtype);
    }
  }
  return true;
}

[[gnu::noinline]] bool view_by_attributes(nb::handle object, ArrayView& view, const ViewRequest& request) {
  const bool interface = request.protocol != ArrayProtocol::dlpack;
  if (!nb::hasattr(object, "__dlpack__")) return interface && view_by_interface(object, view);
  try {
    view_by_dlpack(object, view, request);
  } catch (const nb::python_error& error) {  // Records and odd strides are beyond DLPack.
    const bool refused = error.matches(PyExc_BufferError) || error.matches(PyExc_TypeError);
    if (!refused || !interface || !view_by_interface(object, view)) throw;
  }
  return true;
}

[[gnu::always_inline]] inline Reader reader_of(nb::handle object) {
  static constinit TypeCache<Reader> readers;
  const Reader reader = readers.get(Py_TYPE(object.ptr()), [&] { return choose_reader(object); });
  reader.refuse_lazy(object);
  return reader;
}

}  // namespace

void view_tensor(DLManagedTensorVersioned* tensor, ArrayView& view) { adopt_tensor(tensor, view); }

[[gnu::hot]] bool view_in_place(nb::handle object, ArrayView& view) {
  const Reader reader = reader_of(object);
  if (reader.way == Way::cupy) return view_cupy_array(object, view);
  if (reader.way != Way::exchange) return false;
  view_by_exchange(object, *reader.exchange, view, false);
  return true;
}

bool view_array(nb::handle object, ArrayView& view, const ViewRequest& request) {
  view.stream_source = nullptr;
  view.stated_stream.reset();
  const Reader reader = reader_of(object);
  if (request.protocol == ArrayProtocol::cuda_array_interface) return view_by_interface(object, view);

  switch (reader.way) {
    case Way::none:
      return false;
    case Way::own:
      reader.own(object.ptr(), view);
      return true;
    case Way::numpy:
      if (request.protocol == ArrayProtocol::any && !object.type().is(numpy().attr("ndarray")) &&
          view_by_interface(object, view)) {
        return true;  // A subclass over mapped or managed memory.
      }
      read_host_array(object, view);
      view.device = {kDLCPU, 0};
      return true;
    case Way::exchange:
      view_by_exchange(object, *reader.exchange, view, request.lasting);
      return true;
    case Way::cupy:
      if (view_cupy_array(object, view)) return true;
      break;
    case Way::attributes:
      if (request.protocol == ArrayProtocol::any && view_by_interface(object, view)) return true;
      break;
    case Way::dlpack:
      break;
  }
  if (!reader.library) return view_by_attributes(object, view, request);
  // `__dlpack__` would order only our work after the library's, and not its later work after ours.
  if (!view_by_attributes(object, view, {.protocol = request.protocol, .lasting = request.lasting})) return false;
  if (works_on_streams(view.device.device_type) && view.device.device_id >= 0) view.stream_source = reader.library;
  return true;
}

void view_array_interface(nb::handle description, ArrayView& view) {
  if (!PyDict_Check(description.ptr())) throw nb::type_error("__cuda_array_interface__ must be a dictionary");
  const auto entry = [&](const char* key, bool required) -> nb::object {
    const Found found = dict_item(description.ptr(), key);
    if (found && !found.is_none()) return nb::borrow(found);
    if (required) throw nb::value_error(concat("__cuda_array_interface__ lacks its '", key, "' entry").c_str());
    return {};
  };
  if (entry("mask", false)) {
    PyErr_SetString(PyExc_NotImplementedError, "Masked arrays are not supported");
    throw nb::python_error();
  }

  nb::object dtype = to_dtype(entry("typestr", true));
  if (const nb::object fields = entry("descr", false); fields && nb::str(dtype.attr("kind")).c_str()[0] == 'V') {
    const bool opaque = nb::len(fields) == 1 && nb::len(nb::object(fields[0][0])) == 0;
    if (!opaque) dtype = nb::module_::import_("numpy.lib.format").attr("descr_to_dtype")(fields);
  }
  view.item = &item_type(dtype);
  view.set_shape(entry("shape", true));
  if (const nb::object strides = entry("strides", false)) {
    view.set_strides(strides);
  } else {
    view.pack();
  }

  const auto address = [](nb::handle number) {
    void* value = number.is_none() ? nullptr : PyLong_AsVoidPtr(nb::int_(number).ptr());
    if (PyErr_Occurred()) throw nb::python_error();
    return value;
  };
  const nb::object data = entry("data", true);
  view.data = reinterpret_cast<std::uintptr_t>(address(data[0]));
  view.readonly = static_cast<bool>(nb::bool_(nb::object(data[1])));
  view.device = {kDLCUDA, -1};
  view.stream_source = nullptr;
  view.stated_stream.reset();
  if (const nb::object stream = entry("stream", false)) view.stated_stream = static_cast<CUstream>(address(stream));
}

}  // namespace cupola::python
