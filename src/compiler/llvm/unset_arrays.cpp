// LLVM takes an item of a local array that was never written to be whatever suits it, and then no read is left for the
// CPU device to report. So each array is filled with a value that the device knows: see `unset_register`. The fill
// melts away where the array goes into registers, and else becomes a note that costs nothing.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/llvm/passes.hpp"
#include "compiler/llvm/temporaries.hpp"
#include "support/check_hints.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

std::string value_text() { return concat("{ .reg .b16 ", unset_register, "; mov.b16 $0, ", unset_register, "; }"); }
std::string range_text() { return concat("{ .reg .b64 ", unset_register, "; add.u64 ", unset_register, ", $0, $1; }"); }

/// It stays at its line, and is in no other way a hindrance.
Value* emit_hint(IRBuilderBase& builder, Type* result, StringRef text, StringRef constraints,
                 ArrayRef<Value*> operands = {}) {
  SmallVector<Type*> types;
  for (const Value* operand : operands) types.push_back(operand->getType());
  FunctionType* type = FunctionType::get(result, types, false);
  CallInst* call = builder.CreateCall(InlineAsm::get(type, text, constraints, /*hasSideEffects=*/true), operands);
  call->setOnlyAccessesInaccessibleMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
  return call;
}

bool is_stack_allocation(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call && call->getCalledFunction() && call->getCalledFunction()->getName() == allocate_symbol &&
         cast<ConstantInt>(call->getArgOperand(2))->isZero();
}

bool is_unset_value(const Value* value) {
  const auto* byte = dyn_cast<TruncInst>(value);
  const auto* call = byte ? dyn_cast<CallInst>(byte->getOperand(0)) : nullptr;
  return call && call->isInlineAsm() && cast<InlineAsm>(call->getCalledOperand())->getAsmString() == value_text();
}

}  // namespace

void fill_unset_arrays(Function& function) {
  // Nor may a load move out of its branch, where it could seem to race.
  function.addFnAttr(Attribute::SanitizeThread);
  SmallVector<const Value*> copied;  // Records, whose padding is copied with them.
  for (const Instruction& instruction : instructions(function)) {
    if (const auto* copy = dyn_cast<MemTransferInst>(&instruction))
      getUnderlyingObjects(copy->getSource(), copied, nullptr, /*MaxLookup=*/0);
  }
  const SmallPtrSet<const Value*, 8> left_alone(from_range, copied);
  for (Instruction& array : make_early_inc_range(instructions(function))) {
    if (!is_stack_allocation(array) || left_alone.contains(&array)) continue;
    IRBuilder<> builder(array.getNextNode());
    builder.SetCurrentDebugLocation(array.getDebugLoc());
    Value* unset = emit_hint(builder, builder.getInt16Ty(), value_text(), "=h");
    builder.CreateMemSet(&array, builder.CreateTrunc(unset, builder.getInt8Ty()), array.getOperand(0), MaybeAlign());
  }
}

void note_unset_arrays(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* fill = dyn_cast<MemSetInst>(&instruction);
    if (!fill || !is_unset_value(fill->getValue())) continue;
    IRBuilder<> builder(fill);
    Value* start = builder.CreateAddrSpaceCast(fill->getRawDest(), builder.getPtrTy());
    emit_hint(builder, builder.getVoidTy(), range_text(), "l,l",
              {start, builder.CreateZExt(fill->getLength(), builder.getInt64Ty())});
    fill->eraseFromParent();
  }
}

}  // namespace cupola::compiler
