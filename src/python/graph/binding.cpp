#include "python/graph/binding.hpp"

#include "python/common/interpreter_lock.hpp"
#include "python/common/lookup.hpp"
#include "python/support/array_view.hpp"
#include "python/support/kernel_arguments.hpp"
#include "python/support/raise_error.hpp"

namespace cupola::python {
namespace {

void call_python(void* callable) {
  const InCallback in_callback;
  with_interpreter_lock([function = static_cast<PyObject*>(callable)] {
    PyObject* result = PyObject_CallNoArgs(function);
    if (result == nullptr) PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
  });
}

std::optional<GraphOperand> array_operand(nb::handle memory, const char* what) {
  ArrayView view;
  if (!view_array(memory, view, {.lasting = true})) return {};
  if (!view.is_c_contiguous() && !view.is_f_contiguous())
    throw std::invalid_argument(concat(what, " must be contiguous"));
  if (view.readonly && what == std::string_view("dst")) throw std::invalid_argument("dst is read-only");
  GraphOperand operand(view.data, keep(nb::make_tuple(memory, view.owner.is_valid() ? view.owner : nb::none())));
  operand.size = view.range().end - view.range().begin;
  return operand;
}

nb::object grid_in_blocks(const LaunchConfig& config) {
  const NativeLaunchConfig shape(config, nullptr);
  return nb::make_tuple(shape.get().gridDimX, shape.get().gridDimY, shape.get().gridDimZ);
}

/// The first owner of a `@cuda.jit` kernel's call.
struct PythonCall {
  Owner kernel_and_arguments;
  void operator()(const void*) const noexcept {}
};

}  // namespace

std::uint64_t driver_id(const char* function, const void* handle) {
  const nb::object calls = nb::module_::import_("cupola.bindings.driver").attr("checked");
  return nb::cast<std::uint64_t>(calls.attr(function)(reinterpret_cast<std::uintptr_t>(handle)));
}

GraphOperand to_operand(nb::handle memory, nb::handle owner, const char* what) {
  if (nb::isinstance<Buffer>(memory) && nb::cast<const Buffer&>(memory).is_closed()) {
    raise_error("ClosedArgumentError", concat(what, " is a Buffer that has been closed").c_str());
  }
  if (const auto operand =
          nb::isinstance<Buffer>(memory) ? nb::cast<const Buffer&>(memory) : array_operand(memory, what)) {
    if (owner.is_none()) return *operand;
    throw std::invalid_argument(concat(what, "_owner cannot be used when ", what, " is a Buffer or an array"));
  }
  if (!PyIndex_Check(memory.ptr()) && !handle_value(memory.ptr())) {
    nb::raise_type_error("%s must be a Buffer, an array or an address, got %s", what, Py_TYPE(memory.ptr())->tp_name);
  }
  const CUdeviceptr address = to_unsigned(memory, what);
  if (!nb::isinstance<Buffer>(owner)) return {address, keep(nb::borrow(owner))};
  const auto& buffer = nb::cast<const Buffer&>(owner);
  if (buffer.is_closed()) throw std::invalid_argument(concat(what, "_owner is a closed Buffer"));
  return {address, buffer.share()};
}

void set_fill_value(FillPattern& pattern, nb::handle value) {
  const FillValue fill = to_fill_value(value);
  pattern.value = fill.pattern;
  pattern.element_size = fill.width;
}

FillPattern to_pattern(nb::handle value, nb::handle width, nb::handle height, nb::handle pitch) {
  FillPattern pattern{.width = to_unsigned(width, "width"),
                      .height = to_unsigned(height, "height"),
                      .pitch = to_unsigned(pitch, "pitch")};
  set_fill_value(pattern, value);
  return pattern;
}

HostFunction to_host_function(nb::handle function, nb::handle user_data) {
  static const Lazy foreign("graph._callbacks", "foreign_function");
  const nb::object found = foreign(function, user_data);
  if (found.is_none()) return {call_python, function.ptr(), keep(nb::borrow(function))};
  const auto run = reinterpret_cast<CUhostFn>(nb::cast<std::uintptr_t>(found[0]));
  void* const data = reinterpret_cast<void*>(to_unsigned(nb::object(found[1]), "user_data"));
  return [run, data, kept = keep(found)] {
    const InCallback in_callback;
    run(data);
  };
}

nb::object callable_in(const HostFunction& function) {
  return function.function == call_python ? nb::borrow(static_cast<PyObject*>(function.data)) : nb::none();
}

GraphCondition to_condition(nb::handle condition) {
  if (nb::isinstance<GraphCondition>(condition)) return nb::cast<GraphCondition>(condition);
  if (const auto raw = handle_value(condition.ptr(), HandleKind::graph_condition)) return {*raw};
  nb::raise_type_error("condition must be a GraphCondition from create_condition(), got %s",
                       Py_TYPE(condition.ptr())->tp_name);
}

std::optional<unsigned> to_default_value(nb::handle value) {
  if (value.is_none()) return {};
  return to_unsigned(value, "default_value", UINT32_MAX);
}

GraphCompleteOptions to_complete_options(nb::handle given) {
  static const Lazy dataclass("graph._options", "GraphCompleteOptions");
  if (given.is_none()) return {};
  const nb::object options = as_options(given, dataclass), stream = options.attr("upload_stream");
  return {.auto_free_on_launch = truth(options.attr("auto_free_on_launch")),
          .upload_stream = stream.is_none() ? Stream() : to_stream(stream),
          .device_launch = truth(options.attr("device_launch")),
          .use_node_priority = truth(options.attr("use_node_priority"))};
}

unsigned to_debug_flags(nb::handle options) {
  static const Lazy dataclass("graph._options", "GraphDebugPrintOptions");
  return options.is_none() ? 0 : nb::cast<unsigned>(as_options(options, dataclass).attr("_to_flags")());
}

void with_call(LaunchConfig config, nb::handle kernel, nb::handle given,
               const std::function<void(const LaunchConfig&, const KernelCall&)>& use) {
  const nb::tuple arguments(given);
  if (nb::isinstance<Kernel>(kernel)) {
    const auto native = nb::cast<Kernel>(kernel);
    KernelArguments packed(native, {PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()});
    return use(config, {.kernel = native,
                        .parameters = std::vector<void*>(packed.parameters(), packed.parameters() + arguments.size()),
                        .owners = packed.owners()});
  }
  if (!nb::hasattr(kernel, "_node_params")) {
    nb::raise_type_error("kernel must be a Kernel or a @cuda.jit kernel, got %s", Py_TYPE(kernel.ptr())->tp_name);
  }
  const nb::object node = kernel.attr("_node_params")(grid_in_blocks(config),
                                                      nb::make_tuple(config.block.x, config.block.y, config.block.z),
                                                      config.shmem_size, arguments);
  const auto bytes = nb::cast<nb::bytes>(node[1]);
  config.is_cooperative |= truth(node[2]);
  use(config, {.function = reinterpret_cast<CUfunction>(nb::cast<std::uintptr_t>(node[0])),
               .packed = {static_cast<const std::byte*>(bytes.data()), bytes.size()},
               .owners = {Owner(nullptr, PythonCall{keep(nb::make_tuple(kernel, arguments))}), keep(node)}});
}

nb::object python_overload_of(const KernelNode& node) {
  const nb::object kernels = imported("cupola._cuda");
  return kernels ? kernels.attr("overload_of")(reinterpret_cast<std::uintptr_t>(node.function())) : nb::none();
}

LaunchConfig written_config(const KernelNode& node) {
  LaunchConfig config = node.config();
  const nb::object overload = python_overload_of(node);
  const nb::object shape = overload.is_none()
                               ? overload
                               : overload.attr("_written_shape")(reinterpret_cast<std::uintptr_t>(node.function()));
  if (shape.is_none()) return config;
  const auto sizes = [&](int which) -> Dim3 {
    return {nb::cast<unsigned>(shape[which][0]), nb::cast<unsigned>(shape[which][1]),
            nb::cast<unsigned>(shape[which][2])};
  };
  config.grid = sizes(0);
  config.block = sizes(1);
  return config;
}

void reshape(const KernelNode& node, nb::handle overload, LaunchConfig config) {
  const std::vector<void*> parameters = node.parameters();
  nb::list addresses;
  for (void* parameter : parameters) addresses.append(reinterpret_cast<std::uintptr_t>(parameter));
  const nb::object function = overload.attr("_function_for")(
      grid_in_blocks(config), nb::make_tuple(config.block.x, config.block.y, config.block.z), config.shmem_size,
      addresses);
  config.is_cooperative |= truth(overload.attr("cooperative"));
  node.update(config, {.function = reinterpret_cast<CUfunction>(nb::cast<std::uintptr_t>(function)),
                       .parameters = parameters,
                       .owners = {keep(nb::borrow(overload))}});
}

nb::object python_call_of(const KernelNode& node) {
  const auto* call = node.owners().empty() ? nullptr : std::get_deleter<PythonCall>(node.owners().front());
  return call != nullptr ? kept_object(call->kernel_and_arguments) : nb::none();
}

}  // namespace cupola::python
