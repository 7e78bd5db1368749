#include "compiler/analysis/intervals.hpp"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest = 24;
constexpr unsigned deepest_uniform = 6;
constexpr unsigned small_bits = 30;
constexpr unsigned most_bits = 63;

unsigned bits_of_parameter(BlockArgument parameter) {
  auto function = dyn_cast<LLVM::LLVMFuncOp>(parameter.getOwner()->getParentOp());
  const auto range = function ? function.getArgAttrOfType<LLVM::ConstantRangeAttr>(
                                    parameter.getArgNumber(), LLVM::LLVMDialect::getRangeAttrName())
                              : nullptr;
  return range && range.getLower().isNonNegative() ? (range.getUpper() - 1).getActiveBits() : 64;
}

unsigned bits_at(Value value, unsigned depth) {
  const unsigned width = value.getType().getIntOrFloatBitWidth();
  if (const auto number = constant_of(value)) return std::bit_width(llvm::AbsoluteValue(*number));
  Operation* op = value.getDefiningOp();
  if (!op) return std::min(width, bits_of_parameter(cast<BlockArgument>(value)));
  if (depth == deepest_uniform) return width;
  const auto operand = [&](unsigned index) { return bits_at(op->getOperand(index), depth + 1); };
  if (isa<arith::AddIOp, arith::SubIOp>(op)) return std::min(width, std::max(operand(0), operand(1)) + 1);
  if (isa<arith::MulIOp>(op)) return std::min(width, operand(0) + operand(1));
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) return std::max(operand(0), operand(1));
  if (isa<arith::ExtSIOp, kernel::FloorDivOp>(op)) return operand(0);
  if (isa<arith::ExtUIOp>(op)) return op->getOperand(0).getType().getIntOrFloatBitWidth();
  return isa<kernel::FloorModOp>(op) ? operand(1) : width;
}

}  // namespace

unsigned bits_of(Value value) { return bits_at(value, 0); }

void Intervals::bound_id(unsigned axis, Value low, Value high) {
  known_[threads_.getId(axis)] = Interval{low, high, b_.truth(true), small_bits + 2};
}

std::optional<Interval> Intervals::of(Value value) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (!value.getType().isInteger() || value.getType().getIntOrFloatBitWidth() > 64) return std::nullopt;
  if (depth_ == deepest) return std::nullopt;
  ++depth_;
  std::optional<Interval> interval = derive(value);
  --depth_;
  const unsigned width = value.getType().getIntOrFloatBitWidth();
  if (interval && interval->bits > most_bits) interval.reset();
  if (interval && interval->bits >= width) {  // The operation may wrap.
    const Value fits =
        b_.both(b_.at_most(llvm::minIntN(width), interval->low), b_.at_most(interval->high, llvm::maxIntN(width)));
    *interval = {interval->low, interval->high, b_.both(interval->holds, fits), width};
  }
  return known_[value] = interval;
}

Interval Intervals::of_uniform(Value value) {
  const Value wide = b_.resize(value, b_.getI64Type());
  if (const unsigned bits = bits_of(value); bits <= small_bits || constant_of(value)) {
    return {wide, wide, b_.truth(true), bits};
  }
  constexpr std::int64_t limit = std::int64_t{1} << small_bits;
  return {wide, wide, b_.both(b_.less(-limit, wide), b_.less(wide, limit)), small_bits};
}

std::optional<Interval> Intervals::derive(Value value) {
  if (threads_.isUniform(value)) return of_uniform(value);
  if (auto loop = loop_counted_by(value)) {
    const auto start = of(loop.getLowerBound()), stop = of(loop.getUpperBound());
    if (!start || !stop) return std::nullopt;
    return Interval{start->low, b_.sub(stop->high, 1), b_.both(start->holds, stop->holds),
                    std::max(start->bits, stop->bits) + 1};
  }
  Operation* op = value.getDefiningOp();
  if (!op || op->getNumRegions() != 0 || op->getNumOperands() == 0 || op->getNumOperands() > 2) return std::nullopt;
  const auto a = of(op->getOperand(0));
  if (!a || op->getNumOperands() == 1) return a ? of_conversion(op, *a) : std::nullopt;
  const auto b = of(op->getOperand(1));
  return b ? of_binary(op, *a, *b) : std::nullopt;
}

std::optional<Interval> Intervals::of_conversion(Operation* op, Interval a) {
  if (isa<arith::ExtUIOp>(op)) a.holds = b_.both(a.holds, b_.at_most(0, a.low));
  return isa<arith::ExtUIOp, arith::ExtSIOp, arith::TruncIOp>(op) ? std::optional(a) : std::nullopt;
}

Interval Intervals::of_product(const Interval& a, const Interval& b, Value holds) {
  const unsigned bits = a.bits + b.bits;
  if (constant_of(b.high).value_or(0) < 0 && b.low == b.high) {
    return {b_.mul(a.high, b.low), b_.mul(a.low, b.low), holds, bits};
  }
  holds = b_.both(holds, b_.at_most(0, b.low));
  if (b.low != b.high) holds = b_.both(holds, b_.at_most(0, a.low));
  return {b_.mul(a.low, b.low), b_.mul(a.high, b.high), holds, bits};
}

std::optional<Interval> Intervals::of_binary(Operation* op, Interval a, Interval b) {
  const Value holds = b_.both(a.holds, b.holds);
  const unsigned bits = std::max(a.bits, b.bits);
  if (isa<arith::AddIOp>(op)) return Interval{b_.add(a.low, b.low), b_.add(a.high, b.high), holds, bits + 1};
  if (isa<arith::SubIOp>(op)) return Interval{b_.sub(a.low, b.high), b_.sub(a.high, b.low), holds, bits + 1};
  if (isa<arith::MulIOp>(op)) return a.low == a.high ? of_product(b, a, holds) : of_product(a, b, holds);
  if (isa<arith::MinSIOp>(op)) return Interval{b_.min(a.low, b.low), b_.min(a.high, b.high), holds, bits};
  if (isa<arith::MaxSIOp>(op)) return Interval{b_.max(a.low, b.low), b_.max(a.high, b.high), holds, bits};
  if (!isa<kernel::FloorDivOp, kernel::FloorModOp>(op) || b.low != b.high) return std::nullopt;
  const Value divides = b_.both(holds, b_.less(0, b.low));
  if (isa<kernel::FloorModOp>(op)) return Interval{b_.number(0), b_.sub(b.low, 1), divides, b.bits};
  return Interval{b_.floor_div(a.low, b.low), b_.floor_div(a.high, b.low), divides, a.bits};
}

}  // namespace cupola::compiler
