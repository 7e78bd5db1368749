#include "compiler/analysis/sampler.hpp"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/blocks.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest = 200;

std::int64_t scramble(std::uint64_t number) { return static_cast<std::int64_t>(number * 0x9e3779b97f4a7c15 >> 48); }

std::int64_t multiply_add(std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  return static_cast<std::int64_t>(a * b + c);
}

unsigned width_of(Value value) { return value.getType().isInteger() ? value.getType().getIntOrFloatBitWidth() : 64; }

/// The operands have their signs extended.
std::optional<std::int64_t> compute(Operation* op, ArrayRef<std::int64_t> operands) {
  if (operands.empty()) return constant_of(op->getResult(0));
  const std::int64_t a = operands[0], b = operands.size() > 1 ? operands[1] : 0;
  const auto bits = [](std::int64_t number) { return APInt(64, number); };
  return llvm::TypeSwitch<Operation*, std::optional<std::int64_t>>(op)
      .Case<arith::AddIOp>([&](auto) { return multiply_add(a, 1, b); })
      .Case<arith::SubIOp>([&](auto) { return multiply_add(b, -1, a); })
      .Case<arith::MulIOp>([&](auto) { return multiply_add(a, b, 0); })
      .Case<arith::AndIOp>([&](auto) { return a & b; })
      .Case<arith::OrIOp>([&](auto) { return a | b; })
      .Case<arith::XOrIOp>([&](auto) { return a ^ b; })
      .Case<arith::ShLIOp>([&](auto) { return multiply_add(a, 1ULL << (b & 63), 0); })
      .Case<arith::ShRSIOp, arith::ShRUIOp>([&](auto) { return a >> (b & 63); })
      .Case<arith::MinSIOp, arith::MinUIOp>([&](auto) { return std::min(a, b); })
      .Case<arith::MaxSIOp, arith::MaxUIOp>([&](auto) { return std::max(a, b); })
      .Case<arith::SelectOp>([&](auto) { return a != 0 ? b : operands[2]; })
      .Case([&](arith::CmpIOp test) { return arith::applyCmpPredicate(test.getPredicate(), bits(a), bits(b)); })
      .Case<arith::ExtSIOp, arith::TruncIOp, LLVM::AddrSpaceCastOp>([&](auto) { return a; })
      .Case([&](arith::ExtUIOp wide) { return bits(a).getLoBits(width_of(wide.getIn())).getSExtValue(); })
      .Case<kernel::WrapOp>([&](auto) { return a < 0 ? multiply_add(a, 1, b) : a; })
      .Case<kernel::FloorDivOp>([&](auto) { return kernel::floor_quotient(a, b); })
      .Case<kernel::FloorModOp>([&](auto) { return kernel::floor_remainder(a, b); })
      .Case<LLVM::GEPOp>([&](auto) { return multiply_add(a, 1, b); })
      .Default([](auto) { return std::nullopt; });
}

}  // namespace

std::optional<std::int64_t> Sampler::exact_value_of(Value value) {
  const Number number = evaluate(value);
  return number.is_guess ? std::nullopt : std::optional(number.value);
}

std::optional<std::int64_t> Sampler::rounds_of(scf::ForOp loop) {
  const auto start = exact_value_of(loop.getLowerBound()), stop = exact_value_of(loop.getUpperBound());
  const auto step = exact_value_of(loop.getStep());
  if (!start || !stop || !step) return std::nullopt;
  return *start < *stop ? kernel::floor_quotient(multiply_add(*start, -1, *stop - 1), *step) + 1 : 0;
}

Sampler::Number Sampler::evaluate(Value value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (depth_ == deepest) return {.is_guess = true};
  ++depth_;
  auto choice = dominance_ ? value.getDefiningOp<scf::IfOp>() : nullptr;
  Number number = choice                  ? follow(choice, cast<OpResult>(value).getResultNumber())
                  : value.getDefiningOp() ? evaluate_result(value.getDefiningOp())
                                          : evaluate_argument(cast<BlockArgument>(value));
  --depth_;
  number.value = llvm::SignExtend64(number.value, std::min(width_of(value), 64U));
  return known_[value] = number;
}

Sampler::Number Sampler::evaluate_argument(BlockArgument argument) {
  Operation* owner = argument.getOwner()->getParentOp();
  const unsigned index = argument.getArgNumber();
  if (auto loop = dyn_cast<scf::ForOp>(owner)) {
    return index == 0 ? evaluate(loop.getLowerBound()) : Number{value_of(loop.getInits()[index - 1]), true};
  }
  const bool is_parameter = isa<LLVM::LLVMFuncOp>(owner) && argument.getOwner()->isEntryBlock();
  if (is_parameter && index < sample_.parameters.size()) return {sample_.parameters[index]};
  if (isa<scf::WhileOp>(owner) && argument.getParentRegion()->getRegionNumber() == 0) {
    return {value_of(owner->getOperand(index)), true};
  }
  return dominance_ ? follow(argument) : Number{.is_guess = true};
}

/// Takes the first way into the block that does not come back from it.
Sampler::Number Sampler::follow(BlockArgument argument) {
  Block* block = argument.getOwner();
  if (auto loop = dyn_cast<scf::WhileOp>(block->getParentOp())) {
    return {value_of(loop.getConditionOp().getArgs()[argument.getArgNumber()]), true};
  }
  for (BlockOperand& edge : block->getUses()) {
    if (!isa<BranchOpInterface>(edge.getOwner()) || dominance_->dominates(block, edge.getOwner()->getBlock())) continue;
    return {value_of(passed_along(edge)[argument.getArgNumber()].get()), true};
  }
  return {.is_guess = true};
}

Sampler::Number Sampler::follow(scf::IfOp choice, unsigned result) {
  const Number condition = evaluate(choice.getCondition());
  const Number number = evaluate((condition.value != 0 ? choice.thenYield() : choice.elseYield()).getOperand(result));
  return {number.value, number.is_guess || condition.is_guess};
}

Sampler::Number Sampler::evaluate_result(Operation* op) {
  if (auto item = dyn_cast<kernel::ItemOp>(op)) {
    return isa<kernel::AddressOp>(op) ? locate(item) : guess(scramble(address_of(item)));
  }
  SmallVector<std::int64_t> operands;
  Number wild;
  for (const Value operand : op->getOperands()) {
    const Number number = evaluate(operand);
    operands.push_back(number.value);
    wild = {scramble(multiply_add(wild.value, 1, number.value)), wild.is_guess || number.is_guess};
  }
  const auto result = op->getNumResults() == 1 ? compute(op, operands) : std::nullopt;
  return result ? Number{*result, wild.is_guess} : guess(wild.value);
}

Sampler::Number Sampler::locate(kernel::ItemOp item) {
  kernel::ViewOp view = kernel::view_of(item);
  const kernel::ArrayType type = view.getType();
  Number address = evaluate(view.getData());
  address.value = multiply_add(address.value, 1, item.getOffset());
  auto stride = static_cast<std::int64_t>(type.getItemSize());
  for (unsigned i = 0; i < type.getRank(); ++i) {
    const unsigned axis = type.getLayout() == kernel::Layout::F ? i : type.getRank() - 1 - i;
    if (type.getLayout() == kernel::Layout::strided) stride = value_of(view.getStrides()[axis]);
    const Number index = evaluate(item.getIndices()[axis]);
    address = {multiply_add(index.value, stride, address.value), address.is_guess || index.is_guess};
    stride = multiply_add(stride, value_of(view.getShape()[axis]), 0);
  }
  return address;
}

}  // namespace cupola::compiler
