#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>

#include "compiler/analysis/independence.hpp"
#include "compiler/analysis/indices.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/parameters.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using kernel::Position;

/// The number of blocks along each axis, as i32.
SmallVector<Value> logical_grid(const Remapping& remapping, Arithmetic& b) {
  const Facts& facts = remapping.facts;
  const unsigned first = remapping.function.getNumArguments() - !remapping.lowered.errors.empty();
  SmallVector<Value> sizes;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (!facts.knows_grid()) {
      const auto range = LLVM::ConstantRangeAttr::get(b.getContext(), 32, 1, (small_limit - 1) / facts.block[axis] + 1);
      insert_parameter(remapping.function, first + axis, b.getI32Type(),
                       NamedAttribute(LLVM::LLVMDialect::getRangeAttrName(), range));
    }
    sizes.push_back(facts.grid[axis] != 0 ? b.resize(b.number(facts.grid[axis]), b.getI32Type())
                                          : remapping.function.getArgument(first + axis));
  }
  return sizes;
}

/// Moves all that follows `threads` into it. Every return jumps to one block, so that early ones can be structured.
void enclose(kernel::ThreadsOp threads) {
  Region &outer = *threads->getParentRegion(), &body = threads.getBody();
  Block* first = threads->getBlock()->splitBlock(threads->getNextNode());
  body.getBlocks().splice(body.end(), outer.getBlocks(), first->getIterator(), outer.end());
  for (unsigned axis = 0; axis < 3; ++axis) first->addArgument(threads.getLimits()[axis].getType(), threads.getLoc());
  OpBuilder builder = OpBuilder::atBlockEnd(threads->getBlock());
  LLVM::ReturnOp::create(builder, threads.getLoc(), ValueRange());
  Block* last = builder.createBlock(&body, body.end());
  kernel::DoneOp::create(builder, threads.getLoc());
  for (auto end : llvm::to_vector(body.getOps<LLVM::ReturnOp>())) {
    builder.setInsertionPoint(end);
    cf::BranchOp::create(builder, end.getLoc(), last);
    end.erase();
  }
}

class Namer {
 public:
  Namer(kernel::ThreadsOp threads, const Facts& facts) : threads_(threads), facts_(facts) {}

  /// Finds `blockIdx * blockDim + threadIdx` within a sum, however it is ordered.
  void name_sum(Operation* sum) {
    LinearIndex index = LinearIndex::of(sum->getResult(0));
    bool is_named = false;
    for (unsigned axis = 0; axis < 3 && !index.wraps; ++axis) {
      const Value thread = term_of(index, Position::thread, axis), block = term_of(index, Position::block, axis);
      if (!thread || !block) continue;
      const std::int64_t factor = index.terms[thread];
      if (llvm::AbsoluteValue(factor) >= small_limit || index.terms[block] != factor * facts_.block[axis]) continue;
      index.terms.erase(thread);
      index.terms.erase(block);
      index.terms[threads_.getId(axis)] += factor;
      is_named = true;
    }
    if (!is_named) return;
    Arithmetic b(sum);
    sum->getResult(0).replaceAllUsesWith(b.resize(index.build(b), sum->getResult(0).getType()));
  }

  Value position(Arithmetic& b, Position which, unsigned axis) {
    const Value id = threads_.getId(axis);
    const unsigned size = facts_.block[axis];
    if (facts_.grid[axis] == 1) return which == Position::thread && size > 1 ? id : b.number(0);
    return which == Position::thread ? b.floor_mod(id, size) : b.floor_div(id, size);
  }

  void replace(kernel::IndexOp index, ValueRange grid) {
    Arithmetic b(index);
    const auto axis = static_cast<unsigned>(index.getAxis());
    const Position which = index.getPosition();
    const Value wide = which == Position::grid_size    ? b.resize(grid[axis], b.getI64Type())
                       : which == Position::block_size ? b.number(facts_.block[axis])
                                                       : position(b, which, axis);
    for (Operation* user : index->getUsers()) {
      const bool widens = isa<arith::ExtSIOp, arith::ExtUIOp>(user) && user->getResult(0).getType() == wide.getType();
      if (widens) user->getResult(0).replaceAllUsesWith(wide);
    }
    index.replaceAllUsesWith(b.resize(wide, index.getType()));
    index.erase();
  }

 private:
  static Value term_of(const LinearIndex& index, Position which, unsigned axis) {
    for (const auto& [term, factor] : index.terms) {
      auto found = term.getDefiningOp<kernel::IndexOp>();
      if (found && found.getPosition() == which && static_cast<unsigned>(found.getAxis()) == axis) return term;
    }
    return nullptr;
  }

  kernel::ThreadsOp threads_;
  const Facts& facts_;
};

/// The frontend shifts and masks for a divisor that is a power of two. The analyses know only the one form.
void restore_division(Operation* op, kernel::ThreadsOp threads) {
  if (!isa<arith::ShRSIOp, arith::AndIOp>(op) || !op->getResult(0).getType().isInteger(64)) return;
  const std::int64_t number = constant_of(op->getOperand(1)).value_or(0);
  const bool divides = isa<arith::ShRSIOp>(op);
  if (number <= 0 ||
      (divides ? number > 30 : number >= static_cast<std::int64_t>(small_limit) || !llvm::isMask_64(number)))
    return;
  Slice slice;
  const auto is_place = [&](Value value) { return threads.isUniform(value) || threads.getAxisOf(value); };
  if (!gather_slice(op->getOperand(0), is_place, slice)) return;
  Arithmetic b(op);
  const Value dividend = op->getOperand(0);
  op->getResult(0).replaceAllUsesWith(divides ? b.floor_div(dividend, 1 << number) : b.floor_mod(dividend, number + 1));
}

Obstacle find_obstacle(const Remapping& remapping) {
  const Facts& facts = remapping.facts;
  if (!facts.small_grid || llvm::is_contained(facts.block, 0U)) return {"the grid is too large"};
  if (remapping.function.getNumArguments() > most_remapped_parameters) return {"it has too many parameters"};
  return find_bound_operation(remapping.function, remapping.context);
}

}  // namespace

void name_threads(const Remapping& remapping) {
  remapping.result.survey.obstacle = find_obstacle(remapping);
  if (!remapping.result.survey.obstacle.reason.empty()) return;
  const Facts& facts = remapping.facts;
  Arithmetic b(&remapping.function.front().front());
  b.setLoc(remapping.function.getBody().back().back().getLoc());
  const SmallVector<Value> grid = logical_grid(remapping, b);
  SmallVector<Value> limits;
  for (const auto [blocks, size] : llvm::zip(grid, facts.block)) {
    limits.push_back(b.mul(b.resize(blocks, b.getI64Type()), size));
  }
  auto threads = kernel::ThreadsOp::create(b, limits, ValueRange());
  enclose(threads);

  Namer namer(threads, facts);
  threads.walk([&](Operation* op) {
    if (isa<arith::AddIOp, arith::SubIOp>(op) && op->getResult(0).getType().isInteger()) namer.name_sum(op);
  });
  threads.walk([&](kernel::IndexOp index) { namer.replace(index, grid); });
  threads.walk([&](kernel::RaiseOp raise) {
    Arithmetic here(raise);
    for (const Position which : {Position::thread, Position::block}) {
      for (unsigned axis = 0; axis < 3; ++axis) {
        raise.getPositionMutable().append(here.resize(namer.position(here, which, axis), b.getI32Type()));
      }
    }
  });
  threads.walk([&](Operation* op) { restore_division(op, threads); });
  // No index is too large for 32 bits.
  threads.walk([&](arith::TruncIOp narrow) {
    if (threads.getAxisOf(narrow.getIn()) && narrow.getType().isInteger(32)) {
      narrow.setOverflowFlags(arith::IntegerOverflowFlags::nsw | arith::IntegerOverflowFlags::nuw);
    }
  });
  remapping.tidy();
}

}  // namespace cupola::compiler
