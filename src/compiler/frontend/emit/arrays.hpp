// Arrays and places in memory: loads and stores (memory.cpp), subscripts (indexing.cpp), whole arrays (arrays.cpp).
#pragma once

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

struct Place;

/// An array value, taken apart.
struct ArrayView {
  explicit ArrayView(const Value& array);
  /// A writable C-contiguous array.
  ArrayView(Reg pointer, const Type& item, Regs extents) : data(pointer), element(item), shape(std::move(extents)) {}

  Value value() const;
  unsigned rank() const { return static_cast<unsigned>(shape.size()); }
  Place first() const;
  Reg size(Emitter& e) const;
  /// The same array with layout 'A', so that `strides` is filled in.
  ArrayView strided(Emitter& e) const;
  ArrayView transposed() const;
  /// The item at indices that are already within bounds.
  Place at(Regs indices) const;
  /// The indices of the item at `position` in C order.
  Regs unravel(Emitter& e, Reg position) const;
  Place flat_at(Emitter& e, Reg position) const;

  Reg data;
  Type element;
  Regs shape;
  Regs strides;  ///< In bytes, for layout 'A' only.
  char layout = 'C';
  bool readonly = false;
  bool aligned = true;
};

/// Where an item of an array lies, or a part of one.
struct Place {
  /// The part that starts `bytes` further on.
  Place part(std::int64_t bytes, const Type& its_type) const { return {array, indices, its_type, offset + bytes}; }
  Reg address(Emitter& e) const;

  ArrayView array;
  Regs indices;
  Type type;
  std::int64_t offset = 0;
};

/// An array as the operations of the kernel dialect name it.
struct ViewText {
  std::string name, type;
};
/// Writes the view that the text refers to.
ViewText spell(Emitter& e, const ArrayView& array);

/// A place as the operations of the kernel dialect name it: `operands`, then their own, then `types`.
struct PlaceText {
  std::string operands, types;
};
PlaceText spell(Emitter& e, const Place& place, bool may_be_unaligned = false);

/// Loading a record gives a reference to it, unless its class is frozen.
Value load(Scope& e, const Place& place);
void store(Scope& e, const Place& place, const Value& value);
void require_writable(const Place& place);

/// `array[index]` as a view.
ArrayView subscript(Scope& e, const Value& array, const Value& index);
/// `array[index]`, which is an item if the index names one.
Value load_subscript(Scope& e, const Value& array, const Value& index);
/// `array[index] = value`.
void assign_subscript(Scope& e, const Value& array, const Value& index, const Value& value);
/// The one item of an array or a pointer that `index` names.
Place locate(Scope& e, const Value& container, const Value& index);
/// `index` with a negative value counted from `extent`, and checked if the options ask for it.
Reg wrap_index(Scope& e, const Value& index, Reg extent, unsigned axis);

struct SliceBounds {
  Reg start, stop, step, length;
};
/// What Python's `slice.indices` gives, and the number of items.
SliceBounds slice_bounds(Scope& e, const Value& slice, Reg extent);
/// The length of `range(start, stop, step)`.
Reg range_length(Emitter& e, Reg start, Reg stop, Reg step);

/// A field of a record, or of each record of an array, as an array: of rank 0 for a scalar field of one record.
ArrayView field_of(Scope& e, const ArrayView& records, int index);

ArrayView new_array(Scope& e, const Type& element, const Regs& shape);
/// `input`, or a copy of it if it may share memory with `out` and that is not `harmless`.
ArrayView apart_from(Scope& e, const ArrayView& input, const ArrayView& out, Reg harmless = bit(false));
/// `input` as an array of the given shape, with a stride of 0 where it repeats.
ArrayView broadcast(Scope& e, const ArrayView& input, const Regs& shape);
/// Reads NumPy's argument `order`.
bool is_fortran_order(const Value& order);
/// Runs `body` on the indices of each item, in C order.
void for_each_index(Scope& e, const Regs& shape, Callback<void(const Regs&)> body);
/// The shape that the arrays among `values` broadcast to.
Regs broadcast_shape(Scope& e, const Values& values);
/// Stores `compute` of the matching items of `inputs`, which are arrays or scalars, into each item of `out`.
/// The result is the same when an input overlaps `out`, unless `out_is_new` promises that none does.
void map_into(Scope& e, const ArrayView& out, const Values& inputs, Callback<Value(const Values&)> compute,
              bool out_is_new = false);
/// The same into a new array.
Value map_to_new(Scope& e, const Values& inputs, Callback<Value(const Values&)> compute);
/// `out[...] = value`, for a scalar, a tuple or an array.
void assign(Scope& e, const ArrayView& out, const Value& value);
/// A new array of the numbers in a tuple, or in nested tuples. Their common type is the default for `element`.
ArrayView array_from_tuple(Scope& e, const Value& tuple, std::optional<Type> element = std::nullopt);

}  // namespace cupola::compiler
