// Writes the MLIR of one function, one machine scalar at a time, and folds what is known at compile time.
//
// A muted emitter folds but writes nothing. Type inference runs the same lowering code through a muted emitter, so an
// operation's result type is simply the type of what its lowering returns.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "compiler/frontend/emit/module.hpp"
#include "compiler/frontend/types/type.hpp"

namespace cupola::compiler {

/// One machine scalar: an SSA value, a constant, or the address of one of the module's globals. A tile counts as one,
/// and is a constant if all its elements are that.
struct Reg {
  enum class Form : std::uint8_t { dynamic, constant, global };

  Repr repr = Repr::i1;
  Form form = Form::dynamic;
  bool whole = false;     ///< A float that is known to hold an integer, as `math.floor` gives.
  std::int64_t bits = 0;  ///< The SSA number; the sign-extended integer (i1: 0 or 1) or a double's bits; the global.

  bool known() const { return form == Form::constant; }
  bool is(std::int64_t value) const { return known() && bits == value; }
  double real() const { return std::bit_cast<double>(bits); }
  std::uint64_t unsigned_bits() const;
  bool operator==(const Reg&) const = default;
};
using Regs = std::vector<Reg>;

Reg integer(Repr repr, std::int64_t value);
/// `value` must be exact in a 16-bit `repr`.
Reg real(Repr repr, double value);
Reg zero(Repr repr);
inline Reg i64(std::int64_t value) { return integer(Repr::i64, value); }
inline Reg i32(std::int64_t value) { return integer(Repr::i32, value); }
inline Reg bit(bool value) { return integer(Repr::i1, value); }
inline Reg address_of(std::size_t global) {
  return {.repr = Repr::ptr, .form = Reg::Form::global, .bits = static_cast<std::int64_t>(global)};
}

std::string_view spelling(Repr repr);
inline void append(std::string& out, Repr repr) { out += spelling(repr); }
std::vector<Repr> reprs_of(const Regs& regs);
/// What a function with these results returns in MLIR: nothing, the one scalar, or a struct.
std::string result_spelling(const std::vector<Repr>& results);

/// A borrowed callable.
template <class Signature>
class Callback;
template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  template <std::invocable<Args...> F>
  Callback(const F& f)
      : target_(&f),
        invoke_([](const void* p, Args... args) -> Result { return (*static_cast<const F*>(p))(args...); }) {}
  Result operator()(Args... args) const { return invoke_(target_, args...); }

 private:
  const void* target_;
  Result (*invoke_)(const void*, Args...);
};

/// A part of an operation's text.
struct Piece {
  Piece(const char* value) : text(value) {}
  Piece(std::string_view value) : text(value) {}
  Piece(const std::string& value) : text(value) {}
  Piece(Repr value) : text(spelling(value)) {}
  Piece(const Reg& value) : reg(&value) {}

  std::string_view text;
  const Reg* reg = nullptr;
};

struct Label {
  std::int64_t id = 0;
  Regs parameters;
};

/// Integer predicates. On floats the signed ones are the ordered comparisons, but `ne` holds for NaN, as in Python.
enum class Test : std::uint8_t { eq, ne, lt, le, gt, ge, ult, ule, ugt, uge };

/// Whether an integer operation may wrap. Where the emitter is told `never`, LLVM may rely on it.
enum class Overflow : std::uint8_t { wraps, never };

class Emitter {
 public:
  Emitter(Module& target, bool silent, bool fast) : module(target), muted(silent), fastmath(fast) {}

  // Text.
  Reg fresh(Repr repr) { return {.repr = repr, .bits = muted ? 0 : next_id_++}; }
  Reg op(Repr result, std::initializer_list<Piece> text);
  void statement(std::initializer_list<Piece> text);
  /// An operation whose result is not a scalar. Returns its SSA name.
  std::string aggregate(std::initializer_list<Piece> text);
  std::string name(const Reg& reg);
  std::string names(const Regs& regs);
  /// Members of the struct named `value`, and the reverse.
  Regs unpack(const std::string& value, const std::vector<Repr>& members);
  std::string pack(const Regs& members);
  /// Attaches this location, as MLIR spells it, to all that follows.
  void locate(std::string location) { location_ = std::move(location); }
  std::string body() const { return prologue_ + body_; }
  /// Lets a failed attempt at lowering take back what it wrote.
  std::size_t mark() const { return body_.size(); }
  void rewind(std::size_t mark) { body_.resize(mark); }

  // Arithmetic on integers or floats of one width.
  Reg add(Reg a, Reg b, Overflow overflow = Overflow::wraps);
  Reg sub(Reg a, Reg b, Overflow overflow = Overflow::wraps);
  Reg mul(Reg a, Reg b, Overflow overflow = Overflow::wraps);
  /// Integers round towards zero; the divisor must not be 0, nor -1 beside the most negative value.
  Reg div(Reg a, Reg b, bool is_signed = true);
  Reg rem(Reg a, Reg b, bool is_signed = true);
  Reg neg(Reg a);
  Reg abs(Reg a);
  /// On floats these skip a NaN.
  Reg min(Reg a, Reg b, bool is_signed = true);
  Reg max(Reg a, Reg b, bool is_signed = true);
  Reg bit_and(Reg a, Reg b);
  Reg bit_or(Reg a, Reg b);
  Reg bit_xor(Reg a, Reg b);
  Reg bit_not(Reg a) { return bit_xor(a, integer(a.repr, -1)); }
  /// The count must be less than the width.
  Reg shift_left(Reg a, Reg count);
  Reg shift_right(Reg a, Reg count, bool is_signed);
  Reg compare(Test test, Reg a, Reg b);
  Reg is_nan(Reg a) { return compare(Test::ne, a, a); }
  Reg select(Reg condition, Reg yes, Reg no);
  Regs select(Reg condition, const Regs& yes, const Regs& no);

  // Conversions. A tile stays one.
  Reg resize(Reg value, Repr to, bool is_signed, Overflow overflow = Overflow::wraps);
  Reg int_to_float(Reg value, Repr to, bool is_signed);
  /// Rounds towards zero and saturates, as the GPU does. Only a 16-bit float saturates at 8 bits: others do so at 16,
  /// and then wrap.
  Reg float_to_int(Reg value, Repr to, bool is_signed);
  Reg float_to_float(Reg value, Repr to);
  /// The same bits as another scalar of that width.
  Reg reinterpret(Reg value, Repr to);

  // Memory.
  Reg offset(Reg pointer, Reg index, std::int64_t item_size = 1);
  Reg load(Reg pointer, Repr repr, std::int64_t alignment);
  void store(Reg pointer, Reg value, std::int64_t alignment);
  /// Scratch memory for one operation, which no value of the program may point into afterwards.
  Reg stack_memory(std::int64_t size, std::int64_t alignment);
  /// The pointer as an integer in the given address space, for inline PTX.
  Reg address_in(Space space, Reg pointer);

  // Calls.
  Regs call(std::string_view symbol, const std::vector<Repr>& results, const Regs& arguments);
  /// Declares `symbol`, which libdevice, the driver or linked code defines, and calls it.
  Regs call_external(std::string_view symbol, const std::vector<Repr>& results, const Regs& arguments);
  Regs intrinsic(std::string_view name, const std::vector<Repr>& results, const Regs& arguments);
  /// Inline PTX, in LLVM's notation. Unless `pure`, it is kept, and ordered with every memory access.
  Regs assembly(std::string_view text, std::string_view constraints, const std::vector<Repr>& results,
                const Regs& arguments, bool pure = false);

  /// Defines a function with what `body` writes, unless the module has `symbol`. Returns the types of its results.
  std::vector<Repr> outline(const std::string& symbol, const Frame& where, const std::vector<Repr>& parameters,
                            Callback<Regs(const Regs&)> body);

  // Control flow.
  Label label(const std::vector<Repr>& parameters = {});
  void place(const Label& label);
  void jump(const Label& target, const Regs& arguments = {});
  void branch(Reg condition, const Label& yes, const Regs& yes_arguments, const Label& no, const Regs& no_arguments);
  void give_back(const Regs& results);
  Regs choose(Reg condition, Callback<Regs()> yes, Callback<Regs()> no);
  void when(Reg condition, Callback<void()> body);
  /// Runs `body` on the state for as long as `condition` holds for it. Returns the last state.
  Regs loop_while(const Regs& initial, Callback<Reg(const Regs&)> condition, Callback<Regs(const Regs&)> body);
  /// Whether `range(current, stop, step)` has an item, and where it then goes on. They show that a loop counts.
  Reg range_continues(Reg current, Reg stop, Reg step);
  Reg range_next(Reg current, Reg stop, Reg step);
  /// Runs `body` for each int64 index below `count`.
  void loop(Reg count, Callback<void(Reg)> body);

  Module& module;
  const bool muted;
  const bool fastmath;

 private:
  void write(std::string& out, std::initializer_list<Piece> text);
  Reg binary(std::string_view name, Reg a, Reg b, Overflow overflow = Overflow::wraps);
  Reg cast(std::string_view name, Reg value, Repr to, std::string_view flags = {});
  Regs invoke(const std::string& head, const std::vector<Repr>& results, const Regs& arguments);
  std::string successor(const Label& target, const Regs& arguments);
  /// Adds an operation to the start of the function.
  void define_early(const std::string& operation);
  std::string materialise(const Reg& reg);

  std::string prologue_, body_, location_;
  std::map<std::tuple<Repr, Reg::Form, std::int64_t>, std::string> constants_;
  std::int64_t next_id_ = 0;
};

}  // namespace cupola::compiler
