#include "compiler/transforms/tiles/alignments.hpp"

#include "compiler/ir/arithmetic.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;
using enum Run::Kind;

constexpr unsigned deepest_term = 12;

/// Whether a comparison with a constant comes out the same for a run that is aligned, and lies on one side of it.
bool splits_between_runs(arith::CmpIPredicate test, bool left_counts) {
  using enum arith::CmpIPredicate;
  return left_counts ? llvm::is_contained({slt, ult, sge, uge}, test) : llvm::is_contained({sgt, ugt, sle, ule}, test);
}

}  // namespace

unsigned Alignments::of(Value value, unsigned depth) {
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  const unsigned zeros = depth < deepest_term ? std::min(find(value, depth + 1), wide_bits) : 0;
  return known_[value] = zeros;
}

unsigned Alignments::of_stride(kernel::ViewOp view, unsigned axis) {
  const kernel::Layout layout = view.getType().getLayout();
  if (layout == kernel::Layout::strided) return of(view.getStrides()[axis]);
  unsigned zeros = std::countr_zero(view.getType().getItemSize());
  const OperandRange shape = view.getShape();
  for (const Value extent : layout == kernel::Layout::C ? shape.drop_front(axis + 1) : shape.take_front(axis)) {
    if (zeros < wide_bits) zeros += of(extent);
  }
  return zeros;
}

/// Of the address of an item.
unsigned Alignments::of_item(kernel::ViewOp view, ValueRange indices) {
  unsigned zeros = of(view.getData());
  for (const auto [axis, index] : llvm::enumerate(indices)) {
    if (of(index) < zeros) zeros = std::min(zeros, of(index) + of_stride(view, axis));
  }
  return zeros;
}

bool Alignments::is_small(unsigned parameter) {
  const KnownBits fact = fact_on(parameter);
  if (fact.small()) assume({parameter, fact.size, large_bits, 0});
  return fact.small();
}

KnownBits Alignments::fact_on(unsigned parameter) const {
  const auto& facts = tiling_.request.facts.parameters;
  KnownBits all = {parameter};
  for (const KnownBits& fact : facts) {
    if (fact.parameter == parameter) all = {parameter, fact.size, all.mask | fact.mask, all.bits | fact.bits};
  }
  return all;
}

void Alignments::assume(const KnownBits& fact) {
  auto& assumed = tiling_.result.assumed.parameters;
  const auto covers = [&](const KnownBits& old) {
    return old.parameter == fact.parameter && (fact.mask & ~old.mask) == 0;
  };
  if (fact.mask != 0 && llvm::none_of(assumed, covers)) assumed.push_back(fact);
}

unsigned Alignments::of_parameter(unsigned parameter) {
  const KnownBits fact = fact_on(parameter);
  const unsigned zeros = std::min<unsigned>(std::countr_one(fact.mask & ~fact.bits), wide_bits);
  assume({parameter, fact.size, mask_of(0, zeros), 0});
  return zeros;
}

unsigned Alignments::find(Value value, unsigned depth) {
  if (const auto number = constant_of(value)) return std::countr_zero(static_cast<std::uint64_t>(*number));
  if (auto loop = loop_counted_by(value)) return std::min(of(loop.getLowerBound(), depth), of(loop.getStep(), depth));
  if (const auto argument = dyn_cast<BlockArgument>(value)) {
    return argument.getOwner() == &tiling_.function->getRegion(0).front() ? of_parameter(argument.getArgNumber()) : 0;
  }
  Operation* op = value.getDefiningOp();
  const auto operand = [&](unsigned index) { return of(op->getOperand(index), depth); };
  if (auto assume = dyn_cast<AssumeOp>(op))
    return std::max<unsigned>(std::countr_zero(assume.getDivisor()), operand(0));
  if (auto address = dyn_cast<kernel::AddressOp>(op)) {
    return address.getOffset() == 0 ? of_item(view_of(address), address.getIndices()) : 0;
  }
  if (auto memory = dyn_cast<LLVM::AddressOfOp>(op)) {
    auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(op, memory.getGlobalNameAttr());
    return std::countr_zero(global.getAlignment().value_or(1));
  }
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, LLVM::AddrSpaceCastOp>(op)) return operand(0);
  if (isa<arith::MulIOp>(op)) return operand(1) == wide_bits ? wide_bits : operand(0) + operand(1);
  if (isa<arith::ShLIOp>(op))
    return operand(0) + std::clamp<std::int64_t>(constant_of(op->getOperand(1)).value_or(0), 0, wide_bits);
  if (isa<arith::AndIOp>(op)) return std::max(operand(0), operand(1));
  if (isa<arith::SelectOp>(op)) return std::min(operand(1), operand(2));
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp>(op)) return std::min(operand(0), operand(1));
  return 0;
}

Run Runs::of(Value tile, Mask bits, unsigned depth) {
  if (!is_tile(tile.getType())) return {constant, tile.getType().isInteger() ? alignments_.of(tile) : 0};
  if (const auto known = known_.find({tile, bits}); known != known_.end()) return known->second;
  Operation* op = tile.getDefiningOp();
  Run run = op && depth < deepest_term ? find(op, bits, depth + 1) : Run();
  run.zeros = run.kind == unknown ? 0 : std::min(run.zeros, wide_bits);
  if (bits == 0) run.kind = constant;
  return known_[{tile, bits}] = run;
}

Run Runs::find(Operation* op, Mask bits, unsigned depth) {
  const unsigned width = std::popcount(bits);
  if (isa<IotaOp>(op)) return {bits == mask_of(0, width) ? counting : unknown, width};
  if (auto arrange = dyn_cast<ArrangeOp>(op)) {
    const auto sources = llvm::map_to_vector(bits_in(bits), [&](int bit) { return arrange.getBits()[bit]; });
    const Run run = of(arrange.getSource(), mask_of(sources), depth);
    return run.kind == constant || llvm::equal(sources, bits_in(mask_of(sources))) ? run : Run();
  }
  if (!is_elementwise(op) && !isa<SplatOp>(op)) return {};
  const auto runs = llvm::map_to_vector(op->getOperands(), [&](Value each) { return of(each, bits, depth); });
  const auto count = [&](Run::Kind kind) { return llvm::count_if(runs, [&](Run run) { return run.kind == kind; }); };
  if (runs.empty() || count(unknown) != 0 || count(counting) > 1) return {};
  const Run::Kind kind = count(counting) != 0 ? counting : constant;
  const unsigned zeros = std::min(runs.front().zeros, runs.back().zeros);
  // A run that is not aligned may wrap around. Then it is only a hint, since nothing wider than an item relies on it.
  if (isa<SplatOp, arith::AddIOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op)) return {kind, zeros};
  if (isa<arith::SubIOp>(op) && runs[1].kind == constant) return {kind, zeros};
  if (kind == constant) return {kind, isa<arith::MulIOp>(op) ? runs[0].zeros + runs[1].zeros : 0};
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  const bool is_even =
      comparison && zeros >= width && splits_between_runs(comparison.getPredicate(), runs[0].kind == counting);
  return {is_even ? constant : unknown};
}

}  // namespace cupola::compiler::tile
