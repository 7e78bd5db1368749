// Left alone, two warp groups stay in step: they share the tensor cores, and then both leave them idle.
#include <llvm/ADT/MapVector.h>
#include <mlir/Analysis/CFGLoopInfo.h>
#include <mlir/IR/Dominance.h>

#include "compiler/analysis/tiles/exchanges.hpp"
#include "compiler/analysis/tiles/factors.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr unsigned warps_of_two_groups = 8;
/// Between two products, so many instructions are worth a turn.
constexpr unsigned least_work = 96;

/// Whether a group might wait there for the other one, which waits for its turn.
bool may_wait_for_other(Operation* op) {
  if (auto fetch = dyn_cast<FetchOp>(op)) return fetch.getSlots() < 2;
  const auto exchange = Exchange::of(op);
  const auto access = Elements::of(op);
  return isa<BarrierOp, AwaitCopiesOp>(op) || (exchange && !exchange->is_within_warps) ||
         (access && access->order != Order::weak);
}

unsigned work_of(Operation* op) {
  const Value tile = is_elementwise(op) ? op->getResult(0) : isa<ReduceOp, ScanOp>(op) ? op->getOperand(0) : Value();
  return tile ? 1U << std::popcount(Layout::of(tile).registers()) : 0;
}

void add_turn(Operation* before, Turn kind) {
  OpBuilder builder(before);
  TurnOp::create(builder, before->getLoc(), kind);
}

/// `blocks` are the loop's, in order. False if it is left as it is.
bool take_turns_in(const CFGLoop& loop, ArrayRef<Block*> blocks, DominanceInfo& dominance) {
  Block *entry = loop.getLoopPredecessor(), *exit = loop.getExitBlock(), *latch = loop.getLoopLatch();
  if (!entry || entry->getNumSuccessors() != 1 || !exit || !exit->hasOneUse() || !latch ||
      loop.getExitingBlock() != loop.getHeader()) {
    return false;
  }
  SmallVector<Operation*> products;
  SmallVector<unsigned> work = {0};  // Ahead of each product.
  for (Block* block : blocks) {
    for (Operation& op : *block) {
      if (may_wait_for_other(&op)) return false;
      work.back() += work_of(&op);
      auto product = dyn_cast<ProductOp>(op);
      if (!product) continue;
      if (unit_of(product) != Unit::wgmma || block == loop.getHeader() || !dominance.dominates(block, latch))
        return false;
      products.push_back(product);
      work.push_back(0);
    }
  }
  if (products.empty()) return false;
  work[0] += work.pop_back_val();
  if (*llvm::max_element(work) < least_work) return false;

  for (const auto [index, product] : llvm::enumerate(products)) {
    if (work[index] < least_work) continue;
    mark(products[(index + products.size() - 1) % products.size()], passes_mark);
    mark(product, takes_mark);
  }
  if (work[0] < least_work) {
    add_turn(&entry->back(), Turn::take);
    add_turn(&exit->front(), Turn::pass);
  }
  return true;
}

}  // namespace

void take_turns(const Tiling& tiling) {
  if (tiling.warps() != warps_of_two_groups || tiling.all<PartWarpsOp>().empty()) return;
  DominanceInfo dominance;
  const CFGLoopInfo loops(dominance.getDomTree(&tiling.body()));
  const std::vector<Block*> backwards = in_post_order(tiling.body());
  llvm::MapVector<const CFGLoop*, SmallVector<Block*>> innermost;
  for (Block* block : llvm::reverse(backwards)) {
    if (const CFGLoop* loop = loops.getLoopFor(block); loop && loop->isInnermost()) innermost[loop].push_back(block);
  }
  bool any = false;
  for (const auto& [loop, blocks] : innermost) any |= take_turns_in(*loop, blocks, dominance);
  if (!any) return;
  const auto roles = tiling.all<EnterRoleOp>();
  const EnterRoleOp role = *llvm::find_if(roles, [](EnterRoleOp each) { return !each.getIssues(); });
  add_turn(role->getNextNode(), Turn::open);
  for (const LLVM::ReturnOp end : tiling.all<LLVM::ReturnOp>()) {
    if (dominance.dominates(role->getBlock(), end->getBlock())) add_turn(end, Turn::close);
  }
}

}  // namespace cupola::compiler::tile
