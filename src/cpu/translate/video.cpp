// The video instructions, which work on parts of a register or on all its bytes or halves at once.
#include "cpu/translate/arithmetic.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;
constexpr std::string_view words = "u32 s32";

/// On signed numbers that are wide enough for any result.
Value operate(Emitter& e, std::string_view op, int test, Value a, Value b) {
  static constexpr std::string_view tests[] = {"eq", "ne", "slt", "sle", "sgt", "sge"};
  if (op == "set") return e.resize(e.icmp(tests[test], a, b), a.bits());
  if (op == "min" || op == "max") return e.intrinsic(concat('s', op), {a, b});
  if (op == "shl" || op == "shr") return e.op(op == "shl" ? "shl" : "ashr", a, b);
  if (op == "absdiff") return e.intrinsic("abs", {e.op("sub", a, b), constant(i1, 0)});
  const Value sum = e.op(op == "sub" ? "sub" : "add", a, b);
  return op == "avrg" ? e.op("ashr", e.op("add", sum, e.resize(e.icmp("sge", sum, 0), a.bits())), 1) : sum;
}

/// What all forms share.
struct Modifiers {
  Modifiers(Emitter& e, std::string_view op)
      : result(op == "set" ? b32 : e.take_type(words)),
        sources{e.take_type(words), e.take_type(words)},
        test(op == "set" ? e.require({"eq", "ne", "lt", "le", "gt", "ge"}) : -1),
        saturates(op != "set" && e.take("sat")) {}

  Type result;
  Type sources[2];
  int test;
  bool saturates;
};

/// Such as vabsdiff4.
void packed(Emitter& e) {
  const std::string_view opcode = e.instruction().opcode;
  const std::string_view op = opcode.substr(1, opcode.size() - 2);
  const unsigned lanes = opcode.back() - '0';
  const unsigned width = 32 / lanes;
  const Modifiers modifiers(e, op);
  Value sum = e.read(3, b32);
  Value results[4];
  for (unsigned i = 0; i < lanes; ++i) {
    const auto lane = [&](int side) {
      return e.resize(e.extract(e.read(1 + side, b32), i * width, width), 32, modifiers.sources[side].is_signed());
    };
    const Value a = lane(0);
    const Value result = operate(e, op, modifiers.test, a, lane(1));
    sum = e.op("add", sum, result);
    results[i] = modifiers.saturates ? clamp_integer(e, result, true, width, modifiers.result.is_signed())
                                     : e.resize(result, width);
  }
  e.write(e.take("add") ? sum : e.pack(std::span(results, lanes)));
}

/// A register, or the byte or half of it that a selector such as `.b2` names.
Value read_part(Emitter& e, std::size_t index, Type type) {
  Operand source = e.operand(index);
  const std::string_view part = source.kind == Operand::Kind::reg ? source.name : "";
  const unsigned width = part.starts_with('b') ? 8 : 16;
  const unsigned first_bit = part.size() == 2 && (part[0] == 'b' || part[0] == 'h') ? (part[1] - '0') * width : 32;
  if (first_bit >= 32) return e.resize(e.read(source, type), 64, type.is_signed());
  source.name = {};
  return e.resize(e.extract(e.read(source, type), first_bit, width), 64, type.is_signed());
}

void scalar(Emitter& e) {
  const std::string_view op = e.instruction().opcode.substr(1);
  const Modifiers modifiers(e, op);
  const bool shifts = op.starts_with("sh");
  if (op == "shl" && modifiers.saturates) e.refuse(".sat");
  const Value a = read_part(e, 1, modifiers.sources[0]);
  Value b = read_part(e, 2, modifiers.sources[1]);
  if (shifts) b = e.require({"wrap", "clamp"}) == 0 ? e.op("and", b, 31) : e.intrinsic("umin", {b, word(32)});
  const Value exact = operate(e, op, modifiers.test, a, b);
  const bool is_signed = modifiers.result.is_signed();
  const Value result = modifiers.saturates ? clamp_integer(e, exact, true, 32, is_signed) : e.resize(exact, 32);

  // The manual leaves open how a result that does not fit its type is compared.
  const bool uniform = modifiers.result == modifiers.sources[0] && modifiers.result == modifiers.sources[1];
  const bool fits = modifiers.saturates || (uniform && (op == "min" || op == "max"));
  const int second = fits ? e.choose({"add", "min", "max"}) : e.choose({"add"});
  if (second < 0) return e.write(result);
  const Value c = e.read(3, b32);
  e.write(second == 0 ? e.op("add", result, c)
                      : e.intrinsic(concat(is_signed ? 's' : 'u', second == 1 ? "min" : "max"), {result, c}));
}

constexpr Rule rules[] = {
    {"vadd", scalar},      {"vadd2", packed},  {"vadd4", packed},  {"vsub", scalar},     {"vsub2", packed},
    {"vsub4", packed},     {"vavrg2", packed}, {"vavrg4", packed}, {"vabsdiff", scalar}, {"vabsdiff2", packed},
    {"vabsdiff4", packed}, {"vmin", scalar},   {"vmin2", packed},  {"vmin4", packed},    {"vmax", scalar},
    {"vmax2", packed},     {"vmax4", packed},  {"vset", scalar},   {"vset2", packed},    {"vset4", packed},
    {"vshl", scalar},      {"vshr", scalar},
};

}  // namespace

std::span<const Rule> video_rules() { return rules; }

}  // namespace cupola::cpu::translate
