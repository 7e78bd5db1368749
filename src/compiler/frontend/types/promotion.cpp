#include "compiler/frontend/types/promotion.hpp"

#include <algorithm>

namespace cupola::compiler {
namespace {

const Type& component(const Type& type) { return type.is(Kind::complex) ? type.element() : type; }

unsigned bits(const Type& type) { return bit_width(type.repr()); }

/// Orders booleans, integers, reals and complex numbers.
int category(const Type& type) { return static_cast<int>(type.kind()); }

/// The width of the float that stands in for `type`. Arithmetic, unlike NumPy, charges unsigned types a step more.
unsigned float_bits(const Type& type, bool arithmetic) {
  if (!type.is_integral()) return bits(type);
  return std::clamp(bits(type) * (arithmetic && type.is_unsigned() ? 4 : 2), 16U, 64U);
}

Type floating_type(const Type& a, const Type& b, bool arithmetic) {
  unsigned width = std::max(float_bits(a, arithmetic), float_bits(b, arithmetic));
  const bool brain = a.repr() == Repr::bf16 || b.repr() == Repr::bf16;
  if (brain && (a.repr() == Repr::f16 || b.repr() == Repr::f16)) width = 32;
  const Type& real = width == 64 ? float64 : width == 32 ? float32 : brain ? bfloat16 : float16;
  if (!a.is(Kind::complex) && !b.is(Kind::complex)) return real;
  return width == 64 ? complex128 : width == 32 || brain ? complex64 : complex_type(float16);
}

/// NumPy 2's rule for a Python scalar beside a typed one: the literal decides the category, never the width.
std::optional<Type> weak_type(const Type& a, const Type& b) {
  if (a->weak && b->weak) return category(a) >= category(b) ? a : b;
  if (a->weak == b->weak) return std::nullopt;
  const Type &literal = a->weak ? a : b, &typed = a->weak ? b : a;
  if (category(literal) <= category(typed)) return typed;
  return literal.is(Kind::complex) && typed.is(Kind::real) ? complex_type(at_least_single(typed)) : plain(literal);
}

std::optional<Type> unify_members(const Type& a, const Type& b) {
  if (a->members.size() != b->members.size()) return std::nullopt;
  const bool same_class = a->object == b->object && a->label == b->label;
  if (!same_class && (!a.is(Kind::tuple) || a->has_operators || b->has_operators)) return std::nullopt;
  TypeInfo info = same_class ? *a : TypeInfo{.kind = Kind::tuple, .members = a->members};
  if (a.is(Kind::structure) && a->fields != b->fields) return std::nullopt;
  info.unroll = a->unroll && b->unroll;
  for (std::size_t i = 0; i < info.members.size(); ++i) {
    const auto member = unify(a->members[i], b->members[i]);
    if (!member) return std::nullopt;
    info.members[i] = *member;
  }
  return Type(std::move(info));
}

const Type& present(const Type& type) { return type.is(Kind::optional) ? type.element() : type; }

const Type& number_of(const Type& type) {
  return type.is(Kind::enumeration) && type->is_signed ? type.element() : type;
}

bool is_string(const Type& type) { return type.is(Kind::text) || type.is(Kind::string); }

}  // namespace

Type arithmetic_type(const Type& a, const Type& b) {
  if (a.is_integral() && b.is_integral()) {
    // A narrow integer widens with or without a literal beside it, so weak scalars never add an overflow.
    if (a->weak && b->weak) return weak(int64);
    return (a.is_unsigned() || a->weak) && (b.is_unsigned() || b->weak) ? uint64 : int64;
  }
  if (const auto yielded = weak_type(a, b)) return *yielded;
  return floating_type(a, b, true);
}

Type common_number_type(const Type& a, const Type& b) {
  if (a.is(Kind::boolean) && b.is(Kind::boolean)) return a->weak ? b : a;
  if (a == b || b.is(Kind::boolean)) return a;
  if (a.is(Kind::boolean)) return b;
  if (!a.is_integral() || !b.is_integral()) {
    return weak_type(a, b).value_or(floating_type(a, b, false));
  }
  if (a->weak != b->weak && (a->weak ? b : a) == uint64) return uint64;
  if (a->is_signed == b->is_signed) return plain(bits(a) >= bits(b) ? a : b);
  const Type &with_sign = a->is_signed ? a : b, &without = a->is_signed ? b : a;
  if (bits(without) == 64) return float64;
  return integer_type(std::max(bits(with_sign), 2 * bits(without)), true);
}

Type numpy_type(const Type& a, const Type& b) { return weak_type(a, b).value_or(common_number_type(a, b)); }

Type at_least_single(const Type& type) {
  if (!component(type).is(Kind::real) || bits(type) >= 32) return type;
  return type.is(Kind::complex) ? complex64 : float32;
}

std::optional<Type> unify(const Type& a, const Type& b) {
  if (a == b) return a;
  if (a.is(Kind::none)) return optional_type(b);
  if (b.is(Kind::none)) return optional_type(a);
  if (a.is(Kind::optional) || b.is(Kind::optional)) {
    const auto element = unify(present(a), present(b));
    return element ? std::optional(optional_type(*element)) : std::nullopt;
  }
  if (number_of(a).is_number() && number_of(b).is_number()) return common_number_type(number_of(a), number_of(b));
  if (is_string(a) && is_string(b)) return composite_type(Kind::string, {});
  if (a.is(Kind::record) && b.is(Kind::structure)) return unify(b, a);
  if (a.is(Kind::structure) && b.is(Kind::record) && a->object == b->object) {  // The value is put into memory.
    return changed(b, [](TypeInfo& info) { info.readonly = true; });
  }
  if (a.kind() != b.kind()) return std::nullopt;
  switch (a.kind()) {
    case Kind::array:
      if (a.rank() != b.rank() || a.element() != b.element()) return std::nullopt;
      return changed(a, [&](TypeInfo& info) {
        if (a->layout != b->layout) info.layout = 'A';
        if (a->shape != b->shape) info.shape.clear();
        info.readonly |= b->readonly, info.aligned &= b->aligned, info.scalar = std::max(a->scalar, b->scalar);
      });
    case Kind::vector:
      if (a->count != b->count || a->rows != b->rows) return std::nullopt;
      return vector_type(common_number_type(a.element(), b.element()), a->count, a->rows);
    case Kind::record: {
      const auto loosest = [](TypeInfo& info) { info.aligned = false, info.readonly = true; };
      if (changed(a, loosest) != changed(b, loosest)) return std::nullopt;
      return changed(a, [&](TypeInfo& info) { info.aligned &= b->aligned, info.readonly |= b->readonly; });
    }
    case Kind::datetime:
    case Kind::timedelta: {
      const auto unit = common_time_unit(a->label, b->label);
      return unit ? std::optional(time_type(a.kind(), *unit)) : std::nullopt;
    }
    case Kind::tuple:
    case Kind::structure:
    case Kind::slice:
    case Kind::range:
    case Kind::iterator:
    case Kind::closure:
    case Kind::method:
      return unify_members(a, b);
    default:
      return std::nullopt;
  }
}

std::int64_t time_unit_ratio(std::string_view coarse, std::string_view fine) {
  struct Step {
    std::string_view unit;
    std::int64_t to_next;
  };
  constexpr Step steps[] = {{"Y", 12},    {"M", 0},     {"W", 7},     {"D", 24},    {"h", 60},
                            {"m", 60},    {"s", 1000},  {"ms", 1000}, {"us", 1000}, {"ns", 1000},
                            {"ps", 1000}, {"fs", 1000}, {"as", 0}};
  if (coarse == fine || coarse.empty()) return 1;
  std::int64_t ratio = 0;
  for (const Step& step : steps) {
    if (step.unit == fine) return ratio;
    if (step.unit == coarse) ratio = 1;
    if (__builtin_mul_overflow(ratio, step.to_next, &ratio)) return 0;
  }
  return 0;
}

std::optional<std::string> common_time_unit(std::string_view a, std::string_view b) {
  if (time_unit_ratio(a, b)) return std::string(b);
  if (time_unit_ratio(b, a)) return std::string(a);
  return std::nullopt;
}

}  // namespace cupola::compiler
