// Computes a kernel's integers and addresses for one thread of a sample launch.
#pragma once

#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Dominance.h>

#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/mapping.hpp"

namespace cupola::compiler {

/// A loop's counter is at its start, unless it is given. What is loaded is taken to be a wild function of its address.
class Sampler {
 public:
  /// With `dominance`, it follows values through branches. With `is_tame`, what is loaded or cannot be computed is 1,
  /// and so the same for all threads.
  explicit Sampler(const Sample& sample, const mlir::DominanceInfo* dominance = nullptr, bool is_tame = false)
      : sample_(sample), dominance_(dominance), is_tame_(is_tame) {}

  /// It comes before any question.
  void give(mlir::Value value, std::int64_t number) { known_[value] = {number}; }

  std::int64_t value_of(mlir::Value value) { return evaluate(value).value; }
  /// Empty if the value is a guess.
  std::optional<std::int64_t> exact_value_of(mlir::Value value);
  std::int64_t address_of(kernel::ItemOp item) { return locate(item).value; }
  std::optional<std::int64_t> rounds_of(mlir::scf::ForOp loop);

 private:
  struct Number {
    std::int64_t value = 0;
    bool is_guess = false;
  };

  Number guess(std::int64_t wild) const { return {is_tame_ ? 1 : wild, true}; }
  Number evaluate(mlir::Value value);
  Number evaluate_argument(mlir::BlockArgument argument);
  Number evaluate_result(mlir::Operation* op);
  Number follow(mlir::BlockArgument argument);
  Number follow(mlir::scf::IfOp choice, unsigned result);
  Number locate(kernel::ItemOp item);

  const Sample& sample_;
  const mlir::DominanceInfo* dominance_;
  bool is_tame_;
  llvm::DenseMap<mlir::Value, Number> known_;
  unsigned depth_ = 0;
};

}  // namespace cupola::compiler
