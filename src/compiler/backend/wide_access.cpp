// Facts about alignment fail often, for any slice or odd size. So they are used for nothing but wide accesses, and a
// kernel that has none does not depend on them.
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "compiler/backend/passes.hpp"
#include "compiler/backend/target.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

constexpr std::uint64_t static_shared_limit = 48 * 1024;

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

/// The arguments that the addresses of the wide accesses are computed from.
SmallPtrSet<const Value*, 32> sources_of_wide_addresses(const Function& function) {
  SmallPtrSet<const Value*, 32> seen;
  SmallVector<const Value*> pending;
  for (const Instruction& instruction : instructions(function)) {
    const Value* address = getLoadStorePointerOperand(&instruction);
    if (address && getLoadStoreType(&instruction)->isVectorTy()) pending.push_back(address);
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
      const unsigned zeros = std::min(evolution.getMinTrailingZeros(evolution.getSCEV(address)), Log2_64(wide_access));
      if (const Align known(std::uint64_t{1} << zeros); known > getLoadStoreAlignment(&access)) {
        raised.emplace_back(&access, getLoadStoreAlignment(&access));
        setLoadStoreAlignment(&access, known);
      }
    }
    analyses.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
  }
  vectorize();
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
