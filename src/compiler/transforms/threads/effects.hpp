// Asks whether a logical thread would do anything that others can see.
#pragma once

#include "compiler/transforms/threads/passes.hpp"

namespace cupola::compiler {

class Effects {
 public:
  Effects(const Remapping& remapping, kernel::ThreadsOp threads);

  bool is_idle_if(mlir::Value condition, bool truth);
  bool is_idle_without(mlir::Operation* skipped);

 private:
  std::optional<bool> outcome(mlir::Value value, unsigned depth = 0) const;
  bool may_take(mlir::Operation* op, unsigned side) const;
  bool is_idle(mlir::Region& region) const;

  kernel::ThreadsOp threads_;
  llvm::DenseSet<mlir::Operation*> effects_;
  mlir::Value condition_;
  bool truth_ = false;
  mlir::Operation* skipped_ = nullptr;
};

}  // namespace cupola::compiler
