// The table of builtins. One entry gives a builtin's name, parameters and lowering; its result type is the type of
// what the lowering returns, so there is no separate typing rule to keep in step.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontend/emit/scope.hpp"

namespace cupola::compiler {

/// The operators that some lowering has to tell apart.
enum class Operator : std::uint8_t { none, other, add, sub, mul, truediv, floordiv, mod, pow, pos, neg, identity };

/// What tells apart the builtins that share a lowering, where a template's argument would not do.
struct Details {
  bool is_attribute = false;
  /// What does the work: an operation of MLIR, a function of libdevice, a word of PTX or another builtin.
  std::string_view target;
  Operator op = Operator::none;
  std::string_view symbol;  ///< Of an operator, as the source spells it.
  std::size_t row = 0;      ///< In the longer table that the entry was made from.
};

inline constexpr Details attribute = {.is_attribute = true};

struct Call {
  /// Argument `index`, or None if it was left out.
  const Value& operator[](std::size_t index) const { return arguments[index]; }
  bool has(std::size_t index) const { return !arguments[index].is(Kind::none); }
  /// The argument as a number, out of an optional or an `IntEnum`.
  Value number(std::size_t index) const;
  /// Reports that the builtin does not take such arguments.
  [[noreturn]] void refuse(std::string_view hint = {}) const;

  Scope& e;
  std::string_view name;
  const Details& details;
  Values arguments;
};

struct Builtin {
  /// As Python names it. A member is "family.name", for a family such as "array" or "complex", or a builtin's name.
  /// "vector:name" and "generator:name" take the place of "name" for such arguments.
  std::string_view name;
  /// Names, separated by spaces. One that ends in '?' may be left out. A last "*name" gathers further arguments into
  /// a tuple, and the names after it are keywords only.
  std::string_view parameters;
  Value (*lower)(Call&);
  Details details = {};
};

const Builtin* find_builtin(std::string_view name);
const Builtin* find_builtin(std::string_view name, const Values& arguments);
/// The method or attribute `name` of values of a type.
const Builtin* find_member(const Type& owner, std::string_view name);
Value lower_builtin(Scope& e, const Builtin& builtin, const Arguments& arguments);

/// A field of an instance, a vector or a record, or of each in an array.
std::optional<Value> field_named(Scope& e, const Value& owner, std::string_view name);

/// Matches arguments to parameters as Python does. The first `positional` names can be given by position; further
/// positional arguments go to `surplus` if there is one.
std::vector<std::optional<Value>> bind_arguments(std::string_view callee, const std::vector<std::string_view>& names,
                                                 std::size_t positional, const Arguments& arguments,
                                                 Values* surplus = nullptr);

// One table for each topic.
extern const std::span<const Builtin> operator_builtins, comparison_builtins, number_builtins, math_builtins,
    sequence_builtins, iteration_builtins, array_builtins, numpy_builtins, object_builtins, print_builtins,
    format_builtins, thread_builtins, memory_builtins, atomic_builtins, ptx_builtins, generator_builtins,
    vector_builtins, value_builtins, pointer_builtins;

}  // namespace cupola::compiler
