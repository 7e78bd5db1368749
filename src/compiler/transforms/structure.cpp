// MLIR's own lifting structures any graph, by adding flags that LLVM's ranges cannot see through. This takes only the
// shapes that are already structured, from the inside out. What is left within a loop goes into `scf.execute_region`.
//
// A run is a block with its sole followers. They are merged only when they move into a region, so each moves once.
#include <mlir/Analysis/CFGLoopInfo.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Dominance.h>

#include "compiler/ir/blocks.hpp"
#include "compiler/ir/kernel/kernel.hpp"
#include "compiler/transforms/loops.hpp"
#include "compiler/transforms/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

/// MLIR walks regions by recursion, and a long `elif` chain would overflow the stack.
constexpr unsigned deepest = 48;

bool raises(Block* block) {
  return isa<LLVM::UnreachableOp>(block->back()) && isa_and_present<kernel::RaiseOp>(block->back().getPrevNode());
}

void replace_end(Block* block, function_ref<void(ImplicitLocOpBuilder&)> make) {
  Operation* end = &block->back();
  ImplicitLocOpBuilder builder(end->getLoc(), end);
  make(builder);
  end->erase();
}

/// CPython jumps to a loop's start from every `continue`, and from every condition that ends its body.
/// Returns the new block in between, if one is needed.
Block* join_back_edges(const CFGLoop& loop) {
  Block* head = loop.getHeader();
  SmallVector<BlockOperand*> edges;
  for (BlockOperand& edge : head->getUses()) {
    if (loop.contains(edge.getOwner()->getBlock())) edges.push_back(&edge);
  }
  if (edges.size() < 2) return nullptr;
  const Location where = edges.front()->getOwner()->getLoc();
  Block* latch = with_arguments(new Block, head->getArgumentTypes(), where);
  latch->insertAfter(loop.getBlocks().back());
  for (BlockOperand* edge : edges) edge->set(latch);
  auto builder = OpBuilder::atBlockEnd(latch);
  cf::BranchOp::create(builder, where, head, latch->getArguments());
  forward_constant_arguments(latch);
  erase_unused_arguments(latch);
  return latch;
}

class Structurer {
 public:
  explicit Structurer(Region& region) : region_(region) {}

  void run() {
    for (Block* block : in_post_order(region_)) lift_raise(block);
    for_each_loop([&](const CFGLoop& loop) { depth_[join_back_edges(loop)] = 0; });
    for_each_loop([&](const CFGLoop& loop) {
      Block* exiting = loop.getExitingBlock();
      if (!exiting || !isa<cf::CondBranchOp>(exiting->back())) return;
      only_exit_[loop.getHeader()] = {exiting, loop.contains(exiting->getSuccessor(0)) ? 0 : 1};
    });
    for (Block& block : region_) place_.try_emplace(&block, place_.size());
    for (Block* block : in_post_order(region_)) {
      lift_choice(block);
      if (const auto [exiting, stay] = only_exit_.lookup(block); exiting) lift_loop(block, exiting, stay);
    }
    absorb_all_followers(region_);
  }

 private:
  /// Where one side of a branch leads.
  struct Side {
    Block* run = nullptr;  ///< The run that only this side enters, if there is one.
    Block* last = nullptr;
    Block* next = nullptr;  ///< Null if the run does not end in a jump.
    unsigned depth = 0;
  };

  void for_each_loop(function_ref<void(const CFGLoop&)> visit) {
    if (region_.hasOneBlock()) return;
    DominanceInfo dominance;
    const CFGLoopInfo loops(dominance.getDomTree(&region_));
    for (const CFGLoop* loop : loops.getLoopsInPreorder()) visit(*loop);
  }

  Side run_from(Block* first) {
    Side side = {first, first, nullptr, depth_.lookup(first)};
    while (Block* follower = sole_follower(side.last)) {
      side.last = follower;
      side.depth = std::max(side.depth, depth_.lookup(follower));
    }
    if (auto jump = dyn_cast<cf::BranchOp>(side.last->back())) side.next = jump.getDest();
    return side;
  }

  Side side_of(BlockOperand& edge) { return edge.get()->hasOneUse() ? run_from(edge.get()) : Side{.next = edge.get()}; }

  /// Makes the run that an edge enters the block of a region, which yields what the run passes on.
  static void take_run(BlockOperand& edge, Region& region) {
    Block* run = edge.get();
    forward_constant_arguments(run);
    erase_unused_arguments(run);
    absorb_followers(run);
    run->moveBefore(&region, region.end());
    replace_end(run, [&](auto& builder) { scf::YieldOp::create(builder, run->back().getOperands()); });
  }

  static void yield_in(Region& region, Location where, ValueRange values) {
    auto builder = OpBuilder::atBlockEnd(&region.emplaceBlock());
    scf::YieldOp::create(builder, where, values);
  }

  bool deepen(Block* block, unsigned inner) {
    if (inner >= deepest) return false;
    depth_[block] = std::max(depth_.lookup(block), inner + 1);
    return true;
  }

  /// A side that ends the thread would count as a way out of each loop around it.
  void lift_raise(Block* block) {
    auto branch = dyn_cast<cf::CondBranchOp>(block->back());
    for (unsigned index = 0; branch && index < 2; ++index) {
      BlockOperand &edge = branch->getBlockOperands()[index], &other = branch->getBlockOperands()[1 - index];
      Block* first = edge.get();
      if (!first->hasOneUse() || !raising_.contains(first) || !deepen(block, run_from(first).depth)) continue;
      replace_end(block, [&](auto& builder) {
        auto choice = scf::IfOp::create(builder, TypeRange(), branch.getCondition(), false, false);
        if (index == 1) yield_in(choice.getThenRegion(), branch.getLoc(), {});
        take_run(edge, choice->getRegion(index));
        cf::BranchOp::create(builder, other.get(), passed_along(other).getAsOperandRange());
      });
      break;
    }
    if (raises(block) || raising_.contains(sole_follower(block))) raising_.insert(block);
  }

  void lift_choice(Block* block) {
    auto branch = dyn_cast<cf::CondBranchOp>(block->back());
    if (!branch) return;
    const auto edges = branch->getBlockOperands();
    const Side sides[] = {side_of(edges[0]), side_of(edges[1])};
    Block* join = sides[0].next;
    if (!join || join != sides[1].next || !deepen(block, std::max(sides[0].depth, sides[1].depth))) return;
    replace_end(block, [&](auto& builder) {
      auto choice = scf::IfOp::create(builder, join->getArgumentTypes(), branch.getCondition(), false, false);
      cf::BranchOp::create(builder, join, choice.getResults());  // First, or a run would absorb `join`.
      for (const auto [side, edge, region] : llvm::zip(sides, edges, choice->getRegions())) {
        if (side.run) {
          take_run(edge, region);
        } else if (!join->args_empty() || region.getRegionNumber() == 0) {
          yield_in(region, branch.getLoc(), passed_along(edge).getAsOperandRange());
        }
      }
    });
  }

  /// The blocks that an edge leads to before `head`, in their order.
  SmallVector<Block*> blocks_between(BlockOperand& edge, Block* head) {
    llvm::SetVector<Block*> found;
    if (edge.get() != head) found.insert(edge.get());
    for (std::size_t i = 0; i < found.size(); ++i) {
      for (Block* next : found[i]->getSuccessors()) {
        if (next != head) found.insert(next);
      }
    }
    SmallVector<Block*> blocks(found.getArrayRef());
    llvm::sort(blocks, [&](Block* a, Block* b) { return place_[a] < place_[b]; });
    return blocks;
  }

  /// Makes one block of a loop's body, however it branches.
  static void enclose(BlockOperand& edge, ArrayRef<Block*> blocks, Block* head) {
    const Location where = edge.getOwner()->getLoc();
    const DenseSet<Block*> inside(llvm::from_range, blocks);
    BlockOperand& back =
        *llvm::find_if(head->getUses(), [&](BlockOperand& use) { return inside.contains(use.getOwner()->getBlock()); });
    SmallVector<Value> carried = passed_along(back).getAsOperandRange(), results;
    const auto is_inner = [&](Value value) { return inside.contains(value.getParentBlock()); };
    llvm::copy_if(carried, std::back_inserter(results), is_inner);

    ImplicitLocOpBuilder builder(where, where.getContext());
    Block* body = builder.createBlock(head->getParent(), std::next(head->getIterator()));
    auto whole = scf::ExecuteRegionOp::create(builder, ValueRange(results).getTypes());
    auto result = whole.result_begin();
    for (Value& value : carried) value = is_inner(value) ? *result++ : value;
    cf::BranchOp::create(builder, head, carried);

    Region& region = whole.getRegion();
    builder.createBlock(&region);
    cf::BranchOp::create(builder, edge.get(), passed_along(edge).getAsOperandRange());
    for (Block* block : blocks) block->moveBefore(&region, region.end());
    yield_in(region, back.getOwner()->getLoc(), results);
    passed_along(back).clear();
    back.set(&region.back());
    passed_along(edge).clear();
    edge.set(body);
    absorb_all_followers(region);
  }

  void lift_loop(Block* head, Block* exiting, unsigned stay) {
    const Side start = run_from(head);
    if (start.last != exiting) return;
    auto branch = cast<cf::CondBranchOp>(exiting->back());
    const auto edges = branch->getBlockOperands();
    const SmallVector<Block*> blocks = blocks_between(edges[stay], head);
    unsigned depth = start.depth;
    for (Block* block : blocks) depth = std::max(depth, depth_.lookup(block));
    const bool is_plain = side_of(edges[stay]).next == head;
    if (!deepen(head, depth + !is_plain)) return;
    if (!is_plain) enclose(edges[stay], blocks, head);
    absorb_followers(head);
    Region body(region_.getParentOp());
    if (edges[stay].get() == head) {
      yield_in(body, branch.getLoc(), passed_along(edges[stay]).getAsOperandRange());
    } else {
      take_run(edges[stay], body);
    }
    make_loop(head, stay == 0, body);
  }

  Region& region_;
  DenseMap<Block*, unsigned> depth_;  ///< Of the regions within a block.
  DenseMap<Block*, unsigned> place_;
  /// For a loop's head, the one block that can leave the loop, and which of its edges stays.
  DenseMap<Block*, std::pair<Block*, unsigned>> only_exit_;
  DenseSet<Block*> raising_;  ///< The starts of the runs that end the thread.
};

}  // namespace

void structure_region(Region& region) {
  if (region.empty() || region.hasOneBlock()) return;
  erase_unreachable_blocks(region);
  Structurer(region).run();
}

void structure_control_flow(ModuleOp module) {
  for (FunctionOpInterface function : module.getOps<FunctionOpInterface>())
    structure_region(function.getFunctionBody());
}

}  // namespace cupola::compiler
