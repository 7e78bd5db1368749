// The emitter's arithmetic and conversions, with constant folding.
#include <cmath>

#include "compiler/frontend/emit/emitter.hpp"

namespace cupola::compiler {
namespace {

/// Folding computes in doubles and rounds to single precision; 16-bit floats are left to LLVM.
bool folds(Reg a) { return a.known() && (!is_float(a.repr) || bit_width(a.repr) >= 32); }
bool folds(Reg a, Reg b) { return folds(a) && folds(b); }

Reg wrapped(Repr repr, std::uint64_t value) { return integer(repr, static_cast<std::int64_t>(value)); }

template <class T>
bool holds(Test test, T a, T b) {
  switch (test) {
    case Test::eq:
      return a == b;
    case Test::ne:
      return a != b;
    case Test::lt:
    case Test::ult:
      return a < b;
    case Test::le:
    case Test::ule:
      return a <= b;
    case Test::gt:
    case Test::ugt:
      return a > b;
    default:
      return a >= b;
  }
}

}  // namespace

std::uint64_t Reg::unsigned_bits() const {
  return static_cast<std::uint64_t>(bits) & (~0ULL >> (64 - bit_width(repr)));
}

Reg integer(Repr repr, std::int64_t value) {
  const unsigned unused = 64 - bit_width(repr);
  return {.repr = repr, .form = Reg::Form::constant, .bits = unused == 63 ? value & 1 : value << unused >> unused};
}

Reg real(Repr repr, double value) {
  return {.repr = repr,
          .form = Reg::Form::constant,
          .bits = std::bit_cast<std::int64_t>(bit_width(repr) == 64 ? value : static_cast<float>(value))};
}

Reg zero(Repr repr) { return {.repr = repr, .form = Reg::Form::constant, .bits = 0}; }

Reg Emitter::binary(std::string_view name, Reg a, Reg b, Overflow overflow) {
  // Fast math never assumes that NaN and infinity are absent, so tests for them keep working.
  const char* flags = is_float(a.repr)              ? (fastmath ? " fastmath<reassoc,nsz,arcp,contract,afn>" : "")
                      : overflow == Overflow::never ? " overflow<nsw>"
                                                    : "";
  return op(a.repr, {"arith.", name, " ", a, ", ", b, flags, " : ", a.repr});
}

Reg Emitter::cast(std::string_view name, Reg value, Repr to, std::string_view flags) {
  to = with_element(value.repr, to);
  return op(to, {name, " ", value, flags, " : ", value.repr, " to ", to});
}

Reg Emitter::add(Reg a, Reg b, Overflow overflow) {
  if (is_float(a.repr)) return folds(a, b) ? real(a.repr, a.real() + b.real()) : binary("addf", a, b);
  if (folds(a, b)) return wrapped(a.repr, a.unsigned_bits() + b.unsigned_bits());
  return a.is(0) ? b : b.is(0) ? a : binary("addi", a, b, overflow);
}

Reg Emitter::sub(Reg a, Reg b, Overflow overflow) {
  if (is_float(a.repr)) return folds(a, b) ? real(a.repr, a.real() - b.real()) : binary("subf", a, b);
  if (folds(a, b)) return wrapped(a.repr, a.unsigned_bits() - b.unsigned_bits());
  return b.is(0) ? a : binary("subi", a, b, overflow);
}

Reg Emitter::mul(Reg a, Reg b, Overflow overflow) {
  if (is_float(a.repr)) return folds(a, b) ? real(a.repr, a.real() * b.real()) : binary("mulf", a, b);
  if (folds(a, b)) return wrapped(a.repr, a.unsigned_bits() * b.unsigned_bits());
  return a.is(1) || b.is(0) ? b : b.is(1) || a.is(0) ? a : binary("muli", a, b, overflow);
}

Reg Emitter::div(Reg a, Reg b, bool is_signed) {
  if (is_float(a.repr)) {
    if (folds(a, b)) return real(a.repr, a.real() / b.real());
    return binary("divf", a, b);
  }
  if (b.is(1)) return a;
  if (!folds(a, b) || b.is(0) || (is_signed && b.is(-1))) return binary(is_signed ? "divsi" : "divui", a, b);
  return is_signed ? integer(a.repr, a.bits / b.bits) : wrapped(a.repr, a.unsigned_bits() / b.unsigned_bits());
}

Reg Emitter::rem(Reg a, Reg b, bool is_signed) {
  if (b.is(1)) return zero(a.repr);
  if (!folds(a, b) || b.is(0) || (is_signed && b.is(-1))) return binary(is_signed ? "remsi" : "remui", a, b);
  return is_signed ? integer(a.repr, a.bits % b.bits) : wrapped(a.repr, a.unsigned_bits() % b.unsigned_bits());
}

Reg Emitter::neg(Reg a) {
  if (!is_float(a.repr)) return sub(zero(a.repr), a);
  return a.known() ? real(a.repr, -a.real()) : op(a.repr, {"arith.negf ", a, " : ", a.repr});
}

Reg Emitter::abs(Reg a) {
  if (!is_float(a.repr)) return select(compare(Test::lt, a, zero(a.repr)), neg(a), a);
  return a.known() ? real(a.repr, std::fabs(a.real())) : op(a.repr, {"math.absf ", a, " : ", a.repr});
}

Reg Emitter::min(Reg a, Reg b, bool is_signed) {
  if (is_float(a.repr)) return folds(a, b) ? real(a.repr, std::fmin(a.real(), b.real())) : binary("minnumf", a, b);
  if (folds(a, b)) return compare(is_signed ? Test::lt : Test::ult, a, b).bits ? a : b;
  return binary(is_signed ? "minsi" : "minui", a, b);
}

Reg Emitter::max(Reg a, Reg b, bool is_signed) {
  if (is_float(a.repr)) return folds(a, b) ? real(a.repr, std::fmax(a.real(), b.real())) : binary("maxnumf", a, b);
  if (folds(a, b)) return compare(is_signed ? Test::gt : Test::ugt, a, b).bits ? a : b;
  return binary(is_signed ? "maxsi" : "maxui", a, b);
}

Reg Emitter::bit_and(Reg a, Reg b) {
  if (folds(a, b)) return integer(a.repr, a.bits & b.bits);
  const Reg ones = integer(a.repr, -1);
  return a.is(0) || b == ones ? a : b.is(0) || a == ones ? b : binary("andi", a, b);
}

Reg Emitter::bit_or(Reg a, Reg b) {
  if (folds(a, b)) return integer(a.repr, a.bits | b.bits);
  const Reg ones = integer(a.repr, -1);
  return b.is(0) || a == ones ? a : a.is(0) || b == ones ? b : binary("ori", a, b);
}

Reg Emitter::bit_xor(Reg a, Reg b) {
  if (folds(a, b)) return integer(a.repr, a.bits ^ b.bits);
  return a.is(0) ? b : b.is(0) ? a : binary("xori", a, b);
}

Reg Emitter::shift_left(Reg a, Reg count) {
  if (folds(a, count)) return wrapped(a.repr, a.unsigned_bits() << (count.bits & 63));
  return binary("shli", a, count);
}

Reg Emitter::shift_right(Reg a, Reg count, bool is_signed) {
  if (!folds(a, count)) return binary(is_signed ? "shrsi" : "shrui", a, count);
  const auto by = count.bits & 63;
  return is_signed ? integer(a.repr, a.bits >> by) : wrapped(a.repr, a.unsigned_bits() >> by);
}

Reg Emitter::compare(Test test, Reg a, Reg b) {
  constexpr const char* on_integers[] = {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"};
  constexpr const char* on_floats[] = {"oeq", "une", "olt", "ole", "ogt", "oge", "olt", "ole", "ogt", "oge"};
  const char* predicate = (is_float(a.repr) ? on_floats : on_integers)[static_cast<int>(test)];
  if (a.repr == Repr::ptr) {
    const bool fixed = a.form != Reg::Form::dynamic && b.form != Reg::Form::dynamic;
    if (fixed && test <= Test::ne) return bit((a == b) == (test == Test::eq));
    return op(Repr::i1, {"llvm.icmp \"", predicate, "\" ", a, ", ", b, " : !llvm.ptr"});
  }
  const Repr answer = with_element(a.repr, Repr::i1);
  if (a.known() && b.known()) {
    return integer(answer, is_float(a.repr)    ? holds(test, a.real(), b.real())
                           : test >= Test::ult ? holds(test, a.unsigned_bits(), b.unsigned_bits())
                                               : holds(test, a.bits, b.bits));
  }
  return op(answer, {is_float(a.repr) ? "arith.cmpf " : "arith.cmpi ", predicate, ", ", a, ", ", b, " : ", a.repr});
}

Reg Emitter::select(Reg condition, Reg yes, Reg no) {
  if (condition.known()) return condition.bits ? yes : no;
  if (yes == no && yes.form != Reg::Form::dynamic) return yes;
  return op(yes.repr, {"arith.select ", condition, ", ", yes, ", ", no, " : ",
                       is_tile(condition.repr) ? concat(condition.repr, ", ") : "", yes.repr});
}

Regs Emitter::select(Reg condition, const Regs& yes, const Regs& no) {
  Regs chosen;
  for (std::size_t i = 0; i < yes.size(); ++i) chosen.push_back(select(condition, yes[i], no[i]));
  return chosen;
}

Reg Emitter::resize(Reg value, Repr to, bool is_signed, Overflow overflow) {
  to = with_element(value.repr, to);
  if (value.repr == to) return value;
  if (value.known()) return is_signed ? integer(to, value.bits) : wrapped(to, value.unsigned_bits());
  if (bit_width(to) > bit_width(value.repr)) return cast(is_signed ? "arith.extsi" : "arith.extui", value, to);
  return cast("arith.trunci", value, to, overflow == Overflow::never ? " overflow<nsw>" : "");
}

Reg Emitter::int_to_float(Reg value, Repr to, bool is_signed) {
  to = with_element(value.repr, to);
  const auto rounded = [&](auto number) {
    return real(to, bit_width(to) == 64 ? static_cast<double>(number) : static_cast<float>(number));
  };
  if (value.known() && bit_width(to) >= 32) return is_signed ? rounded(value.bits) : rounded(value.unsigned_bits());
  return cast(is_signed ? "arith.sitofp" : "arith.uitofp", value, to);
}

Reg Emitter::float_to_int(Reg value, Repr to, bool is_signed) {
  const unsigned width = std::max(bit_width(to), bit_width(value.repr) < 32 ? 8U : 16U);
  if (bit_width(value.repr) < 32) value = float_to_float(value, Repr::f32);
  const double limit = std::ldexp(1, static_cast<int>(width) - 1);
  if (value.known() && value.real() < limit && value.real() > (is_signed ? -limit : -1)) {
    return integer(to, static_cast<std::int64_t>(value.real()));
  }
  if (width < 32) {
    const std::string text = concat("cvt.rzi.", is_signed ? 's' : 'u', width, ".", value.repr, " $0, $1;");
    return resize(assembly(text, value.repr == Repr::f32 ? "=h,f" : "=h,d", {Repr::i16}, {value}, true)[0], to, true);
  }
  // LLVM's own conversion is undefined out of range; the target's is not.
  return intrinsic(
      concat("nvvm.", value.repr == Repr::f32 ? "f2" : "d2", is_signed ? "" : "u", to == Repr::i32 ? "i" : "ll", ".rz"),
      {to}, {value})[0];
}

Reg Emitter::float_to_float(Reg value, Repr to) {
  to = with_element(value.repr, to);
  if (value.repr == to) return value;
  if (value.known() && bit_width(to) >= 32) return real(to, value.real());
  if (bit_width(to) == bit_width(value.repr)) value = float_to_float(value, Repr::f32);
  return cast(bit_width(to) > bit_width(value.repr) ? "arith.extf" : "arith.truncf", value, to);
}

Reg Emitter::reinterpret(Reg value, Repr to) {
  if (element_of(value.repr) == element_of(to)) return value;
  if (value.repr == Repr::ptr) return reinterpret(cast("llvm.ptrtoint", value, Repr::i64), to);
  if (to == Repr::ptr) return cast("llvm.inttoptr", reinterpret(value, Repr::i64), to);
  return cast("arith.bitcast", value, to);
}

}  // namespace cupola::compiler
