#include <mlir/Interfaces/LoopLikeInterface.h>

#include "compiler/analysis/tiles/dependence.hpp"
#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/analysis/tiles/windows.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/staging.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// `plan-shared-memory` takes away those that do not fit.
constexpr unsigned most_slots = 8;
/// A launch encodes a tensor map for each, and a kernel's parameters have 4 KiB.
constexpr unsigned most_rings = 12;

/// The last operation of a block that needs a value or a view of it, or null if one lies beyond the block.
Operation* last_user(Value value, Block* block) {
  Operation* last = value.getDefiningOp();
  last = block->findAncestorOpInBlock(*last);
  for (Operation* user : value.getUsers()) {
    Operation* inner = block->findAncestorOpInBlock(*user);
    if (inner && isa<ArrangeOp, ShareOp>(user) && isa<BufferType>(user->getResult(0).getType()) &&
        (isa<ArrangeOp>(user) || isa<LoadOp>(value.getDefiningOp()))) {
      inner = last_user(user->getResult(0), block);
    }
    if (!inner) return nullptr;
    if (last->isBeforeInBlock(inner)) last = inner;
  }
  return last;
}

bool is_read_by_threads(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation* user) {
    if (auto product = dyn_cast<ProductOp>(user)) return unit_of(product) != Unit::wgmma;
    return !isa<ArrangeOp>(user) || is_read_by_threads(user->getResult(0));
  });
}

bool is_foreseen(LoadOp load, const Dependence& unforeseen) {
  return !unforeseen.controls(load) &&
         llvm::none_of(load->getOperands(), [&](Value each) { return unforeseen.reaches(each); });
}

}  // namespace

void fetch_factors(const Tiling& tiling) {
  const auto is_repeated = [](ProductOp product) {
    return unit_of(product) == Unit::wgmma && product->getParentOfType<LoopLikeOpInterface>();
  };
  // After a raise, the warp that fetches would wait for ever.
  if (llvm::none_of(tiling.all<ProductOp>(), is_repeated) || !tiling.all<kernel::RaiseOp>().empty()) return;

  const Dependence unforeseen(tiling.function, is_unforeseeable);
  SmallVector<StagedLoad> loads;
  for (LoadOp load : tiling.all<LoadOp>()) {
    if (!load->hasAttr(mappable_mark) || !is_foreseen(load, unforeseen) || !last_user(load, load->getBlock())) continue;
    const auto buffers = buffers_for(load);
    const auto* buffer =
        llvm::find_if(buffers, [&](BufferType each) { return WindowShape(load).box_to(each).has_value(); });
    if (buffer != buffers.end()) loads.emplace_back(load, *buffer);
  }

  // Only the innermost loops need more than one buffer for a load.
  DenseSet<Operation*> outer_loops;
  const auto loop_of = [](Operation* op) { return op->getParentOfType<LoopLikeOpInterface>().getOperation(); };
  for (const auto& [load, buffer] : loads) {
    for (Operation* loop = loop_of(load); loop;) outer_loops.insert(loop = loop_of(loop));
  }
  const auto is_deep = [&](Operation* load) { return loop_of(load) && !outer_loops.contains(loop_of(load)); };
  unsigned least = 0;
  for (const auto& [load, buffer] : loads) least += size_of(buffer) * (is_deep(load) ? 2 : 1);
  if (outer_loops.empty() || loads.size() > most_rings || least > room_for(loads, tiling)) return;

  SmallVector<FetchOp> fetches;
  for (const auto& [op, buffer] : loads) {
    auto load = cast<LoadOp>(op);
    ImplicitLocOpBuilder builder(load.getLoc(), load);
    auto fetch = FetchOp::create(builder, buffer, load.getArray(), load.getCorner(), load.getShape(), fetches.size(),
                                 is_deep(load) ? most_slots : 1, load.getUnchecked());
    mark(fetch, dense_mark, mark_of(load, dense_mark));
    replace_load(load, fetch);
    fetches.push_back(fetch);
  }
  Operation* earlier = nullptr;
  for (FetchOp fetch : fetches) {
    Operation* last = last_user(fetch, fetch->getBlock());
    if (std::exchange(earlier, last) == last && isa<ProductOp>(last)) mark(fetch, follows_mark);
    if (is_read_by_threads(fetch)) mark(fetch, read_mark);
    ImplicitLocOpBuilder builder(fetch.getLoc(), last->getNextNode());
    ReleaseOp::create(builder, fetch.getRing());
  }
}

}  // namespace cupola::compiler::tile
