#include <llvm/ADT/SetVector.h>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/staging.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// Whether nothing but the product itself sees its sum until the loop has ended, or changes its factors.
bool may_overlap(ProductOp product, scf::ForOp loop) {
  const auto sum = dyn_cast<BlockArgument>(product.getSum());
  if (unit_of(product) != Unit::wgmma || is_summed_apart(product) || product->getParentOp() != loop) return false;
  if (!sum || sum.getOwner() != loop.getBody() || !sum.hasOneUse() || !product->hasOneUse()) return false;
  if (&*product->use_begin() != loop.getTiedLoopYieldedValue(sum)) return false;
  return llvm::all_of(product->getOperands().take_front(2), [&](Value factor) {
    auto fetch = owner_of(factor).getDefiningOp<FetchOp>();
    return fetch && (fetch->getParentOp() != loop || fetch.getSlots() > 1);
  });
}

void overlap(scf::ForOp loop, ArrayRef<ProductOp> products) {
  llvm::SetVector<unsigned> rings;
  SmallVector<Value> sums;
  for (ProductOp product : products) {
    product.setOverlapped(true);
    sums.push_back(loop.getTiedLoopResult(cast<BlockArgument>(product.getSum())));
    for (const Value factor : product->getOperands().take_front(2)) {
      auto fetch = owner_of(factor).getDefiningOp<FetchOp>();
      if (fetch->getParentOp() != loop) continue;
      rings.insert(fetch.getRing());
      mark(fetch, lingers_mark);
    }
  }
  for (ReleaseOp release : llvm::make_early_inc_range(loop.getOps<ReleaseOp>())) {
    if (rings.contains(release.getRing())) release.erase();
  }

  Arithmetic builder(products.back()->getNextNode());
  const auto release_if_past_start = [&](Value counter) {
    builder.when(builder.less(loop.getLowerBound(), counter), [&] {
      for (const unsigned ring : rings) ReleaseOp::create(builder, ring);
    });
  };
  AwaitProductsOp::create(builder, TypeRange(), products.size(), ValueRange());
  release_if_past_start(loop.getInductionVar());
  builder.setInsertionPointAfter(loop);
  auto end = AwaitProductsOp::create(builder, ValueRange(sums).getTypes(), 0, sums);
  for (auto [sum, done] : llvm::zip(sums, end.getResults())) sum.replaceAllUsesExcept(done, end);
  release_if_past_start(loop.getUpperBound());
}

}  // namespace

void overlap_products(const Tiling& tiling) {
  for (scf::ForOp loop : tiling.all<scf::ForOp>()) {
    SmallVector<ProductOp> products;
    loop.walk([&](ProductOp product) { products.push_back(product); });
    const auto suits = [&](ProductOp product) { return may_overlap(product, loop); };
    if (!products.empty() && llvm::all_of(products, suits)) overlap(loop, products);
  }
}

}  // namespace cupola::compiler::tile
