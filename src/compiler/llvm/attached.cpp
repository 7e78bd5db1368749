#include "compiler/llvm/attached.hpp"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <stdexcept>

#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

[[noreturn]] void refuse(std::string_view reason) {
  throw std::runtime_error(concat("the LLVM code of an extension is not valid: ", reason));
}

std::unique_ptr<Module> parse(const std::string& text, const Module& like) {
  LLVMContext& context = like.getContext();
  const bool discards = context.shouldDiscardValueNames();
  context.setDiscardValueNames(false);  // The parser needs them.
  SMDiagnostic error;
  auto module = parseAssemblyString(text, error, context);
  context.setDiscardValueNames(discards);
  if (!module) refuse(concat(error.getMessage().str(), " in: ", error.getLineContents().trim().str()));
  std::string problems;
  if (raw_string_ostream stream(problems); verifyModule(*module, &stream)) refuse(problems);
  module->setTargetTriple(like.getTargetTriple());
  module->setDataLayout(like.getDataLayout());
  while (!module->named_metadata_empty()) module->eraseNamedMetadata(&*module->named_metadata_begin());
  return module;
}

void link(Module& into, std::unique_ptr<Module> module) {
  if (Linker::linkModules(into, std::move(module))) refuse("its symbols clash with others");
}

/// One of a fixed size would otherwise take more stack in each round of a loop.
void hoist_allocations(Function& function) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* stack = dyn_cast<AllocaInst>(&instruction);
    if (stack && isa<Constant>(stack->getArraySize()) && stack != &function.front().front()) {
      stack->moveBefore(function.front().begin());
    }
  }
}

}  // namespace

void splice(Module& module, const Attached& function) {
  if (!module.getFunction(function.symbol) || function.modules.empty()) return;
  auto own = parse(function.modules.front(), module);
  for (const std::string& text : drop_begin(function.modules)) link(*own, parse(text, module));
  for (GlobalObject& each : own->global_objects()) {
    if (each.isDeclaration() || each.getName() == function.symbol) continue;
    // Operations share a variable by its name.
    const bool is_shared = isa<GlobalVariable>(each) && !each.hasLocalLinkage();
    each.setLinkage(is_shared ? GlobalValue::WeakAnyLinkage : GlobalValue::InternalLinkage);
    if (auto* helper = dyn_cast<Function>(&each); helper && !helper->hasFnAttribute(Attribute::NoInline)) {
      helper->addFnAttr(Attribute::AlwaysInline);
    }
  }
  link(module, std::move(own));
  Function* code = module.getFunction(function.symbol);
  if (code->isDeclaration()) refuse(concat("it does not define ", function.symbol));
  hoist_allocations(*code);
  for (User* user : make_early_inc_range(code->users())) {
    auto* call = dyn_cast<CallBase>(user);
    if (!call || call->getCalledFunction() != code || call->getFunction() == code) refuse("it does not fit its call");
    InlineFunctionInfo info;
    const InlineResult result = InlineFunction(*call, info, false, nullptr, /*InsertLifetime=*/false);
    if (!result.isSuccess()) refuse(result.getFailureReason());
  }
  code->eraseFromParent();
}

}  // namespace cupola::compiler
