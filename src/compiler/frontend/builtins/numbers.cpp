// Casts, abs and round, the members of numbers, and operations on bits.
#include <cmath>

#include "compiler/frontend/builtins/exact.hpp"
#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

/// `float("inf")` and `int("12")` are worked out at compile time.
std::optional<Value> parsed(Call& c) {
  if (!c[0].is(Kind::text) && !c[0].type.is(Role::big_integer)) return std::nullopt;
  return c.e.evaluate(c.name, {c[0]});
}

Value make_vector(Call& c, const Type& type, const Values& sources) {
  if (sources.empty()) return zero_value(type);
  if (sources.size() == 1 && !sources[0].is(Kind::vector)) return convert(c.e, sources[0], type);
  if (type->rows && std::ssize(sources) != type->count)
    return convert(c.e, sources.size() == 1 ? sources[0] : tuple_value(sources), type);
  Value vector{type};
  for (const Value& source : sources) {
    for (const Value& item : source.is(Kind::vector) ? lanes_of(source) : Values{source}) {
      vector.parts.push_back(convert(c.e, item, type.element()).reg());
    }
  }
  if (std::ssize(vector.parts) != type->count)
    fail(type, "() takes ", type->count, " elements, not ", describe(sources));
  return vector;
}

Value make_complex(Call& c, const Type& type, const Value& real_part, const Value& imaginary) {
  const Value first = convert(c.e, real_part, type), second = convert(c.e, imaginary, type);
  const Reg re = imaginary.is(Kind::complex) ? c.e.sub(first.parts[0], second.parts[1]) : first.parts[0];
  return {type, {re, real_part.is(Kind::complex) ? c.e.add(first.parts[1], second.parts[0]) : second.parts[0]}};
}

Value cast(Call& c) {
  const Type& type = c[0].type.element();
  const Values given = c[1].members();
  if (type.is(Kind::vector)) return make_vector(c, type, given);
  if (type.is(Kind::record) && !type->label.empty()) return c.e.apply(c.e.from_host(type->object), {given});
  if (given.empty()) return zero_value(type);
  if (type.is(Kind::complex) && given.size() == 2) return make_complex(c, type, given[0], given[1]);
  if (given.size() != 1) fail(type, "() takes one argument, not ", describe(given));
  const Value& value = given[0];
  if (value.is(Kind::text) && type.is_number())
    return convert(c.e, c.e.apply(type.is_integral() ? "int" : "float", given), type);
  if (value.is(Kind::tuple) && type.is_number()) return array_from_tuple(c.e, value, type).value();
  const bool has_address = value.is(Kind::array) || value.is(Kind::record) || value.is(Kind::pointer);
  if (has_address && type.is(Kind::pointer)) return scalar(type, value.reg());
  if (value.is(Kind::array) && type.is_number()) {
    return value.type.rank() == 0 ? convert(c.e, load(c.e, ArrayView(value).first()), type)
                                  : c.e.apply("array.astype", {value, c[0]});
  }
  return convert(c.e, value, type);
}

Value to_int(Call& c) {
  if (!c.has(0)) return zero_value(int64);
  if (auto value = parsed(c)) return *value;
  const Value value = c[0].type.is_time() ? c[0] : c.number(0);
  return value.is(Kind::integer) ? value : convert(c.e, value, int64);
}

Value to_float(Call& c) {
  if (!c.has(0)) return zero_value(float64);
  if (auto value = parsed(c)) return *value;
  const Value value = c.number(0);
  return value.is(Kind::real) ? value : convert(c.e, value, float64);
}

Value to_complex(Call& c) {
  if (!c.has(0)) return zero_value(complex128);
  if (auto value = parsed(c)) return *value;
  if (c[0].is(Kind::vector) && !c.has(1)) {
    return convert(c.e, c[0], at_least_single(c[0].type.element()) == float32 ? complex64 : complex128);
  }
  const Value first = c.number(0), second = c.has(1) ? c.number(1) : first;
  const auto widens = [](const Value& part) { return !part.is(Kind::real) && !part.type->weak; };
  const bool single = arithmetic_type(first.type, second.type) == float32 && !widens(first) && !widens(second);
  const Type& type = single ? complex64 : complex128;
  return c.has(1) ? make_complex(c, type, first, second) : convert(c.e, first, type);
}

Value absolute(Call& c) {
  if (auto result = over_arrays(c)) return *result;
  if (c[0].is(Kind::timedelta)) return scalar(c[0].type, c.e.abs(c[0].reg()));
  const Value value = c.number(0);
  if (value.is(Kind::boolean)) return c.e.options.numpy_rules && !value.type->weak ? value : convert(c.e, value, int8);
  if (value.type.is_unsigned()) return value;
  if (!value.is(Kind::complex)) return scalar(value.type, c.e.abs(value.reg()));
  const Value wide = convert(c.e, value, at_least_single(value.type));
  return convert(c.e, scalar(wide.type.element(), exact_hypot(c.e, wide.parts[0], wide.parts[1])),
                 value.type.element());
}

Value round(Call& c) {
  const Value value = c.number(0);
  if (value.is(Kind::complex)) c.refuse();
  if (c.has(1)) {
    const Value digits = c.number(1);  // Numba-CUDA takes a float too, and then rounds an integer as a float.
    const Type type = digits.is(Kind::real) && value.type.is_integral() ? arithmetic_type(value.type, float32)
                                                                        : arithmetic_type(value.type, value.type);
    return c.e.apply("round.digits", {convert(c.e, value, at_least_single(type)), c.e.apply("int", {digits})});
  }
  if (value.type.is_integral()) return convert(c.e, value, int64);
  if (value.known()) return convert(c.e, scalar(float64, real(Repr::f64, std::nearbyint(value.reg().real()))), int64);
  return convert(c.e, scalar(value.type, math_op(c.e, "roundeven", value.parts)), int64);
}

template <int index>
Value component(Call& c) {
  if (c[0].is(Kind::complex)) return scalar(c[0].type.element(), c[0].parts[index]);
  return index == 0 ? c[0] : zero_value(c[0].type);
}

Value conjugate(Call& c) {
  const Value value = c.number(0);
  return value.is(Kind::complex) ? Value{value.type, {value.parts[0], c.e.neg(value.parts[1])}} : value;
}

Value view(Call& c) {
  const Type to = as_dtype(c.e, c[1]);
  const auto is_plain = [](const Type& type) { return type.is_ordered() || type.is_time(); };
  if (!is_plain(c[0].type) || !is_plain(to) || bit_width(to.repr()) != bit_width(c[0].reg().repr)) {
    fail("cannot view ", c[0].type, " as ", to, ": both must be real numbers of one size");
  }
  return scalar(to, c.e.reinterpret(c[0].reg(), to.repr()));
}

Value integer_argument(Call& c) {
  const Value value = c.number(0);
  if (!value.type.is_integral()) c.refuse();
  return value.is(Kind::boolean) ? convert(c.e, value, uint8) : Value{plain(value.type), value.parts};
}

/// Numba-CUDA's intrinsics take a float too, as the first integer type that they list.
Value intrinsic_argument(Call& c, const Type& for_float) {
  return c.number(0).is(Kind::real) ? convert(c.e, c.number(0), for_float) : integer_argument(c);
}

template <bool of_magnitude>
Value count_ones(Call& c) {
  const Value value = of_magnitude ? integer_argument(c) : intrinsic_argument(c, int8);
  const Reg bits = of_magnitude && value.type->is_signed ? c.e.abs(value.reg()) : value.reg();
  if (bits.known()) return scalar(value.type, integer(bits.repr, std::popcount(bits.unsigned_bits())));
  return scalar(value.type, c.e.intrinsic("ctpop", {bits.repr}, {bits})[0]);
}

Reg leading_zeros(Scope& e, Reg bits) {
  if (bits.known()) return integer(bits.repr, bit_width(bits.repr) - std::bit_width(bits.unsigned_bits()));
  return e.intrinsic("ctlz", {bits.repr}, {bits, bit(false)})[0];
}

template <bool leading>
Value count_zeros(Call& c) {
  const Value value = leading ? intrinsic_argument(c, int8) : integer_argument(c);
  if (leading) return scalar(value.type, leading_zeros(c.e, value.reg()));
  return scalar(value.type, c.e.intrinsic("cttz", {value.reg().repr}, {value.reg(), bit(false)})[0]);
}

Value bit_length(Call& c) {
  const Value value = integer_argument(c);
  const Reg bits = as_index(c.e, value, "");
  return index_value(c.e.sub(i64(64), leading_zeros(c.e, value.type->is_signed ? c.e.abs(bits) : bits)));
}

Value first_set(Call& c) {
  const Value value = integer_argument(c);
  const bool wide = value.reg().repr == Repr::i64;
  const Reg bits = c.e.resize(value.reg(), wide ? Repr::i64 : Repr::i32, false);
  return scalar(uint32, c.e.call_external(wide ? "__nv_ffsll" : "__nv_ffs", {Repr::i32}, {bits})[0]);
}

/// As in Numba-CUDA, all but a uint64 count as a uint32.
Value reverse_bits(Call& c) {
  const Value given = intrinsic_argument(c, uint32), value = given.type == uint64 ? given : convert(c.e, given, uint32);
  return scalar(value.type, c.e.intrinsic("bitreverse", {value.reg().repr}, value.parts)[0]);
}

Value choose_value(Call& c) {
  const auto type = joined_type(c.e, c[1], c[2]);
  if (!type) c.refuse();
  const Value yes = fitted(c.e, c[1], *type), no = fitted(c.e, c[2], *type);
  return {*type, c.e.select(truth(c.e, c[0]), yes.parts, no.parts)};
}

constexpr Builtin table[] = {
    {"cast", "type *values", cast},
    {"bool", "x?", [](Call& c) { return truth_value(truth(c.e, c[0])); }},
    {"int", "x?", to_int},
    {"float", "x?", to_float},
    {"complex", "real? imag?", to_complex},
    {"abs", "x", absolute},
    {"operator.abs", "a", absolute, {.op = Operator::other}},
    {"operator.index", "a", [](Call& c) { return index_value(as_index(c.e, c[0], "an index")); }},
    {"round", "number ndigits?", round},
    {"number.real", "self", component<0>, attribute},
    {"number.imag", "self", component<1>, attribute},
    {"number.dtype", "self", [](Call& c) { return static_value(class_type(c[0].type)); }, attribute},
    {"number.conjugate", "self", conjugate},
    {"number.conj", "self", conjugate},
    {"number.item", "self", [](Call& c) { return c[0]; }},
    {"number.view", "self dtype", view},
    {"number.astype", "self dtype", [](Call& c) { return convert(c.e, c[0], as_dtype(c.e, c[1])); }},
    {"number.itemsize", "self", [](Call& c) { return index_value(i64(size_of(c[0].type))); }, attribute},
    {"number.is_integer", "self",
     [](Call& c) { return c.e.apply("operator.not_", {c.e.apply("operator.mod", {c[0], truth_value(bit(true))})}); }},
    {"time.view", "self dtype", view},
    {"time.astype", "self dtype", [](Call& c) { return convert(c.e, c[0], as_dtype(c.e, c[1])); }},
    {"number.bit_count", "self", count_ones<true>},
    {"number.bit_length", "self", bit_length},
    {"enum.value", "self", [](Call& c) { return Value{c[0].type.element(), c[0].parts}; }, attribute},
    {"cuda.popc", "x", count_ones<false>},
    {"cuda.clz", "x", count_zeros<true>},
    {"trailing_zeros", "x", count_zeros<false>},
    {"cuda.brev", "x", reverse_bits},
    {"cuda.ffs", "x", first_set},
    {"cuda.selp", "test a b", choose_value},
};

}  // namespace

constexpr std::span<const Builtin> number_builtins = table;

}  // namespace cupola::compiler
