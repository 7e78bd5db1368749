// The sample launch shows which way each test goes far from the edges. A test at run time then finds the threads of the
// hardware for which all go that way, and the others keep the body as it was written.
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>

#include "compiler/analysis/intervals.hpp"
#include "compiler/analysis/sampler.hpp"
#include "compiler/transforms/threads/passes.hpp"
#include "compiler/transforms/threads/slices.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;
using Test = Arithmetic::Test;

constexpr unsigned most_assumptions = 256;

/// Where the sample is asked, in eighths of each axis.
constexpr Dims probes[] = {{4, 4, 4}, {2, 6, 2}, {6, 2, 6}};

/// A copy that repeats another reads 0 for each item that the launch changes. That must not steer it.
bool can_repeat(kernel::ThreadsOp threads) {
  bool reads_changed = false, reads_integer = false, converts = false;
  threads.walk([&](Operation* op) {
    const bool gives_other = !llvm::all_of(op->getResultTypes(), llvm::IsaPred<FloatType>);
    if (op->hasAttr(kernel::visible_attribute) && !isa<kernel::StoreOp, kernel::AtomicOp, LLVM::StoreOp>(op)) {
      reads_changed = true;
      reads_integer |= gives_other || op->getNumResults() == 0;
    }
    converts |=
        gives_other && op->getNumRegions() == 0 && llvm::any_of(op->getOperandTypes(), llvm::IsaPred<FloatType>);
  });
  return !reads_changed || (!reads_integer && !converts);
}

class Interior {
 public:
  Interior(const Remapping& remapping, kernel::ThreadsOp threads)
      : threads_(threads), b_(threads), intervals_(b_, threads), condition_(b_.truth(true)) {
    const Mapping& mapping = remapping.mapping;
    const bool is_whole_block = mapping.stage != 0;
    const bool repeats = can_repeat(threads);
    for (unsigned i = 0; i < std::size(probes); ++i) samplers_.emplace_back(remapping.sample);
    for (const auto [place, axis] : llvm::enumerate(mapping.axes)) {
      const Value limit = threads.getLimits()[axis.logical];
      Value low = threads.getFirsts()[axis.logical];
      if (is_whole_block) low = b_.sub(low, b_.mul(b_.index(kernel::Position::thread, place), axis.adjacent));
      Value high = b_.add(low, is_whole_block ? axis.span() - 1 : axis.offset(axis.copies() - 1));
      const bool is_ragged = constant_of(limit).value_or(1) % axis.span() != 0;
      if (is_ragged && repeats && (is_whole_block || axis.groups > 1)) {
        const Value whole_groups = b_.equal(b_.floor_mod(limit, axis.adjacent), 0);
        require(b_.both(b_.less(low, limit), b_.either(whole_groups, b_.less(high, limit))));
        high = b_.min(high, b_.sub(limit, 1));
        threads.setRepeats(true);
      } else {
        require(b_.less(is_ragged ? high : low, limit));
      }
      intervals_.bound_id(axis.logical, low, high);
      const std::int64_t extent = Sampler(remapping.sample).value_of(limit);
      for (const auto [probe, sampler] : llvm::zip(probes, samplers_)) {
        sampler.give(low, extent / 8 * probe[axis.logical] / axis.span() * axis.span());
      }
    }
    threads.setInterior(true);
  }

  /// Returns what must hold for the body, as it is left, to be right.
  Value simplify_body() {
    threads_.walk<WalkOrder::PreOrder>([&](Operation* op) {
      if (assumptions_ >= most_assumptions) return;
      if (isa<scf::IfOp>(op) && threads_.isUniform(op->getOperand(0)) && raises(op)) return decide(op->getOpOperand(0));
      if (const Value same = simpler(op)) op->getResult(0).replaceAllUsesWith(same);
    });
    return condition_;
  }

 private:
  void require(Value condition) { condition_ = b_.both(condition_, condition); }

  /// Requires the condition, if it holds wherever the sample is asked.
  bool assume(Value condition) {
    const auto holds = [&](Sampler& sampler) { return sampler.exact_value_of(condition).value_or(0) != 0; };
    if (!llvm::all_of(samplers_, holds)) return false;
    require(condition);
    ++assumptions_;
    return true;
  }

  void decide(OpOperand& condition) {
    for (const bool truth : {true, false}) {
      if (assume(b_.equal(condition.get(), b_.truth(truth)))) return condition.set(b_.truth(truth));
    }
  }

  /// The condition under which the test is true for all values of the two.
  Value always(Test test, const Interval& a, const Interval& b) {
    switch (test) {
      case Test::eq:
        return b_.both(b_.equal(a.low, b.high), b_.equal(a.high, b.low));
      case Test::ne:
        return b_.either(b_.less(a.high, b.low), b_.less(b.high, a.low));
      case Test::slt:
      case Test::sle:
        return b_.compare(test, a.high, b.low);
      case Test::sgt:
      case Test::sge:
        return b_.compare(test, a.low, b.high);
      default:
        const bool is_below = test == Test::ult || test == Test::ule;
        const Value natural = b_.both(b_.at_most(0, a.low), b_.at_most(0, b.low));
        return b_.both(natural, is_below ? b_.compare(test, a.high, b.low) : b_.compare(test, a.low, b.high));
    }
  }

  /// Another value that the result equals in the interior, or null.
  Value simpler(Operation* op) {
    if (!isa<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, kernel::WrapOp, kernel::FloorModOp>(op)) return {};
    const Value left = op->getOperand(0), right = op->getOperand(1);
    const auto a = intervals_.of(left);
    if (!a) return {};
    const auto is_natural = [&] { return b_.both(a->holds, b_.at_most(0, a->low)); };
    if (isa<kernel::WrapOp>(op)) return assume(is_natural()) ? left : nullptr;
    const auto b = intervals_.of(right);
    if (!b) return {};
    const auto when = [&](Test test) { return b_.both(b_.both(a->holds, b->holds), always(test, *a, *b)); };
    if (isa<kernel::FloorModOp>(op)) return assume(b_.both(is_natural(), when(Test::slt))) ? left : nullptr;
    if (auto test = dyn_cast<arith::CmpIOp>(op)) {
      if (assume(when(test.getPredicate()))) return b_.truth(true);
      return assume(when(arith::invertPredicate(test.getPredicate()))) ? b_.truth(false) : nullptr;
    }
    if (assume(when(Test::sle))) return isa<arith::MinSIOp>(op) ? left : right;
    return !assume(when(Test::sge)) ? nullptr : isa<arith::MinSIOp>(op) ? right : left;
  }

  kernel::ThreadsOp threads_;
  Arithmetic b_;
  Intervals intervals_;
  SmallVector<Sampler, 3> samplers_;
  Value condition_;
  unsigned assumptions_ = 0;
};

}  // namespace

void split_interior(const Remapping& remapping) {
  kernel::ThreadsOp edge = remapping.threads();
  if (!edge || edge.getFirsts().empty() || edge.getInterior()) return;
  Arithmetic b(edge);
  auto threads = cast<kernel::ThreadsOp>(b.clone(*edge));
  const Value condition = Interior(remapping, threads).simplify_body();
  auto choice = scf::IfOp::create(b, condition, /*withElseRegion=*/true);
  threads->moveBefore(choice.thenYield());
  edge->moveBefore(choice.elseYield());
  remapping.tidy();
}

}  // namespace cupola::compiler
