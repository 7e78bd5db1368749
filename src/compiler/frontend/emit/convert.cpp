#include "compiler/frontend/emit/convert.hpp"

#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/structures.hpp"
#include "compiler/frontend/emit/vectors.hpp"
#include "compiler/frontend/types/promotion.hpp"
#include "compiler/frontend/types/signatures.hpp"

namespace cupola::compiler {
namespace {

[[noreturn]] void refuse(const Type& from, const Type& to) { fail("cannot convert ", from, " to ", to); }

Reg convert_scalar(Scope& e, Reg value, bool from_signed, const Type& to) {
  if (to.is(Kind::boolean)) return value.repr == Repr::i1 ? value : e.compare(Test::ne, value, zero(value.repr));
  if (is_float(value.repr)) {
    return to.is(Kind::real) ? e.float_to_float(value, to.repr()) : e.float_to_int(value, to.repr(), to->is_signed);
  }
  return to.is(Kind::real) ? e.int_to_float(value, to.repr(), from_signed) : e.resize(value, to.repr(), from_signed);
}

Value convert_number(Scope& e, const Value& value, const Type& to) {
  if (to.is(Kind::boolean)) return truth_value(truth(e, value));
  if (!to.is(Kind::complex)) {
    if (value.is(Kind::complex)) fail("cannot convert ", value.type, " to ", to, "; take .real or abs() first");
    Reg converted = convert_scalar(e, value.reg(), value.type->is_signed, to);
    converted.whole = to.is(Kind::real) && value.whole();
    return scalar(to, converted);
  }
  Value result = zero_value(to);
  for (std::size_t i = 0; i < value.parts.size(); ++i) {
    result.parts[i] = convert_scalar(e, value.parts[i], value.type->is_signed, to.element());
  }
  return result;
}

Value convert_time(Scope& e, const Value& value, const Type& to) {
  if (value.is(Kind::datetime) && is_calendar_unit(value.type->label) && !is_calendar_unit(to->label)) {
    const Reg months = convert_time(e, value, time_type(Kind::datetime, "M")).reg();
    const Reg days = e.apply("datetime.month_start", {index_value(months)}).reg();
    const Reg ticks = e.select(e.compare(Test::eq, months, i64(not_a_time)), months, days);
    return convert_time(e, scalar(time_type(Kind::datetime, "D"), ticks), to);
  }
  if (value.is(Kind::datetime) && !is_calendar_unit(value.type->label) && is_calendar_unit(to->label)) {
    const Reg days = convert_time(e, value, time_type(Kind::datetime, "D")).reg();
    const Reg months = e.apply("datetime.month_of", {index_value(days)}).reg();
    const Reg ticks = e.select(e.compare(Test::eq, days, i64(not_a_time)), days, months);
    return convert_time(e, scalar(time_type(Kind::datetime, "M"), ticks), to);
  }
  const std::int64_t finer = time_unit_ratio(value.type->label, to->label);
  const std::int64_t coarser = time_unit_ratio(to->label, value.type->label);
  if (finer == 0 && coarser == 0) refuse(value.type, to);
  const Reg scaled = finer ? e.mul(value.reg(), i64(finer)) : floor_divide(e, value.reg(), i64(coarser));
  return scalar(to, e.select(e.compare(Test::eq, value.reg(), i64(not_a_time)), value.reg(), scaled));
}

Regs code_units(const std::string& text, Repr unit) {
  Regs units;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (unit == Repr::i8 || byte < 0x80) {
      units.push_back(integer(unit, byte));
    } else if (byte >= 0xc0) {
      units.push_back(integer(unit, byte & (byte >= 0xf0 ? 0x07 : byte >= 0xe0 ? 0x0f : 0x1f)));
    } else {
      units.back().bits = units.back().bits << 6 | (byte & 0x3f);
    }
  }
  return units;
}

/// As NumPy stores a string: cut to the width, or padded with NULs.
Value convert_to_chars(const Value& value, const Type& to) {
  const Repr unit = to.element().repr();
  const bool literal = value.is(unit == Repr::i8 ? Kind::bytes : Kind::text);
  if (!literal && !(value.is(Kind::chars) && value.type.element() == to.element())) refuse(value.type, to);
  Value result{to, literal ? code_units(value.type->label, unit) : value.parts};
  result.parts.resize(to->parts.size(), zero(unit));
  return result;
}

Value convert_members(Scope& e, const Value& value, const Type& to) {
  if (value.type->members.size() != to->members.size()) refuse(value.type, to);
  Value result{to};
  const Values members = value.members();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Regs parts = convert(e, members[i], to->members[i]).parts;
    result.parts.insert(result.parts.end(), parts.begin(), parts.end());
  }
  return result;
}

Value convert_lanes(Scope& e, const Value& value, const Type& to) {
  if (value.type->count != to->count || value.type->rows != to->rows) refuse(value.type, to);
  Value result{to};
  for (const Reg& part : value.parts) {
    result.parts.push_back(convert_scalar(e, part, value.type.element()->is_signed, to.element()));
  }
  return result;
}

/// A vector of two elements and a complex number convert to each other, part for part.
bool is_pair(const Type& type) { return type.is(Kind::vector) && type->count == 2 && !type->rows; }

/// From its elements, its rows, an array of its shape, or one number for all elements.
Value convert_to_vector(Scope& e, const Value& value, const Type& to) {
  if (value.is(Kind::complex) && is_pair(to))
    return convert_lanes(e, {vector_type(value.type.element(), 2), value.parts}, to);
  if (value.is(Kind::tuple)) return {to, convert_members(e, value, as_tuple_type(to)).parts};
  if (is_like_vector(value, to)) return convert_lanes(e, load_as_vector(e, ArrayView(value), to), to);
  if (!value.type.is_ordered()) refuse(value.type, to);
  return {to, Regs(to->count, convert(e, value, to.element()).reg())};
}

Value convert_to_optional(Scope& e, const Value& value, const Type& to) {
  if (value.is(Kind::none)) return zero_value(to);
  const bool optional = value.is(Kind::optional);
  const Value inner = optional ? Value{value.type.element(), Regs(value.parts.begin() + 1, value.parts.end())} : value;
  Value result{to, convert(e, inner, to.element()).parts};
  result.parts.insert(result.parts.begin(), optional ? value.reg() : bit(true));
  return result;
}

Reg floored(Scope& e, Reg a, Reg b, bool modulo) {
  if (a.known() && b.known() && b.bits != 0 && b.bits != -1) {
    const std::int64_t remainder = a.bits % b.bits;
    const bool adjust = remainder != 0 && (remainder < 0) != (b.bits < 0);
    return i64(modulo ? remainder + (adjust ? b.bits : 0) : a.bits / b.bits - adjust);
  }
  if (b.known() && b.bits > 0 && std::has_single_bit(b.unsigned_bits())) {
    return modulo ? e.bit_and(a, i64(b.bits - 1)) : e.shift_right(a, i64(std::countr_zero(b.unsigned_bits())), true);
  }
  return e.op(Repr::i64, {modulo ? "kernel.floor_mod " : "kernel.floor_div ", a, ", ", b});
}

}  // namespace

Value convert(Scope& e, const Value& given, const Type& to) {
  if (given.type == to) return given;
  if (to.is(Kind::optional)) return convert_to_optional(e, given, to);
  const Value value = to.is_number() ? operand(e, given) : present(e, given);
  const Type& from = value.type;
  if (plain(from) == plain(to)) return {to, value.parts};
  if (from.is_number() && to.is_number()) return convert_number(e, value, to);
  if (from.is(Kind::foreign) || to.is(Kind::foreign))
    return e.apply("foreign.cast", {value, static_value(class_type(to))});
  if (to.is(Kind::packed_float) && operand(e, value).type.is_ordered()) {
    return {to, e.apply(concat("packed.encode_", to), {convert(e, value, float32)}).parts};
  }
  if (from.is_time() && to.is(Kind::integer)) return convert_number(e, index_value(value.reg()), to);
  if (from.is_integral() && to.is_time()) return scalar(to, as_index(e, value, ""));
  if (from.is(Role::big_integer) && to.is_number() && !to.is_integral()) {
    return convert(e, e.evaluate("float", {value}), to);
  }
  if (to.is(Kind::chars)) return convert_to_chars(value, to);
  if (to.is(Kind::string) && from.is(Kind::text)) return scalar(to, e.c_string(from->label));
  if (to.is(Kind::pointer) && from.is(Kind::integer))
    return scalar(to, e.reinterpret(as_index(e, value, ""), Repr::ptr));
  if (from.is(Kind::pointer) && to.is(Kind::integer)) {
    return convert_number(e, scalar(uint64, e.reinterpret(value.reg(), Repr::i64)), to);
  }
  if (from.is(Kind::array) && to.is(Kind::pointer) && conversion(from, to)) return scalar(to, value.reg());
  if (to.is(Kind::vector) && !from.is(Kind::vector)) return convert_to_vector(e, value, to);
  if (is_pair(from) && to.is(Kind::complex)) return {to, convert_lanes(e, value, vector_type(to.element(), 2)).parts};
  if (from.is(Kind::vector) && to.is(Kind::tuple)) return convert_members(e, {as_tuple_type(from), value.parts}, to);
  if (from.is_integral() && to.is(Kind::enumeration)) return e.apply(e.from_host(to->object), {{value}});
  if (from.is(Kind::structure) && to.is(Kind::record)) {
    const Value record = new_record(e, to);
    store(e, ArrayView(record.reg(), record.type, {}).first(), value);
    return {to, record.parts};
  }
  if (to.is(Kind::structure) && from.is(Kind::tuple)) return convert_members(e, value, to);
  if (from.has_class() && from.holds_pointer() && !to.holds_pointer() &&
      (to.is(Kind::structure) || to.is(Kind::tuple))) {
    const Value held = contents(e, value, NestedArrays::as_tuples);
    if (held.type != from) return convert(e, held, to);
  }
  if (from.is(Kind::structure) && to.is(Kind::tuple)) return convert_members(e, value, to);
  if (from.kind() != to.kind()) refuse(from, to);
  switch (to.kind()) {
    case Kind::datetime:
    case Kind::timedelta:
      return convert_time(e, value, to);
    case Kind::structure:
      if (from->object && to->object && from->object != to->object) refuse(from, to);
      [[fallthrough]];
    case Kind::tuple:
    case Kind::slice:
    case Kind::iterator:
    case Kind::closure:
    case Kind::method:
    case Kind::handle:
      return convert_members(e, value, to);
    case Kind::range:
      return {to, value.parts};
    case Kind::vector:
      return convert_lanes(e, value, to);
    default:
      if (!conversion(from, to) || (from->readonly && !to->readonly)) refuse(from, to);
  }
  if (!to.is(Kind::array) || from->layout == to->layout) return {to, value.parts};
  return {to, ArrayView(value).strided(e).value().parts};
}

Value present(Scope& e, const Value& value) {
  if (!value.is(Kind::optional)) return value;
  e.debug_check([&] { return e.bit_not(value.reg()); }, "TypeError", "a value is None where it is used");
  return {value.type.element(), Regs(value.parts.begin() + 1, value.parts.end())};
}

Value operand(Scope& e, const Value& value) {
  Value inner = present(e, value);
  if (inner.is(Kind::enumeration) && inner.type->is_signed) return {inner.type.element(), inner.parts};
  if (!inner.is(Kind::packed_float)) return inner;
  return e.apply(concat("packed.decode_", inner.type),
                 {scalar(integer_type(bit_width(inner.reg().repr), false), inner.reg())});
}

Reg truth(Scope& e, const Value& value) {
  for (const char* builtin : {"bool", "operator.truth", "len"}) {
    if (const auto answer = e.own_operation(builtin, {value})) return truth(e, *answer);
  }
  switch (value.type.kind()) {
    case Kind::none:
      return bit(false);
    case Kind::boolean:
    case Kind::integer:
    case Kind::real:
    case Kind::complex:
    case Kind::timedelta:
    case Kind::chars:
    case Kind::pointer: {
      Reg any = bit(false);
      for (const Reg& part : value.parts) any = e.bit_or(any, convert_scalar(e, part, false, boolean));
      return any;
    }
    case Kind::packed_float:
      return truth(e, operand(e, value));
    case Kind::tile:
      fail("a condition must be a scalar, not ", value.type, "; reduce it, or choose elements with where()");
    case Kind::enumeration:
      if (!value.type->is_signed && !e.host.attribute(value.type->object, "_flag_mask_")) return bit(true);
      return truth(e, {value.type.element(), value.parts});
    case Kind::optional:
      return e.bit_and(value.reg(), truth(e, {value.type.element(), Regs(value.parts.begin() + 1, value.parts.end())}));
    case Kind::structure:
      return bit(true);
    case Kind::tuple:
      return bit(!value.type->members.empty());
    case Kind::text:
    case Kind::bytes:
      return bit(!value.type->label.empty());
    case Kind::string:
      return e.load(value.reg(), Repr::i1, 1);
    case Kind::range:
      return truth(e, e.apply("len", {value}));
    case Kind::closure:
    case Kind::object:
      if (value.type.is(Role::type)) fail("the type ", value.type.element(), " is neither true nor false");
      return value.type.is(Role::other) ? truth(e, e.evaluate("bool", {value})) : bit(true);
    case Kind::record:
      if (value.type->label.empty()) fail("a record is neither true nor false");
      return bit(true);
    case Kind::array: {
      if (e.is_tiled()) fail("a condition must be a scalar, not ", value.type);
      constexpr char ambiguous[] = "the truth of an array is ambiguous unless it has one item; use .any() or .all()";
      const Reg several = e.compare(Test::ne, ArrayView(value).size(e), i64(1));
      if (several.is(1)) fail(ambiguous);
      e.raise_if(several, "ValueError", ambiguous);
      return truth(e, load(e, ArrayView(value).first()));
    }
    default:
      fail("a value of type ", value.type, " is neither true nor false");
  }
}

Reg as_index(Scope& e, const Value& value, std::string_view what) {
  const Value number = operand(e, value);
  if (number.is(Kind::real) && number.whole()) return convert(e, number, int64).reg();
  if (number.is(Kind::real)) fail(what, " must be an integer, not ", value.type, "; use int(), or // for /");
  if (!number.type.is_integral()) fail(what, " must be an integer, not ", value.type);
  return e.resize(number.reg(), Repr::i64, number.type->is_signed);
}

Regs as_indices(Scope& e, const Value& value, std::string_view what) {
  Regs indices;
  for (const Value& item : value.is(Kind::tuple) ? value.members() : Values{value}) {
    indices.push_back(as_index(e, item, what));
  }
  return indices;
}

std::int64_t constant_integer(Scope& e, const Value& value, std::string_view what) {
  const Reg number = as_index(e, value, what);
  if (!number.known()) fail_not_constant(what);
  return number.bits;
}

Type as_dtype(Scope& e, const Value& value) {
  if (value.type.is(Role::type)) return value.type.element();
  if (value.type.is(Role::named_tuple) || value.type.is(Role::frozen_class) || value.type.is(Role::mutable_class)) {
    return e.evaluate("class.record", {value}).type.element();
  }
  if (value.type.is(Role::other) && e.host.attribute(value.type->object, "__members__")) {
    return e.evaluate("enum.type", {value}).type.element();
  }
  if (value.type.is(Role::other) && e.host.attribute(value.type->object, "dtype")) {
    if (const Value own = e.attribute(value, "dtype"); own.type.is(Role::type)) return own.type.element();
  }
  if (value.is(Kind::text) || value.type.is(Role::builtin)) {
    const Value dtype = e.evaluate("numpy.dtype", {value});
    if (dtype.type.is(Role::type)) return dtype.type.element();
  }
  fail("expected a dtype such as numpy.float32, not ", value.type);
}

Reg floor_divide(Scope& e, Reg a, Reg b) { return floored(e, a, b, false); }

Reg floor_modulo(Scope& e, Reg a, Reg b) { return floored(e, a, b, true); }

}  // namespace cupola::compiler
