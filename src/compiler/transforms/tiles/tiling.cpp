#include <stdexcept>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ptx/architectures.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {

using namespace mlir;

namespace {

Operation* kernel_in(ModuleOp module, StringRef symbol) {
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (function && function->hasAttrOfType<DictionaryAttr>(kernel_attribute)) return function;
  throw std::runtime_error("this is not a tile kernel");
}

}  // namespace

Tiling::Tiling(ModuleOp module, const BackendRequest& request, BackendResult& result)
    : Tiling(kernel_in(module, request.lowered.symbol), request, result) {}

Tiling::Tiling(Operation* part, const BackendRequest& request, BackendResult& result)
    : root(part),
      function(part->getRegion(0).getParentOfType<LLVM::LLVMFuncOp>()),
      request(request),
      result(result),
      sm(sm_number(request.options.arch)),
      has_wgmma(request.options.arch == "sm_90a" && !is_part()) {}

unsigned Tiling::hint(StringRef name) const {
  const auto number = root->getAttrOfType<DictionaryAttr>(kernel_attribute).getAs<IntegerAttr>(name);
  return number ? number.getInt() : 0;
}

unsigned Tiling::shared_limit(unsigned residents) const { return shared_limit_of(sm, residents); }

bool Tiling::uses_wgmma() const {
  return llvm::any_of(all<ProductOp>(), [](ProductOp product) { return unit_of(product) == Unit::wgmma; });
}

void Tiling::refuse(Operation* op, const std::string& reason) const {
  Refusal& refusal = result.refusal.emplace(reason);
  if (const auto place = op->getLoc()->findInstanceOf<FileLineColLoc>()) {
    refusal = {reason, place.getFilename().str(), place.getLine(), place.getColumn()};
  }
  throw std::runtime_error(reason);
}

}  // namespace cupola::compiler::tile
