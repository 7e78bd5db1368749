#include "compiler/backend/compilation.hpp"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

#include <stdexcept>

#include "support/text.hpp"

namespace cupola::compiler {
namespace {

void record_diagnostic(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

}  // namespace

Workshop::Workshop() {
  context.setDiscardValueNames(true);
  context.setDiagnosticHandlerCallBack(record_diagnostic, &errors);
}

/// Users' intrinsics can make any IR, and LLVM's passes would crash on IR that is not valid.
void Compilation::adopt(std::unique_ptr<llvm::Module> translated) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(*translated, &stream)) throw std::runtime_error(problems);
  const llvm::Function* found = translated->getFunction(request.lowered.symbol);
  if (!found || found->isDeclaration()) {
    throw std::runtime_error(concat("the MLIR does not define ", request.lowered.symbol));
  }
  module = std::move(translated);
  dialects = nullptr;
}

void Compilation::choose_target() {
  workshop.ptx_version = std::max(workshop.ptx_version, ptx_version_for(*module, request.options));
  machine = &workshop.targets.get(request.options, workshop.ptx_version);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  optimizer.emplace(*module, *machine);
  bounds = bounds_of(entry(), request.lowered, result.assumed);
  bounds.trusts_indices = !request.options.is_checked;
}

std::string Compilation::text() const {
  std::string out;
  llvm::raw_string_ostream stream(out);
  if (module) {
    stream << *module;
  } else {
    dialects.get().print(stream, mlir::OpPrintingFlags().assumeVerified());
  }
  return out;
}

}  // namespace cupola::compiler
