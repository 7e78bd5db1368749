// Our own transformations of LLVM IR, by the file that has them.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Analysis.h>
#include <llvm/IR/PassManager.h>

#include "compiler/backend/backend.hpp"
#include "compiler/llvm/ranges.hpp"

namespace cupola::compiler {

// prepare.cpp

/// Sets the attributes that follow from the options and from the GPU's execution model.
void prepare_module(llvm::Module& module, llvm::Function& entry, const BackendOptions& options, const Facts& facts);

// inline.cpp

/// Inlines the functions that lowering has added, and those of libdevice that are trivial or write to memory.
void inline_helpers(llvm::Module& module);

/// Inlines the rest of libdevice, whose calls have been merged and hoisted as pure operations until now.
void inline_libdevice(llvm::Module& module);

// guarded_roots.cpp

/// Keeps a square root behind a test of its operand, until `restore_roots`.
void keep_roots_guarded(llvm::Function& function);
void restore_roots(llvm::Module& module);

// temporaries.cpp

/// Tells LLVM what the calls of `allocate_symbol` and `needs_copy_symbol` leave alone.
void describe_temporaries(llvm::Module& module);

/// Puts on the stack the memory that is plainly at home there: of a fixed size, and never one of several choices.
void place_plain_temporaries(llvm::Function& function);

/// Whether there is work left for the next two, which do better the more sizes have become constants.
bool has_temporaries(llvm::Function& function);
void decide_copies(llvm::Function& function);
void place_temporaries(llvm::Function& function);

// unset_arrays.cpp

/// Fills each array on the stack with a value that the CPU device knows to be unset, before arrays are placed.
void fill_unset_arrays(llvm::Function& function);
/// Turns the fills that are left into notes for the device.
void note_unset_arrays(llvm::Function& function);

// warp_order.cpp

/// Makes volatile the accesses through which the lanes of a warp may talk with no barrier between them, so that they
/// happen in the order in which they are written.
void keep_warp_order(llvm::Function& function);

// bounds.cpp

/// What the facts about a launch say about the values of its kernel.
struct KernelBounds {
  ProductBounds products;
  /// For an array's data pointer, the smallest unit in bytes of which it spans fewer than 2^31.
  llvm::DenseMap<const llvm::Value*, unsigned> unit_within_32_bits;
  bool trusts_indices = true;  ///< Every access may be taken to be in bounds.

  /// Whether all that `pointer` may point into spans fewer than 2^31 steps of this many bytes.
  bool spans_32_bits(const llvm::Value* pointer, std::uint64_t step) const;
};

KernelBounds bounds_of(const llvm::Function& kernel, const Lowered& lowered, const Facts& assumed);

/// Tells LLVM that a kernel's pointer arguments point to global memory.
void assume_global_arguments(llvm::Function& kernel);

// relations.cpp

/// Removes the index wraps, minima, maxima and comparisons that follow from inequalities between variables.
void fold_by_relations(llvm::Function& function, const ProductBounds& bounds, llvm::FunctionAnalysisManager& analyses);

// far_indices.cpp

/// Limits the indices that could be so large that their address wraps round into the array.
void keep_indices_far(llvm::Function& function, const KernelBounds& bounds);

// guesses.cpp

/// Takes those products to be small that would make a division wide, if a launch can tell that they are. They go into
/// `bounds`, which then holds only until the kernel is next changed, and the launch's test goes into `assumed`.
void guess_small_products(llvm::Function& kernel, ProductBounds& bounds, Facts& assumed);

// narrow.cpp

/// Computes in 32 bits whatever gives the same result that way, and expands the markers.
void narrow_integers(llvm::Function& function, const KernelBounds& bounds);

// loads.cpp

/// Makes volatile the loads that a loop can only be waiting on, as in `while flag[0] == 0`, so that none is hoisted.
void keep_polling_loads(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

/// Makes a load or a store volatile, and takes back what `separate_arrays` has promised in ignorance of that.
void make_volatile(llvm::Instruction& access);

/// Whether that has happened to an access outside shared memory.
bool may_wait(const llvm::Module& module);

/// Sends the loads from `readonly` parameters through the read-only cache. It comes late, since LLVM would move such
/// loads across barriers.
void use_read_only_cache(llvm::Function& kernel, llvm::FunctionAnalysisManager& analyses);

// carried_loads.cpp

/// Replaces each load at the top of a loop with the equal value that the previous iteration ended with.
void carry_loads_round_loops(llvm::Function& function, llvm::FunctionAnalysisManager& analyses);

// unroll.cpp

// `rounds` is `Mapping::unroll`.

/// Removes the loops that have few iterations. True if there were any.
bool unroll_fully(llvm::Function& function, llvm::FunctionAnalysisManager& analyses, unsigned rounds);

/// Unrolls short loops that read global memory, so that several of their loads are in flight at once.
void unroll_for_latency(llvm::Function& function, llvm::FunctionAnalysisManager& analyses, unsigned rounds);

// offsets.cpp

/// Turns `a[i + 1]` into a constant offset from the address of `a[i]`.
void split_constant_offsets(llvm::Function& function, const KernelBounds& bounds);

/// Takes the address of each shared array once. Each time costs a slow read of a special register from sm_90 on, and
/// the code generator would do it anew in every block.
void hoist_shared_addresses(llvm::Function& function);

// wide_access.cpp

/// Lets `vectorize` merge neighbouring accesses with the help of the facts about alignment, and notes in `assumed`
/// those that a merged access relies on.
void widen_accesses(llvm::Function& function, const Facts& facts, Facts& assumed,
                    llvm::FunctionAnalysisManager& analyses, llvm::function_ref<void()> vectorize);

/// The vectoriser takes time with the square of a block's length. The code generator joins the pieces again,
/// unless the program is large.
void split_long_blocks(llvm::Function& function);

/// Aligns shared arrays for wide accesses, unless the padding could take the kernel over its limit.
void align_shared_arrays(llvm::Module& module);

}  // namespace cupola::compiler
