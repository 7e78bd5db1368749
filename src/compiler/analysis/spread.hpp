// Along which axes the values of a `kernel.threads` differ from one logical thread to the next.
#pragma once

#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler {

/// Its answers have a bit for each axis of the launch.
class Spread {
 public:
  /// Compares only the threads that lie along `axes`.
  Spread(kernel::ThreadsOp threads, unsigned axes);

  unsigned of(mlir::Value value) const { return values_.lookup(value); }
  unsigned of(mlir::ValueRange values) const;
  /// Along these axes, an operation that is not in step has to be repeated with all that it holds.
  unsigned of(mlir::Operation* op) const { return operations_.lookup(op); }

  /// Whether it is a loop or a choice that all the threads take alike.
  bool is_in_step(mlir::Operation* op) const;

 private:
  void visit(mlir::Operation* op);
  unsigned own_spread(mlir::Operation* op) const;
  void widen(mlir::Value value, unsigned axes);

  unsigned axes_;
  llvm::DenseMap<mlir::Value, unsigned> values_;
  llvm::DenseMap<mlir::Operation*, unsigned> operations_;
  bool has_changed_ = false;
};

}  // namespace cupola::compiler
