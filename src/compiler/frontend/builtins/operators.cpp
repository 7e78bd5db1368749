// Arithmetic and bitwise operators.
#include "compiler/frontend/builtins/operators.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/frontend/builtins/exact.hpp"
#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

struct Operands {
  Type type;
  Value a, b;
};

Operands operands_as(Call& c, const Type& type) { return {type, promoted(c, c[0], type), promoted(c, c[1], type)}; }

Operands arithmetic_operands(Call& c) { return operands_as(c, arithmetic_type(c[0].type, c[1].type)); }

/// An integer beyond 64 bits is a float beside one, and else can only take part in arithmetic on constants.
Value with_big_integer(Call& c) {
  Scope& e = c.e;
  const Value &first = c.arguments.front(), &last = c.arguments.back();
  const Type& other = (first.type.is(Role::big_integer) ? last : first).type;
  if (other.is_number() && (!other.is_integral() || c.details.op == Operator::truediv)) {
    Values floats = c.arguments;
    for (Value& each : floats) each = each.type.is(Role::big_integer) ? e.evaluate("float", {each}) : each;
    return e.apply(c.name, floats);
  }
  if (c.details.op == Operator::mod && first.type.is_integral() &&
      e.evaluate("str", {last}).type->label == "18446744073709551616") {
    return convert(e, first, uint64);
  }
  if (!first.fixed() || !last.fixed()) refuse_operands(c);
  return e.evaluate(c.name, c.arguments);
}

/// Unwraps the operands, deals with arrays, vectors, pointers and dates, and leaves numbers to `lower`.
template <Value (*lower)(Call&)>
Value numeric(Call& c) {
  for (Value& argument : c.arguments) argument = operand(c.e, argument);
  if (auto result = over_arrays(c)) return *result;
  const Value &first = c.arguments.front(), &last = c.arguments.back();
  if (first.is(Kind::pointer) || last.is(Kind::pointer)) return pointer_arithmetic(c);
  if (first.type.is(Role::big_integer) || last.type.is(Role::big_integer)) return with_big_integer(c);
  if (first.type.is_time() || last.type.is_time()) return time_arithmetic(c, first, last);
  if (!first.type.is_number() || !last.type.is_number()) refuse_operands(c);
  const bool whole =
      first.whole() && last.whole() && c.details.op != Operator::truediv && c.details.op != Operator::pow;
  Value result = c.e.options.numpy_rules ? with_numpy_types(c, lower) : lower(c);
  if (result.is(Kind::real)) result.parts[0].whole = whole;
  return result;
}

void check_divisor(Scope& e, const Value& divisor) {
  if (e.fastmath && !divisor.type.is_integral()) return;
  e.debug_check([&] { return e.bit_not(truth(e, divisor)); }, "ZeroDivisionError", "division by zero");
}

template <Reg (Emitter::*operation)(Reg, Reg, Overflow)>
Value by_parts(Call& c) {
  auto [type, a, b] = arithmetic_operands(c);
  for (std::size_t i = 0; i < a.parts.size(); ++i)
    a.parts[i] = (c.e.*operation)(a.parts[i], b.parts[i], Overflow::wraps);
  return {type, a.parts};
}

Value product(Scope& e, const Value& a, const Value& b) {
  if (!a.is(Kind::complex)) return scalar(a.type, e.mul(a.reg(), b.reg()));
  const Reg p = a.parts[0], q = a.parts[1], r = b.parts[0], s = b.parts[1];
  const Reg pr = e.mul(p, r), qs = e.mul(q, s), ps = e.mul(p, s), qr = e.mul(q, r);
  return {a.type, {e.sub(pr, qs), e.add(ps, qr)}};
}

Value multiply(Call& c) {
  const auto [type, a, b] = arithmetic_operands(c);
  return product(c.e, a, b);
}

/// Smith's method, which avoids overflow in the denominator.
Value quotient(Scope& e, const Value& a, const Value& b) {
  if (!a.is(Kind::complex)) return scalar(a.type, e.div(a.reg(), b.reg()));
  const Reg wide = e.compare(Test::ge, e.abs(b.parts[0]), e.abs(b.parts[1]));
  const Regs turned{a.parts[1], e.neg(a.parts[0]), b.parts[1], e.neg(b.parts[0])};
  const Regs v = e.select(wide, Regs{a.parts[0], a.parts[1], b.parts[0], b.parts[1]}, turned);
  const Reg nothing = zero(a.reg().repr);
  const Reg ratio = e.select(e.compare(Test::eq, v[2], nothing), nothing, e.div(v[3], v[2]));
  const Reg scale = e.add(v[2], e.mul(v[3], ratio));
  const Reg real_part = e.div(e.add(v[0], e.mul(v[1], ratio)), scale);
  return {a.type, {real_part, e.div(e.sub(v[1], e.mul(v[0], ratio)), scale)}};
}

Value true_divide(Call& c) {
  Type type = arithmetic_type(c[0].type, c[1].type);
  if (type.is_integral()) type = changed(float64, [&](TypeInfo& info) { info.weak = type->weak; });
  const auto [_, a, b] = operands_as(c, type);
  check_divisor(c.e, b);
  return quotient(c.e, a, b);
}

/// Python's float `//` and `%`, which agree with each other exactly.
Reg floored_float(Scope& e, Reg a, Reg b, bool modulo) {
  const Reg nothing = zero(a.repr), one = real(a.repr, 1), remainder = libdevice(e, "fmod", {a, b});
  const Reg inexact = e.compare(Test::ne, remainder, nothing);
  const Reg adjust =
      e.bit_and(inexact, e.bit_xor(e.compare(Test::lt, b, nothing), e.compare(Test::lt, remainder, nothing)));
  if (modulo)
    return e.select(adjust, e.add(remainder, b), e.select(inexact, remainder, math_op(e, "copysign", {nothing, b})));
  const Reg ratio = e.div(a, b), whole = e.sub(e.div(e.sub(a, remainder), b), e.select(adjust, one, nothing));
  const Reg rounded = math_op(e, "roundeven", {whole});
  const Reg signed_result =
      e.select(e.compare(Test::eq, rounded, nothing), math_op(e, "copysign", {nothing, ratio}), rounded);
  return e.select(e.compare(Test::eq, b, nothing), ratio, signed_result);
}

template <bool modulo>
Value floored(Call& c) {
  Scope& e = c.e;
  const auto [type, a, b] = operands_as(c, at_least_single(arithmetic_type(c[0].type, c[1].type)));
  if (type.is(Kind::complex)) refuse_operands(c);
  check_divisor(e, b);
  if (type.is(Kind::real)) return scalar(type, floored_float(e, a.reg(), b.reg(), modulo));
  if (type->is_signed) return scalar(type, (modulo ? floor_modulo : floor_divide)(e, a.reg(), b.reg()));
  const Reg divisor = e.max(b.reg(), i64(1), false);
  if (modulo) return scalar(type, e.rem(a.reg(), divisor, false));
  return scalar(type, e.select(e.compare(Test::eq, b.reg(), i64(0)), i64(0), e.div(a.reg(), divisor, false)));
}

/// `base` to an unsigned power, by repeated squaring.
Value repeated_product(Scope& e, const Value& base, Reg exponent) {
  Value result = convert(e, truth_value(bit(true)), base.type);
  if (exponent.known()) {
    Value square = base;
    bool started = false;
    for (std::uint64_t left = exponent.unsigned_bits(); left != 0; left >>= 1) {
      if (left & 1) result = std::exchange(started, true) ? product(e, result, square) : square;
      if (left > 1) square = product(e, square, square);
    }
    return result;
  }
  const Value start = tuple_value({result, base, index_value(exponent)});
  const Regs last = e.loop_while(
      start.parts, [&](const Regs& state) { return e.compare(Test::ne, state.back(), i64(0)); },
      [&](const Regs& state) {
        const Values now = Value{start.type, state}.members();
        const Reg odd = e.resize(state.back(), Repr::i1, false);
        const Value kept{base.type, e.select(odd, product(e, now[0], now[1]).parts, now[0].parts)};
        return tuple_value({kept, product(e, now[1], now[1]), index_value(e.shift_right(state.back(), i64(1), false))})
            .parts;
      });
  return Value{start.type, last}.member(0);
}

Value integer_power(Call& c, Value base) {
  Scope& e = c.e;
  const Reg exponent = as_index(e, c[1], "");
  Reg negative = c[1].type->is_signed ? e.compare(Test::lt, exponent, i64(0)) : bit(false);
  const Reg count = e.select(negative, e.neg(exponent), exponent);
  if (base.is(Kind::real) && !e.fastmath && !negative.is(0) && !(count.known() && count.bits <= 8)) {
    // The reciprocal of a power of two is exact, and its powers reach further down than the base's reach up.
    const Reg invertible = e.bit_and(negative, is_power_of_two(e, base.reg()));
    base = scalar(base.type, e.choose(
                                 invertible, [&] { return Regs{e.div(real(base.reg().repr, 1), base.reg())}; },
                                 [&] { return base.parts; })[0]);
    negative = e.bit_xor(negative, invertible);
  }
  const Value power = repeated_product(e, base, count);
  if (negative.is(0)) return power;
  if (!base.type.is_integral()) {
    return {base.type,
            e.select(negative, quotient(e, convert(e, truth_value(bit(true)), base.type), power).parts, power.parts)};
  }
  // The reciprocal of an integer truncates to zero, unless the base is 1 or -1.
  e.debug_check([&] { return e.bit_and(negative, e.bit_not(truth(e, base))); }, "ZeroDivisionError",
                "0 cannot be raised to a negative power");
  const Reg vanishes = e.bit_and(negative, e.compare(Test::ne, e.abs(base.reg()), i64(1)));
  return scalar(base.type, e.select(vanishes, i64(0), power.reg()));
}

Value power(Call& c) {
  const Type &left = c[0].type, &right = c[1].type;
  // Python works out only small powers of literals itself, and `2**70` should not wrap either.
  if (c[0].origin && c[1].origin && plain(left) == int64 && plain(right) == int64 && c[1].reg().bits <= 4096 &&
      std::pow(std::fabs(static_cast<double>(c[0].reg().bits)), c[1].reg().bits) >= 0x1p64 && c[1].reg().bits > 0) {
    return c.e.evaluate("operator.pow", c.arguments);
  }
  Type type = at_least_single(left.is(Kind::real) && right.is_integral() ? left : arithmetic_type(left, right));
  if (left.is(Kind::boolean) && right == int32) type = float32;  // As Numba resolves this one pair.
  const Value base = promoted(c, c[0], type);
  if (right.is_integral()) return integer_power(c, base);
  const Value exponent = promoted(c, c[1], type);
  if (type.is(Kind::complex)) return c.e.apply("cmath.pow", {base, exponent});
  const double fixed = exponent.known() ? exponent.reg().real() : 0;
  // These are at least as exact as libdevice's pow, and many times as fast.
  if (fixed == 1 || fixed == 2 || fixed == 3) return repeated_product(c.e, base, i64(static_cast<std::int64_t>(fixed)));
  if (fixed == -1) return scalar(type, c.e.div(real(type.repr(), 1), base.reg()));
  if (fixed == 0.5) {
    const Reg root = c.e.abs(math_op(c.e, "sqrt", base.parts)), infinity = real(type.repr(), INFINITY);
    return scalar(type, c.e.select(c.e.compare(Test::eq, base.reg(), c.e.neg(infinity)), infinity, root));
  }
  return scalar(type, exact_power(c.e, base.reg(), exponent.reg()));
}

template <Reg (Emitter::*operation)(Reg, Reg)>
Value bitwise(Call& c) {
  const bool logical = c[0].is(Kind::boolean) && c[1].is(Kind::boolean);
  const auto [type, a, b] = logical ? operands_as(c, boolean) : arithmetic_operands(c);
  if (!type.is_integral()) refuse_operands(c);
  return scalar(type, (c.e.*operation)(a.reg(), b.reg()));
}

/// A count of 64 or more shifts every bit out.
template <bool left>
Value shift(Call& c) {
  Scope& e = c.e;
  if (!c[0].type.is_integral() || !c[1].type.is_integral()) refuse_operands(c);
  const auto [type, a, b] = operands_as(c, arithmetic_type(c[0].type, c[0].type));
  if (!left && type->is_signed) return scalar(type, e.shift_right(a.reg(), e.min(b.reg(), i64(63), false), true));
  const Reg within = e.compare(Test::ult, b.reg(), i64(64));
  if (within.is(0)) return zero_value(type);
  // Without the mask, LLVM 22 takes the select for PTX's own clamp, which sees only 32 bits of the count.
  const Reg count = e.bit_and(b.reg(), i64(63));
  const Reg shifted = left ? e.shift_left(a.reg(), count) : e.shift_right(a.reg(), count, false);
  return scalar(type, e.select(within, shifted, i64(0)));
}

Value positive(Call& c) { return convert(c.e, c[0], arithmetic_type(c[0].type, c[0].type)); }

/// As in Numba, an integer is negated or inverted in its own width, and only then widens.
Value negative(Call& c) {
  Value value = c[0].is(Kind::boolean) ? positive(c) : Value{c[0].type, c[0].parts};
  for (Reg& part : value.parts) part = c.e.neg(part);
  return convert(c.e, value, arithmetic_type(value.type, value.type));
}

Value invert(Call& c) {
  if (!c[0].type.is_integral()) refuse_operands(c);
  const Value value = scalar(c[0].type, c.e.bit_not(c[0].reg()));
  return value.is(Kind::boolean) ? value : convert(c.e, value, arithmetic_type(value.type, value.type));
}

Value join_tuples(Call& c) {
  Values members = c[0].members();
  for (const Value& member : c[1].members()) members.push_back(member);
  return sequence_like(c[0], members);
}

Value add(Call& c) {
  const auto is_string = [](const Value& v) { return v.is(Kind::text) || v.is(Kind::formatted) || v.is(Kind::string); };
  if (is_string(c[0]) && is_string(c[1])) return c.e.apply("format.join", c.arguments);
  return c[0].is(Kind::tuple) && c[1].is(Kind::tuple) ? join_tuples(c) : numeric<by_parts<&Emitter::add>>(c);
}

Value times(Call& c) {
  if (c[1].is(Kind::tuple) && c[0].type.is_integral()) std::swap(c.arguments[0], c.arguments[1]);
  if (c[0].is(Kind::text)) return c.e.evaluate(c.name, c.arguments);
  if (!c[0].is(Kind::tuple)) return numeric<multiply>(c);
  const std::int64_t count = constant_integer(c.e, c[1], "the number of times that a tuple is repeated");
  if (count > max_type_parts) fail("a tuple cannot be repeated ", count, " times");
  Values members;
  for (std::int64_t i = 0; i < count && members.size() <= max_type_parts; ++i) {
    for (const Value& member : c[0].members()) members.push_back(member);
  }
  return sequence_like(c[0], members);
}

/// Two classes make a union, for `isinstance`.
Value either(Call& c) {
  const auto is_class = [](const Value& v) { return v.is(Kind::object) && !v.type.is(Role::big_integer); };
  return is_class(c[0]) && is_class(c[1]) ? c.e.evaluate(c.name, c.arguments) : numeric<bitwise<&Emitter::bit_or>>(c);
}

/// `a += b` and the like. Only an array is changed in place.
Value in_place(Call& c) {
  const std::string_view name = c.details.target;
  const Value target = present(c.e, c[0]);
  if (target.type.is_list()) refuse_changing_list();
  if (!target.is(Kind::array)) return c.e.apply(name, c.arguments);
  const Value other = present(c.e, c[1]);
  if (name == "operator.matmul" || (other.is(Kind::vector) && target.type.element().is_number())) {
    assign(c.e, ArrayView(target), c.e.apply(name, {target, other}));
  } else {
    map_into(c.e, ArrayView(target), {target, other},
             [&](const Values& items) { return apply_to_items(c.e, name, items); });
  }
  return target;
}

/// Whether these are integers that no integer type holds both of.
bool differ_in_sign(const Type& a, const Type& b) {
  return a.is_integral() && b.is_integral() && !common_number_type(a, b).is_integral();
}

Value divide_with_rest(Call& c) {
  if (!c.e.options.numpy_rules && differ_in_sign(c[0].type, c[1].type)) {
    check_divisor(c.e, c[1]);
    return c.e.apply("divmod.mixed", c.arguments);
  }
  for (std::size_t i = 0; i < 2; ++i) {  // Here, unlike in `//`, Numba-CUDA lets a boolean be unsigned.
    if (!c.e.options.numpy_rules && c[i].is(Kind::boolean) && c[1 - i].type.is_unsigned())
      c.arguments[i] = convert(c.e, c[i], uint8);
  }
  const Value whole = c.e.apply("operator.floordiv", c.arguments);
  return tuple_value({whole, c.e.apply("operator.mod", c.arguments)});
}

constexpr Builtin table[] = {
    {"tuple.join", "a b", join_tuples},
    {"operator.add", "a b", add, {.op = Operator::add, .symbol = "+"}},
    {"operator.sub", "a b", numeric<by_parts<&Emitter::sub>>, {.op = Operator::sub, .symbol = "-"}},
    {"operator.mul", "a b", times, {.op = Operator::mul, .symbol = "*"}},
    {"operator.truediv", "a b", numeric<true_divide>, {.op = Operator::truediv, .symbol = "/"}},
    {"operator.floordiv", "a b", numeric<floored<false>>, {.op = Operator::floordiv, .symbol = "//"}},
    {"operator.mod", "a b", numeric<floored<true>>, {.op = Operator::mod, .symbol = "%"}},
    {"operator.pow", "a b", numeric<power>, {.op = Operator::pow, .symbol = "**"}},
    {"operator.and_", "a b", numeric<bitwise<&Emitter::bit_and>>, {.op = Operator::other, .symbol = "&"}},
    {"operator.or_", "a b", either, {.op = Operator::other, .symbol = "|"}},
    {"operator.xor", "a b", numeric<bitwise<&Emitter::bit_xor>>, {.op = Operator::other, .symbol = "^"}},
    {"operator.lshift", "a b", numeric<shift<true>>, {.op = Operator::other, .symbol = "<<"}},
    {"operator.rshift", "a b", numeric<shift<false>>, {.op = Operator::other, .symbol = ">>"}},
    {"operator.pos", "a", numeric<positive>, {.op = Operator::pos, .symbol = "+"}},
    {"operator.neg", "a", numeric<negative>, {.op = Operator::neg, .symbol = "-"}},
    {"operator.invert", "a", numeric<invert>, {.op = Operator::other, .symbol = "~"}},
    {"operator.inv", "a", numeric<invert>, {.op = Operator::other, .symbol = "~"}},
    {"operator.iadd", "a b", in_place, {.target = "operator.add"}},
    {"operator.isub", "a b", in_place, {.target = "operator.sub"}},
    {"operator.imul", "a b", in_place, {.target = "operator.mul"}},
    {"operator.imatmul", "a b", in_place, {.target = "operator.matmul"}},
    {"operator.itruediv", "a b", in_place, {.target = "operator.truediv"}},
    {"operator.ifloordiv", "a b", in_place, {.target = "operator.floordiv"}},
    {"operator.imod", "a b", in_place, {.target = "operator.mod"}},
    {"operator.ipow", "a b", in_place, {.target = "operator.pow"}},
    {"operator.iand", "a b", in_place, {.target = "operator.and_"}},
    {"operator.ior", "a b", in_place, {.target = "operator.or_"}},
    {"operator.ixor", "a b", in_place, {.target = "operator.xor"}},
    {"operator.ilshift", "a b", in_place, {.target = "operator.lshift"}},
    {"operator.irshift", "a b", in_place, {.target = "operator.rshift"}},
    {"pow", "base exp", [](Call& c) { return c.e.apply("operator.pow", c.arguments); }},
    {"divmod", "x y", divide_with_rest},
};

}  // namespace

constexpr std::span<const Builtin> operator_builtins = table;

Value promoted(Call& c, const Value& value, const Type& type) {
  const std::string_view shown = c.name.substr(c.name.rfind('.') + 1);
  if (!c.e.muted) c.e.note_widening(value, type, concat("in ", shown, describe(c.arguments)));
  return fitted(c.e, value, type);
}

void refuse_operands(const Call& c) {
  if (c.details.symbol.empty()) c.refuse();
  fail("unsupported operand types for ", c.details.symbol, ": ", join(types_of(c.arguments), " and "));
}

void refuse_changing_list() {
  throw CompileError(
      "a list cannot grow or change in a kernel; build it at once with a comprehension, or fill a cuda.local.array and "
      "count its items",
      CompileError::Cause::unsupported);
}

std::string without_assignment(std::string_view name) {
  const Builtin* builtin = find_builtin(name);
  return std::string(builtin && builtin->lower == in_place ? builtin->details.target : name);
}

Values kept_unsigned(Scope& e, Values items) {
  if (std::ranges::none_of(items, [](const Value& item) { return item.type == uint64; })) return items;
  for (Value& item : items) {
    if (item.is(Kind::integer) && item.known() && item.reg().bits >= 0) item = convert(e, item, uint64);
  }
  return items;
}

Value apply_to_items(Scope& e, std::string_view name, Values items) {
  const auto is_number = [](const Value& item) { return item.type.is_number(); };
  const Builtin* builtin = find_builtin(name);
  const Operator op = builtin ? builtin->details.op : Operator::none;
  if (op == Operator::none || e.options.numpy_rules || !std::ranges::all_of(items, is_number))
    return e.apply(name, items);
  items = kept_unsigned(e, items);
  const Type first = items.front().type, last = items.back().type;
  if (differ_in_sign(first, last) && (op == Operator::floordiv || op == Operator::mod))
    return e.apply("divmod", items).member(op == Operator::mod);
  const bool counted = op == Operator::pow && last.is_integral(), sums = op == Operator::add || op == Operator::mul;
  const Type common = common_number_type(first, last);
  const bool integers = first.is_integral() && last.is_integral();
  if (!common.is_integral() && (integers ? sums || op == Operator::sub : !counted)) {
    for (Value& item : items) {
      e.note_widening(item, common, "beside an array");
      item = convert(e, item, common);
    }
  }
  const Value item = e.apply(name, items);
  if (item.is(Kind::integer) && common.is(Kind::boolean)) return convert(e, item, sums ? boolean : int8);
  return item.is(common.kind()) && size_of(common) <= size_of(item.type) ? convert(e, item, common) : item;
}

std::optional<Value> over_arrays(Call& c) {
  const auto is_array = [](const Value& value) { return value.is(Kind::array); };
  const auto compute = [&](const Values& items) { return apply_to_items(c.e, c.name, items); };
  if (auto vector = map_lanes(c.e, c.arguments, compute)) return vector;
  if (std::none_of(c.arguments.begin(), c.arguments.end(), is_array)) return std::nullopt;
  spread_vectors(c.e, c.arguments);
  if (!broadcast_shape(c.e, c.arguments).empty()) return map_to_new(c.e, c.arguments, compute);
  Values items = c.arguments;
  for (Value& item : items) {
    if (is_array(item)) item = load(c.e, ArrayView(item).first());
  }
  return compute(items);
}

}  // namespace cupola::compiler
