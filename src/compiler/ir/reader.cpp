#include "compiler/ir/reader.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlow.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

#include <stdexcept>

#include "compiler/ir/tile/tile.hpp"
#include "support/text.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// Those that are not loaded at once are when a text first names them.
DialectRegistry dialects() {
  DialectRegistry registry;
  registry.insert<func::FuncDialect, tile::TileDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  return registry;
}

std::string_view line_of(std::string_view text, unsigned number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, std::min<std::size_t>(text.find('\n'), 240));
}

}  // namespace

MlirReader::MlirReader() : context_(dialects(), MLIRContext::Threading::DISABLED) {
  context_.loadDialect<kernel::KernelDialect, arith::ArithDialect, cf::ControlFlowDialect, math::MathDialect,
                       scf::SCFDialect>();
  context_.printOpOnDiagnostic(false);
  context_.getDiagEngine().registerHandler([this](Diagnostic& diagnostic) { record(diagnostic); });
}

OwningOpRef<ModuleOp> MlirReader::read(const std::string& text) {
  text_ = text;
  errors_.clear();
  auto module = parseSourceString<ModuleOp>(text, ParserConfig(&context_), mlir_source_name);
  if (!module) fail();
  return module;
}

void MlirReader::fail() const { throw std::runtime_error(errors_.empty() ? "invalid MLIR" : errors_); }

void MlirReader::record(Diagnostic& diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error) return;
  if (!errors_.empty()) errors_ += '\n';
  errors_ += diagnostic.str();
  auto where = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  if (!where) return;
  if (where.getFilename() == mlir_source_name) {
    errors_ += concat("\n    ", StringRef(line_of(text_, where.getLine())).trim().str());
  } else {
    errors_ += concat("\n  File \"", where.getFilename().str(), "\", line ", where.getLine());
  }
}

}  // namespace cupola::compiler
