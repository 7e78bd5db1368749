// Which loads have to happen where they are written, and which may go through the read-only cache.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm/idioms.hpp"
#include "compiler/llvm/passes.hpp"
#include "compiler/ptx/target.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

constexpr unsigned max_condition_depth = 10;
/// Marks a module in which a thread may wait for data from elsewhere, so that no array is sure to stay as it is.
constexpr char waits_mark[] = "cupola.waits";

bool points_into_read_only_parameters(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/0);
  return all_of(objects, [](const Value* object) {
    return isa<Argument>(object) && cast<Argument>(object)->hasAttribute(Attribute::ReadOnly);
  });
}

/// Gathers the loads that `value` is computed from inside the loop. False if it changes from one iteration to the next
/// for another reason than that memory does.
bool depends_only_on_memory(Value* value, const Loop& loop, SmallVectorImpl<LoadInst*>& loads, unsigned depth = 0) {
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || !loop.contains(instruction)) return true;
  auto* load = dyn_cast<LoadInst>(instruction);
  if (depth > max_condition_depth || isa<PHINode>(instruction) || (!load && instruction->mayReadOrWriteMemory()))
    return false;
  if (load && !isa<AllocaInst>(getUnderlyingObject(load->getPointerOperand()))) loads.push_back(load);
  return all_of(instruction->operands(),
                [&](Value* operand) { return depends_only_on_memory(operand, loop, loads, depth + 1); });
}

bool is_updated_by(const Loop& loop, const LoadInst& load) {
  return any_of(load.getPointerOperand()->users(),
                [&](const User* user) { return isa<StoreInst>(user) && loop.contains(cast<StoreInst>(user)); });
}

/// The empty assembly keeps what is read after the wait from being read before it.
void keep_load(LoadInst* load) {
  make_volatile(*load);
  FunctionType* type = FunctionType::get(Type::getVoidTy(load->getContext()), false);
  CallInst::Create(InlineAsm::get(type, "", "~{memory}", /*hasSideEffects=*/true), "", std::next(load->getIterator()))
      ->setDoesNotThrow();
}

void keep_loads_of_condition(Value* condition, const Loop& loop, unsigned depth = 0) {
  if (SmallVector<LoadInst*> loads; depends_only_on_memory(condition, loop, loads)) {
    if (none_of(loads, [&](const LoadInst* load) { return is_updated_by(loop, *load); })) for_each(loads, keep_load);
  } else if (isa<SelectInst, BinaryOperator>(condition) && depth < max_condition_depth) {
    for (Value* part : cast<Instruction>(condition)->operands()) keep_loads_of_condition(part, loop, depth + 1);
  }
}

}  // namespace

void keep_polling_loads(Function& function, FunctionAnalysisManager& analyses) {
  for (const Loop* loop : analyses.getResult<LoopAnalysis>(function).getLoopsInPreorder()) {
    SmallVector<BasicBlock*> exiting;
    loop->getExitingBlocks(exiting);
    for (const BasicBlock* block : exiting) {
      if (const BranchInst* branch = two_way_branch(block)) keep_loads_of_condition(branch->getCondition(), *loop);
    }
  }
}

void make_volatile(Instruction& access) {
  if (auto* load = dyn_cast<LoadInst>(&access)) load->setVolatile(true);
  if (auto* store = dyn_cast<StoreInst>(&access)) store->setVolatile(true);
  if (!access.isVolatile()) return;
  access.setAAMetadata(AAMDNodes());
  const Value* object = getUnderlyingObject(getLoadStorePointerOperand(&access), /*MaxLookup=*/0);
  if (object->getType()->getPointerAddressSpace() != shared_space) {
    access.getModule()->getOrInsertNamedMetadata(waits_mark);
  }
}

bool may_wait(const Module& module) { return module.getNamedMetadata(waits_mark) != nullptr; }

void use_read_only_cache(Function& kernel, FunctionAnalysisManager& analyses) {
  if (kernel.getCallingConv() != CallingConv::PTX_Kernel || may_wait(*kernel.getParent())) return;
  const LoopInfo& loops = analyses.getResult<LoopAnalysis>(kernel);
  SmallPtrSet<const Loop*, 4> with_barrier;
  for (const Instruction& instruction : instructions(kernel)) {
    if (is_block_barrier(instruction)) with_barrier.insert(loops.getLoopFor(instruction.getParent()));
  }
  DenseMap<const Value*, bool> is_read_only;
  for (Instruction& instruction : instructions(kernel)) {
    auto* load = dyn_cast<LoadInst>(&instruction);
    if (!load || !load->isSimple()) continue;
    const auto [known, is_new] = is_read_only.try_emplace(getUnderlyingObject(load->getPointerOperand(), 0));
    if (is_new) known->second = points_into_read_only_parameters(known->first);
    // Reading one address again after each barrier may be a wait for a flag that the host sets.
    const Loop* loop = loops.getLoopFor(load->getParent());
    const bool may_wait = loop && with_barrier.contains(loop) && loop->isLoopInvariant(load->getPointerOperand());
    if (known->second && !may_wait) {
      load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(kernel.getContext(), {}));
    }
  }
}

}  // namespace cupola::compiler
