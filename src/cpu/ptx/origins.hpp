// Finds the variable that each address was computed from, so that an index cannot stray into another unnoticed.
#pragma once

#include "cpu/ptx/syntax.hpp"

namespace cupola::cpu::ptx {

/// A variable, or one of the arrays that a compiler has packed into a function's local variable.
struct Origin {
  Operand::Kind kind = Operand::Kind::variable;  ///< With `index`, as in an operand that names the variable.
  std::uint32_t index = none;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  ///< 0 for the whole variable.

  bool operator==(const Origin&) const = default;
};

class Origins {
 public:
  explicit Origins(const Function& function);

  /// That of a register or a name, if there is no doubt about it.
  std::optional<Origin> find(const Operand& operand) const;

 private:
  struct Knowledge {
    /// A difference may be the distance to another variable.
    enum class Kind : std::uint8_t { unset, number, difference, address, anything };
    Kind kind = Kind::unset;
    Origin origin;

    bool is_tainted() const { return kind >= Kind::address; }
    bool operator==(const Knowledge&) const = default;
  };

  void find_packed_arrays();
  Knowledge of(const Operand& operand) const;
  Knowledge result(const Instruction& instruction) const;
  static Knowledge join(const Knowledge& a, const Knowledge& b);
  static Knowledge sum(const Knowledge& a, const Knowledge& b);

  const Function& function_;
  std::map<const Instruction*, Origin> packed_;  ///< By the instruction that takes the array's address.
  std::vector<Knowledge> registers_;
};

}  // namespace cupola::cpu::ptx
