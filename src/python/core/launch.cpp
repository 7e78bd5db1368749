// Kernel, LaunchConfig and launch.
#include "cupola/launch.hpp"

#include <algorithm>

#include "core/priority.hpp"
#include "cupola/object_code.hpp"
#include "driver/driver.hpp"
#include "python/core/module.hpp"
#include "python/support/kernel_arguments.hpp"
#include "python/support/slots.hpp"

namespace cupola::python {
namespace {

Dim3 to_dim3(nb::handle value, const char* what) {
  const bool is_sequence = PyTuple_Check(value.ptr()) || PyList_Check(value.ptr());
  const nb::object axes = is_sequence ? nb::borrow(value) : nb::make_tuple(value);
  const std::size_t rank = nb::len(axes);
  unsigned sizes[] = {1, 1, 1};
  bool valid = rank >= 1 && rank <= 3;
  for (std::size_t i = 0; valid && i < rank; ++i) valid = nb::try_cast(nb::object(axes[i]), sizes[i]) && sizes[i] > 0;
  if (!valid) {
    throw std::invalid_argument(concat(
        "LaunchConfig.", what, " must be a positive int or a tuple of up to 3 of them, got ", nb::repr(value).c_str()));
  }
  return {sizes[0], sizes[1], sizes[2]};
}

nb::object dim3_object(Dim3 size) { return nb::make_tuple(size.x, size.y, size.z); }

void set_cluster(LaunchConfig& config, nb::handle value) {
  config.cluster = value.is_none() ? std::nullopt : std::optional(to_dim3(value, "cluster"));
}

void set_shared_memory(LaunchConfig& config, nb::handle value) {
  config.shmem_size = value.is_none() ? 0 : to_unsigned(value, "shmem_size", INT32_MAX);
}

const std::initializer_list<std::string_view> scheduling_policies = {"DEFAULT", "SPREAD", "LOAD_BALANCING"};

void set_scheduling(LaunchConfig& config, nb::handle value) {
  config.cluster_scheduling_policy_preference = static_cast<ClusterScheduling>(
      value.is_none() ? 0 : 1 + choose(value, "cluster_scheduling_policy_preference", scheduling_policies));
}

Typed<"str | None"> scheduling_of(const LaunchConfig& config) {
  const auto policy = static_cast<std::size_t>(config.cluster_scheduling_policy_preference);
  return policy == 0 ? nb::object(nb::none()) : nb::object(text_object(scheduling_policies.begin()[policy - 1]));
}

void set_priority(LaunchConfig& config, nb::handle value) {
  const int priority = value.is_none() ? 0 : to_int(value, "priority");
  const ContextScope scope(priority != 0 ? Device().context() : Context());
  config.priority = checked_priority(priority);
}

nb::tuple fields_of(const LaunchConfig& config) {
  return nb::make_tuple(dim3_object(config.grid), config.cluster ? dim3_object(*config.cluster) : nb::none(),
                        dim3_object(config.block), config.shmem_size, config.is_cooperative,
                        config.programmatic_stream_serialization, scheduling_of(config), config.priority);
}

void bind_config(nb::module_& m) {
  nb::class_<LaunchConfig> type(m, "LaunchConfig",
                                "The shape of a launch. With `cluster`, `grid` counts clusters and not blocks. "
                                "`shmem_size` is the dynamic shared "
                                "memory in bytes; a launch opts the kernel in to more than 48 KiB.",
                                nb::is_weak_referenceable(), nb::dynamic_attr());
  type.def(
          "__init__",
          [](nb::pointer_and_handle<LaunchConfig> self, nb::handle grid, nb::handle cluster, nb::handle block,
             nb::handle shared, nb::handle cooperative, nb::handle overlapping, nb::handle scheduling,
             nb::handle priority, nb::handle former_cooperative, nb::handle stream) {
            LaunchConfig config{.grid = to_dim3(grid, "grid"),
                                .block = to_dim3(block, "block"),
                                .is_cooperative = truth(cooperative) || truth(former_cooperative),
                                .programmatic_stream_serialization = truth(overlapping)};
            set_cluster(config, cluster);
            set_shared_memory(config, shared);
            set_scheduling(config, scheduling);
            set_priority(config, priority);
            if (!stream.is_none()) self.h.attr("stream") = stream;
            new (self.p) LaunchConfig(config);
          },
          "grid"_a = nb::none(), "cluster"_a = nb::none(), "block"_a = nb::none(), "shmem_size"_a = nb::none(),
          "is_cooperative"_a.none() = false, "programmatic_stream_serialization"_a.none() = false,
          "cluster_scheduling_policy_preference"_a = nb::none(), "priority"_a = nb::none(), nb::kw_only(),
          "cooperative_launch"_a = nb::none(), "stream"_a = nb::none())
      .def_prop_rw(
          "grid", [](const LaunchConfig& self)->Typed<"tuple[int, int, int]"> { return dim3_object(self.grid); },
          [](LaunchConfig& self, nb::handle value) { self.grid = to_dim3(value, "grid"); }, "Blocks, or clusters.")
      .def_prop_rw(
          "block", [](const LaunchConfig& self)->Typed<"tuple[int, int, int]"> { return dim3_object(self.block); },
          [](LaunchConfig& self, nb::handle value) { self.block = to_dim3(value, "block"); }, "Threads in a block.")
      .def_prop_rw(
          "cluster", [](const LaunchConfig& self)->Typed<"tuple[int, int, int] | None"> {
            return self.cluster ? dim3_object(*self.cluster) : nb::none();
          },
          set_cluster, nb::for_setter("value"_a.none()), "Blocks in a cluster, or None.")
      .def_prop_rw(
          "shmem_size", [](const LaunchConfig& self) { return self.shmem_size; }, set_shared_memory,
          "Bytes of dynamic shared memory in a block.")
      .def_rw("is_cooperative", &LaunchConfig::is_cooperative, "Whether the whole grid may synchronise.")
      .def_rw("cooperative_launch", &LaunchConfig::is_cooperative, "The former name of `is_cooperative`.")
      .def_rw("programmatic_stream_serialization", &LaunchConfig::programmatic_stream_serialization,
              "Whether the kernel may start before the previous one of its stream ends, when that signals it.")
      .def_prop_rw("cluster_scheduling_policy_preference", scheduling_of, set_scheduling,
                   nb::for_setter("value"_a.none()), "'DEFAULT', 'SPREAD', 'LOAD_BALANCING', or None for the kernel's.")
      .def_prop_rw(
          "priority", [](const LaunchConfig& self) { return self.priority; }, set_priority,
          nb::for_setter("value"_a.none()), "Lower numbers run first. 0 is the stream's priority.")
      .def(
          "__eq__", [](const LaunchConfig& a, const LaunchConfig& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const LaunchConfig& self) { return nb::hash(fields_of(self)); })
      .def("__reduce__",
           [](nb::pointer_and_handle<LaunchConfig> self) -> Anything {
             return nb::module_::import_("cupola._pickling").attr("versioned")(self.h.type(), *fields_of(*self.p));
           })
      .def(
          "__repr__", [](const LaunchConfig& self)->Typed<"str"> {
            // The hints are shown only where they are set.
            const std::string format =
                concat("LaunchConfig(grid={0}, cluster={1}, block={2}, shmem_size={3}, is_cooperative={4}",
                       self.programmatic_stream_serialization ? ", programmatic_stream_serialization={5}" : "",
                       scheduling_of(self).is_none() ? "" : ", cluster_scheduling_policy_preference={6!r}",
                       self.priority != 0 ? ", priority={7})" : ")");
            return nb::str(format.c_str()).attr("format")(*fields_of(self));
          });
}

/// Drivers before CUDA 12.5 cannot say.
void warn_unless_part_of(const Kernel& kernel, const ObjectCode& code) {
  CUlibrary home = nullptr;
  if (CUPOLA_TRY(cuKernelGetLibrary, &home, kernel.handle()) != CUDA_SUCCESS || home == code.handle()) return;
  if (PyErr_WarnEx(PyExc_UserWarning, "`mod` does not match the kernel, so it cannot keep that loaded", 1) != 0)
    throw nb::python_error();
}

void bind_kernel(nb::module_& m) {
  static const Lazy attributes("_kernel", "KernelAttributes");
  static const Lazy occupancy("_kernel", "KernelOccupancy");
  static const Lazy param_info("_kernel", "ParamInfo");
  nb::class_<Kernel> type(m, "Kernel", "An entry point of loaded code.", nb::is_weak_referenceable());
  refuse_construction(type, "use ObjectCode.get_kernel or Kernel.from_handle");
  def_identity(type);
  type.def_static(
          "from_handle",
          [](nb::handle handle, const ObjectCode* code) {
            const Kernel kernel = Kernel::from_handle(reinterpret_cast<CUkernel>(to_unsigned(handle, "handle")),
                                                      code ? code->share() : nullptr);
            if (code) warn_unless_part_of(kernel, ObjectCode(*code));
            return kernel;
          },
          "handle"_a, "mod"_a = nb::none(), "Wrap a CUkernel, and keep `mod`, its code, loaded.")
      .def_prop_ro(
          "handle", [](const Kernel& self) -> Anything { return handle_object(HandleKind::kernel, self.handle()); },
          "The CUkernel.")
      .def_prop_ro(
          "name", [](const Kernel& self) { return text_object(self.name()); }, "The name that it was asked for by.")
      .def_prop_ro(
          "num_arguments", [](const Kernel& self) { return self.parameters().size(); }, "The number of parameters.")
      .def_prop_ro(
          "arguments_info", [](const Kernel& self)->Typed<"list[cupola.core.ParamInfo]"> {
            nb::list parameters;
            for (const ParamInfo& parameter : self.parameters())
              parameters.append(param_info(parameter.offset, parameter.size));
            return parameters;
          },
          "The offset and size of each parameter.")
      .def_prop_ro(
          "attributes", [](nb::handle self)->Typed<"cupola.core.KernelAttributes"> { return attributes(self); },
          "Registers, memory and limits on the current device; `attributes[device]` for another.")
      .def_prop_ro(
          "occupancy", [](nb::handle self)->Typed<"cupola.core.KernelOccupancy"> { return occupancy(self); },
          "How many blocks and clusters run at once.")
      .def(
          "_attribute",
          [](const Kernel& self, int which, nb::handle device) {
            return self.attribute(static_cast<CUfunction_attribute>(which), to_device(device));
          },
          "which"_a, "device"_a.none())
      .def(
          "_set_attribute",
          [](const Kernel& self, int which, int value, nb::handle device) {
            self.set_attribute(static_cast<CUfunction_attribute>(which), value, to_device(device));
          },
          "which"_a, "value"_a, "device"_a.none())
      .def("_max_active_blocks", &Kernel::max_active_blocks_per_multiprocessor)
      .def("_available_shared_memory", &Kernel::available_dynamic_shared_memory_per_block)
      .def("_max_block_size",
           [](const Kernel& self, std::size_t shared, int limit, std::uintptr_t callback) {
             const auto best =
                 self.max_potential_block_size(shared, limit, reinterpret_cast<CUoccupancyB2DSize>(callback));
             return nb::make_tuple(best.min_grid_size, best.max_block_size);
           })
      .def("_max_cluster_size",
           [](const Kernel& self, const LaunchConfig& config, nb::handle stream) {
             return self.max_potential_cluster_size(config, to_stream(stream));
           })
      .def("_max_active_clusters",
           [](const Kernel& self, const LaunchConfig& config, nb::handle stream) {
             return self.max_active_clusters(config, to_stream(stream));
           })
      .def("__repr__", [](const Kernel& self) {
        return text_object(
            concat("<Kernel '", self.name(), "' handle=", hex(reinterpret_cast<std::uintptr_t>(self.handle())), ">"));
      });
}

template <class T>
const T& expect(nb::handle object, const char* what) {
  if (!is_instance<T>(object) || !nb::inst_ready(object)) {
    nb::raise_type_error("launch() needs a %s, got %s", what, Py_TYPE(object.ptr())->tp_name);
  }
  return *nb::inst_ptr<T>(object);
}

/// A `@cuda.jit` kernel counts blocks, and is launched cooperatively if it needs to be.
[[gnu::noinline]] void run_python_kernel(const Stream& stream, const LaunchConfig& config, nb::handle kernel,
                                         std::span<PyObject* const> values) {
  if (!nb::hasattr(kernel, "_node_params")) {
    nb::raise_type_error("launch() needs a Kernel or a @cuda.jit kernel as `kernel`, got %s",
                         Py_TYPE(kernel.ptr())->tp_name);
  }
  const NativeLaunchConfig native(config, nullptr);
  const Dim3 blocks(native.get().gridDimX, native.get().gridDimY, native.get().gridDimZ);
  nb::list shape(nb::make_tuple(dim3_object(blocks), dim3_object(config.block), Stream(stream), config.shmem_size));
  if (config.cluster) shape.append(dim3_object(*config.cluster));
  const nb::object configured = kernel[nb::tuple(shape)];
  if (!nb::steal(PyObject_Vectorcall(configured.ptr(), values.data(), values.size(), nullptr)))
    throw nb::python_error();
}

void run(nb::handle stream_object, nb::handle config_object, nb::handle kernel_object,
         std::span<PyObject* const> values) {
  const Stream stream = to_stream(stream_object);
  const LaunchConfig config = expect<LaunchConfig>(config_object, "LaunchConfig as `config`");
  if (!is_instance<Kernel>(kernel_object)) return run_python_kernel(stream, config, kernel_object, values);
  const Kernel& kernel = expect<Kernel>(kernel_object, "Kernel as `kernel`");
  const ContextScope scope(stream.context_to_enter());
  Work work(stream);
  KernelArguments arguments(kernel, values, &work);
  launch_unchecked(work, stream, config, kernel, arguments.parameters());
  arguments.hand_back_arrays();
}

/// Keywords, and the first release's `launch(kernel, config, *args)` with the stream in the configuration.
void run_unusual(std::span<PyObject* const> positional, PyObject* keywords) {
  if (!keywords && positional.size() >= 2 && nb::isinstance<Kernel>(positional[0])) {
    return run(nb::getattr(positional[1], "stream", nb::none()), positional[1], positional[0], positional.subspan(2));
  }
  PyObject* given[3] = {};
  std::copy_n(positional.begin(), std::min<std::size_t>(positional.size(), 3), given);
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    const std::string name = to_bytes(PyTuple_GET_ITEM(keywords, i), "a keyword");
    const std::size_t slot = name == "stream" ? 0 : name == "config" ? 1 : name == "kernel" ? 2 : 3;
    if (slot == 3 || given[slot])
      nb::raise_type_error("launch() got an unexpected or repeated argument '%s'", name.c_str());
    given[slot] = positional.data()[positional.size() + i];
  }
  if (!given[0] || !given[1] || !given[2]) nb::raise_type_error("launch() needs a stream, a config and a kernel");
  run(given[0], given[1], given[2], {});
}

/// A plain C function, because a tuple of the arguments would cost a tenth of the launch.
PyObject* launch_function(PyObject*, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return guarded([&]() -> nb::object {
    const std::span positional(arguments, static_cast<std::size_t>(count));
    if (keywords && PyTuple_GET_SIZE(keywords) == 0) keywords = nullptr;
    if (keywords || count < 3 || is_instance<Kernel>(arguments[0])) [[unlikely]] {
      run_unusual(positional, keywords);
    } else {
      run(arguments[0], arguments[1], arguments[2], positional.subspan(3));
    }
    return nb::none();
  });
}

PyMethodDef launch_definition[] = {
    {"launch", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(launch_function)), METH_FASTCALL | METH_KEYWORDS,
     "launch(stream, config, kernel, *kernel_args)\n--\n\n"
     "Queue `kernel` on `stream`. A `@cuda.jit` kernel takes its arguments as it always does.\n\n"
     "A Buffer or a device array (DLPack or the CUDA array interface) passes as its address. NumPy scalars and "
     "records, "
     "ctypes values and structures, and tensor maps pass by value. A Python int takes the width of its parameter, a "
     "float is a double and a complex two doubles.\n\n"
     "Raises:\n"
     "    TypeError: If the number of arguments, or the size of one, is not the kernel's.\n"
     "    CUDAError: If the driver refuses the launch. The message names the limit that it broke."},
    {}};

}  // namespace

void bind_launch(nb::module_& m) {
  bind_config(m);
  bind_kernel(m);
  if (PyModule_AddFunctions(m.ptr(), launch_definition) != 0) throw nb::python_error();
}

}  // namespace cupola::python
