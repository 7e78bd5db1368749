#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/IR/Matchers.h>

#include "compiler/transforms/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned most_sums = 7;

bool is_sum(Operation* op) { return isa<arith::AddFOp, arith::SubFOp>(op); }

/// Showing a value to a debugger must not change how sums are rounded.
auto real_users(Value value) {
  return llvm::make_filter_range(value.getUsers(), [](Operation* op) { return !op->hasAttr("kernel.watches"); });
}

/// A product that is needed for nothing but sums, and so disappears when they are fused.
bool is_fusable(Value value) {
  return value.getDefiningOp<arith::MulFOp>() && llvm::hasNItemsOrLess(real_users(value), most_sums) &&
         llvm::all_of(real_users(value), is_sum);
}

/// The square of a complex number adds a product to itself.
void double_by_multiplying(arith::AddFOp sum) {
  if (sum.getLhs() != sum.getRhs() || !sum.getLhs().getDefiningOp<arith::MulFOp>() || !sum.getType().isFloat()) return;
  ImplicitLocOpBuilder builder(sum.getLoc(), sum);
  const Value two = arith::ConstantOp::create(builder, builder.getFloatAttr(sum.getType(), 2));
  sum.replaceAllUsesWith(arith::MulFOp::create(builder, sum.getLhs(), two, sum.getFastmath()).getResult());
  sum.erase();
}

/// The squared magnitude of a real number adds 0 to a square, which is never -0.
void drop_zero(arith::AddFOp sum) {
  auto square = sum.getLhs().getDefiningOp<arith::MulFOp>();
  if (!square || square.getLhs() != square.getRhs() || !matchPattern(sum.getRhs(), m_AnyZeroFloat())) return;
  sum.replaceAllUsesWith(square.getResult());
  sum.erase();
}

void fuse(Operation* sum, unsigned side) {
  auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
  const auto flags = cast<arith::ArithFastMathInterface>(sum).getFastMathFlagsAttr().getValue() & product.getFastmath();
  ImplicitLocOpBuilder builder(sum->getLoc(), sum);
  Value factor = product.getLhs();
  Value addend = sum->getOperand(1 - side);
  if (isa<arith::SubFOp>(sum)) {
    Value& subtracted = side == 0 ? addend : factor;
    subtracted = arith::NegFOp::create(builder, subtracted, flags);
  }
  sum->replaceAllUsesWith(math::FmaOp::create(builder, factor, product.getRhs(), addend, flags));
  sum->erase();
  if (product->use_empty()) product.erase();
}

}  // namespace

void fuse_multiply_add(ModuleOp module) {
  module.walk(drop_zero);
  module.walk(double_by_multiplying);
  SmallVector<std::pair<Operation*, unsigned>> sums;  // With the operand to fuse.
  module.walk([&](Operation* op) {
    if (!is_sum(op) || op->getOperand(0) == op->getOperand(1)) return;
    const bool left = is_fusable(op->getOperand(0));
    const bool right = is_fusable(op->getOperand(1));
    const bool prefer_right = right && llvm::hasSingleElement(real_users(op->getOperand(1))) &&
                              !llvm::hasSingleElement(real_users(op->getOperand(0)));
    if (left || right) sums.emplace_back(op, left && !prefer_right ? 0 : 1);
  });
  for (const auto& [sum, side] : sums) fuse(sum, side);
}

}  // namespace cupola::compiler
