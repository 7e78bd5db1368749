#include "python/support/streams.hpp"

#include "python/handles/handles.hpp"
#include "python/support/owner.hpp"

namespace cupola::python {
namespace {

/// No stream lives in the first pages of memory, and the driver would crash on such an address.
constexpr std::uintptr_t lowest_address = 1 << 16;

CUstream stream_at(nb::handle address) {
  const nb::object number = nb::steal(PyNumber_Index(address.ptr()));
  if (!number.is_valid()) throw nb::python_error();
  const long long value = PyLong_AsLongLong(number.ptr());
  if (value < 0 || (value > 2 && static_cast<std::uintptr_t>(value) < lowest_address)) {
    PyErr_Format(PyExc_ValueError, "%R is not the address of a stream", number.ptr());
    throw nb::python_error();
  }
  return reinterpret_cast<CUstream>(value);
}

CUstream stream_by_protocol(nb::handle method) {
  // The protocol's first draft had an attribute in place of the method.
  const nb::object answer = PyCallable_Check(method.ptr()) ? method() : nb::borrow(method);
  if (!PySequence_Check(answer.ptr()) || nb::len(answer) != 2) {
    nb::raise("__cuda_stream__ must return a sequence of 2 elements, got %s", nb::repr(answer).c_str());
  }
  if (!nb::object(answer[0]).equal(nb::int_(0))) {
    nb::raise("the first element that __cuda_stream__ returns must be 0, got %s", nb::repr(answer[0]).c_str());
  }
  return stream_at(nb::object(answer[1]));
}

}  // namespace

Stream to_stream(nb::handle object) {
  if (is_instance<Stream>(object) && nb::inst_ready(object)) return *nb::inst_ptr<Stream>(object);
  if (PyLong_Check(object.ptr()) && !PyBool_Check(object.ptr())) return Stream::from_handle(stream_at(object));
  const std::string_view type = Py_TYPE(object.ptr())->tp_name;
  // Its stream must outlive the builder's closing, for the buffers that are freed on it.
  if (type.ends_with("GraphBuilder") && nb::hasattr(object, "_from_stream")) {
    return nb::cast<Stream>(object.attr("stream"));
  }
  if (const nb::object method = nb::getattr(object, "__cuda_stream__", nb::none()); !method.is_none()) {
    return Stream::from_handle(stream_by_protocol(method), keep(nb::borrow(object)));
  }
  if (const auto value = handle_value(object.ptr());
      value && (type.ends_with("CUstream") || type.ends_with("Stream_t"))) {
    return Stream::from_handle(stream_at(nb::int_(*value)));
  }
  // Releases of torch and CuPy from before the protocol.
  if (type.ends_with("Stream")) {
    for (const char* name : {"cuda_stream", "ptr"}) {
      if (nb::hasattr(object, name)) return Stream::from_handle(stream_at(object.attr(name)), keep(nb::borrow(object)));
    }
  }
  if (type == "numpy.uint64" || type == "numpy.int64") return Stream::from_handle(stream_at(object));
  if (object.is_none()) nb::raise_type_error("a stream is required: pass one, or device.default_stream");
  nb::raise_type_error("expected a Stream, a GraphBuilder or an object with __cuda_stream__, got %s", type.data());
}

Device to_device(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (int id = 0; nb::try_cast(object, id)) return Device(id);
  nb::raise_type_error("expected a Device or a device ordinal, got %s", nb::repr(object).c_str());
}

nb::object device_object(Device device) { return nb::type<Device>()(device.id()); }

}  // namespace cupola::python
