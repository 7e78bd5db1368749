// Which values and which control flow follow from some operations' results.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/Operation.h>

namespace cupola::compiler::tile {

class Dependence {
 public:
  /// With `rejoins`, a branch decides only what comes before its ways meet again, and else all of its region.
  Dependence(mlir::Operation* function, llvm::function_ref<bool(mlir::Operation*)> is_source, bool rejoins = false);

  bool reaches(mlir::Value value) const { return values_.contains(value); }
  /// Whether it chooses the way through the operation's regions.
  bool steers(mlir::Operation* op) const { return steered_.contains(op); }
  /// Whether it decides if the operation runs, or how often.
  bool controls(mlir::Operation* op) const;

 private:
  void add(mlir::ValueRange values);
  void follow(mlir::OpOperand& use);
  void steer(mlir::Operation* op);
  void part_ways(mlir::Block* from);

  mlir::Operation* function_;
  const bool rejoins_;
  mlir::PostDominanceInfo ends_;
  llvm::DenseSet<mlir::Block*> parted_;
  llvm::DenseSet<mlir::Value> values_;
  llvm::DenseSet<mlir::Operation*> steered_;
  llvm::SmallVector<mlir::Value> pending_;
};

/// Whether one thread that runs ahead of its block would get another result from an operation, or none.
bool is_unforeseeable(mlir::Operation* op);

}  // namespace cupola::compiler::tile
