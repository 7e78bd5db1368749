// The attributes of arrays, and the methods that give views or copies. Reductions are in the Python library.
#include "compiler/frontend/emit/arrays.hpp"

#include <algorithm>

#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/teams.hpp"
#include "compiler/frontend/emit/view_arithmetic.hpp"

namespace cupola::compiler {
namespace {

ArrayView self(Call& c) {
  const Value value = present(c.e, c[0]);
  if (!value.is(Kind::array)) c.refuse();
  return ArrayView(value);
}

/// Extents or axes, given one by one or as one tuple.
Regs spread_indices(Call& c, std::string_view what) {
  const bool one_tuple = c[1].type->members.size() == 1 && c[1].type.element().is(Kind::tuple);
  return as_indices(c.e, one_tuple ? c[1].member(0) : c[1], what);
}

Value copy_of(Call& c) {
  return map_to_new(c.e, {self(c).value()}, [](const Values& items) { return items[0]; });
}

/// Whether the items lie one after another in C order.
Reg is_contiguous(Scope& e, const ArrayView& array) {
  if (array.layout == 'C') return bit(true);
  const ArrayView reversed = array.strided(e).transposed();
  return views::is_contiguous(ViewArithmetic{e}, array.rank(), i64(size_of(array.element)),
                              [&](unsigned i) { return std::pair(reversed.shape[i], reversed.strides[i]); });
}

/// The array with layout 'C': itself where it is contiguous, and else a copy.
ArrayView contiguous(Call& c) {
  ArrayView array = self(c);
  array.data = c.e.choose(
      is_contiguous(c.e, array), [&] { return Regs{array.data}; }, [&] { return Regs{copy_of(c).reg()}; })[0];
  array.layout = 'C';
  array.strides.clear();
  return array;
}

/// `shape` with its unknown extent worked out, once it is seen to hold `size` items.
Regs fitted_shape(Scope& e, const Regs& given, Reg size) {
  const auto [shape, unknowns, wanted] = views::fit_shape(ViewArithmetic{e}, given, size);
  const auto is_trivial = [](const Reg& extent) { return extent.known() && (extent.bits < 0 || extent.bits == 1); };
  if (unknowns.is(1) && std::ranges::all_of(given, is_trivial)) return shape;
  const Reg wrong = e.bit_or(e.compare(Test::ne, wanted, size), e.compare(Test::gt, unknowns, i64(1)));
  if (wrong.is(1)) fail("the new shape does not fit the size of the array");
  e.raise_if(wrong, "ValueError", "cannot reshape an array of size {} into a shape of size {}", {size, wanted});
  return shape;
}

/// As in NumPy, a view wherever strides can describe one, and else a copy.
Value reshaped(Call& c, const Regs& given) {
  Scope& e = c.e;
  ArrayView array = self(c);
  const Regs shape = fitted_shape(e, given, array.size(e));
  if (array.layout != 'C' && !shape.empty()) {
    array = array.strided(e);
    auto [view, possible] =
        views::restride(ViewArithmetic{e}, array.shape, array.strides, size_of(array.element), shape);
    view.push_back(array.data);
    array.strides = e.choose(
        possible, [&] { return view; },
        [&] {
          const ArrayView copy = ArrayView(copy_of(c).reg(), array.element, shape).strided(e);
          Regs parts = copy.strides;
          parts.push_back(copy.data);
          return parts;
        });
    array.data = array.strides.back();
    array.strides.pop_back();
  } else {
    array.layout = 'C';
    array.strides.clear();
  }
  array.shape = shape;
  return array.value();
}

Value transpose(Call& c) {
  const ArrayView array = self(c);
  const Regs axes = spread_indices(c, "an axis");
  if (axes.empty()) return array.transposed().value();
  const ArrayView source = array.strided(c.e);
  ArrayView view = source;
  const std::int64_t rank = array.rank();
  std::vector<bool> seen(rank);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i].known()) fail_not_constant("an axis of transpose()");
    const auto axis = views::axis_among(axes[i].bits, rank);
    if (std::ssize(axes) != rank || !axis || seen[*axis]) fail("transpose() needs each axis exactly once");
    seen[*axis] = true;
    view.shape[i] = source.shape[*axis];
    view.strides[i] = source.strides[*axis];
  }
  return view.value();
}

Value view_as(Call& c) {
  Scope& e = c.e;
  ArrayView array = self(c);
  const Type element = as_dtype(e, c[1]);
  const std::int64_t from = size_of(array.element), to = size_of(element);
  if (from != to) {
    if (array.rank() == 0 || to == 0) fail("cannot view ", c[0].type, " as ", element, ", whose size differs");
    const unsigned axis = array.layout == 'F' ? 0 : array.rank() - 1;
    const Reg stride = array.layout == 'A' ? array.strides[axis] : i64(from);
    const auto last = views::retype(ViewArithmetic{e}, array.shape[axis], stride, from, to);
    e.raise_if(last.has_gaps, "ValueError", "a view with another item size needs a contiguous last axis");
    // A leftover part of an item at the end of a 1-d array is left out, as dynamic shared memory needs.
    if (array.rank() > 1) {
      e.raise_if(last.has_leftover, "ValueError", "a row of {} bytes cannot be viewed as items of {} bytes",
                 {last.bytes, i64(to)});
    }
    array.shape[axis] = last.extent;
    if (array.layout == 'A') array.strides[axis] = i64(to);
  }
  array.element = element;
  return array.value();
}

template <int index>
Value component(Call& c) {
  ArrayView array = self(c);
  if (!array.element.is(Kind::complex)) {
    if (index == 0) return array.value();
    return map_to_new(c.e, {array.value()}, [](const Values& items) { return zero_value(items[0].type); });
  }
  array = array.strided(c.e);
  array.element = Type(array.element.element());
  array.data = c.e.offset(array.data, i64(index), size_of(array.element));
  return array.value();
}

/// As in NumPy, the method gives a real array itself, and the ufunc a copy.
Value conjugate(Call& c) {
  const ArrayView array = self(c);
  return array.element.is_ordered() ? array.value() : c.e.apply("numpy.conjugate", c.arguments);
}

Value item(Call& c) {
  const ArrayView array = self(c);
  if (c[1].type->members.size() > 1) return load(c.e, locate(c.e, c[0], c[1]));
  if (c[1].type->members.empty()) {
    const Reg size = array.size(c.e);
    c.e.raise_if(c.e.compare(Test::ne, size, i64(1)), "ValueError", "item() needs an array of size 1, not {}", {size});
    return load(c.e, array.first());
  }
  const Value index = c[1].member(0);
  if (index.is(Kind::tuple)) return load(c.e, locate(c.e, c[0], index));
  return load(c.e, array.flat_at(c.e, wrap_index(c.e, index, array.size(c.e), 0)));
}

Value flatten(Call& c) {
  ArrayView copy(copy_of(c));
  copy.shape = {copy.size(c.e)};
  return copy.value();
}

template <char layout>
Value from_pointer(Call& c) {
  if (!c[0].is(Kind::pointer)) c.refuse("it takes a pointer");
  const Type element = c.has(2) ? as_dtype(c.e, c[2]) : c[0].type.element();
  if (element.is(Kind::none)) c.refuse("a void pointer needs a dtype");
  if (c[0].type.element() != element && !c[0].type.element().is(Kind::none))
    c.refuse("the dtype differs from the pointer's");
  ArrayView array(c[0].reg(), element, as_indices(c.e, c[1], "an extent"));
  array.layout = layout;
  return array.value();
}

Value flags(Call& c) {
  const ArrayView array = self(c);
  const Value in_c = truth_value(is_contiguous(c.e, array)), in_f = truth_value(is_contiguous(c.e, array.transposed()));
  return compose(
      {.kind = Kind::tuple, .fields = {{"contiguous"}, {"c_contiguous"}, {"f_contiguous"}}, .label = "flags"},
      {in_c, in_c, in_f});
}

Value ctypes(Call& c) {
  const Value address = scalar(uint64, c.e.reinterpret(self(c).data, Repr::i64));
  return compose({.kind = Kind::tuple, .fields = {{"data"}}, .label = "ctypes"}, {address});
}

/// For the functions that take a number as an array without axes.
ArrayView measured(Call& c) { return c[0].type.is_number() ? ArrayView(zero(Repr::ptr), c[0].type, {}) : self(c); }

Value get_shape(Call& c) { return index_tuple(measured(c).shape); }
Value get_rank(Call& c) { return index_value(i64(measured(c).rank())); }
Value get_size(Call& c) { return index_value(measured(c).size(c.e)); }

std::int64_t axis_of(Call& c, std::size_t argument, std::int64_t rank) {
  const std::int64_t axis = constant_integer(c.e, c[argument], "an axis");
  const auto found = views::axis_among(axis, rank);
  if (!found) fail("there is no axis ", axis, " among ", rank);
  return *found;
}

/// Does `in_c_order` to the array, or for `order="F"` to its transpose. The order is the call's last argument.
Value in_order(Call& c, Callback<Value(bool)> in_c_order) {
  if (!is_fortran_order(c.arguments.back())) return in_c_order(false);
  c.arguments[0] = self(c).transposed().value();
  return ArrayView(in_c_order(true)).transposed().value();
}

Value reshape(Call& c, Regs shape) {
  return in_order(c, [&](bool reversed) { return reshaped(c, reversed ? Regs(shape.rbegin(), shape.rend()) : shape); });
}

/// Unlike `reshape`, this copies whatever is not contiguous.
Value ravel(Call& c) {
  return in_order(c, [&](bool) {
    ArrayView array = contiguous(c);
    array.shape = {array.size(c.e)};
    return array.value();
  });
}

template <Value (*make)(Call&)>
Value ordered(Call& c) {
  return in_order(c, [&](bool) { return make(c); });
}

template <bool swaps>
Value move_axis(Call& c) {
  ArrayView view = self(c).strided(c.e);
  const std::int64_t from = axis_of(c, 1, view.rank()), to = axis_of(c, 2, view.rank());
  for (Regs* each : {&view.shape, &view.strides}) {
    if (swaps) {
      std::swap((*each)[from], (*each)[to]);
      continue;
    }
    const Reg moved = (*each)[from];
    each->erase(each->begin() + from);
    each->insert(each->begin() + to, moved);
  }
  return view.value();
}

Value flip(Call& c) {
  const std::int64_t rank = self(c).rank();
  Values slices;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const bool flipped = !c.has(1) || axis == axis_of(c, 1, rank);
    slices.push_back(c.e.apply("slice", {Value(), Value(), index_value(i64(flipped ? -1 : 1))}));
  }
  return subscript(c.e, self(c).value(), tuple_value(slices)).value();
}

Value expand_dims(Call& c) {
  Values index(axis_of(c, 1, self(c).rank() + 1), c.e.apply("slice", {Value()}));
  index.emplace_back();
  return subscript(c.e, self(c).value(), tuple_value(index)).value();
}

Value broadcast_to(Call& c) {
  const ArrayView source = c[0].type.is_number() ? array_from_tuple(c.e, c[0]) : self(c);
  ArrayView view = broadcast(c.e, source, as_indices(c.e, c[1], "an extent"));
  view.readonly = true;
  return view.value();
}

Value as_strided(Call& c) {
  ArrayView view = self(c).strided(c.e);
  if (c.has(1)) view.shape = as_indices(c.e, c[1], "an extent");
  if (c.has(2)) view.strides = as_indices(c.e, c[2], "a stride");
  if (c.has(1) && !c.has(2)) view.strides = ArrayView(view.data, view.element, view.shape).strided(c.e).strides;
  if (view.strides.size() != view.rank()) c.refuse("there must be a stride for each axis");
  return view.value();
}

Value diagonal(Call& c) {
  ArrayView view = self(c).strided(c.e);
  if (view.rank() != 2) c.refuse("it takes a matrix");
  view.shape = {c.e.min(view.shape[0], view.shape[1])};
  view.strides = {c.e.add(view.strides[0], view.strides[1])};
  return view.value();
}

Value fill_product(Call& c) {
  const ArrayView out(c[0]);
  for_own_indices(c.e, out, {ArrayView(c[1]), ArrayView(c[2])}, [&](const Regs& indices) {
    store(c.e, out.at(indices), c.e.apply(c[3], {{index_value(indices[0]), index_value(indices[1])}}));
  });
  return {};
}

constexpr Builtin table[] = {
    {"product.fill", "out a b item_at", fill_product},
    {"array.shape", "self", get_shape, attribute},
    {"array.ndim", "self", get_rank, attribute},
    {"array.size", "self", get_size, attribute},
    {"array.strides", "self", [](Call& c) { return index_tuple(self(c).strided(c.e).strides); }, attribute},
    {"array.dtype", "self", [](Call& c) { return static_value(class_type(self(c).element)); }, attribute},
    {"array.itemsize", "self", [](Call& c) { return index_value(i64(size_of(self(c).element))); }, attribute},
    {"array.nbytes", "self",
     [](Call& c) { return index_value(c.e.mul(self(c).size(c.e), i64(size_of(self(c).element)))); }, attribute},
    {"array.T", "self", [](Call& c) { return self(c).transposed().value(); }, attribute},
    {"array.flags", "self", flags, attribute},
    {"array.ctypes", "self", ctypes, attribute},
    {"array.real", "self", component<0>, attribute},
    {"array.imag", "self", component<1>, attribute},
    {"array.reshape", "self *shape order?", [](Call& c) { return reshape(c, spread_indices(c, "an extent")); }},
    {"array.ravel", "self order?", ravel},
    {"array.flatten", "self order?", ordered<flatten>},
    {"array.transpose", "self *axes", transpose},
    {"array.view", "self dtype", view_as},
    {"array.item", "self *index", item},
    {"array.copy", "self order?", ordered<copy_of>},
    {"array.swapaxes", "self axis1 axis2", move_axis<true>},
    {"array.diagonal", "self", diagonal},
    {"array.conj", "self", conjugate},
    {"array.conjugate", "self", conjugate},
    {"array.astype", "self dtype",
     [](Call& c) {
       const Type element = as_dtype(c.e, c[1]);
       return map_to_new(c.e, {c[0]}, [&](const Values& items) { return convert(c.e, items[0], element); });
     }},
    {"array.fill", "self value",
     [](Call& c) {
       assign(c.e, self(c), c[1]);
       return Value();
     }},
    {"index.apart", "source target", [](Call& c) { return apart_from(c.e, self(c), ArrayView(c[1])).value(); }},
    {"dtype.type", "self", [](Call& c) { return c[0]; }, attribute},
    {"dtype.itemsize", "self", [](Call& c) { return index_value(i64(size_of(c[0].type.element()))); }, attribute},
    {"numpy.shape", "a", get_shape},
    {"numpy.ndim", "a", get_rank},
    {"numpy.size", "a", get_size},
    {"numpy.ravel", "a order?", ravel},
    {"numpy.copy", "a order?", ordered<copy_of>},
    {"numpy.swapaxes", "a axis1 axis2", move_axis<true>},
    {"numpy.moveaxis", "a source destination", move_axis<false>},
    {"numpy.flip", "m axis?", flip},
    {"numpy.expand_dims", "a axis", expand_dims},
    {"numpy.broadcast_to", "array shape", broadcast_to},
    {"as_strided", "x shape? strides?", as_strided},
    {"numpy.diagonal", "a", diagonal},
    {"numpy.copyto", "dst src", [](Call& c) { return c.e.apply("array.fill", c.arguments); }},
    {"numpy.ascontiguousarray", "a", [](Call& c) { return contiguous(c).value(); }},
    {"numpy.reshape", "a shape order?", [](Call& c) { return reshape(c, as_indices(c.e, c[1], "an extent")); }},
    {"numpy.transpose", "a *axes", transpose},
    {"cuda.carray", "ptr shape dtype?", from_pointer<'C'>},
    {"cuda.farray", "ptr shape dtype?", from_pointer<'F'>},
    {"ffi.from_buffer", "array", [](Call& c) { return scalar(pointer_type(self(c).element), self(c).data); }},
};

}  // namespace

constexpr std::span<const Builtin> array_builtins = table;

}  // namespace cupola::compiler
