#include <stdexcept>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ptx/architectures.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {

using namespace mlir;

Tiling::Tiling(ModuleOp module, const BackendRequest& request, BackendResult& result)
    : function(module.lookupSymbol<LLVM::LLVMFuncOp>(request.lowered.symbol)),
      request(request),
      result(result),
      sm(sm_number(request.options.arch)),
      has_wgmma(request.options.arch == "sm_90a") {
  if (!function || !function->hasAttrOfType<DictionaryAttr>(kernel_attribute)) {
    throw std::runtime_error("this is not a tile kernel");
  }
}

unsigned Tiling::hint(StringRef name) const {
  const auto number = function->getAttrOfType<DictionaryAttr>(kernel_attribute).getAs<IntegerAttr>(name);
  return number ? number.getInt() : 0;
}

unsigned Tiling::shared_limit(unsigned residents) const {
  constexpr unsigned kibibyte = 1024;  // The system keeps one for each block.
  const unsigned whole = sm < 80 ? 49 : sm == 80 || sm == 87 ? 164 : sm >= 90 && sm < 120 ? 228 : 100;
  return (std::max(whole / residents, 2U) - 1) * kibibyte;
}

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
