#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>

#include "compiler/analysis/tiles/dependence.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

/// Stops a copy of the kernel from handing on what it cannot foresee.
void cut_flows(Operation* copy, const Dependence& unforeseen) {
  SmallVector<OpOperand*> lost;
  copy->walk([&](Operation* op) {
    if (op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>()) return;
    for (OpOperand& use : op->getOpOperands()) {
      if (unforeseen.reaches(use.get())) lost.push_back(&use);
    }
  });
  for (OpOperand* use : lost) {
    OpBuilder builder(use->getOwner());
    use->set(LLVM::PoisonOp::create(builder, use->getOwner()->getLoc(), use->get().getType()));
  }
}

/// Erases all but the fetches, the waits for other kernels, and what those need. True if any is there.
bool strip(Region& region) {
  if (region.empty()) return false;
  bool any = false;
  for (Block* block : in_post_order(region)) {
    for (Operation& op : llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(*block)))) {
      if (isa<FetchOp>(op)) mark(&op, issues_mark);
      bool acts = isa<FetchOp, AwaitGridOp>(op);
      for (Region& inner : op.getRegions()) acts |= strip(inner);
      any |= acts;
      if (!acts && op.use_empty()) op.erase();
    }
  }
  return any;
}

}  // namespace

void specialize_warps(const Tiling& tiling) {
  if (tiling.all<FetchOp>().empty()) return;
  LLVM::LLVMFuncOp function = tiling.function;
  const OwningOpRef<LLVM::LLVMFuncOp> copy = function.clone();
  Region& ahead = copy.get().getBody();
  cut_flows(*copy, Dependence(*copy, is_unforeseeable));
  strip(ahead);
  for (auto [own, real] : llvm::zip(ahead.getArguments(), function.getArguments())) own.replaceAllUsesWith(real);
  Block *entry = &function.front(), *fetching = &ahead.front();
  fetching->eraseArguments(0, fetching->getNumArguments());
  Block* working = entry->splitBlock(entry->begin());
  function.getBlocks().splice(function.end(), ahead.getBlocks());

  auto builder = ImplicitLocOpBuilder::atBlockBegin(working->front().getLoc(), working);
  const Type truth = builder.getI1Type();
  EnterRoleOp::create(builder, truth, false);
  Block* idle = builder.createBlock(&function.getBody(), function.end());
  LLVM::ReturnOp::create(builder, ValueRange());
  Block* electing = builder.createBlock(fetching);
  cf::CondBranchOp::create(builder, EnterRoleOp::create(builder, truth, true), fetching, idle);
  builder.setInsertionPointToEnd(entry);
  cf::CondBranchOp::create(builder, PartWarpsOp::create(builder, truth), electing, working);
}

}  // namespace cupola::compiler::tile
