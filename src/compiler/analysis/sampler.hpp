// Computes a kernel's integers and addresses for one thread of a sample launch.
#pragma once

#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/mapping.hpp"

namespace cupola::compiler {

/// A loop's counter is at its start, unless it is given. What is loaded is taken to be a wild function of its address.
class Sampler {
 public:
  explicit Sampler(const Sample& sample) : sample_(sample) {}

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

  Number evaluate(mlir::Value value);
  Number evaluate_argument(mlir::BlockArgument argument);
  Number evaluate_result(mlir::Operation* op);
  Number locate(kernel::ItemOp item);

  const Sample& sample_;
  llvm::DenseMap<mlir::Value, Number> known_;
  unsigned depth_ = 0;
};

}  // namespace cupola::compiler
