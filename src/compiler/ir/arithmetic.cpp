#include "compiler/ir/arithmetic.hpp"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/Matchers.h>

#include "compiler/backend/facts.hpp"
#include "compiler/ptx/address_space.hpp"

namespace cupola::compiler {

using namespace mlir;

std::optional<std::int64_t> constant_of(Value value) {
  APInt number;
  return matchPattern(value, m_ConstantInt(&number)) ? number.trySExtValue() : std::nullopt;
}

scf::ForOp loop_counted_by(Value value) {
  auto loop = scf::getForInductionVarOwner(value);  // It answers for the values that a loop carries too.
  return loop && loop.getInductionVar() == value ? loop : nullptr;
}

Value Arithmetic::number(Term term) {
  return term.value ? term.value : arith::ConstantOp::create(*this, getI64IntegerAttr(term.number));
}

Value Arithmetic::truth(bool holds) { return arith::ConstantOp::create(*this, getBoolAttr(holds)); }

Value Arithmetic::resize(Value value, Type type) {
  const unsigned from = value.getType().getIntOrFloatBitWidth(), to = type.getIntOrFloatBitWidth();
  if (from == to) return value;
  return from < to ? createOrFold<arith::ExtSIOp>(type, value) : createOrFold<arith::TruncIOp>(type, value);
}

Value Arithmetic::index(kernel::Position position, unsigned axis) {
  const Value narrow = kernel::IndexOp::create(*this, getI32Type(), position, static_cast<kernel::Axis>(axis));
  return arith::ExtUIOp::create(*this, getI64Type(), narrow);
}

Value Arithmetic::add(Term a, Term b) {
  Value left = number(a), right = number(b);
  if (constant_of(left)) std::swap(left, right);
  auto sum = left.getDefiningOp<arith::AddIOp>();
  if (sum && constant_of(right) && constant_of(sum.getRhs())) return add(sum.getLhs(), add(sum.getRhs(), right));
  return binary<arith::AddIOp>(left, right);
}

Value Arithmetic::sub(Term a, Term b) {
  const Value right = number(b);
  return constant_of(right) ? add(a, binary<arith::SubIOp>(0, right)) : binary<arith::SubIOp>(a, right);
}

Value Arithmetic::floor_div(Term a, Term b) {
  const Value dividend = number(a);
  return createOrFold<kernel::FloorDivOp>(getI64Type(), dividend, number(b));
}

Value Arithmetic::floor_mod(Term a, Term b) {
  const Value dividend = number(a);
  return createOrFold<kernel::FloorModOp>(getI64Type(), dividend, number(b));
}

Value Arithmetic::compare(Test test, Term a, Term b) {
  const Value left = number(a);
  return createOrFold<arith::CmpIOp>(test, left, number(b));
}

Value Arithmetic::select(Value condition, Term yes, Term no) {
  const Value chosen = number(yes);
  return createOrFold<arith::SelectOp>(condition, chosen, number(no));
}

void Arithmetic::when(Value condition, function_ref<void()> body, function_ref<void()> otherwise) {
  if (const auto known = constant_of(condition)) {
    if (const auto side = *known != 0 ? body : otherwise) side();
    return;
  }
  auto choice = scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(otherwise));
  const InsertionGuard guard(*this);
  setInsertionPointToStart(choice.thenBlock());
  body();
  if (!otherwise) return;
  setInsertionPointToStart(choice.elseBlock());
  otherwise();
}

void Arithmetic::loop(Term start, Term stop, Term step, function_ref<void(Value)> body) {
  const Value first = number(start), end = number(stop);
  auto made = scf::ForOp::create(*this, first, end, number(step));
  const InsertionGuard guard(*this);
  setInsertionPointToStart(made.getBody());
  body(made.getInductionVar());
}

Value Arithmetic::flat_index(kernel::ViewOp view, ValueRange indices) {
  Value place = number(0);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::size_t axis = view.getType().getLayout() == kernel::Layout::F ? indices.size() - 1 - i : i;
    place = add(mul(place, view.getShape()[axis]), indices[axis]);
  }
  return place;
}

Value Arithmetic::variable(Type type) {
  const unsigned size = type.getIntOrFloatBitWidth() / 8;
  const Value memory =
      kernel::AllocateOp::create(*this, LLVM::LLVMPointerType::get(getContext()), number(size), size, /*heap=*/false);
  return kernel::ViewOp::create(*this, kernel::ArrayType::get(getContext(), type, 0, kernel::Layout::C), memory,
                                ValueRange(), ValueRange());
}

Value Arithmetic::thread_rank() {
  Value rank = index(kernel::Position::thread, 2);
  for (const unsigned axis : {1, 0}) {
    rank = mul(rank, index(kernel::Position::block_size, axis));
    rank = add(rank, index(kernel::Position::thread, axis));
  }
  return resize(rank, getI32Type());
}

Value Arithmetic::block_volume() {
  Value volume = number(1);
  for (const unsigned axis : {0, 1, 2}) volume = mul(index(kernel::Position::block_size, axis), volume);
  return resize(volume, getI32Type());
}

Value Arithmetic::shared_array(Type type, std::int64_t length) {
  OpBuilder detached(getContext());
  auto global = LLVM::GlobalOp::create(detached, getUnknownLoc(), LLVM::LLVMArrayType::get(type, length),
                                       /*isConstant=*/false, LLVM::Linkage::Internal, "cupola_block_memory",
                                       Attribute(), wide_access, shared_space);
  SymbolTable(getBlock()->getParent()->getParentOfType<ModuleOp>()).insert(global);
  const Value address = LLVM::AddressOfOp::create(*this, global);
  const Value memory = LLVM::AddrSpaceCastOp::create(*this, LLVM::LLVMPointerType::get(getContext()), address);
  return kernel::ViewOp::create(*this, kernel::ArrayType::get(getContext(), type, 1, kernel::Layout::C), memory,
                                ValueRange(number(length)), ValueRange());
}

Value Arithmetic::load(Value array, ValueRange indices) {
  return kernel::LoadOp::create(*this, cast<kernel::ArrayType>(array.getType()).getItem(), array, indices);
}

void Arithmetic::store(Value value, Value array, ValueRange indices) {
  kernel::StoreOp::create(*this, array, indices, value);
}

}  // namespace cupola::compiler
