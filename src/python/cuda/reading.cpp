#include "python/cuda/reading.hpp"

#include "cupola/tensor_map.hpp"
#include "python/cuda/dispatcher.hpp"
#include "python/cuda/members.hpp"

namespace cupola::python {
namespace {

bool exists_only_at_compile_time(nb::handle value) {
  PyObject* object = value.ptr();
  return PyModule_Check(object) || PyType_Check(object) || PyCFunction_Check(object) || is_dispatcher(object) ||
         value.type().is(numpy().attr("ufunc"));
}

bool is_name(nb::handle value) {
  const std::string_view type = Py_TYPE(value.ptr())->tp_name;
  return PyUnicode_CheckExact(value.ptr()) || type == "DType" || type == "torch.dtype" ||
         nb::isinstance(value, numpy().attr("dtype")) || nb::hasattr(value.type(), "_member_map_");
}

}  // namespace

Reading choose_reading(nb::handle value) {
  PyObject* object = value.ptr();
  const auto number = [](Sort sort, DLDataTypeCode code, std::uint8_t bits) {
    return Reading{sort, 0, &item_type(DLDataType{static_cast<std::uint8_t>(code), bits, 1})};
  };
  if (nb::isinstance<DeviceArray>(value)) {
    return {Sort::own, static_cast<std::uint32_t>(nb::inst_ptr<char>(value) - reinterpret_cast<char*>(object))};
  }
  if (PyLong_CheckExact(object)) return number(Sort::integer, kDLInt, 64);
  if (PyFloat_CheckExact(object)) return number(Sort::real, kDLFloat, 64);
  if (PyComplex_CheckExact(object)) return number(Sort::complex, kDLComplex, 128);
  if (PyBool_Check(object)) return number(Sort::boolean, kDLBool, 8);
  if (value.is_none()) return {Sort::none};
  if (PyTuple_Check(object)) return {Sort::tuple};
  if (PyList_CheckExact(object)) return {Sort::list};
  if (PyFunction_Check(object)) return {Sort::members};
  if (exists_only_at_compile_time(value)) return {Sort::object};
  if (nb::isinstance<Composite>(value)) return {Sort::composite};
  if (nb::isinstance<TensorMap>(value)) return {Sort::tensor_map};
  if (nb::isinstance<Packed>(value)) return {Sort::packed};
  if (value.type().is(numpy().attr("ndarray"))) return {Sort::host};
  if (nb::isinstance(value, numpy().attr("generic"))) {
    const nb::object dtype = value.attr("dtype");
    const ItemType& item = item_type(dtype);
    // DLPack has no code for several of ml_dtypes' floats of one byte.
    const bool is_number = item.name || (item.size == 1 && nb::cast<int>(dtype.attr("isbuiltin")) == 2);
    return {is_number && value.type().is(dtype.attr("type")) ? Sort::numpy_scalar : Sort::host, 0, &item};
  }
  return {has_fields(value) ? Sort::members : is_name(value) ? Sort::name : Sort::other};
}

}  // namespace cupola::python
