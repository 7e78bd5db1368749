// The passes that lay a kernel's logical threads on the hardware anew, in their order. Each leaves alone a kernel that
// is not in the form that it works on.
#pragma once

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/analysis/accesses.hpp"
#include "compiler/backend/backend.hpp"
#include "compiler/ir/kernel/kernel.hpp"

namespace cupola::compiler {

/// The shared memory that `combine_atomics` may take for copies of arrays.
inline constexpr std::int64_t most_private_bytes = 32 * 1024;

/// The kernel that is being remapped, and how.
struct Remapping {
  Remapping(mlir::ModuleOp module, const BackendRequest& request, BackendResult& result, llvm::LLVMContext& context);

  /// The first `kernel.threads`, or null. After `split_interior`, it is the interior.
  kernel::ThreadsOp threads() const;
  /// The launch's axes along which a thread of the hardware has several logical ones.
  unsigned jammed_axes() const;
  Accesses accesses() const { return find_accesses(function, lowered.arrays, context); }
  /// Simplifies the kernel, and structures the body of each `kernel.threads`.
  void tidy() const;
  void remark(std::string words) const;

  mlir::ModuleOp module;
  mutable mlir::LLVM::LLVMFuncOp function;
  const Lowered& lowered;
  const Facts& facts;
  Mapping mapping;
  Sample sample;  ///< With the parameters that `name_threads` adds.
  BackendResult& result;
  llvm::LLVMContext& context;
};

/// Moves the kernel's body into a `kernel.threads`, and computes threadIdx and blockIdx from its arguments. If an
/// operation depends on the hardware's threads, it notes the obstacle instead.
void name_threads(const Remapping& remapping);

/// Makes logical threads of the rounds of a grid-stride loop that is all that a thread does.
void absorb_grid_loops(const Remapping& remapping);

/// Lowers the limits to leave out the threads that do nothing, and drops the tests that found them.
void trim_threads(const Remapping& remapping);

/// Counts from 0 in the loops whose start differs among the threads and whose length does not.
void rebase_loops(const Remapping& remapping);

/// Makes two axes of one whose place the kernel takes apart into a row and a column.
void split_axes(const Remapping& remapping);

/// Makes logical threads of the rounds of any other loop that is all that a thread does, if they are independent.
void absorb_own_loops(const Remapping& remapping);

/// Notes an obstacle, or else marks each access as constant or visible.
void prove_independence(const Remapping& remapping);

/// Keeps an item that a thread updates again and again in a variable, and stores it once.
void hold_items(const Remapping& remapping);

/// Fills in the survey.
void propose_mappings(const Remapping& remapping);

/// Gives each thread of the hardware its logical ones: permutes the axes, and chooses the block.
void place_threads(const Remapping& remapping);

/// Adds a copy of the body for the threads that are far from every edge, without the tests, wraps and clamps that come
/// out alike for all of those.
void split_interior(const Remapping& remapping);

/// Has the block fetch what a loop of the interior reads, some rounds at a time, into shared memory.
void stage_operands(const Remapping& remapping);

/// Unrolls the interior's loops that have few rounds, so that its threads can share their loads.
void unroll_short_loops(const Remapping& remapping);

/// Runs the interior's logical threads in step, operation by operation, and does once what is the same for several.
void jam_threads(const Remapping& remapping);

/// Runs the logical threads of each remaining `kernel.threads` one after another.
void serialize_threads(const Remapping& remapping);

/// Gathers atomic updates in the thread, the warp and the block, ahead of the array.
void combine_atomics(const Remapping& remapping);

}  // namespace cupola::compiler
