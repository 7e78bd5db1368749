// The tile dialect in C++. tile.td defines it.
#pragma once

#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler::tile {

/// A dictionary on the function of a tile kernel, with its hints: `warps` and `occupancy`.
inline constexpr char kernel_attribute[] = "tile.kernel";

bool is_tile(mlir::Type type);

}  // namespace cupola::compiler::tile

// clang-format off
#include "tile/dialect.hpp.inc"
#include "tile/enums.hpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tile/types.hpp.inc"
#define GET_OP_CLASSES
#include "tile/operations.hpp.inc"
// clang-format on

namespace cupola::compiler::tile {

/// How many bits the numbers of a tile's or a buffer's elements have. A scalar has none.
unsigned bits_of(mlir::Type type);
inline unsigned bits_of(mlir::Value value) { return bits_of(value.getType()); }

/// A scalar is its own element.
mlir::Type element_of(mlir::Type type);
inline mlir::Type element_of(mlir::Value value) { return element_of(value.getType()); }

/// In memory, where a truth value is a byte.
inline unsigned bytes_of(mlir::Type element) { return std::max(element.getIntOrFloatBitWidth() / 8, 1U); }

mlir::VectorType tile_type(mlir::Type element, unsigned bits);

/// Whether it does to each element what it would do to a scalar. Its scalar operands count for all elements.
bool is_elementwise(mlir::Operation* op);

/// Whether it is a splat whose bits are all zero.
bool is_zero(mlir::Value tile);

/// The buffer that an asynchronous copy fills, or null for any other operation.
mlir::TypedValue<BufferType> target_of(mlir::Operation* op);

inline bool acquires(Order order) { return order == Order::acquire || order == Order::acq_rel; }
inline bool releases(Order order) { return order == Order::release || order == Order::acq_rel; }

/// What loads, stores, fetches and copies have in common.
struct Window {
  static std::optional<Window> of(mlir::Operation* op);
  /// For an operation that is known to have one.
  static Window in(mlir::Operation* op);

  kernel::ViewOp view;
  mlir::OperandRange corner;
  llvm::ArrayRef<std::int64_t> shape;
  bool is_checked;
};

/// What gathers, scatters, atomic updates and swaps have in common.
struct Elements {
  static std::optional<Elements> of(mlir::Operation* op);
  static Elements in(mlir::Operation* op);

  kernel::ViewOp view;
  mlir::OperandRange indices;
  mlir::Value mask, value;
  Order order;
  Scope scope;
  bool is_checked;
};

}  // namespace cupola::compiler::tile
