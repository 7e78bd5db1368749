// Two accesses that touch one item agree in each index, and so in each digit of it, as `i * n + j` has the digits `i`
// and `j` if `j` is below `n`. The proof asks whether the digits that all accesses have in common tell the thread.
#include "compiler/analysis/ownership.hpp"

#include <numeric>

#include "compiler/analysis/intervals.hpp"
#include "compiler/backend/facts.hpp"

namespace cupola::compiler {
namespace {

using namespace mlir;

constexpr unsigned deepest = 8;

/// A constant, unless it has a value.
struct Base {
  Value value;
  std::int64_t number = 0;
  bool operator==(const Base&) const = default;
};

Base base_of(Value value) { return constant_of(value) ? Base{nullptr, *constant_of(value)} : Base{value}; }

struct Digit {
  unsigned axis;
  SmallVector<std::pair<Base, bool>, 2> path;  ///< The divisions that lead to it, and whether it is their remainder.
  LinearIndex index;
  bool operator==(const Digit&) const = default;
};

class Prover {
 public:
  explicit Prover(kernel::ThreadsOp threads) : threads_(threads) {}

  SmallVector<Digit> digits_of(const Item& item) {
    SmallVector<Digit> digits;
    for (const auto& [axis, index] : llvm::enumerate(item.indices))
      split({static_cast<unsigned>(axis), {}, index}, digits);
    return digits;
  }

  bool tell_the_thread(ArrayRef<Digit> digits) {
    for (std::size_t count = SIZE_MAX; std::exchange(count, told_.size()) != told_.size();) {
      for (const Digit& digit : digits) learn(digit.index);
      for (const Value value : llvm::to_vector(told_)) learn_from(value);
    }
    return llvm::all_of(llvm::seq(3U), [&](unsigned axis) {
      return told_.contains(threads_.getId(axis)) || constant_of(threads_.getLimits()[axis]).value_or(2) <= 1;
    });
  }

 private:
  /// The values that a term is below, if it is never negative.
  SmallVector<Value> limits_of(Value term) {
    SmallVector<Value> limits;
    if (const auto axis = threads_.getAxisOf(term)) limits.push_back(threads_.getLimits()[*axis]);
    if (auto loop = loop_counted_by(term); loop && is_natural(loop.getLowerBound())) {
      limits.push_back(loop.getUpperBound());
    }
    // Nothing comes of a negative divisor, since no index has the room for it.
    if (auto rest = term.getDefiningOp<kernel::FloorModOp>()) limits.push_back(rest.getDivisor());
    for (std::size_t i = 0; i < limits.size() && i < 4 * deepest; ++i) {
      if (auto least = limits[i].getDefiningOp<arith::MinSIOp>()) llvm::append_range(limits, least->getOperands());
    }
    return limits;
  }

  bool is_natural(Value value) { return constant_of(value) ? *constant_of(value) >= 0 : !limits_of(value).empty(); }

  /// Whether an index lies in [0, base).
  bool is_digit(const LinearIndex& index, const Base& base) {
    if (index.constant < 0 || index.constant >= static_cast<std::int64_t>(small_limit)) return false;
    if (base.value) {
      if (index.terms.size() != 1 || index.terms.front().second != 1) return false;
      return llvm::any_of(limits_of(index.terms.front().first), [&](Value limit) {
        LinearIndex room = LinearIndex::of(base.value);
        room.add(LinearIndex::of(limit), -1);
        return room.terms.empty() && room.constant >= index.constant;
      });
    }
    __int128 greatest = index.constant;
    for (const auto& [term, factor] : index.terms) {
      std::int64_t least_limit = INT64_MAX;
      for (const Value limit : limits_of(term))
        least_limit = std::min(least_limit, constant_of(limit).value_or(INT64_MAX));
      if (factor < 0 || least_limit < 1 || least_limit > static_cast<std::int64_t>(small_limit)) return false;
      greatest += static_cast<__int128>(factor) * (least_limit - 1);
    }
    return greatest < base.number;
  }

  void split(const Digit& whole, SmallVector<Digit>& digits) {
    if (digits.size() > 16 * deepest) return;
    digits.push_back(whole);
    const auto divide = [&](const Base& base, const LinearIndex* quotient, const LinearIndex& remainder) {
      if (!is_digit(remainder, base)) return;
      for (const LinearIndex* part : {quotient, &remainder}) {
        Digit digit = {whole.axis, whole.path, part ? *part : LinearIndex()};
        digit.path.emplace_back(base, part == &remainder);
        if (part) split(digit, digits);
      }
    };
    for (const auto& [term, factor] : whole.index.terms) {
      LinearIndex rest = whole.index;
      rest.terms.erase(term);
      auto product = term.getDefiningOp<arith::MulIOp>();
      for (unsigned side = 0; product && factor == 1 && side < 2; ++side) {
        const LinearIndex quotient = LinearIndex::of(product->getOperand(1 - side));
        if (threads_.isUniform(product->getOperand(side))) divide({product->getOperand(side)}, &quotient, rest);
      }
      auto loop = loop_counted_by(term);
      if (loop && factor == 1 && rest == LinearIndex() && threads_.isUniform(loop.getStep())) {
        divide(base_of(loop.getStep()), nullptr, LinearIndex::of(loop.getLowerBound()));
      }
      if (factor <= 1) continue;
      LinearIndex quotient = {kernel::floor_quotient(whole.index.constant, factor)};
      for (const auto& [other, times] : whole.index.terms) {
        if (times % factor == 0) quotient.terms[other] = times / factor;
      }
      rest = whole.index;
      rest.add(quotient, -factor);
      divide({nullptr, factor}, &quotient, rest);
    }
  }

  /// Whether two threads that agree in all that is told agree in this.
  bool follows(Value value, unsigned depth = 0) {
    if (threads_.isUniform(value) || told_.contains(value)) return true;
    Operation* op = value.getDefiningOp();
    return op && depth < deepest && (is_arithmetic(op) || op->hasAttr(kernel::constant_attribute)) &&
           llvm::all_of(op->getOperands(), [&](Value operand) { return follows(operand, depth + 1); });
  }

  void learn(const LinearIndex& index) {
    SmallVector<Value> open;
    for (const auto& [term, factor] : index.terms) {
      if (!follows(term)) open.push_back(term);
      if (!follows(term) && llvm::AbsoluteValue(factor) >= small_limit) return;
    }
    if (open.size() == 1) told_.insert(open.front());
  }

  /// A quotient and its remainder tell the dividend.
  void learn_from(Value value) {
    auto quotient = value.getDefiningOp<kernel::FloorDivOp>();
    if (!quotient || !threads_.isUniform(quotient.getDivisor())) return;
    for (Operation* user : quotient.getDividend().getUsers()) {
      const bool is_remainder =
          isa<kernel::FloorModOp>(user) && llvm::equal(user->getOperands(), quotient->getOperands());
      if (is_remainder && told_.contains(user->getResult(0))) return learn(LinearIndex::of(quotient.getDividend()));
    }
  }

  kernel::ThreadsOp threads_;
  llvm::SetVector<Value> told_;
};

}  // namespace

bool are_owned(ArrayRef<Item> items, kernel::ThreadsOp threads) {
  Prover prover(threads);
  SmallVector<Digit> common = prover.digits_of(items.front());
  for (const Item& item : items.drop_front()) {
    const SmallVector<Digit> digits = prover.digits_of(item);
    llvm::erase_if(common, [&](const Digit& digit) { return !llvm::is_contained(digits, digit); });
  }
  return prover.tell_the_thread(common);
}

bool are_apart(const Item& a, const Item& b) {
  return llvm::any_of(llvm::zip(a.indices, b.indices), [](const auto& pair) {
    const auto& [left, right] = pair;
    if (!left.has_terms_of(right) || left.constant < 0 || right.constant < 0) return false;
    std::uint64_t step = 0;
    for (const auto& [term, factor] : left.terms) step = std::gcd(step, llvm::AbsoluteValue(factor));
    const std::uint64_t distance = llvm::AbsoluteValue(left.constant - right.constant);
    return step == 0 ? distance != 0 : distance % step != 0;
  });
}

}  // namespace cupola::compiler
