#include "compiler/analysis/spread.hpp"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace cupola::compiler {

using namespace mlir;

Spread::Spread(kernel::ThreadsOp threads, unsigned axes) : axes_(axes) {
  for (unsigned axis = 0; axis < 3; ++axis) widen(threads.getId(axis), axes & 1U << axis);
  do {
    has_changed_ = false;
    for (Block& block : threads.getBody()) {
      for (const Value argument : block.getArguments()) widen(argument, block.isEntryBlock() ? 0 : axes);
      for (Operation& op : block) visit(&op);
    }
  } while (has_changed_);
}

unsigned Spread::of(ValueRange values) const {
  unsigned all = 0;
  for (const Value value : values) all |= of(value);
  return all;
}

bool Spread::is_in_step(Operation* op) const {
  if (auto choice = dyn_cast<scf::IfOp>(op)) return of(choice.getCondition()) == 0;
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && (of(loop.getLowerBound()) | of(loop.getUpperBound()) | of(loop.getStep())) == 0;
}

void Spread::widen(Value value, unsigned axes) {
  if ((axes & ~of(value)) == 0) return;
  values_[value] |= axes;
  has_changed_ = true;
}

/// Doing anything else twice with the same operands is as good as doing it once.
unsigned Spread::own_spread(Operation* op) const {
  if (auto ordinal = dyn_cast<kernel::OrdinalOp>(op)) return axes_ & 1U << static_cast<unsigned>(ordinal.getAxis());
  if (isa<kernel::AtomicOp, kernel::AllocateOp, LLVM::AllocaOp>(op)) return axes_;
  return of(ValueRange(op->getOperands()));
}

void Spread::visit(Operation* op) {
  if (!is_in_step(op)) {
    unsigned all = 0;
    op->walk([&](Operation* inner) { all |= own_spread(inner); });
    op->walk([&](Operation* inner) {
      operations_[inner] = all;
      for (const Value result : inner->getResults()) widen(result, all);
    });
    return;
  }
  for (Region& region : op->getRegions()) {
    for (Operation& inner : region.getOps()) visit(&inner);
    if (region.empty()) continue;
    for (const auto [given, result] : llvm::zip(region.front().back().getOperands(), op->getResults())) {
      widen(result, of(given));
    }
  }
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (const auto [first, carried, result] : llvm::zip(loop.getInits(), loop.getRegionIterArgs(), op->getResults())) {
      widen(result, of(first));
      widen(carried, of(result));
    }
  }
}

}  // namespace cupola::compiler
