// NumPy's ufuncs and constructors. A ufunc runs serially in its thread, through the scalar builtin that it names.
#include <algorithm>
#include <array>

#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

/// How a ufunc's operands and result differ from those of its scalar builtin.
enum class Rule : std::uint8_t {
  floating,  ///< A function of math, or of cmath for complex numbers. Narrow integers give float32.
  rounding,  ///< Likewise, but an integer stays as it is.
  common,    ///< The result has the operands' common type.
  counting,  ///< Likewise, but booleans count as int8.
  dividing,  ///< Likewise, but integers count as float64.
  extreme,   ///< Likewise, but as in Numba-CUDA a constant is signed beside a single uint64.
  as_is,
  ordering,  ///< Complex numbers compare by their real parts, then their imaginary parts.
  logical,   ///< The operands count as booleans.
};

struct Ufunc {
  std::string_view name, scalar;
  Rule rule;
  int inputs = 1;
};

constexpr Ufunc ufuncs[] = {
    {"numpy.sin", "sin", Rule::floating},
    {"numpy.cos", "cos", Rule::floating},
    {"numpy.tan", "tan", Rule::floating},
    {"numpy.arcsin", "asin", Rule::floating},
    {"numpy.arccos", "acos", Rule::floating},
    {"numpy.arctan", "atan", Rule::floating},
    {"numpy.arctan2", "atan2", Rule::floating, 2},
    {"numpy.hypot", "hypot", Rule::floating, 2},
    {"numpy.sinh", "sinh", Rule::floating},
    {"numpy.cosh", "cosh", Rule::floating},
    {"numpy.tanh", "tanh", Rule::floating},
    {"numpy.arcsinh", "asinh", Rule::floating},
    {"numpy.arccosh", "acosh", Rule::floating},
    {"numpy.arctanh", "atanh", Rule::floating},
    {"numpy.deg2rad", "radians", Rule::floating},
    {"numpy.radians", "radians", Rule::floating},
    {"numpy.rad2deg", "degrees", Rule::floating},
    {"numpy.degrees", "degrees", Rule::floating},
    {"numpy.log", "log", Rule::floating},
    {"numpy.log2", "log2", Rule::floating},
    {"numpy.log10", "log10", Rule::floating},
    {"numpy.log1p", "log1p", Rule::floating},
    {"numpy.exp", "exp", Rule::floating},
    {"numpy.exp2", "exp2", Rule::floating},
    {"numpy.expm1", "expm1", Rule::floating},
    {"numpy.sqrt", "sqrt", Rule::floating},
    {"numpy.cbrt", "cbrt", Rule::floating},
    {"numpy.fabs", "fabs", Rule::floating},
    {"numpy.floor", "floor", Rule::rounding},
    {"numpy.ceil", "ceil", Rule::rounding},
    {"numpy.trunc", "trunc", Rule::rounding},
    {"numpy.rint", "roundeven", Rule::floating},
    {"numpy.copysign", "copysign", Rule::floating, 2},
    {"numpy.nextafter", "next_float", Rule::floating, 2},
    {"numpy.isnan", "isnan", Rule::floating},
    {"numpy.isinf", "isinf", Rule::floating},
    {"numpy.isfinite", "isfinite", Rule::floating},
    {"numpy.add", "operator.add", Rule::common, 2},
    {"numpy.subtract", "operator.sub", Rule::common, 2},
    {"numpy.multiply", "operator.mul", Rule::common, 2},
    {"numpy.divide", "operator.truediv", Rule::dividing, 2},
    {"numpy.floor_divide", "operator.floordiv", Rule::counting, 2},
    {"numpy.remainder", "operator.mod", Rule::counting, 2},
    {"numpy.power", "operator.pow", Rule::counting, 2},
    {"numpy.negative", "operator.neg", Rule::common},
    {"numpy.positive", "operator.pos", Rule::common},
    {"numpy.absolute", "abs", Rule::as_is},
    {"numpy.conjugate", "number.conjugate", Rule::as_is},
    {"numpy.square", "ufunc.square", Rule::counting},
    {"numpy.sign", "ufunc.sign", Rule::common},
    {"numpy.fmod", "ufunc.fmod", Rule::counting, 2},
    {"numpy.maximum", "ufunc.maximum", Rule::extreme, 2},
    {"numpy.minimum", "ufunc.minimum", Rule::extreme, 2},
    {"numpy.fmax", "ufunc.fmax", Rule::extreme, 2},
    {"numpy.fmin", "ufunc.fmin", Rule::extreme, 2},
    {"numpy.bitwise_and", "operator.and_", Rule::common, 2},
    {"numpy.bitwise_or", "operator.or_", Rule::common, 2},
    {"numpy.bitwise_xor", "operator.xor", Rule::common, 2},
    {"numpy.invert", "operator.invert", Rule::common},
    {"numpy.left_shift", "operator.lshift", Rule::counting, 2},
    {"numpy.right_shift", "operator.rshift", Rule::counting, 2},
    {"numpy.reciprocal", "ufunc.reciprocal", Rule::counting},
    {"numpy.gcd", "math.gcd", Rule::common, 2},
    {"numpy.lcm", "math.lcm", Rule::common, 2},
    {"numpy.fix", "trunc", Rule::rounding},
    {"numpy.signbit", "signbit", Rule::floating},
    {"numpy.spacing", "spacing", Rule::floating},
    {"numpy.logaddexp", "logaddexp", Rule::floating, 2},
    {"numpy.logaddexp2", "logaddexp2", Rule::floating, 2},
    {"numpy.heaviside", "heaviside", Rule::floating, 2},
    {"numpy.float_power", "ufunc.float_power", Rule::as_is, 2},
    {"numpy.ldexp", "math.ldexp", Rule::as_is, 2},
    {"numpy.isposinf", "ufunc.isposinf", Rule::as_is},
    {"numpy.isneginf", "ufunc.isneginf", Rule::as_is},
    {"numpy.isreal", "ufunc.isreal", Rule::as_is},
    {"numpy.iscomplex", "ufunc.iscomplex", Rule::as_is},
    {"numpy.isnat", "ufunc.isnat", Rule::as_is},
    {"numpy.equal", "operator.eq", Rule::as_is, 2},
    {"numpy.not_equal", "operator.ne", Rule::as_is, 2},
    {"numpy.less", "operator.lt", Rule::ordering, 2},
    {"numpy.less_equal", "operator.le", Rule::ordering, 2},
    {"numpy.greater", "operator.gt", Rule::ordering, 2},
    {"numpy.greater_equal", "operator.ge", Rule::ordering, 2},
    {"numpy.logical_and", "operator.and_", Rule::logical, 2},
    {"numpy.logical_or", "operator.or_", Rule::logical, 2},
    {"numpy.logical_xor", "operator.xor", Rule::logical, 2},
    {"numpy.logical_not", "operator.not_", Rule::logical},
};

Value apply_to_items(Call& c, const Ufunc& ufunc, Values items) {
  Scope& e = c.e;
  for (Value& item : items) item = ufunc.rule == Rule::logical ? truth_value(truth(e, item)) : operand(e, item);
  const bool numbers = items.front().type.is_number() && items.back().type.is_number();
  const bool floating = ufunc.rule == Rule::floating || ufunc.rule == Rule::rounding;
  if (!numbers && floating) c.refuse();
  if (!numbers || ufunc.rule == Rule::as_is || ufunc.rule == Rule::logical) return e.apply(ufunc.scalar, items);
  const Type &first = items.front().type, &last = items.back().type;
  Type type = e.options.numpy_rules ? numpy_type(first, last) : common_number_type(first, last);
  if (ufunc.rule == Rule::rounding && type.is_integral()) return items.front();
  if (ufunc.rule == Rule::dividing && type.is_integral()) type = float64;
  if (floating && type.is_integral() && e.options.numpy_rules) {
    const auto as_float = [&](const Type& own) { return numpy_type(plain(own->weak ? type : own), float16); };
    type = numpy_type(as_float(first), as_float(last));
  } else if (floating && type.is_integral()) {
    const auto narrow = [](const Value& item) { return bit_width(item.type.repr()) <= 16; };
    type = bit_width(type.repr()) <= 16 || std::all_of(items.begin(), items.end(), narrow) ? float32 : float64;
  }
  if (ufunc.rule == Rule::counting && type.is(Kind::boolean)) type = int8;
  if (ufunc.rule == Rule::ordering && !type.is(Kind::complex)) return e.apply(ufunc.scalar, items);
  for (Value& item : items) item = promoted(c, item, type);
  if (floating) {
    const Value result = e.apply(concat(type.is(Kind::complex) ? "cmath." : "math.", ufunc.scalar), items);
    return result.is(Kind::real) && type.is(Kind::real) ? convert(e, result, type) : result;
  }
  if (ufunc.rule != Rule::ordering) return convert(e, e.apply(ufunc.scalar, items), type);
  for (Value& item : items) item.type = tuple_type({type.element(), type.element()});
  return e.apply(ufunc.scalar, items);
}

Value apply_ufunc(Call& c) {
  const Ufunc& ufunc = ufuncs[c.details.row];
  for (Value& argument : c.arguments) argument = present(c.e, argument);
  Values inputs(c.arguments.begin(), c.arguments.end() - 1);
  for (Value& input : inputs) {
    if (input.is(Kind::array) && input.type.rank() == 0) input = load(c.e, ArrayView(input).first());
    if (input.is(Kind::tuple)) input = array_from_tuple(c.e, input).value();
  }
  const bool any_array = std::any_of(inputs.begin(), inputs.end(), [](const Value& v) { return v.is(Kind::array); });
  const auto compute = [&](const Values& items) {
    const bool as_given = c.e.options.numpy_rules || (ufunc.rule == Rule::extreme && !any_array);
    Value result = apply_to_items(c, ufunc, as_given ? items : kept_unsigned(c.e, items));
    if (c.e.options.numpy_rules) result.type = plain(result.type);
    return result;
  };
  const Value& out = c.arguments.back();
  if (auto vector = map_lanes(c.e, inputs, compute)) {
    if (out.is(Kind::none)) return *vector;
    if (!out.is(Kind::array)) c.refuse("the output must be an array");
    assign(c.e, ArrayView(out), *vector);
    return out;
  }
  spread_vectors(c.e, inputs);
  if (out.is(Kind::array)) {
    map_into(c.e, ArrayView(out), inputs, compute);
    return out;
  }
  if (!out.is(Kind::none)) c.refuse("the output must be an array");
  return any_array ? map_to_new(c.e, inputs, compute) : compute(inputs);
}

/// With `like`, the first argument is an array to take the shape from.
ArrayView make_array(Call& c, bool like, const Value& dtype, const Type& fallback) {
  Scope& e = c.e;
  if (like && !c[0].is(Kind::array)) c.refuse();
  const Regs shape = like ? ArrayView(c[0]).shape : as_indices(e, c[0], "an extent");
  for (const Reg& extent : like ? Regs() : shape) {
    if (extent.known() && extent.bits < 0) fail("an array cannot have the extent ", extent.bits);
    e.raise_if(e.compare(Test::lt, extent, i64(0)), "ValueError", "an array cannot have the extent {}", {extent});
  }
  const Type element = !dtype.is(Kind::none) ? as_dtype(e, dtype) : like ? c[0].type.element() : fallback;
  if (!is_fortran_order(c.arguments.back())) return new_array(e, element, shape);
  return new_array(e, element, Regs(shape.rbegin(), shape.rend())).transposed();
}

template <bool like>
Value empty(Call& c) {
  return make_array(c, like, c[1], float64).value();
}

template <bool like>
Value zeros(Call& c) {
  const ArrayView array = make_array(c, like, c[1], float64);
  if (!array.element.is(Kind::record)) {
    assign(c.e, array, zero_value(array.element));
  } else {
    assign(c.e, ArrayView(array.data, uint8, {c.e.mul(array.size(c.e), i64(array.element->count))}), zero_value(uint8));
  }
  return array.value();
}

template <bool like>
Value filled(Call& c) {
  const bool given = c.arguments.size() == 4;
  const ArrayView array = make_array(c, like, c[given ? 2 : 1], given ? c[1].type : float64);
  assign(c.e, array, given ? c[1] : truth_value(bit(true)));
  return array.value();
}

template <bool copies>
Value array_of(Call& c) {
  const auto element = c.has(1) ? std::optional(as_dtype(c.e, c[1])) : std::nullopt;
  if (!c[0].is(Kind::array)) return array_from_tuple(c.e, as_sequence(c.e, c[0]), element).value();
  if (!copies && element.value_or(c[0].type.element()) == c[0].type.element()) return c[0];
  return c.e.apply("array.astype", {c[0], static_value(class_type(element.value_or(c[0].type.element())))});
}

Value where(Call& c) {
  if (auto result = over_arrays(c)) return *result;
  if (!c.e.options.numpy_rules || !c[1].type.is_number() || !c[2].type.is_number()) {
    return c.e.apply("cuda.selp", kept_unsigned(c.e, c.arguments));
  }
  const Type type = plain(numpy_type(c[1].type, c[2].type));
  return c.e.apply("cuda.selp", {c[0], convert(c.e, c[1], type), convert(c.e, c[2], type)});
}

constexpr Builtin others[] = {
    {"numpy.empty", "shape dtype? order?", empty<false>},
    {"numpy.empty_like", "prototype dtype? order?", empty<true>},
    {"numpy.zeros", "shape dtype? order?", zeros<false>},
    {"numpy.zeros_like", "a dtype? order?", zeros<true>},
    {"numpy.ones", "shape dtype? order?", filled<false>},
    {"numpy.ones_like", "a dtype? order?", filled<true>},
    {"numpy.full", "shape fill_value dtype? order?", filled<false>},
    {"numpy.full_like", "a fill_value dtype? order?", filled<true>},
    {"numpy.array", "object dtype?", array_of<true>},
    {"numpy.asarray", "a dtype?", array_of<false>},
    {"numpy.where", "condition x y", where},
    {"numpy.real", "val", [](Call& c) { return c.e.attribute(c[0], "real"); }},
    {"numpy.imag", "val", [](Call& c) { return c.e.attribute(c[0], "imag"); }},
};

constexpr auto table = [] {
  std::array<Builtin, std::size(ufuncs) + std::size(others)> all{};
  std::ranges::copy(others, all.begin() + std::size(ufuncs));
  for (std::size_t row = 0; row < std::size(ufuncs); ++row) {
    all[row] = {ufuncs[row].name, ufuncs[row].inputs == 1 ? "x out?" : "x1 x2 out?", apply_ufunc, {.row = row}};
  }
  return all;
}();

}  // namespace

constexpr std::span<const Builtin> numpy_builtins = table;

}  // namespace cupola::compiler
