#include "cpu/ptx/lexer.hpp"

#include <bit>
#include <charconv>

#include "support/text.hpp"

namespace cupola::cpu::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$'; }

int precedence(std::string_view op) {
  static constexpr std::pair<std::string_view, int> levels[] = {
      {"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6}, {"<", 7},  {">", 7},
      {"<=", 7}, {">=", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
  };
  for (const auto& [name, level] : levels) {
    if (name == op) return level;
  }
  return 0;
}

Operand integer_operand(std::uint64_t value) { return {.kind = Operand::Kind::integer, .value = value}; }
Operand real_operand(double value) {
  return {.kind = Operand::Kind::real, .value = std::bit_cast<std::uint64_t>(value)};
}

}  // namespace

Lexer::Lexer(const Unit& unit) : unit_(unit), rest_(unit.text) { scan(); }

Lexer::Nesting::Nesting(Lexer& lexer) : lexer_(lexer) {
  if (++lexer_.depth_ > 100) lexer_.fail("the nesting is too deep");
}

void Lexer::fail(std::string_view what) const { unit_.fail(token_.line, what); }

void Lexer::expected(std::string_view what) const {
  if (at(Token::Kind::end)) fail(concat("expected ", what, " before the end"));
  fail(concat("expected ", what, ", not '", token_.text.substr(0, 60), "'"));
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    const char c = rest_[0];
    if (rest_.starts_with("//") || c == '#') {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) unit_.fail(line_, "the comment never ends");
      length += 2;
      for (const char inner : rest_.substr(0, length)) line_ += inner == '\n';
    } else if (c == '\n') {
      ++line_;
    } else if (c != ' ' && c != '\t' && c != '\r' && c != '\f' && c != '\v') {
      return;
    }
    rest_.remove_prefix(length);
  }
}

void Lexer::scan() {
  skip_blanks();
  token_ = {.line = line_};
  if (rest_.empty()) return;
  const auto letter = [&](std::size_t i) { return i < rest_.size() ? rest_[i] : '\0'; };
  const auto in_word = [&](std::size_t i) { return is_letter(letter(i)) || is_digit(letter(i)); };
  const char first = rest_[0];
  std::size_t end = 1;
  if (is_letter(first) || (first == '%' && in_word(1))) {
    token_.kind = Token::Kind::word;
    while (in_word(end)) ++end;
  } else if (first == '.' && in_word(1)) {
    token_.kind = Token::Kind::dotted;
    while (in_word(end) || (letter(end) == ':' && letter(end + 1) == ':')) end += in_word(end) ? 1 : 2;
  } else if (is_digit(first)) {
    token_.kind = Token::Kind::number;
    const bool decimal = first != '0' || !is_letter(letter(1));
    const auto is_exponent_sign = [&](std::size_t i) {
      return decimal && (letter(i) == '-' || letter(i) == '+') && (letter(i - 1) | ' ') == 'e';
    };
    while (in_word(end) || (decimal && letter(end) == '.') || is_exponent_sign(end)) ++end;
  } else if (first == '"') {
    token_.kind = Token::Kind::string;
    for (; letter(end) != '"'; end += letter(end) == '\\' ? 2 : 1) {
      if (end >= rest_.size() || letter(end) == '\n') fail("the string never ends");
    }
    ++end;
  } else {
    token_.kind = Token::Kind::mark;
    if (rest_.size() > 1 && precedence(rest_.substr(0, 2)) != 0) end = 2;
  }
  token_.text = rest_.substr(0, end);
  rest_.remove_prefix(end);
}

Token Lexer::next() {
  const Token token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) expected(concat("'", text, "'"));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) expected(what);
  return next().text;
}

std::string Lexer::string() {
  const std::string_view text = expect(Token::Kind::string, "a string");
  std::string out;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      out += text[i];
    } else if (is_digit(text[i + 1])) {
      int code = 0;
      for (int digits = 0; digits < 3 && is_digit(text[i + 1]); ++digits) code = code * 8 + (text[++i] - '0');
      out += static_cast<char>(code);
    } else {
      out += text[++i];
    }
  }
  return out;
}

Operand Lexer::number() {
  if (accept("WARP_SZ")) return integer_operand(32);
  if (!at(Token::Kind::number)) expected("a number");
  std::string_view text = token_.text;
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : '\0';
  Operand result = integer_operand(0);
  std::from_chars_result parsed{};
  if (prefix == 'f' || prefix == 'd') {
    if (text.size() != (prefix == 'f' ? 10 : 18)) expected("8 digits after 0f, or 16 after 0d");
    result.kind = prefix == 'f' ? Operand::Kind::single : Operand::Kind::real;
    parsed = std::from_chars(text.begin() + 2, text.end(), result.value, 16);
  } else if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double real = 0;
    parsed = std::from_chars(text.begin(), text.end(), real);
    result = real_operand(real);
  } else {
    if (text.ends_with('U')) text.remove_suffix(1);
    const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
    parsed = std::from_chars(text.begin() + (base == 16 || base == 2 ? 2 : 0), text.end(), result.value, base);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) expected("a number that fits in 64 bits");
  scan();
  return result;
}

Operand Lexer::unary() {
  const Nesting nesting(*this);
  if (accept("+")) return unary();
  if (accept("-")) {
    Operand value = unary();
    if (value.kind == Operand::Kind::integer) return integer_operand(0 - value.value);
    value.value ^= std::uint64_t{1} << (value.kind == Operand::Kind::single ? 31 : 63);
    return value;
  }
  if (accept("~")) return apply("^", unary(), integer_operand(~std::uint64_t{0}));
  if (accept("!")) return apply("==", unary(), integer_operand(0));
  if (!accept("(")) return number();
  const bool is_cast = accept(".s64") || accept(".u64");
  Operand value = is_cast ? Operand{} : constant();
  expect(")");
  return is_cast ? unary() : value;
}

Operand Lexer::apply(std::string_view op, Operand left, const Operand& right) const {
  if (left.kind != Operand::Kind::integer || right.kind != Operand::Kind::integer) {
    const auto x = std::bit_cast<double>(*literal_bits(left, f64));
    const auto y = std::bit_cast<double>(*literal_bits(right, f64));
    if (op == "+" || op == "-") return real_operand(op == "+" ? x + y : x - y);
    if (op == "*" || op == "/") return real_operand(op == "*" ? x * y : x / y);
    fail(concat("'", op, "' needs integers"));
  }
  const std::uint64_t a = left.value;
  const std::uint64_t b = right.value;
  const auto x = static_cast<std::int64_t>(a);
  const auto y = static_cast<std::int64_t>(b);
  if (op == "/" || op == "%") {
    if (b == 0) fail("the constant divides by zero");
    return integer_operand(op == "%" ? a % b : y == -1 ? 0 - a : x / y);
  }
  const std::pair<std::string_view, std::uint64_t> results[] = {
      {"+", a + b},   {"-", a - b},   {"*", a * b},   {"&", a & b},        {"|", a | b},        {"^", a ^ b},
      {"<", x < y},   {">", x > y},   {"<=", x <= y}, {"<<", a << b % 64}, {">>", x >> b % 64}, {">=", x >= y},
      {"==", a == b}, {"!=", a != b}, {"&&", a && b}, {"||", a || b},
  };
  for (const auto& [name, value] : results) {
    if (name == op) left.value = value;
  }
  return left;
}

Operand Lexer::binary(int lowest) {
  Operand left = unary();
  while (!at(",") && !at(";") && precedence(token_.text) >= lowest) {
    const std::string_view op = next().text;
    const Operand right = binary(precedence(op) + 1);
    left = apply(op, std::move(left), right);
  }
  return left;
}

Operand Lexer::constant() {
  const Nesting nesting(*this);
  Operand value = binary(1);
  if (!accept("?")) return value;
  Operand chosen = constant();
  expect(":");
  Operand other = constant();
  return value.value != 0 ? chosen : other;
}

std::uint64_t Lexer::integer() {
  const Operand value = constant();
  if (value.kind != Operand::Kind::integer) fail("expected an integer");
  return value.value;
}

std::uint32_t Lexer::count() {
  const Operand value = number();
  if (value.kind != Operand::Kind::integer || value.value >= none) fail("expected an integer of at most 32 bits");
  return static_cast<std::uint32_t>(value.value);
}

}  // namespace cupola::cpu::ptx
