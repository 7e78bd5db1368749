// Array views, and loops over whole arrays.
#include "compiler/frontend/emit/arrays.hpp"

#include <algorithm>

#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/teams.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/emit/view_arithmetic.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

void nest_loops(Scope& e, const Regs& shape, Regs& indices, Callback<void(const Regs&)> body) {
  if (indices.size() == shape.size()) return body(indices);
  e.loop(shape[indices.size()], [&](Reg index) {
    indices.push_back(index);
    nest_loops(e, shape, indices, body);
    indices.pop_back();
  });
}

void require_broadcast(Scope& e, Reg extent, Reg wanted) {
  const Reg wrong = views::cannot_broadcast(ViewArithmetic{e}, extent, wanted);
  if (wrong.is(1)) fail("cannot broadcast an axis of size ", extent.bits, " to size ", wanted.bits);
  if (!e.muted && extent == wanted) return;
  e.raise_if(wrong, "ValueError", "cannot broadcast an axis of size {} to size {}", {extent, wanted});
}

/// The addresses of the first byte of an array and of the one after its last.
std::pair<Reg, Reg> span(Scope& e, const ArrayView& view) {
  Reg low = i64(0), high = i64(size_of(view.element));
  for (unsigned axis = 0; axis < view.rank(); ++axis) {
    const Reg reach = e.mul(e.max(e.sub(view.shape[axis], i64(1)), i64(0)), view.strides[axis]);
    low = e.add(low, e.min(reach, i64(0)));
    high = e.add(high, e.max(reach, i64(0)));
  }
  return {e.offset(view.data, low), e.offset(view.data, high)};
}

/// Whether the array's items can only overlap by all being one, with a stride of 0.
bool is_line_of_words(const ArrayView& array) {
  return array.layout == 'A' && array.rank() == 1 && array.aligned &&
         alignment_of(array.element) == size_of(array.element);
}

/// Whether two items of the array may share memory, as the windows of `as_strided` do.
Reg may_overlap_itself(Scope& e, const ArrayView& array) {
  if (array.layout != 'A') return bit(false);
  Regs steps, reaches;
  for (unsigned axis = 0; axis < array.rank(); ++axis) {
    steps.push_back(e.abs(array.strides[axis]));
    reaches.push_back(e.mul(steps.back(), e.sub(array.shape[axis], i64(1))));
  }
  Reg overlaps = bit(false);
  for (unsigned axis = 0; axis < array.rank(); ++axis) {  // Each step has to clear all that smaller steps reach.
    Reg within = i64(size_of(array.element));
    for (unsigned other = 0; other < array.rank(); ++other) {
      if (other != axis)
        within = e.add(within, e.select(e.compare(Test::le, steps[other], steps[axis]), reaches[other], i64(0)));
    }
    const Reg moves = e.compare(Test::gt, array.shape[axis], i64(1));
    overlaps = e.bit_or(overlaps, e.bit_and(moves, e.compare(Test::lt, steps[axis], within)));
  }
  return overlaps;
}

/// Whether each item of `input` lies where its counterpart in `out` does, and no other store of `map_into` reaches it.
Reg is_in_step(Scope& e, const ArrayView& input, const ArrayView& out) {
  if (input.rank() != out.rank() || size_of(input.element) != size_of(out.element)) return bit(false);
  Reg in_step = is_line_of_words(out) ? bit(true) : e.bit_not(may_overlap_itself(e, out));
  const Value first = input.value(), second = out.value();
  if (!e.muted && input.layout == out.layout && first.parts == second.parts) return in_step;
  const Regs ours = input.strided(e).value().parts, theirs = out.strided(e).value().parts;
  for (std::size_t i = 0; i < ours.size(); ++i) in_step = e.bit_and(in_step, e.compare(Test::eq, ours[i], theirs[i]));
  return in_step;
}

void flatten(const Value& value, std::size_t depth, Regs& shape, Values& leaves) {
  if (value.is(Kind::vector)) return flatten({as_tuple_type(value.type), value.parts}, depth, shape, leaves);
  const auto length = std::ssize(value.type->members);
  if (value.is(Kind::tuple) && depth == shape.size() && leaves.empty()) shape.push_back(i64(length));
  if (value.is(Kind::tuple) ? depth == shape.size() || !shape[depth].is(length) : depth != shape.size()) {
    fail("nested tuples must have equal lengths to make an array");
  }
  if (!value.is(Kind::tuple)) return leaves.push_back(value);
  for (const Value& member : value.members()) flatten(member, depth + 1, shape, leaves);
}

}  // namespace

ArrayView::ArrayView(const Value& array)
    : data(array.reg()),
      element(array.type.element()),
      shape(array.parts.begin() + 1, array.parts.begin() + 1 + array.type.rank()),
      strides(array.parts.begin() + 1 + array.type.rank(), array.parts.end()),
      layout(array.type->layout),
      readonly(array.type->readonly),
      aligned(array.type->aligned) {}

Value ArrayView::value() const {
  Value array{array_type(element, rank(), layout, readonly, aligned), {data}};
  array.parts.insert(array.parts.end(), shape.begin(), shape.end());
  array.parts.insert(array.parts.end(), strides.begin(), strides.end());
  return array;
}

Place ArrayView::first() const { return at(Regs(rank(), i64(0))); }

Place ArrayView::at(Regs indices) const { return {*this, std::move(indices), element}; }

Reg ArrayView::size(Emitter& e) const {
  Reg product = i64(1);
  for (const Reg& extent : shape) product = e.mul(product, extent, Overflow::never);
  return product;
}

ArrayView ArrayView::strided(Emitter& e) const {
  if (layout == 'A') return *this;
  ArrayView view = *this;
  view.layout = 'A';
  view.strides.resize(rank());
  Reg stride = i64(size_of(element));
  for (unsigned i = 0; i < rank(); ++i) {
    const unsigned axis = layout == 'F' ? i : rank() - 1 - i;
    view.strides[axis] = stride;
    if (i + 1 < rank()) stride = e.mul(stride, shape[axis], Overflow::never);
  }
  return view;
}

ArrayView ArrayView::transposed() const {
  ArrayView view = *this;
  std::reverse(view.shape.begin(), view.shape.end());
  std::reverse(view.strides.begin(), view.strides.end());
  if (layout != 'A' && rank() > 1) view.layout = layout == 'C' ? 'F' : 'C';
  return view;
}

Regs ArrayView::unravel(Emitter& e, Reg position) const {
  Regs indices(rank());
  for (unsigned axis = rank(); axis-- > 1;) {
    const Reg extent = e.max(shape[axis], i64(1));
    indices[axis] = e.rem(position, extent, false);
    position = e.div(position, extent, false);
  }
  if (rank() > 0) indices[0] = position;
  return indices;
}

Place ArrayView::flat_at(Emitter& e, Reg position) const {
  if (layout != 'C' || rank() == 1) return at(unravel(e, position));
  ArrayView line = *this;
  line.shape = {size(e)};
  return line.at({position});
}

ArrayView new_array(Scope& e, const Type& item, const Regs& shape) {
  const auto as_made = [](TypeInfo& info) { info.readonly = false, info.aligned = true; };
  ArrayView array(zero(Repr::ptr), item.is(Kind::record) ? changed(item, as_made) : strong(plain(item)), shape);
  array.data = e.temporary_memory(e.mul(array.size(e), i64(size_of(item))));
  return array;
}

ArrayView apart_from(Scope& e, const ArrayView& input, const ArrayView& out, Reg harmless) {
  if (harmless.is(1)) return input;
  const auto copy = [&] {
    return ArrayView(map_to_new(e, {input.value()}, [](const Values& items) { return items[0]; }));
  };
  const Reg size = input.size(e);
  if (size.known() && size.bits <= always_copied) return copy();
  const ArrayView source = input.strided(e);
  const auto [source_low, source_high] = span(e, source);
  const auto [target_low, target_high] = span(e, out.strided(e));
  const Reg overlap =
      e.bit_and(e.compare(Test::ult, source_low, target_high), e.compare(Test::ult, target_low, source_high));
  const Reg needed = e.op(
      Repr::i1, {"kernel.needs_copy ", e.names({input.data, out.data, size, e.bit_and(overlap, e.bit_not(harmless))})});
  // A copy is in C order, so such an array keeps its layout.
  const auto parts = [&](const ArrayView& view) {
    return (input.layout == 'C' ? view : view.strided(e)).value().parts;
  };
  ArrayView chosen(Value{(input.layout == 'C' ? input : source).value().type,
                         e.choose(needed, [&] { return parts(copy()); }, [&] { return parts(input); })});
  chosen.shape = input.shape;
  return chosen;
}

ArrayView broadcast(Scope& e, const ArrayView& input, const Regs& shape) {
  ArrayView view = input.strided(e);
  while (view.rank() > shape.size()) {
    require_broadcast(e, view.shape.front(), i64(1));
    view.shape.erase(view.shape.begin());
    view.strides.erase(view.strides.begin());
  }
  const std::size_t added = shape.size() - view.rank();
  for (unsigned axis = 0; axis < view.rank(); ++axis) {
    require_broadcast(e, view.shape[axis], shape[added + axis]);
    view.strides[axis] = views::broadcast_stride(ViewArithmetic{e}, view.shape[axis], view.strides[axis]);
  }
  view.strides.insert(view.strides.begin(), added, i64(0));
  view.shape = shape;
  return view;
}

bool is_fortran_order(const Value& order) {
  if (order.is(Kind::none) || order.type == text_type("C")) return false;
  if (order.type != text_type("F")) fail("the order of an array is 'C' or 'F', not ", order.type);
  return true;
}

void for_each_index(Scope& e, const Regs& shape, Callback<void(const Regs&)> body) {
  Regs indices;
  nest_loops(e, shape, indices, body);
}

Regs broadcast_shape(Scope& e, const Values& values) {
  Regs shape;
  for (const Value& value : values) {
    if (!value.is(Kind::array)) continue;
    const Regs own = ArrayView(value).shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), i64(1));
    for (std::size_t i = 0; i < own.size(); ++i) {
      Reg& extent = shape[shape.size() - own.size() + i];
      if (!e.muted && extent == own[i]) continue;
      // A fixed extent wins, since the other must then be 1 or the same.
      extent = own[i].known() && !own[i].is(1) && !extent.known() ? own[i]
               : own[i].is(1) ? extent
                              : e.select(e.compare(Test::eq, extent, i64(1)), own[i], extent);
    }
  }
  return shape;
}

void map_into(Scope& e, const ArrayView& out, const Values& inputs, Callback<Value(const Values&)> compute,
              bool out_is_new) {
  require_writable(out.first());
  std::vector<std::optional<ArrayView>> views;
  for (const Value& input : inputs) {
    auto& view = views.emplace_back();
    if (!input.is(Kind::array)) continue;
    const ArrayView array(input);
    view = broadcast(e, out_is_new ? array : apart_from(e, array, out, is_in_step(e, array, out)), out.shape);
  }
  // Where all items are one, only the last store counts. Leaving out the others spares the inputs a copy.
  const bool may_repeat =
      is_line_of_words(out) && std::ranges::any_of(views, [](const auto& view) { return view.has_value(); });
  const Reg moves = may_repeat ? e.compare(Test::ne, out.strides[0], i64(0)) : bit(true);
  const auto fill = [&](const Regs& indices) {
    Values items = inputs;
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (views[i]) items[i] = load(e, views[i]->at(indices));
    }
    const Value item = compute(items);
    const Reg is_last = may_repeat ? e.compare(Test::eq, indices[0], e.sub(out.shape[0], i64(1))) : bit(true);
    e.when(e.bit_or(moves, is_last), [&] { store(e, out.at(indices), item); });
  };
  const auto is_product = [&](const Value& input) {
    return input.is(Kind::array) && input.parts[0].form == Reg::Form::dynamic &&
           e.products.contains(input.parts[0].bits);
  };
  if (e.muted || out_is_new || std::ranges::none_of(inputs, is_product)) return for_each_index(e, out.shape, fill);
  for_own_indices(e, out, {}, fill);
  if (out.data.form == Reg::Form::dynamic) e.products.insert(out.data.bits);  // `c[i] += a @ b` goes on to assign it.
}

Value map_to_new(Scope& e, const Values& inputs, Callback<Value(const Values&)> compute) {
  // The item type is found by lowering `compute` once for nothing.
  Values samples = inputs;
  const std::size_t mark = e.mark();
  for (Value& sample : samples) {
    if (sample.is(Kind::array)) sample = load(e, ArrayView(sample).first());
  }
  const Type item = compute(samples).type;
  e.rewind(mark);
  const ArrayView out = new_array(e, item, broadcast_shape(e, inputs));
  map_into(e, out, inputs, compute, true);
  return out.value();
}

void assign(Scope& e, const ArrayView& out, const Value& given) {
  Value value = present(e, given);
  if (out.rank() > 0 && value.is(Kind::range)) {
    value = e.apply("numpy.arange", Value{tuple_type({int64, int64, int64}), value.parts}.members());
  }
  if (out.element.is(Kind::vector) && is_like_vector(value, out.element)) value = convert(e, value, out.element);
  if (value.is(Kind::vector) && is_like_vector(out.value(), value.type)) return store_as_array(e, out, value);
  const bool has_parts = out.element.is(Kind::tuple) || out.element.is(Kind::structure) ||
                         out.element.is(Kind::record) || out.element.is(Kind::vector);
  const bool spread = (value.is(Kind::tuple) || value.is(Kind::vector)) && !has_parts;
  const auto same = [](const Values& items) { return items[0]; };
  if (out.rank() == 0 && !(value.is(Kind::array) && value.type.rank() > 0)) return store(e, out.first(), value);
  map_into(e, out, {spread ? array_from_tuple(e, value, out.element).value() : value}, same, spread);
}

ArrayView array_from_tuple(Scope& e, const Value& tuple, std::optional<Type> element) {
  Regs shape;
  Values leaves;
  if (element && (element->is(Kind::vector) || element->has_class()) && tuple.is(Kind::tuple)) {
    leaves = tuple.members();
    shape = {i64(std::ssize(leaves))};
  } else {
    flatten(tuple, 0, shape, leaves);
  }
  if (!element) {
    const auto type_of = [&](const Value& leaf) { return e.options.numpy_rules ? strong(leaf.type) : leaf.type; };
    element = leaves.empty() ? float64 : type_of(leaves[0]);
    for (const Value& leaf : leaves) {
      element = unify(*element, type_of(leaf));
      if (!element) fail("the items of ", tuple.type, " have no common type");
    }
  }
  const ArrayView array = new_array(e, *element, shape);
  for (std::int64_t i = 0; i < std::ssize(leaves); ++i) store(e, array.flat_at(e, i64(i)), leaves[i]);
  return array;
}

}  // namespace cupola::compiler
