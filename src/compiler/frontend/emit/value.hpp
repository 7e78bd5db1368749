// A value of the kernel language: a type, and a machine scalar for each of its parts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/emit/emitter.hpp"
#include "compiler/frontend/types/type.hpp"

namespace cupola::compiler {

struct Value {
  Type type;
  Regs parts;
  Object origin;  ///< The host's object, when the value is one of its constants.

  Reg reg() const { return parts.front(); }
  bool is(Kind kind) const { return type.is(kind); }
  /// Whether every part is a number known at compile time.
  bool known() const;
  /// Whether it is an integer, or a float that is known to hold one.
  bool whole() const { return type.is_integral() || (is(Kind::real) && reg().whole); }
  /// Whether the host can have the value: it is known, or is one of the host's own.
  bool fixed() const { return origin || known(); }
  /// Of a tuple or another type that is its members laid end to end.
  Value member(std::size_t index) const;
  std::vector<Value> members() const;
};
using Values = std::vector<Value>;

inline Value scalar(const Type& type, Reg reg) { return {type, {reg}}; }
inline Value truth_value(Reg reg) { return scalar(boolean, reg); }
inline Value index_value(Reg reg) { return scalar(int64, reg); }
inline Value static_value(const Type& type) { return {type, {}}; }
inline Value builtin_value(std::string_view name) { return static_value(builtin_type(name)); }
Value zero_value(const Type& type);

/// `members` end to end, as a value whose type is `shape` with their types filled in.
Value compose(TypeInfo shape, const Values& members);
inline Value tuple_value(const Values& members) { return compose({.kind = Kind::tuple}, members); }
inline Value list_value(const Values& members) { return compose({.kind = Kind::tuple, .label = "list"}, members); }
/// A list if `model` is one, and else a plain tuple.
inline Value sequence_like(const Value& model, const Values& members) {
  return model.type.is_list() ? list_value(members) : tuple_value(members);
}
/// A tuple of int64.
Value index_tuple(const Regs& regs);

std::vector<Type> types_of(const Values& values);
/// As in "(int64, float32)".
std::string describe(const Values& values);

}  // namespace cupola::compiler
