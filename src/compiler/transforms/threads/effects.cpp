#include "compiler/transforms/threads/effects.hpp"

#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>

#include "compiler/ir/arithmetic.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest_condition = 6;

}  // namespace

Effects::Effects(const Remapping& remapping, kernel::ThreadsOp threads) : threads_(threads) {
  for (const Access& access : remapping.accesses().all) {
    if (access.effect != Access::Effect::read && access.origin != Origin{.own = true}) effects_.insert(access.op);
  }
}

bool Effects::is_idle_if(Value condition, bool truth) {
  condition_ = condition;
  truth_ = truth;
  skipped_ = nullptr;
  return is_idle(threads_.getBody());
}

bool Effects::is_idle_without(Operation* skipped) {
  condition_ = nullptr;
  skipped_ = skipped;
  return is_idle(threads_.getBody());
}

std::optional<bool> Effects::outcome(Value value, unsigned depth) const {
  if (value == condition_) return truth_;
  if (const auto known = constant_of(value)) return *known != 0;
  Operation* op = value.getDefiningOp();
  if (!isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) || depth == deepest_condition) return {};
  const auto a = outcome(op->getOperand(0), depth + 1), b = outcome(op->getOperand(1), depth + 1);
  if (isa<arith::XOrIOp>(op)) return a && b ? std::optional(*a != *b) : std::nullopt;
  const bool deciding = isa<arith::OrIOp>(op);
  return a == deciding || b == deciding ? deciding : a && b ? std::optional(!deciding) : std::nullopt;
}

bool Effects::may_take(Operation* op, unsigned side) const {
  return !isa<scf::IfOp, cf::CondBranchOp>(op) || outcome(op->getOperand(0)) != (side != 0);
}

bool Effects::is_idle(Region& region) const {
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

}  // namespace cupola::compiler
