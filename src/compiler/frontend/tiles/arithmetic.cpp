// Operations on two tiles, element by element.
#include <algorithm>
#include <bit>
#include <functional>

#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

/// The quotient, rounded as `operation` says, or the remainder that goes with rounding down. No divisor traps.
Reg divide(Scope& e, Binary operation, bool is_signed, Reg a, Reg b) {
  const Reg none = zero(a.repr), one = integer(a.repr, 1), minus_one = integer(a.repr, -1);
  const auto count = [&](Reg truth) { return e.resize(truth, a.repr, false); };
  if (b.known() && b.bits > 0 && std::has_single_bit(b.unsigned_bits())) {
    const auto remainder = [&] { return e.bit_and(a, e.sub(b, one)); };
    if (operation == Binary::mod) return remainder();
    const Reg quotient = e.shift_right(a, integer(a.repr, std::countr_zero(b.unsigned_bits())), is_signed);
    return operation == Binary::cdiv ? e.add(quotient, count(e.compare(Test::ne, remainder(), none))) : quotient;
  }
  const Reg negates = is_signed ? e.compare(Test::eq, b, minus_one) : zero(with_element(a.repr, Repr::i1));
  const Reg safe = e.select(e.bit_or(negates, e.compare(Test::eq, b, none)), one, b);
  const Reg truncated = e.div(a, safe, is_signed), remainder = e.sub(a, e.mul(truncated, safe));
  const Reg inexact = e.compare(Test::ne, remainder, none);
  const Reg is_above = is_signed ? e.bit_and(inexact, e.compare(Test::lt, e.bit_xor(remainder, b), none)) : negates;
  if (operation == Binary::mod) return e.add(remainder, e.select(is_above, b, none));
  const Reg quotient = negates.is(0) ? truncated : e.select(negates, e.neg(a), truncated);
  return operation == Binary::cdiv ? e.add(quotient, count(e.bit_xor(inexact, is_above)))
                                   : e.sub(quotient, count(is_above));
}

/// As in NumPy, a count beyond the width shifts everything out.
Reg shift(Scope& e, Binary operation, bool is_signed, Reg a, Reg count) {
  const Reg most = integer(a.repr, bit_width(a.repr) - 1);
  if (operation == Binary::rshift && is_signed) return e.shift_right(a, e.min(count, most, false), true);
  const Reg shifted = operation == Binary::lshift ? e.shift_left(a, count) : e.shift_right(a, count, false);
  return e.select(e.compare(Test::ule, count, most), shifted, zero(a.repr));
}

Reg combine_integers(Scope& e, Binary operation, bool is_signed, Reg a, Reg b) {
  switch (operation) {
    case Binary::min:
      return e.min(a, b, is_signed);
    case Binary::max:
      return e.max(a, b, is_signed);
    case Binary::and_:
      return e.bit_and(a, b);
    case Binary::or_:
      return e.bit_or(a, b);
    case Binary::xor_:
      return e.bit_xor(a, b);
    case Binary::lshift:
    case Binary::rshift:
      return shift(e, operation, is_signed, a, b);
    default:
      return divide(e, operation, is_signed, a, b);
  }
}

/// As in Python, it has the sign of the divisor.
Reg float_modulo(Scope& e, Reg a, Reg b) {
  const Reg none = zero(a.repr), remainder = e.op(a.repr, {"arith.remf ", a, ", ", b, " : ", a.repr});
  const Reg is_below = e.compare(Test::lt, remainder, none), is_negative = e.compare(Test::lt, b, none);
  const Reg moved = e.add(remainder, b), result = e.select(e.bit_xor(is_below, is_negative), moved, remainder);
  const Reg signed_zero = e.select(is_negative, real(a.repr, -0.0), none);
  return e.select(e.compare(Test::eq, remainder, none), signed_zero, result);
}

Reg with_modes(Scope& e, Binary operation, Reg a, Reg b, const Modes& modes) {
  const Repr repr = element_of(a.repr);
  if (operation == Binary::min || operation == Binary::max) {
    const char* name = operation == Binary::min ? "min" : "max";
    return instruction(e, concat(name, modes.suffix(), modes.keeps_nan ? ".NaN.f32" : ".f32"), repr, {a, b});
  }
  if (bit_width(repr) < 32) {  // Rounding twice in one direction is rounding once.
    const Reg x = e.float_to_float(a, Repr::f32), y = e.float_to_float(b, Repr::f32);
    const Shape shape = is_tile(a.repr) ? Shape{std::int64_t{1} << tile_bits(a.repr)} : Shape();
    return cast(e, tile_value(e, float32, shape, with_modes(e, operation, x, y, modes)),
                repr == Repr::f16 ? float16 : bfloat16, modes.rounding);
  }
  constexpr const char* names[] = {"add", "sub", "mul", "div"};
  const std::string suffix = modes.suffix(operation == Binary::truediv ? "rn" : "");
  return instruction(e, concat(names[static_cast<int>(operation)], suffix, ".", repr), repr, {a, b});
}

Reg combine_floats(Scope& e, Binary operation, Reg a, Reg b, bool keeps_nan) {
  switch (operation) {
    case Binary::truediv:
      return e.div(a, b);
    case Binary::floordiv:
      return math_op(e, "floor", {e.div(a, b)});
    case Binary::mod:
      return float_modulo(e, a, b);
    case Binary::pow:
      return b.known() && b.real() == 2 ? e.mul(a, a) : math_op(e, "powf", {a, b});
    case Binary::atan2:
      return math_op(e, "atan2", {a, b});
    default:
      if (!keeps_nan) return operation == Binary::min ? e.min(a, b) : e.max(a, b);
      return e.op(a.repr,
                  {operation == Binary::min ? "arith.minimumf " : "arith.maximumf ", a, ", ", b, " : ", a.repr});
  }
}

bool are_loose(const Call& c) {
  const Value &a = numeric(c[0], "an operand"), &b = numeric(c[1], "an operand");
  return is_loose(a) && is_loose(b);
}

Value combined(Call& c, Binary operation, const Type& dtype, const Modes& modes = {}) {
  const Shape shape = common_shape(shape_of(c[0]), shape_of(c[1]));
  const Reg a = cast_and_broadcast(c.e, c[0], dtype, shape), b = cast_and_broadcast(c.e, c[1], dtype, shape);
  return tile_value(c.e, dtype, shape, combine(c.e, operation, dtype, a, b, modes));
}

void require_dtypes(const Call& c, bool holds, std::string_view hint) {
  if (!holds) fail(c.name.substr(5), "() does not take ", dtype_of(c[0]), " and ", dtype_of(c[1]), ": ", hint);
}

Type arithmetic_dtype(const Call& c, bool floats = false) {
  const Type dtype = common_dtype(c[0], c[1], floats);
  require_dtypes(c, dtype.is(Kind::integer) || dtype.is(Kind::real),
                 "convert them to a dtype for arithmetic with astype()");
  return dtype;
}

Binary operation_of(const Call& c) { return static_cast<Binary>(c.details.row); }

Value in_python(Call& c) { return c.e.evaluate(c.details.target, {c[0], c[1]}); }

Value arithmetic(Call& c) {
  if (are_loose(c)) return in_python(c);
  const Binary operation = operation_of(c);
  const Type dtype = arithmetic_dtype(c, operation == Binary::truediv);
  if (operation == Binary::cdiv) require_dtypes(c, dtype.is(Kind::integer), "it takes integers");
  if (operation == Binary::atan2) require_dtypes(c, dtype.is(Kind::real), "it takes floats");
  return combined(c, operation, dtype,
                  Modes::of(c, dtype, operation == Binary::truediv ? "RN RZ RM RP APPROX FULL" : "RN RZ RM RP"));
}

Value power(Call& c) {
  if (are_loose(c)) return in_python(c);
  const Type dtype = arithmetic_dtype(c);
  const auto in_dtype = [&](const Value& x) { return tile_value(c.e, dtype, shape_of(x), cast(c.e, x, dtype)); };
  if (dtype.is(Kind::integer) && c[0].known() && c[1].known()) return in_dtype(in_python(c));
  require_dtypes(c, dtype.is(Kind::real), "convert the base to a float with astype()");
  // 16 bits would not hold every integer exponent.
  return in_dtype(combined(c, Binary::pow, dtype_of(c[1]).is_integral() && dtype != float64 ? float32 : dtype));
}

Value quotient_and_remainder(Call& c) {
  if (are_loose(c)) return in_python(c);
  const Type dtype = arithmetic_dtype(c);
  return tuple_value({combined(c, Binary::floordiv, dtype), combined(c, Binary::mod, dtype)});
}

Value wrapping(Call& c) {
  require_dtypes(c, !are_loose(c), "give one of the constants a width, as in int32(1)");
  const Type a = dtype_of(c[0]), b = dtype_of(c[1]);
  require_dtypes(c, a.is(Kind::integer) && b.is(Kind::integer) && (a == b || is_loose(c[0]) || is_loose(c[1])),
                 "it takes integers of one dtype");
  return combined(c, operation_of(c), is_loose(c[0]) ? b : a);
}

Value bitwise(Call& c) {
  const bool are_constants = are_loose(c);
  if (are_constants && !c[0].is(Kind::real) && !c[1].is(Kind::real)) return in_python(c);
  const Type a = dtype_of(c[0]), b = dtype_of(c[1]);
  if (operation_of(c) >= Binary::lshift) {
    require_dtypes(c, a.is(Kind::integer) && b.is(Kind::integer), "it takes integers");
  } else {
    require_dtypes(c, a.is_integral() && b.is_integral(), "it takes integers or booleans; use bitcast()");
    require_dtypes(c, a == b || is_loose(c[0]) || is_loose(c[1]), "both must have the same dtype");
  }
  return combined(c, operation_of(c), common_dtype(c[0], c[1]));
}

Value comparison(Call& c) {
  if (are_loose(c)) return in_python(c);
  Scope& e = c.e;
  const Type dtype = common_dtype(c[0], c[1]);
  const Shape shape = common_shape(shape_of(c[0]), shape_of(c[1]));
  const auto side = [&](const Value& x) {
    const Value promoted = tile_value(e, dtype, shape_of(x), cast(e, x, dtype));
    return cast_and_broadcast(e, promoted, dtype.is(Kind::packed_float) ? float32 : dtype, shape);
  };
  std::size_t test = c.details.row;
  if (dtype.is_integral() && !dtype->is_signed && static_cast<Test>(test) >= Test::lt) {
    test += static_cast<int>(Test::ult) - static_cast<int>(Test::lt);
  }
  const Reg a = side(c[0]), b = side(c[1]);
  return tile_value(e, boolean, shape, e.compare(static_cast<Test>(test), a, b));
}

Value where(Call& c) {
  Scope& e = c.e;
  const Value& condition = numeric(c[0], "the condition");
  if (c[1].is(Kind::pointer) && c[1].type == c[2].type && !condition.is(Kind::tile)) {
    return scalar(c[1].type, e.select(cast(e, condition, boolean), c[1].reg(), c[2].reg()));
  }
  const Type dtype = common_dtype(numeric(c[1], "an operand"), numeric(c[2], "an operand"));
  const Shape shape = common_shape(shape_of(condition), common_shape(shape_of(c[1]), shape_of(c[2])));
  const Reg which = cast_and_broadcast(e, condition, boolean, shape);
  const Reg yes = cast_and_broadcast(e, c[1], dtype, shape), no = cast_and_broadcast(e, c[2], dtype, shape);
  return tile_value(e, dtype, shape, e.select(which, yes, no));
}

/// `python` is the function for two loose constants.
constexpr Details of(auto operation, std::string_view python = {}) {
  return {.target = python, .row = static_cast<std::size_t>(operation)};
}

constexpr std::string_view rounded = "x y rounding_mode? flush_to_zero?", extreme = "x y flush_to_zero? propagate_nan?";

constexpr Builtin table[] = {
    {"tile.add", rounded, arithmetic, of(Binary::add, "operator.add")},
    {"tile.sub", rounded, arithmetic, of(Binary::sub, "operator.sub")},
    {"tile.mul", rounded, arithmetic, of(Binary::mul, "operator.mul")},
    {"tile.truediv", rounded, arithmetic, of(Binary::truediv, "operator.truediv")},
    {"tile.floordiv", "x y", arithmetic, of(Binary::floordiv, "operator.floordiv")},
    {"tile.cdiv", "x y", arithmetic, of(Binary::cdiv, "cupola.tile.cdiv")},
    {"tile.mod", "x y", arithmetic, of(Binary::mod, "operator.mod")},
    {"tile.atan2", "x1 x2", arithmetic, of(Binary::atan2, "math.atan2")},
    {"tile.minimum", extreme, arithmetic, of(Binary::min, "min")},
    {"tile.maximum", extreme, arithmetic, of(Binary::max, "max")},
    {"tile.pow", "x y", power, of(Binary::pow, "operator.pow")},
    {"tile.divmod", "x y", quotient_and_remainder, {.target = "divmod"}},
    {"tile.wrapping_add", "x y", wrapping, of(Binary::add)},
    {"tile.wrapping_sub", "x y", wrapping, of(Binary::sub)},
    {"tile.wrapping_mul", "x y", wrapping, of(Binary::mul)},
    {"tile.bitwise_and", "x y", bitwise, of(Binary::and_, "operator.and_")},
    {"tile.bitwise_or", "x y", bitwise, of(Binary::or_, "operator.or_")},
    {"tile.bitwise_xor", "x y", bitwise, of(Binary::xor_, "operator.xor")},
    {"tile.bitwise_lshift", "x y", bitwise, of(Binary::lshift, "operator.lshift")},
    {"tile.bitwise_rshift", "x y", bitwise, of(Binary::rshift, "operator.rshift")},
    {"tile.equal", "x y", comparison, of(Test::eq, "operator.eq")},
    {"tile.not_equal", "x y", comparison, of(Test::ne, "operator.ne")},
    {"tile.less", "x y", comparison, of(Test::lt, "operator.lt")},
    {"tile.less_equal", "x y", comparison, of(Test::le, "operator.le")},
    {"tile.greater", "x y", comparison, of(Test::gt, "operator.gt")},
    {"tile.greater_equal", "x y", comparison, of(Test::ge, "operator.ge")},
    {"tile.where", "cond x y", where},
};

/// PTX keeps 16-bit floats in untyped registers.
Repr in_register(Repr repr) { return bit_width(repr) == 16 ? Repr::i16 : repr; }

char constraint(Repr repr) { return bit_width(repr) == 16 ? 'h' : repr == Repr::f32 ? 'f' : 'd'; }

}  // namespace

constexpr std::span<const Builtin> arithmetic_builtins = table;

Modes Modes::of(const Call& c, const Type& dtype, std::string_view roundings) {
  constexpr std::pair<std::string_view, std::string_view> words[] = {
      {"RN", "rn"}, {"RZ", "rz"}, {"RM", "rm"}, {"RP", "rp"}, {"RA", "rna"}, {"APPROX", "approx"}, {"FULL", "full"}};
  Modes modes{.flushes = fixed_flag(c, "flush_to_zero"), .keeps_nan = fixed_flag(c, "propagate_nan")};
  if (modes.flushes && dtype != float32) fail("flush_to_zero is only for float32, not ", dtype);
  const std::string name = fixed_mode(named(c, "rounding_mode"), "RoundingMode");
  if (name.empty()) return modes;
  if (!is_among(name, roundings)) fail("the rounding mode ", name, " is not supported here; there are: ", roundings);
  if (is_among(name, "APPROX FULL") ? dtype != float32 : !dtype.is(Kind::real)) {
    fail("the rounding mode ", name, " is not for ", dtype);
  }
  for (const auto& [each, word] : words) modes.rounding = each == name ? word : modes.rounding;
  return modes;
}

std::string Modes::suffix(std::string_view by_default) const {
  const std::string_view word = rounding.empty() ? by_default : rounding;
  return concat(word.empty() ? "" : ".", word, flushes ? ".ftz" : "");
}

Reg combine(Scope& e, Binary operation, const Type& dtype, Reg a, Reg b, const Modes& modes) {
  if (!modes.are_plain()) return with_modes(e, operation, a, b, modes);
  if (operation == Binary::add) return e.add(a, b);
  if (operation == Binary::sub) return e.sub(a, b);
  if (operation == Binary::mul) return e.mul(a, b);
  return dtype.is(Kind::real) ? combine_floats(e, operation, a, b, modes.keeps_nan)
                              : combine_integers(e, operation, dtype->is_signed, a, b);
}

Reg block_op(Scope& e, Repr result, std::initializer_list<Piece> text) {
  e.uses_block = true;
  return e.op(result, text);
}

Regs call_on_tiles(Scope& e, std::string_view operation, const std::string& function, const Regs& inputs,
                   std::string_view more, const std::vector<Repr>& results) {
  Regs made;
  for (const Repr repr : results) made.push_back(e.fresh(repr));
  e.uses_block = true;
  e.statement({e.names(made), " = tile.", operation, " @", quoted(function), "(", e.names(inputs), ")", more, " : (",
               join(reprs_of(inputs), ", "), ") -> (", join(results, ", "), ")"});
  return made;
}

Reg for_each(Scope& e, std::string_view name, const Regs& inputs, Callback<Reg(const Regs&)> compute) {
  const Repr model = inputs[0].repr;
  if (!is_tile(model)) return compute(inputs);
  if (std::ranges::all_of(inputs, std::mem_fn(&Reg::known))) {
    Regs scalars;
    for (const Reg& input : inputs) scalars.push_back(element_at(e, input, i32(0)));
    return broadcast(e, compute(scalars), {}, {std::int64_t{1} << tile_bits(model)});
  }
  const std::string symbol = concat("tile.", name, ".", element_of(model));
  const Repr result = e.outline(symbol, e.where(), std::vector(inputs.size(), element_of(model)),
                                [&](const Regs& elements) { return Regs{compute(elements)}; })[0];
  return call_on_tiles(e, "apply", symbol, inputs, "", {with_element(model, result)})[0];
}

Reg instruction(Scope& e, const std::string& name, Repr result, const Regs& inputs) {
  return for_each(e, name, inputs, [&](const Regs& elements) {
    std::string text = name + " $0", constraints = concat("=", constraint(result));
    for (std::size_t i = 0; i < elements.size(); ++i) {
      text += concat(", $", i + 1);
      constraints += concat(",", constraint(elements[i].repr));
    }
    return e.reinterpret(e.assembly(text + ";", constraints, {in_register(result)}, elements, true)[0], result);
  });
}

}  // namespace cupola::compiler::tiles
