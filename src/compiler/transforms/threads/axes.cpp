// The passes that give a `kernel.threads` other axes than the launch has.
#include "compiler/analysis/independence.hpp"
#include "compiler/analysis/indices.hpp"
#include "compiler/analysis/intervals.hpp"
#include "compiler/transforms/threads/effects.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr std::int64_t least_absorbed_rounds = 8;

/// Whether `value` goes into nothing but the start of `loop`.
bool only_starts(Value value, scf::ForOp loop) {
  if (!value.hasOneUse()) return false;
  OpOperand& use = *value.use_begin();
  if (use.getOwner() == loop) return use.getOperandNumber() == 0;
  return is_speculable(use.getOwner()) && use.getOwner()->getNumResults() == 1 &&
         only_starts(use.getOwner()->getResult(0), loop);
}

/// Whether a thread does nothing but this loop, whose rounds then need nothing of it but values.
bool is_all_that_is_done(scf::ForOp loop, const Remapping& remapping, kernel::ThreadsOp threads) {
  if (loop.getNumResults() != 0 || raises(threads)) return false;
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
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (constant_of(threads.getLimits()[axis]) == 1 && threads.getId(axis).use_empty()) return axis;
  }
  return std::nullopt;
}

/// Undoes the change unless the threads are independent after it.
bool try_change(const Remapping& remapping, kernel::ThreadsOp threads, function_ref<void()> change) {
  OwningOpRef<kernel::ThreadsOp> earlier = threads.clone();
  change();
  const Accesses accesses = remapping.accesses();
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

}  // namespace cupola::compiler
