// Makes and recognises the handle objects of cupola.bindings (CUstream, CUdeviceptr, ...) from any extension module.
// The GIL must be held.
#pragma once

#include <Python.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>

namespace cupola::python {

// The handles that the object model hands out: kind, module, class, form and size.
#define CUPOLA_HANDLE_KINDS(X)                                           \
  X(array, driver, CUarray, pointer, 8)                                  \
  X(context, driver, CUcontext, pointer, 8)                              \
  X(device, driver, CUdevice, signed_number, 4)                          \
  X(device_pointer, driver, CUdeviceptr, number, 8)                      \
  X(event, driver, CUevent, pointer, 8)                                  \
  X(function, driver, CUfunction, pointer, 8)                            \
  X(generic_allocation, driver, CUmemGenericAllocationHandle, number, 8) \
  X(graph, driver, CUgraph, pointer, 8)                                  \
  X(graph_condition, driver, CUgraphConditionalHandle, number, 8)        \
  X(graph_exec, driver, CUgraphExec, pointer, 8)                         \
  X(graph_node, driver, CUgraphNode, pointer, 8)                         \
  X(graphics_resource, driver, CUgraphicsResource, pointer, 8)           \
  X(green_context, driver, CUgreenCtx, pointer, 8)                       \
  X(kernel, driver, CUkernel, pointer, 8)                                \
  X(library, driver, CUlibrary, pointer, 8)                              \
  X(link_state, driver, CUlinkState, pointer, 8)                         \
  X(memory_pool, driver, CUmemoryPool, pointer, 8)                       \
  X(mipmapped_array, driver, CUmipmappedArray, pointer, 8)               \
  X(module, driver, CUmodule, pointer, 8)                                \
  X(nvrtc_program, nvrtc, nvrtcProgram, pointer, 8)                      \
  X(stream, driver, CUstream, pointer, 8)                                \
  X(surface_object, driver, CUsurfObject, number, 8)                     \
  X(texture_object, driver, CUtexObject, number, 8)

enum class HandleKind {
#define CUPOLA_KIND(kind, ...) kind,
  CUPOLA_HANDLE_KINDS(CUPOLA_KIND)
#undef CUPOLA_KIND
      count
};

enum class HandleForm : std::uint8_t { pointer, number, signed_number };

struct HandleLayout {
  HandleForm form = HandleForm::pointer;
  std::uint8_t size = 8;
};

struct HandleObject {
  PyObject ob_base;
  void* slot;  ///< Where the handle is stored: `storage`, or memory that it is a view of.
  std::uint64_t storage;
  PyObject* owner;  ///< Keeps `slot` valid; may be null.
  HandleLayout layout;

  std::uint64_t value() const {
    if (layout.size == 8) {
      std::uint64_t wide;
      std::memcpy(&wide, slot, 8);
      return wide;
    }
    std::uint32_t narrow;
    std::memcpy(&narrow, slot, 4);
    return layout.form == HandleForm::signed_number ? static_cast<std::int32_t>(narrow) : std::int64_t{narrow};
  }
};

/// What cupola._handles offers to the other modules.
struct HandleApi {
  PyTypeObject* base;
  PyTypeObject* types[static_cast<int>(HandleKind::count)];
  HandleLayout layouts[static_cast<int>(HandleKind::count)];
};

/// Null, with an exception set, if cupola._handles cannot be imported.
inline const HandleApi* handle_api() {
  static const HandleApi* api = nullptr;
  if (api == nullptr) [[unlikely]] {
    if (PyObject* module = PyImport_ImportModule("cupola._handles")) {
      api = static_cast<const HandleApi*>(PyCapsule_Import("cupola._handles._api", 0));
      Py_DECREF(module);
    }
  }
  return api;
}

/// A new reference, or null with an exception set.
inline PyObject* make_handle(PyTypeObject* type, HandleLayout layout, std::uint64_t value) {
  auto* handle = reinterpret_cast<HandleObject*>(type->tp_alloc(type, 0));
  if (handle == nullptr) return nullptr;
  handle->storage = value;
  handle->slot = &handle->storage;
  handle->layout = layout;
  return &handle->ob_base;
}

/// A new reference, or null with an exception set. `raw` is a pointer or an integer.
template <class Raw>
PyObject* make_handle(HandleKind kind, Raw raw) {
  const HandleApi* api = handle_api();
  if (api == nullptr) return nullptr;
  std::uint64_t value;
  if constexpr (std::is_pointer_v<Raw>) {
    value = reinterpret_cast<std::uintptr_t>(raw);
  } else {
    value = static_cast<std::uint64_t>(raw);
  }
  return make_handle(api->types[static_cast<int>(kind)], api->layouts[static_cast<int>(kind)], value);
}

/// The object as one of our handles, or null. Its `slot` and `layout.size` make a kernel argument.
inline const HandleObject* as_handle(PyObject* object) {
  const HandleApi* api = handle_api();
  if (api == nullptr) PyErr_Clear();
  return api != nullptr && PyObject_TypeCheck(object, api->base) ? reinterpret_cast<HandleObject*>(object) : nullptr;
}

/// The class's name within cuda.bindings, such as "driver.CUstream", or "" if it is not from there.
inline std::string_view peer_class_name(const PyTypeObject* type) {
  constexpr std::string_view package = "cuda.bindings.";
  const std::string_view name = type->tp_name;
  return name.starts_with(package) ? name.substr(package.size()) : "";
}

/// The value of a handle of any kind, ours or one of cuda.bindings'. It never sets an exception.
inline std::optional<std::uint64_t> handle_value(PyObject* object) {
  if (const HandleObject* handle = as_handle(object)) return handle->value();
  if (peer_class_name(Py_TYPE(object)).empty()) return std::nullopt;
  PyObject* number = PyNumber_Long(object);
  if (number == nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::uint64_t value = PyLong_AsUnsignedLongLongMask(number);
  Py_DECREF(number);
  return value;
}

/// The value of a handle of this kind, ours or one of cuda.bindings'. It never sets an exception.
inline std::optional<std::uint64_t> handle_value(PyObject* object, HandleKind kind) {
  const std::optional<std::uint64_t> value = handle_value(object);
  if (!value || handle_api() == nullptr) return std::nullopt;
  PyTypeObject* wanted = handle_api()->types[static_cast<int>(kind)];
  if (PyObject_TypeCheck(object, wanted)) return value;
  for (const PyTypeObject* type = Py_TYPE(object); type != nullptr; type = type->tp_base) {
    const std::string_view name = peer_class_name(type);
    if (!name.empty() && std::string_view(wanted->tp_name).ends_with(name)) return value;
  }
  return std::nullopt;
}

}  // namespace cupola::python
