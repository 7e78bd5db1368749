// The operations whose threads hand each other elements through shared memory, and where each element goes there.
#pragma once

#include "compiler/ir/tile/layout.hpp"

namespace cupola::compiler::tile {

/// Threads write tiles in one layout and read them in another. Neither side has bank conflicts.
struct Exchange {
  /// For an operation whose tiles have layouts.
  static std::optional<Exchange> of(mlir::Operation* op);

  Exchange(Layout from, Layout to, llvm::SmallVector<mlir::Type> elements, bool is_within_warps);

  /// The bytes for one tile, and for all. Each warp has as many of its own if it `is_within_warps`.
  unsigned size_for(mlir::Type element) const;
  unsigned part_size() const;
  unsigned size() const { return part_size() << (is_within_warps ? from.threads.size() - lane_bits : 0); }

  Layout from, to;
  llvm::SmallVector<mlir::Type> elements;  ///< Of each tile.
  bool is_within_warps;
  Mask rounds = 0;  ///< Bits that are registers on both sides, and whose elements take turns at the memory.
  /// An element's position is the exclusive or of these, one for each of its bits.
  llvm::SmallVector<Mask> positions;
  unsigned position_bits = 0;
};

/// As much as an exchange takes, unless the layouts have too few registers in common.
inline constexpr unsigned usual_exchange_size = 32 << 10;

/// Copies of an access that others may watch or change are not made: one thread makes it, and tells the rest.
bool is_made_once(mlir::Operation* access);

}  // namespace cupola::compiler::tile
