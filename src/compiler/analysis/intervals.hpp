// Writes code that bounds the integers of a `kernel.threads`, over a box of logical threads and all rounds of loops.
#pragma once

#include "compiler/ir/arithmetic.hpp"

namespace cupola::compiler {

/// No magnitude of a uniform value reaches 2 to this power, as far as constants and the ranges of parameters show.
unsigned bits_of(mlir::Value value);

/// The bounds are i64, and are computed in front of the `kernel.threads`.
struct Interval {
  mlir::Value low, high;
  mlir::Value holds;  ///< The bounds mean something only where this is true.
  unsigned bits = 0;  ///< As for `bits_of`.
};

class Intervals {
 public:
  Intervals(Arithmetic& builder, kernel::ThreadsOp threads) : b_(builder), threads_(threads) {}

  void bound_id(unsigned axis, mlir::Value low, mlir::Value high);
  /// Of the value as a signed number.
  std::optional<Interval> of(mlir::Value value);

 private:
  std::optional<Interval> derive(mlir::Value value);
  Interval of_uniform(mlir::Value value);
  std::optional<Interval> of_conversion(mlir::Operation* op, Interval a);
  std::optional<Interval> of_binary(mlir::Operation* op, Interval a, Interval b);
  Interval of_product(const Interval& a, const Interval& b, mlir::Value holds);

  Arithmetic& b_;
  kernel::ThreadsOp threads_;
  llvm::DenseMap<mlir::Value, std::optional<Interval>> known_;
  unsigned depth_ = 0;
};

}  // namespace cupola::compiler
