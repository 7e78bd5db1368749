#include "compiler/ir/updates.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>

namespace cupola::compiler {
namespace {

using namespace mlir;

std::optional<arith::AtomicRMWKind> reduction_of(kernel::AtomicOp update) {
  using enum arith::AtomicRMWKind;
  switch (update.getKind()) {
    case kernel::Update::add:
      return update.getType().isFloat() ? addf : addi;
    case kernel::Update::bit_and:
      return andi;
    case kernel::Update::bit_or:
      return ori;
    case kernel::Update::bit_xor:
      return xori;
    case kernel::Update::min:
      return mins;
    case kernel::Update::max:
      return maxs;
    case kernel::Update::umin:
      return minu;
    case kernel::Update::umax:
      return maxu;
    default:
      return std::nullopt;
  }
}

}  // namespace

bool is_combinable(kernel::AtomicOp update) {
  const Type type = update.getType();
  return update->use_empty() && reduction_of(update) && type.isIntOrFloat() && type.getIntOrFloatBitWidth() >= 32;
}

Value neutral_operand(ImplicitLocOpBuilder& builder, kernel::AtomicOp update) {
  const Type type = update.getType();
  if (type.isFloat()) return arith::ConstantOp::create(builder, builder.getFloatAttr(type, -0.0));
  return arith::getIdentityValue(*reduction_of(update), type, builder, builder.getLoc());
}

Value combine_operands(ImplicitLocOpBuilder& builder, kernel::AtomicOp update, Value a, Value b) {
  return arith::getReductionOp(*reduction_of(update), builder, builder.getLoc(), a, b);
}

}  // namespace cupola::compiler
