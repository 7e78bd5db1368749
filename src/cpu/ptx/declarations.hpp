// The part of the grammar that declares variables, which is the same inside and outside functions.
#pragma once

#include <unordered_map>

#include "cpu/ptx/lexer.hpp"

namespace cupola::cpu::ptx {

/// What precedes the names in a declaration.
struct Declaration {
  Variable variable;
  Type type;
  unsigned vector = 1;
};

class DeclarationParser {
 protected:
  explicit DeclarationParser(Unit& unit) : unit_(unit), in_(unit) {}

  std::string_view name() { return in_.expect(Token::Kind::word, "a name"); }
  std::uint64_t parse_displacement() { return in_.at("+") || in_.at("-") ? in_.integer() : 0; }
  /// Returns whether it says `.managed`.
  bool parse_attribute();
  Declaration parse_declaration();
  /// The name, extents and initialiser of one variable.
  Variable parse_variable(const Declaration& declaration);
  std::uint32_t symbol(std::string_view word) const;
  [[noreturn]] void refuse(std::string_view what) const;

  Unit& unit_;
  Lexer in_;
  std::unordered_map<std::string_view, std::uint32_t> symbols_;

 private:
  std::uint64_t parse_initializer(Variable& variable, Type type, std::span<const std::uint64_t> sizes,
                                  std::uint64_t offset);
  Datum parse_datum(Type type);
};

}  // namespace cupola::cpu::ptx
