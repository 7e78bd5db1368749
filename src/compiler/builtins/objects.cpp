// Builtins that are settled at compile time: questions about types, and consteval.
#include <algorithm>

#include "compiler/builtins/builtin.hpp"
#include "compiler/codegen/convert.hpp"

namespace cupola::compiler {
namespace {

Value in_host(Call& c) {
  std::vector<Object> arguments;
  for (const Value& argument : c[0].members()) arguments.push_back(c.e.to_host(argument));
  return c.e.from_host(c.e.host.evaluate(c.e.to_host(builtin_value(c.name)), arguments, {}));
}

Value type_of(Call& c) {
  const Type& type = c[0].type;
  if (type.is(Kind::tuple) && type->object) return c.e.from_host(type->object);
  if (!type.is_number() && !type.is_time() && !type.is(Kind::vector)) c.refuse();
  return static_value(class_type(type));
}

bool is_instance(Call& c, const Type& type, const Value& cls) {
  if (cls.is(Kind::tuple)) {
    const Values choices = cls.members();
    return std::any_of(choices.begin(), choices.end(),
                       [&](const Value& choice) { return is_instance(c, type, choice); });
  }
  if (!cls.is(Kind::object)) c.refuse("the second argument must be a class");
  if (cls.type.is(Role::type)) return plain(type) == cls.type.element();
  constexpr std::pair<std::string_view, Kind> classes[] = {{"bool", Kind::boolean},
                                                           {"int", Kind::boolean},
                                                           {"int", Kind::integer},
                                                           {"float", Kind::real},
                                                           {"complex", Kind::complex},
                                                           {"tuple", Kind::tuple},
                                                           {"str", Kind::text},
                                                           {"str", Kind::string},
                                                           {"bytes", Kind::bytes},
                                                           {"slice", Kind::slice},
                                                           {"range", Kind::range},
                                                           {"numpy.ndarray", Kind::array},
                                                           {"numpy.integer", Kind::integer},
                                                           {"numpy.floating", Kind::real},
                                                           {"numpy.complexfloating", Kind::complex},
                                                           {"numpy.number", Kind::integer},
                                                           {"numpy.number", Kind::real},
                                                           {"numpy.number", Kind::complex}};
  if (!cls.type.is(Role::builtin)) return type->object == cls.type->object;
  bool known = false;
  for (const auto& [name, kind] : classes) {
    if (name == cls.type->label && kind == type.kind()) return true;
    known = known || name == cls.type->label;
  }
  if (!known) c.refuse("this class cannot be tested for");
  return false;
}

Value test_instance(Call& c) {
  if (!c[0].is(Kind::optional)) return truth_value(bit(is_instance(c, c[0].type, c[1])));
  return truth_value(c.e.bit_and(c[0].reg(), bit(is_instance(c, c[0].type.element(), c[1]))));
}

/// The interpreter has the host evaluate the argument; what is left here is to mark sequences for unrolling.
Value constant_value(Call& c) {
  if (c[0].type->members.empty()) return builtin_value("consteval.block");
  if (c[0].type->members.size() > 1) fail("consteval() takes one argument");
  Value value = c[0].member(0);
  if (!value.known() && !value.is(Kind::array)) fail_not_constant("the argument of consteval()");
  if (value.type.is(Role::other)) {
    value = c.e.from_host(c.e.host.evaluate(c.e.to_host(builtin_value("consteval.freeze")), {c.e.to_host(value)}, {}));
  }
  return value.is(Kind::tuple) || value.is(Kind::range) ? c.e.apply("literal_unroll", {value}) : value;
}

Value enter_block(Call& c) {
  if (c[0].type == builtin_type("consteval.block")) return builtin_value("consteval.block.__exit__");
  throw CompileError("the 'with' statement is not supported in kernels, except for 'with consteval():'",
                     CompileError::Cause::unsupported);
}

constexpr Builtin table[] = {
    {"type", "object", type_of},
    {"isinstance", "obj class_or_tuple", test_instance},
    {"getattr", "object name",
     [](Call& c) {
       if (!c[1].is(Kind::text)) fail_not_constant("the name of an attribute");
       return c.e.attribute(c[0], c[1].type->label);
     }},
    {"numpy.dtype", "dtype", [](Call& c) { return static_value(class_type(as_dtype(c.e, c[0]))); }},
    {"numpy.finfo", "*dtype", in_host},
    {"numpy.iinfo", "*dtype", in_host},
    {"numpy.datetime64", "*value", in_host},
    {"numpy.timedelta64", "value unit?",
     [](Call& c) {
       if (c[0].is(Kind::text))
         return c.e.from_host(c.e.host.evaluate(c.e.to_host(builtin_value(c.name)), {c.e.to_host(c[0])}, {}));
       return convert(c.e, c[0], time_type(Kind::timedelta, c.has(1) ? c[1].type->label : c[0].type->label));
     }},
    {"ord", "*c", in_host},
    {"consteval", "*value", constant_value},
    {"with.enter", "manager", enter_block},
    {"with.entered", "manager", [](Call&) { return builtin_value("consteval.block.__enter__"); }},
    {"consteval.block.__enter__", "", [](Call&) { return Value(); }},
    {"consteval.block.__exit__", "*exception", [](Call&) { return Value(); }},
};

}  // namespace

constexpr std::span<const Builtin> object_builtins = table;

}  // namespace cupola::compiler
