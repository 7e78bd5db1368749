// What the interpreter does differently in a tile kernel.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/frontend/builtins/builtin.hpp"

namespace cupola::compiler::tiles {

/// Calls a builtin by the rules of tiles. With no result, it is Python's own and the host has to call it.
std::optional<Value> call_builtin(Scope& e, std::string_view name, const Arguments& arguments);
const Builtin* find_member(const Type& owner, std::string_view name);

/// The type that can stand for either value. Nothing is promoted where paths join.
std::optional<Type> joined_type(const Value& a, const Value& b);
[[noreturn]] void refuse_join(const Value& a, const Value& b, std::string_view what);
/// The value of a variable that a loop assigns: its numbers have a dtype, and are no constants.
Value carried(const Value& value);

}  // namespace cupola::compiler::tiles
