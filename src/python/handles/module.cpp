// cupola._handles: the base of the handle classes, and those that the object model hands out.
#include <cstdio>
#include <string>
#include <vector>

#include "driver/libraries.hpp"
#include "python/common/floats.hpp"
#include "python/handles/handles.hpp"

namespace cupola::python {
namespace {

HandleApi api;

HandleObject& self_of(PyObject* object) { return *reinterpret_cast<HandleObject*>(object); }

PyObject* to_int(PyObject* object) {
  const HandleObject& self = self_of(object);
  if (self.layout.form == HandleForm::signed_number) return PyLong_FromLongLong(static_cast<long long>(self.value()));
  return PyLong_FromUnsignedLongLong(self.value());
}

/// The bits of an integer that a handle can hold. Returns false, with an exception set, for anything else.
bool read_value(PyObject* object, HandleLayout layout, std::uint64_t& value) {
  const std::optional<std::uint64_t> of_handle = as_handle(object) ? std::nullopt : handle_value(object);
  PyObject* number = of_handle ? PyNumber_Long(object) : whole_number(object);
  if (number == nullptr) return false;
  const bool is_signed = layout.form == HandleForm::signed_number;
  value = is_signed ? PyLong_AsLongLong(number) : PyLong_AsUnsignedLongLong(number);
  Py_DECREF(number);
  if (PyErr_Occurred() == nullptr && (layout.size == 8 || (value + (is_signed ? 1ull << 31 : 0)) >> 32 == 0))
    return true;
  PyErr_Format(PyExc_OverflowError, "%R does not fit in %s handle of %d bits", object,
               is_signed ? "a signed" : "an unsigned", layout.size * 8);
  return false;
}

PyObject* construct(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  static const char* names[] = {"init_value", "_ptr", "_owner", nullptr};
  PyObject *initial = nullptr, *address = nullptr, *owner = nullptr;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO$O", const_cast<char**>(names), &initial, &address, &owner)) {
    return nullptr;
  }
  PyObject* described = PyObject_GetAttrString(reinterpret_cast<PyObject*>(type), "_layout");
  if (described == nullptr) return PyErr_Format(PyExc_TypeError, "Handle is abstract: make a CUstream, a CUevent, ...");
  HandleLayout layout;
  const int parsed = PyArg_ParseTuple(described, "bb", &layout.form, &layout.size);
  Py_DECREF(described);
  std::uint64_t value = 0, slot = 0;
  if (!parsed || (initial != nullptr && !read_value(initial, layout, value))) return nullptr;
  if (address != nullptr && !read_value(address, {}, slot)) return nullptr;
  PyObject* handle = make_handle(type, layout, value);
  if (handle == nullptr) return nullptr;
  self_of(handle).owner = Py_XNewRef(owner);
  if (slot != 0) {
    self_of(handle).slot = reinterpret_cast<void*>(slot);
    if (value != 0) std::memcpy(self_of(handle).slot, &value, layout.size);
  }
  return handle;
}

void destroy(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  Py_XDECREF(self_of(object).owner);
  type->tp_free(object);
  Py_DECREF(type);
}

/// The class just below Handle. cudaStream_t and CUstream share one, and so compare equal.
PyTypeObject* family(PyTypeObject* type) {
  while (type->tp_base != api.base && type != api.base) type = type->tp_base;
  return type;
}

PyObject* compare(PyObject* self, PyObject* other, int operation) {
  const bool comparable = as_handle(other) != nullptr ? family(Py_TYPE(self)) == family(Py_TYPE(other))
                                                      : PyLong_Check(other) || handle_value(other).has_value();
  if (!comparable) Py_RETURN_NOTIMPLEMENTED;
  PyObject *left = to_int(self), *right = PyNumber_Long(other);
  PyObject* result = left != nullptr && right != nullptr ? PyObject_RichCompare(left, right, operation) : nullptr;
  Py_XDECREF(left);
  Py_XDECREF(right);
  return result;
}

Py_hash_t hash(PyObject* self) {
  PyObject* number = to_int(self);
  const Py_hash_t result = number != nullptr ? PyObject_Hash(number) : -1;
  Py_XDECREF(number);
  return result;
}

PyObject* show(PyObject* object) {
  const HandleObject& self = self_of(object);
  const char* formats[] = {"0x%llx", "%llu", "%lld"};
  char digits[24];
  std::snprintf(digits, sizeof digits, formats[static_cast<int>(self.layout.form)], self.value());
  const char* name = Py_TYPE(object)->tp_name;
  const char* dot = std::strrchr(name, '.');
  return PyUnicode_FromFormat("<%s %s>", dot != nullptr ? dot + 1 : name, digits);
}

PyObject* slot_address(PyObject* self, void*) { return PyLong_FromVoidPtr(self_of(self).slot); }

PyObject* get_ptr(PyObject* self, PyObject*) {
  // Pending, because programs written for cuda.bindings call it everywhere and must run without noise.
  const char* advice =
      "getPtr() is the address of the handle's slot: use .slot_address for that, int(h) for the handle";
  return PyErr_WarnEx(PyExc_PendingDeprecationWarning, advice, 1) == 0 ? slot_address(self, nullptr) : nullptr;
}

PyObject* reduce(PyObject* self, PyObject*) {
  PyObject* pickling = PyImport_ImportModule("cupola._pickling");
  if (pickling == nullptr) return nullptr;
  PyObject* result = PyObject_CallMethod(pickling, "versioned", "ON", Py_TYPE(self), to_int(self));
  Py_DECREF(pickling);
  return result;
}

PyObject* stream_protocol(PyObject* self, PyObject*) { return Py_BuildValue("iN", 0, to_int(self)); }

PyGetSetDef properties[] = {
    {"value", [](PyObject* self, void*) { return to_int(self); }, nullptr, "The CUDA handle, as `int(h)` gives it."},
    {"slot_address", slot_address, nullptr,
     "The address where the handle is stored, which is what a `void**` parameter array holds. It is valid while this "
     "object lives."},
    {},
};
PyMethodDef methods[] = {
    {"getPtr", get_ptr, METH_NOARGS, "Deprecated alias of `slot_address`. It is not the handle: that is `int(h)`."},
    {"__reduce__", reduce, METH_NOARGS, nullptr},
    {},
};
PyMethodDef stream_methods[] = {{"__cuda_stream__", stream_protocol, METH_NOARGS, "The stream protocol."}, {}};

template <class Function>
PyType_Slot slot(int which, Function* function) {
  return {which, reinterpret_cast<void*>(function)};
}

PyTypeObject* make_type(const char* name, PyType_Slot* slots, PyTypeObject* base) {
  PyType_Spec spec = {name, sizeof(HandleObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return reinterpret_cast<PyTypeObject*>(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base)));
}

bool add_kind(PyObject* module, HandleKind kind, const char* qualified, HandleLayout layout) {
  PyType_Slot slots[] = {slot(Py_tp_dealloc, destroy), {}, {}};
  if (kind == HandleKind::stream) slots[1] = {Py_tp_methods, stream_methods};
  PyTypeObject* type = api.types[static_cast<int>(kind)] = make_type(qualified, slots, api.base);
  api.layouts[static_cast<int>(kind)] = layout;
  PyObject* described = Py_BuildValue("ii", static_cast<int>(layout.form), layout.size);
  const bool added = type != nullptr && described != nullptr &&
                     PyObject_SetAttrString(reinterpret_cast<PyObject*>(type), "_layout", described) == 0 &&
                     PyModule_AddType(module, type) == 0;
  Py_XDECREF(described);
  return added;
}

bool add_types(PyObject* module) {
  PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char*>("A CUDA handle. `int(h)` is its value; handles compare and hash by it.")},
      slot(Py_tp_new, construct),
      slot(Py_tp_dealloc, destroy),
      slot(Py_tp_repr, show),
      slot(Py_tp_hash, hash),
      slot(Py_tp_richcompare, compare),
      slot(Py_nb_int, to_int),
      slot(Py_nb_index, to_int),
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {},
  };
  api.base = make_type("cupola.bindings.Handle", slots, nullptr);
  if (api.base == nullptr || PyModule_AddType(module, api.base) != 0) return false;
#define CUPOLA_KIND(kind, home, name, form, size) \
  if (!add_kind(module, HandleKind::kind, "cupola.bindings." #home "." #name, {HandleForm::form, size})) return false;
  CUPOLA_HANDLE_KINDS(CUPOLA_KIND)
#undef CUPOLA_KIND
  return PyModule_AddObject(module, "_api", PyCapsule_New(&api, "cupola._handles._api", nullptr)) == 0;
}

/// Every module that reaches CUDA imports this one, so here the library search learns where Python's packages are.
void share_import_path() {
  PyObject* const list = PySys_GetObject("path");
  PyObject* const path = list != nullptr && PyList_Check(list) ? PyList_AsTuple(list) : nullptr;
  std::vector<std::string> folders;
  for (Py_ssize_t i = 0; path != nullptr && i < PyTuple_GET_SIZE(path); ++i) {
    PyObject* entry = PyTuple_GET_ITEM(path, i);
    if (PyObject* bytes = PyUnicode_Check(entry) ? PyUnicode_EncodeFSDefault(entry) : nullptr) {
      folders.emplace_back(PyBytes_AS_STRING(bytes));
      Py_DECREF(bytes);
    }
    PyErr_Clear();
  }
  Py_XDECREF(path);
  driver::add_package_folders(folders);
}

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cupola._handles", "The handle classes of cupola.bindings.", -1};

}  // namespace
}  // namespace cupola::python

PyMODINIT_FUNC PyInit__handles() {
  PyObject* module = PyModule_Create(&cupola::python::definition);
  if (module != nullptr && !cupola::python::add_types(module)) Py_CLEAR(module);
#ifdef Py_GIL_DISABLED  // Handles never change, so they need no lock.
  if (module != nullptr) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  cupola::python::share_import_path();
  return module;
}
