// The passes that change which logical threads there are.
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/analysis/accesses.hpp"
#include "compiler/analysis/independence.hpp"
#include "compiler/analysis/indices.hpp"
#include "compiler/analysis/intervals.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using Test = Arithmetic::Test;

constexpr unsigned deepest_condition = 6;
constexpr unsigned most_tests = 64;
constexpr std::int64_t least_absorbed_rounds = 8;

/// The axis and the constant, if `value` is a thread's place plus a modest constant.
std::optional<std::pair<unsigned, std::int64_t>> as_place(Value value, kernel::ThreadsOp threads) {
  const LinearIndex index = LinearIndex::of(value);
  if (!value.getType().isInteger(64) || index.wraps || index.terms.size() != 1) return std::nullopt;
  const auto axis = threads.getAxisOf(index.terms.front().first);
  const bool is_plain = axis && index.terms.front().second == 1 && llvm::AbsoluteValue(index.constant) < reach_margin;
  return is_plain ? std::optional(std::pair(*axis, index.constant)) : std::nullopt;
}

/// Asks what a thread does when one condition is known.
class Effects {
 public:
  Effects(const Remapping& remapping, kernel::ThreadsOp threads) : threads_(threads) {
    for (const Access& access : find_accesses(remapping.function, remapping.lowered.arrays, remapping.context).all) {
      if (access.effect != Access::Effect::read && access.origin != Origin{.own = true}) effects_.insert(access.op);
    }
  }

  bool is_idle_if(Value condition, bool truth) {
    condition_ = condition;
    truth_ = truth;
    return is_idle(threads_.getBody());
  }

  bool is_idle_without(Operation* skipped) {
    skipped_ = skipped;
    return is_idle(threads_.getBody());
  }

 private:
  std::optional<bool> outcome(Value value, unsigned depth = 0) const {
    if (value == condition_) return truth_;
    if (const auto known = constant_of(value)) return *known != 0;
    Operation* op = value.getDefiningOp();
    if (!isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) || depth == deepest_condition) return {};
    const auto a = outcome(op->getOperand(0), depth + 1), b = outcome(op->getOperand(1), depth + 1);
    if (isa<arith::XOrIOp>(op)) return a && b ? std::optional(*a != *b) : std::nullopt;
    const bool deciding = isa<arith::OrIOp>(op);
    return a == deciding || b == deciding ? deciding : a && b ? std::optional(!deciding) : std::nullopt;
  }

  bool may_take(Operation* op, unsigned side) const {
    return !isa<scf::IfOp, cf::CondBranchOp>(op) || outcome(op->getOperand(0)) != (side != 0);
  }

  bool is_idle(Region& region) const {
    llvm::SmallSetVector<Block*, 8> reached;
    if (!region.empty()) reached.insert(&region.front());
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (Operation& op : *reached[i]) {
        if (&op == skipped_) continue;
        if (effects_.contains(&op) || isa<kernel::RaiseOp>(op)) return false;
        for (Region& inner : op.getRegions()) {
          if (may_take(&op, inner.getRegionNumber()) && !is_idle(inner)) return false;
        }
        for (const auto [side, next] : llvm::enumerate(op.getSuccessors())) {
          if (may_take(&op, side)) reached.insert(next);
        }
      }
    }
    return true;
  }

  kernel::ThreadsOp threads_;
  DenseSet<Operation*> effects_;
  Value condition_;
  bool truth_ = false;
  Operation* skipped_ = nullptr;
};

/// Whether `value` is used for nothing but `start`, which is used for nothing but the start of `loop`.
bool only_starts(Value value, scf::ForOp loop) {
  if (!value.hasOneUse()) return false;
  OpOperand& use = *value.use_begin();
  if (use.getOwner() == loop) return use.getOperandNumber() == 0;
  return is_speculable(use.getOwner()) && use.getOwner()->getNumResults() == 1 &&
         only_starts(use.getOwner()->getResult(0), loop);
}

/// Whether a thread does nothing but this loop, whose rounds then need nothing of it but values.
bool is_all_that_is_done(scf::ForOp loop, const Remapping& remapping, kernel::ThreadsOp threads) {
  if (loop.getNumResults() != 0 || !loop.getStep().getType().isInteger(64) || raises(threads)) return false;
  if (!threads.isUniform(loop.getUpperBound()) || bits_of(loop.getUpperBound()) > 31) return false;
  const auto outside = threads.walk([&](Operation* op) {
    const bool is_bound = isa<kernel::AllocateOp, LLVM::AllocaOp, LoopLikeOpInterface>(op);
    return is_bound && !loop->isAncestor(op) ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !outside.wasInterrupted() && threads.getBody().hasOneBlock() &&
         Effects(remapping, threads).is_idle_without(loop);
}

/// The loop's counter becomes the place along `axis`, plus `offset`.
void absorb(scf::ForOp loop, kernel::ThreadsOp threads, unsigned axis, Arithmetic::Term offset) {
  Arithmetic b(threads);
  const Value start = b.number(offset);
  threads.getLimitsMutable()[axis].set(b.sub(loop.getUpperBound(), start));
  threads.setAbsorbed(threads.getAbsorbed() | 1U << axis);
  b.setInsertionPoint(loop);
  loop.getInductionVar().replaceAllUsesWith(b.add(threads.getId(axis), start));
  loop.getBody()->back().erase();
  loop->getBlock()->getOperations().splice(loop->getIterator(), loop.getBody()->getOperations());
  loop.erase();
}

bool absorb_grid_loop(scf::ForOp loop, const Remapping& remapping, kernel::ThreadsOp threads) {
  const auto place = as_place(loop.getLowerBound(), threads);
  if (!place || !only_starts(threads.getId(place->first), loop)) return false;
  const bool covers_all = LinearIndex::of(loop.getStep()) == LinearIndex::of(threads.getLimits()[place->first]);
  if (!covers_all || !is_all_that_is_done(loop, remapping, threads)) return false;
  absorb(loop, threads, place->first, place->second);
  return true;
}

std::optional<unsigned> unused_axis(kernel::ThreadsOp threads) {
  const auto found = llvm::find_if(threads.getLimits(), [](Value limit) { return constant_of(limit) == 1; });
  return found == threads.getLimits().end() ? std::nullopt : std::optional(found - threads.getLimits().begin());
}

/// Undoes the change unless the threads are independent after it.
bool try_change(const Remapping& remapping, kernel::ThreadsOp threads, function_ref<void()> change) {
  OwningOpRef<kernel::ThreadsOp> earlier = threads.clone();
  change();
  const Accesses accesses = find_accesses(remapping.function, remapping.lowered.arrays, remapping.context);
  if (find_conflict(threads, accesses, remapping.facts.overlapping).reason.empty()) return true;
  OpBuilder(threads).insert(earlier.release());
  threads.erase();
  return false;
}

bool absorb_own_loop(const Remapping& remapping, kernel::ThreadsOp threads) {
  const auto loops = threads.getBody().front().getOps<scf::ForOp>();
  const auto unused = unused_axis(threads);
  if (!llvm::hasSingleElement(loops) || !unused) return false;
  scf::ForOp loop = *loops.begin();
  const Value start = loop.getLowerBound();
  if (!threads.isUniform(start) || bits_of(start) > 30 || constant_of(loop.getStep()) != 1) return false;
  const LinearIndex first = LinearIndex::of(start), stop = LinearIndex::of(loop.getUpperBound());
  if (!is_all_that_is_done(loop, remapping, threads)) return false;
  if (stop.has_terms_of(first) && stop.constant - first.constant < least_absorbed_rounds) return false;
  return try_change(remapping, threads, [&] { absorb(loop, threads, *unused, start); });
}

/// The number by which a thread's place along the axis is taken apart, if that leaves no thread over.
std::optional<std::int64_t> row_length(kernel::ThreadsOp threads, unsigned axis) {
  const std::int64_t limit = constant_of(threads.getLimits()[axis]).value_or(0);
  for (Operation* user : threads.getId(axis).getUsers()) {
    auto rest = dyn_cast<kernel::FloorModOp>(user);
    const std::int64_t length = rest ? constant_of(rest.getDivisor()).value_or(0) : 0;
    const bool has_quotient = llvm::any_of(threads.getId(axis).getUsers(), llvm::IsaPred<kernel::FloorDivOp>);
    if (length > 1 && limit > length && limit % length == 0 && has_quotient) return length;
  }
  return std::nullopt;
}

/// Gives the row that a thread is in to another axis.
void split_axis(kernel::ThreadsOp threads, unsigned axis, unsigned other, std::int64_t length) {
  Value column = threads.getId(axis), row = threads.getId(other);
  const auto uses = llvm::to_vector(llvm::make_pointer_range(column.getUses()));
  Arithmetic b(&threads.getBody().front().front());
  const Value place = b.add(b.mul(row, length), column);
  for (OpOperand* use : uses) {
    Operation* user = use->getOwner();
    const bool divides = isa<kernel::FloorDivOp, kernel::FloorModOp>(user) && use->getOperandNumber() == 0;
    const std::int64_t divisor = divides ? constant_of(user->getOperand(1)).value_or(0) : 0;
    b.setInsertionPoint(user);
    if (divisor > 0 && divisor % length == 0 && isa<kernel::FloorDivOp>(user)) {
      user->getResult(0).replaceAllUsesWith(b.floor_div(row, divisor / length));
    } else if (divisor == length) {
      user->getResult(0).replaceAllUsesWith(column);
    }
    use->set(place);
  }
  b.setInsertionPoint(threads);
  threads.getLimitsMutable()[other].set(b.floor_div(threads.getLimits()[axis], length));
  threads.getLimitsMutable()[axis].set(b.number(length));
  threads.setAbsorbed(threads.getAbsorbed() | 1U << axis | 1U << other);
}

bool split_an_axis(const Remapping& remapping, kernel::ThreadsOp threads) {
  const auto unused = unused_axis(threads);
  for (unsigned axis = 0; unused && axis < 3; ++axis) {
    const auto length = row_length(threads, axis);
    if (length) return try_change(remapping, threads, [&] { split_axis(threads, axis, *unused, *length); });
  }
  return false;
}

void trim(arith::CmpIOp test, kernel::ThreadsOp threads, Effects& effects) {
  const bool is_mirrored = threads.isUniform(test.getLhs());
  const Value bound = test->getOperand(is_mirrored ? 0 : 1);
  const auto place = as_place(test->getOperand(is_mirrored ? 1 : 0), threads);
  const Test kind = test.getPredicate();
  if (!place || !threads.isUniform(bound) || !llvm::is_contained({Test::slt, Test::sle, Test::sgt, Test::sge}, kind)) {
    return;
  }
  const bool inside = (kind == Test::slt || kind == Test::sle) != is_mirrored;
  if (!effects.is_idle_if(test, !inside)) return;
  const bool bound_is_inside = (kind == Test::sle || kind == Test::sge) == inside;
  Arithmetic b(threads);
  const Value modest = bits_of(bound) < 62 ? bound : b.max(b.min(bound, 4 * small_limit), -4 * small_limit);
  OpOperand& limit = threads.getLimitsMutable()[place->first];
  limit.set(b.min(limit.get(), b.add(modest, bound_is_inside - place->second)));
  test.replaceAllUsesWith(b.truth(inside));
}

}  // namespace

void absorb_grid_loops(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  for (unsigned round = 0; threads && round < 3; ++round) {
    const auto loops = llvm::to_vector(threads.getBody().front().getOps<scf::ForOp>());
    if (llvm::none_of(loops, [&](scf::ForOp loop) { return absorb_grid_loop(loop, remapping, threads); })) return;
    remapping.remark("each round of a grid-stride loop is a thread");
    remapping.tidy();
  }
}

void absorb_own_loops(const Remapping& remapping) {
  while (remapping.threads() && absorb_own_loop(remapping, remapping.threads())) {
    remapping.remark("each round of a thread's loop is a thread");
    remapping.tidy();
  }
}

void split_axes(const Remapping& remapping) {
  while (remapping.threads() && split_an_axis(remapping, remapping.threads())) {
    remapping.remark("an index that is taken apart with // and % has an axis for each part");
    remapping.tidy();
  }
}

void trim_threads(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads) return;
  Effects effects(remapping, threads);
  unsigned count = 0;
  threads.walk([&](arith::CmpIOp test) {
    if (++count <= most_tests) trim(test, threads, effects);
  });
  for (const auto [axis, limit] : llvm::enumerate(threads.getLimits())) {
    if (constant_of(limit) == 1) threads.getId(axis).replaceAllUsesWith(Arithmetic(threads).number(0));
  }
  remapping.tidy();
}

}  // namespace cupola::compiler
