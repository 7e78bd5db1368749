// The temporaries whose size is large, or is known only at run time.
//
// Each lies in a slot on the stack, or on the heap with a slot that points to it. A function's slots make up its frame,
// which links to its caller's, so that a thread that raises can free all that it holds.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace cupola::compiler {

inline constexpr char acquire_symbol[] = "cupola_acquire";

/// An array of up to so many bytes lies in its slot, and not on the heap.
std::uint64_t room_in_slot(llvm::Module& module);

class HeapFrame {
 public:
  HeapFrame(llvm::Function& function, unsigned slots);

  llvm::Value* slot(llvm::IRBuilderBase& builder, unsigned index) const;
  /// Whether `pointer` points into what the slot holds.
  static llvm::Value* holds(llvm::IRBuilderBase& builder, llvm::Value* slot, llvm::Value* pointer);
  /// New memory in place of what the slot holds. Null if the heap is full.
  static llvm::Value* acquire(llvm::IRBuilderBase& builder, llvm::Value* slot, llvm::Value* size);
  /// Does nothing to an empty slot.
  static void release(llvm::IRBuilderBase& builder, llvm::Value* slot);

 private:
  llvm::AllocaInst* memory_;
};

/// Whether `pointer` is from `begin` up to before `end`.
llvm::Value* emit_is_between(llvm::IRBuilderBase& builder, llvm::Value* pointer, llvm::Value* begin, llvm::Value* end);

/// Links the frames, and has a thread free them before it exits. A function on the way there is replaced by one that
/// also takes its caller's frame.
void free_heap_on_exit(llvm::Module& module);

}  // namespace cupola::compiler
