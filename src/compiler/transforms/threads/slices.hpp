// Moving and copying the arithmetic that a value of a `kernel.threads` is computed by.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/IRMapping.h>

#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler {

/// Whether it is arithmetic on integers or addresses that may run where the program would not have run it.
bool is_speculable(mlir::Operation* op);

/// Operations, each after those that it uses.
using Slice = llvm::SmallSetVector<mlir::Operation*, 16>;

/// Adds the speculable operations that compute `values` from those that are `given`. False if it takes more than that.
bool gather_slice(mlir::ValueRange values, llvm::function_ref<bool(mlir::Value)> given, Slice& slice);

/// Moves in front of `threads` the arithmetic that is the same for all of them.
void hoist_uniform(kernel::ThreadsOp threads);

/// The axis and the constant, if `value` is a thread's place plus a modest constant.
std::optional<std::pair<unsigned, std::int64_t>> as_place(mlir::Value value, kernel::ThreadsOp threads);

bool raises(mlir::Operation* op);

/// Whether every logical thread reaches one end.
bool can_be_jammed(kernel::ThreadsOp threads);

}  // namespace cupola::compiler
