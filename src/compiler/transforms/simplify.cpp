// MLIR's canonicaliser and CSE take more than linear time on long functions, and would drop a loop that only waits.
// This does what the later passes need of them in a few sweeps, and leaves the rest to LLVM.
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Dominance.h>
#include <mlir/IR/Matchers.h>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/tile/tile.hpp"
#include "compiler/transforms/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// A value that a loop never changes takes one sweep for each loop around it.
constexpr unsigned most_sweeps = 8;

/// Users' assembly and `nvvm` operations may do more than MLIR has been told.
bool is_understood(Operation* op) {
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() && !isa<LLVM::InlineAsmOp>(op) &&
         isa_and_present<arith::ArithDialect, kernel::KernelDialect, tile::TileDialect, math::MathDialect,
                         LLVM::LLVMDialect>(op->getDialect());
}

struct SameOperation : DenseMapInfo<Operation*> {
  static unsigned getHashValue(Operation* op) {
    return OperationEquivalence::computeHash(op, OperationEquivalence::directHashValue,
                                             OperationEquivalence::ignoreHashValue,
                                             OperationEquivalence::IgnoreLocations);
  }
  static bool isEqual(Operation* a, Operation* b) {
    if (a == b) return true;
    if (llvm::is_contained({a, b}, getEmptyKey()) || llvm::is_contained({a, b}, getTombstoneKey())) return false;
    return OperationEquivalence::isEquivalentTo(a, b, OperationEquivalence::IgnoreLocations);
  }
};

/// Visits each operation once, after all that it depends on.
class Folder {
 public:
  explicit Folder(Region& body) : entry_(body.front()) {}

  void visit(Region& region, unsigned memory) {
    if (!region.hasOneBlock() && !region.empty()) dominance_.getDomTree(&region);  // While no edge has gone yet.
    DenseMap<Block*, unsigned> memory_after;
    const std::vector<Block*> blocks = in_post_order(region);
    for (Block* block : llvm::reverse(blocks)) {
      const auto is_reached = [&](Block* from) { return !dominance_.dominates(block, from); };
      if (!block->isEntryBlock() && llvm::none_of(block->getPredecessors(), is_reached)) {
        OpBuilder builder(&block->back());
        LLVM::UnreachableOp::create(builder, block->back().getLoc());
        block->back().erase();
        continue;
      }
      forward_constant_arguments(block);
      Block* from = block->getSinglePredecessor();
      memory_ = block->isEntryBlock() ? memory : from ? memory_after[from] : ++states_;
      for (Operation* op = &block->front(); op;) op = visit(op);
      memory_after[block] = memory_;
    }
  }

 private:
  /// Returns the operation to visit next.
  Operation* visit(Operation* op) {
    Operation* next = op->getNextNode();
    if (auto branch = dyn_cast<cf::CondBranchOp>(op)) {
      take_known_side(branch);
    } else if (auto choice = dyn_cast<scf::IfOp>(op); choice && matchPattern(choice.getCondition(), m_Constant())) {
      return take_known_side(choice);
    } else if (op->getNumRegions() != 0) {
      visit_regions(op);
    } else if (!is_understood(op)) {
      if (!op->hasTrait<OpTrait::IsTerminator>()) note_write();
    } else if (const Value known = fold(op)) {
      op->getResult(0).replaceAllUsesWith(known);
      op->erase();
    } else if (isa<kernel::LoadOp>(op) || isMemoryEffectFree(op)) {
      merge(op, isa<kernel::LoadOp>(op) && !op->hasAttr(kernel::constant_attribute) ? memory_ : 0);
    } else if (!isa<kernel::RaiseOp>(op)) {
      note_write();
    }
    return next;
  }

  void note_write() {
    memory_ = ++states_;
    ++writes_;
  }

  void visit_regions(Operation* op) {
    const unsigned before = memory_, writes = writes_;
    const bool is_choice = isa<scf::IfOp>(op);
    for (Region& region : op->getRegions()) visit(region, is_choice ? before : ++states_);
    memory_ = is_choice && writes == writes_ ? before : ++states_;
    if (!is_choice) ++writes_;  // A loop may wait for another thread's.
  }

  static void take_known_side(cf::CondBranchOp branch) {
    APInt truth;
    if (!matchPattern(branch.getCondition(), m_ConstantInt(&truth))) return;
    BlockOperand& edge = branch->getBlockOperands()[truth.isZero()];
    OpBuilder builder(branch);
    cf::BranchOp::create(builder, branch.getLoc(), edge.get(), passed_along(edge).getAsOperandRange());
    branch.erase();
  }

  static Operation* take_known_side(scf::IfOp choice) {
    Region& side = choice->getRegion(matchPattern(choice.getCondition(), m_Zero()));
    if (!side.empty()) {
      choice->replaceAllUsesWith(side.front().back().getOperands());
      side.front().back().erase();
      choice->getBlock()->getOperations().splice(std::next(choice->getIterator()), side.front().getOperations());
    }
    Operation* next = choice->getNextNode();
    choice.erase();
    return next;
  }

  /// Another value that an operation's one result equals. The `math` dialect would round as the host does.
  Value fold(Operation* op) {
    if (auto member = dyn_cast<LLVM::ExtractValueOp>(op)) return inserted_as(member);
    const bool folds = isa<arith::ArithDialect, kernel::KernelDialect>(op->getDialect()) && !isa<arith::RemFOp>(op);
    if (!folds || op->getNumResults() != 1) return {};
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      const Value first = constants_.try_emplace(constant.getValue(), constant).first->second;
      if (first != constant) return first;
      if (op->getBlock() != &entry_) op->moveBefore(&entry_.front());
      return {};
    }
    SmallVector<OpFoldResult, 1> results;
    if (failed(op->fold(results)) || results.empty()) return {};
    if (const auto value = dyn_cast<Value>(results[0])) return value;
    const auto number = cast<Attribute>(results[0]);
    if (!isa<IntegerAttr, FloatAttr>(number)) return {};
    Value& constant = constants_[number];
    auto builder = OpBuilder::atBlockBegin(&entry_);
    if (!constant) constant = arith::ConstantOp::create(builder, op->getLoc(), cast<TypedAttr>(number));
    return constant;
  }

  /// A function returns several values as one struct, which inlining leaves packed.
  Value inserted_as(LLVM::ExtractValueOp member) {
    const auto [members, is_new] = structs_.try_emplace(member.getContainer());
    auto step = is_new ? member.getContainer().getDefiningOp<LLVM::InsertValueOp>() : nullptr;
    for (; step && step.getPosition().size() == 1; step = step.getContainer().getDefiningOp<LLVM::InsertValueOp>()) {
      members->second.try_emplace(step.getPosition()[0], step.getValue());
    }
    return member.getPosition().size() == 1 ? members->second.lookup(member.getPosition()[0]) : nullptr;
  }

  void merge(Operation* op, unsigned memory) {
    if (isa<arith::ConstantOp>(op)) return;
    const auto [known, is_new] = known_.try_emplace(op, memory);
    if (is_new) return;
    Operation* earlier = known->first;
    if (known->second == memory && dominance_.dominates(earlier->getBlock(), op->getBlock())) {
      op->replaceAllUsesWith(earlier);
      op->erase();
    } else {
      *known = {op, memory};
    }
  }

  Block& entry_;
  DominanceInfo dominance_;
  DenseMap<Attribute, Value> constants_;
  DenseMap<Value, DenseMap<std::int64_t, Value>> structs_;
  DenseMap<Operation*, unsigned, SameOperation> known_;  ///< With the state of memory that a load saw.
  unsigned memory_ = 0, states_ = 0, writes_ = 0;
};

/// Sends the edges into a block that only jumps on to where it jumps.
void bypass(Block* block) {
  auto jump = cast<cf::BranchOp>(block->front());
  const auto is_local = [&](BlockArgument argument) {
    return llvm::all_of(argument.getUsers(), [&](Operation* user) { return user == jump; });
  };
  if (!llvm::all_of(block->getArguments(), is_local)) return;
  for (BlockOperand& edge : llvm::make_early_inc_range(block->getUses())) {
    if (!isa<cf::BranchOp, cf::CondBranchOp>(edge.getOwner())) continue;
    MutableOperandRange passed = passed_along(edge);
    SmallVector<Value> values = jump.getOperands();
    for (Value& value : values) {
      const auto argument = dyn_cast<BlockArgument>(value);
      if (argument && argument.getOwner() == block) value = passed[argument.getArgNumber()].get();
    }
    passed.assign(values);
    edge.set(jump.getDest());
  }
  if (block->use_empty()) jump->setSuccessor(block, 0);
}

/// Loops keep their heads, and gain no back edges.
void bypass_empty_blocks(Region& region) {
  DenseSet<Block*> later;
  for (Block* block : in_post_order(region)) {
    later.insert(block);
    auto jump = dyn_cast<cf::BranchOp>(block->front());
    if (!jump || block->isEntryBlock() || (!later.contains(jump.getDest()) && !block->hasOneUse())) continue;
    if (llvm::none_of(block->getPredecessors(), [&](Block* from) { return later.contains(from); })) bypass(block);
  }
  erase_unreachable_blocks(region);
}

void erase_unused(Region& region) {
  for (Block* block : in_post_order(region)) {
    for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*block))) {
      for (Region& inner : op.getRegions()) erase_unused(inner);
      if (op.use_empty() && is_understood(&op) && wouldOpBeTriviallyDead(&op)) op.erase();
    }
    erase_unused_arguments(block);
  }
}

void settle_arguments(Region& region) {
  erase_unreachable_blocks(region);
  bool changed = true;
  for (unsigned sweep = 0; changed && sweep < most_sweeps; ++sweep) {
    changed = false;
    for (Block& block : region) changed |= forward_constant_arguments(&block);
  }
}

void merge_blocks(Region& region) {
  if (region.empty() || region.hasOneBlock()) return;
  bypass_empty_blocks(region);
  absorb_all_followers(region);
}

}  // namespace

void simplify(ModuleOp module) {
  for (FunctionOpInterface function : module.getOps<FunctionOpInterface>()) {
    if (function.isExternal()) continue;
    Region& body = function.getFunctionBody();
    function.walk([](Region* region) { settle_arguments(*region); });
    Folder(body).visit(body, 0);
    function.walk([](Region* region) { settle_arguments(*region); });
    erase_unused(body);
    function.walk([](Region* region) { merge_blocks(*region); });
  }
}

}  // namespace cupola::compiler
