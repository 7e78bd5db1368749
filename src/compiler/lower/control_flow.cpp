// MLIR's own patterns split a block from its first operation on, which takes time with the square of its length, and
// they let a loop's counter wrap.
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/lower/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

void lower_region(Region& region);

/// Lowers a region's own operations, and moves its blocks in front of `rest`. They go on to `next`.
Block* unpack(Region& region, Block* rest, Block* next) {
  lower_region(region);
  Operation* end = &region.back().back();
  if (isa<scf::YieldOp>(end) && isa_and_present<kernel::RaiseOp>(end->getPrevNode())) {
    OpBuilder builder(end);
    LLVM::UnreachableOp::create(builder, end->getLoc());
    end->erase();
  }
  return splice_region(region, rest, next);
}

void lower(scf::IfOp choice, ImplicitLocOpBuilder& builder) {
  Block* rest = split_after(choice);
  Block* targets[] = {rest, rest};
  SmallVector<Value> passed[2];
  for (Region& side : choice->getRegions()) {
    if (side.empty()) continue;
    const unsigned index = side.getRegionNumber();
    if (isa<scf::YieldOp>(side.front().front())) {
      passed[index] = side.front().front().getOperands();
    } else {
      targets[index] = unpack(side, rest, rest);
    }
  }
  cf::CondBranchOp::create(builder, choice.getCondition(), targets[0], passed[0], targets[1], passed[1]);
}

void lower(scf::ForOp loop, ImplicitLocOpBuilder& builder) {
  Block* body = loop.getBody();
  Block* head = with_arguments(new Block, body->getArgumentTypes(), loop.getLoc());
  for (auto [old, fresh] : llvm::zip(body->getArguments(), head->getArguments())) old.replaceAllUsesWith(fresh);
  body->eraseArguments(0, body->getNumArguments());
  loop->replaceAllUsesWith(head->getArguments().drop_front());
  Block* rest = loop->getBlock()->splitBlock(loop->getNextNode());
  head->insertBefore(rest);

  SmallVector<Value> first = {loop.getLowerBound()};
  llvm::append_range(first, loop.getInitArgs());
  cf::BranchOp::create(builder, head, first);
  const Value counter = head->getArgument(0);
  builder.setInsertionPointToStart(body);
  const Value next =
      kernel::RangeNextOp::create(builder, counter.getType(), counter, loop.getUpperBound(), loop.getStep());
  body->back().insertOperands(0, next);
  builder.setInsertionPointToEnd(head);
  const Value more = LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::slt, counter, loop.getUpperBound());
  cf::CondBranchOp::create(builder, more, unpack(loop.getRegion(), rest, head), rest);
}

void lower(scf::WhileOp loop, ImplicitLocOpBuilder& builder) {
  scf::ConditionOp test = loop.getConditionOp();
  Block *head = loop.getBeforeBody(), *body = loop.getAfterBody();
  for (auto [old, value] : llvm::zip(body->getArguments(), test.getArgs())) old.replaceAllUsesWith(value);
  body->eraseArguments(0, body->getNumArguments());
  loop->replaceAllUsesWith(test.getArgs());
  Block* rest = loop->getBlock()->splitBlock(loop->getNextNode());
  cf::BranchOp::create(builder, head, loop.getInits());
  builder.setInsertionPoint(test);
  cf::CondBranchOp::create(builder, test.getLoc(), test.getCondition(), body, rest);
  test.erase();
  unpack(loop.getBefore(), rest, nullptr);
  unpack(loop.getAfter(), rest, head);
}

void lower(scf::ExecuteRegionOp whole, ImplicitLocOpBuilder& builder) {
  Block* rest = split_after(whole);
  Block* first = unpack(whole.getRegion(), rest, rest);
  cf::BranchOp::create(builder, first);
  if (!whole->hasAttr(kernel::thread_attribute)) return;
  for (Block& block : llvm::make_range(first->getIterator(), rest->getIterator())) {
    const auto raises = block.getOps<kernel::RaiseOp>();
    if (raises.empty()) continue;
    block.splitBlock((*raises.begin())->getNextNode());
    builder.setInsertionPointToEnd(&block);
    cf::BranchOp::create(builder, rest);
  }
}

template <class Op>
bool lower_as(Operation* op) {
  if (!isa<Op>(op)) return false;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  lower(cast<Op>(op), builder);
  op->erase();
  return true;
}

void lower_region(Region& region) {
  SmallVector<Operation*> nested;
  for (Operation& op : region.getOps()) {
    auto counted = dyn_cast<scf::ForOp>(op);
    const bool is_foreign = counted && (!counted.getStep().getType().isInteger(64) || counted.getUnsignedCmp());
    if (op.getNumRegions() != 0 && !is_foreign) nested.push_back(&op);
  }
  for (Operation* op : llvm::reverse(nested)) {
    lower_as<scf::IfOp>(op) || lower_as<scf::ForOp>(op) || lower_as<scf::WhileOp>(op) ||
        lower_as<scf::ExecuteRegionOp>(op);
  }
}

}  // namespace

void lower_control_flow(ModuleOp module) {
  for (FunctionOpInterface function : module.getOps<FunctionOpInterface>()) {
    lower_region(function.getFunctionBody());
    erase_unreachable_blocks(function.getFunctionBody());
  }
}

}  // namespace cupola::compiler
