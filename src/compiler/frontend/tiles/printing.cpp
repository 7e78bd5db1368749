// Printing and assertions, which a block does once.
#include <algorithm>

#include "compiler/frontend/builtins/formatting.hpp"
#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

/// A larger tile is printed by a loop.
constexpr unsigned most_listed_bits = 6;

Value text_value(std::string_view text) { return static_value(text_type(text)); }

/// Takes values apart into the text and the scalars that one thread prints.
class Printer {
 public:
  explicit Printer(Scope& scope) : e_(scope) {}

  void text(std::string_view text) { pieces_.push_back(text_value(text)); }

  /// With `quotes` it is as `repr` shows it.
  void value(const Value& item, bool quotes = false) {
    if (item.is(Kind::formatted)) return formatted(item, quotes);
    for (const char* name : {quotes ? "__repr__" : "__str__", "__repr__"}) {
      const auto own = item.is(Kind::structure) ? e_.host.member(item.type, name) : std::nullopt;
      if (own) return value(e_.apply(static_value(own->callee), {{item}}));
    }
    if (item.is(Kind::tuple) || item.is(Kind::structure)) return members(item);
    if (is_numeric(item) && !is_loose(item)) return numbers(item, conversion_for(item, ""));
    if (!item.fixed()) fail("cannot print a value of type ", item.type);
    pieces_.push_back(e_.evaluate(quotes && !item.type.is(Role::type) ? "repr" : "str", {item}));
  }

  /// `conversion` is printf's, for 64 bits.
  void numbers(const Value& item, const std::string& conversion) {
    const Shape& shape = shape_of(item);
    const std::int64_t count = std::int64_t{1} << bits_of(shape);
    const auto element = [&](Reg number) {
      field(scalar(dtype_of(item), element_at(e_, item.reg(), number)), conversion);
    };
    // Before an element, as many axes end and begin again as its number is a multiple of their size.
    std::vector<std::pair<std::int64_t, std::string>> gaps{{1, ", "}};
    for (auto length = shape.rbegin(); gaps.size() < shape.size(); ++length) {
      gaps.emplace_back(gaps.back().first * *length, concat("]", gaps.back().second, "["));
    }
    text(std::string(shape.size(), '['));
    element(i32(0));
    if (bits_of(shape) <= most_listed_bits) {
      for (std::int64_t i = 1; i < count; ++i) {
        text(std::find_if(gaps.rbegin(), gaps.rend(), [&](const auto& gap) { return i % gap.first == 0; })->second);
        element(i32(i));
      }
    } else {
      flush();
      e_.loop(i64(count - 1), [&](Reg before) {
        const Reg number = e_.resize(e_.add(before, i64(1)), Repr::i32, true);
        Reg gap = zero(Repr::ptr);
        for (const auto& [size, own] : gaps)
          gap = e_.select(e_.compare(Test::eq, e_.bit_and(number, i32(size - 1)), i32(0)), e_.c_string(own), gap);
        pieces_.push_back(scalar(composite_type(Kind::string, {}), gap));
        element(number);
        flush();
      });
    }
    text(std::string(shape.size(), ']'));
  }

  void flush() {
    Arguments arguments{std::exchange(pieces_, {}), {"sep", "end"}};
    arguments.values.insert(arguments.values.end(), 2, text_value(""));
    e_.when(block_op(e_, Repr::i1, {"tile.leader"}), [&] { lower_builtin(e_, *find_builtin("print"), arguments); });
  }

 private:
  static std::string conversion_for(const Value& item, std::string_view specification) {
    const Type dtype = dtype_of(item);
    return printf_conversion(is_floating(dtype) ? float64 : dtype, specification);
  }

  void field(const Value& number, const std::string& conversion) {
    Value wide = scalar(float64, {});
    if (conversion.find("ll") == std::string::npos) {
      wide.parts = {cast(e_, number, float64)};
    } else {  // As in C, an unsigned conversion shows the bits of an int.
      const bool extends = number.type->is_signed && is_among(conversion.substr(conversion.size() - 1), "d i");
      const Reg promoted = bit_width(number.type.repr()) < 32 ? cast(e_, number, int32) : number.reg();
      wide = scalar(int64, e_.resize(promoted, Repr::i64, extends));
    }
    pieces_.push_back(compose({.kind = Kind::formatted, .label = "conversion"}, {wide, text_value(conversion)}));
  }

  void members(const Value& item) {
    const auto& fields = item.type->fields;
    const Values all = item.members();
    text(item.type.is_list() ? "[" : item.type->label + "(");
    for (std::size_t i = 0; i < all.size(); ++i) {
      text(concat(i > 0 ? ", " : "", fields.empty() ? "" : fields[i].name + "="));
      value(all[i], true);
    }
    text(item.type.is_list() ? "]" : all.size() == 1 && fields.empty() ? ",)" : ")");
  }

  void formatted(const Value& item, bool quotes) {
    if (quotes) text("'");
    if (item.type->label != "field") {
      for (const Value& piece : item.members()) value(piece);
    } else if (const std::string specification = item.type->members[1]->label; specification.empty()) {
      value(item.member(0));
    } else {
      const Value shown = settled(e_, numeric(item.member(0), "what has a format"));
      numbers(shown, conversion_for(shown, specification));
    }
    if (quotes) text("'");
  }

  Scope& e_;
  Values pieces_;
};

Value print(Call& c) {
  Printer printer(c.e);
  for (bool is_first = true; const Value& item : c[0].members()) {
    if (!std::exchange(is_first, false)) printer.value(c.has(1) ? c[1] : text_value(" "));
    printer.value(item);
  }
  printer.value(c.has(2) ? c[2] : text_value("\n"));
  printer.flush();
  return {};
}

Value print_as_c(Call& c) {
  if (!c[0].is(Kind::text)) fail_not_constant("the format of printf()");
  Printer printer(c.e);
  const Values items = c[1].members();
  auto next = items.begin();
  std::string_view rest = c[0].type->label;
  const auto take = [&](std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  };
  for (printer.text(take(rest.find('%'))); !take(1).empty(); printer.text(take(rest.find('%')))) {
    const std::string_view options = take(rest.find_first_not_of("0123456789 #+-."));
    take(rest.find_first_not_of("hl"));
    const std::string_view letter = take(1);
    if (letter == "%") {
      printer.text(letter);
      continue;
    }
    const bool is_whole = is_among(letter, "d i u o x X");
    if (!is_whole && !is_among(letter, "e E f F g G a A"))
      fail("printf() does not support the conversion '%", options, letter, "'");
    if (next == items.end()) fail("the format of printf() needs more than ", items.size(), " arguments");
    const Value item = settled(c.e, numeric(*next++, "an argument of printf()"));
    if (is_whole == is_floating(dtype_of(item))) fail("the conversion '%", letter, "' cannot show ", dtype_of(item));
    printer.numbers(item, concat("%", options, is_whole ? "ll" : "", letter));
  }
  if (next != items.end()) fail("the format of printf() takes fewer than ", items.size(), " arguments");
  printer.flush();
  return {};
}

Value check(Call& c) {
  Scope& e = c.e;
  if (dtype_of(numeric(c[0], "the condition")) != boolean) fail("the condition must be boolean, not ", dtype_of(c[0]));
  if (c.has(1) && !c[1].is(Kind::text)) fail("the message must be a constant string, not ", c[1].type);
  const Value least = c[0].is(Kind::tile) ? e.apply("tile.min", {c[0]}) : c[0];
  e.uses_block = true;
  e.raise_if(e.bit_not(cast(e, least, boolean)), Raised{nullptr, "AssertionError", true},
             {c.has(1) ? c[1].type->label : ""});
  return {};
}

constexpr Builtin table[] = {
    {"print", "*args sep? end?", print},
    {"tile.print", "*args sep? end?", print},
    {"tile.printf", "format *args", print_as_c},
    {"tile.assert_", "cond message?", check},
};

}  // namespace

constexpr std::span<const Builtin> print_builtins = table;

}  // namespace cupola::compiler::tiles
