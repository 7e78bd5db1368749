// What is known of the integers that address an array: their lowest bits, and how they count along a tile.
#pragma once

#include <map>

#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {

inline constexpr unsigned wide_bits = std::countr_zero(wide_access);

/// Finds how many of a scalar's lowest bits are zero, up to `wide_bits`, and notes the launch's facts that say so.
class Alignments {
 public:
  explicit Alignments(const Tiling& tiling) : tiling_(tiling) {}

  unsigned of(mlir::Value value, unsigned depth = 0);
  unsigned of_stride(kernel::ViewOp view, unsigned axis);
  /// Of the address of an item.
  unsigned of_item(kernel::ViewOp view, mlir::ValueRange indices);
  bool is_small(unsigned parameter);

 private:
  KnownBits fact_on(unsigned parameter) const;
  void assume(const KnownBits& fact);
  unsigned of_parameter(unsigned parameter);
  unsigned find(mlir::Value value, unsigned depth);

  const Tiling& tiling_;
  llvm::DenseMap<mlir::Value, unsigned> known_;
};

/// How a tile goes through the elements that differ only in some neighbouring bits.
struct Run {
  enum class Kind : std::uint8_t { unknown, constant, counting };

  Kind kind = Kind::unknown;
  unsigned zeros = 0;  ///< As `Alignments::of`, for the first of them.
};

class Runs {
 public:
  explicit Runs(Alignments& alignments) : alignments_(alignments) {}

  Run of(mlir::Value tile, Mask bits, unsigned depth = 0);

 private:
  Run find(mlir::Operation* op, Mask bits, unsigned depth);

  Alignments& alignments_;
  llvm::DenseMap<std::pair<mlir::Value, Mask>, Run> known_;
};

}  // namespace cupola::compiler::tile
