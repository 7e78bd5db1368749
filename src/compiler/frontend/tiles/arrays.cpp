// The attributes and views of arrays, and the block's place in the grid.
#include "compiler/frontend/tiles/arrays.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cupola::compiler::tiles {
namespace {

Value handle(std::string_view name, const Values& members) {
  return compose({.kind = Kind::handle, .label = std::string(name)}, members);
}

/// A length or a stride, which is entry `index` among the array's constants.
Value measure(Scope& e, const Type& array, std::size_t index, Reg number) {
  if (index < array->shape.size() && array->shape[index] >= 0) number = i64(array->shape[index]);
  return array->scalar == Repr::i64 ? scalar(int64, number)
                                    : scalar(int32, e.resize(number, Repr::i32, true, Overflow::never));
}

Value lengths(Call& c) {
  Values all;
  for (const Reg& length : ArrayView(c[0]).shape) all.push_back(measure(c.e, c[0].type, all.size(), length));
  return tuple_value(all);
}

Value strides(Call& c) {
  const ArrayView array = ArrayView(c[0]).strided(c.e);
  const Reg bits = i64(std::countr_zero<std::uint64_t>(size_of(array.element)));
  Values all;
  for (const Reg& bytes : array.strides) {
    all.push_back(measure(c.e, c[0].type, array.rank() + all.size(), c.e.shift_right(bytes, bits, true)));
  }
  return tuple_value(all);
}

Value slice(Call& c) {
  Scope& e = c.e;
  const ArrayView whole = array_of(e, c[0]);
  const std::size_t axis = fixed_axis(c[1], whole.rank());
  const Reg start = index_of(e, c[2], "the start"), stop = index_of(e, c[3], "the stop"), length = e.sub(stop, start);
  if (std::ranges::any_of(Regs{start, stop, length}, [](const Reg& each) { return each.known() && each.bits < 0; })) {
    fail("a slice needs 0 <= start <= stop");
  }
  Regs corner(whole.rank(), i64(0));
  corner[axis] = start;
  ArrayView part = axis == 0 && whole.layout == 'C' ? whole : whole.strided(e);
  part.data = whole.at(corner).address(e);
  part.shape[axis] = length;
  Value result = part.value();
  result.type = changed(result.type, [&](TypeInfo& info) {
    info.scalar = c[0].type->scalar, info.shape = c[0].type->shape;
    if (!info.shape.empty()) info.shape[axis] = -1;
  });
  return result;
}

Value from_foreign(Call& c) {
  Scope& e = c.e;
  if (!c[0].is(Kind::pointer) || !c[1].is(Kind::tuple) || !c[2].is(Kind::tuple) ||
      c[1].type->members.size() != c[2].type->members.size()) {
    c.refuse("it takes a foreign pointer, and a shape and strides of one length");
  }
  ArrayView array(c[0].reg(), c[0].type.element(), {});
  array.readonly = c[0].type->readonly;
  Repr index = Repr::i1;
  for (const std::size_t argument : {1, 2}) {
    for (const Value& each : c[argument].members()) {
      const Reg number = index_of(e, each, "a length or a stride");
      if (number.known() && number.bits < 0) fail("a length or a stride cannot be negative");
      if (dtype_of(each).repr() == Repr::i64) index = Repr::i64;
      argument == 1 ? array.shape.push_back(number)
                    : array.strides.push_back(e.mul(number, i64(size_of(array.element))));
    }
  }
  array.layout = 'A';
  Value result = array.value();
  result.type = changed(result.type, [&](TypeInfo& info) { info.scalar = index; });
  return result;
}

Value foreign_pointer(Call& c) {
  const auto inherit = [&](TypeInfo& info) { info.readonly = c[0].type->readonly; };
  return scalar(changed(pointer_type(c[0].type.element()), inherit), c[0].reg());
}

/// It is an array of one axis whose length is unknown.
Value raw_memory(Call& c) {
  ArrayView memory = array_of(c.e, c[0]);
  memory.layout = 'C', memory.shape = {i64(-1)}, memory.strides = {};
  return handle("RawArrayMemory", {memory.value()});
}

Value tiled_view(Call& c) {
  const Tiling tiling = Tiling::of(c.e, c[0], fixed_shape(c[1]));
  const Shape steps = c.has(3) ? fixed_integers(c[3], "a step") : tiling.steps;
  if (steps.size() != tiling.steps.size() || std::ranges::any_of(steps, [](std::int64_t step) { return step <= 0; })) {
    fail("traversal_steps must be positive, and one for each axis of the array, not ", show(steps));
  }
  const Value padding = static_value(text_type(fixed_mode(c[2], "PaddingMode", "UNDETERMINED")));
  return handle("TiledView", {c[0], loose_tuple(tiling.shape), loose_tuple(steps), padding});
}

Value count_tiles(Scope& e, const Tiling& tiling, const Value& given) {
  const std::size_t axis = fixed_axis(given, tiling.array.rank());
  const Reg count = combine(e, Binary::cdiv, uint64, tiling.array.shape[axis], i64(tiling.steps[axis]));
  return scalar(int32, e.resize(count, Repr::i32, true));
}

Value block_slice(Call& c) {
  for (const Value& each : c.arguments) index_of(c.e, each, "the start or the length of a Slice");
  return handle("Slice", c.arguments);
}

Value grid_index(Call& c) {
  const std::int64_t axis = fixed_integer(c[0], "an axis");
  if (axis < 0 || axis > 2) fail("an axis of the grid is 0, 1 or 2, not ", axis);
  return scalar(int32, c.e.op(Repr::i32, {concat("kernel.index ", c.details.target, " ", "xyz"[axis])}));
}

Value grid_control(Call& c) {
  c.e.uses_block = true;
  c.e.statement({c.details.target});
  return {};
}

Value assume_divisible(Call& c) {
  const Reg number = index_of(c.e, c[0], "what is divisible"), x = c[0].reg();
  const std::int64_t divisor = fixed_integer(c[1], "the divisor");
  if (divisor < 1) fail("the divisor must be positive, not ", divisor);
  if (number.known() && number.bits % divisor != 0)
    fail("the constant ", number.bits, " is not divisible by ", divisor);
  if (number.known() || divisor == 1) return c[0];
  return scalar(c[0].type, block_op(c.e, x.repr, {"tile.assume ", x, concat(" multiple_of ", divisor, " : "), x.repr}));
}

Value dtype_of_array(Call& c) {
  return static_value(class_type((c[0].is(Kind::array) ? c[0].type : c[0].type.element()).element()));
}

constexpr Builtin table[] = {
    {"Array.dtype", "self", dtype_of_array, attribute},
    {"Array.ndim", "self", [](Call& c) { return loose(c[0].type.rank()); }, attribute},
    {"Array.shape", "self", lengths, attribute},
    {"Array.strides", "self", strides, attribute},
    {"Array.foreign_pointer", "self", foreign_pointer, attribute},
    {"Array.from_foreign", "pointer shape strides", from_foreign},
    {"Array.slice", "self axis start stop", slice},
    {"Array.get_raw_memory", "self", raw_memory},
    {"Array.tiled_view", "self tile_shape padding_mode? traversal_steps?", tiled_view},
    {"Pointer.dtype", "self", [](Call& c) { return static_value(class_type(pointer_type(c[0].type.element()))); },
     attribute},
    {"RawArrayMemory.dtype", "self", dtype_of_array, attribute},
    {"TiledView.dtype", "self", dtype_of_array, attribute},
    {"TiledView.tile_shape", "self", [](Call& c) { return c[0].member(view_shape); }, attribute},
    {"TiledView.traversal_steps", "self", [](Call& c) { return c[0].member(view_steps); }, attribute},
    {"TiledView.num_tiles", "self axis", [](Call& c) { return count_tiles(c.e, Tiling::of_view(c.e, c[0]), c[1]); }},
    {"tile.num_tiles", "array axis shape order?",
     [](Call& c) { return count_tiles(c.e, Tiling::of(c.e, c[0], fixed_shape(c[2]), c[3]), c[1]); }},
    {"tile.Slice", "start length", block_slice},
    {"tile.foreign_pointer_dtype", "pointee_dtype",
     [](Call& c) { return static_value(class_type(pointer_type(fixed_dtype(c.e, c[0])))); }},
    {"tile.bid", "axis", grid_index, {.target = "block"}},
    {"tile.num_blocks", "axis", grid_index, {.target = "grid_size"}},
    {"tile.grid_dependency_control_wait", "", grid_control, {.target = "tile.await_grid"}},
    {"tile.grid_dependency_control_launch_dependents", "", grid_control, {.target = "tile.admit_grid"}},
    {"tile.assume_divisible_by", "x divisor", assume_divisible},
};

ArrayView in_order(Scope& e, const ArrayView& array, const Value& order) {
  if (order.is(Kind::none) || order.type == text_type("C")) return array;
  if (order.type == text_type("F")) return array.transposed();
  if (order.is(Kind::text)) fail("the order is \"C\", \"F\" or a tuple of axes, not \"", order.type->label, "\"");
  const Shape axes = fixed_permutation(order, array.rank());
  if (std::ranges::is_sorted(axes)) return array;
  if (std::ranges::is_sorted(axes, std::greater())) return array.transposed();
  const ArrayView strided = array.strided(e);
  ArrayView view = strided;
  for (std::size_t i = 0; i < axes.size(); ++i)
    view.shape[i] = strided.shape[axes[i]], view.strides[i] = strided.strides[axes[i]];
  return view;
}

}  // namespace

constexpr std::span<const Builtin> array_builtins = table;

ArrayView array_of(Scope& e, const Value& value) {
  if (!value.is(Kind::array)) fail("expected an array, not ", is_loose(value) ? dtype_of(value) : value.type);
  require_available(e, value.type.element());
  return ArrayView(value);
}

Tiling Tiling::of(Scope& e, const Value& array, const Shape& shape, const Value& order) {
  const ArrayView view = in_order(e, array_of(e, array), order);
  if (!shape.empty() && shape.size() != view.rank()) {
    fail("a tile of shape ", show(shape), " does not fit an array of rank ", view.rank());
  }
  const Shape lengths = shape.empty() ? Shape(view.rank(), 1) : shape;
  return {view, shape, lengths, lengths};
}

Tiling Tiling::of_view(Scope& e, const Value& view) {
  if (!view.is(Kind::handle) || view.type->label != "TiledView") fail("expected a TiledView, not ", view.type);
  Tiling tiling = of(e, view.member(view_array), fixed_shape(view.member(view_shape)));
  tiling.steps = fixed_integers(view.member(view_steps), "a step");
  return tiling;
}

}  // namespace cupola::compiler::tiles
