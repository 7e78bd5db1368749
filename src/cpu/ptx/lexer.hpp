// Tokens of PTX, and the constant expressions made of them.
#pragma once

#include "cpu/ptx/syntax.hpp"

namespace cupola::cpu::ptx {

struct Token {
  enum class Kind : std::uint8_t { end, word, dotted, number, string, mark };
  Kind kind = Kind::end;
  std::string_view text;  ///< A dotted word keeps its dot, and a string its quotes.
  std::uint32_t line = 1;
};

class Lexer {
 public:
  explicit Lexer(const Unit& unit);

  const Token& peek() const { return token_; }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);

  /// The contents of a string, with its escapes undone.
  std::string string();
  /// A constant expression, as an integer, single or real operand.
  Operand constant();
  std::uint64_t integer();
  /// A single number of at most 32 bits.
  std::uint32_t count();

  [[noreturn]] void fail(std::string_view what) const;
  [[noreturn]] void expected(std::string_view what) const;

  /// Counts one level of nesting for its lifetime, so that no input exhausts the stack.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    ~Nesting() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

 private:
  void skip_blanks();
  void scan();
  Operand number();
  Operand unary();
  Operand binary(int lowest);
  Operand apply(std::string_view op, Operand left, const Operand& right) const;

  const Unit& unit_;
  std::string_view rest_;
  std::uint32_t line_ = 1;
  int depth_ = 0;
  Token token_;
};

}  // namespace cupola::cpu::ptx
