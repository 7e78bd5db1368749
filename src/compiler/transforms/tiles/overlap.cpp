#include <llvm/ADT/SetVector.h>

#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/staging.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// What the loop carries a product's result to its next round in, if nothing else sees that result.
BlockArgument carrier_of(ProductOp product, scf::ForOp loop) {
  if (unit_of(product) != Unit::wgmma || is_summed_apart(product) || product->getParentOp() != loop) return {};
  if (!product->hasOneUse() || *product->user_begin() != loop.getBody()->getTerminator()) return {};
  return loop.getRegionIterArg(product->use_begin()->getOperandNumber());
}

/// Whether a factor stays as it is until the next round's products have started.
bool lasts(Value factor, scf::ForOp loop) {
  auto fetch = owner_of(factor).getDefiningOp<FetchOp>();
  return fetch && (fetch->getParentOp() != loop || fetch.getSlots() > 1);
}

bool only_sums_up(ProductOp product, scf::ForOp loop) {
  const BlockArgument sum = carrier_of(product, loop);
  return sum && sum == product.getSum() && sum.hasOneUse() && lasts(product.getLeft(), loop) &&
         lasts(product.getRight(), loop);
}

/// Whether the last product can run until the next round waits for its first.
bool may_trail(ProductOp last, ProductOp first, scf::ForOp loop) {
  const BlockArgument sum = carrier_of(last, loop);
  if (!sum || last == first || unit_of(first) != Unit::wgmma || first->getParentOp() != loop) return false;
  const auto is_later = [&](Operation* user) {
    return first->isBeforeInBlock(loop.getBody()->findAncestorOpInBlock(*user));
  };
  return llvm::all_of(sum.getUsers(), is_later) && lasts(last.getRight(), loop) &&
         (is_tile(last.getLeft().getType()) || lasts(last.getLeft(), loop));
}

/// Waits for `products` in the next round, after `later`, which is the last of them or another that has been awaited.
void overlap(scf::ForOp loop, ArrayRef<ProductOp> products, ProductOp later) {
  llvm::SetVector<unsigned> rings;
  SmallVector<Value> carried, sums;
  for (ProductOp product : products) {
    product.setOverlapped(true);
    carried.push_back(carrier_of(product, loop));
    sums.push_back(loop.getTiedLoopResult(cast<BlockArgument>(carried.back())));
    for (const Value factor : product->getOperands().take_front(2)) {
      auto fetch = owner_of(factor).getDefiningOp<FetchOp>();
      if (!fetch || fetch->getParentOp() != loop) continue;
      rings.insert(fetch.getRing());
      mark(fetch, lingers_mark);
    }
  }
  for (ReleaseOp release : llvm::make_early_inc_range(loop.getOps<ReleaseOp>())) {
    if (rings.contains(release.getRing())) release.erase();
  }

  Arithmetic builder(later->getNextNode());
  const auto await = [&](unsigned pending, ValueRange done, Value counter) {
    auto wait = AwaitProductsOp::create(builder, done.getTypes(), pending, done);
    for (auto [sum, result] : llvm::zip(done, wait.getResults())) sum.replaceAllUsesExcept(result, wait);
    builder.when(builder.less(loop.getLowerBound(), counter), [&] {
      for (const unsigned ring : rings) ReleaseOp::create(builder, ring);
    });
  };
  later == products.back() ? await(products.size(), {}, loop.getInductionVar())
                           : await(0, carried, loop.getInductionVar());
  builder.setInsertionPointAfter(loop);
  await(0, sums, loop.getUpperBound());
}

}  // namespace

void overlap_products(const Tiling& tiling) {
  for (scf::ForOp loop : tiling.all<scf::ForOp>()) {
    SmallVector<ProductOp> products;
    loop.walk([&](ProductOp product) { products.push_back(product); });
    if (products.empty()) continue;
    if (llvm::all_of(products, [&](ProductOp product) { return only_sums_up(product, loop); })) {
      overlap(loop, products, products.back());
    } else if (may_trail(products.back(), products.front(), loop)) {
      overlap(loop, products.back(), products.front());
    }
  }
}

}  // namespace cupola::compiler::tile
