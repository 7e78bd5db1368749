#include "compiler/frontend/emit/value.hpp"

#include <algorithm>

namespace cupola::compiler {

bool Value::known() const {
  return std::all_of(parts.begin(), parts.end(), [](const Reg& reg) { return reg.known() && !is_tile(reg.repr); });
}

Value Value::member(std::size_t index) const {
  const auto first = parts.begin() + type->starts[index];
  const Type& wanted = type->members[index];
  return {wanted, Regs(first, first + std::ssize(wanted->parts))};
}

Values Value::members() const {
  Values all;
  auto first = parts.begin();
  for (const Type& each : type->members) {
    const auto last = first + std::ssize(each->parts);
    all.push_back({each, Regs(first, last)});
    first = last;
  }
  return all;
}

Value zero_value(const Type& type) {
  Value value{type};
  for (const Repr repr : type->parts) value.parts.push_back(zero(repr));
  return value;
}

Value compose(TypeInfo shape, const Values& members) {
  shape.members = types_of(members);
  Value value{Type(std::move(shape))};
  for (const Value& member : members) value.parts.insert(value.parts.end(), member.parts.begin(), member.parts.end());
  return value;
}

Value index_tuple(const Regs& regs) { return {tuple_type(std::vector<Type>(regs.size(), int64)), regs}; }

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type);
  return types;
}

std::string describe(const Values& values) { return concat("(", join(types_of(values), ", "), ")"); }

}  // namespace cupola::compiler
