// What the interpreter does differently in a tile kernel.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/frontend/builtins/builtin.hpp"

namespace cupola::compiler::tiles {

/// Calls a builtin by the rules of tiles. With no result, it is Python's own and the host has to call it.
std::optional<Value> call_builtin(Scope& e, std::string_view name, const Arguments& arguments);
const Builtin* find_member(const Type& owner, std::string_view name);

/// The arguments of `f(*items)`. The keywords of `f(**keywords)` come as the last item.
Arguments spread(Values items);
/// Moves the keywords that are none of the `names` into a dictionary.
Value take_keywords(Arguments& arguments, const std::vector<std::string_view>& names);

/// The type that can stand for either value. Nothing is promoted where paths join, but the operands of `and` and `or`
/// may be any scalars. If there is none, it is the type of an `unusable` value.
Type joined_type(const Value& a, const Value& b, std::string_view what, bool is_variable);
/// What a variable holds if reading it is to be this error.
Value unusable(const std::string& error);
inline bool is_unusable(const Type& type) { return type.is(Kind::handle) && type->count < 0; }
/// The value of a variable that a loop assigns: its numbers have a dtype, and are no constants.
Value carried(const Value& value);

}  // namespace cupola::compiler::tiles
