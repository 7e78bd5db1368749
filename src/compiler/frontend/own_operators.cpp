// The meanings that a program gives to operators and other builtins. They come before the language's own.
#include <algorithm>

#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/interpreter.hpp"

namespace cupola::compiler {
namespace {

/// The special methods that Python tries for a builtin.
struct Protocol {
  std::string_view builtin, method;
  std::string_view reflected;  ///< Of the right operand.
  bool compares = false;       ///< A tuple has this method, so on the left it never leaves the matter to the right.
};

constexpr Protocol protocols[] = {
    {"operator.add", "__add__", "__radd__"},
    {"operator.sub", "__sub__", "__rsub__"},
    {"operator.mul", "__mul__", "__rmul__"},
    {"operator.matmul", "__matmul__", "__rmatmul__"},
    {"operator.truediv", "__truediv__", "__rtruediv__"},
    {"operator.floordiv", "__floordiv__", "__rfloordiv__"},
    {"operator.mod", "__mod__", "__rmod__"},
    {"operator.pow", "__pow__", "__rpow__"},
    {"operator.and_", "__and__", "__rand__"},
    {"operator.or_", "__or__", "__ror__"},
    {"operator.xor", "__xor__", "__rxor__"},
    {"operator.lshift", "__lshift__", "__rlshift__"},
    {"operator.rshift", "__rshift__", "__rrshift__"},
    {"divmod", "__divmod__", "__rdivmod__"},
    {"operator.eq", "__eq__", "__eq__", true},
    {"operator.ne", "__ne__", "__ne__", true},
    {"operator.lt", "__lt__", "__gt__", true},
    {"operator.le", "__le__", "__ge__", true},
    {"operator.gt", "__gt__", "__lt__", true},
    {"operator.ge", "__ge__", "__le__", true},
    {"operator.iadd", "__iadd__"},
    {"operator.isub", "__isub__"},
    {"operator.imul", "__imul__"},
    {"operator.imatmul", "__imatmul__"},
    {"operator.itruediv", "__itruediv__"},
    {"operator.ifloordiv", "__ifloordiv__"},
    {"operator.imod", "__imod__"},
    {"operator.ipow", "__ipow__"},
    {"operator.iand", "__iand__"},
    {"operator.ior", "__ior__"},
    {"operator.ixor", "__ixor__"},
    {"operator.ilshift", "__ilshift__"},
    {"operator.irshift", "__irshift__"},
    {"operator.neg", "__neg__"},
    {"operator.pos", "__pos__"},
    {"operator.invert", "__invert__"},
    {"operator.abs", "__abs__"},
    {"operator.contains", "__contains__"},
    {"operator.getitem", "__getitem__"},
    {"operator.setitem", "__setitem__"},
    {"operator.index", "__index__"},
    {"abs", "__abs__"},
    {"bool", "__bool__"},
    {"complex", "__complex__"},
    {"float", "__float__"},
    {"int", "__int__"},
    {"iter", "__iter__"},
    {"len", "__len__"},
    {"reversed", "__reversed__"},
    {"round", "__round__"},
};

/// Whether None is an operand like any other, so that the builtin itself looks into an optional.
bool takes_none(std::string_view builtin) {
  constexpr std::string_view names[] = {"bool",        "operator.truth", "operator.not_",  "operator.eq",
                                        "operator.ne", "operator.is_",   "operator.is_not"};
  return std::ranges::count(names, builtin) != 0;
}

}  // namespace

bool concerns_class(const Values& values) {
  return std::ranges::any_of(values, [](const Value& value) {
    return (value.is(Kind::optional) ? value.type.element() : value.type).has_class();
  });
}

std::optional<Value> Interpreter::call_special_method(std::string_view name, const Values& arguments) {
  const Type& owner = arguments[0].type;
  const auto method = owner->has_operators && !name.empty() ? host.member(owner, std::string(name)) : std::nullopt;
  if (!method) return std::nullopt;
  const Value result = apply(static_value(method->callee), {arguments});
  const bool declined = result.type.is(Role::builtin) && result.type->label == "NotImplemented";
  return declined ? std::nullopt : std::optional(result);
}

std::optional<Value> Interpreter::call_own(const Type& builtin, const Arguments& given) {
  const std::string& name = builtin->label;
  const Protocol* protocol = std::ranges::find(protocols, name, &Protocol::builtin);
  const auto is_foreign = [](const Value& each) {
    return (each.is(Kind::optional) ? each.type.element() : each.type).is(Kind::foreign);
  };
  const bool is_overloaded = host.is_overloaded(name) || std::ranges::any_of(given.values, is_foreign);
  const bool has_protocol = protocol != std::end(protocols);
  if (!is_overloaded && !has_protocol) return std::nullopt;
  Arguments arguments = given;
  for (Value& argument : arguments.values) {
    if (!takes_none(name) && concerns_class({argument})) argument = present(*this, argument);
  }
  if (is_overloaded) {
    if (auto result = call_overload(builtin, arguments, true)) return result;
  }
  const Values& values = arguments.values;
  if (!has_protocol || !arguments.keywords.empty() || values.empty()) return std::nullopt;
  if (protocol->compares && std::ranges::any_of(values, [](const Value& each) { return each.is(Kind::optional); })) {
    return std::nullopt;
  }
  if (auto result = call_special_method(protocol->method, values)) return result;
  const Type& left = values[0].type;
  if (values.size() != 2 || left.is(Kind::array) || (protocol->compares && left.is(Kind::tuple) && left.has_class())) {
    return std::nullopt;
  }
  return call_special_method(protocol->reflected, {values[1], values[0]});
}

std::optional<Value> Interpreter::own_operation(std::string_view builtin, const Values& arguments) {
  if (std::ranges::none_of(arguments, [](const Value& each) { return each.type.has_class(); })) return std::nullopt;
  return call_own(builtin_type(builtin), {arguments});
}

Value Interpreter::apply_written(const Value& callee, Arguments arguments) {
  if (!callee.type.is(Role::builtin) || instance_.function->library || concerns_class(arguments.values)) {
    return apply(callee, std::move(arguments));
  }
  std::vector<Type> candidates = {callee.type};
  if (!arguments.values.empty() && !arguments.values[0].is(Kind::array)) {
    const std::string plain_form = without_assignment(callee.type->label);
    if (plain_form != callee.type->label) candidates.push_back(builtin_type(plain_form));
  }
  for (const Type& candidate : candidates) {
    if (!host.is_overloaded(candidate->label)) continue;
    const std::size_t start = mark();
    try {
      if (auto result = call_own(candidate, arguments)) return *std::move(result);
    } catch (const CompileError&) {  // As in Numba, an overload that does not compile for these types declines them.
      rewind(start);
    }
  }
  return apply(callee, std::move(arguments));
}

}  // namespace cupola::compiler
