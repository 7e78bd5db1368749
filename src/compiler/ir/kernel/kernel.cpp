#include "compiler/ir/kernel/kernel.hpp"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/DialectImplementation.h>

// clang-format off
#include "kernel/dialect.cpp.inc"
#include "kernel/enums.cpp.inc"
#include "kernel/interfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "kernel/types.cpp.inc"
#define GET_OP_CLASSES
#include "kernel/operations.cpp.inc"
// clang-format on

namespace cupola::compiler::kernel {

using namespace mlir;

void KernelDialect::initialize() {
  addTypes<ArrayType>();
  addOperations<
#define GET_OP_LIST
#include "kernel/operations.cpp.inc"
      >();
}

Operation* KernelDialect::materializeConstant(OpBuilder& builder, Attribute value, Type type, Location where) {
  return arith::ConstantOp::materialize(builder, value, type, where);
}

LogicalResult ArrayType::verify(function_ref<InFlightDiagnostic()> error, Type item, unsigned /*rank*/,
                                Layout /*layout*/) {
  const auto bytes = dyn_cast<LLVM::LLVMArrayType>(item);
  if (bytes ? bytes.getElementType().isInteger(8) : item.isIntOrFloat() && item.getIntOrFloatBitWidth() % 8 == 0) {
    return success();
  }
  return error() << "an item is a number or an array of bytes, not " << item;
}

std::uint64_t ArrayType::getItemSize() const {
  const auto bytes = dyn_cast<LLVM::LLVMArrayType>(getItem());
  return bytes ? bytes.getNumElements() : getItem().getIntOrFloatBitWidth() / 8;
}

LogicalResult ViewOp::verify() {
  const ArrayType type = getType();
  if (getShape().size() != type.getRank()) return emitOpError("needs an extent for each axis");
  if (getStrides().size() != (type.getLayout() == Layout::strided ? type.getRank() : 0)) {
    return emitOpError("needs a stride for each axis if it is strided, and else none");
  }
  return success();
}

LogicalResult ThreadsOp::verify() {
  const bool is_whole = getLimits().size() == 3 && getFirsts().size() % 3 == 0 && getBody().getNumArguments() == 3;
  return is_whole ? success() : emitOpError("needs three axes");
}

std::optional<unsigned> ThreadsOp::getAxisOf(Value value) {
  const auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getOwner() == &getBody().front() ? std::optional(argument.getArgNumber()) : std::nullopt;
}

std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor) {
  if (divisor == -1) return static_cast<std::int64_t>(-static_cast<std::uint64_t>(dividend));
  return divisor == 0 ? 0 : llvm::divideFloorSigned(dividend, divisor);
}

std::int64_t floor_remainder(std::int64_t dividend, std::int64_t divisor) {
  const std::int64_t rest = divisor == 0 || divisor == -1 ? 0 : dividend % divisor;
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

OpFoldResult WrapOp::fold(FoldAdaptor known) {
  const auto index = dyn_cast_if_present<IntegerAttr>(known.getIndex());
  return index && index.getInt() >= 0 ? index : OpFoldResult();
}

OpFoldResult FloorDivOp::fold(FoldAdaptor known) {
  const auto a = dyn_cast_if_present<IntegerAttr>(known.getDividend());
  const auto b = dyn_cast_if_present<IntegerAttr>(known.getDivisor());
  if (b && b.getInt() == 1) return getDividend();
  return a && b ? IntegerAttr::get(getType(), floor_quotient(a.getInt(), b.getInt())) : OpFoldResult();
}

OpFoldResult FloorModOp::fold(FoldAdaptor known) {
  const auto a = dyn_cast_if_present<IntegerAttr>(known.getDividend());
  const auto b = dyn_cast_if_present<IntegerAttr>(known.getDivisor());
  if (b && b.getInt() == 1) return IntegerAttr::get(getType(), 0);
  return a && b ? IntegerAttr::get(getType(), floor_remainder(a.getInt(), b.getInt())) : OpFoldResult();
}

LogicalResult verify_item(Operation* op) {
  auto item = cast<ItemOp>(op);
  ViewOp view = view_of(item);
  if (!view) return op->emitOpError("needs an array that comes straight from kernel.view");
  if (item.getIndices().size() != view.getType().getRank()) return op->emitOpError("needs an index for each axis");
  return success();
}

}  // namespace cupola::compiler::kernel
