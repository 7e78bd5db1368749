// Under strict checks, a register that may hold what was read from unset memory has a second one for its taint.
#pragma once

#include <map>
#include <set>

#include "cpu/ptx/syntax.hpp"
#include "cpu/runtime/abi.hpp"
#include "cpu/translate/builder.hpp"

namespace cupola::cpu::translate {

class Emitter;

class Taints {
 public:
  explicit Taints(Emitter& e);

  /// Call it before the instruction's guard is tested.
  void check_guard();
  /// Call it before the instruction's rule. Those that the next three serve start with results that have no taint.
  void propagate();

  /// `is_unset` is what the check of the access gave, if there was one.
  void load(const ptx::Operand& item, Value address, unsigned size, Value site, Value is_unset);
  /// A member is stored together with its neighbours, as when a structure is copied.
  void store(const ptx::Operand& item, Value address, unsigned size, Value site, bool is_member);
  Value of(const ptx::Operand& operand);
  void assign(const ptx::Operand& operand, Value taint);
  /// Whether the function also stores right beside this `[address]`.
  bool has_neighbours(const ptx::Operand& address) const;

 private:
  void find_suspects();
  Value slot(std::uint32_t reg);
  unsigned width(const ptx::Operand& operand) const;
  void require(Value taint, Use use);
  bool follow_hint();
  bool follow_move();
  void forget_results();

  Value bytes_of(Value taint);
  /// The same taint, for these bytes.
  Value only(Value taint, Value bytes);
  Value moved(Value taint, unsigned from, unsigned to, unsigned count);
  Value merged(Value a, Value b);
  Value computed(Value taint);
  Value through_logic(const ptx::Operand& operand, const ptx::Operand& other);
  Value through_bytes();
  Value of_result();

  Emitter& e_;
  std::vector<bool> suspects_;  ///< By register: it may ever have a taint.
  std::vector<Value> slots_;
  std::map<std::uint32_t, std::set<std::int64_t>> stored_offsets_;  ///< By the register of the address.
};

}  // namespace cupola::cpu::translate
