// The proof that the logical threads of a launch do not talk to each other. Each function gives the first obstacle.
#pragma once

#include "compiler/analysis/accesses.hpp"
#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/mapping.hpp"

namespace cupola::compiler {

/// An operation whose meaning depends on where the hardware runs the thread, or may.
Obstacle find_bound_operation(mlir::FunctionOpInterface kernel, llvm::LLVMContext& context);

/// An access that may touch an item which another thread changes. `overlapping` is as in `Facts`.
Obstacle find_conflict(kernel::ThreadsOp threads, const Accesses& accesses, std::uint64_t overlapping);

}  // namespace cupola::compiler
