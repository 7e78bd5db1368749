#include "compiler/backend/ranges.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>

#include <cstring>

#include "compiler/backend/facts.hpp"
#include "compiler/backend/idioms.hpp"
#include "compiler/backend/markers.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;
using namespace llvm::PatternMatch;

constexpr auto prefer_signed = ConstantRange::Signed;
constexpr unsigned max_condition_depth = 6;
constexpr unsigned max_guards_per_use = 8;
constexpr unsigned sweeps_before_giving_up = 24;

unsigned width(const Value* value) { return value->getType()->getIntegerBitWidth(); }

ConstantRange below(std::uint64_t least, std::uint64_t limit) { return {APInt(64, least), APInt(64, limit)}; }

/// The range of a value that no instruction computes.
ConstantRange given_range(const Value* value) {
  if (const auto* constant = dyn_cast<ConstantInt>(value)) return constant->getValue();
  if (const auto* argument = dyn_cast<Argument>(value); argument && argument->getRange()) return *argument->getRange();
  return ConstantRange::getFull(width(value));
}

/// Moves each bound of `grown` that has passed that of `old` out to the next of a few steps, so that loops settle.
ConstantRange widen(const ConstantRange& old, const ConstantRange& grown) {
  const unsigned bits = old.getBitWidth();
  APInt least = grown.getSignedMin();
  APInt greatest = grown.getSignedMax();
  const auto next_step = [&](const APInt& bound) {  // The least 2^k - 1 that is not below a non-negative bound.
    for (const unsigned power : {0, 31, 32, 62}) {
      if (power < bits && bound.getActiveBits() <= power) return APInt::getLowBitsSet(bits, power);
    }
    return APInt::getSignedMaxValue(bits);
  };
  if (greatest.sgt(old.getSignedMax()))
    greatest = greatest.isNegative() ? APInt::getAllOnes(bits) : next_step(greatest);
  if (least.slt(old.getSignedMin())) {
    // A range that is symmetric stays so under negation and division.
    const APInt step = least.isNegative() ? next_step(~least) : APInt::getZero(bits);
    least = least.isNegative() && least.slt(-step) ? ~step : -step;
  }
  return ConstantRange::getNonEmpty(least, greatest + 1);
}

/// How far a 64-bit variable can move from its first value if each way round its loop adds only small constants: to go
/// further would take years. Empty for any other variable.
std::optional<ConstantRange> drift_of(const PHINode& counter, function_ref<bool(const BasicBlock*)> is_back_edge) {
  constexpr std::int64_t largest_step = 16;
  constexpr std::int64_t far = std::int64_t{1} << 60;
  constexpr unsigned most_values = 32;
  if (width(&counter) != 64) return std::nullopt;
  SmallVector<const Value*> pending;
  for (const Use& use : counter.incoming_values()) {
    if (is_back_edge(counter.getIncomingBlock(use))) pending.push_back(use.get());
  }
  SmallPtrSet<const Value*, 8> seen = {&counter};
  std::int64_t least = 0;
  std::int64_t greatest = 0;
  while (!pending.empty()) {
    const Value* value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    if (seen.size() > most_values) return std::nullopt;
    const Value* before = nullptr;
    const APInt* step = nullptr;
    const bool adds = match(value, m_c_Add(m_Value(before), m_APInt(step)));
    if ((adds || match(value, m_Sub(m_Value(before), m_APInt(step)))) && step->abs().ule(largest_step)) {
      (adds != step->isNegative() ? greatest : least) = far;
      pending.push_back(before);
    } else if (const auto* choice = dyn_cast<SelectInst>(value)) {
      pending.append({choice->getTrueValue(), choice->getFalseValue()});
    } else if (const auto* phi = dyn_cast<PHINode>(value)) {
      pending.append(phi->value_op_begin(), phi->value_op_end());
    } else {
      return std::nullopt;
    }
  }
  // LLVM would conclude that `while i != n` ends, even if `i` steps over `n`.
  const auto tests_equality = [](const User* user) {
    return isa<ICmpInst>(user) && cast<ICmpInst>(user)->isEquality();
  };
  if (any_of(seen, [&](const Value* value) { return any_of(value->users(), tests_equality); })) return std::nullopt;
  return ConstantRange(-APInt(64, least), APInt(64, greatest + 1));
}

Intrinsic::ID special_register(const Value* value) {
  if (isa<SExtInst, ZExtInst>(value)) value = cast<CastInst>(value)->getOperand(0);
  const auto* call = dyn_cast<IntrinsicInst>(value);
  return call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
}

struct GridAxis {
  Intrinsic::ID block_size, block_index, block_count;
};
constexpr GridAxis grid_axes[] = {
    {Intrinsic::nvvm_read_ptx_sreg_ntid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_x,
     Intrinsic::nvvm_read_ptx_sreg_nctaid_x},
    {Intrinsic::nvvm_read_ptx_sreg_ntid_y, Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
     Intrinsic::nvvm_read_ptx_sreg_nctaid_y},
    {Intrinsic::nvvm_read_ptx_sreg_ntid_z, Intrinsic::nvvm_read_ptx_sreg_ctaid_z,
     Intrinsic::nvvm_read_ptx_sreg_nctaid_z},
};

/// Whether `value` multiplies only members of `unused`, each at most once. Those that it takes are removed.
bool take_factors(const Value* value, SmallVectorImpl<const Value*>& unused) {
  if (const auto* found = find(unused, value); found != unused.end()) {
    unused.erase(found);
    return true;
  }
  const Value* a = nullptr;
  const Value* b = nullptr;
  return match(value, m_Mul(m_Value(a), m_Value(b))) && take_factors(b, unused) && take_factors(a, unused);
}

std::optional<ConstantRange> product_bound(const Instruction& product, const ProductBounds& bounds) {
  if (bounds.small_grid) {
    const Intrinsic::ID factors[] = {special_register(product.getOperand(0)), special_register(product.getOperand(1))};
    for (const GridAxis& axis : grid_axes) {
      if (!is_contained(factors, axis.block_size)) continue;
      if (is_contained(factors, axis.block_index)) return below(0, small_limit - largest_block);
      if (is_contained(factors, axis.block_count)) return below(1, small_limit + 1);
    }
  }
  for (const auto& shape : bounds.shapes) {
    SmallVector<const Value*> unused(shape.begin(), shape.end());
    if (is_contained(shape, product.getOperand(1)) && take_factors(&product, unused)) return below(0, 2 * small_limit);
  }
  return std::nullopt;
}

/// What an aligned load can find, if it reads a short table of constants.
ConstantRange range_of_table(const LoadInst& load) {
  constexpr std::size_t longest = 4096;
  const unsigned bytes = width(&load) / 8;
  const auto* table = dyn_cast<GlobalVariable>(getUnderlyingObject(load.getPointerOperand()));
  const bool known = table && table->isConstant() && table->hasDefinitiveInitializer();
  const auto* data = known ? dyn_cast<ConstantDataArray>(table->getInitializer()) : nullptr;
  const StringRef raw = data ? data->getRawDataValues() : "";
  if (raw.empty() || raw.size() > longest || !isPowerOf2_32(bytes) || raw.size() < bytes ||
      std::min(load.getAlign(), table->getAlign().valueOrOne()) < bytes) {
    return ConstantRange::getFull(width(&load));
  }
  std::int64_t least = INT64_MAX;
  std::int64_t greatest = INT64_MIN;
  for (std::size_t at = 0; at + bytes <= raw.size(); at += bytes) {
    std::uint64_t item = 0;
    std::memcpy(&item, raw.data() + at, bytes);
    least = std::min(least, SignExtend64(item, width(&load)));
    greatest = std::max(greatest, SignExtend64(item, width(&load)));
  }
  return ConstantRange::getNonEmpty(APInt(width(&load), least, /*isSigned=*/true),
                                    APInt(width(&load), greatest, /*isSigned=*/true) + 1);
}

/// Calls `visit` on each value that `condition` says something about.
void for_each_subject(const Value* condition, function_ref<void(const Value*)> visit, unsigned depth = 0) {
  const auto* instruction = dyn_cast<Instruction>(condition);
  if (!instruction || depth > max_condition_depth) return;
  if (isa<ICmpInst>(instruction)) {
    for (const Value* operand : instruction->operands()) {
      if (Ranges::tracks(operand) && !isa<Constant>(operand)) visit(operand);
    }
  } else if (const WithOverflowInst* operation = checked_operation(instruction, 1)) {
    for (const User* user : operation->users()) {
      if (checked_operation(user, 0)) visit(user);
    }
  } else if (isa<SelectInst>(instruction) || instruction->isBitwiseLogicOp()) {
    for (const Value* operand : instruction->operands()) for_each_subject(operand, visit, depth + 1);
  }
}

}  // namespace

class Ranges::Solver {
 public:
  Solver(Function& function, const ProductBounds& bounds, Ranges& result) : bounds_(bounds), result_(result) {
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
      order_[block] = result_.blocks_.size();
      result_.blocks_.push_back(block);
    }
    find_guards(DominatorTree(function));
    reached_.insert(&function.getEntryBlock());
  }

  void solve() {
    while (sweep(/*growing=*/true)) ++sweeps_;
    if (sweeps_ > 0) sweep(/*growing=*/false);  // Takes back what widening overshot.
    for (const auto& [use, guard] : nearest_guard_) result_.uses_.try_emplace(use, at(*use));
  }

 private:
  /// A branch condition that mentions some value, and holds wherever a use refers to this guard.
  struct Guard {
    const Value* condition;
    bool holds;
    int outer;  ///< The next such guard on the way to the entry, or -1.
  };

  /// Walks the dominator tree, keeping the nearest guard of each value.
  void find_guards(const DominatorTree& tree) {
    struct Step {
      const DomTreeNode* node;  ///< Null to leave a subtree.
      std::size_t undo_mark;
    };
    DenseMap<const Value*, int> current;
    SmallVector<std::pair<const Value*, int>> undo;
    const auto note = [&](const Use& use) {
      if (const int guard = current.lookup_or(use.get(), -1); guard >= 0) nearest_guard_[&use] = guard;
    };
    for (SmallVector<Step> steps = {{tree.getRootNode(), 0}}; !steps.empty();) {
      const Step step = steps.pop_back_val();
      if (!step.node) {
        for (; undo.size() > step.undo_mark; undo.pop_back()) current[undo.back().first] = undo.back().second;
        continue;
      }
      steps.push_back({nullptr, undo.size()});
      const BasicBlock* block = step.node->getBlock();
      if (const BranchInst* branch = two_way_branch(block->getSinglePredecessor())) {
        for_each_subject(branch->getCondition(), [&](const Value* subject) {
          int& nearest = current.try_emplace(subject, -1).first->second;
          if (nearest >= 0 && guards_[nearest].condition == branch->getCondition()) return;
          undo.emplace_back(subject, nearest);
          guards_.push_back({branch->getCondition(), branch->getSuccessor(0) == block, nearest});
          nearest = static_cast<int>(guards_.size()) - 1;
        });
      }
      for (const Instruction& instruction : *block) {
        if (!isa<PHINode>(instruction)) for_each(instruction.operands(), note);
      }
      for (const BasicBlock* successor : successors(block)) {
        for (const PHINode& phi : successor->phis()) note(phi.getOperandUse(phi.getBasicBlockIndex(block)));
      }
      for (const DomTreeNode* child : step.node->children()) steps.push_back({child, 0});
    }
  }

  /// Empty for an instruction that has not been reached.
  ConstantRange of(const Value* value) const {
    if (!isa<Instruction>(value)) return given_range(value);
    const auto found = result_.values_.find(value);
    return found == result_.values_.end() ? ConstantRange::getEmpty(width(value)) : found->second;
  }

  ConstantRange at(const Use& use) const {
    ConstantRange range = of(use.get());
    int guard = nearest_guard_.lookup_or(&use, -1);
    for (unsigned count = 0; guard >= 0 && count < max_guards_per_use; guard = guards_[guard].outer, ++count) {
      range = assuming(use.get(), range, guards_[guard].condition, guards_[guard].holds);
    }
    return range;
  }

  bool can_be(const Value* condition, bool truth) const { return of(condition).contains(APInt(1, truth)); }

  /// What is left of the `range` of `subject` when `condition` is `truth`.
  ConstantRange assuming(const Value* subject, const ConstantRange& range, const Value* condition, bool truth,
                         unsigned depth = 0) const {
    if (!can_be(condition, truth)) return ConstantRange::getEmpty(range.getBitWidth());
    if (depth > max_condition_depth || range.isEmptySet()) return range;
    const auto given = [&](const ConstantRange& start, const Value* part, bool value) {
      return assuming(subject, start, part, value, depth + 1);
    };
    const Value* a = nullptr;
    const Value* b = nullptr;
    const Value* choice = nullptr;
    if (const auto* compare = dyn_cast<ICmpInst>(condition)) {
      CmpInst::Predicate predicate = truth ? compare->getPredicate() : compare->getInversePredicate();
      const bool swapped = compare->getOperand(1) == subject;
      if (!swapped && compare->getOperand(0) != subject) return range;
      if (swapped) predicate = CmpInst::getSwappedPredicate(predicate);
      const ConstantRange other = of(compare->getOperand(swapped ? 0 : 1));
      return range.intersectWith(ConstantRange::makeAllowedICmpRegion(predicate, other), prefer_signed);
    }
    if (match(condition, m_Not(m_Value(a)))) return given(range, a, !truth);
    const bool is_and = match(condition, m_LogicalAnd(m_Value(a), m_Value(b)));
    if (is_and || match(condition, m_LogicalOr(m_Value(a), m_Value(b)))) {
      if (is_and == truth) return given(given(range, a, truth), b, truth);
      return given(range, a, truth).unionWith(given(range, b, truth), prefer_signed);
    }
    if (match(condition, m_Select(m_Value(choice), m_Value(a), m_Value(b)))) {
      return given(given(range, choice, true), a, truth)
          .unionWith(given(given(range, choice, false), b, truth), prefer_signed);
    }
    if (const auto* operation = checked_operation(condition, 1);
        operation && !truth && operation == checked_operation(subject, 0)) {
      const ConstantRange exact = at(operation->getOperandUse(0))
                                      .overflowingBinaryOp(operation->getBinaryOp(), at(operation->getOperandUse(1)),
                                                           operation->getNoWrapKind());
      return range.intersectWith(exact, prefer_signed);
    }
    return range;
  }

  bool can_flow(const BasicBlock* from, const BasicBlock* to) const {
    if (!reached_.contains(from)) return false;
    const BranchInst* branch = two_way_branch(from);
    return !branch || can_be(branch->getCondition(), branch->getSuccessor(0) == to);
  }

  bool is_back_edge(const BasicBlock* from, const BasicBlock* to) const {
    return order_.lookup_or(from, 0) >= order_.lookup(to);
  }

  /// The values that reach a phi; with `entering`, only from outside its loop.
  ConstantRange merge(const PHINode& phi, bool entering = false) const {
    ConstantRange all = ConstantRange::getEmpty(width(&phi));
    for (const Use& use : phi.incoming_values()) {
      const BasicBlock* from = phi.getIncomingBlock(use);
      if (!can_flow(from, phi.getParent()) || (entering && is_back_edge(from, phi.getParent()))) continue;
      ConstantRange range = at(use);
      if (const BranchInst* branch = two_way_branch(from)) {
        range = assuming(use.get(), range, branch->getCondition(), branch->getSuccessor(0) == phi.getParent());
      }
      all = all.unionWith(range, prefer_signed);
    }
    return all;
  }

  /// Takes from the `range` of a phi that heads a loop the values that it has no time to count to.
  ConstantRange within_drift(const PHINode& phi, const ConstantRange& range) const {
    const auto drift = drift_of(phi, [&](const BasicBlock* from) { return is_back_edge(from, phi.getParent()); });
    return drift ? range.intersectWith(merge(phi, /*entering=*/true).add(*drift), prefer_signed) : range;
  }

  ConstantRange evaluate_call(const CallInst& call) const {
    if (const Marker marker = marker_of(&call); marker != Marker::none) {
      return marker_range(marker, at(call.getOperandUse(0)), at(call.getOperandUse(1)));
    }
    if (ConstantRange::isIntrinsicSupported(call.getIntrinsicID())) {
      SmallVector<ConstantRange, 2> operands;
      for (const Use& use : call.args()) operands.push_back(at(use));
      return ConstantRange::intrinsic(call.getIntrinsicID(), operands);
    }
    return call.getRange().value_or(ConstantRange::getFull(width(&call)));
  }

  ConstantRange evaluate_binary(const BinaryOperator& operation) const {
    const ConstantRange a = at(operation.getOperandUse(0));
    const ConstantRange b = at(operation.getOperandUse(1));
    const auto* flags = dyn_cast<OverflowingBinaryOperator>(&operation);
    const ConstantRange range = flags && flags->getNoWrapKind() != 0
                                    ? a.overflowingBinaryOp(operation.getOpcode(), b, flags->getNoWrapKind())
                                    : a.binaryOp(operation.getOpcode(), b);
    if (bounds_.guessed.contains(&operation) && !a.isEmptySet() && !b.isEmptySet()) {
      const bool natural = a.isAllNonNegative() && (operation.isShift() || b.isAllNonNegative());
      return range.intersectWith(below(natural ? 0 : 1 - small_limit, small_limit), prefer_signed);
    }
    if (operation.getOpcode() == Instruction::Mul && width(&operation) == 64) {
      if (const auto bound = product_bound(operation, bounds_)) return range.intersectWith(*bound, prefer_signed);
    }
    // An empty result from operands that have values is poison, which a select or a branch not taken may hide.
    return range.isEmptySet() && !a.isEmptySet() && !b.isEmptySet() ? ConstantRange::getFull(a.getBitWidth()) : range;
  }

  ConstantRange evaluate(const Instruction& instruction) const {
    const auto operand = [&](unsigned index) { return at(instruction.getOperandUse(index)); };
    if (const auto* phi = dyn_cast<PHINode>(&instruction)) return merge(*phi);
    if (const auto* call = dyn_cast<CallInst>(&instruction)) return evaluate_call(*call);
    if (const auto* load = dyn_cast<LoadInst>(&instruction)) return range_of_table(*load);
    if (const auto* binary = dyn_cast<BinaryOperator>(&instruction)) return evaluate_binary(*binary);
    if (const auto* select = dyn_cast<SelectInst>(&instruction)) {
      return assuming(select->getTrueValue(), operand(1), select->getCondition(), true)
          .unionWith(assuming(select->getFalseValue(), operand(2), select->getCondition(), false), prefer_signed);
    }
    if (isa<SExtInst, ZExtInst, TruncInst>(instruction) && tracks(instruction.getOperand(0))) {
      return operand(0).castOp(cast<CastInst>(instruction).getOpcode(), width(&instruction));
    }
    if (const auto* compare = dyn_cast<ICmpInst>(&instruction); compare && tracks(compare->getOperand(0))) {
      const ConstantRange a = operand(0);
      const ConstantRange b = operand(1);
      if (a.icmp(compare->getPredicate(), b)) return APInt(1, 1);
      if (a.icmp(compare->getInversePredicate(), b)) return APInt(1, 0);
    }
    if (const auto* operation = checked_operation(&instruction, 0)) {
      return at(operation->getOperandUse(0)).binaryOp(operation->getBinaryOp(), at(operation->getOperandUse(1)));
    }
    if (const auto* operation = checked_operation(&instruction, 1); operation && tracks(operation->getLHS())) {
      if (never_overflows(*operation, at(operation->getOperandUse(0)), at(operation->getOperandUse(1)))) {
        return APInt(1, 0);
      }
    }
    return ConstantRange::getFull(width(&instruction));
  }

  /// Evaluates every reachable instruction once. True if something that flows along a back edge may have changed.
  bool sweep(bool growing) {
    bool changed = false;
    for (const BasicBlock* block : result_.blocks_) {
      const bool heads_loop =
          any_of(predecessors(block), [&](const BasicBlock* from) { return is_back_edge(from, block); });
      if (!reached_.contains(block)) {
        if (none_of(predecessors(block), [&](const BasicBlock* from) { return can_flow(from, block); })) {
          changed |= heads_loop && sweeps_ == 0;
          continue;
        }
        reached_.insert(block);
        changed |= heads_loop || sweeps_ > 0;
      }
      for (const Instruction& instruction : *block) {
        if (!tracks(&instruction)) continue;
        ConstantRange range = evaluate(instruction);
        const auto* variable = heads_loop ? dyn_cast<PHINode>(&instruction) : nullptr;
        if (variable) range = within_drift(*variable, range);
        if (variable && growing) {
          const ConstantRange old = of(&instruction);
          if (old.contains(range)) continue;
          changed = true;
          range = range.unionWith(old, prefer_signed);
          if (!old.isEmptySet()) range = within_drift(*variable, widen(old, range));
          if (sweeps_ > sweeps_before_giving_up) range = ConstantRange::getFull(range.getBitWidth());
        }
        result_.values_.insert_or_assign(&instruction, std::move(range));
      }
    }
    return changed;
  }

  const ProductBounds& bounds_;
  Ranges& result_;
  DenseMap<const BasicBlock*, unsigned> order_;
  DenseSet<const BasicBlock*> reached_;
  std::vector<Guard> guards_;
  DenseMap<const Use*, int> nearest_guard_;
  unsigned sweeps_ = 0;
};

Ranges::Ranges(Function& function, const ProductBounds& bounds) { Solver(function, bounds, *this).solve(); }

bool Ranges::tracks(const Value* value) { return value->getType()->isIntegerTy() && width(value) <= 64; }

ConstantRange Ranges::of(const Value* value) const {
  const auto found = values_.find(value);
  return found == values_.end() || found->second.isEmptySet() ? given_range(value) : found->second;
}

ConstantRange Ranges::at(const Use& use) const {
  const auto found = uses_.find(&use);
  return found == uses_.end() || found->second.isEmptySet() ? of(use.get()) : found->second;
}

}  // namespace cupola::compiler
