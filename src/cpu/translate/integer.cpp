// Integer arithmetic, logic and bit operations.
#include "cpu/translate/arithmetic.hpp"
#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {
namespace {

using ptx::b32;
constexpr std::string_view integers = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view packed_integers = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";
constexpr std::string_view any_bits = "b16 b32 b64 u16 u32 u64 s16 s32 s64";

std::string signed_name(Type type, std::string_view name) { return concat(type.is_signed() ? 's' : 'u', name); }
Value umin(Emitter& e, Value a, std::uint64_t limit) { return e.intrinsic("umin", {a, constant(a.type, limit)}); }

/// A shift that may be by the whole width or more.
Value shift(Emitter& e, std::string_view op, Value a, Value amount) {
  const unsigned bits = a.bits();
  if (amount.is_constant && amount.payload < bits) return e.op(op, a, amount.payload);
  const Value shifted = e.op(op, a, e.resize(umin(e, amount, bits - 1), bits));
  return op == "ashr" ? shifted : e.select(e.icmp("ult", amount, bits), shifted, 0);
}

Value low_mask(Emitter& e, IrType type, Value length) {
  return e.invert(shift(e, "shl", constant(type, ~Word{0}), length));
}

/// `a + b` or `a - b` with the carry flag, as the instruction's `.cc` and trailing `c` ask.
Value add_or_subtract(Emitter& e, std::string_view op, Value a, Value b) {
  const bool carry_in = e.instruction().opcode.ends_with('c');
  const bool carry_out = e.take("cc");
  if (!carry_in && !carry_out) return e.op(op, a, b);
  const unsigned bits = a.bits();
  Value wide = e.op(op, e.resize(a, 2 * bits), e.resize(b, 2 * bits));
  // The flag is a carry in both cases: after a subtraction, it is set unless there was a borrow.
  const auto as_flag = [&](Value carry) { return op == "sub" ? e.invert(carry) : carry; };
  if (carry_in) wide = e.op(op, wide, e.resize(as_flag(e.load(i1, e.carry())), 2 * bits));
  if (carry_out) e.store(as_flag(e.extract(wide, bits, 1)), e.carry());
  return e.resize(wide, bits);
}

void add(Emitter& e) {
  const std::string_view op = e.instruction().opcode.substr(0, 3);
  const Type type = e.take_type(packed_integers);
  const bool saturate = type.is_signed() && e.take("sat");
  e.write(lanewise(e, type, {e.read(1, type), e.read(2, type)}, [&](const Value* x) {
    return saturate ? e.intrinsic(concat('s', op, ".sat"), {x[0], x[1]}) : add_or_subtract(e, op, x[0], x[1]);
  }));
}

/// mul, mad, madc, mul24 and mad24.
void multiply(Emitter& e) {
  enum { lo, hi, wide };
  const std::string_view opcode = e.instruction().opcode;
  const bool short_form = opcode.ends_with("24");
  const int part = e.require({"lo", "hi", "wide"});
  const Type type = e.take_type(short_form ? "u32 s32" : part == wide ? "u16 u32 s16 s32" : integers);
  const unsigned bits = type.width;
  const auto factor = [&](std::size_t index) {
    const Value value = e.resize(e.read(index, type), short_form ? 24 : bits);
    return e.resize(value, part == lo ? bits : 2 * bits, type.is_signed());
  };
  Value result = e.op("mul", factor(1), factor(2));
  if (part == hi) result = e.extract(result, short_form ? 16 : bits, bits);
  if (opcode.starts_with("mad")) {
    const Value addend = e.read(3, {type.kind, result.bits()});
    result = e.take("sat") ? e.intrinsic("sadd.sat", {result, addend}) : add_or_subtract(e, "add", result, addend);
  }
  e.write(result);
}

/// The GPU gives all ones for a divisor of zero, and wraps the one quotient that overflows.
void divide(Emitter& e) {
  const std::string_view opcode = e.instruction().opcode;
  const Type type = e.take_type(integers);
  const Value a = e.read(1, type);
  const Value b = e.read(2, type);
  const Value by_zero = e.icmp("eq", b, 0);
  Value unsafe = by_zero;
  if (type.is_signed()) {
    const Value overflows = e.op("and", e.icmp("eq", a, Word{1} << (type.width - 1)), e.icmp("eq", b, ~Word{0}));
    unsafe = e.op("or", by_zero, overflows);
  }
  const Value result = e.op(signed_name(type, opcode), a, e.select(unsafe, constant(b.type, 1), b));
  e.write(e.select(by_zero, constant(a.type, ~Word{0}), result));
}

void extremum(Emitter& e) {
  const Type type = e.take_type(packed_integers);
  const bool relu = e.take("relu");
  e.write(lanewise(e, type, {e.read(1, type), e.read(2, type)}, [&](const Value* x) {
    const Value result = e.intrinsic(signed_name(type, e.instruction().opcode), {x[0], x[1]});
    return relu ? e.intrinsic("smax", {result, constant(result.type, 0)}) : result;
  }));
}

Value absolute_difference(Emitter& e, Type type, Value a, Value b) {
  return e.op("sub", e.intrinsic(signed_name(type, "max"), {a, b}), e.intrinsic(signed_name(type, "min"), {a, b}));
}

void sum_of_differences(Emitter& e) {
  const Type type = e.take_type(integers);
  e.write(e.op("add", absolute_difference(e, type, e.read(1, type), e.read(2, type)), e.read(3, type)));
}

void dot_product(Emitter& e) {
  const unsigned terms = e.instruction().opcode == "dp4a" ? 4 : 2;
  const unsigned first_byte = terms == 2 ? 2 * e.require({"lo", "hi"}) : 0;
  const Type left = e.take_type("u32 s32");
  const Type right = e.take_type("u32 s32");
  const Value a = e.read(1, left);
  const Value b = e.read(2, right);
  Value sum = e.read(3, b32);
  for (unsigned i = 0; i < terms; ++i) {
    const Value x = e.resize(e.extract(a, i * 32 / terms, 32 / terms), 32, left.is_signed());
    const Value y = e.resize(e.extract(b, (first_byte + i) * 8, 8), 32, right.is_signed());
    sum = e.op("add", sum, e.op("mul", x, y));
  }
  e.write(sum);
}

void logic(Emitter& e) {
  const Type type = e.take_type("pred b16 b32 b64");
  e.write(e.op(e.instruction().opcode, e.read(1, type), e.read(2, type)));
}

void lookup_logic(Emitter& e) {
  const int join = e.choose({"and", "or"});
  const Type type = e.take_type("b32");
  const Value inputs[] = {e.read(3, type), e.read(2, type), e.read(1, type)};
  const Value table = e.read(4, type);
  if (!table.is_constant) e.fail("the table must be a constant");
  Value result = constant(i32, 0);
  for (unsigned row = 0; row < 8; ++row) {
    if ((table.payload >> row & 1) == 0) continue;
    Value term = constant(i32, ~0U);
    for (unsigned i = 0; i < 3; ++i) term = e.op("and", term, (row >> i & 1) != 0 ? inputs[i] : e.invert(inputs[i]));
    result = e.op("or", result, term);
  }
  if (join < 0) return e.write(result);
  e.write_pair(result, e.op(join == 0 ? "and" : "or", e.icmp("ne", result, 0), e.read(5, ptx::pred)));
}

void plain_shift(Emitter& e) {
  const Type type = e.take_type(any_bits);
  const std::string_view op = e.instruction().opcode == "shl" ? "shl" : type.is_signed() ? "ashr" : "lshr";
  e.write(shift(e, op, e.read(1, type), e.read(2, b32)));
}

/// A count of bits, limited as `.clamp` or `.wrap` says.
Value limited(Emitter& e, bool clamp, std::size_t index) {
  return clamp ? umin(e, e.read(index, b32), 32) : e.op("and", e.read(index, b32), 31);
}

void funnel_shift(Emitter& e) {
  const bool left = e.require({"r", "l"}) != 0;
  const Type type = e.take_type("b32");
  const Value halves[] = {e.read(1, type), e.read(2, type)};
  const Value amount = e.resize(limited(e, e.require({"wrap", "clamp"}) != 0, 3), 64);
  e.write(e.extract(e.op(left ? "shl" : "lshr", e.pack(halves), amount), left ? 32 : 0, 32));
}

Value leading_zeros(Emitter& e, Value a) { return e.resize(e.intrinsic("ctlz", {a, constant(i1, 0)}), 32); }

void find_high_bit(Emitter& e) {
  const Type type = e.take_type("u32 u64 s32 s64");
  Value a = e.read(1, type);
  if (type.is_signed()) a = e.op("xor", a, e.op("ashr", a, type.width - 1));
  const Value zeros = leading_zeros(e, a);
  const Value result = e.take("shiftamt") ? zeros : e.op("sub", constant(i32, type.width - 1), zeros);
  e.write(e.select(e.icmp("ne", a, 0), result, ~0U));
}

Value field_operand(Emitter& e, std::size_t index) { return e.op("and", e.read(index, b32), 0xff); }

void extract_field(Emitter& e) {
  const Type type = e.take_type("u32 u64 s32 s64");
  const Value a = e.read(1, type);
  const Value length = field_operand(e, 3);
  const Value mask = low_mask(e, a.type, length);
  const Value field = e.op("and", shift(e, type.is_signed() ? "ashr" : "lshr", a, field_operand(e, 2)), mask);
  if (!type.is_signed()) return e.write(field);
  const Value negative = e.icmp("ugt", field, e.op("lshr", mask, 1));
  e.write(e.select(negative, e.op("or", field, e.invert(mask)), field));
}

void insert_field(Emitter& e) {
  const Type type = e.take_type("b32 b64");
  const Value position = field_operand(e, 3);
  const Value mask = shift(e, "shl", low_mask(e, integer(type.width), field_operand(e, 4)), position);
  const Value field = e.op("and", shift(e, "shl", e.read(1, type), position), mask);
  e.write(e.op("or", field, e.op("and", e.read(2, type), e.invert(mask))));
}

void bit_mask(Emitter& e) {
  e.take_type("b32");
  const bool clamp = e.require({"wrap", "clamp"}) != 0;
  e.write(shift(e, "shl", low_mask(e, i32, limited(e, clamp, 2)), limited(e, clamp, 1)));
}

void extend(Emitter& e) {
  const Type type = e.take_type("u32 s32");
  const Value unused = e.op("sub", constant(i32, 32), limited(e, e.require({"wrap", "clamp"}) != 0, 2));
  e.write(shift(e, type.is_signed() ? "ashr" : "lshr", shift(e, "shl", e.read(1, type), unused), unused));
}

void permute(Emitter& e) {
  // Each mode is four generic selectors, among which the low two bits of the operand choose.
  static constexpr Word modes[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
                                   0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  const Type type = e.take_type("b32");
  const Value halves[] = {e.read(1, type), e.read(2, type)};
  const Value source = e.pack(halves);
  Value selector = e.resize(e.read(3, type), 64);
  if (const int mode = e.choose({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); mode >= 0) {
    selector = e.op("lshr", word(modes[mode]), e.op("shl", e.op("and", selector, 3), 4));
  }
  Value bytes[4];
  for (unsigned i = 0; i < 4; ++i) {
    const Value index = e.op("and", e.op("lshr", selector, 4 * i), 7);
    const Value byte = e.resize(e.op("lshr", source, e.op("shl", index, 3)), 8);
    bytes[i] = e.select(e.extract(selector, 4 * i + 3, 1), e.op("ashr", byte, 7), byte);
  }
  e.write(e.pack(bytes));
}

template <Value (*compute)(Emitter&, Value)>
void unary(Emitter& e) {
  e.write(compute(e, e.read(1, e.take_type(e.instruction().opcode == "not" ? "pred b16 b32 b64" : any_bits))));
}

constexpr Rule rules[] = {
    {"add", add},
    {"addc", add},
    {"sub", add},
    {"subc", add},
    {"mul", multiply},
    {"mul24", multiply},
    {"mad", multiply},
    {"madc", multiply},
    {"mad24", multiply},
    {"div", divide},
    {"rem", divide},
    {"min", extremum},
    {"max", extremum},
    {"sad", sum_of_differences},
    {"dp2a", dot_product},
    {"dp4a", dot_product},
    {"and", logic},
    {"or", logic},
    {"xor", logic},
    {"lop3", lookup_logic},
    {"shl", plain_shift},
    {"shr", plain_shift},
    {"shf", funnel_shift},
    {"bfind", find_high_bit},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"bmsk", bit_mask},
    {"szext", extend},
    {"prmt", permute},
    {"clz", unary<leading_zeros>},
    {"abs", unary<[](Emitter& e, Value a) { return e.intrinsic("abs", {a, constant(i1, 0)}); }>},
    {"neg", unary<[](Emitter& e, Value a) { return e.op("sub", constant(a.type, 0), a); }>},
    {"not", unary<[](Emitter& e, Value a) { return e.invert(a); }>},
    {"cnot", unary<[](Emitter& e, Value a) { return e.resize(e.icmp("eq", a, 0), a.bits()); }>},
    {"popc", unary<[](Emitter& e, Value a) { return e.resize(e.intrinsic("ctpop", {a}), 32); }>},
    {"brev", unary<[](Emitter& e, Value a) { return e.intrinsic("bitreverse", {a}); }>},
    {"fns",
     [](Emitter& e) {
       const Type type = e.take_type("b32");
       e.write(e.resize(e.helper("find_nth_bit", {e.read(1, type), e.read(2, type), e.read(3, type)}), 32));
     }},
};

}  // namespace

Value clamp_integer(Emitter& e, Value value, bool from_signed, unsigned bits, bool to_signed) {
  const Word highest = ~Word{0} >> (64 - bits + to_signed);
  const unsigned width = std::max(value.bits(), bits) < 64 ? 64 : 128;
  const Value lowest = e.resize(word(to_signed ? ~highest : 0), width, true);
  const Value wide = e.resize(value, width, from_signed);
  return e.resize(e.intrinsic("smin", {e.intrinsic("smax", {wide, lowest}), constant(wide.type, highest)}), bits);
}

std::span<const Rule> integer_rules() { return rules; }

}  // namespace cupola::cpu::translate
