// What `Options::numpy_rules` changes: NumPy 2's result types, beside which Python's own numbers are weak.
#pragma once

#include "compiler/frontend/builtins/builtin.hpp"

namespace cupola::compiler {

/// Lowers an operator on numbers with its operands, and its result, in the type that NumPy uses.
Value with_numpy_types(Call& c, Value (*lower)(Call&));
/// `value` as a `type`. As in NumPy, it is an OverflowError if that cannot hold a weak integer, where `wanted` holds.
Value fitted(Scope& e, const Value& value, const Type& type, Reg wanted = bit(true));

/// Whether the library has a form of the builtin for these rules, named "numpy_rules:" and its name.
bool has_own_numpy_form(std::string_view builtin, const Values& arguments);

/// The numbers in `value` as Python's own. Under the other rules it stays as it is.
Value as_python(Scope& e, const Value& value);
/// The result of a builtin, made weak if Python gives one of its own numbers there.
Value as_python_gives(Scope& e, std::string_view builtin, const Values& arguments, const Value& result);

/// The type that can stand for either value, under whichever rules are in force.
std::optional<Type> joined_type(Scope& e, const Value& a, const Value& b);

}  // namespace cupola::compiler
