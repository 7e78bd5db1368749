// cupola._compiler: the frontend's types and its entry point.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>

#include "compiler/compiler.hpp"
#include "compiler/frontend/types/abi.hpp"
#include "compiler/frontend/types/signatures.hpp"
#include "python/compiler/python_host.hpp"

namespace cupola::python {
namespace {

using namespace compiler;
using namespace nb::literals;

constexpr std::string_view kind_names[] = {
    "none",     "boolean",    "integer",     "real",     "complex", "packed_float", "datetime", "timedelta",
    "chars",    "vector",     "enumeration", "optional", "tuple",   "structure",    "array",    "record",
    "pointer",  "tensor_map", "text",        "bytes",    "string",  "formatted",    "slice",    "range",
    "iterator", "closure",    "method",      "foreign",  "tile",    "handle",       "object"};
constexpr std::string_view role_names[] = {"other",        "literal",       "big_integer", "builtin", "reading",
                                           "function",     "overloaded",    "external",    "type",    "named_tuple",
                                           "frozen_class", "mutable_class", "exception"};
constexpr std::string_view repr_names[] = {"i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "ptr"};
constexpr std::string_view convention_names[] = {"launch", "numba_kernel", "numba_device", "c_device"};
constexpr std::string_view breakpoint_names[] = {"trap", "ignored", "prompt"};
static_assert(std::size(kind_names) == static_cast<std::size_t>(Kind::object) + 1);
static_assert(std::size(role_names) == static_cast<std::size_t>(Role::exception) + 1);

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw nb::value_error(concat("'", name, "' is not one of ", join(names, ", ")).c_str());
  return static_cast<Enum>(found - names.begin());
}

void make_type(Type* self, std::string_view kind, std::vector<Type> members, std::int64_t count, nb::handle label,
               nb::handle object, std::string_view role, std::string_view scalar, char layout, nb::handle fields,
               bool is_signed, bool weak, bool readonly, bool aligned, bool has_operators, std::int64_t rows,
               std::vector<std::int64_t> shape) {
  const nb::bytes text(nb::isinstance<nb::bytes>(label) ? nb::borrow(label) : label.attr("encode")("utf-8", "replace"));
  TypeInfo info{.kind = named<Kind>(kind_names, kind),
                .scalar = named<Repr>(repr_names, scalar),
                .is_signed = is_signed,
                .weak = weak,
                .readonly = readonly,
                .aligned = aligned,
                .has_operators = has_operators,
                .layout = layout,
                .role = named<Role>(role_names, role),
                .count = count,
                .rows = rows,
                .members = std::move(members),
                .label = std::string(text.c_str(), text.size()),
                .object = object.is_none() ? nullptr : hold(object),
                .shape = std::move(shape)};
  for (const nb::handle field : fields) {
    info.fields.push_back({nb::cast<std::string>(field[0]), nb::cast<std::int64_t>(field[1]),
                           nb::cast<std::vector<std::int64_t>>(field[2])});
  }
  new (self) Type(std::move(info));
}

void bind_type(nb::module_& m) {
  nb::class_<Type>(m, "Type", "The compiler's own form of a type.")
      .def("__init__", make_type, "kind"_a, "members"_a = nb::tuple(), "count"_a = 0, "label"_a = "",
           "object"_a.none() = nb::none(), "role"_a = "other", "scalar"_a = "i1", "layout"_a = 'C',
           "fields"_a = nb::tuple(), "signed"_a = false, "weak"_a = false, "readonly"_a = false, "aligned"_a = true,
           "has_operators"_a = false, "rows"_a = 0, "shape"_a = nb::tuple())
      .def_prop_ro("kind", [](const Type& t) { return kind_names[static_cast<int>(t.kind())]; })
      .def_prop_ro("role", [](const Type& t) { return role_names[static_cast<int>(t->role)]; })
      .def_prop_ro("name", [](const Type& t) { return t->name; })
      .def_prop_ro("key", [](const Type& t) { return nb::bytes(t->key.data(), t->key.size()); })
      .def_prop_ro("label", [](const Type& t) { return nb::bytes(t->label.data(), t->label.size()); })
      .def_prop_ro("object", [](const Type& t) { return unhold(t->object); })
      .def_prop_ro(
          "members", [](const Type& t) { return t->members; }, nb::rv_policy::move)
      .def_prop_ro("count", [](const Type& t) { return t->count; })
      .def_prop_ro("rows", [](const Type& t) { return t->rows; })
      .def_prop_ro("shape", [](const Type& t) { return t->shape; })
      .def_prop_ro("parts",
                   [](const Type& t) {
                     std::vector<std::string_view> names;
                     for (const Repr part : t->parts) names.push_back(repr_names[static_cast<int>(element_of(part))]);
                     return names;
                   })
      .def_prop_ro("fields",
                   [](const Type& t) {
                     nb::list fields;
                     for (const Field& each : t->fields) fields.append(nb::make_tuple(each.name, each.is_boxed));
                     return fields;
                   })
      .def_prop_ro("layout", [](const Type& t) { return t->layout; })
      .def_prop_ro("signed", [](const Type& t) { return t->is_signed; })
      .def_prop_ro("readonly", [](const Type& t) { return t->readonly; })
      .def_prop_ro("aligned", [](const Type& t) { return t->aligned; });
}

void bind_lowered(nb::module_& m) {
  nb::class_<ErrorSite>(m, "ErrorSite", "A place where a kernel can stop with an exception.")
      .def_ro("message", &ErrorSite::message)
      .def_ro("file", &ErrorSite::file)
      .def_ro("function", &ErrorSite::function)
      .def_ro("line", &ErrorSite::line);
  nb::class_<Lowered>(m, "Lowered", "A function as MLIR, with what its launcher needs to know.")
      .def_ro("mlir", &Lowered::mlir)
      .def_ro("symbol", &Lowered::symbol)
      .def_ro("errors", &Lowered::errors)
      .def_ro("moved_shared_bytes", &Lowered::moved_shared_bytes)
      .def_ro("is_tiled", &Lowered::is_tiled)
      .def_ro("cooperative", &Lowered::cooperative)
      .def_ro("needs_own_architecture", &Lowered::needs_own_architecture)
      .def_prop_ro("convention",
                   [](const Lowered& self) { return convention_names[static_cast<int>(self.convention)]; });
}

/// The routines, the types and the site for quitting, or None. The host must still be alive.
nb::object describe_trace(const Trace& trace) {
  if (!trace.is_on) return nb::none();
  nb::list routines;
  for (const auto& [function, lines] : trace.routines) {
    const nb::handle callable(static_cast<const PyObject*>(function->identity));
    routines.append(nb::make_tuple(callable, function->variables, std::vector(lines.begin(), lines.end())));
  }
  return nb::make_tuple(routines, std::vector(trace.types), std::int64_t{trace.quit_site} - 1);
}

nb::tuple lower(nb::handle host, nb::handle function, nb::handle arguments, std::optional<Type> result,
                std::string_view convention, std::string symbol, nb::handle options, unsigned compute_capability,
                std::string_view breakpoints, bool traced, nb::handle tiles) {
  Request request{.function = hold(function),
                  .result = std::move(result),
                  .convention = named<Convention>(convention_names, convention),
                  .symbol = std::move(symbol),
                  .options = options_from(options),
                  .compute_capability = compute_capability,
                  .breakpoints = named<Breakpoints>(breakpoint_names, breakpoints),
                  .traced = traced};
  if (!tiles.is_none()) request.tiles = {nb::cast<unsigned>(tiles[0]), nb::cast<unsigned>(tiles[1])};
  for (const nb::handle argument : arguments) request.arguments.push_back(constant_from(argument));
  PythonHost python_host(host);
  Compiled compiled = compile(python_host, request);
  nb::list annotations, exceptions, externals, widenings;
  for (const Annotation& each : compiled.annotations)
    annotations.append(nb::make_tuple(each.line, each.variable, each.type));
  for (const Raised& each : compiled.exceptions)
    exceptions.append(nb::make_tuple(unhold(each.object), each.class_name, each.by_user));
  for (const Object& each : compiled.externals) externals.append(unhold(each));
  for (const Widening& each : compiled.widenings)
    widenings.append(nb::make_tuple(each.where.file, each.where.position.line, each.what));
  return nb::make_tuple(std::move(compiled.lowered), std::move(compiled.result), annotations, exceptions, externals,
                        widenings, compiled.trace.has_breakpoint, describe_trace(compiled.trace));
}

void survey_function(nb::handle host, nb::handle function, nb::handle signature, nb::handle options) {
  Request request{.function = hold(function),
                  .result = nb::cast<std::optional<Type>>(signature[1]),
                  .convention = Convention::numba_device,
                  .options = options_from(options)};
  for (const nb::handle type : signature[0]) request.arguments.push_back({nb::cast<Type>(type)});
  PythonHost python_host(host);
  survey(python_host, request);
}

nb::list launch_parameters(const Type& type) {
  nb::list shapes;
  for (const EntryParameter& each : entry_parameters(type, Convention::launch))
    shapes.append(nb::make_tuple(each.size, each.alignment));
  return shapes;
}

/// Raises `Failure(cause, message, frames)`, which the Python layer turns into the error that the user sees.
void translate_error(const std::exception_ptr& thrown, void* failure) {
  try {
    std::rethrow_exception(thrown);
  } catch (const CompileError& error) {
    constexpr const char* causes[] = {"typing", "unsupported", "kernel_result", "not_literal",
                                      "value",  "feature",     "recursion",     "assertion"};
    nb::list frames;
    for (const auto& [file, function, position] : error.frames) {
      frames.append(nb::make_tuple(file, function, position.line, position.column, position.end_column));
    }
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(error.message.data(), std::ssize(error.message), "replace"));
    PyErr_SetObject(static_cast<PyObject*>(failure),
                    nb::make_tuple(causes[static_cast<int>(error.cause)], message, frames).ptr());
  }
}

}  // namespace
}  // namespace cupola::python

NB_MODULE(_compiler, m) {
  using namespace cupola::python;
  using namespace nanobind::literals;
  m.doc() = "The compiler's frontend: from bytecode to MLIR.";
  bind_type(m);
  bind_lowered(m);
  PyObject* failure = PyErr_NewException("cupola._compiler.Failure", PyExc_Exception, nullptr);
  m.attr("Failure") = nb::handle(failure);
  nb::register_exception_translator(translate_error, failure);
  m.def("lower", lower, "host"_a, "function"_a, "arguments"_a, "result"_a.none(), "convention"_a, "symbol"_a,
        "options"_a, "compute_capability"_a, "breakpoints"_a, "traced"_a, "tiles"_a.none() = nb::none(),
        "Type and lower a function. Gives the Lowered, the result type, annotations, exceptions, externals, "
        "widenings, whether it has a breakpoint, and the tables of its trace. For a tile kernel, `tiles` are its warps "
        "and its occupancy.");
  m.def("survey", survey_function, "host"_a, "function"_a, "signature"_a, "options"_a,
        "Ask the host all that lowering the function would.");
  m.def("launch_parameters", launch_parameters, "type"_a,
        "The size and the alignment of each parameter that an argument of a launched kernel becomes.");
  m.def("best_signatures", cupola::compiler::best_signatures, "given"_a, "lists"_a,
        "The positions of the lists of parameter types that fit the given types best.");
}
