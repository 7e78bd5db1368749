// A GPU's load takes a register and a constant offset. LLVM's own pass for finding that offset splits the rest of the
// index into 64-bit additions. Here the rest stays one 32-bit number, which the bounds on the array allow.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/llvm/passes.hpp"
#include "compiler/ptx/target.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

constexpr unsigned max_depth = 6;

/// An index as `variable + constant`, modulo 2^32. `variable` is null if there is none.
struct Sum {
  Value* variable;
  std::int64_t constant;
};

bool is_modest(std::int64_t number) { return std::abs(number) < static_cast<std::int64_t>(reach_margin); }

Sum split(Value* index, IRBuilderBase& builder, unsigned depth = 0) {
  if (const auto* constant = dyn_cast<ConstantInt>(index); constant && is_modest(constant->getSExtValue())) {
    return {nullptr, constant->getSExtValue()};
  }
  const Sum whole = {index, 0};
  const auto* operation = dyn_cast<BinaryOperator>(index);
  if (!operation || depth > max_depth) return whole;
  const bool no_wrap = !isa<OverflowingBinaryOperator>(operation) || operation->hasNoSignedWrap();
  Value* a = nullptr;
  Value* b = nullptr;
  const APInt* factor = nullptr;
  if (match(index, m_AddLike(m_Value(a), m_Value(b)))) {
    const Sum left = split(a, builder, depth + 1);
    const Sum right = split(b, builder, depth + 1);
    const std::int64_t constant = left.constant + right.constant;
    if (constant == 0 || !is_modest(constant)) return whole;
    if (!left.variable || !right.variable) return {left.variable ? left.variable : right.variable, constant};
    return {builder.CreateAdd(left.variable, right.variable, "", false, no_wrap), constant};
  }
  const bool shifts = match(index, m_Shl(m_Value(a), m_APInt(factor)));
  if (shifts ? factor->ult(16) : match(index, m_Mul(m_Value(a), m_APInt(factor)))) {
    const std::int64_t times = shifts ? std::int64_t{1} << factor->getZExtValue() : factor->getSExtValue();
    const Sum part = split(a, builder, depth + 1);
    if (!part.variable || part.constant == 0 || !is_modest(part.constant * times)) return whole;
    Value* scaled = shifts ? builder.CreateShl(part.variable, operation->getOperand(1), "", false, no_wrap)
                           : builder.CreateMul(part.variable, operation->getOperand(1), "", false, no_wrap);
    return {scaled, part.constant * times};
  }
  return whole;
}

}  // namespace

void split_constant_offsets(Function& function, const KernelBounds& bounds) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* address = dyn_cast<GetElementPtrInst>(&instruction);
    if (!address || !address->isInBounds() || address->getNumIndices() != 1 || address->hasAllConstantIndices())
      continue;
    Value* index = address->getOperand(1);
    match(index, m_ZExtOrSExt(m_Value(index)));
    const std::uint64_t step = address->getDataLayout().getTypeAllocSize(address->getSourceElementType());
    const bool within_32_bits =
        index == address->getOperand(1) || bounds.spans_32_bits(address->getPointerOperand(), step);
    if (!index->getType()->isIntegerTy(32) || !within_32_bits) continue;
    const auto* extension = dyn_cast<ZExtInst>(address->getOperand(1));
    if (!bounds.trusts_indices && extension && !extension->hasNonNeg()) continue;  // 2^32 - 1 must not become -1.

    IRBuilder<> builder(address);
    const Sum sum = split(index, builder);
    if (!sum.variable) continue;
    // Always a signed extension, so that equal indices give equal addresses.
    Value* variable = builder.CreateSExt(sum.variable, address->getOperand(1)->getType());
    Value* result = builder.CreateInBoundsGEP(address->getSourceElementType(), address->getPointerOperand(), variable);
    if (sum.constant != 0) {
      result = builder.CreateInBoundsPtrAdd(
          result, ConstantInt::getSigned(variable->getType(), sum.constant * static_cast<std::int64_t>(step)));
    }
    address->replaceAllUsesWith(result);
    address->eraseFromParent();
  }
}

void hoist_shared_addresses(Function& function) {
  IRBuilder<> builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  DenseMap<const Value*, Value*> hoisted;
  for (Instruction& instruction : instructions(function)) {
    auto* address = dyn_cast<GetElementPtrInst>(&instruction);
    if (!address || address->getAddressSpace() != shared_space || !isa<Constant>(address->getPointerOperand()))
      continue;
    APInt offset(address->getDataLayout().getIndexTypeSizeInBits(address->getType()), 0);
    Value* array =
        address->getPointerOperand()->stripAndAccumulateConstantOffsets(address->getDataLayout(), offset, true);
    if (array->getType() != address->getType()) continue;
    Value*& once = hoisted[array];
    if (!once) once = builder.CreateFreeze(array);
    address->setOperand(0, offset.isZero() ? once : IRBuilder<>(address).CreatePtrAdd(once, builder.getInt(offset)));
  }
}

}  // namespace cupola::compiler
