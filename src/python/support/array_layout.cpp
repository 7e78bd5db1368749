#include "python/support/array_layout.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace cupola::python {
namespace {

/// The start of a `numpy.ndarray`, which NumPy's ABI has kept through 1.x and 2.x.
struct NumpyArray {
  PyObject head;
  char* data;
  int rank;
  const Py_ssize_t* shape;
  const Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};
constexpr int numpy_writeable = 0x400;

std::int64_t to_integer(PyObject* number) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

nb::tuple to_tuple(nb::handle integers) {
  return PySequence_Check(integers.ptr()) && !(is_host_array(integers) && nb::cast<int>(integers.attr("ndim")) == 0)
             ? nb::tuple(integers)
             : nb::make_tuple(integers);
}

nb::tuple column(const ArrayLayout& layout, std::int64_t Axis::* member) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(layout.rank));
  for (unsigned i = 0; i < layout.rank; ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, PyLong_FromLongLong(layout.axis[i].*member));
  }
  return tuple;
}

}  // namespace

void ArrayLayout::refuse_rank(std::size_t count) {
  throw nb::value_error(concat("an array has at most ", max_rank, " axes, not ", count).c_str());
}

void ArrayLayout::set_shape(nb::handle shape) {
  const nb::tuple extents = to_tuple(shape);
  set_rank(extents.size());
  std::int64_t bytes = std::max(item->size, 1U);
  for (unsigned i = 0; i < rank; ++i) {
    axis[i].extent = to_integer(PyTuple_GET_ITEM(extents.ptr(), i));
    if (axis[i].extent < 0) throw nb::value_error(concat("negative extent in shape ", nb::repr(shape).c_str()).c_str());
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(axis[i].extent, 1), &bytes)) {
      throw nb::value_error(concat("an array of shape ", nb::repr(shape).c_str(), " is too big").c_str());
    }
  }
}

void ArrayLayout::set_strides(nb::handle strides) {
  const nb::tuple steps = to_tuple(strides);
  if (steps.size() != rank) {
    throw nb::value_error(concat("strides ", nb::repr(strides).c_str(), " do not fit ", rank, " axes").c_str());
  }
  for (unsigned i = 0; i < rank; ++i) {
    axis[i].stride = to_integer(PyTuple_GET_ITEM(steps.ptr(), i));
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(axis[i].stride, axis[i].extent, &reach) ||
        __builtin_mul_overflow(reach, std::int64_t{max_rank}, &reach)) {
      throw nb::value_error(concat("strides ", nb::repr(strides).c_str(), " are too big").c_str());
    }
  }
}

void ArrayLayout::pack(bool fortran) {
  std::int64_t stride = item->size;
  for (unsigned i = 0; i < rank; ++i) {
    Axis& next = axis[fortran ? i : rank - 1 - i];
    next.stride = stride;
    stride *= std::max<std::int64_t>(next.extent, 1);
  }
}

std::int64_t ArrayLayout::size() const {
  std::int64_t count = 1;
  for (const Axis& each : axes()) count *= each.extent;
  return count;
}

AddressRange ArrayLayout::range() const {
  AddressRange range{data, data + item->size};
  for (const auto [extent, stride] : axes()) {
    if (extent == 0) return {data, data};
    (stride < 0 ? range.begin : range.end) += (extent - 1) * stride;
  }
  return range;
}

nb::tuple ArrayLayout::shape_tuple() const { return column(*this, &Axis::extent); }
nb::tuple ArrayLayout::strides_tuple() const { return column(*this, &Axis::stride); }

bool is_host_array(nb::handle object) {
  static PyObject* type = nullptr;
  if (!type) type = nb::getattr(numpy(), "ndarray").release().ptr();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type));
}

void read_host_array(nb::handle array, ArrayLayout& layout) {
  if (!is_host_array(array)) {
    throw nb::type_error(concat("expected a NumPy array, not ", Py_TYPE(array.ptr())->tp_name).c_str());
  }
  const auto& fields = *reinterpret_cast<const NumpyArray*>(array.ptr());
  layout.data = reinterpret_cast<std::uintptr_t>(fields.data);
  layout.item = &item_type(nb::handle(fields.dtype));
  layout.readonly = (fields.flags & numpy_writeable) == 0;
  layout.set_rank(fields.rank);
  for (unsigned i = 0; i < layout.rank; ++i) layout.axis[i] = {fields.shape[i], fields.strides[i]};
}

}  // namespace cupola::python
