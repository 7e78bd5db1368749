// LLVM takes a square root for cheap, and works it out ahead of the test that guards it. On a GPU an exact root of a
// negative number is a slow call, which then every thread makes whose test fails. So until the control flow is final,
// such a root is a pure call that may not be speculated.
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

constexpr StringLiteral symbols[] = {"cupola_guarded_sqrt_f32", "cupola_guarded_sqrt_f64"};

}  // namespace

void keep_roots_guarded(Function& function) {
  std::optional<DominatorTree> dominators;
  for (Instruction& instruction : instructions(function)) {
    auto* root = dyn_cast<IntrinsicInst>(&instruction);
    if (!root || root->getIntrinsicID() != Intrinsic::sqrt || root->hasApproxFunc()) continue;
    Type* type = root->getType();
    if ((!type->isFloatTy() && !type->isDoubleTy()) || isa<Constant>(root->getArgOperand(0))) continue;
    const auto guards = [&](const User* user) {
      if (!isa<FCmpInst>(user)) return false;
      if (!dominators) dominators.emplace(function);
      return dominators->properlyDominates(cast<FCmpInst>(user)->getParent(), root->getParent());
    };
    if (none_of(root->getArgOperand(0)->users(), guards)) continue;
    FunctionCallee guarded = function.getParent()->getOrInsertFunction(symbols[type->isDoubleTy()], type, type);
    auto* declaration = cast<Function>(guarded.getCallee());
    declaration->setDoesNotAccessMemory();
    declaration->setDoesNotThrow();
    declaration->setWillReturn();
    root->setCalledFunction(guarded);
  }
}

void restore_roots(Module& module) {
  for (const StringLiteral symbol : symbols) {
    Function* guarded = module.getFunction(symbol);
    if (!guarded) continue;
    Function* root = Intrinsic::getOrInsertDeclaration(&module, Intrinsic::sqrt, {guarded->getReturnType()});
    guarded->replaceAllUsesWith(root);
    guarded->eraseFromParent();
  }
}

}  // namespace cupola::compiler
