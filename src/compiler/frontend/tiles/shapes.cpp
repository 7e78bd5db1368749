// Making tiles, and changing their shapes.
#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

int log2(std::int64_t length) { return std::countr_zero(static_cast<std::uint64_t>(length)); }

Reg retyped(Reg constant, Repr repr) {
  constant.repr = repr;
  return constant;
}

Reg splat(Scope& e, Reg x, unsigned bits) {
  const Repr repr = tile_repr(x.repr, bits);
  return x.known() ? retyped(x, repr) : block_op(e, repr, {"tile.splat ", x, " : ", x.repr, " -> ", repr});
}

/// `sources` are as the operation `arrange` takes them.
Reg arrange(Scope& e, Reg x, const std::vector<int>& sources) {
  if (!is_tile(x.repr) || x.known()) return splat(e, x, sources.size());
  if (sources.size() == tile_bits(x.repr) && std::ranges::is_sorted(sources)) return x;
  const Repr repr = tile_repr(x.repr, sources.size());
  return block_op(e, repr, {"tile.arrange ", x, " [", join(sources, ", "), "] : ", x.repr, " -> ", repr});
}

/// `x` repeated along the new bits `mask`.
Reg repeat(Scope& e, Reg x, unsigned bits, std::int64_t mask) {
  std::vector<int> sources(bits);
  for (int bit = 0, next = 0; int& source : sources) source = mask >> bit++ & 1 ? -1 : next++;
  return arrange(e, x, sources);
}

Reg iota(Scope& e, unsigned bits) {
  const Repr repr = tile_repr(Repr::i32, bits);
  return bits == 0 ? zero(repr) : block_op(e, repr, {"tile.iota : ", repr});
}

Reg extract_bits(Scope& e, Reg x, Reg at, std::int64_t mask, Repr result) {
  if (x.known() || x.repr == result) return retyped(x, result);
  return block_op(e, result, {"tile.extract ", x, "[", at, concat("] bits ", mask, " : "), x.repr, " -> ", result});
}

/// Which elements have numbers that agree with `at` in the mask.
Reg agreeing(Scope& e, unsigned bits, std::int64_t mask, Reg at) {
  const Reg numbers = iota(e, bits);
  const Reg masked = e.bit_and(numbers, integer(numbers.repr, mask));
  return e.compare(Test::eq, masked, splat(e, at, bits));
}

Value filled(Scope& e, const Value& shape, const Value& fill, const Value& dtype) {
  if (numeric(fill, "fill_value").is(Kind::tile)) fail("fill_value must be a scalar, not ", fill.type);
  const Shape lengths = fixed_shape(shape);
  const Type type = fixed_dtype(e, dtype);
  return tile_value(e, type, lengths, cast_and_broadcast(e, fill, type, lengths));
}

Value arange(Call& c) {
  Scope& e = c.e;
  const Shape shape = fixed_shape(loose(fixed_integer(c[0], "the size")));
  const Type dtype = fixed_dtype(e, c[1]);
  Reg result = cast(e, tile_value(e, int32, shape, positions(e, shape, 0)), dtype);
  for (const auto& [index, operation] : {std::pair(3, Binary::mul), std::pair(2, Binary::add)}) {
    if (!c.has(index)) continue;
    if (numeric(c[index], "a start or a step").is(Kind::tile) || !(dtype.is(Kind::integer) || dtype.is(Kind::real))) {
      c.refuse("the start and the step must be scalars, and the dtype one for arithmetic");
    }
    result = combine(e, operation, dtype, result, cast_and_broadcast(e, c[index], dtype, shape));
  }
  return tile_value(e, dtype, shape, result);
}

/// Adds the scalars of nested tuples to `items`, and returns their shape.
Shape flatten(const Value& value, Values& items) {
  if (!value.is(Kind::tuple)) {
    if (!is_numeric(value) || value.is(Kind::tile)) fail("astile() takes scalars in tuples, not ", value.type);
    items.push_back(value);
    return {};
  }
  std::optional<Shape> inner;
  for (const Value& member : value.members()) {
    const Shape own = flatten(member, items);
    if (inner && own != *inner) fail("astile() takes tuples of one shape, not ", show(*inner), " and ", show(own));
    inner = own;
  }
  Shape shape = inner.value_or(Shape());
  shape.insert(shape.begin(), std::ssize(value.type->members));
  return fixed_shape(loose_tuple(shape));
}

Value from_tuples(Call& c) {
  Scope& e = c.e;
  const Type dtype = fixed_dtype(e, c[1]);
  Values items;
  const Shape shape = flatten(c[0], items);
  Regs choices;
  for (const Value& item : items) choices.push_back(cast_and_broadcast(e, item, dtype, shape));
  for (std::int64_t bit = 1; choices.size() > 1; bit *= 2) {
    const Reg is_first = agreeing(e, bits_of(shape), bit, i32(0));
    for (std::size_t i = 0; i < choices.size(); i += 2) choices[i / 2] = e.select(is_first, choices[i], choices[i + 1]);
    choices.resize(choices.size() / 2);
  }
  return tile_value(e, dtype, shape, choices[0]);
}

Value operand(Call& c, std::size_t index = 0) { return settled(c.e, numeric(c[index], "the operand")); }

Value reshaped(Scope& e, const Value& x, const Shape& shape) { return tile_value(e, dtype_of(x), shape, x.reg()); }

Value reshape(Call& c) {
  const Value x = operand(c);
  const Shape given = c.arguments.size() > 1 ? fixed_integers(c[1], "a length in a tile's shape") : Shape();
  Shape shape = given;
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  const unsigned wanted = bits_of(shape_of(x)), bits = bits_of(fixed_shape(loose_tuple(shape)));
  if (open == shape.end() ? bits != wanted : bits > wanted)
    fail("cannot reshape ", show(shape_of(x)), " to ", show(given));
  if (open != shape.end()) *open <<= wanted - bits;
  return reshaped(c.e, x, shape);
}

Value expand_dims(Call& c) {
  const Value x = operand(c);
  Shape shape = shape_of(x);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(fixed_axis(c[1], shape.size() + 1)), 1);
  return reshaped(c.e, x, shape);
}

/// A subscript only adds axes.
Value subscript(Call& c) {
  const Value x = operand(c);
  const Values items = listed(c[1]);
  const auto is_whole = [](const Value& item) { return item.is(Kind::slice) && item.parts.empty(); };
  auto skipped = std::ssize(shape_of(x)) - std::ranges::count_if(items, is_whole);
  if (skipped < 0) fail("a tile of shape ", show(shape_of(x)), " has too few axes for this subscript");
  Shape shape;
  auto next = shape_of(x).begin();
  for (bool has_ellipsis = false; const Value& item : items) {
    if (item.is(Kind::none)) {
      shape.push_back(1);
    } else if (is_whole(item)) {
      shape.push_back(*next++);
    } else if (item.type == builtin_type("Ellipsis") && !std::exchange(has_ellipsis, true)) {
      for (; skipped > 0; --skipped) shape.push_back(*next++);
    } else {
      fail("a tile's subscript takes only ':', None and one '...'; take a part of it with extract()");
    }
  }
  shape.insert(shape.end(), next, shape_of(x).end());
  return reshaped(c.e, x, shape);
}

Value permuted(Scope& e, const Value& x, const Shape& axes) {
  Shape shape;
  std::vector<int> sources;
  for (const std::int64_t axis : axes) {
    std::vector<int> own(log2(shape.emplace_back(shape_of(x)[axis])));
    std::iota(own.begin(), own.end(), log2(axis_mask(shape_of(x), axis)));
    sources.insert(sources.begin(), own.begin(), own.end());
  }
  return shape.empty() ? x : tile_value(e, dtype_of(x), shape, arrange(e, x.reg(), sources));
}

Value permute(Call& c) {
  const Value x = operand(c);
  return permuted(c.e, x, fixed_permutation(c[1], shape_of(x).size()));
}

Value transpose(Call& c) {
  const Value x = operand(c);
  const std::size_t rank = shape_of(x).size();
  if (rank < 2) c.refuse("it takes a tile with at least two axes");
  if (c.has(1) != c.has(2) || (rank > 2 && !c.has(1))) c.refuse("name both axes, as a tile with more than two needs");
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[c.has(1) ? fixed_axis(c[1], rank) : 0], axes[c.has(2) ? fixed_axis(c[2], rank) : 1]);
  return permuted(c.e, x, axes);
}

Value broadcast_to(Call& c) {
  const Value x = operand(c);
  const Shape shape = fixed_shape(c[1]);
  return tile_value(c.e, dtype_of(x), shape, broadcast(c.e, x.reg(), shape_of(x), shape));
}

Value concatenate(Call& c) {
  Scope& e = c.e;
  const Values pair = c[0].is(Kind::tuple) ? c[0].members() : Values();
  if (pair.empty() || pair.size() > 2 || !pair[0].is(Kind::tile) || pair[0].type != pair.back().type) {
    c.refuse("it takes a tuple of two tiles of one dtype and shape");
  }
  Shape shape = shape_of(pair[0]);
  const std::size_t axis = fixed_axis(c[1], shape.size());
  if (pair.size() == 1) return pair[0];
  shape[axis] *= 2;
  const unsigned bits = bits_of(shape);
  const auto top = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(axis_mask(shape, axis)));
  const Reg first = repeat(e, pair[0].reg(), bits, top), second = repeat(e, pair[1].reg(), bits, top);
  return tile_value(e, dtype_of(pair[0]), shape, e.select(agreeing(e, bits, top, i32(0)), first, second));
}

/// One of the equal parts of a tile: the bits that tell them apart, and its own.
struct Part {
  std::int64_t mask = 0;
  Reg at = i32(0);
};

Part part_of(Scope& e, const Shape& whole, Shape shape, const Value& index) {
  const Values indices = listed(index);
  if (shape.empty()) shape.assign(whole.size(), 1);
  if (indices.size() != whole.size())
    fail("a tile of rank ", whole.size(), " needs as many indices, not ", indices.size());
  if (shape.size() != whole.size() || !std::ranges::equal(shape, whole, std::less_equal())) {
    fail("a tile of shape ", show(whole), " cannot be divided into parts of shape ", show(shape));
  }
  Part part;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const Reg given = index_of(e, indices[axis], "an index");
    const std::int64_t count = whole[axis] / shape[axis], all = axis_mask(whole, axis);
    if (given.known() && (given.bits < 0 || given.bits >= count)) {
      fail("the index ", given.bits, " is out of bounds for axis ", axis, ", which has ", count, " parts");
    }
    const std::int64_t mask = all & all * shape[axis];
    part.mask |= mask;
    part.at = e.add(part.at, e.mul(e.resize(given, Repr::i32, true), i32(mask & -mask)));
  }
  return part;
}

Value extract(Call& c) {
  const Value x = operand(c);
  const Shape shape = fixed_shape(c[2]);
  const Part part = part_of(c.e, shape_of(x), shape, c[1]);
  const Repr repr = shape.empty() ? element_of(x.reg().repr) : tile_repr(x.reg().repr, bits_of(shape));
  return tile_value(c.e, dtype_of(x), shape, extract_bits(c.e, x.reg(), part.at, part.mask, repr));
}

Value insert(Call& c) {
  Scope& e = c.e;
  const Value x = operand(c), &value = numeric(c[2], "what is inserted");
  const Type dtype = dtype_of(x);
  if (!is_loose(value) && dtype_of(value) != dtype)
    fail("cannot insert ", dtype_of(value), " into a tile of dtype ", dtype);
  const Part part = part_of(e, shape_of(x), shape_of(value), c[1]);
  const unsigned bits = bits_of(shape_of(x));
  const Reg repeated = repeat(e, cast_implicitly(e, value, dtype, "what is inserted"), bits, part.mask);
  return tile_value(e, dtype, shape_of(x),
                    e.select(agreeing(e, bits, part.mask, part.at), repeated, as_tile(e, x.reg())));
}

constexpr Builtin table[] = {
    {"tile.full", "shape fill_value dtype", [](Call& c) { return filled(c.e, c[0], c[1], c[2]); }},
    {"tile.zeros", "shape dtype", [](Call& c) { return filled(c.e, c[0], loose(0), c[1]); }},
    {"tile.ones", "shape dtype", [](Call& c) { return filled(c.e, c[0], loose(1), c[1]); }},
    {"tile.arange", "size dtype start? step?", arange},
    {"tile.astile", "value dtype", from_tuples},
    {"tile.reshape", "x shape", reshape},
    {"tile.expand_dims", "x axis", expand_dims},
    {"tile.subscript", "x index", subscript},
    {"tile.permute", "x axes", permute},
    {"tile.transpose", "x axis0? axis1?", transpose},
    {"tile.broadcast_to", "x shape", broadcast_to},
    {"tile.cat", "tiles axis", concatenate},
    {"tile.extract", "x index shape", extract},
    {"tile.insert", "x index value", insert},
    {"Tile.item", "self", reshape},
    {"Tile.dtype", "self", [](Call& c) { return static_value(class_type(dtype_of(c[0]))); }, attribute},
    {"Tile.shape", "self", [](Call& c) { return loose_tuple(shape_of(c[0])); }, attribute},
    {"Tile.ndim", "self", [](Call& c) { return loose(std::ssize(shape_of(c[0]))); }, attribute},
};

}  // namespace

constexpr std::span<const Builtin> shape_builtins = table;

std::string show(const Shape& shape) { return concat("(", join(shape, ", "), shape.size() == 1 ? ",)" : ")"); }

unsigned bits_of(const Shape& shape) {
  unsigned bits = 0;
  for (const std::int64_t length : shape) bits += log2(length);
  if (bits > max_tile_bits) {
    fail_as(Cause::feature, "a tile of shape ", show(shape), " is too large: it can have at most ", 1 << max_tile_bits,
            " elements");
  }
  return bits;
}

std::int64_t axis_mask(const Shape& shape, std::size_t axis) {
  std::int64_t mask = shape[axis] - 1;
  while (++axis < shape.size()) mask *= shape[axis];
  return mask;
}

Shape common_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  for (auto length = shape.end() - std::ssize(shorter); const std::int64_t other : shorter) {
    if (*length != other && *length != 1 && other != 1)
      fail("the shapes ", show(a), " and ", show(b), " are not broadcastable");
    *length = std::max(*length, other);
    ++length;
  }
  return shape;
}

Value tile_value(Scope& e, const Type& dtype, const Shape& shape, Reg elements) {
  elements.whole = false;
  if (shape.empty()) return scalar(dtype, element_at(e, elements, i32(0)));
  return scalar(Type({.kind = Kind::tile, .members = {dtype}, .shape = shape}), as_tile(e, elements));
}

Reg as_tile(Scope& e, Reg elements) { return is_tile(elements.repr) ? elements : splat(e, elements, 0); }

Reg broadcast(Scope& e, Reg elements, const Shape& from, const Shape& to, std::string_view what) {
  std::int64_t mask = 0;
  bool fits = from.size() <= to.size();
  const unsigned bits = bits_of(to);
  for (std::size_t axis = 0; fits && axis < to.size(); ++axis) {
    const std::int64_t length = axis + from.size() < to.size() ? 1 : from[axis + from.size() - to.size()];
    if (length == 1) mask |= axis_mask(to, axis);
    fits = length == 1 || length == to[axis];
  }
  if (!fits) fail(what, " of shape ", show(from), " is not broadcastable to ", show(to));
  return to.empty() ? elements : repeat(e, elements, bits, mask);
}

Reg positions(Scope& e, const Shape& shape, std::size_t axis) {
  const unsigned bits = bits_of(shape);
  return repeat(e, iota(e, log2(shape[axis])), bits, ~axis_mask(shape, axis));
}

Reg element_at(Scope& e, Reg tile, Reg number) {
  return is_tile(tile.repr) ? extract_bits(e, tile, number, (1 << tile_bits(tile.repr)) - 1, element_of(tile.repr))
                            : tile;
}

}  // namespace cupola::compiler::tiles
