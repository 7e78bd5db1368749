#include <mlir/Dialect/Arith/IR/Arith.h>

#include "compiler/analysis/origins.hpp"
#include "compiler/ir/arithmetic.hpp"
#include "compiler/ir/tile/marks.hpp"
#include "compiler/transforms/tiles/passes.hpp"

namespace cupola::compiler::tile {
namespace {

using namespace mlir;

constexpr std::uint64_t all_arrays = ~std::uint64_t{0};
constexpr unsigned wide_bits = std::countr_zero(wide_access);
constexpr unsigned deepest_term = 12;
constexpr unsigned most_mapped_axes = 5;

/// Finds how many of a value's lowest bits are zero, up to `wide_bits`, and notes the launch's facts that say so.
class Alignments {
 public:
  explicit Alignments(const Tiling& tiling) : tiling_(tiling) {}

  unsigned of(Value value, unsigned depth = 0) {
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    const unsigned zeros = depth < deepest_term ? std::min(find(value, depth + 1), wide_bits) : 0;
    return known_[value] = zeros;
  }

  unsigned of_stride(kernel::ViewOp view, unsigned axis) {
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
  unsigned of_item(kernel::ViewOp view, ValueRange indices) {
    unsigned zeros = of(view.getData());
    for (const auto [axis, index] : llvm::enumerate(indices)) {
      if (of(index) < zeros) zeros = std::min(zeros, of(index) + of_stride(view, axis));
    }
    return zeros;
  }

  bool is_small(unsigned parameter) {
    const KnownBits fact = fact_on(parameter);
    if (fact.small()) assume({parameter, fact.size, large_bits, 0});
    return fact.small();
  }

 private:
  KnownBits fact_on(unsigned parameter) const {
    const auto& facts = tiling_.request.facts.parameters;
    KnownBits all = {parameter};
    for (const KnownBits& fact : facts) {
      if (fact.parameter == parameter) all = {parameter, fact.size, all.mask | fact.mask, all.bits | fact.bits};
    }
    return all;
  }

  void assume(const KnownBits& fact) {
    auto& assumed = tiling_.result.assumed.parameters;
    const auto covers = [&](const KnownBits& old) {
      return old.parameter == fact.parameter && (fact.mask & ~old.mask) == 0;
    };
    if (fact.mask != 0 && llvm::none_of(assumed, covers)) assumed.push_back(fact);
  }

  unsigned of_parameter(unsigned parameter) {
    const KnownBits fact = fact_on(parameter);
    const unsigned zeros = std::min<unsigned>(std::countr_one(fact.mask & ~fact.bits), wide_bits);
    assume({parameter, fact.size, mask_of(0, zeros), 0});
    return zeros;
  }

  unsigned find(Value value, unsigned depth) {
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

  const Tiling& tiling_;
  DenseMap<Value, unsigned> known_;
};

std::optional<unsigned> dense_axis(Window window) {
  const kernel::ArrayType type = window.view.getType();
  if (type.getRank() == 0) return std::nullopt;
  if (type.getLayout() != kernel::Layout::strided)
    return type.getLayout() == kernel::Layout::C ? type.getRank() - 1 : 0;
  std::optional<unsigned> best;
  for (const auto [axis, stride] : llvm::enumerate(window.view.getStrides())) {
    const bool is_dense = constant_of(stride) == static_cast<std::int64_t>(type.getItemSize());
    if (is_dense && (!best || window.shape[axis] >= window.shape[*best])) best = axis;
  }
  return best;
}

bool suits_tensor_map(Window window, unsigned dense, Alignments& alignments, const Tiling& tiling) {
  const auto argument = window.view->getAttrOfType<DenseI32ArrayAttr>(argument_mark);
  if (!argument || window.shape.size() > most_mapped_axes) return false;
  const ArrayParameter& array = tiling.request.lowered.arrays[argument[0]];
  for (unsigned axis = 0; axis < array.rank; ++axis) {
    const unsigned own = argument[axis + 1];
    if (!alignments.is_small(array.extent(own))) return false;
    if (axis == dense) continue;
    if (alignments.of_stride(window.view, axis) < wide_bits) return false;
    if (array.strided && !alignments.is_small(array.stride(own))) return false;
  }
  return true;
}

void describe_rows(Operation* op, Window window, Alignments& alignments, const Tiling& tiling, bool may_map) {
  const auto dense = dense_axis(window);
  if (!dense || window.shape[*dense] == 1) return;
  const unsigned item = std::countr_zero(window.view.getType().getItemSize());
  unsigned aligned = alignments.of_item(window.view, window.corner);
  for (const auto [axis, length] : llvm::enumerate(window.shape)) {
    if (axis != *dense && length > 1) aligned = std::min(aligned, alignments.of_stride(window.view, axis));
  }
  aligned = std::max(aligned, item);
  unsigned whole = aligned;
  if (window.is_checked && whole > item) {
    whole = std::min(
        {whole, item + alignments.of(window.view.getShape()[*dense]), item + alignments.of(window.corner[*dense])});
  }
  mark(op, dense_mark, *dense);
  mark(op, aligned_mark, 1 << aligned);
  mark(op, whole_mark, 1 << whole);
  auto load = dyn_cast<LoadOp>(op);
  if (may_map && load && !load.getNoTma() && aligned == wide_bits &&
      suits_tensor_map(window, *dense, alignments, tiling)) {
    mark(op, mappable_mark);
  }
}

}  // namespace

void describe_windows(const Tiling& tiling) {
  Alignments alignments(tiling);
  const bool may_map = tiling.has_wgmma && !tiling.all<ProductOp>().empty();
  tiling.root->walk([&](Operation* op) {
    if (const auto window = Window::of(op)) describe_rows(op, *window, alignments, tiling, may_map);
  });
}

void describe_accesses(const Tiling& tiling) {
  describe_windows(tiling);
  const Origins origins(tiling.function, tiling.request.lowered.arrays);
  SmallVector<Operation*> accesses;
  std::uint64_t written = 0;
  bool writes_elsewhere = false, waits = false;
  tiling.function->walk([&](Operation* op) {
    const auto window = Window::of(op);
    const auto elements = Elements::of(op);
    waits |= isa<AwaitGridOp>(op) && op->getBlock() != &tiling.function->getRegion(0).front();
    if (!window && !elements) return;
    accesses.push_back(op);
    waits |= elements && acquires(elements->order);
    if (isa<LoadOp, GatherOp>(op)) return;
    written |= origins.of(op->getOperand(0)).arrays;
    writes_elsewhere |= !origins.of(op->getOperand(0)).is_only_arrays();
  });

  BackendResult& result = tiling.result;
  result.written = written;
  result.may_write = writes_elsewhere ? all_arrays : written;
  const std::uint64_t overlapping = tiling.request.facts.overlapping;
  const bool are_apart = overlapping != Facts().overlapping && (written & overlapping) == 0;
  if (are_apart) result.assumed.overlapping = ~written;
  for (Operation* op : accesses) {
    const Origin origin = origins.of(op->getOperand(0));
    const std::uint64_t arrays = are_apart && origin.is_only_arrays() ? origin.arrays : all_arrays;
    mark(op, arrays_mark, static_cast<std::int64_t>(arrays));
    auto gather = dyn_cast<GatherOp>(op);
    const bool only_reads = isa<LoadOp>(op) || (gather && gather.getOrder() == Order::weak);
    if (only_reads && !waits && (arrays & result.may_write) == 0) mark(op, kernel::constant_attribute);
  }
}

}  // namespace cupola::compiler::tile
