// Python's forms of what graphs are made of.
#pragma once

#include "cupola/graph.hpp"
#include "python/support/binding.hpp"

namespace cupola::python {

void bind_definition(nb::module_& m);
void bind_nodes(nb::module_& m);
void bind_executable(nb::module_& m);
void bind_builder(nb::module_& m);
void bind_host_calls(nb::module_& m);

/// What the driver's `function` of CUDA 13.1 numbers this object as. With an older driver it raises VersionError.
std::uint64_t driver_id(const char* function, const void* handle);

/// The one Python object for `node`, of the class for its type.
nb::object node_object(const GraphNode& node);

/// From a Buffer or a contiguous array, or from an address and what keeps it alive. `what` is the parameter's name.
GraphOperand to_operand(nb::handle memory, nb::handle owner, const char* what);

/// Sets the value and the element size from an int, which is one byte, or from an object with 1, 2 or 4 bytes.
void set_fill_value(FillPattern& pattern, nb::handle value);
FillPattern to_pattern(nb::handle value, nb::handle width, nb::handle height, nb::handle pitch);

HostFunction to_host_function(nb::handle function, nb::handle user_data);
/// None unless the function came from a Python callable.
nb::object callable_in(const HostFunction& function);

GraphCondition to_condition(nb::handle condition);
std::optional<unsigned> to_default_value(nb::handle value);
GraphCompleteOptions to_complete_options(nb::handle options);
unsigned to_debug_flags(nb::handle options);

/// Calls `use` with the launch of a Kernel or of a `@cuda.jit` kernel. The call is valid only meanwhile.
void with_call(LaunchConfig config, nb::handle kernel, nb::handle arguments,
               const std::function<void(const LaunchConfig&, const KernelCall&)>& use);

/// The overload of a `@cuda.jit` kernel that the node runs a version of, though it was captured or copied; or else
/// None.
nb::object python_overload_of(const KernelNode& node);
/// The launch as the program gave it, though the kernel may have been remapped.
LaunchConfig written_config(const KernelNode& node);
/// Gives such a node another shape, and the version that fits it.
void reshape(const KernelNode& node, nb::handle overload, LaunchConfig config);

/// The `@cuda.jit` kernel that the node was given and its arguments, as a tuple; or else None.
nb::object python_call_of(const KernelNode& node);

}  // namespace cupola::python
