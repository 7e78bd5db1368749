// Faults of later stages that can be avoided in LLVM IR. ptx_touch_up.cpp has those that the code generator brings on.
#include "compiler/llvm/miscompiles.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

namespace cupola::compiler {
namespace {

using namespace llvm;
using namespace PatternMatch;

/// LLVM 22 drops the test from `n < 64 ? x << n : 0`, since PTX's shifts clamp their counts. But those have 32 bits.
void keep_guards(Instruction& shift) {
  if (!shift.getType()->isIntegerTy(64) || isa<Constant>(shift.getOperand(1))) return;
  for (Use& use : make_early_inc_range(shift.uses())) {
    if (auto* choice = dyn_cast<SelectInst>(use.getUser())) use.set(new FreezeInst(&shift, "", choice->getIterator()));
  }
}

/// On the way to libNVVM, the functions of libdevice are still calls.
bool calls(const Value& value, ArrayRef<StringRef> names) {
  const auto* call = dyn_cast<CallInst>(&value);
  const Function* callee = call ? call->getCalledFunction() : nullptr;
  if (!callee) return false;
  return is_contained(names,
                      callee->getIntrinsicID() ? Intrinsic::getBaseName(callee->getIntrinsicID()) : callee->getName());
}

constexpr StringRef minima[] = {"llvm.minnum",          "llvm.minimumnum", "llvm.nvvm.fmin.d", "llvm.nvvm.fmin.f",
                                "llvm.nvvm.fmin.ftz.f", "__nv_fmin",       "__nv_fminf"};

/// The `x` of `min(x, 1.0)`, in any form that gives 1 for a NaN.
Value* capped_at_one(Instruction& instruction) {
  Value* capped = nullptr;
  if (match(&instruction, m_OrdFMin(m_Value(capped), m_FPOne()))) return capped;
  if (match(&instruction, m_UnordFMin(m_FPOne(), m_Value(capped)))) return capped;
  if (!calls(instruction, minima)) return nullptr;
  if (match(instruction.getOperand(1), m_FPOne())) return instruction.getOperand(0);
  return match(instruction.getOperand(0), m_FPOne()) ? instruction.getOperand(1) : nullptr;
}

/// Whether this is `max(x, 0.0)`, with no other limit before it.
bool begins_saturation(Value* value) {
  Value* x = nullptr;
  if (!match(value, m_CombineOr(m_FMaxNum(m_Value(x), m_PosZeroFP()), m_OrdFMax(m_Value(x), m_PosZeroFP()))))
    return false;
  return !isa<SelectInst>(x) && !calls(*x, minima) && !match(x, m_FMaxNum(m_Value(), m_Value()));
}

/// The `x` of `abs(x)`.
Value* without_sign(Instruction& instruction) {
  if (calls(instruction, {"llvm.abs", "__nv_abs", "__nv_llabs"})) return instruction.getOperand(0);
  Value* number = nullptr;
  Value* negated = nullptr;
  return matchSelectPattern(&instruction, number, negated).Flavor == SPF_ABS ? number : nullptr;
}

/// ptxas 13 takes any chain of limits that comes to 0 and 1 for a saturation, which gives 0 for a NaN. It does not know
/// the minimum by a comparison with the number just below 1.
Value* respell_minimum(Instruction& instruction) {
  Value* capped = capped_at_one(instruction);
  if (!capped || instruction.hasNoNaNs() || begins_saturation(capped)) return nullptr;
  Type* type = capped->getType();
  APFloat below_one = APFloat::getOne(type->getScalarType()->getFltSemantics());
  below_one.next(/*nextDown=*/true);
  IRBuilder<> builder(&instruction);
  return builder.CreateSelect(builder.CreateFCmpOLE(capped, ConstantFP::get(type, below_one)), capped,
                              ConstantFP::get(type, 1));
}

/// ptxas 13 takes the top bit of an `abs` to be clear, which it is not for the least integer.
Value* respell_magnitude(Instruction& instruction) {
  Value* number = without_sign(instruction);
  if (!number || ComputeNumSignBits(number, instruction.getDataLayout()) > 1) return nullptr;
  IRBuilder<> builder(&instruction);
  return builder.CreateBinaryIntrinsic(Intrinsic::umin, number, builder.CreateNeg(number));
}

}  // namespace

void avoid_miscompiles(Module& module) {
  for (Function& function : module) {
    for (Instruction& instruction : make_early_inc_range(instructions(function))) {
      if (instruction.isLogicalShift()) keep_guards(instruction);
      Value* other = isa<FPMathOperator>(instruction) ? respell_minimum(instruction) : respell_magnitude(instruction);
      if (!other) continue;
      instruction.replaceAllUsesWith(other);
      instruction.eraseFromParent();
    }
  }
}

}  // namespace cupola::compiler
