// Arrays as tile kernels see them.
#pragma once

#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {

/// Refuses anything but an array whose dtype the target has.
ArrayView array_of(Scope& e, const Value& value);

/// An array that is cut into tiles.
struct Tiling {
  /// `order` permutes the array's axes first.
  static Tiling of(Scope& e, const Value& array, const Shape& shape, const Value& order = {});
  static Tiling of_view(Scope& e, const Value& view);

  ArrayView array;
  Shape shape;    ///< Of a tile, as the program has it: it is empty for a scalar.
  Shape lengths;  ///< Of a tile along each axis of the array.
  Shape steps;    ///< From one tile to the next.
};

/// A `TiledView` is a handle with these members.
enum ViewMember : std::uint8_t { view_array, view_shape, view_steps, view_padding };

}  // namespace cupola::compiler::tiles
