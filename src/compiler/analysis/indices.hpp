// How each index of an access depends on the thread, on the block and on loops.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "compiler/ir/arithmetic.hpp"

namespace cupola::compiler {

/// Whether an operation's results follow from its operands, and from which thread runs it.
bool is_arithmetic(mlir::Operation* op);

/// What a value may vary with. One that varies with nothing is the same throughout a launch.
struct Variation {
  unsigned threads = 0;  ///< A bit for each axis of the thread's index.
  unsigned blocks = 0;   ///< Likewise for the block's.
  bool loops = false;
  bool memory = false;   ///< With what is loaded, which other threads may write.
  bool unknown = false;  ///< With anything at all.

  void add(const Variation& other);
};

/// A constant plus multiples of values, modulo 2^64. The values are indices and sizes of the launch, counters of
/// `scf.for`, and whatever is not a sum of other values.
struct LinearIndex {
  std::int64_t constant = 0;
  llvm::SmallMapVector<mlir::Value, std::int64_t, 4> terms;
  bool wraps = false;  ///< Some part of it counts from the end of its axis where it is negative.

  static LinearIndex of(mlir::Value value);

  /// Writes code for it, as an i64.
  mlir::Value build(Arithmetic& builder) const;

  void add(const LinearIndex& other, std::int64_t factor);
  /// Whether the two differ by a constant at most.
  bool has_terms_of(const LinearIndex& other) const;
  bool operator==(const LinearIndex& other) const { return constant == other.constant && has_terms_of(other); }
};

/// The item of `view` that has the address of an access. After a reshape, an index may pass its axis's extent.
struct Item {
  kernel::ViewOp view;
  llvm::SmallVector<LinearIndex, 3> indices;
};

/// Takes linear time to make, and each question takes a bounded time.
class Indices {
 public:
  explicit Indices(mlir::FunctionOpInterface function);

  Variation variation_of(mlir::Value value) const { return known_.lookup_or(value, {.unknown = true}); }

  /// Follows rows, slices and transposes back to the array that they were taken from, as far as strides show how.
  static Item item_of(kernel::ItemOp access);

  /// The axis, if `value` is `blockIdx * blockDim` along one.
  static std::optional<kernel::Axis> block_start(mlir::Value value);

 private:
  void visit(mlir::Operation* op);
  Variation of_all(mlir::ValueRange values) const;

  llvm::DenseMap<mlir::Value, Variation> known_;
};

}  // namespace cupola::compiler
