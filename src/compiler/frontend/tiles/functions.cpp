// Operations on one tile, element by element.
#include <numbers>

#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

bool takes_loose(const Call& c) { return is_loose(numeric(c[0], "the operand")); }

Value in_python(Call& c) { return c.e.evaluate(c.details.target, {c[0]}); }

/// The operand's dtype. Booleans become `for_booleans`.
Type own_dtype(const Call& c, const Type& for_booleans) {
  const Type dtype = dtype_of(c[0]);
  if (dtype.is(Kind::packed_float)) c.refuse("convert it to a dtype for arithmetic with astype()");
  return dtype.is(Kind::boolean) ? for_booleans : dtype;
}

Value mapped(Call& c, const Type& dtype, Callback<Reg(Reg)> compute) {
  return tile_value(c.e, dtype, shape_of(c[0]), compute(cast(c.e, c[0], dtype)));
}

/// The dtype of a function of the operand, which takes integers as float32.
Type float_dtype(const Call& c) {
  const Type dtype = own_dtype(c, float32);
  return dtype.is(Kind::real) ? dtype : float32;
}

/// The symbol is its name in the `math` dialect.
Value function(Call& c) {
  if (takes_loose(c)) return in_python(c);
  return mapped(c, float_dtype(c), [&](Reg x) { return math_op(c.e, c.details.symbol, {x}); });
}

Value to_whole(Call& c) {
  if (!takes_loose(c) && !dtype_of(c[0]).is(Kind::real)) c.refuse("it takes floats");
  return function(c);
}

/// `exp` and `tanh`, which have an approximation.
template <bool is_exp>
Value approximated(Call& c) {
  Scope& e = c.e;
  if (takes_loose(c) || Modes::of(c, float_dtype(c), "FULL APPROX").rounding != "approx") return function(c);
  return mapped(c, float32, [&](Reg x) {
    if (!is_exp) return instruction(e, "tanh.approx.f32", Repr::f32, {x});
    return instruction(e, "ex2.approx.ftz.f32", Repr::f32, {e.mul(x, real(x.repr, std::numbers::log2e))});
  });
}

/// `exp2` and `rsqrt`, which are one instruction unless subnormal numbers count.
template <bool is_exp2>
Value flushed(Call& c) {
  if (takes_loose(c) && !is_exp2) return c.e.evaluate("math.pow", {c[0], scalar(float64, real(Repr::f64, -0.5))});
  if (takes_loose(c) || !Modes::of(c, float_dtype(c)).flushes) return function(c);
  const char* name = is_exp2 ? "ex2.approx.ftz.f32" : "rsqrt.approx.ftz.f32";
  return mapped(c, float32, [&](Reg x) { return instruction(c.e, name, Repr::f32, {x}); });
}

Value square_root(Call& c) {
  if (takes_loose(c)) return in_python(c);
  Scope& e = c.e;
  const Type dtype = float_dtype(c), wide = dtype == float64 ? float64 : float32;
  const Modes modes = Modes::of(c, dtype, "RN RZ RM RP APPROX");
  const Value root = mapped(c, wide, [&](Reg x) {
    if (modes.are_plain()) return math_op(e, "sqrt", {x});
    return instruction(e, concat("sqrt", modes.suffix("rn"), ".", wide.repr()), wide.repr(), {x});
  });
  return tile_value(e, dtype, shape_of(root), cast(e, root, dtype, modes.are_plain() ? "" : modes.rounding));
}

Value absolute(Call& c) {
  if (takes_loose(c)) return in_python(c);
  const Type dtype = own_dtype(c, boolean);
  return mapped(c, dtype, [&](Reg x) { return dtype.is(Kind::real) || dtype->is_signed ? c.e.abs(x) : x; });
}

template <bool negates>
Value with_sign(Call& c) {
  if (takes_loose(c)) return in_python(c);
  return mapped(c, own_dtype(c, int32), [&](Reg x) { return negates ? c.e.neg(x) : x; });
}

Value logical_not(Call& c) {
  if (takes_loose(c)) return c.e.evaluate("operator.not_", {c[0]});
  return mapped(c, boolean, [&](Reg x) { return c.e.bit_not(x); });
}

Value invert(Call& c) {
  if (c[0].is(Kind::boolean)) return logical_not(c);
  if (takes_loose(c)) return in_python(c);
  if (!dtype_of(c[0]).is_integral()) c.refuse("it takes integers or booleans");
  return mapped(c, dtype_of(c[0]), [&](Reg x) { return c.e.bit_not(x); });
}

Value is_nan(Call& c) {
  if (takes_loose(c)) return in_python(c);
  if (!is_floating(dtype_of(c[0]))) c.refuse("it takes floats");
  return c.e.apply("tile.not_equal", {c[0], c[0]});
}

constexpr Builtin table[] = {
    {"tile.exp", "x rounding_mode?", approximated<true>, {.target = "math.exp", .symbol = "exp"}},
    {"tile.tanh", "x rounding_mode?", approximated<false>, {.target = "math.tanh", .symbol = "tanh"}},
    {"tile.exp2", "x flush_to_zero?", flushed<true>, {.target = "math.exp2", .symbol = "exp2"}},
    {"tile.rsqrt", "x flush_to_zero?", flushed<false>, {.symbol = "rsqrt"}},
    {"tile.sqrt", "x rounding_mode? flush_to_zero?", square_root, {.target = "math.sqrt"}},
    {"tile.log", "x", function, {.target = "math.log", .symbol = "log"}},
    {"tile.log2", "x", function, {.target = "math.log2", .symbol = "log2"}},
    {"tile.sin", "x", function, {.target = "math.sin", .symbol = "sin"}},
    {"tile.cos", "x", function, {.target = "math.cos", .symbol = "cos"}},
    {"tile.tan", "x", function, {.target = "math.tan", .symbol = "tan"}},
    {"tile.sinh", "x", function, {.target = "math.sinh", .symbol = "sinh"}},
    {"tile.cosh", "x", function, {.target = "math.cosh", .symbol = "cosh"}},
    {"tile.floor", "x", to_whole, {.target = "math.floor", .symbol = "floor"}},
    {"tile.ceil", "x", to_whole, {.target = "math.ceil", .symbol = "ceil"}},
    {"tile.abs", "x", absolute, {.target = "abs"}},
    {"tile.negative", "x", with_sign<true>, {.target = "operator.neg"}},
    {"tile.positive", "x", with_sign<false>, {.target = "operator.pos"}},
    {"tile.logical_not", "x", logical_not},
    {"tile.bitwise_not", "x", invert, {.target = "operator.invert"}},
    {"tile.isnan", "x", is_nan, {.target = "math.isnan"}},
};

}  // namespace

constexpr std::span<const Builtin> function_builtins = table;

}  // namespace cupola::compiler::tiles
