// Facts about alignment fail often, for any slice or odd size. So they are used for nothing but wide accesses, and a
// kernel that has none does not depend on them.
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm/passes.hpp"
#include "compiler/ptx/target.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

/// The low bits of a parameter that are known to be zero.
std::uint64_t zero_low_bits(const KnownBits& fact) {
  return maskTrailingOnes<std::uint64_t>(countr_one(fact.mask & ~fact.bits & (wide_access - 1)));
}

/// Shows LLVM's analyses the low bits of the arguments, for as long as it lives.
class AlignedArguments {
 public:
  AlignedArguments(Function& function, const Facts& facts)
      : function_(function), attributes_(function.getAttributes()) {
    for (const KnownBits& fact : facts.parameters) {
      Argument* argument = function.getArg(fact.parameter);
      const std::uint64_t zeros = zero_low_bits(fact);
      if (zeros == 0 || argument->use_empty()) continue;
      if (argument->getType()->isPointerTy()) {
        argument->addAttr(Attribute::getWithAlignment(function.getContext(), Align(zeros + 1)));
      } else if (argument->getType()->isIntegerTy(fact.size * 8)) {
        Constant* mask = ConstantInt::getSigned(argument->getType(), static_cast<std::int64_t>(~zeros));
        Instruction* masked = BinaryOperator::CreateAnd(argument, mask, "", function.getEntryBlock().begin());
        argument->replaceUsesWithIf(masked, [&](const Use& use) { return use.getUser() != masked; });
        masks_.push_back(masked);
      }
    }
  }

  ~AlignedArguments() {
    function_.setAttributes(attributes_);
    for (Instruction* masked : masks_) {
      masked->replaceAllUsesWith(masked->getOperand(0));
      masked->eraseFromParent();
    }
  }

 private:
  Function& function_;
  AttributeList attributes_;
  SmallVector<Instruction*> masks_;
};

unsigned trailing_zeros(Value* address, ScalarEvolution& evolution) {
  const SCEV* whole = evolution.getSCEV(address);
  const auto* base = dyn_cast<SCEVUnknown>(evolution.getPointerBase(whole));
  if (!base) return 0;
  // Scalar evolution does not see through a cast between address spaces.
  const Align start = base->getValue()->stripPointerCasts()->getPointerAlignment(evolution.getDataLayout());
  return start == 1 ? 0 : std::min(Log2(start), evolution.getMinTrailingZeros(evolution.removePointerBase(whole)));
}

/// Reads the lanes of a masked load that lie in [first, first + count) into `result`, with as few plain loads as stay
/// between the lanes that are wanted.
Value* load_lanes(IRBuilderBase& builder, IntrinsicInst& masked, unsigned first, unsigned count, Value* result) {
  const auto wanted = [&](unsigned lane) {
    return cast<Constant>(masked.getArgOperand(1))->getAggregateElement(lane)->isOneValue();
  };
  if (!wanted(first) || !wanted(first + count - 1)) {
    if (count == 1) return result;
    result = load_lanes(builder, masked, first, count / 2, result);
    return load_lanes(builder, masked, first + count / 2, count - count / 2, result);
  }
  Type* item = masked.getType()->getScalarType();
  const std::uint64_t offset = first * masked.getDataLayout().getTypeStoreSize(item).getFixedValue();
  LoadInst* part = builder.CreateAlignedLoad(FixedVectorType::get(item, count),
                                             builder.CreateConstInBoundsGEP1_32(item, masked.getArgOperand(0), first),
                                             commonAlignment(masked.getParamAlign(0).valueOrOne(), offset));
  part->copyMetadata(masked);
  for (unsigned lane = 0; lane < count; ++lane) {
    result = builder.CreateInsertElement(result, builder.CreateExtractElement(part, lane), first + lane);
  }
  return result;
}

/// LLVM rounds three loads up to a masked one of four, which the GPU carries out in full, past the end of the array.
void unmask_loads(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (!call || call->getIntrinsicID() != Intrinsic::masked_load || !isa<ConstantVector>(call->getArgOperand(1)))
      continue;
    IRBuilder<> builder(call);
    const unsigned lanes = cast<FixedVectorType>(call->getType())->getNumElements();
    call->replaceAllUsesWith(load_lanes(builder, *call, 0, lanes, call->getArgOperand(2)));
    call->eraseFromParent();
  }
}

/// The arguments that the addresses of the wide accesses are computed from.
SmallPtrSet<const Value*, 32> sources_of_wide_addresses(const Function& function) {
  SmallPtrSet<const Value*, 32> seen;
  SmallVector<const Value*> pending;
  for (const Instruction& instruction : instructions(function)) {
    const Value* address = getLoadStorePointerOperand(&instruction);
    if (address && getLoadStoreType(&instruction)->isVectorTy()) pending.push_back(address);
    const auto* call = dyn_cast<IntrinsicInst>(&instruction);
    if (call && call->getIntrinsicID() == Intrinsic::masked_store) pending.push_back(call->getArgOperand(1));
  }
  while (!pending.empty()) {
    const Value* value = pending.pop_back_val();
    const auto* instruction = dyn_cast<Instruction>(value);
    if (seen.insert(value).second && instruction && !isa<LoadInst>(instruction)) {
      append_range(pending, instruction->operand_values());
    }
  }
  return seen;
}

}  // namespace

void widen_accesses(Function& function, const Facts& facts, Facts& assumed, FunctionAnalysisManager& analyses,
                    function_ref<void()> vectorize) {
  SmallVector<std::pair<WeakVH, Align>> raised;  // With the alignment that each access had.
  {
    const AlignedArguments aligned(function, facts);
    analyses.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
    ScalarEvolution& evolution = analyses.getResult<ScalarEvolutionAnalysis>(function);
    for (Instruction& access : instructions(function)) {
      Value* address = getLoadStorePointerOperand(&access);
      if (!address) continue;
      const unsigned zeros = std::min(trailing_zeros(address, evolution), Log2_64(wide_access));
      if (const Align known(std::uint64_t{1} << zeros); known > getLoadStoreAlignment(&access)) {
        raised.emplace_back(&access, getLoadStoreAlignment(&access));
        setLoadStoreAlignment(&access, known);
      }
    }
    analyses.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
  }
  vectorize();
  unmask_loads(function);
  for (const auto& [access, original] : raised) {
    if (access) setLoadStoreAlignment(access, original);
  }

  const auto sources = sources_of_wide_addresses(function);
  for (const KnownBits& fact : facts.parameters) {
    if (zero_low_bits(fact) != 0 && sources.contains(function.getArg(fact.parameter))) {
      assumed.parameters.push_back({fact.parameter, fact.size, zero_low_bits(fact), 0});
    }
  }
}

void split_long_blocks(Function& function) {
  constexpr unsigned longest = 1000;
  for (BasicBlock* block : to_vector(make_pointer_range(function))) {
    unsigned length = 0;
    for (Instruction* at = block->getTerminator(); at && !isa<PHINode, AllocaInst>(at);) {
      Instruction* previous = at->getPrevNode();
      if (++length % longest == 0) block->splitBasicBlock(at);
      at = previous;
    }
  }
}

void align_shared_arrays(Module& module) {
  SmallVector<GlobalVariable*> arrays;
  std::uint64_t padded_total = 0;
  for (GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() != shared_space) continue;
    arrays.push_back(&variable);
    padded_total +=
        alignTo(module.getDataLayout().getTypeAllocSize(variable.getValueType()).getFixedValue(), wide_access);
  }
  if (padded_total > static_shared_limit) return;
  for (GlobalVariable* array : arrays) {
    // An array of another size would pad its neighbour, and change the figure that the user sees.
    if (module.getDataLayout().getTypeAllocSize(array->getValueType()).getFixedValue() % wide_access == 0) {
      array->setAlignment(std::max(array->getAlign().valueOrOne(), Align(wide_access)));
    }
  }
}

}  // namespace cupola::compiler
