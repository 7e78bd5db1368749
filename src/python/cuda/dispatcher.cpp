#include "python/cuda/dispatcher.hpp"

#include <structmember.h>

#include <climits>

#include "python/cuda/bindings.hpp"
#include "python/cuda/members.hpp"
#include "python/cuda/numbers.hpp"
#include "python/support/slots.hpp"
#include "support/text.hpp"

namespace cupola::python {
namespace {

/// A grid of fewer blocks cannot fill a GPU.
constexpr std::uint64_t small_grid = 128;
constexpr unsigned most_slow_blocks = 65535;

constinit Switch warn_of_small_grids("CUDA_LOW_OCCUPANCY_WARNINGS");
PyTypeObject* launcher_type = nullptr;
PyTypeObject* dispatcher_type = nullptr;
Launcher* spare_launcher = nullptr;

// Reading a configuration.

[[gnu::noinline]] unsigned read_count(PyObject* number, const char* what) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_OverflowError);
  if (value >= 0 && value <= UINT_MAX) return value;
  if (PyErr_Occurred()) throw nb::python_error();
  throw nb::value_error(concat(what, " must lie between 0 and ", UINT_MAX, ", got ", value).c_str());
}

unsigned to_count(PyObject* number, const char* what) {
  int overflow = 0;
  const std::uint64_t value = PyLong_CheckExact(number) ? read_integer(number, overflow) : -1;
  return value <= UINT_MAX ? value : read_count(number, what);
}

[[gnu::noinline]] Dim3 read_dim3(PyObject* given, const char* what) {
  const bool several = PyTuple_Check(given) || PyList_Check(given) ||
                       (is_host_array(given) && nb::cast<int>(nb::handle(given).attr("ndim")) > 0);
  const nb::tuple held = several ? nb::tuple(nb::handle(given)) : nb::tuple();
  const std::span<PyObject*> items(several ? PySequence_Fast_ITEMS(held.ptr()) : &given, several ? held.size() : 1);
  const auto complaint = [&](const char* wanted) {
    const std::string shown = join(items, ", ", [](PyObject* item) { return std::string(nb::repr(item).c_str()); });
    return concat(what, " must be a sequence of ", wanted, ", got [", shown, "]");
  };
  if (items.empty() || items.size() > 3) throw nb::value_error(complaint("1, 2 or 3 integers").c_str());
  unsigned extents[3] = {1, 1, 1};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!PyIndex_Check(items[i])) throw nb::type_error(complaint("integers").c_str());
    extents[i] = to_count(items[i], what);
  }
  return {extents[0], extents[1], extents[2]};
}

Dim3 to_dim3(PyObject* given, const char* what) {
  return PyLong_CheckExact(given) ? Dim3(to_count(given, what)) : read_dim3(given, what);
}

[[gnu::noinline]] Dim3 to_cluster(PyObject* given, Dim3 grid) {
  const Dim3 cluster = to_dim3(given, "cluster");
  const auto divides = [](unsigned part, unsigned whole) { return part > 0 && whole % part == 0; };
  if (divides(cluster.x, grid.x) && divides(cluster.y, grid.y) && divides(cluster.z, grid.z)) return cluster;
  throw nb::value_error(concat("a grid of (", grid.x, ", ", grid.y, ", ", grid.z,
                               ") blocks is no whole number of clusters of (", cluster.x, ", ", cluster.y, ", ",
                               cluster.z, ")")
                            .c_str());
}

LaunchShape to_tile_shape(PyObject* given) {
  const Dim3 grid = PyTuple_Check(given) && PyTuple_GET_SIZE(given) == 0 ? Dim3() : to_dim3(given, "grid");
  if (std::max(grid.y, grid.z) <= most_slow_blocks && runtime::volume(grid) <= INT_MAX) return {grid};
  throw nb::value_error(concat("the grid (", grid.x, ", ", grid.y, ", ", grid.z, ") is too large: it can have ",
                               most_slow_blocks, " blocks along its second and third axes, and ", INT_MAX, " in all")
                            .c_str());
}

// The launcher.

Launcher& as_launcher(PyObject* self) { return *reinterpret_cast<Launcher*>(self); }

template <LaunchMode mode>
[[gnu::hot]] PyObject* call(PyObject* self, PyObject* const* values, std::size_t positional,
                            PyObject* keywords) noexcept {
  const std::size_t count = PyVectorcall_NARGS(positional) + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
  return guarded([&]() -> nb::object {
    Launcher& launcher = as_launcher(self);
    Repeat& repeat = launcher.dispatcher->repeat;
    const bool may_repeat = mode == LaunchMode::user && repeat.has_record() && !keywords && !launcher.has_hooks();
    if (may_repeat && repeat.start(launcher, {values, count})) return nb::none();
    return launch(launcher, {values, count}, keywords, mode);
  });
}

[[gnu::always_inline]] inline nb::object make_launcher(PyObject* dispatcher, const LaunchShape& shape, PyObject* stream,
                                                       std::optional<std::uint64_t> tasks = {}) {
  Launcher* launcher = std::exchange(spare_launcher, nullptr);
  if (launcher) {
    PyObject_Init(&launcher->head, launcher_type);
  } else if (launcher = PyObject_GC_New(Launcher, launcher_type); !launcher) {
    throw nb::python_error();
  }
  launcher->vectorcall = call<LaunchMode::user>;
  launcher->dispatcher = reinterpret_cast<Dispatcher*>(Py_NewRef(dispatcher));
  launcher->stream = Py_XNewRef(stream);
  launcher->callbacks = nullptr;
  new (&launcher->shape) LaunchShape(shape);
  new (&launcher->tasks) std::optional(tasks);
  PyObject_GC_Track(launcher);
  return nb::steal(&launcher->head);
}

[[gnu::hot]] void destroy_launcher(PyObject* self) {
  Launcher& launcher = as_launcher(self);
  PyObject_GC_UnTrack(self);
  Py_DECREF(&launcher.dispatcher->head);
  Py_XDECREF(launcher.stream);
  Py_XDECREF(launcher.callbacks);
  if (is_free_threaded || spare_launcher) {
    PyObject_GC_Del(self);
  } else {
    spare_launcher = &launcher;
  }
  Py_DECREF(launcher_type);
}

int traverse_launcher(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(&as_launcher(self).dispatcher->head);
  Py_VISIT(as_launcher(self).stream);
  Py_VISIT(as_launcher(self).callbacks);
  return 0;
}

nb::object to_tuple(Dim3 dim) { return nb::make_tuple(dim.x, dim.y, dim.z); }

template <auto read>
constexpr PyGetSetDef property(const char* name, const char* doc) {
  return {name, [](PyObject* self, void*) { return guarded([&] { return nb::object(read(as_launcher(self))); }); },
          nullptr, doc, nullptr};
}

using Self = const Launcher&;
nb::object callbacks_of(Launcher& launcher) {
  if (!launcher.callbacks) launcher.callbacks = nb::list().release().ptr();
  return nb::borrow(launcher.callbacks);
}

PyGetSetDef launcher_properties[] = {
    property<callbacks_of>("pre_launch_callbacks",
                           "Functions to call with the overload and this object before each launch."),
    property<[](Self self) { return nb::borrow(&self.dispatcher->head); }>("dispatcher", "The kernel."),
    property<[](Self self) { return to_tuple(self.shape.grid); }>("griddim", "The grid, in blocks."),
    property<[](Self self) { return to_tuple(self.shape.block); }>("blockdim", "The block, in threads."),
    property<[](Self self) { return self.stream ? nb::borrow(self.stream) : nb::int_(0); }>("stream",
                                                                                            "The stream, or 0."),
    property<[](Self self) { return nb::int_(self.shape.shared_memory); }>("sharedmem",
                                                                           "Bytes of dynamic shared memory."),
    property<[](Self self) { return self.shape.cluster ? to_tuple(*self.shape.cluster) : nb::none(); }>(
        "cluster", "The cluster, in blocks, or None."),
    property<[](Self self) { return self.tasks ? nb::cast(*self.tasks) : nb::none(); }>(
        "ntasks", "The number of tasks given to `forall`, or None."),
    {},
};

template <class Function>
PyCFunction method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

PyObject* reduce_launcher(PyObject* self, PyObject*) {
  return PyObject_CallMethod(&as_launcher(self).dispatcher->head, "_reduce_launcher", "O", self);
}

PyMethodDef launcher_methods[] = {
    {"_launch_prepared", method(call<LaunchMode::prepared>), METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"_node_parameters", method(call<LaunchMode::node>), METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"_load", method(call<LaunchMode::load>), METH_FASTCALL | METH_KEYWORDS, nullptr},
    {"__reduce__", reduce_launcher, METH_NOARGS, nullptr},
    {},
};

// The dispatcher.

Dispatcher& as_dispatcher(PyObject* self) { return *reinterpret_cast<Dispatcher*>(self); }

nb::object configure(PyObject* self, PyObject* key) {
  const Py_ssize_t count = PyTuple_Check(key) ? PyTuple_GET_SIZE(key) : 1;
  if (count < 2 || count > 5) {
    throw nb::value_error(
        "a launch is configured as kernel[griddim, blockdim, stream, sharedmem, cluster], of which the "
        "first two are needed");
  }
  PyObject* const* items = PySequence_Fast_ITEMS(key);
  LaunchShape shape{to_dim3(items[0], "griddim"), to_dim3(items[1], "blockdim")};
  if (count > 3 && items[3] != Py_None) shape.shared_memory = to_count(items[3], "sharedmem");
  if (count > 4 && items[4] != Py_None) shape.cluster = to_cluster(items[4], shape.grid);

  Dispatcher& dispatcher = as_dispatcher(self);
  if (dispatcher.is_tiled) [[unlikely]]
    return nb::handle(self)();
  const std::uint64_t blocks = std::uint64_t{shape.grid.x} * shape.grid.y * shape.grid.z;
  if (blocks < small_grid && !dispatcher.warned_of_small_grid && warn_of_small_grids) [[unlikely]] {
    nb::handle(self).attr("_warn_of_small_grid")(blocks);
    dispatcher.warned_of_small_grid = true;
  }
  return make_launcher(self, shape, count > 2 ? items[2] : nullptr);
}

[[gnu::hot]] PyObject* subscript(PyObject* self, PyObject* key) noexcept {
  return guarded([&] { return configure(self, key); });
}

PyObject* for_tasks(PyObject* self, PyObject* arguments) {
  unsigned long long tasks = 0;
  PyObject *threads = nullptr, *stream = nullptr, *shared_memory = nullptr;
  if (!PyArg_ParseTuple(arguments, "KOOO", &tasks, &threads, &stream, &shared_memory)) return nullptr;
  return guarded([&] {
    return make_launcher(self, {1, to_count(threads, "tpb"), to_count(shared_memory, "sharedmem")}, stream, tasks);
  });
}

PyObject* for_tiles(PyObject* self, PyObject* arguments) {
  PyObject *grid = nullptr, *stream = nullptr;
  if (!PyArg_ParseTuple(arguments, "OO", &grid, &stream)) return nullptr;
  return guarded([&] { return make_launcher(self, to_tile_shape(grid), stream); });
}

[[gnu::noinline]] bool asks_for_dependent_launch(PyObject* keywords, PyObject* value) {
  const char* const known = "programmatic_dependent_launch";
  if (PyTuple_GET_SIZE(keywords) != 1 || PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), known) != 0)
    nb::raise_type_error("launch() takes no keyword but %s", known);
  return static_cast<bool>(nb::bool_(nb::handle(value)));
}

[[gnu::hot]] PyObject* launch_tiles(PyObject*, PyObject* const* given, Py_ssize_t count, PyObject* keywords) noexcept {
  return guarded([&]() -> nb::object {
    if (count != 4) nb::raise_type_error("launch() takes a stream, a grid, a kernel and a tuple of its arguments");
    const nb::handle stream = given[0], grid = given[1], kernel = given[2], listed = given[3];
    if (!PyTuple_Check(listed.ptr()) && !PyList_Check(listed.ptr()))
      nb::raise_type_error("the kernel's arguments must be a tuple, not a %s", Py_TYPE(listed.ptr())->tp_name);
    const nb::tuple values(listed);
    const bool is_dependent = keywords && asks_for_dependent_launch(keywords, given[4]);
    if (!is_dispatcher(kernel.ptr()) || !as_dispatcher(kernel.ptr()).is_tiled) [[unlikely]]
      return nb::module_::import_("cupola.tile._kernel").attr("launch_other")(stream, grid, kernel, values);
    LaunchShape shape = to_tile_shape(grid.ptr());
    shape.is_dependent = is_dependent;
    const nb::object launcher = make_launcher(kernel.ptr(), shape, stream.ptr());
    return nb::steal(
        call<LaunchMode::user>(launcher.ptr(), PySequence_Fast_ITEMS(values.ptr()), values.size(), nullptr));
  });
}

PyMethodDef module_functions[] = {
    {"launch", method(launch_tiles), METH_FASTCALL | METH_KEYWORDS,
     "launch(stream, grid, kernel, kernel_args, /, *, programmatic_dependent_launch=False)\n--\n\n"
     "Queues a tile kernel on a stream, to run once for each block of a grid of up to three axes.\n\n"
     "With `programmatic_dependent_launch` it may begin before the kernel ahead of it has ended, and must call\n"
     "`grid_dependency_control_wait` before it uses that kernel's results."},
    {},
};

PyObject* create_dispatcher(PyTypeObject* type, PyObject*, PyObject*) {
  nb::object self = nb::steal(type->tp_alloc(type, 0));
  if (!self) return nullptr;
  Dispatcher& dispatcher = as_dispatcher(self.ptr());
  new (&dispatcher.bindings) decltype(dispatcher.bindings);
  new (&dispatcher.repeat) Repeat;
  dispatcher.extensions = PyList_New(0);
  return dispatcher.extensions ? self.release().ptr() : nullptr;
}

int forget_bindings(PyObject* self) {
  const StateLock lock;
  as_dispatcher(self).repeat.forget();
  std::exchange(as_dispatcher(self).bindings, {});  // Dropping one can run Python code, so they are moved out first.
  return 0;
}

void destroy_dispatcher(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  const StateLock lock;
  std::destroy_at(&as_dispatcher(self).repeat);
  std::destroy_at(&as_dispatcher(self).bindings);
  Py_XDECREF(as_dispatcher(self).extensions);
  type->tp_free(self);
  Py_DECREF(type);
}

int traverse_dispatcher(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_dispatcher(self).extensions);
  for (const auto& binding : as_dispatcher(self).bindings) {
    if (const int result = binding->traverse(visit, arg)) return result;
  }
  return as_dispatcher(self).repeat.traverse(visit, arg);
}

PyMethodDef dispatcher_methods[] = {
    {"_for_tasks", for_tasks, METH_VARARGS, nullptr},
    {"_for_tiles", for_tiles, METH_VARARGS, nullptr},
    {"_take_tiles", [](PyObject* self, PyObject*) { return as_dispatcher(self).is_tiled = true, Py_NewRef(Py_None); },
     METH_NOARGS, nullptr},
    {"_allow_small_grids",
     [](PyObject* self, PyObject*) {
       return guarded([&] { return as_dispatcher(self).warned_of_small_grid = true, nb::object(nb::none()); });
     },
     METH_NOARGS, nullptr},
    {"_forget_bindings", [](PyObject* self, PyObject*) { return forget_bindings(self), Py_NewRef(Py_None); },
     METH_NOARGS, nullptr},
    {},
};

PyGetSetDef dispatcher_properties[] = {
    {"extensions", [](PyObject* self, void*) { return Py_NewRef(as_dispatcher(self).extensions); }, nullptr,
     "Objects whose `prepare_args(ty, val, stream, retr)` sees each argument before a launch, the last one first.",
     nullptr},
    {},
};

template <class Pointer>
PyType_Slot slot(int which, Pointer pointer) {
  return {which, reinterpret_cast<void*>(pointer)};
}

nb::object make_type(const char* name, int size, unsigned long flags, PyType_Slot* slots) {
  PyType_Spec spec{name, size, 0, static_cast<unsigned>(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | flags), slots};
  nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type) throw nb::python_error();
  return type;
}

}  // namespace

bool is_dispatcher(PyObject* object) { return PyObject_TypeCheck(object, dispatcher_type); }

void bind_dispatcher(nb::module_& module) {
  static PyMemberDef launcher_members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Launcher, vectorcall), READONLY}, {}};
  PyType_Slot launcher_slots[] = {
      slot(Py_tp_doc, const_cast<char*>("A kernel with its launch configuration. Calling it launches the kernel.")),
      slot(Py_tp_call, PyVectorcall_Call),
      slot(Py_tp_dealloc, destroy_launcher),
      slot(Py_tp_traverse, traverse_launcher),
      slot(Py_tp_members, launcher_members),
      slot(Py_tp_getset, launcher_properties),
      slot(Py_tp_methods, launcher_methods),
      {},
  };
  const nb::object launcher = make_type(
      "cupola._cuda.Launcher", sizeof(Launcher),
      Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, launcher_slots);
  launcher_type = reinterpret_cast<PyTypeObject*>(launcher.inc_ref().ptr());
  module.attr("Launcher") = launcher;

  PyType_Slot dispatcher_slots[] = {
      slot(Py_tp_new, create_dispatcher),        slot(Py_tp_dealloc, destroy_dispatcher),
      slot(Py_tp_traverse, traverse_dispatcher), slot(Py_tp_clear, forget_bindings),
      slot(Py_tp_methods, dispatcher_methods),   slot(Py_tp_getset, dispatcher_properties),
      slot(Py_mp_subscript, subscript),          {},
  };
  const nb::object dispatcher =
      make_type("cupola._cuda.Dispatcher", sizeof(Dispatcher), Py_TPFLAGS_BASETYPE, dispatcher_slots);
  dispatcher_type = reinterpret_cast<PyTypeObject*>(dispatcher.inc_ref().ptr());
  module.attr("Dispatcher") = dispatcher;
  if (PyModule_AddFunctions(module.ptr(), module_functions) != 0) throw nb::python_error();

  module.def(
      "describe",
      [](nb::handle value, bool is_for_tiles) {
        Arguments arguments(resolve_stream({}).handle, current_state(), is_for_tiles);
        PyObject* const values[] = {value.ptr()};
        if (!arguments.read(values)) throw nb::type_error("the value must be prepared first");
        return arguments.describe();
      },
      nb::arg().none(), nb::arg("is_for_tiles") = false);
  module.def("members_of", [](nb::handle value, unsigned depth) -> nb::object {
    const auto members = PyFunction_Check(value.ptr()) || has_fields(value) ? members_of(value, depth) : std::nullopt;
    if (!members) return nb::none();
    nb::list all;
    for (const auto& [member, is_constant] : members->all) all.append(nb::make_tuple(member, is_constant));
    return nb::make_tuple(members->whole, all);
  });
  nb::class_<Composite>(module, "Composite").def("__init__", [](Composite* self, nb::object whole, nb::tuple members) {
    new (self) Composite{std::move(whole), std::move(members)};
  });
  nb::class_<Packed>(module, "Packed").def("__init__", [](Packed* self, nb::object type, const nb::bytes& bytes) {
    new (self) Packed{std::move(type), std::string(bytes.c_str(), bytes.size())};
  });
}

}  // namespace cupola::python
