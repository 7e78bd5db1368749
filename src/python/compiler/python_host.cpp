#include "python/compiler/python_host.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace cupola::python {

using namespace compiler;

namespace {

template <class T>
T field(nb::handle owner, const char* name) {
  return nb::cast<T>(owner.attr(name));
}

nb::tuple pair_from(const Constant& constant) {
  nb::list parts;
  for (const auto& part : constant.parts) {
    if (const auto* real = std::get_if<double>(&part)) {
      parts.append(*real);
    } else {
      parts.append(std::get<std::int64_t>(part));
    }
  }
  return nb::make_tuple(Type(constant.type), parts);
}

Signature signature_from(nb::handle pair) {
  return {nb::cast<std::vector<Type>>(pair[0]), nb::cast<std::optional<Type>>(pair[1])};
}

/// From (opcode, number, payload, position), where the payload is a name, names, a flag or an object.
Bytecode bytecode_from(nb::handle item, int index) {
  const nb::object payload = item[2], position = item[3];
  Bytecode code{.opcode = opcode_named(nb::cast<std::string_view>(item[0])),
                .number = nb::cast<int>(item[1]),
                .position = {nb::cast<int>(position[0]), nb::cast<int>(position[1]), nb::cast<int>(position[2])},
                .origin = index};
  if (code.opcode == Opcode::constant || code.opcode == Opcode::function) {
    code.object = hold(payload);
  } else if (nb::isinstance<nb::str>(payload)) {
    code.name = nb::cast<std::string>(payload);
  } else if (nb::isinstance<nb::tuple>(payload)) {
    code.names = nb::cast<std::vector<std::string>>(payload);
  } else if (!payload.is_none()) {
    code.extra = nb::cast<int>(payload);
  }
  return code;
}

Function function_from(nb::handle source) {
  Function function{.name = field<std::string>(source, "name"),
                    .file = field<std::string>(source, "file"),
                    .line = field<int>(source, "line"),
                    .variables = field<std::vector<std::string>>(source, "variables"),
                    .positional = field<std::size_t>(source, "positional"),
                    .variadic = field<bool>(source, "variadic"),
                    .captures = field<std::size_t>(source, "captures"),
                    .generator = field<bool>(source, "generator"),
                    .one_to_one = field<bool>(source, "one_to_one"),
                    .library = field<bool>(source, "library"),
                    .always_inline = field<bool>(source, "always_inline"),
                    .expanded = field<bool>(source, "expanded"),
                    .options = options_from(source.attr("options"))};
  for (const nb::handle item : source.attr("code")) {
    function.code.push_back(bytecode_from(item, static_cast<int>(function.code.size())));
  }
  for (const nb::handle parameter : source.attr("parameters")) {
    function.parameters.push_back(
        {nb::cast<std::string>(parameter[0]), nb::len(parameter) > 1 ? hold(parameter[1]) : nullptr});
  }
  for (const nb::handle declared : source.attr("declared")) function.declared.push_back(signature_from(declared));
  return function;
}

}  // namespace

Object hold(nb::handle object) {
  return {object.inc_ref().ptr(), [](void* held) { Py_DECREF(static_cast<PyObject*>(held)); }};
}

nb::object unhold(const Object& object) {
  return object ? nb::borrow(static_cast<PyObject*>(object.get())) : nb::none();
}

Constant constant_from(nb::handle pair) {
  Constant constant{nb::cast<Type>(pair[0])};
  for (const nb::handle part : pair[1]) {
    if (nb::isinstance<nb::bytes>(part)) {
      const auto data = nb::borrow<nb::bytes>(part);
      constant.parts.emplace_back(std::make_shared<const std::string>(data.c_str(), data.size()));
    } else if (nb::isinstance<nb::float_>(part)) {
      constant.parts.emplace_back(nb::cast<double>(part));
    } else {
      constant.parts.emplace_back(static_cast<std::int64_t>(PyLong_AsUnsignedLongLongMask(part.ptr())));
    }
  }
  if (!constant.parts.empty() && constant.parts.size() != constant.type->parts.size()) {
    fail("a constant does not match its type, ", constant.type);
  }
  return constant;
}

Options options_from(nb::handle options) {
  return {.fastmath = field<bool>(options, "fastmath"),
          .debug = field<bool>(options, "debug"),
          .lineinfo = field<bool>(options, "lineinfo"),
          .boundscheck = field<bool>(options, "boundscheck"),
          .weak_scalars = field<bool>(options, "weak_scalars"),
          .numpy_rules = field<bool>(options, "numpy_rules")};
}

nb::object PythonHost::ask(const char* method, const nb::tuple& arguments) const {
  try {
    return host_.attr(method)(*arguments);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail(nb::cast<std::string>(host_.attr("explain")(error.value())));
  }
}

const Function& PythonHost::function(const Object& callable) {
  const auto found = functions_.find(callable);
  if (found != functions_.end()) return found->second;
  if (const nb::object owner = ask("host_of", nb::make_tuple(unhold(callable))); !owner.is(host_)) {
    auto& other = root_.others_[owner.ptr()];
    if (!other) other = std::make_unique<PythonHost>(owner, &root_);
    return other->function(callable);
  }
  Function function = function_from(ask("function", nb::make_tuple(unhold(callable))));
  function.host = this;
  function.identity = callable.get();
  return functions_.emplace(callable, std::move(function)).first->second;
}

bool PythonHost::is_overloaded(const std::string& builtin) {
  const auto [found, added] = overloaded_.try_emplace(builtin);
  if (added) found->second = nb::cast<bool>(ask("is_overloaded", nb::make_tuple(builtin)));
  return found->second;
}

External PythonHost::external(const Object& callable) {
  const nb::object found = ask("external", nb::make_tuple(unhold(callable)));
  return {nb::cast<std::string>(found[0]), signature_from(found[1]), nb::cast<bool>(found[2]),
          nb::cast<bool>(found[3])};
}

const Constant& PythonHost::constant(const Object& object) {
  const auto found = constants_.find(object);
  if (found != constants_.end()) return found->second;
  return constants_.emplace(object, constant_from(ask("constant", nb::make_tuple(unhold(object))))).first->second;
}

Object PythonHost::object(const Constant& constant) { return hold(ask("value", pair_from(constant))); }

Object PythonHost::attribute(const Object& object, const std::string& name) {
  const nb::object found = ask("attribute", nb::make_tuple(unhold(object), name));
  return nb::len(found) != 0 ? hold(found[0]) : nullptr;
}

Object PythonHost::evaluate(const Object& callee, const std::vector<Object>& arguments,
                            const std::vector<std::string>& keywords) {
  nb::list values;
  for (const Object& argument : arguments) values.append(unhold(argument));
  return hold(ask("evaluate", nb::make_tuple(unhold(callee), values, keywords)));
}

std::variant<std::monostate, Object, Snippet> PythonHost::overload(const Type& callee,
                                                                   const std::vector<Constant>& arguments,
                                                                   const std::vector<std::string>& keywords,
                                                                   bool own_only) {
  nb::list pairs;
  for (const Constant& argument : arguments) pairs.append(pair_from(argument));
  const nb::object found = ask("overload", nb::make_tuple(Type(callee), pairs, keywords, own_only));
  if (found.is_none()) return {};
  if (!nb::isinstance<nb::tuple>(found)) return hold(found);
  Snippet snippet{signature_from(found[0]), nb::cast<std::string>(found[1]), nb::cast<std::string>(found[2]),
                  nb::cast<bool>(found[3])};
  if (snippet.text.empty()) {
    snippet.modules = nb::cast<std::vector<std::string>>(found[4]);
    for (const nb::handle each : found[5])
      snippet.exceptions.emplace_back(hold(each[0]), nb::cast<std::string>(each[1]));
    snippet.is_subscript = nb::cast<bool>(found[6]);
  }
  return snippet;
}

void PythonHost::check_interrupt() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

std::optional<Host::Member> PythonHost::member(const Type& owner, const std::string& name) {
  const nb::object found = ask("member", nb::make_tuple(Type(owner), name));
  if (found.is_none()) return std::nullopt;
  return Member{nb::cast<Type>(found[0]), nb::cast<bool>(found[1])};
}

}  // namespace cupola::python
