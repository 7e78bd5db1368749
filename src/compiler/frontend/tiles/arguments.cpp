// Reads the arguments of the builtins of tile kernels.
#include <algorithm>
#include <bit>

#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

std::size_t normal_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) fail("the axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + count : axis;
}

}  // namespace

bool is_among(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_word(words) == word) return true;
  }
  return false;
}

Value named(const Call& c, std::string_view parameter) {
  const Builtin* builtin = find_own(c.name);
  std::string_view parameters = builtin ? builtin->parameters : "";
  for (std::size_t index = 0; !parameters.empty(); ++index) {
    const std::string_view name = take_word(parameters);
    if (name.substr(0, name.find('?')) == parameter) return c[index];
  }
  return {};
}

const Value& numeric(const Value& value, std::string_view what) {
  if (!is_numeric(value)) fail(what, " must be a tile or a scalar, not ", value.type);
  return value;
}

Reg index_of(Scope& e, const Value& value, std::string_view what) {
  if (!value.is(Kind::integer))
    fail(what, " must be an integer scalar, not ", is_loose(value) ? dtype_of(value) : value.type);
  return e.resize(value.reg(), Repr::i64, value.type->is_signed);
}

Values listed(const Value& value) { return value.is(Kind::tuple) ? value.members() : Values{value}; }

std::int64_t fixed_integer(const Value& value, std::string_view what) {
  if (!value.is(Kind::integer)) fail(what, " must be an integer, not ", is_loose(value) ? dtype_of(value) : value.type);
  if (!value.known()) fail(what, " must be a constant; annotate the parameters that it comes from with Constant");
  return value.type->is_signed ? value.reg().bits : static_cast<std::int64_t>(value.reg().unsigned_bits());
}

Shape fixed_integers(const Value& value, std::string_view what) {
  Shape numbers;
  for (const Value& each : listed(value)) numbers.push_back(fixed_integer(each, what));
  return numbers;
}

Shape fixed_shape(const Value& value) {
  const Shape shape = fixed_integers(value, "a length in a tile's shape");
  for (const std::int64_t length : shape) {
    if (length <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(length))) {
      fail("the length ", length, " in the shape ", show(shape), " is not a power of two");
    }
  }
  bits_of(shape);
  return shape;
}

std::size_t fixed_axis(const Value& value, std::size_t rank) {
  return normal_axis(fixed_integer(value, "an axis"), rank);
}

Shape fixed_permutation(const Value& value, std::size_t rank) {
  const Shape given = fixed_integers(value, "an axis");
  Shape axes;
  for (const std::int64_t each : given) {
    const auto axis = static_cast<std::int64_t>(normal_axis(each, rank));
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
  }
  if (axes.size() != rank || given.size() != rank) fail(show(given), " does not name each of ", rank, " axes once");
  return axes;
}

bool fixed_flag(const Call& c, std::string_view parameter, bool by_default) {
  const Value flag = named(c, parameter);
  if (flag.is(Kind::none)) return by_default;
  if (!flag.is(Kind::boolean) || !flag.known()) fail(parameter, " must be a constant True or False");
  return flag.reg().is(1);
}

Type fixed_dtype(Scope& e, const Value& value) {
  if (!value.type.is(Role::type) || value.type.element().is(Kind::pointer)) {
    fail("expected a numeric dtype such as float32, not ", value.type);
  }
  require_available(e, value.type.element());
  return value.type.element();
}

std::string fixed_mode(const Value& value, std::string_view enumeration, std::string_view by_default) {
  if (value.is(Kind::none)) return std::string(by_default);
  if (!value.type.is(Role::other) || !value.type->label.starts_with(concat(enumeration, "."))) {
    fail("expected a member of ", enumeration, ", not ", value.type);
  }
  return value.type->label.substr(enumeration.size() + 1);
}

}  // namespace cupola::compiler::tiles
