// Comparisons, identity, membership, min and max.
#include <algorithm>

#include "compiler/frontend/builtins/iteration.hpp"
#include "compiler/frontend/builtins/numpy_rules.hpp"
#include "compiler/frontend/builtins/operators.hpp"
#include "compiler/frontend/emit/arrays.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"
#include "compiler/frontend/types/promotion.hpp"

namespace cupola::compiler {
namespace {

bool is_equality(Test test) { return test <= Test::ne; }

Test as_unsigned(Test test) {
  constexpr int distance = static_cast<int>(Test::ult) - static_cast<int>(Test::lt);
  return is_equality(test) ? test : static_cast<Test>(static_cast<int>(test) + distance);
}

Value payload(const Value& optional) {
  return {optional.type.element(), Regs(optional.parts.begin() + 1, optional.parts.end())};
}

Reg all_equal(Scope& e, const Regs& a, const Regs& b) {
  Reg equal = bit(true);
  for (std::size_t i = 0; i < a.size(); ++i) equal = e.bit_and(equal, e.compare(Test::eq, a[i], b[i]));
  return equal;
}

Reg compare_integers(Scope& e, Test test, const Value& a, const Value& b) {
  const Reg x = as_index(e, a, ""), y = as_index(e, b, "");
  const bool huge_a = plain(a.type) == uint64, huge_b = plain(b.type) == uint64;
  if (!huge_a && !huge_b) return e.compare(test, x, y);
  const Reg as_bits = e.compare(as_unsigned(test), x, y);
  if (!(huge_a ? b : a).type->is_signed) return as_bits;
  // A negative number is less than any unsigned one.
  return e.select(e.compare(Test::lt, huge_a ? y : x, i64(0)), e.compare(test, i64(huge_a), i64(huge_b)), as_bits);
}

Reg compare_tuples(Call& c, Test test, const Values& a, const Values& b) {
  Scope& e = c.e;
  Reg result = e.compare(test, i64(std::ssize(a)), i64(std::ssize(b)));
  if (is_equality(test) && a.size() != b.size()) return result;
  for (std::size_t i = std::min(a.size(), b.size()); i-- > 0;) {
    const Reg equal = compare_values(c, Test::eq, a[i], b[i]);
    result = e.select(equal, result, is_equality(test) ? bit(test == Test::ne) : compare_values(c, test, a[i], b[i]));
  }
  return result;
}

bool is_literal(const Value& value) { return value.is(Kind::text) || value.is(Kind::bytes); }

Reg compare_chars(Call& c, Test test, const Value& a, const Value& b) {
  const auto length = [](const Value& v) { return is_literal(v) ? std::ssize(v.type->label) : v.type->count; };
  const Type wide =
      changed((a.is(Kind::chars) ? a : b).type, [&](TypeInfo& info) { info.count = std::max(length(a), length(b)); });
  const auto units = [&](const Value& text) {
    Values all;
    for (const Reg& unit : convert(c.e, text, wide).parts) all.push_back(scalar(wide.element(), unit));
    return all;
  };
  return compare_tuples(c, test, units(a), units(b));
}

bool has_fields(const Value& value) { return value.is(Kind::record) || value.is(Kind::structure); }

bool is_instance(const Value& value) { return has_fields(value) && !value.type->label.empty(); }

Reg equal_values(Call& c, const Value& a, const Value& b) {
  Scope& e = c.e;
  if (a.is(Kind::none) || b.is(Kind::none)) return bit(a.type == b.type);
  if (a.type.is(Role::other) && b.type.is(Role::other) && c.details.op != Operator::identity) {
    return truth(e, e.evaluate("operator.eq", {a, b}));
  }
  if (a.is(Kind::object) && b.is(Kind::object)) {
    const auto names_dtype = [](const Value& v) { return v.type.is(Role::type); };
    if (names_dtype(a) != names_dtype(b) && (a.type.is(Role::builtin) || b.type.is(Role::builtin))) {
      return bit(as_dtype(e, a) == as_dtype(e, b));
    }
    return bit(a.type == b.type);
  }
  if (is_literal(a) && is_literal(b)) return bit(a.type == b.type);
  if (a.is(Kind::enumeration) || b.is(Kind::enumeration)) {
    if (a.type == b.type) return all_equal(e, a.parts, b.parts);
    // A member of a class such as `StrEnum` is its value too.
    const Value &member = a.is(Kind::enumeration) ? a : b, &other = a.is(Kind::enumeration) ? b : a;
    const bool mixed = truth(e, e.evaluate("enum.is_value", {e.from_host(member.type->object)})).is(1);
    return mixed ? compare_values(c, Test::eq, {member.type.element(), member.parts}, other) : bit(false);
  }
  if (is_instance(a) || is_instance(b)) {  // The class has no `__eq__` for them, so only the instance itself is equal.
    if (a.type->object != b.type->object) return bit(false);
    if (!a.is(Kind::record) || !b.is(Kind::record)) refuse_operands(c);
    return all_equal(e, a.parts, b.parts);
  }
  if (has_fields(a) && has_fields(b)) return compare_tuples(c, Test::eq, fields_of(e, a), fields_of(e, b));
  if (a.is(Kind::vector) != b.is(Kind::vector) && (a.is(Kind::tuple) || b.is(Kind::tuple))) {
    return compare_tuples(c, Test::eq, items_of(e, a), items_of(e, b));
  }
  const auto common =
      a.type.is_number() && b.type.is_number() ? arithmetic_type(a.type, b.type) : unify(a.type, b.type);
  const bool by_value = common && (common->is(Kind::complex) || common->is(Kind::string) || common->is(Kind::pointer) ||
                                   common->is(Kind::vector));
  if (!by_value) refuse_operands(c);
  return all_equal(e, convert(e, a, *common).parts, convert(e, b, *common).parts);
}

template <Test test>
Value comparison(Call& c) {
  const bool whole_vectors = is_equality(test) && !c[0].is(Kind::array) && !c[1].is(Kind::array) &&
                             !(c[0].is(Kind::vector) ? c[1] : c[0]).type.is_ordered();
  if (auto result = whole_vectors ? std::nullopt : over_arrays(c)) return *result;
  return truth_value(compare_values(c, test, c[0], c[1]));
}

Reg identical(Call& c, const Value& a, const Value& b) {
  Scope& e = c.e;
  if (b.is(Kind::optional) && !a.is(Kind::optional)) return identical(c, b, a);
  if (a.is(Kind::optional)) {
    const Reg when_present = identical(c, payload(a), b);
    return e.select(a.reg(), when_present, identical(c, Value(), b));
  }
  if (a.is(Kind::object) && b.is(Kind::object)) return equal_values(c, a, b);
  if (a.is(Kind::record) && b.is(Kind::record))
    return a.type->object == b.type->object ? all_equal(e, a.parts, b.parts) : bit(false);
  if (strong(plain(a.type)) != strong(plain(b.type))) return bit(false);
  return all_equal(e, a.parts, b.parts);
}

Value contains(Call& c) {
  Scope& e = c.e;
  Value container = present(e, c[0]);
  if (is_literal(container) || (container.type.is(Role::other) && c[1].fixed())) {
    return e.evaluate(c.name, {container, c[1]});
  }
  container = as_sequence(e, container);
  if (container.is(Kind::range)) {
    const Reg item = as_index(e, c[1], "a value looked for in a range"), start = container.parts[0],
              step = container.parts[2];
    const Reg position = floor_divide(e, e.sub(item, start), step);
    const Reg on_a_step = e.compare(Test::eq, floor_modulo(e, e.sub(item, start), step), i64(0));
    return truth_value(e.bit_and(on_a_step, e.compare(Test::ult, position, items_left(e, container))));
  }
  if (!container.is(Kind::tuple)) refuse_operands(c);
  Reg found = bit(false);
  for (const Value& member : container.members()) found = e.bit_or(found, compare_values(c, Test::eq, member, c[1]));
  return truth_value(found);
}

/// As in Numba-CUDA, of two floats the one that is no NaN wins. Otherwise the rule is Python's: an item replaces the
/// best so far if it beats it, so a NaN is skipped unless it comes first.
template <bool greatest>
Value extreme(Call& c) {
  Scope& e = c.e;
  Values items = c[0].members();
  const auto is_half = [&](const Value& item) { return bit_width(operand(e, item).reg().repr) == 16; };
  const bool two_floats = items.size() == 2 && operand(e, items[0]).is(Kind::real) &&
                          operand(e, items[1]).is(Kind::real) && is_half(items[0]) == is_half(items[1]);
  if (items.size() == 1) items[0] = as_sequence(e, items[0]);
  if (items.size() == 1 && (items[0].is(Kind::tuple) || items[0].is(Kind::vector))) {
    items = items_of(e, items[0]);
  } else if (items.size() < 2) {
    c.arguments = items;
    c.refuse();
  }
  c.arguments = items;
  if (items.empty()) fail(c.name, "() of an empty tuple");
  const auto unwrapped = [&](const Value& item) { return item.type->has_operators ? item : operand(e, item); };
  Value best = unwrapped(items[0]);
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Value item = unwrapped(items[i]);
    const auto type = joined_type(e, best, item);
    if (!type || !(type->is_ordered() || type->is_time() || type->is(Kind::tuple) || (*type)->has_operators))
      c.refuse();
    const Value a = promoted(c, best, *type), b = promoted(c, item, *type);
    if (two_floats || type->is_integral() || type->is_time()) {
      const bool is_signed = (*type)->is_signed || type->is_time();
      best = scalar(*type, greatest ? e.max(a.reg(), b.reg(), is_signed) : e.min(a.reg(), b.reg(), is_signed));
    } else {
      best = {*type, e.select(compare_values(c, greatest ? Test::gt : Test::lt, b, a), b.parts, a.parts)};
    }
    if (best.is(Kind::real)) best.parts[0].whole = a.whole() && b.whole();
  }
  return best;
}

constexpr Builtin table[] = {
    {"operator.eq", "a b", comparison<Test::eq>, {.op = Operator::other, .symbol = "=="}},
    {"operator.ne", "a b", comparison<Test::ne>, {.op = Operator::other, .symbol = "!="}},
    {"operator.lt", "a b", comparison<Test::lt>, {.op = Operator::other, .symbol = "<"}},
    {"operator.le", "a b", comparison<Test::le>, {.op = Operator::other, .symbol = "<="}},
    {"operator.gt", "a b", comparison<Test::gt>, {.op = Operator::other, .symbol = ">"}},
    {"operator.ge", "a b", comparison<Test::ge>, {.op = Operator::other, .symbol = ">="}},
    {"operator.is_",
     "a b",
     [](Call& c) { return truth_value(identical(c, c[0], c[1])); },
     {.op = Operator::identity, .symbol = "is"}},
    {"operator.is_not",
     "a b",
     [](Call& c) { return truth_value(c.e.bit_not(identical(c, c[0], c[1]))); },
     {.op = Operator::identity, .symbol = "is not"}},
    {"operator.not_", "a", [](Call& c) { return truth_value(c.e.bit_not(truth(c.e, c[0]))); }},
    {"operator.truth", "a", [](Call& c) { return truth_value(truth(c.e, c[0])); }},
    {"operator.contains", "a b", contains, {.op = Operator::other, .symbol = "in"}},
    {"min", "*values", extreme<false>},
    {"max", "*values", extreme<true>},
};

}  // namespace

constexpr std::span<const Builtin> comparison_builtins = table;

Reg compare_values(Call& c, Test test, const Value& left, const Value& right) {
  Scope& e = c.e;
  if (is_equality(test) && right.is(Kind::optional) && !left.is(Kind::optional))
    return compare_values(c, test, right, left);
  if (is_equality(test) && left.is(Kind::optional)) {
    const Reg when_present = compare_values(c, test, payload(left), right);
    return e.select(left.reg(), when_present, compare_values(c, test, Value(), right));
  }
  constexpr const char* names[] = {"operator.eq", "operator.ne", "operator.lt",
                                   "operator.le", "operator.gt", "operator.ge"};
  const bool has_none = left.is(Kind::none) || right.is(Kind::none);
  if (const auto answer = has_none ? std::nullopt : e.own_operation(names[static_cast<int>(test)], {left, right}))
    return truth(e, *answer);
  const Value a = operand(e, left), b = operand(e, right);
  if (a.type.is_integral() && b.type.is_integral()) return compare_integers(e, test, a, b);
  if (a.type.is_ordered() && b.type.is_ordered()) {
    Type type = arithmetic_type(a.type, b.type);
    // A constant that float32 holds exactly compares the same there, and faster.
    const Value &fixed = a.known() ? a : b, &other = a.known() ? b : a;
    if (fixed.known() && other.type == float32) {
      const Reg exact = convert(e, fixed, float64).reg();
      if (exact.known() && real(Repr::f32, exact.real()).real() == exact.real()) type = float32;
    }
    const Reg first = promoted(c, a, type).reg();
    return e.compare(test, first, promoted(c, b, type).reg());
  }
  if (a.is(Kind::pointer) && a.type == b.type && !is_equality(test)) {
    const Value first = convert(e, a, uint64);
    return compare_integers(e, test, first, convert(e, b, uint64));
  }
  if (a.type.is_time() && a.type.kind() == b.type.kind()) return compare_times(e, test, a, b);
  if (a.is(Kind::tuple) && b.is(Kind::tuple) && a.type.is_list() != b.type.is_list() && is_equality(test)) {
    return bit(test == Test::ne);
  }
  if (a.is(Kind::tuple) && b.is(Kind::tuple)) return compare_tuples(c, test, a.members(), b.members());
  if ((a.is(Kind::chars) || b.is(Kind::chars)) && !has_none) return compare_chars(c, test, a, b);
  if (is_literal(a) && a.type.kind() == b.type.kind()) {
    return e.compare(test, i64(a.type->label.compare(b.type->label)), i64(0));
  }
  if (a.type.is(Role::big_integer) != b.type.is(Role::big_integer) && (a.type.is_ordered() || b.type.is_ordered())) {
    // An integer of 64 bits is on the same side of it as 0 is.
    const auto side = [&](const Value& v) {
      return v.type.is_integral() ? zero_value(float64) : convert(e, v, float64);
    };
    return compare_values(c, test, side(a), side(b));
  }
  if (!is_equality(test) && e.options.numpy_rules && a.type.is_number() && b.type.is_number()) {
    constexpr const char* ufuncs[] = {"numpy.less", "numpy.less_equal", "numpy.greater", "numpy.greater_equal"};
    return e.apply(ufuncs[static_cast<int>(test) - static_cast<int>(Test::lt)], {a, b}).reg();
  }
  if (!is_equality(test)) refuse_operands(c);
  const Reg equal = equal_values(c, a, b);
  return test == Test::eq ? equal : e.bit_not(equal);
}

}  // namespace cupola::compiler
