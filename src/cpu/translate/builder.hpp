// Writes the body of one LLVM function as text, which needs none of LLVM's headers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "support/text.hpp"

namespace cupola::cpu::translate {

struct IrType {
  enum class Kind : std::uint8_t { nothing, integer, real, pointer };
  Kind kind = Kind::nothing;
  unsigned bits = 0;
};

constexpr IrType integer(unsigned bits) { return {IrType::Kind::integer, bits}; }
constexpr IrType real(unsigned bits) { return {IrType::Kind::real, bits}; }
inline constexpr IrType nothing{};
inline constexpr IrType pointer{IrType::Kind::pointer, 64};
inline constexpr IrType i1 = integer(1);
inline constexpr IrType i32 = integer(32);
inline constexpr IrType i64 = integer(64);

struct Value {
  IrType type;
  bool is_constant = false;
  std::uint64_t payload = 0;  ///< The bits of a constant, or else the number in its name.

  unsigned bits() const { return type.bits; }
  explicit operator bool() const { return type.kind != IrType::Kind::nothing; }
};

constexpr Value constant(IrType type, std::uint64_t bits) {
  return {type, true, type.bits < 64 ? bits & ((std::uint64_t{1} << type.bits) - 1) : bits};
}
template <class T>
constexpr Value word(T number) {
  return constant(i64, static_cast<std::uint64_t>(number));
}
Value real_constant(unsigned bits, double number);

/// An operand that takes its type from the one beside it when it is a plain number.
struct Term {
  Term(Value value) : value(value) {}
  Term(std::uint64_t number) : value{nothing, true, number} {}
  Value like(Value other) const { return value ? value : constant(other.type, value.payload); }
  Value value;
};

struct Block {
  std::uint64_t number = 0;
};

struct Untyped {
  Value value;
};

void append(std::string& out, IrType type);
void append(std::string& out, Value value);  ///< With its type.
void append(std::string& out, Untyped value);
void append(std::string& out, Block block);

class Builder {
 public:
  /// An instruction with a result.
  template <class... Pieces>
  Value define(IrType type, const Pieces&... pieces) {
    const Value result = fresh(type);
    line(Untyped{result}, " = ", pieces...);
    return result;
  }

  template <class... Pieces>
  void line(const Pieces&... pieces) {
    using cupola::append;
    if (muted_) return;
    (append(*out_, pieces), ...);
    *out_ += '\n';
  }

  /// Nothing is written from now on.
  void mute() { muted_ = true; }

  Value fresh(IrType type) { return {type, false, count_++}; }
  Value op(std::string_view name, Value a, Term b);
  Value icmp(std::string_view predicate, Value a, Term b);
  Value fcmp(std::string_view predicate, Value a, Term b);
  Value select(Value condition, Value a, Term b);
  Value invert(Value a);
  Value cast(std::string_view name, Value a, IrType to);
  Value resize(Value a, unsigned bits, bool is_signed = false);
  Value as_real(Value bits) { return cast("bitcast", bits, real(bits.bits())); }
  Value as_bits(Value a);
  Value extract(Value a, unsigned first_bit, unsigned bits);
  Value pack(std::span<const Value> parts);  ///< The first becomes the lowest bits.
  Value call(IrType result, std::string_view callee, std::span<const Value> arguments);
  /// An intrinsic whose result has the type of its first argument.
  Value intrinsic(std::string_view name, std::initializer_list<Value> arguments);

  Value offset(Value base, Term bytes);
  /// `suffix` follows the instruction: an alignment, metadata.
  Value load(IrType type, Value address, std::string_view suffix = {});
  void store(Value value, Value address, std::string_view suffix = {});
  /// Stack space for the whole call.
  Value slot(IrType type);
  Value slot(std::uint64_t bytes);

  Block block() { return {count_++}; }
  void start(Block block);
  void jump(Block to);
  void branch(Value condition, Block yes, Block no, std::string_view suffix = {});

  /// Runs what `body` emits only if `condition` holds, which it seldom does.
  template <class Body>
  void rarely(Value condition, Body body) {
    const Block yes = block();
    const Block after = block();
    branch(condition, yes, after, ", !prof !0");
    start(yes);
    body();
    jump(after);
    start(after);
  }

  /// Puts what `body` emits at the start of the function.
  template <class Body>
  Value at_entry(Body body) {
    std::string* const before = out_;
    out_ = &entry_;
    const Value result = body();
    out_ = before;
    return result;
  }

  std::uint64_t value_count() const { return count_; }
  std::string text() const { return entry_ + body_; }

 private:
  std::string entry_;
  std::string body_;
  std::string* out_ = &body_;
  std::uint64_t count_ = 0;
  bool muted_ = false;
};

/// The metadata that the builder's text refers to.
inline constexpr std::string_view builder_metadata = "!0 = !{!\"branch_weights\", i32 1, i32 10000}\n";

}  // namespace cupola::cpu::translate
