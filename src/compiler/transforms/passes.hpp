// The transformations of the kernel dialect. Each takes time in proportion to the module's size.
#pragma once

#include <mlir/IR/BuiltinOps.h>

#include "compiler/backend/backend.hpp"

namespace llvm {
class LLVMContext;
}

namespace cupola::compiler {

/// Inlines all that keeps the program's size linear in that of its source, and drops the functions left unused.
/// With `only_forced`, just the functions that ask for it.
void inline_functions(mlir::ModuleOp module, llvm::StringRef entry, bool only_forced);

/// Folds constants and branches, merges equal operations and blocks, and drops what is unused.
void simplify(mlir::ModuleOp module);

/// Fuses each multiplication that feeds only additions. Doing so once, before any fact about the launch is used, makes
/// all versions of a kernel round alike, on every device. Nothing later fuses, ptxas included.
void fuse_multiply_add(mlir::ModuleOp module);

/// Makes constants of the parameters that are known, gives ranges to those that are small, and notes in `assumed` the
/// facts that can matter. Those about alignment are left to `widen_accesses`.
void apply_launch_facts(mlir::ModuleOp module, const Lowered& lowered, const Facts& facts, Facts& assumed);

/// Makes `scf` operations of the branches and loops that have one exit, and gives every loop one back edge.
/// It copies no code and adds no flags, so lowering gives the same branches back.
void structure_control_flow(mlir::ModuleOp module);
void structure_region(mlir::Region& region);

/// Finds the arrays that the kernel writes. If the launch's facts allow, it states that none of them overlaps another,
/// by alias scopes: they leave barriers and fences in force, as the `noalias` attribute would not. The parameters whose
/// data cannot change during the launch become `readonly`.
void separate_arrays(mlir::ModuleOp module, const Lowered& lowered, const Facts& facts, llvm::LLVMContext& context,
                     BackendResult& result);

}  // namespace cupola::compiler
