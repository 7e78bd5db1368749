#include "compiler/frontend/builtins/numpy_rules.hpp"

#include <algorithm>

#include "compiler/frontend/builtins/generators.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_python_integer(const Type& type) { return type->weak && type.is(Kind::integer); }

bool has_members(const Type& type) { return type.is(Kind::tuple) || type.is(Kind::structure); }

Reg overflows(Scope& e, Reg number, const Type& type) {
  if (type == uint64) return e.compare(Test::lt, number, i64(0));
  return e.compare(Test::ne, e.resize(e.resize(number, type.repr(), true), Repr::i64, type->is_signed), number);
}

/// NumPy has few operators on booleans, and Python takes them for integers.
Type type_for_booleans(const Call& c, const Type& type) {
  if (is_among(c.details.symbol, {"&", "|", "^"})) return type;
  if (type->weak) return weak(int64);
  if (c.details.op == Operator::sub || c.details.op == Operator::neg || c.details.op == Operator::pos)
    refuse_operands(c);
  return is_among(c.details.symbol, {"+", "*", "~"}) ? type : int8;
}

/// The type of `value` once its weak integers have yielded to the typed ones of `other`. A signed type takes only a
/// constant: there is no wrapping to keep, and int64 holds both.
Type yielded(Scope& e, const Value& value, const Type& other) {
  const Type& type = value.type;
  if (is_python_integer(type) && other.is(Kind::integer) && !other->weak) {
    return (value.known() ? overflows(e, value.reg(), other).is(0) : other.is_unsigned()) ? other : type;
  }
  if (!type->has_weak || !has_members(type) || !has_members(other) || type->members.size() != other->members.size()) {
    return type;
  }
  return changed(type, [&](TypeInfo& info) {
    for (std::size_t i = 0; i < info.members.size(); ++i)
      info.members[i] = yielded(e, value.member(i), other->members[i]);
  });
}

}  // namespace

Value with_numpy_types(Call& c, Value (*lower)(Call&)) {
  const Value last = c.arguments.back();
  const Operator op = c.details.op;
  Type type = numpy_type(c[0].type, last.type);
  if (type.is(Kind::boolean)) type = type_for_booleans(c, type);
  const bool inverts = op == Operator::pow && type->weak && last.known() && last.reg().bits < 0;
  if (type.is_integral() && (op == Operator::truediv || inverts)) type = type->weak ? weak(float64) : float64;
  for (Value& argument : c.arguments) {
    const bool counts = op == Operator::pow && &argument != &c[0] && argument.is(Kind::integer) && !type.is_integral();
    if (!counts) argument = fitted(c.e, argument, type);
  }
  return convert(c.e, lower(c), type);
}

Value fitted(Scope& e, const Value& value, const Type& type, Reg wanted) {
  if (!e.options.numpy_rules || !value.type->has_weak) return convert(e, value, type);
  if (has_members(value.type) && has_members(type) && value.type->members.size() == type->members.size()) {
    for (std::size_t i = 0; i < type->members.size(); ++i) fitted(e, value.member(i), type->members[i], wanted);
  } else if (is_python_integer(value.type) && type.is(Kind::integer)) {
    const Reg failed = overflows(e, value.reg(), type);
    if (failed.is(1)) fail("the Python integer ", value.reg().bits, " is out of bounds for ", type);
    e.raise_if(e.bit_and(wanted, failed), "OverflowError", concat("the Python integer {} is out of bounds for ", type),
               value.parts);
  }
  return convert(e, value, type);
}

bool has_own_numpy_form(std::string_view builtin, const Values& arguments) {
  if (builtin == "numpy.clip") return true;
  if (!is_among(builtin, {"sum", "math.prod"}) || arguments.empty()) return false;
  const Type& items = arguments[0].type;
  const auto is_typed_number = [](const Type& item) { return item.is_number() && !item->weak; };
  return !is_generator(arguments[0]) &&
         (items.is(Kind::iterator) || std::ranges::any_of(items->members, is_typed_number));
}

Value as_python(Scope& e, const Value& value) {
  if (!e.options.numpy_rules || value.type == uint64) return value;
  switch (value.type.kind()) {
    case Kind::boolean:
      return convert(e, value, weak(boolean));
    case Kind::integer:
      return convert(e, value, weak(int64));
    case Kind::real:
      return convert(e, value, weak(float64));
    case Kind::complex:
      return convert(e, value, weak(complex128));
    case Kind::range:
      return {composite_type(Kind::range, {weak(int64)}), value.parts};
    case Kind::tuple: {
      Values members = value.members();
      for (Value& member : members) member = as_python(e, member);
      return compose(*value.type, members);
    }
    default:
      return value;
  }
}

Value as_python_gives(Scope& e, std::string_view builtin, const Values& arguments, const Value& result) {
  const std::string_view leaf = builtin.substr(builtin.rfind('.') + 1);
  if (is_among(builtin, {"math.floor", "math.ceil", "math.trunc"})) return as_python(e, convert(e, result, int64));
  if (builtin.starts_with("math.") || builtin.starts_with("cmath.")) {
    // Here alone speed comes first: float32 is not widened, as Python would.
    const bool is_narrow =
        std::ranges::any_of(result.parts, [](Reg part) { return is_float(part.repr) && part.repr != Repr::f64; });
    return is_narrow || leaf == "prod" ? result : as_python(e, result);
  }
  const bool always =
      is_among(builtin,
               {"all", "any", "bool", "complex", "float", "hasattr", "int", "isinstance", "len", "ord", "range"}) ||
      is_among(leaf, {"bit_length", "contains", "grid", "gridsize", "index", "is_", "is_not", "item", "itemsize",
                      "laneid", "nbytes", "ndim", "not_", "shape", "size", "strides", "truth", "warpsize"}) ||
      (builtin.starts_with("cuda.") && is_among(leaf, {"x", "y", "z"})) ||
      (builtin == "round" && arguments.size() == 1);
  const auto is_python = [](const Value& each) {
    return each.type->weak || !(each.type.is_number() || each.is(Kind::array) || each.is(Kind::vector));
  };
  const bool follows = (builtin.starts_with("operator.") && is_among(leaf, {"eq", "ne", "lt", "le", "gt", "ge"})) ||
                       is_among(builtin, {"abs", "round", "number.real", "number.imag"});
  const bool has_class = !arguments.empty() && arguments[0].type.has_class() && builtin == "abs";
  return always || (follows && !has_class && std::ranges::all_of(arguments, is_python)) ? as_python(e, result) : result;
}

std::optional<Type> joined_type(Scope& e, const Value& a, const Value& b) {
  if (!e.options.numpy_rules) return unify(a.type, b.type);
  return unify(yielded(e, a, b.type), yielded(e, b, a.type));
}

}  // namespace cupola::compiler
