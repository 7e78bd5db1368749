// A builder for the index arithmetic and the control flow that passes add. It folds what is constant.
#pragma once

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler {

/// A truth value is 0 or -1.
std::optional<std::int64_t> constant_of(mlir::Value value);

/// The loop whose counter it is, or null.
mlir::scf::ForOp loop_counted_by(mlir::Value value);

/// Numbers are i64.
class Arithmetic : public mlir::ImplicitLocOpBuilder {
 public:
  /// A value or a constant.
  struct Term {
    Term(std::convertible_to<mlir::Value> auto given) : value(given) {}           // NOLINT(*-explicit-*)
    Term(std::integral auto given) : number(static_cast<std::int64_t>(given)) {}  // NOLINT(*-explicit-*)

    mlir::Value value;
    std::int64_t number = 0;
  };
  using Test = mlir::arith::CmpIPredicate;

  /// Inserts in front of `op`.
  explicit Arithmetic(mlir::Operation* op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  mlir::Value number(Term term);
  mlir::Value truth(bool holds);
  /// To or from an integer of another width, with its sign.
  mlir::Value resize(mlir::Value value, mlir::Type type);
  mlir::Value index(kernel::Position position, unsigned axis);
  /// The thread's number in its block, and how many that has, as i32.
  mlir::Value thread_rank();
  mlir::Value block_volume();

  /// Gathers constants, so that equal sums are one value after `simplify`.
  mlir::Value add(Term a, Term b);
  mlir::Value sub(Term a, Term b);
  mlir::Value mul(Term a, Term b) { return binary<mlir::arith::MulIOp>(a, b); }
  mlir::Value min(Term a, Term b) { return binary<mlir::arith::MinSIOp>(a, b); }
  mlir::Value max(Term a, Term b) { return binary<mlir::arith::MaxSIOp>(a, b); }
  mlir::Value floor_div(Term a, Term b);
  mlir::Value floor_mod(Term a, Term b);

  mlir::Value compare(Test test, Term a, Term b);
  mlir::Value less(Term a, Term b) { return compare(Test::slt, a, b); }
  mlir::Value at_most(Term a, Term b) { return compare(Test::sle, a, b); }
  mlir::Value equal(Term a, Term b) { return compare(Test::eq, a, b); }
  mlir::Value both(Term a, Term b) { return binary<mlir::arith::AndIOp>(a, b); }
  mlir::Value either(Term a, Term b) { return binary<mlir::arith::OrIOp>(a, b); }
  mlir::Value select(mlir::Value condition, Term yes, Term no);

  /// What `body` builds runs if `condition` holds.
  void when(mlir::Value condition, llvm::function_ref<void()> body, llvm::function_ref<void()> otherwise = {});
  void loop(Term start, Term stop, Term step, llvm::function_ref<void(mlir::Value)> body);

  /// How many items lie before this one in a contiguous array.
  mlir::Value flat_index(kernel::ViewOp view, mlir::ValueRange indices);

  /// An array of rank 0 in the thread's own memory.
  mlir::Value variable(mlir::Type type);
  /// An array of rank 1 in new shared memory.
  mlir::Value shared_array(mlir::Type type, std::int64_t length);
  mlir::Value load(mlir::Value array, mlir::ValueRange indices = {});
  void store(mlir::Value value, mlir::Value array, mlir::ValueRange indices = {});

 private:
  template <class Op>
  mlir::Value binary(Term a, Term b) {
    const mlir::Value left = number(a);
    return createOrFold<Op>(left, number(b));
  }
};

}  // namespace cupola::compiler
