// Any value as plain data, for the library's collectives and algorithms, which take items of any type.
#include "compiler/frontend/builtins/builtin.hpp"
#include "compiler/frontend/emit/convert.hpp"
#include "compiler/frontend/emit/structures.hpp"

namespace cupola::compiler {
namespace {

Value plain_data(Call& c) {
  Value value = contents(c.e, present(c.e, c[0]), NestedArrays::as_tuples);
  if (!is_storable(value.type)) fail("a value of type ", value.type, " cannot be passed between threads");
  return {strong(plain(value.type)), value.parts};
}

/// The call is lowered for its type alone.
Value zero_from(Call& c) {
  const std::size_t start = c.e.mark();
  const Type type = c.e.apply("value.data", {c.e.apply(c[0], {})}).type;
  c.e.rewind(start);
  return zero_value(type);
}

/// Calls `visit(part, word, shift)` for each part. None lies across words, but one of 64 bits takes two.
std::size_t lay_out(const Type& type, Callback<void(std::size_t, std::size_t, unsigned)> visit) {
  std::size_t position = 0;
  for (std::size_t part = 0; part < type->parts.size(); ++part) {
    const unsigned width = bit_width(in_memory(type->parts[part])), step = std::min(width, 32U);
    position = (position + step - 1) / step * step;
    visit(part, position / 32, position % 32);
    position += width;
  }
  return (position + 31) / 32;
}

Value to_words(Call& c) {
  Scope& e = c.e;
  const Value value = plain_data(c);
  Regs words;
  lay_out(value.type, [&](std::size_t part, std::size_t word, unsigned shift) {
    const Reg bits = e.reinterpret(value.parts[part], integer_repr(bit_width(value.parts[part].repr)));
    const Reg low = e.resize(bits, Repr::i32, false);
    if (shift == 0) {
      words.push_back(low);
    } else {
      words[word] = e.bit_or(words[word], e.shift_left(low, i32(shift)));
    }
    if (bits.repr == Repr::i64) words.push_back(e.resize(e.shift_right(bits, i64(32), false), Repr::i32, false));
  });
  return {tuple_type(std::vector(words.size(), uint32)), words};
}

Value from_words(Call& c) {
  Scope& e = c.e;
  const Type type = plain_data(c).type;
  const Regs words = convert(e, c[1], to_words(c).type).parts;
  Value value{type};
  lay_out(type, [&](std::size_t part, std::size_t word, unsigned shift) {
    const Repr repr = type->parts[part];
    Reg bits = e.resize(e.shift_right(words[word], i32(shift), false), integer_repr(bit_width(repr)), false);
    if (bits.repr == Repr::i64)
      bits = e.bit_or(bits, e.shift_left(e.resize(words[word + 1], Repr::i64, false), i64(32)));
    value.parts.push_back(e.reinterpret(bits, repr));
  });
  return value;
}

constexpr Builtin table[] = {
    {"value.data", "value", plain_data},
    {"value.dtype", "value", [](Call& c) { return static_value(class_type(plain_data(c).type)); }},
    {"value.zero_from", "function", zero_from},
    {"value.like", "model value", [](Call& c) { return convert(c.e, c[1], plain_data(c).type); }},
    {"value.fields", "value",
     [](Call& c) {
       const Value value = plain_data(c);
       if (!value.is(Kind::tuple) && !value.is(Kind::structure))
         fail("expected a tuple or an instance, not ", value.type);
       return tuple_value(value.members());
     }},
    {"value.to_words", "value", to_words},
    {"value.from_words", "model words", from_words},
};

}  // namespace

constexpr std::span<const Builtin> value_builtins = table;

}  // namespace cupola::compiler
