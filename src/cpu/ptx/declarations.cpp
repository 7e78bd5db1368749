#include "cpu/ptx/declarations.hpp"

#include <bit>

#include "support/text.hpp"

namespace cupola::cpu::ptx {

constexpr std::uint64_t largest_variable = std::uint64_t{1} << 40;

void DeclarationParser::refuse(std::string_view what) const {
  unit_.fail(in_.peek().line, concat("the CPU device does not support ", what), LoadError::Kind::unsupported);
}

bool DeclarationParser::parse_attribute() {
  bool managed = false;
  in_.expect("(");
  for (int open = 1; open > 0;) {
    if (in_.at(Token::Kind::end)) in_.expected("')'");
    managed |= in_.at(".managed");
    open += int{in_.at("(")} - int{in_.at(")")};
    in_.next();
  }
  return managed;
}

Declaration DeclarationParser::parse_declaration() {
  Declaration result{.variable = {.space = Space::generic, .line = in_.peek().line}};
  Variable& variable = result.variable;
  bool describes_pointee = false;
  while (in_.at(Token::Kind::dotted)) {
    const std::string_view word = in_.peek().text.substr(1);
    if (word == "texref" || word == "surfref" || word == "samplerref" || word == "tex") refuse(in_.peek().text);
    in_.next();
    if (word == "align") {
      const std::uint32_t alignment = in_.count();
      if (!std::has_single_bit(alignment) || alignment > 1U << 20) in_.fail("an alignment is a small power of two");
      if (!describes_pointee) variable.alignment = alignment;
    } else if (word == "ptr") {
      describes_pointee = true;
    } else if (word == "attribute") {
      variable.managed = parse_attribute();
    } else if (word == "v2" || word == "v4") {
      result.vector = word[1] - '0';
    } else if (const auto space = find_space(word)) {
      if (!describes_pointee) variable.space = *space;
    } else if (const auto type = find_type(word)) {
      result.type = *type;
    } else {
      unit_.fail(variable.line, concat("unknown directive '.", word, "'"));
    }
  }
  if (variable.space == Space::generic || result.type.width == 0) in_.expected("a state space and a type");
  if (result.type == pred && variable.space != Space::reg) in_.fail("a predicate must be a register");
  variable.size = (result.type.bits() + 7) / 8 * result.vector;
  variable.alignment = std::max(variable.alignment, variable.size);
  return result;
}

Variable DeclarationParser::parse_variable(const Declaration& declaration) {
  Variable variable = declaration.variable;
  variable.name = name();
  std::vector<std::uint64_t> extents;
  while (in_.accept("[")) {
    extents.push_back(in_.at("]") ? 0 : in_.integer());
    in_.expect("]");
  }
  if (declaration.vector > 1) extents.push_back(declaration.vector);
  std::vector<std::uint64_t> sizes(extents.size() + 1, (declaration.type.bits() + 7) / 8);
  for (std::size_t i = extents.size(); i-- > 0;) {
    if (__builtin_mul_overflow(extents[i], sizes[i + 1], &sizes[i]) || sizes[i] > largest_variable) {
      in_.fail(concat("'", variable.name, "' is too large"));
    }
  }
  variable.size = sizes[0];
  if (!in_.accept("=")) return variable;
  if (variable.space != Space::global && variable.space != Space::constant) in_.fail("this space has no initialisers");
  const std::uint64_t end = parse_initializer(variable, declaration.type, sizes, 0);
  if (variable.size == 0) variable.size = end;
  if (end > variable.size || end > largest_variable) in_.fail(concat("too many values for '", variable.name, "'"));
  return variable;
}

/// `sizes` holds the bytes at this level of braces and at each below. Returns the offset that follows.
std::uint64_t DeclarationParser::parse_initializer(Variable& variable, Type type, std::span<const std::uint64_t> sizes,
                                                   std::uint64_t offset) {
  const Lexer::Nesting nesting(in_);
  if (offset > largest_variable) in_.fail("the initialiser is too large");
  if (sizes.size() == 1 || !in_.accept("{")) {
    variable.data.push_back(parse_datum(type));
    variable.data.back().offset = offset;
    return offset + sizes.back();
  }
  std::uint64_t end = offset;
  if (!in_.at("}")) {
    do end = parse_initializer(variable, type, sizes.subspan(1), end);
    while (in_.accept(","));
  }
  in_.expect("}");
  return std::max(end, offset + sizes[0]);
}

Datum DeclarationParser::parse_datum(Type type) {
  const Lexer::Nesting nesting(in_);
  Datum datum{.size = static_cast<std::uint8_t>(std::min(type.bits() / 8, 8U))};
  if (in_.at(Token::Kind::word) && !in_.at("WARP_SZ")) {
    datum.generic = in_.accept("generic");
    if (datum.generic) in_.expect("(");
    datum.symbol = symbol(name());
    if (datum.generic) in_.expect(")");
    datum.value = parse_displacement();
    return datum;
  }
  const Operand literal = in_.constant();
  if (in_.accept("(")) {  // `0xFF00(address)` picks one byte.
    datum = parse_datum(type);
    datum.shift = std::countr_zero(literal.value) % 64;
    in_.expect(")");
    return datum;
  }
  const auto bits = literal_bits(literal, type);
  if (!bits) in_.fail("the value does not suit the variable's type");
  datum.value = *bits;
  return datum;
}

std::uint32_t DeclarationParser::symbol(std::string_view word) const {
  const auto found = symbols_.find(word);
  if (found == symbols_.end()) in_.fail(concat("unknown symbol '", word, "'"));
  return found->second;
}

}  // namespace cupola::cpu::ptx
