// An address has 64 bits, and only 32 in shared and local memory, so an index that is far enough out wraps round into
// its array. Here such an index is held at a distance from which it cannot. Indices that are seen to be near stay as
// they are.
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IRBuilder.h>

#include "compiler/llvm/address_spaces.hpp"
#include "compiler/llvm/passes.hpp"

namespace cupola::compiler {
namespace {

using namespace llvm;

// In bytes.
constexpr std::uint64_t farthest_in_32_bits = (std::uint64_t{1} << 31) - (1 << 24);
constexpr std::uint64_t farthest_in_64_bits = std::uint64_t{3} << 62;
/// For an index that an extent or a stride will multiply. It is odd, so that no power of two makes it vanish.
constexpr std::uint64_t farthest_factor = 0x19e'3779'b97f;
/// Enough for any thread's index in a grid. Such numbers reach 2^64 bytes only in rows of many megabytes.
constexpr unsigned modest_bits = 42;

/// The arithmetic that lowering writes for an address.
BinaryOperator* as_term(Value* value) {
  auto* operation = dyn_cast<BinaryOperator>(value);
  const bool is_term = operation && is_contained({Instruction::Add, Instruction::Mul}, operation->getOpcode());
  return is_term && operation->hasNoSignedWrap() ? operation : nullptr;
}

class Plan {
 public:
  Plan(Function& function, const KernelBounds& bounds) : ranges_(function, bounds.products) {
    for (BasicBlock* block : ranges_.blocks()) {
      for (Instruction& instruction : *block) {
        if (auto* address = dyn_cast<GetElementPtrInst>(&instruction); address && address->isInBounds()) add(*address);
      }
    }
  }

  MapVector<Use*, std::uint64_t> limits;

 private:
  void add(GetElementPtrInst& address) {
    auto step = gep_type_begin(address);
    for (Use& index : address.indices()) {
      if (index->getType()->isIntegerTy(64) && !isa<Constant>(index) && step.isSequential()) {
        const std::uint64_t bytes =
            std::max<std::uint64_t>(step.getSequentialElementStride(address.getDataLayout()), 1);
        const Spaces spaces = spaces_of(address.getPointerOperand());
        const bool is_wide = limit_factors(index, false);
        if ((spaces.shared || spaces.local || spaces.constant) && !spaces.global) {
          limit(index, farthest_in_32_bits / bytes);
        } else if (is_wide && bytes > 1) {
          limit(index, farthest_in_64_bits / bytes);
        }
      }
      ++step;
    }
  }

  void limit(Use& use, std::uint64_t most) {
    if (ranges_.at(use).abs().getUnsignedMax().ugt(most)) limits.try_emplace(&use, most);
  }

  bool may_overflow(const BinaryOperator& product) const {
    const auto factor = [&](unsigned index) { return ranges_.at(product.getOperandUse(index)).signExtend(128); };
    return factor(0).multiply(factor(1)).getMinSignedBits() > 64;
  }

  /// Returns whether any index that went into the value is more than modest.
  bool limit_factors(Use& use, bool is_factor, unsigned depth = 0) {
    constexpr unsigned deepest = 12;
    if (ranges_.at(use).getMinSignedBits() <= modest_bits) return false;
    BinaryOperator* term = depth < deepest ? as_term(use) : nullptr;
    if (!term) {
      if (is_factor) limit(use, farthest_factor);
      return true;
    }
    is_factor |= term->getOpcode() == Instruction::Mul && may_overflow(*term);
    const bool first = limit_factors(term->getOperandUse(0), is_factor, depth + 1);
    return limit_factors(term->getOperandUse(1), is_factor, depth + 1) || first;
  }

  const Ranges ranges_;
};

}  // namespace

void keep_indices_far(Function& function, const KernelBounds& bounds) {
  for (const auto& [use, most] : Plan(function, bounds).limits) {
    IRBuilder<> builder(cast<Instruction>(use->getUser()));
    Value* below = builder.CreateBinaryIntrinsic(Intrinsic::smin, *use, builder.getInt64(most));
    use->set(builder.CreateBinaryIntrinsic(Intrinsic::smax, below, builder.getInt64(-most)));
  }
}

}  // namespace cupola::compiler
