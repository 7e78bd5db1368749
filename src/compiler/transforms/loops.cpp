#include "compiler/transforms/loops.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/tile.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest_step = 6;

/// How many bits a value has at most, if it is made of sizes of the launch and constants, and so is positive.
std::optional<unsigned> bits_of_positive(Value value, unsigned depth = 0) {
  Operation* op = value.getDefiningOp();
  if (!op || depth > deepest_step) return std::nullopt;
  if (APInt number; matchPattern(value, m_ConstantInt(&number))) {
    return number.isStrictlyPositive() ? std::optional(number.getActiveBits()) : std::nullopt;
  }
  if (auto index = dyn_cast<kernel::IndexOp>(op)) {
    if (index.getPosition() == kernel::Position::block_size) return 11;
    return index.getPosition() == kernel::Position::grid_size ? std::optional(31U) : std::nullopt;
  }
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op)) return bits_of_positive(op->getOperand(0), depth + 1);
  if (!isa<arith::MulIOp, arith::AddIOp>(op)) return std::nullopt;
  const auto a = bits_of_positive(op->getOperand(0), depth + 1), b = bits_of_positive(op->getOperand(1), depth + 1);
  if (!a || !b || !value.getType().isInteger()) return std::nullopt;
  const unsigned bits = isa<arith::MulIOp>(op) ? *a + *b : std::max(*a, *b) + 1;
  return bits < value.getType().getIntOrFloatBitWidth() ? std::optional(bits) : std::nullopt;
}

/// In a tile kernel, the language leaves open what other steps do.
bool counts_up(kernel::RangeContinuesOp test) {
  const bool is_promised = test->getParentOfType<FunctionOpInterface>()->hasAttr(tile::kernel_attribute);
  return bits_of_positive(test.getStep()) || (is_promised && !matchPattern(test.getStep(), m_Constant()));
}

class Loop {
 public:
  Loop(Block* head, bool stays_when_true, Region& body)
      : head_(head),
        body_(body),
        branch_(cast<cf::CondBranchOp>(head->back())),
        stays_when_true_(stays_when_true),
        builder_(branch_.getLoc(), branch_) {}

  /// The range's test, if the head does nothing else that the body could not do first.
  kernel::RangeContinuesOp counting_test() {
    auto test = branch_.getCondition().getDefiningOp<kernel::RangeContinuesOp>();
    const auto counter = test ? dyn_cast<BlockArgument>(test.getCurrent()) : nullptr;
    if (!stays_when_true_ || !counter || counter.getOwner() != head_ || !stays_inside(counter)) return nullptr;
    auto next = body_.front().back().getOperand(counter.getArgNumber()).getDefiningOp<kernel::RangeNextOp>();
    if (!next || !llvm::equal(next->getOperands(), test->getOperands())) return nullptr;
    const bool is_fixed = test.getStop().getParentBlock() != head_ && test.getStep().getParentBlock() != head_;
    if (!is_fixed || !counts_up(test)) return nullptr;
    const auto can_wait = [&](Operation& op) {
      auto choice = dyn_cast<scf::IfOp>(op);  // Such as the load of `for x in array`.
      const bool is_idle_at_end = choice ? choice.getCondition() == test &&
                                               (!choice.elseBlock() || choice.elseBlock()->without_terminator().empty())
                                         : op.getNumRegions() == 0 && isMemoryEffectFree(&op);
      return is_idle_at_end && llvm::all_of(op.getResults(), [&](Value result) { return stays_inside(result); });
    };
    return llvm::all_of(head_->without_terminator(), can_wait) ? test : nullptr;
  }

  void make_for(kernel::RangeContinuesOp test) {
    const unsigned counter = cast<BlockArgument>(test.getCurrent()).getArgNumber();
    Block* work = &body_.front();
    leave();
    Operation* exit = &head_->back();
    work->getOperations().splice(work->begin(), head_->getOperations(), head_->begin(), exit->getIterator());
    work->back().eraseOperand(counter);
    SmallVector<Value> carried(head_->getArguments());
    carried.erase(carried.begin() + counter);

    builder_.setInsertionPoint(exit);
    auto loop = scf::ForOp::create(builder_, test.getCurrent(), test.getStop(), test.getStep(), carried);
    loop.getRegion().takeBody(body_);
    const auto replace = [&](Value old, Value inner, Value outer) {
      for (OpOperand& use : llvm::make_early_inc_range(old.getUses())) {
        if (use.getOwner() != loop) use.set(loop->isAncestor(use.getOwner()) ? inner : outer);
      }
    };
    replace(loop.getLowerBound(), work->addArgument(builder_.getI64Type(), loop.getLoc()), nullptr);
    for (const auto [old, result] : llvm::zip(carried, loop.getResults())) {
      replace(old, work->addArgument(old.getType(), loop.getLoc()), result);
    }
    builder_.setInsertionPoint(test);
    test.replaceAllUsesWith(truth());
    test.erase();
  }

  void make_while() {
    Value condition = branch_.getCondition();
    if (!stays_when_true_) condition = arith::XOrIOp::create(builder_, condition, truth());
    leave();
    Operation* exit = &head_->back();
    Region start(head_->getParentOp());
    Block* test = with_arguments(&start.emplaceBlock(), head_->getArgumentTypes(), exit->getLoc());
    for (auto [old, fresh] : llvm::zip(head_->getArguments(), test->getArguments())) old.replaceAllUsesWith(fresh);
    test->getOperations().splice(test->end(), head_->getOperations(), head_->begin(), exit->getIterator());

    const SmallVector<Value> passed = needed_beyond(test);
    builder_.setInsertionPointToEnd(test);
    scf::ConditionOp::create(builder_, condition, passed);
    builder_.setInsertionPoint(exit);
    auto loop = scf::WhileOp::create(builder_, ValueRange(passed).getTypes(), head_->getArguments());
    for (auto [value, result] : llvm::zip(passed, loop.getResults())) {
      const Value inner = body_.addArgument(value.getType(), loop.getLoc());
      for (OpOperand& use : llvm::make_early_inc_range(value.getUses())) {
        if (!is_within(start, use)) use.set(is_within(body_, use) ? inner : result);
      }
    }
    loop.getBefore().takeBody(start);
    loop.getAfter().takeBody(body_);
  }

 private:
  static bool is_within(Region& region, OpOperand& use) { return region.isAncestor(use.getOwner()->getParentRegion()); }

  bool stays_inside(Value value) {
    return llvm::all_of(value.getUses(), [&](OpOperand& use) {
      if (use.getOwner() == branch_) return use.getOperandNumber() == 0;
      return is_within(body_, use) || head_->findAncestorOpInBlock(*use.getOwner());
    });
  }

  Value truth() { return arith::ConstantOp::create(builder_, builder_.getBoolAttr(true)); }

  /// Replaces the branch by its way out.
  void leave() {
    BlockOperand& edge = branch_->getBlockOperands()[stays_when_true_];
    cf::BranchOp::create(builder_, edge.get(), passed_along(edge).getAsOperandRange());
    branch_.erase();
  }

  /// The values of a block that are used elsewhere. Arrays are never passed, so their views are made again there.
  static SmallVector<Value> needed_beyond(Block* block) {
    const auto is_beyond = [&](OpOperand& use) { return !is_within(*block->getParent(), use); };
    for (kernel::ViewOp view : block->getOps<kernel::ViewOp>()) {
      for (OpOperand& use : llvm::make_early_inc_range(view->getUses())) {
        if (is_beyond(use)) use.set(OpBuilder(use.getOwner()).clone(*view)->getResult(0));
      }
    }
    SmallVector<Value> values(block->getArguments());
    for (Operation& op : *block) llvm::append_range(values, op.getResults());
    llvm::erase_if(values, [&](Value value) { return llvm::none_of(value.getUses(), is_beyond); });
    return values;
  }

  Block* head_;
  Region& body_;
  cf::CondBranchOp branch_;
  bool stays_when_true_;
  ImplicitLocOpBuilder builder_;
};

}  // namespace

void make_loop(Block* head, bool stays_when_true, Region& body) {
  Loop loop(head, stays_when_true, body);
  const kernel::RangeContinuesOp test = loop.counting_test();
  test ? loop.make_for(test) : loop.make_while();
}

}  // namespace cupola::compiler
