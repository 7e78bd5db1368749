// Builtins that are settled at compile time: questions about types, and consteval.
#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"

namespace cupola::compiler {
namespace {

/// A function of constants and dtypes. A run-time number stands for its dtype if NumPy lets it, `by_type`.
template <bool by_type>
Value in_host(Call& c) {
  Values arguments = c[0].members();
  for (Value& argument : arguments) {
    if (by_type && argument.is(Kind::array)) argument = static_value(class_type(argument.type.element()));
    if (by_type && argument.type.is_number()) argument = static_value(class_type(argument.type));
    if (argument.type.is(Role::type)) argument = static_value(class_type(argument.type.element()));
  }
  return c.e.evaluate(c.name, arguments);
}

std::optional<Value> attribute_if_any(Call& c) {
  if (!c[1].is(Kind::text)) fail_not_constant("the name of an attribute");
  return c.e.find_attribute(c[0], c[1].type->label);
}

Value get_attribute(Call& c) {
  if (auto found = attribute_if_any(c)) return *std::move(found);
  return c[2].type->members.empty() ? c.e.attribute(c[0], c[1].type->label) : c[2].member(0);
}

/// The first argument is a constant string and the name of its method.
Value call_text_method(Call& c) {
  if (!c[1].known()) fail_not_constant("an argument of a string's method");
  return c.e.evaluate(c.name, c.arguments);
}

Value code_point(Call& c) {
  if (!c[0].is(Kind::chars)) return c.e.evaluate(c.name, c.arguments);
  return index_value(c.e.resize(c[0].reg(), Repr::i64, false));
}

template <Kind kind>
Value make_time(Call& c) {
  if (c[0].is(Kind::text)) return c.e.evaluate(c.name, c.has(1) ? c.arguments : Values{c[0]});
  if (c.has(1) && !c[1].is(Kind::text)) fail_not_constant("a unit of time");
  const Value unit = c.has(1) ? c[1] : static_value(text_type(c[0].type.is_time() ? c[0].type->label : ""));
  if (c.has(1)) c.e.evaluate(c.name, {index_value(i64(0)), unit});  // NumPy checks the unit.
  return convert(c.e, c[0], time_type(kind, unit.type->label));
}

Value target_options(Call& c) {
  const Options& options = c.e.options;
  Values values{index_value(i64(c.e.module.compute_capability))};
  for (const bool flag : {options.fastmath, options.debug, options.lineinfo, options.boundscheck}) {
    values.push_back(truth_value(bit(flag)));
  }
  return c.e.evaluate(c.name, values);
}

Value type_of(Call& c) {
  const Type& type = c[0].type;
  if (type.is(Kind::foreign)) return static_value(class_type(type));
  if (type.has_class() && type->object && !type->label.empty()) return c.e.from_host(type->object);
  if (!type.is_number() && !type.is_time() && !type.is(Kind::vector)) c.refuse();
  return static_value(class_type(type));
}

bool is_instance(Call& c, const Type& type, const Value& cls) {
  if (cls.type.is(Role::other) && c.e.host.attribute(cls.type->object, "__args__")) {  // As `int | float` has.
    return is_instance(c, type, c.e.attribute(cls, "__args__"));
  }
  if (cls.is(Kind::tuple)) {
    const Values choices = cls.members();
    return std::any_of(choices.begin(), choices.end(),
                       [&](const Value& choice) { return is_instance(c, type, choice); });
  }
  if (!cls.is(Kind::object)) c.refuse("the second argument must be a class");
  if (c.e.options.numpy_rules && type.is_number()) {  // Python's own numbers and NumPy's are told apart.
    const bool of_python = cls.type.is(Role::builtin) && !cls.type->label.starts_with("numpy.");
    if (type->weak ? !of_python : of_python && type.is_integral()) return false;
  }
  if (cls.type.is(Role::type)) return plain(type) == cls.type.element();
  // As in Numba and NumPy, a number of another width is none of Python's own.
  const std::pair<std::string_view, const Type&> numbers[] = {
      {"int", int64}, {"float", float64}, {"complex", complex128}};
  for (const auto& [name, number] : numbers) {
    if (!cls.type.is(Role::builtin) || name != cls.type->label) continue;
    return plain(type) == number || (number == int64 && type.is(Kind::boolean));
  }
  if (cls.type.is(Role::builtin) && (type.is_list() || cls.type->label == "list"))
    return type.is_list() && cls.type->label == "list";
  constexpr std::pair<std::string_view, Kind> classes[] = {{"bool", Kind::boolean},
                                                           {"tuple", Kind::tuple},
                                                           {"str", Kind::text},
                                                           {"str", Kind::string},
                                                           {"bytes", Kind::bytes},
                                                           {"slice", Kind::slice},
                                                           {"range", Kind::range},
                                                           {"numpy.ndarray", Kind::array},
                                                           {"numpy.integer", Kind::integer},
                                                           {"numpy.floating", Kind::real},
                                                           {"numpy.inexact", Kind::real},
                                                           {"numpy.inexact", Kind::complex},
                                                           {"numpy.complexfloating", Kind::complex},
                                                           {"numpy.number", Kind::integer},
                                                           {"numpy.number", Kind::real},
                                                           {"numpy.number", Kind::complex}};
  if (!cls.type.is(Role::builtin)) {
    if (type->object == cls.type->object) return true;
    return truth(c.e, c.e.evaluate("isinstance.by_type", {c.e.describe_type(type), cls})).is(1);
  }
  if (cls.type->label.ends_with("signedinteger")) {
    return type.is(Kind::integer) && type->is_signed == (cls.type->label == "numpy.signedinteger");
  }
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
  if (value.type.is(Role::other)) value = c.e.evaluate("consteval.freeze", {value});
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
    {"getattr", "object name *default", get_attribute},
    {"hasattr", "obj name", [](Call& c) { return truth_value(bit(attribute_if_any(c).has_value())); }},
    {"numpy.dtype", "dtype", [](Call& c) { return static_value(class_type(as_dtype(c.e, c[0]))); }},
    {"numpy.finfo", "*dtype", in_host<true>},
    {"numpy.iinfo", "*dtype", in_host<true>},
    {"numpy.issubdtype", "*dtypes", in_host<false>},
    {"numpy.result_type", "*dtypes", in_host<true>},
    {"numpy.promote_types", "*dtypes", in_host<false>},
    {"numpy.can_cast", "*dtypes", in_host<false>},
    {"numpy.datetime64", "value unit?", make_time<Kind::datetime>},
    {"numpy.timedelta64", "value unit?", make_time<Kind::timedelta>},
    {"ord", "c", code_point},
    {"text.call", "method *arguments", call_text_method},
    {"chr", "*i", in_host<false>},
    {"literally", "obj",
     [](Call& c) -> Value {
       if (c[0].fixed()) return c[0];
       throw CompileError(
           "the argument of literally() must be known at compile time, or come from the kernel's arguments alone",
           CompileError::Cause::not_literal);
     }},
    {"consteval.options", "", target_options},
    {"consteval", "*value", constant_value},
    {"with.enter", "manager", enter_block},
    {"with.entered", "manager", [](Call&) { return builtin_value("consteval.block.__enter__"); }},
    {"consteval.block.__enter__", "", [](Call&) { return Value(); }},
    {"consteval.block.__exit__", "*exception", [](Call&) { return Value(); }},
};

}  // namespace

constexpr std::span<const Builtin> object_builtins = table;

}  // namespace cupola::compiler
