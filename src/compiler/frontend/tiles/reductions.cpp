// Reductions and scans.
#include <algorithm>
#include <bit>

#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

/// What a reduction or a scan does to the shape.
struct Sweep {
  /// Reads the builtin's axis and options. `axes` is one axis unless it may be `any`: several, or None for all.
  Sweep(const Call& c, const Shape& shape, const Value& axes, bool any) : scans(c.details.target == "scan") {
    std::vector<bool> is_named(shape.size(), any && axes.is(Kind::none));
    for (const Value& each : !any ? Values{axes} : axes.is(Kind::none) ? Values() : listed(axes)) {
      const std::size_t axis = fixed_axis(each, shape.size());
      if (is_named[axis]) fail("the axis ", axis, " is repeated");
      is_named[axis] = true;
    }
    reverse = fixed_flag(c, "reverse");
    const bool keeps = fixed_flag(c, "keepdims");
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_named[axis]) mask |= axis_mask(shape, axis);
      if (scans || keeps || !is_named[axis]) result.push_back(scans || !is_named[axis] ? shape[axis] : 1);
    }
  }

  /// `combine` takes one element of each input and then another of each.
  Regs run(Scope& e, const std::string& function, bool is_symmetric, const Regs& inputs,
           Callback<Regs(const Regs&)> combine) const {
    std::vector<Repr> parameters(2 * inputs.size()), results;
    for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i] = element_of(inputs[i % inputs.size()].repr);
    for (const Repr repr : e.outline(function, e.where(), parameters, combine))
      results.push_back(tile_repr(repr, bits_of(result)));
    if (mask == 0) return inputs;
    const char* attribute = reverse ? " {reverse}" : is_symmetric && !scans ? " {symmetric}" : "";
    return call_on_tiles(e, scans ? "scan" : "reduce", function, inputs, concat(" bits ", mask, attribute), results);
  }

  bool scans, reverse;
  std::int64_t mask = 0;
  Shape result;
};

Type swept_dtype(const Call& c) {
  const Type dtype = dtype_of(numeric(c[0], "the operand"));
  if (dtype.is(Kind::packed_float)) c.refuse("convert it to a dtype for arithmetic with astype()");
  return dtype.is(Kind::boolean) ? int32 : dtype;
}

Value builtin_sweep(Call& c) {
  Scope& e = c.e;
  const Type dtype = swept_dtype(c);
  const bool scans = c.details.target == "scan";
  const Sweep sweep(c, shape_of(c[0]), scans && !c.has(1) ? loose(0) : c[1], !scans);
  const Modes modes = Modes::of(c, dtype);
  const auto operation = static_cast<Binary>(c.details.row);
  const bool widens = dtype.is(Kind::real) && dtype != float64 && operation <= Binary::mul && modes.are_plain();
  const Type working = widens ? float32 : dtype;
  const std::string function = concat(c.name, modes.suffix(), modes.keeps_nan ? ".nan." : ".", working);
  const Reg result = sweep.run(e, function, true, {cast(e, c[0], working)}, [&](const Regs& pair) {
    return Regs{combine(e, operation, working, pair[0], pair[1], modes)};
  })[0];
  return tile_value(e, dtype, sweep.result, cast(e, tile_value(e, working, sweep.result, result), dtype));
}

/// Of equal elements the first wins. So does a NaN if it is to propagate, and otherwise it loses.
template <bool greatest>
Value place_of_extreme(Call& c) {
  Scope& e = c.e;
  const Type dtype = swept_dtype(c);
  if (c[1].is(Kind::tuple)) c.refuse("it takes one axis, or None for all");
  const Shape& shape = shape_of(c[0]);
  const Sweep sweep(c, shape, c[1], true);
  const bool keeps_nan = fixed_flag(c, "propagate_nan");
  const Reg places = c.has(1) ? positions(e, shape, fixed_axis(c[1], shape.size()))
                              : positions(e, {std::int64_t{1} << bits_of(shape)}, 0);
  const std::string function = concat(c.name, keeps_nan ? ".nan." : ".", dtype);
  const Regs found = sweep.run(e, function, true, {cast(e, c[0], dtype), places}, [&](const Regs& in) {
    const auto beats = [&](Reg a, Reg b) {
      const Reg plainly = e.compare(dtype.is_unsigned() ? Test::ugt : Test::gt, greatest ? a : b, greatest ? b : a);
      if (!dtype.is(Kind::real)) return plainly;
      const Reg has_nan = e.is_nan(keeps_nan ? a : b), other = keeps_nan ? b : a;
      return e.bit_or(plainly, e.bit_and(has_nan, e.compare(Test::eq, other, other)));
    };
    const Reg wins = beats(in[0], in[2]), holds = e.bit_not(beats(in[2], in[0]));
    const Reg is_first = e.bit_or(wins, e.bit_and(holds, e.compare(Test::lt, in[1], in[3])));
    return e.select(is_first, Regs{in[0], in[1]}, Regs{in[2], in[3]});
  });
  return tile_value(e, int32, sweep.result, found[1]);
}

bool is_passed(const Reg& part) {
  return part.form == Reg::Form::dynamic && !is_tile(part.repr) && part.repr != Repr::ptr;
}

/// Calls the program's function inside the one that combines. The scalars that it has captured come as further inputs.
Regs call_combining(Scope& e, Value function, const Values& inputs, bool as_tuple, const Regs& in) {
  const auto half = in.begin() + std::ssize(in) / 2, extras = in.begin() + std::ssize(inputs);
  auto extra = extras;
  for (Reg& part : function.parts) {
    if (part.form == Reg::Form::dynamic)
      part = is_passed(part) ? *extra++ : e.op(part.repr, {"llvm.mlir.poison : ", part.repr});
  }
  Values arguments;
  for (auto next : {in.begin(), half}) {
    for (const Value& input : inputs) arguments.push_back(scalar(dtype_of(input), *next++));
  }
  const Reg error_record = std::exchange(e.error_record, zero(Repr::ptr));
  const std::size_t errors = e.module.lowered.errors.size();
  e.uses_block = false;
  const Value given = e.apply(function, {arguments});
  if (e.uses_block || e.module.lowered.errors.size() != errors) {
    fail_as(Cause::unsupported,
            "the function of a reduction or a scan can only compute with scalars: it cannot use "
            "tiles or arrays, print or raise");
  }
  e.error_record = error_record;
  const Values results = as_tuple && given.is(Kind::tuple) ? given.members() : Values{given};
  if (results.size() != inputs.size() || given.is(Kind::tuple) != as_tuple ||
      std::ranges::any_of(results, [](const Value& each) { return each.is(Kind::tile); })) {
    fail("the function must return ", as_tuple ? concat("a tuple of ", inputs.size(), " scalars") : "a scalar",
         ", not ", given.type);
  }
  Regs out;
  for (const Value& result : results)
    out.push_back(cast_implicitly(e, result, dtype_of(inputs[out.size()]), "the function's result"));
  out.insert(out.end(), extras, half);
  return out;
}

Value custom_sweep(Call& c) {
  Scope& e = c.e;
  const Values inputs = listed(c[0]), identities = listed(c[3]);
  if (inputs.empty()) c.refuse("it takes at least one tile");
  if (identities.size() != inputs.size() || c[3].is(Kind::tuple) != c[0].is(Kind::tuple) ||
      !std::ranges::all_of(identities, [](const Value& each) { return is_numeric(each) && each.known(); })) {
    fail("the identity must be a constant scalar for each tile, not ", c[3].type);
  }
  Shape shape;
  for (const Value& input : inputs) shape = common_shape(shape, shape_of(numeric(input, "the operand")));
  const Sweep sweep(c, shape, c[1], false);
  Regs tiles;
  for (const Value& input : inputs) tiles.push_back(cast_and_broadcast(e, input, dtype_of(input), shape));
  for (const Reg& part : c[2].parts) {
    if (is_passed(part)) tiles.push_back(broadcast(e, part, {}, shape));
  }
  tiles = sweep.run(e, e.muted ? "" : e.module.unique_symbol("combine"), false, tiles,
                    [&](const Regs& in) { return call_combining(e, c[2], inputs, c[0].is(Kind::tuple), in); });
  e.uses_block = true;
  Values results;
  for (const Value& input : inputs)
    results.push_back(tile_value(e, dtype_of(input), sweep.result, tiles[results.size()]));
  return c[0].is(Kind::tuple) ? tuple_value(results) : results[0];
}

constexpr Details by(Binary operation, std::string_view target = "reduce") {
  return {.target = target, .row = static_cast<std::size_t>(operation)};
}

constexpr Builtin table[] = {
    {"tile.sum", "x axis? keepdims? rounding_mode? flush_to_zero?", builtin_sweep, by(Binary::add)},
    {"tile.prod", "x axis? keepdims? rounding_mode? flush_to_zero?", builtin_sweep, by(Binary::mul)},
    {"tile.min", "x axis? keepdims? flush_to_zero? propagate_nan?", builtin_sweep, by(Binary::min)},
    {"tile.max", "x axis? keepdims? flush_to_zero? propagate_nan?", builtin_sweep, by(Binary::max)},
    {"tile.cumsum", "x axis? reverse? rounding_mode? flush_to_zero?", builtin_sweep, by(Binary::add, "scan")},
    {"tile.cumprod", "x axis? reverse? rounding_mode? flush_to_zero?", builtin_sweep, by(Binary::mul, "scan")},
    {"tile.argmin", "x axis? keepdims? propagate_nan?", place_of_extreme<false>},
    {"tile.argmax", "x axis? keepdims? propagate_nan?", place_of_extreme<true>},
    {"tile.reduce", "x axis func identity keepdims?", custom_sweep},
    {"tile.scan", "x axis func identity reverse?", custom_sweep, {.target = "scan"}},
};

}  // namespace

constexpr std::span<const Builtin> reduction_builtins = table;

}  // namespace cupola::compiler::tiles
