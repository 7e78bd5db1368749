// A copy is one of a hardware thread's logical threads. Copies are numbered with the hardware's first axis running
// fastest, and a value that is the same along an axis exists only for the first copy along it.
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>

#include "compiler/analysis/spread.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/blocks.hpp"
#include "compiler/ir/updates.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned most_early_loads = 8;

/// Leaves the body one block, with what still branches in an `scf.execute_region`. The last block stays outside that.
void enclose_branches(kernel::ThreadsOp threads, Block* last) {
  Region& body = threads.getBody();
  Block* first = &body.front();
  Operation* branch = &first->back();
  SmallVector<Value> needed(last->getArguments());
  last->walk([&](Operation* op) {
    for (OpOperand& use : op->getOpOperands()) {
      // No array is passed on, so its view is made again.
      Block* home = body.findAncestorBlockInRegion(*use.get().getParentBlock());
      if (home && home != first && home != last && isa<kernel::ArrayType>(use.get().getType())) {
        use.set(OpBuilder::atBlockBegin(last).clone(*use.get().getDefiningOp())->getResult(0));
      }
    }
  });
  last->walk([&](Operation* op) {
    for (Value value : op->getOperands()) {
      Block* home = body.findAncestorBlockInRegion(*value.getParentBlock());
      if (home && home != first && home != last && !llvm::is_contained(needed, value)) needed.push_back(value);
    }
  });
  OpBuilder builder(branch);
  auto whole = scf::ExecuteRegionOp::create(builder, branch->getLoc(), ValueRange(needed).getTypes());
  for (auto [value, result] : llvm::zip(needed, whole.getResults())) {
    value.replaceUsesWithIf(result, [&](OpOperand& use) { return last->findAncestorOpInBlock(*use.getOwner()); });
  }
  Block* start = builder.createBlock(&whole.getRegion());
  branch->moveBefore(start, start->end());
  first->getOperations().splice(first->end(), last->getOperations());
  whole.getRegion().getBlocks().splice(whole.getRegion().end(), body.getBlocks(), ++body.begin(), body.end());
  builder.setInsertionPointToEnd(last);
  scf::YieldOp::create(builder, branch->getLoc(), needed);
}

/// The assembler moves no load ahead of a division or a root, since those branch.
void start_loads_early(Block& block) {
  Operation* front = &block.front();
  unsigned count = 0;
  for (Operation& op : llvm::make_early_inc_range(block)) {
    if (op.getNumRegions() != 0 || count == most_early_loads) return;
    if (!op.hasAttr(kernel::constant_attribute)) continue;
    const auto is_ready = [&](Value value) {
      Operation* source = value.getDefiningOp();
      return !source || source->getBlock() != &block ||
             (source->isBeforeInBlock(front) && !source->hasAttr(kernel::constant_attribute));
    };
    Slice slice;
    if (!gather_slice(op.getOperands(), is_ready, slice)) continue;
    slice.insert(&op);
    for (Operation* step : slice) step == front ? void(front = front->getNextNode()) : step->moveBefore(front);
    ++count;
  }
}

class Jam {
 public:
  Jam(const Remapping& remapping, kernel::ThreadsOp threads)
      : remapping_(remapping), mapping_(remapping.mapping), spread_(threads, remapping.jammed_axes()), b_(threads) {
    for (const auto [place, axis] : llvm::enumerate(mapping_.axes)) {
      const Value first = threads.getFirsts()[axis.logical], limit = threads.getLimits()[axis.logical];
      const bool is_whole_block = mapping_.stage != 0;
      const bool repeats = threads.getRepeats() && constant_of(limit).value_or(1) % axis.span() != 0;
      const Value anchor =
          is_whole_block ? b_.sub(first, b_.mul(b_.index(kernel::Position::thread, place), axis.adjacent)) : first;
      SmallVector<Value> ids;
      for (unsigned group = 0; group < axis.groups; ++group) {
        const Value start = b_.add(first, axis.offset(group * axis.adjacent));
        const bool is_in_doubt = repeats && (group > 0 || (is_whole_block && axis.threads > 1));
        is_real_[place].push_back(is_in_doubt ? b_.less(start, limit) : b_.truth(true));
        const Value chosen = b_.select(is_real_[place].back(), start, anchor);
        for (unsigned next = 0; next < axis.adjacent; ++next) ids.push_back(b_.add(chosen, next));
      }
      const Value id = threads.getId(axis.logical);
      for (const unsigned copy : copies_along(spread_.of(id))) define(id, copy, ids[ordinal(copy, place)]);
    }
    for (unsigned copy = 0; copy < mapping_.copies(); ++copy) {
      Value all = b_.truth(true);
      unsigned leader = copy;
      for (const auto [place, axis] : llvm::enumerate(mapping_.axes)) {
        all = b_.both(all, is_real_[place][ordinal(copy, place) / axis.adjacent]);
        leader -= ordinal(copy, place) % axis.adjacent * stride(place);
      }
      real_.push_back(leader == copy ? all : real_[leader]);
    }
  }

  void emit(Block& block) {
    for (Operation& op : block.without_terminator()) {
      b_.setLoc(op.getLoc());
      auto update = dyn_cast<kernel::AtomicOp>(op);
      if (spread_.is_in_step(&op)) {
        isa<scf::ForOp>(op) ? emit_loop(cast<scf::ForOp>(op)) : emit_choice(cast<scf::IfOp>(op));
      } else if (update && mapping_.combines && is_combinable(update)) {
        emit_update(update);
      } else {
        for (const unsigned copy : in_order_of_addresses(&op)) emit_copy(&op, copy);
      }
    }
  }

 private:
  unsigned stride(std::size_t place) const {
    return place == 0 ? 1 : stride(place - 1) * mapping_.axes[place - 1].copies();
  }
  unsigned ordinal(unsigned copy, std::size_t place) const {
    return copy / stride(place) % mapping_.axes[place].copies();
  }

  /// The first copy that differs from this one along other axes only.
  unsigned project(unsigned copy, unsigned axes) const {
    unsigned first = 0;
    for (const auto [place, axis] : llvm::enumerate(mapping_.axes)) {
      if (axes >> axis.logical & 1) first += ordinal(copy, place) * stride(place);
    }
    return first;
  }

  SmallVector<unsigned> copies_along(unsigned axes) const {
    return llvm::filter_to_vector(llvm::seq(mapping_.copies()),
                                  [&](unsigned copy) { return project(copy, axes) == copy; });
  }

  /// Stores merge only if none that may overlap them lies in between.
  SmallVector<unsigned> in_order_of_addresses(Operation* op) const {
    SmallVector<unsigned> copies = copies_along(spread_.of(op));
    auto item = dyn_cast<kernel::ItemOp>(op);
    if (!item || item.getIndices().empty()) return copies;
    const bool is_fortran = kernel::view_of(item).getType().getLayout() == kernel::Layout::F;
    const unsigned slow = ~spread_.of(is_fortran ? item.getIndices().front() : item.getIndices().back());
    llvm::sort(copies,
               [&](unsigned a, unsigned b) { return std::pair(project(a, slow), a) < std::pair(project(b, slow), b); });
    return copies;
  }

  void define(Value value, unsigned copy, Value made) { made_[{value, copy}] = made; }
  Value at(Value value, unsigned copy) const {
    return made_.lookup_or({value, project(copy, spread_.of(value))}, value);
  }

  /// Each of `values` for all the copies that the matching one of `shapes` has.
  SmallVector<Value> flatten(ValueRange values, ValueRange shapes) const {
    SmallVector<Value> all;
    for (const auto [value, shape] : llvm::zip(values, shapes)) {
      for (const unsigned copy : copies_along(spread_.of(shape))) all.push_back(at(value, copy));
    }
    return all;
  }

  void define_all(ValueRange values, ValueRange flat) {
    auto next = flat.begin();
    for (const Value value : values) {
      for (const unsigned copy : copies_along(spread_.of(value))) define(value, copy, *next++);
    }
  }

  void emit_into(Block* made, Block& block, ValueRange results) {
    const OpBuilder::InsertionGuard guard(b_);
    made->clear();
    b_.setInsertionPointToStart(made);
    emit(block);
    scf::YieldOp::create(b_, flatten(block.back().getOperands(), results));
  }

  void emit_loop(scf::ForOp loop) {
    auto made = scf::ForOp::create(b_, at(loop.getLowerBound(), 0), at(loop.getUpperBound(), 0), at(loop.getStep(), 0),
                                   flatten(loop.getInits(), loop.getResults()));
    define_all(loop.getBody()->getArguments(), made.getBody()->getArguments());
    emit_into(made.getBody(), *loop.getBody(), loop.getResults());
    define_all(loop.getResults(), made.getResults());
  }

  void emit_choice(scf::IfOp choice) {
    SmallVector<Type> types;
    for (const Value result : choice.getResults())
      types.append(copies_along(spread_.of(result)).size(), result.getType());
    auto made = scf::IfOp::create(b_, types, at(choice.getCondition(), 0), true, choice.elseBlock() != nullptr);
    emit_into(made.thenBlock(), *choice.thenBlock(), choice.getResults());
    if (choice.elseBlock()) emit_into(made.elseBlock(), *choice.elseBlock(), choice.getResults());
    define_all(choice.getResults(), made.getResults());
  }

  /// The copies that update one item do so together.
  void emit_update(kernel::AtomicOp update) {
    const unsigned axes = spread_.of(update.getArray()) | spread_.of(ValueRange(update.getIndices()));
    for (const unsigned first : copies_along(axes)) {
      Value total = at(update.getValue(), first);
      for (unsigned copy = first + 1; copy < mapping_.copies(); ++copy) {
        if (project(copy, axes) != first) continue;
        const Value operand = b_.select(real_[copy], at(update.getValue(), copy), neutral_operand(b_, update));
        total = combine_operands(b_, update, total, operand);
        remapping_.remark("atomic updates are combined in the thread");
      }
      auto made = cast<kernel::AtomicOp>(clone(update, first));
      made.getValueMutable().set(total);
      guard(made, real_[first]);
    }
  }

  Operation* clone(Operation* op, unsigned copy) {
    IRMapping operands;
    op->walk([&](Operation* inner) {
      for (Value value : inner->getOperands()) {
        if (!op->isAncestor(value.getParentBlock()->getParentOp())) operands.map(value, at(value, copy));
      }
    });
    return b_.clone(*op, operands);
  }

  void emit_copy(Operation* op, unsigned copy) {
    if (auto which = dyn_cast<kernel::OrdinalOp>(op)) {
      return define(which, copy, b_.number(ordinal(copy, mapping_.place_of(static_cast<unsigned>(which.getAxis())))));
    }
    if (isa<arith::AddIOp, arith::SubIOp>(op) && op->getResult(0).getType().isInteger(64)) {
      const Value a = at(op->getOperand(0), copy), b = at(op->getOperand(1), copy);
      if (constant_of(b)) return define(op->getResult(0), copy, isa<arith::AddIOp>(op) ? b_.add(a, b) : b_.sub(a, b));
    }
    Operation* made = clone(op, copy);
    SmallVector<Value> results = made->getResults();
    made->walk([&](Operation* inner) {
      if (!inner->hasAttr(kernel::visible_attribute)) return;
      const ValueRange guarded = guard(inner, real_[copy]);
      if (inner == made && !guarded.empty()) results = guarded;
    });
    for (const auto [result, value] : llvm::zip(op->getResults(), results)) define(result, copy, value);
  }

  /// Leaves an access out of a copy that only repeats another. Returns what stands for the result of a load.
  ValueRange guard(Operation* access, Value is_real) {
    if (constant_of(is_real)) return {};
    const bool is_read = access->getNumResults() != 0 && !isa<kernel::AtomicOp>(access);
    auto choice = dyn_cast_if_present<scf::IfOp>(access->getPrevNode());
    ImplicitLocOpBuilder builder(access->getLoc(), access);
    if (!is_read) {
      if (!choice || choice.getCondition() != is_real || choice.getNumResults() != 0) {
        choice = scf::IfOp::create(builder, is_real, /*withElseRegion=*/false);
      }
      access->moveBefore(choice.thenYield());
      return {};
    }
    choice = scf::IfOp::create(builder, access->getResultTypes(), is_real, /*withElseRegion=*/true);
    access->replaceAllUsesWith(choice);
    access->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
    builder.setInsertionPointAfter(access);
    scf::YieldOp::create(builder, access->getResults());
    builder.setInsertionPointToEnd(choice.elseBlock());
    scf::YieldOp::create(builder, LLVM::ZeroOp::create(builder, access->getResult(0).getType()).getResult());
    return choice.getResults();
  }

  const Remapping& remapping_;
  const Mapping& mapping_;
  const Spread spread_;
  Arithmetic b_;
  DenseMap<std::pair<Value, unsigned>, Value> made_;
  SmallVector<Value> is_real_[3];  ///< For each axis of the hardware, whether each group is below the limit.
  SmallVector<Value> real_;        ///< The same for each copy.
};

}  // namespace

void jam_threads(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads || !threads.getInterior() || !can_be_jammed(threads)) return;
  if (!threads.getBody().hasOneBlock())
    enclose_branches(threads, (*threads.getOps<kernel::DoneOp>().begin())->getBlock());
  start_loads_early(threads.getBody().front());
  Jam(remapping, threads).emit(threads.getBody().front());
  threads.erase();
  if (remapping.mapping.copies() > 1) remapping.remark("away from the edges those run in step, and share their loads");
}

}  // namespace cupola::compiler
