// Python's integers have 64 bits and the GPU's have 32. An operation is narrowed when its result provably fits in 32
// bits, or when nothing reads its high half. An index into an array that spans fewer than 2^31 items is read only in
// its low half, however it was computed, because the access must be in bounds, unless the device is to check that.
#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/llvm/markers.hpp"
#include "compiler/llvm/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

bool is_wide(const Value* value) { return value->getType()->isIntegerTy(64); }

bool fits_signed(const ConstantRange& range) { return !range.isEmptySet() && range.getMinSignedBits() <= 32; }
bool fits_unsigned(const ConstantRange& range) { return !range.isEmptySet() && range.getActiveBits() <= 32; }
bool fits(const ConstantRange& range) { return fits_signed(range) || fits_unsigned(range); }

ConstantRange up_to(std::uint64_t magnitude) { return {-APInt(64, magnitude), APInt(64, magnitude + 1)}; }

const ConstantRange& any_offset() {
  static const ConstantRange range = up_to(2 * small_limit - 1);
  return range;
}

/// How the low half of an operation's result follows from the low halves of its operands.
enum class Form : std::uint8_t {
  none,         ///< It does not.
  modular,      ///< Whatever the operands' high halves are.
  as_signed,    ///< The operands fit in an int32.
  as_unsigned,  ///< The operands fit in a uint32.
};

/// Decides which operations to narrow.
class Plan {
 public:
  Plan(const Ranges& ranges, const KernelBounds& bounds) : ranges_(ranges), bounds_(bounds) {
    for (BasicBlock* block : ranges.blocks()) {
      for (Instruction& instruction : *block) {
        instructions_.push_back(&instruction);
        if (const Form form = find_form(instruction); form != Form::none) forms_[&instruction] = form;
      }
    }
    find_wild_values();
    if (bounds.trusts_indices) find_offsets();
    keep_wide_where_needed();
    for (const Instruction* instruction : reverse(instructions_)) prove_no_overflow(*instruction);
  }

  const std::vector<Instruction*>& instructions() const { return instructions_; }
  Form form(const Value* value) const { return forms_.lookup(value); }
  /// Whether the narrow form of an addition, subtraction or multiplication stays within an int32.
  bool stays_signed(const Instruction* instruction) const { return no_overflow_.contains(instruction); }

 private:
  Form form_by_operands(const Instruction& instruction, bool allow_signed) const {
    const auto both = [&](auto test) {
      return test(ranges_.at(instruction.getOperandUse(0))) &&
             (isa<CastInst>(instruction) || test(ranges_.at(instruction.getOperandUse(1))));
    };
    if (allow_signed && both(fits_signed)) return Form::as_signed;
    return both(fits_unsigned) ? Form::as_unsigned : Form::none;
  }

  Form find_form(const Instruction& instruction) const {
    if (isa<ICmpInst, TruncInst, SIToFPInst, UIToFPInst>(instruction)) {
      if (!is_wide(instruction.getOperand(0))) return Form::none;
      if (isa<TruncInst>(instruction))
        return instruction.getType()->getIntegerBitWidth() <= 32 ? Form::modular : Form::none;
      return form_by_operands(instruction, !isa<UIToFPInst>(instruction));
    }
    if (!is_wide(&instruction)) return Form::none;
    const auto short_shift = [&] { return ranges_.at(instruction.getOperandUse(1)).getUnsignedMax().ult(32); };
    switch (instruction.getOpcode()) {
      case Instruction::Add:
      case Instruction::Sub:
      case Instruction::Mul:
      case Instruction::And:
      case Instruction::Or:
      case Instruction::Xor:
      case Instruction::PHI:
      case Instruction::Select:
        return Form::modular;
      case Instruction::SExt:
      case Instruction::ZExt:
        return instruction.getOperand(0)->getType()->getIntegerBitWidth() <= 32 ? Form::modular : Form::none;
      case Instruction::Shl:
        return short_shift() ? Form::modular : Form::none;
      case Instruction::LShr:
      case Instruction::AShr:
        return short_shift() ? form_by_operands(instruction, instruction.getOpcode() == Instruction::AShr) : Form::none;
      case Instruction::UDiv:
      case Instruction::URem:
        return form_by_operands(instruction, false);
      case Instruction::SDiv:
      case Instruction::SRem:  // The least int32 divided by -1 would overflow.
        return form_by_operands(instruction, any_offset().contains(ranges_.at(instruction.getOperandUse(0))));
      default:
        return find_form_of_call(instruction);
    }
  }

  Form find_form_of_call(const Instruction& call) const {
    if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) return form_by_operands(call, extreme->isSigned());
    if (const auto* intrinsic = dyn_cast<IntrinsicInst>(&call);
        intrinsic && intrinsic->getIntrinsicID() == Intrinsic::abs) {
      return fits_signed(ranges_.at(call.getOperandUse(0))) ? Form::as_signed : Form::none;
    }
    switch (marker_of(&call)) {
      case Marker::none:
        return Form::none;
      case Marker::wrap_index:
        if (!bounds_.trusts_indices && !fits_signed(ranges_.at(call.getOperandUse(0)))) return Form::none;
        return fits_signed(ranges_.at(call.getOperandUse(1))) ? Form::modular : Form::none;
      default:
        return form_by_operands(call, true);
    }
  }

  /// A value is wild if a large number went into it, and not just sums and products of small ones. Such an index is
  /// left whole: if it is garbage, the access then faults instead of landing on some valid item.
  void find_wild_values() {
    SmallVector<const Instruction*> pending;
    const auto taint = [&](const Use& use) {
      const auto* user = cast<Instruction>(use.getUser());
      if (form(user) == Form::modular && is_wide(user) && !fits(ranges_.at(use)) && !fits(ranges_.of(user)) &&
          wild_.insert(user).second) {
        pending.push_back(user);
      }
    };
    for (const Instruction* instruction : instructions_) {
      for (const Use& use : instruction->operands()) {
        if (is_wide(use.get()) && form(use.get()) == Form::none) taint(use);
      }
    }
    while (!pending.empty()) for_each(pending.pop_back_val()->uses(), taint);
    for (const Instruction* instruction : wild_) {
      if (marker_of(instruction) == Marker::wrap_index) forms_.erase(instruction);
    }
  }

  void find_offsets() {
    for (const Instruction* instruction : instructions_) {
      const auto* address = dyn_cast<GetElementPtrInst>(instruction);
      if (!address || !address->isInBounds()) continue;
      auto step = gep_type_begin(address);
      for (const Use& index : address->indices()) {
        if (is_wide(index.get()) && !wild_.contains(dyn_cast<Instruction>(index.get())) && step.isSequential() &&
            bounds_.spans_32_bits(address->getPointerOperand(),
                                  step.getSequentialElementStride(address->getDataLayout()))) {
          expected_.try_emplace(&index, any_offset());
        }
        ++step;
      }
    }
  }

  /// An operation whose result may not fit stays wide if any reader needs its high half.
  void keep_wide_where_needed() {
    SmallVector<const Instruction*> pending;
    for (const Instruction* instruction : instructions_) {
      if (form(instruction) == Form::none) pending.push_back(instruction);
    }
    while (!pending.empty()) {
      for (const Use& use : pending.pop_back_val()->operands()) {
        const auto* operand = dyn_cast<Instruction>(use.get());
        if (!operand || !is_wide(operand) || expected_.contains(&use) || fits(ranges_.of(operand))) continue;
        if (marker_of(operand) != Marker::wrap_index && forms_.erase(operand)) pending.push_back(operand);
      }
    }
  }

  /// The values that an operation's result has whenever it matters, since all its users lead to accesses in bounds.
  ConstantRange expected_of(const Instruction& instruction) const {
    ConstantRange expected = ConstantRange::getEmpty(64);
    for (const Use& use : instruction.uses()) {
      const auto found = expected_.find(&use);
      if (found == expected_.end()) return ranges_.of(&instruction);
      expected = expected.unionWith(found->second, ConstantRange::Signed);
    }
    return expected.intersectWith(ranges_.of(&instruction), ConstantRange::Signed);
  }

  /// Works back from addresses to the operations that cannot overflow. LLVM needs to know of them to turn indexing
  /// into pointer increments and constant offsets.
  void prove_no_overflow(const Instruction& instruction) {
    if (form(&instruction) != Form::modular) return;
    if (marker_of(&instruction) == Marker::wrap_index) {
      if (!bounds_.trusts_indices) return;
      const bool small = ranges_.at(instruction.getOperandUse(1)).getSignedMax().slt(small_limit);
      expected_.try_emplace(&instruction.getOperandUse(0), small ? up_to(small_limit - 1) : any_offset());
      return;
    }
    const unsigned opcode = instruction.getOpcode();
    if (opcode != Instruction::Add && opcode != Instruction::Sub && opcode != Instruction::Mul) return;
    const ConstantRange result = expected_of(instruction);
    if (!fits_signed(result)) return;

    bool operands_fit = true;
    for (const Use& use : instruction.operands()) {
      ConstantRange operand = ranges_.at(use);
      if (!fits(ranges_.of(&instruction))) {
        operand = operand.intersectWith(solve_for(use, result), ConstantRange::Signed);
        if (!operand.isEmptySet()) expected_.try_emplace(&use, operand);
      }
      operands_fit = operands_fit && fits_signed(operand);
    }
    if (operands_fit) no_overflow_.insert(&instruction);
  }

  /// The values of one operand that can give `result`.
  ConstantRange solve_for(const Use& use, const ConstantRange& result) const {
    const auto* operation = cast<BinaryOperator>(use.getUser());
    if (operation->hasNoSignedWrap())
      return any_offset();  // The frontend's address arithmetic: each term is in bounds.
    const ConstantRange other = ranges_.at(operation->getOperandUse(1 - use.getOperandNo()));
    if (operation->getOpcode() == Instruction::Add) return result.sub(other);
    if (operation->getOpcode() == Instruction::Sub)
      return use.getOperandNo() == 0 ? result.add(other) : other.sub(result);
    if (ranges_.of(operation).isFullSet()) return ConstantRange::getFull(64);
    const std::uint64_t least_factor = std::max<std::uint64_t>(other.abs().getUnsignedMin().getZExtValue(), 1);
    return up_to(result.abs().getUnsignedMax().getZExtValue() / least_factor);
  }

  const Ranges& ranges_;
  const KernelBounds& bounds_;
  std::vector<Instruction*> instructions_;
  DenseMap<const Value*, Form> forms_;
  DenseSet<const Instruction*> wild_;
  DenseSet<const Instruction*> no_overflow_;
  DenseMap<const Use*, ConstantRange> expected_;
};

/// Carries out a plan. The old instructions stay until the end, because the ranges refer to them.
class Rewriter {
 public:
  Rewriter(Function& function, const Ranges& ranges, const Plan& plan)
      : function_(function), ranges_(ranges), plan_(plan), builder_(function.getContext()) {}

  void run() {
    for (Instruction* instruction : plan_.instructions()) {
      builder_.SetInsertPoint(instruction);
      if (plan_.form(instruction) == Form::none) {
        improve_wide(*instruction);
      } else if (is_wide(instruction)) {
        Value* narrow = emit_narrow(*instruction);
        low_halves_[instruction] = narrow;
        replacements_.emplace_back(instruction, extend(*instruction, narrow));
      } else {
        replacements_.emplace_back(instruction, emit_reader(*instruction));
      }
    }
    for (const auto& [wide, narrow] : phis_) {
      for (const Use& use : wide->incoming_values()) narrow->addIncoming(low(use.get()), wide->getIncomingBlock(use));
    }
    for (const auto& [old, replacement] : reverse(replacements_)) old->replaceAllUsesWith(replacement);
    for (const auto& [old, replacement] : replacements_) old->eraseFromParent();
  }

 private:
  Value* low(Value* value) {
    if (Value* known = low_halves_.lookup(value)) return known;
    auto* definition = dyn_cast<Instruction>(value);
    const auto place =
        definition ? *definition->getInsertionPointAfterDef() : function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca();
    IRBuilder<> builder(&*place);
    return low_halves_[value] = builder.CreateTrunc(value, builder.getInt32Ty());
  }

  Value* extend(Instruction& wide, Value* narrow) {
    if (isa<PHINode>(wide)) builder_.SetInsertPoint(wide.getParent()->getFirstInsertionPt());
    const ConstantRange range = ranges_.of(&wide);
    const bool is_unsigned = fits_unsigned(range) && !fits_signed(range) && marker_of(&wide) != Marker::wrap_index;
    return builder_.CreateIntCast(narrow, wide.getType(), !is_unsigned);
  }

  ConstantRange operand_range(const Instruction& instruction, unsigned index) const {
    return ranges_.at(instruction.getOperandUse(index));
  }

  bool operands_are_natural(const Instruction& instruction) const {
    return operand_range(instruction, 0).isAllNonNegative() && operand_range(instruction, 1).isAllNonNegative();
  }

  static Instruction::BinaryOps unsigned_opcode(Instruction::BinaryOps opcode) {
    if (opcode == Instruction::SDiv) return Instruction::UDiv;
    if (opcode == Instruction::SRem) return Instruction::URem;
    return opcode == Instruction::AShr ? Instruction::LShr : opcode;
  }

  Value* emit_binary(const BinaryOperator& operation) {
    const bool natural = operands_are_natural(operation);
    auto* narrow = BinaryOperator::Create(natural ? unsigned_opcode(operation.getOpcode()) : operation.getOpcode(),
                                          low(operation.getOperand(0)), low(operation.getOperand(1)));
    const bool in_range = natural && isa<OverflowingBinaryOperator>(narrow) &&
                          fits_unsigned(operand_range(operation, 0)) && fits_unsigned(operand_range(operation, 1)) &&
                          fits_unsigned(ranges_.of(&operation));
    const bool small_shift =
        operation.getOpcode() == Instruction::Shl && in_range && fits_signed(ranges_.of(&operation));
    if (plan_.stays_signed(&operation) || small_shift) narrow->setHasNoSignedWrap();
    if (in_range || (natural && plan_.stays_signed(&operation) && operation.getOpcode() != Instruction::Sub)) {
      narrow->setHasNoUnsignedWrap();
    }
    return builder_.Insert(narrow);
  }

  /// Recognises the neighbours on a ring: `(i - 1) % n`, `(i + step) % n` for a short step, and `(i + k + n) % n`.
  bool is_periodic(const Instruction& modulo) const {
    const auto* sum = dyn_cast<BinaryOperator>(modulo.getOperand(0));
    const Value* period = modulo.getOperand(1);
    if (marker_of(&modulo) != Marker::floor_mod || plan_.form(&modulo) != Form::as_signed || isa<Constant>(period) ||
        operand_range(modulo, 1).getUnsignedMax().uge(small_limit) || !sum ||
        (sum->getOpcode() != Instruction::Add && sum->getOpcode() != Instruction::Sub)) {
      return false;
    }
    return any_of(sum->operands(),
                  [&](const Use& term) { return term == period || up_to(16).contains(ranges_.at(term)); });
  }

  Value* emit_narrow(Instruction& wide) {
    const auto operand = [&](unsigned index) { return low(wide.getOperand(index)); };
    if (const auto* operation = dyn_cast<BinaryOperator>(&wide)) return emit_binary(*operation);
    if (isa<CastInst>(wide))
      return builder_.CreateIntCast(wide.getOperand(0), builder_.getInt32Ty(), isa<SExtInst>(wide));
    if (isa<SelectInst>(wide)) return builder_.CreateSelect(wide.getOperand(0), operand(1), operand(2));
    if (auto* phi = dyn_cast<PHINode>(&wide)) {
      return phis_.emplace_back(phi, builder_.CreatePHI(builder_.getInt32Ty(), phi->getNumIncomingValues())).second;
    }
    if (is_periodic(wide)) return emit_periodic_modulo(builder_, operand(0), operand(1));
    if (const Marker marker = marker_of(&wide); marker != Marker::none) {
      return emit_marker(builder_, marker, operand(0), operand(1), operand_range(wide, 0), operand_range(wide, 1));
    }
    Intrinsic::ID id = cast<IntrinsicInst>(wide).getIntrinsicID();
    if (id == Intrinsic::abs) return builder_.CreateBinaryIntrinsic(id, operand(0), builder_.getFalse());
    if (plan_.form(&wide) == Form::as_unsigned && id == Intrinsic::smin) id = Intrinsic::umin;
    if (plan_.form(&wide) == Form::as_unsigned && id == Intrinsic::smax) id = Intrinsic::umax;
    return builder_.CreateBinaryIntrinsic(id, operand(0), operand(1));
  }

  /// For an instruction that takes 64 bits and gives something else.
  Value* emit_reader(const Instruction& reader) {
    const bool is_signed = plan_.form(&reader) == Form::as_signed;
    Value* first = low(reader.getOperand(0));
    if (const auto* compare = dyn_cast<ICmpInst>(&reader)) {
      return builder_.CreateICmp(is_signed ? compare->getPredicate() : compare->getUnsignedPredicate(), first,
                                 low(reader.getOperand(1)));
    }
    if (isa<TruncInst>(reader)) return builder_.CreateTrunc(first, reader.getType());
    return is_signed ? builder_.CreateSIToFP(first, reader.getType()) : builder_.CreateUIToFP(first, reader.getType());
  }

  /// Passes on what the ranges say about an instruction that keeps its width.
  void improve_wide(Instruction& instruction) {
    if (const Marker marker = marker_of(&instruction); marker != Marker::none) {
      replacements_.emplace_back(&instruction,
                                 emit_marker(builder_, marker, instruction.getOperand(0), instruction.getOperand(1),
                                             operand_range(instruction, 0), operand_range(instruction, 1)));
    } else {
      note_no_overflow(instruction, ranges_);
    }
  }

  Function& function_;
  const Ranges& ranges_;
  const Plan& plan_;
  IRBuilder<> builder_;
  DenseMap<const Value*, Value*> low_halves_;
  SmallVector<std::pair<PHINode*, PHINode*>> phis_;
  SmallVector<std::pair<Instruction*, Value*>> replacements_;
};

}  // namespace

void narrow_integers(Function& function, const KernelBounds& bounds) {
  const Ranges ranges(function, bounds.products);
  Rewriter(function, ranges, Plan(ranges, bounds)).run();
}

}  // namespace cupola::compiler
