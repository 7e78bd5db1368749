// Which dtype an operand has, which one two of them share, and what becomes of them where paths join.
#include <algorithm>

#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/tiles/language.hpp"
#include "compiler/frontend/tiles/operands.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler::tiles {
namespace {

/// Orders booleans, integers and floats.
int category(const Type& dtype) { return is_floating(dtype) ? 2 : dtype.is(Kind::integer); }

std::optional<Type> promoted(const Type& a, const Type& b) {
  if (a == b) return a;
  if (a.is(Kind::packed_float) || b.is(Kind::packed_float)) return std::nullopt;
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (a->is_signed != b->is_signed || bit_width(a.repr()) == bit_width(b.repr())) return std::nullopt;
  return bit_width(a.repr()) > bit_width(b.repr()) ? a : b;
}

bool holds(const Type& dtype, const Value& integer) {
  const std::int64_t number = integer.reg().bits;
  if (number < 0) {
    return integer.type.is_unsigned() ? dtype == uint64
                                      : dtype->is_signed && compiler::integer(dtype.repr(), number).is(number);
  }
  return static_cast<std::uint64_t>(number) >> 1 >> (bit_width(dtype.repr()) - 1 - dtype->is_signed) == 0;
}

void require_in_range(const Value& constant, const Type& dtype) {
  if (!constant.is(Kind::integer) || !dtype.is(Kind::integer) || holds(dtype, constant)) return;
  const Reg number = constant.reg();
  fail_as(Cause::value, "the constant ",
          constant.type.is_unsigned() ? concat(number.unsigned_bits()) : concat(number.bits), " is out of range of ",
          dtype);
}

bool is_compound(const Type& type) {
  constexpr Kind kinds[] = {Kind::tuple, Kind::structure, Kind::iterator, Kind::closure, Kind::method, Kind::handle};
  return std::ranges::count(kinds, type.kind()) != 0;
}

Type settled_type(const Value& value) {
  if (is_loose(value)) return dtype_of(value);
  if (!value.type->has_weak || !is_compound(value.type)) return value.type;
  return changed(value.type, [&](TypeInfo& info) {
    for (std::size_t i = 0; i < info.members.size(); ++i) info.members[i] = settled_type(value.member(i));
  });
}

std::optional<Type> common_type(const Value& a, const Value& b) {
  if (a.type == b.type && (!a.type->has_weak || a.parts == b.parts)) return a.type;
  if (a.is(Kind::array) && b.is(Kind::array)) return unify(a.type, b.type);
  if (!is_compound(a.type)) {
    const Type type = settled_type(a);
    return type == settled_type(b) ? std::optional(type) : std::nullopt;
  }
  if (a.type.kind() != b.type.kind() || a.type->object != b.type->object || a.type->label != b.type->label ||
      a.type->fields != b.type->fields || a.type->members.size() != b.type->members.size()) {
    return std::nullopt;
  }
  TypeInfo info = *a.type;
  for (std::size_t i = 0; i < info.members.size(); ++i) {
    const auto member = common_type(a.member(i), b.member(i));
    if (!member) return std::nullopt;
    info.members[i] = *member;
  }
  return Type(std::move(info));
}

}  // namespace

bool is_loose(const Value& value) { return value.type->weak || value.type.is(Role::big_integer); }

bool is_numeric(const Value& value) {
  return value.type.is_ordered() || value.is(Kind::packed_float) || value.is(Kind::tile) || is_loose(value);
}

Type dtype_of(const Value& value) {
  if (value.is(Kind::tile)) return value.type.element();
  if (value.type.is(Role::big_integer)) fail_as(Cause::value, value.type, " is out of range of every dtype");
  if (!value.type->weak) return value.type;
  if (value.is(Kind::real)) return float32;
  return value.is(Kind::integer) && holds(int32, value) ? int32 : plain(value.type);
}

Type common_dtype(const Value& a, const Value& b, bool floats) {
  const Type first = dtype_of(a), second = dtype_of(b);
  std::optional<Type> common;
  if (is_loose(a) == is_loose(b)) {
    common = promoted(first, second);
  } else {
    const Type &own = is_loose(a) ? first : second, &other = is_loose(a) ? second : first;
    common = category(own) > category(other) ? own : other;
    if (!floats) require_in_range(is_loose(a) ? a : b, *common);
  }
  if (!common) fail("there is no implicit promotion of ", first, " and ", second, "; convert one with astype()");
  return floats && !is_floating(*common) ? float32 : *common;
}

Reg cast_implicitly(Scope& e, const Value& value, const Type& to, std::string_view what) {
  const Type from = dtype_of(numeric(value, what));
  const bool is_bit = is_loose(value) && from.is_integral() && (value.reg().is(0) || value.reg().is(1));
  if (is_loose(value) ? category(from) > category(to) && !is_bit : promoted(from, to) != to) {
    fail("cannot implicitly cast ", what, " from ", from, " to ", to, "; convert it with astype()");
  }
  if (is_loose(value)) require_in_range(value, to);
  return cast(e, value, to);
}

void require_available(Scope& e, const Type& dtype) {
  if (!dtype.is(Kind::packed_float) || dtype.repr() == Repr::f32) return;
  if (!is_among(dtype->label, "float8_e4m3fn float8_e5m2")) {
    fail_as(Cause::feature, dtype, " is a dtype of Blackwell's tensor cores, and is not supported");
  }
  if (e.module.compute_capability < 89) fail_as(Cause::feature, dtype, " needs compute capability 8.9");
}

Value settled(Scope& e, const Value& value) { return convert(e, value, settled_type(value)); }

Value loose(std::int64_t number) {
  static const Type type = weak(int64);
  return scalar(type, i64(number));
}

Value loose_tuple(const Shape& numbers) {
  Values members;
  for (const std::int64_t number : numbers) members.push_back(loose(number));
  return tuple_value(members);
}

Type joined_type(const Value& a, const Value& b, std::string_view what, bool is_variable) {
  if (is_unusable(a.type) || is_unusable(b.type)) return (is_unusable(a.type) ? a : b).type;
  if (const auto common = common_type(a, b)) return *common;
  const Type first = settled_type(a), second = settled_type(b);
  if (!is_variable && first.is_integral() && second.is_integral()) {
    if (const auto common = promoted(first, second)) return *common;
  }
  return unusable(concat("the type of ", what, " depends on the path taken: it is ", first, " or ", second)).type;
}

Value unusable(const std::string& error) {
  return static_value(Type({.kind = Kind::handle, .count = -1, .label = error}));
}

Value carried(const Value& value) {
  if (value.is(Kind::tuple) || value.is(Kind::structure)) {
    Values members = value.members();
    for (Value& member : members) member = carried(member);
    return compose(*value.type, members);
  }
  if (!is_numeric(value)) return value;
  const Type type = settled_type(value);
  return scalar(type, {.repr = type.repr()});
}

}  // namespace cupola::compiler::tiles
