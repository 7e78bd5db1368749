#include "compiler/analysis/indices.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include "compiler/llvm/libdevice.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned most_operations = 64;  ///< That one index or stride is followed through.
constexpr unsigned most_views = 16;

std::int64_t wrapping(std::uint64_t sum, std::uint64_t a, std::uint64_t b) {
  return static_cast<std::int64_t>(sum + a * b);
}

/// Looks through the conversions between 32 and 64 bits that cannot change a value.
Value unconverted(Value value) {
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(value.getDefiningOp())) return value;
  const Value narrow = value.getDefiningOp()->getOperand(0);
  if (narrow.getDefiningOp<kernel::IndexOp>()) return narrow;
  auto cut = narrow.getDefiningOp<arith::TruncIOp>();
  const bool is_exact = cut && cut.hasNoSignedWrap() && value.getDefiningOp<arith::ExtSIOp>();
  return is_exact ? cut.getIn() : value;
}

void expand(Value given, std::int64_t factor, LinearIndex& index, unsigned& budget) {
  const Value value = unconverted(given);
  if (const auto number = constant_of(value)) return index.add({.constant = *number}, factor);
  Operation* op = budget > 0 ? value.getDefiningOp() : nullptr;
  budget -= budget > 0;
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    expand(op->getOperand(0), factor, index, budget);
    return expand(op->getOperand(1), wrapping(0, factor, isa<arith::AddIOp>(op) ? 1 : -1), index, budget);
  }
  if (isa_and_present<kernel::WrapOp>(op)) {
    index.wraps = true;
    return expand(op->getOperand(0), factor, index, budget);
  }
  for (unsigned side = 0; isa_and_present<arith::MulIOp>(op) && side < 2; ++side) {
    const auto times = constant_of(op->getOperand(side));
    if (times) return expand(op->getOperand(1 - side), wrapping(0, factor, *times), index, budget);
  }
  LinearIndex term;
  term.terms[value] = 1;
  index.add(term, factor);
}

SmallVector<LinearIndex, 3> linear_indices(kernel::ItemOp item) {
  SmallVector<LinearIndex, 3> indices;
  for (const Value index : item.getIndices()) indices.push_back(LinearIndex::of(index));
  return indices;
}

/// A distance in bytes, as a product.
struct Stride {
  std::int64_t constant = 1;
  SmallVector<Value> factors;

  void multiply(Value value) {
    for (SmallVector<Value> pending = {value}; !pending.empty();) {
      const Value next = pending.pop_back_val();
      auto product = next.getDefiningOp<arith::MulIOp>();
      if (const auto number = constant_of(next)) {
        constant = wrapping(0, constant, *number);
      } else if (product && budget-- > 0) {
        llvm::append_range(pending, product->getOperands());
      } else {
        factors.push_back(next);
      }
    }
  }

  /// How many of `unit` it makes, if that is a known whole number.
  std::optional<std::int64_t> in_units_of(const Stride& unit) const {
    if (constant == 0) return 0;
    if (unit.constant <= 0 || constant % unit.constant != 0) return std::nullopt;
    const bool same = std::is_permutation(factors.begin(), factors.end(), unit.factors.begin(), unit.factors.end());
    return same ? std::optional(constant / unit.constant) : std::nullopt;
  }

  int budget = most_operations;
};

SmallVector<Stride> strides_of(kernel::ViewOp view) {
  const kernel::ArrayType type = view.getType();
  SmallVector<Stride> strides(type.getRank());
  for (const auto [stride, value] : llvm::zip(strides, view.getStrides())) stride.multiply(value);
  if (type.getLayout() == kernel::Layout::strided) return strides;
  Stride next = {.constant = static_cast<std::int64_t>(type.getItemSize())};
  for (unsigned i = 0; i < type.getRank(); ++i) {
    const unsigned axis = type.getLayout() == kernel::Layout::F ? i : type.getRank() - 1 - i;
    strides[axis] = next;
    next.multiply(view.getShape()[axis]);
  }
  return strides;
}

/// The same item in the array that its view starts within.
std::optional<Item> in_parent(Item item) {
  auto start = item.view.getData().getDefiningOp<kernel::AddressOp>();
  if (!start) return std::nullopt;
  Item outer = {kernel::view_of(start), linear_indices(start)};
  const SmallVector<Stride> units = strides_of(outer.view);
  for (const auto& [index, stride] : llvm::zip(item.indices, strides_of(item.view))) {
    std::optional<std::pair<std::size_t, std::int64_t>> best;  // The axis that takes the fewest steps, and those.
    for (const auto& [axis, unit] : llvm::enumerate(units)) {
      const auto steps = stride.in_units_of(unit);
      if (steps && (!best || llvm::AbsoluteValue(*steps) < llvm::AbsoluteValue(best->second))) best = {axis, *steps};
    }
    if (!best) return std::nullopt;
    outer.indices[best->first].add(index, best->second);
  }
  return outer;
}

}  // namespace

bool is_arithmetic(Operation* op) {
  if (auto call = dyn_cast<LLVM::CallOp>(op)) return call.getCallee().value_or("").starts_with(libdevice_prefix);
  return op->getNumRegions() == 0 && isMemoryEffectFree(op) && !isa<LLVM::InlineAsmOp>(op) &&
         isa_and_present<arith::ArithDialect, math::MathDialect, kernel::KernelDialect, LLVM::LLVMDialect>(
             op->getDialect());
}

void Variation::add(const Variation& other) {
  *this = {threads | other.threads, blocks | other.blocks, loops || other.loops, memory || other.memory,
           unknown || other.unknown};
}

LinearIndex LinearIndex::of(Value value) {
  LinearIndex index;
  unsigned budget = most_operations;
  expand(value, 1, index, budget);
  return index;
}

Value LinearIndex::build(Arithmetic& b) const {
  Value total = b.number(0);
  for (const auto& [term, factor] : terms) total = b.add(total, b.mul(b.resize(term, b.getI64Type()), factor));
  return b.add(total, constant);
}

bool LinearIndex::has_terms_of(const LinearIndex& other) const {
  return terms.size() == other.terms.size() &&
         llvm::all_of(terms, [&](const auto& term) { return other.terms.lookup(term.first) == term.second; });
}

void LinearIndex::add(const LinearIndex& other, std::int64_t factor) {
  constant = wrapping(constant, other.constant, factor);
  wraps |= other.wraps;
  for (const auto& [value, times] : other.terms) terms[value] = wrapping(terms.lookup(value), times, factor);
  terms.remove_if([](const auto& term) { return term.second == 0; });
}

Indices::Indices(FunctionOpInterface function) {
  for (const Value parameter : function.getArguments()) known_[parameter] = {};
  for (Operation& op : function.getFunctionBody().getOps()) visit(&op);
}

Variation Indices::of_all(ValueRange values) const {
  Variation all;
  for (const Value value : values) all.add(variation_of(value));
  return all;
}

/// What has not been seen when it is used is unknown, and so are the values that loops carry.
void Indices::visit(Operation* op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    Variation counter = of_all({loop.getLowerBound(), loop.getStep()});
    counter.loops = true;
    known_[loop.getInductionVar()] = counter;
  }
  for (Region& region : op->getRegions()) {
    for (Operation& inner : region.getOps()) visit(&inner);
  }
  Variation variation = of_all(op->getOperands());
  if (auto choice = dyn_cast<scf::IfOp>(op); choice && op->getNumResults() != 0) {
    variation.add(of_all(choice.thenYield().getOperands()));
    variation.add(of_all(choice.elseYield().getOperands()));
  } else if (auto index = dyn_cast<kernel::IndexOp>(op)) {
    const unsigned axis = 1U << static_cast<unsigned>(index.getAxis());
    if (index.getPosition() == kernel::Position::thread) variation.threads = axis;
    if (index.getPosition() == kernel::Position::block) variation.blocks = axis;
  } else if (isa<kernel::LoadOp>(op)) {
    variation.memory = true;
  } else if (!is_arithmetic(op)) {
    return;
  }
  for (const Value result : op->getResults()) known_[result] = variation;
}

Item Indices::item_of(kernel::ItemOp access) {
  Item item = {kernel::view_of(access), linear_indices(access)};
  for (unsigned count = 0; count < most_views; ++count) {
    auto outer = in_parent(item);
    if (!outer) break;
    item = *std::move(outer);
  }
  return item;
}

std::optional<kernel::Axis> Indices::block_start(Value value) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  if (!product) return std::nullopt;
  auto block = unconverted(product.getLhs()).getDefiningOp<kernel::IndexOp>();
  auto size = unconverted(product.getRhs()).getDefiningOp<kernel::IndexOp>();
  if (!block || !size || block.getAxis() != size.getAxis()) return std::nullopt;
  if (block.getPosition() != kernel::Position::block) std::swap(block, size);
  const bool is_start =
      block.getPosition() == kernel::Position::block && size.getPosition() == kernel::Position::block_size;
  return is_start ? std::optional(block.getAxis()) : std::nullopt;
}

}  // namespace cupola::compiler
