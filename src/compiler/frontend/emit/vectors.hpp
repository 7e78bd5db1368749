// Vectors and matrices in registers, and their ways to and from arrays.
#pragma once

#include "compiler/frontend/emit/arrays.hpp"

namespace cupola::compiler {

/// The elements, a matrix's row after row.
Values lanes_of(const Value& vector);
/// A vector of numbers of one type; a matrix if it has `rows`.
Value from_lanes(const Values& lanes, std::int64_t rows = 0);

/// Whether `array` holds numbers and has as many axes as the vector.
bool is_like_vector(const Value& array, const Type& vector);
/// The items of such an array, in its own item type. Its extents are checked against the vector's.
Value load_as_vector(Scope& e, const ArrayView& array, const Type& vector);
void store_as_array(Scope& e, const ArrayView& array, const Value& vector);
/// A new array with the same items.
Value vector_to_array(Scope& e, const Value& vector);

/// What a subscript selects: the position of each element among the lanes, and their type as one value.
struct Lanes {
  Regs positions;
  Type type;
};
Lanes select_lanes(Scope& e, const Type& vector, const Value& index);
/// For a name such as "x" or "zyx".
std::optional<Lanes> named_lanes(const Type& vector, std::string_view name);
Value read_lanes(Scope& e, const Value& vector, const Lanes& lanes);
/// The vector with `value` in those lanes.
Value with_lanes(Scope& e, const Value& vector, const Lanes& lanes, const Value& value);

/// `compute` of the matching elements of vectors and numbers, which broadcast as in NumPy. An array with as many axes
/// counts as a vector. Nothing, if there is no vector or another array.
std::optional<Value> map_lanes(Scope& e, const Values& operands, Callback<Value(const Values&)> compute);
/// Makes arrays of the vectors that stand beside an array of numbers.
void spread_vectors(Scope& e, Values& inputs);

}  // namespace cupola::compiler
