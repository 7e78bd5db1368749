#include "compiler/transforms/threads/slices.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/analysis/indices.hpp"
#include "compiler/backend/facts.hpp"
#include "compiler/ir/blocks.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest = 64;

bool gather(Value value, function_ref<bool(Value)> given, Slice& slice, unsigned depth) {
  Operation* op = value.getDefiningOp();
  if (given(value) || slice.contains(op)) return true;
  if (!op || depth == deepest || !is_speculable(op)) return false;
  if (!llvm::all_of(op->getOperands(), [&](Value operand) { return gather(operand, given, slice, depth + 1); })) {
    return false;
  }
  slice.insert(op);
  return true;
}

void hoist_from(Region& region, Operation* owner) {
  const auto is_outside = [&](Value value) { return !owner->isAncestor(value.getParentBlock()->getParentOp()); };
  const std::vector<Block*> blocks = in_post_order(region);
  for (Block* block : llvm::reverse(blocks)) {
    for (Operation& op : llvm::make_early_inc_range(*block)) {
      for (Region& inner : op.getRegions()) hoist_from(inner, owner);
      if (is_speculable(&op) && llvm::all_of(op.getOperands(), is_outside)) op.moveBefore(owner);
    }
  }
}

/// A loop hands on what its head has computed, which would hide that it never changes.
void hoist_from_head(scf::WhileOp loop) {
  hoist_from(loop.getBefore(), loop);
  for (auto [value, inner, result] :
       llvm::zip(loop.getConditionOp().getArgs(), loop.getAfterArguments(), loop.getResults())) {
    if (value.getParentBlock() == loop.getBeforeBody()) continue;
    inner.replaceAllUsesWith(value);
    result.replaceAllUsesWith(value);
  }
}

}  // namespace

bool is_speculable(Operation* op) {
  using namespace kernel;
  if (isa<arith::ConstantOp, ViewOp, AddressOp, WrapOp, FloorDivOp, FloorModOp>(op)) return true;
  return isa_and_present<arith::ArithDialect>(op->getDialect()) && isPure(op) &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>);
}

bool gather_slice(ValueRange values, function_ref<bool(Value)> given, Slice& slice) {
  return llvm::all_of(values, [&](Value value) { return gather(value, given, slice, 0); });
}

void hoist_uniform(kernel::ThreadsOp threads) {
  threads.walk(hoist_from_head);
  hoist_from(threads.getBody(), threads);
}

std::optional<std::pair<unsigned, std::int64_t>> as_place(Value value, kernel::ThreadsOp threads) {
  const LinearIndex index = LinearIndex::of(value);
  if (!value.getType().isInteger(64) || index.wraps || index.terms.size() != 1) return std::nullopt;
  const auto axis = threads.getAxisOf(index.terms.front().first);
  const bool is_plain = axis && index.terms.front().second == 1 && llvm::AbsoluteValue(index.constant) < reach_margin;
  return is_plain ? std::optional(std::pair(*axis, index.constant)) : std::nullopt;
}

bool raises(Operation* op) {
  return op->walk([](kernel::RaiseOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

bool can_be_jammed(kernel::ThreadsOp threads) {
  return !raises(threads) && llvm::hasSingleElement(threads.getOps<kernel::DoneOp>());
}

}  // namespace cupola::compiler
