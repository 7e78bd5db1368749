#include "compiler/llvm/chain.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/llvm/idioms.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

/// Textures, tensor maps, users' PTX and other functions may read in ways that the wait does not hold back.
bool may_read_early(const Instruction& instruction) {
  if (!isa<CallBase>(instruction)) return false;
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  return !call || !(call->onlyAccessesInaccessibleMemory() || isa<MemIntrinsic>(call) || is_block_barrier(*call));
}

bool is_read_only_load(const Instruction& instruction) {
  return instruction.hasMetadata(LLVMContext::MD_invariant_load);
}

/// The assembler moves loads from the read-only cache up, past stores and into earlier rounds. Elsewhere they are no
/// faster than others.
bool gains_from_read_only_cache(const Function& kernel) {
  SmallPtrSet<const BasicBlock*, 32> unhindered;  // No store or loop comes before their ends.
  for (const BasicBlock* block : ReversePostOrderTraversal(&kernel)) {
    bool is_hindered = any_of(predecessors(block), [&](const BasicBlock* each) { return !unhindered.contains(each); });
    for (const Instruction& instruction : *block) {
      if (is_hindered && is_read_only_load(instruction)) return true;
      is_hindered |= instruction.mayWriteToMemory() && !isa<AssumeInst>(instruction);
    }
    if (!is_hindered) unhindered.insert(block);
  }
  return false;
}

}  // namespace

bool chain_launches(Function& kernel, bool is_tiled) {
  if (is_tiled ? kernel.hasFnAttribute(orders_grids_attribute)
               : any_of(instructions(kernel), may_read_early) || gains_from_read_only_cache(kernel)) {
    return false;
  }
  // The assembler would move such loads past the wait too.
  for (Instruction& instruction : instructions(kernel))
    instruction.setMetadata(LLVMContext::MD_invariant_load, nullptr);
  FunctionType* type = FunctionType::get(Type::getVoidTy(kernel.getContext()), false);
  CallInst::Create(InlineAsm::get(type, "griddepcontrol.wait;", "~{memory}", /*hasSideEffects=*/true), "",
                   kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca())
      ->setDoesNotThrow();
  return true;
}

}  // namespace cupola::compiler
