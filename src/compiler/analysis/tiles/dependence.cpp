#include "compiler/analysis/tiles/dependence.hpp"

#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/ir/tile/tile.hpp"

namespace cupola::compiler::tile {

using namespace mlir;

Dependence::Dependence(Operation* function, function_ref<bool(Operation*)> is_source, bool rejoins)
    : function_(function), rejoins_(rejoins) {
  function->walk([&](Operation* op) {
    if (op->getNumResults() != 0 && op->getNumRegions() == 0 && is_source(op)) add(op->getResults());
  });
  while (!pending_.empty()) {
    for (OpOperand& use : pending_.pop_back_val().getUses()) follow(use);
  }
}

bool Dependence::controls(Operation* op) const {
  for (; op != function_; op = op->getParentOp()) {
    if (steers(op->getParentOp()) || parted_.contains(op->getBlock())) return true;
  }
  return false;
}

void Dependence::add(ValueRange values) {
  for (const Value value : values) {
    if (values_.insert(value).second) pending_.push_back(value);
  }
}

void Dependence::follow(OpOperand& use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  const unsigned index = use.getOperandNumber();
  const auto carry = [&](scf::ForOp loop, unsigned carried) {
    add({loop.getRegionIterArg(carried), loop.getResult(carried)});
  };
  if (auto counted = dyn_cast<scf::ForOp>(op)) {
    index < counted.getNumControlOperands() ? steer(op) : carry(counted, index - counted.getNumControlOperands());
  } else if (isa<scf::IfOp>(op)) {
    steer(op);
  } else if (isa<scf::WhileOp>(op)) {
    add(op->getRegion(0).getArgument(index));
  } else if (isa<scf::ConditionOp>(op)) {
    index == 0 ? steer(parent) : add({parent->getRegion(1).getArgument(index - 1), parent->getResult(index - 1)});
  } else if (isa<scf::YieldOp>(op)) {
    if (auto loop = dyn_cast<scf::ForOp>(parent)) return carry(loop, index);
    add(isa<scf::WhileOp>(parent) ? Value(parent->getRegion(0).getArgument(index)) : parent->getResult(index));
  } else if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    const auto argument = branch.getSuccessorBlockArgument(index);
    argument ? add(*argument) : rejoins_ ? part_ways(op->getBlock()) : steer(parent);
  } else {
    add(op->getResults());
  }
}

void Dependence::steer(Operation* op) {
  if (!steered_.insert(op).second) return;
  add(op->getResults());
  for (Region& region : op->getRegions()) {
    for (Block& block : region) {
      if (op != function_ || !block.isEntryBlock()) add(block.getArguments());
    }
  }
}

void Dependence::part_ways(Block* from) {
  if (parted_.contains(from)) return;
  const auto* node = ends_.getDomTree(from->getParent()).getNode(from);
  Block* meeting = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  add(meeting ? ValueRange(meeting->getArguments()) : from->getParentOp()->getResults());
  for (SmallVector<Block*> next(from->getSuccessors()); !next.empty();) {
    Block* block = next.pop_back_val();
    if (block == meeting || !parted_.insert(block).second) continue;
    add(block->getArguments());
    llvm::append_range(next, block->getSuccessors());
  }
}

bool is_unforeseeable(Operation* op) {
  const auto has_many = [](Type type) { return isa<BufferType>(type) || bits_of(type) != 0; };
  if (isa<LeaderOp>(op) || llvm::any_of(op->getResultTypes(), has_many)) return true;
  return !isMemoryEffectFree(op) && !op->hasAttr(kernel::constant_attribute);
}

}  // namespace cupola::compiler::tile
