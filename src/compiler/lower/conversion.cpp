#include <llvm/IR/Module.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h>
#include <mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Target/LLVMIR/Export.h>
#include <mlir/Transforms/DialectConversion.h>

#include "compiler/lower/passes.hpp"

namespace cupola::compiler {

class Converter::State {
 public:
  explicit State(mlir::MLIRContext& context) : target(context), context_(context) {
    target.addLegalDialect<mlir::LLVM::LLVMDialect>();
    target.addIllegalDialect("arith", "cf", "func", "kernel", "math", "scf", "tile");
  }

  /// Patterns only match operations that were registered when they were frozen, so they follow the loaded dialects.
  const mlir::FrozenRewritePatternSet& patterns() {
    const std::size_t loaded = context_.getLoadedDialects().size();
    if (loaded != dialects_covered_) {
      mlir::RewritePatternSet set(&context_);
      mlir::arith::populateCeilFloorDivExpandOpsPatterns(set);
      mlir::arith::populateArithToLLVMConversionPatterns(types_, set);
      mlir::cf::populateControlFlowToLLVMConversionPatterns(types_, set);
      mlir::populateFuncToLLVMConversionPatterns(types_, set);
      mlir::populateMathToLLVMConversionPatterns(types_, set);
      mlir::populateNVVMToLLVMConversionPatterns(set);
      mlir::populateSCFToControlFlowConversionPatterns(set);
      patterns_ = std::move(set);
      dialects_covered_ = loaded;
    }
    return patterns_;
  }

  mlir::ConversionTarget target;

 private:
  mlir::MLIRContext& context_;
  mlir::LLVMTypeConverter types_{&context_};
  mlir::FrozenRewritePatternSet patterns_;
  std::size_t dialects_covered_ = 0;
};

Converter::Converter(mlir::MLIRContext& context) : state_(std::make_unique<State>(context)) {}

Converter::~Converter() = default;

bool Converter::convert(mlir::ModuleOp module) {
  mlir::ConversionConfig config;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;
  config.allowPatternRollback = false;  // No pattern needs it, and its log costs a third of the time.
  if (mlir::failed(mlir::applyPartialConversion(module, state_->target, state_->patterns(), config))) return false;
  llvm::SmallVector<mlir::UnrealizedConversionCastOp> casts;
  module.walk([&](mlir::UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  mlir::reconcileUnrealizedCasts(casts);
  return true;
}

std::unique_ptr<llvm::Module> Converter::translate(mlir::ModuleOp module, llvm::LLVMContext& context) {
  return mlir::translateModuleToLLVMIR(module, context, "cupola", /*disableVerification=*/true);
}

}  // namespace cupola::compiler
