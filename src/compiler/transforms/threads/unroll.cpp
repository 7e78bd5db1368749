#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/IRMapping.h>

#include "compiler/analysis/spread.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/transforms/threads/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr std::int64_t most_rounds = 32;
// In machine instructions of all the jammed threads, roughly.
constexpr std::int64_t largest_unrolled = 2600;
constexpr std::int64_t function_size = 20;
constexpr unsigned most_loops = 16;

/// Index arithmetic mostly becomes constant offsets, and the thread's own arrays registers.
std::int64_t size_of(Operation* op) {
  if (isa<math::FmaOp, math::AbsFOp>(op)) return 1;
  if (isa<arith::DivFOp, LLVM::CallOp, kernel::FloorDivOp, kernel::FloorModOp>(op) ||
      isa<math::MathDialect>(op->getDialect())) {
    return function_size;
  }
  if (isa<kernel::LoadOp, kernel::StoreOp>(op)) {
    return kernel::view_of(cast<kernel::ItemOp>(op)).getData().getDefiningOp<kernel::AllocateOp>() ? 0 : 1;
  }
  return isa<arith::AddIOp, arith::SubIOp, kernel::ViewOp, scf::YieldOp>(op) ? 0 : 1;
}

std::optional<std::int64_t> few_rounds(scf::ForOp loop) {
  const auto start = constant_of(loop.getLowerBound()), stop = constant_of(loop.getUpperBound());
  const auto step = constant_of(loop.getStep());
  if (!start || !stop || !step || !llvm::isInt<32>(*start) || !llvm::isInt<32>(*stop) || *step <= 0)
    return std::nullopt;
  const std::int64_t rounds = *start < *stop ? (*stop - *start - 1) / *step + 1 : 0;
  return rounds <= most_rounds && loop.getStep().getType().isInteger(64) ? std::optional(rounds) : std::nullopt;
}

void unroll(scf::ForOp loop, std::int64_t rounds) {
  Arithmetic b(loop);
  SmallVector<Value> carried(loop.getInits());
  for (std::int64_t round = 0; round < rounds; ++round) {
    IRMapping copies;
    copies.map(loop.getInductionVar(), b.add(loop.getLowerBound(), b.mul(loop.getStep(), round)));
    copies.map(loop.getRegionIterArgs(), carried);
    for (Operation& op : loop.getBody()->without_terminator()) b.clone(op, copies);
    carried = llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) { return copies.lookupOrDefault(value); });
  }
  loop->replaceAllUsesWith(carried);
  loop.erase();
}

/// Takes the first innermost loop that is small enough. False if there is none.
bool unroll_one(const Remapping& remapping, kernel::ThreadsOp threads) {
  const Spread spread(threads, remapping.jammed_axes());
  const auto found = threads.walk([&](scf::ForOp loop) {
    const auto rounds = few_rounds(loop);
    if (!rounds) return WalkResult::advance();
    std::int64_t size = 0;
    loop.getBody()->walk([&](Operation* op) {
      std::int64_t copies = 1;
      for (const Mapping::Axis& axis : remapping.mapping.axes) {
        if (spread.of(op) >> axis.logical & 1) copies *= axis.copies();
      }
      size += isa<LoopLikeOpInterface, scf::ExecuteRegionOp>(op) ? largest_unrolled : copies * size_of(op);
    });
    if (*rounds > 1 && size * *rounds > largest_unrolled) return WalkResult::advance();
    unroll(loop, *rounds);
    return WalkResult::interrupt();
  });
  return found.wasInterrupted();
}

}  // namespace

void unroll_short_loops(const Remapping& remapping) {
  kernel::ThreadsOp threads = remapping.threads();
  if (!threads || !threads.getInterior() || remapping.mapping.copies() == 1) return;
  unsigned count = 0;
  while (count < most_loops && unroll_one(remapping, threads)) ++count;
  if (count != 0) remapping.tidy();
}

}  // namespace cupola::compiler
