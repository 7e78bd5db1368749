// The passes that decide how a block works on tiles, in the order in which they run.
#pragma once

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/backend/backend.hpp"
#include "compiler/ir/tile/layout.hpp"

namespace cupola::compiler::tile {

/// The code that they work on, and the GPU that it is for.
struct Tiling {
  /// For a tile kernel.
  Tiling(mlir::ModuleOp module, const BackendRequest& request, BackendResult& result);
  /// For an operation with `kernel_attribute` in a thread kernel. Each warp runs its region alone, on shared memory.
  Tiling(mlir::Operation* part, const BackendRequest& request, BackendResult& result);

  bool is_part() const { return root != function; }
  mlir::Region& body() const { return root->getRegion(0); }
  /// An entry of `kernel_attribute`, or 0.
  unsigned hint(llvm::StringRef name) const;
  /// How many warps hold tiles. `plan-products` chooses that.
  unsigned warps() const { return hint("warps"); }
  unsigned warp_bits() const { return std::countr_zero(warps()); }
  /// The bytes of shared memory that each of so many blocks on a multiprocessor can have.
  unsigned shared_limit(unsigned residents = 1) const;
  bool uses_wgmma() const;

  template <class Op>
  llvm::SmallVector<Op> all() const {
    llvm::SmallVector<Op> found;
    root->walk([&](Op op) { found.push_back(op); });
    return found;
  }

  /// Throws std::runtime_error, and leaves the reason and the operation's line in the result.
  [[noreturn]] void refuse(mlir::Operation* op, const std::string& reason) const;

  mlir::Operation* root;
  mlir::LLVM::LLVMFuncOp function;
  const BackendRequest& request;
  BackendResult& result;
  unsigned sm;
  bool has_wgmma;
};

// These work on `scf`.

/// Makes scalars of operations on splats, joins changes of shape, and marks the views of whole arguments.
void simplify_tiles(const Tiling& tiling);

/// Marks each access with where its rows run, and how they are aligned.
void describe_rows_of_accesses(const Tiling& tiling);
/// Does that, and marks each access with the arrays that it may touch.
void describe_accesses(const Tiling& tiling);

/// Chooses how many warps the block has, and each product's instruction and layout.
void plan_products(const Tiling& tiling);

/// Puts the factors of products into shared memory, but for a left one that is best taken from registers.
void share_factors(const Tiling& tiling);

/// Leaves to tensor maps the loads that feed `wgmma`, if another warp can foresee them.
void fetch_factors(const Tiling& tiling);

/// Starts a loop's other loads for products some rounds ahead, with `cp.async`.
void copy_factors_ahead(const Tiling& tiling);

/// Lets a loop's products run on into its next round: all, if it only sums them up, and else the last one.
void overlap_products(const Tiling& tiling);

/// Has each block do the work of several, so that the next one's factors arrive during the last one's stores. That
/// takes fetches, and blocks that are equally long.
void loop_over_blocks(const Tiling& tiling);

/// Copies what decides the fetches into a branch for a warp of their own.
void specialize_warps(const Tiling& tiling);

// These work on branches.

/// Gives each tile a layout, and converts where two meet.
void assign_layouts(const Tiling& tiling);

/// Places buffers and exchanges in shared memory, and gives the rings what is left.
void plan_shared_memory(const Tiling& tiling);

/// Makes the warps wait for each other wherever one may touch memory that another has, unless both only read.
void place_barriers(const Tiling& tiling);

/// Has two warp groups take turns at a loop's products, so that each does the work between them during the other's.
void take_turns(const Tiling& tiling);

/// Replaces every operation on tiles with what one thread does.
void lower_tiles(const Tiling& tiling);

// This one works on a thread kernel, after `structure-control-flow`.

/// Answers each `kernel.team`. A block that multiplies shared arrays does so into shared memory, by the passes above.
void form_teams(mlir::ModuleOp module, const BackendRequest& request, BackendResult& result);

}  // namespace cupola::compiler::tile
