// Floating-point arithmetic. The host does what it rounds as the GPU does, and the runtime does the rest.
#include "cpu/translate/arithmetic.hpp"

#include <bit>
#include <numbers>

namespace cupola::cpu::translate {
namespace {

constexpr std::string_view all_floats = "f16 f16x2 bf16 bf16x2 f32 f64";
constexpr std::string_view wide_floats = "f32 f64";

/// Also the mask of the exponent.
Word infinity(Type type) {
  if (type.kind == Type::Kind::bfloat) return 0x7f80;
  return type.width == 16 ? 0x7c00 : type.width == 32 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000;
}

Word smallest_normal(Type type) { return sign_bit(type) - infinity(type); }

Value magnitude(Emitter& e, Type type, Value bits) { return e.op("and", bits, sign_bit(type) - 1); }
Value is_nan(Emitter& e, Type type, Value bits) { return e.icmp("ugt", magnitude(e, type, bits), infinity(type)); }

Value host_operation(Emitter& e, Operation operation, Value x, Value y, Value z) {
  if (operation == Operation::sqrt) return e.intrinsic("sqrt", {x});
  if (operation == Operation::fma) return e.intrinsic("fma", {x, y, z});
  return e.op(operation == Operation::add ? "fadd" : operation == Operation::multiply ? "fmul" : "fdiv", x, y);
}

/// Arithmetic on f32 that rounds in a direction, which the math library does often. It is done in doubles, where
/// products are exact, a sum's error can be recovered, and no inexact quotient or root looks like a float.
Value directed(Emitter& e, Operation operation, Rounding rounding, Value a, Value b, Value c) {
  const auto widen = [&](Value bits) { return bits ? e.cast("fpext", e.as_real(bits), real(64)) : bits; };
  const auto negate = [&](Value x) { return e.define(x.type, "fneg ", x); };
  Value value;
  Value rest = real_constant(64, 0);
  if (operation == Operation::add || operation == Operation::fma) {
    const Value x = operation == Operation::add ? widen(a) : e.op("fmul", widen(a), widen(b));
    const Value y = widen(operation == Operation::add ? b : c);
    // When rounding down, a sum that cancels is -0.
    value = rounding == Rounding::down ? negate(e.op("fsub", negate(x), y)) : e.op("fadd", x, y);
    const Value part = e.op("fsub", value, x);
    rest = e.op("fadd", e.op("fsub", x, e.op("fsub", value, part)), e.op("fsub", y, part));
  } else {
    value = host_operation(e, operation, widen(a), widen(b), {});
  }
  const Value nearest = e.as_bits(e.cast("fptrunc", value, real(32)));
  const Value error = e.op("fadd", e.op("fsub", value, widen(nearest)), rest);
  const Value negative = e.icmp("slt", nearest, 0);
  const Value beyond = e.select(negative, negate(error), error);
  const Value inwards = e.op("sub", nearest, e.resize(e.fcmp("olt", beyond, 0), 32));
  const Value outwards = e.op("add", nearest, e.resize(e.fcmp("ogt", beyond, 0), 32));
  if (rounding == Rounding::zero) return inwards;
  return rounding == Rounding::down ? e.select(negative, outwards, inwards) : e.select(negative, inwards, outwards);
}

/// 2 to the power of a float, without a call, so that kernels with `exp` can be vectorised.
Value power_of_two(Emitter& e, Value power) {
  const auto number = [](double value) { return real_constant(64, value); };
  Value x = e.cast("fpext", power, real(64));
  x = e.select(e.fcmp("olt", x, number(-200)), number(-200), x);
  x = e.select(e.fcmp("ogt", x, number(200)), number(200), x);
  const Value shifter = number(0x1p52 + 1023);  // Adding it leaves the biased whole part in the low bits.
  const Value shifted = e.op("fadd", x, shifter);
  const Value fraction = e.op("fmul", e.op("fsub", x, e.op("fsub", shifted, shifter)), number(std::numbers::ln2));
  Value series = number(1.0 / 40320);
  for (const double factorial : {5040, 720, 120, 24, 6, 2, 1, 1}) {
    series = e.intrinsic("fma", {series, fraction, number(1 / factorial)});
  }
  return e.cast("fptrunc", e.op("fmul", series, e.as_real(e.op("shl", e.as_bits(shifted), 52))), real(32));
}

Value rounded(Emitter& e, Type type, Operation operation, Rounding rounding, Value a, Value b = {}, Value c = {}) {
  if (type == ptx::f32 && rounding != Rounding::nearest) return directed(e, operation, rounding, a, b, c);
  // A float has so many more digits than the short types that rounding twice does no harm, unless it underflows.
  const bool fits = type.width >= 32 || operation == Operation::add ||
                    (operation == Operation::multiply && type.kind == Type::Kind::ieee);
  if (!fits || rounding != Rounding::nearest) {
    return compute(e, {operation, format_of(type), format_of(type), rounding}, type.width, a, b ? b : word(0),
                   c ? c : word(0));
  }
  const auto number = [&](Value bits) { return bits ? to_real(e, type, bits) : bits; };
  return from_real(e, type, host_operation(e, operation, number(a), number(b), number(c)));
}

/// With `.ftz`, a result is flushed if it would lie below the normal numbers had it all its digits, even if as a
/// subnormal it rounds up to them. Twice the result shows that.
Value rounded_or_flushed(Emitter& e, Type type, Operation operation, Rounding rounding, Value a, Value b,
                         Value c = {}) {
  const Value result = rounded(e, type, operation, rounding, a, b, c);
  if (!e.instruction().has("ftz") || operation == Operation::add || type.width == 64) return result;
  const auto twice = [&](Value x) { return x ? rounded(e, type, Operation::add, Rounding::nearest, x, x) : x; };
  const Value doubled = rounded(e, type, operation, rounding, twice(a), b, twice(c));
  const Value tiny = e.icmp("ult", magnitude(e, type, doubled), 2 * smallest_normal(type));
  const Value borderline = e.icmp("eq", magnitude(e, type, result), smallest_normal(type));
  return e.select(e.op("and", tiny, borderline), e.op("and", result, sign_bit(type)), result);
}

/// What all arithmetic shares: lanes, `.ftz`, `.sat`, `.relu`, and the one NaN of f32.
template <class Lane>
void arithmetic(Emitter& e, Type type, std::size_t count, Lane lane) {
  const bool ftz = e.take("ftz");
  const int clamp = e.choose({"sat", "relu"});
  Value inputs[3];
  for (std::size_t i = 0; i < count; ++i) inputs[i] = e.read_number(e.operand(i + 1), type);
  const Value result = lanewise(e, type, std::span<const Value>(inputs, count), [&](Value* x) {
    for (std::size_t i = 0; ftz && i < count; ++i) x[i] = flush(e, type.lane(), x[i]);
    Value bits = lane(x);
    if (ftz) bits = flush(e, type.lane(), bits);
    return clamp < 0 ? bits : clamp == 0 ? saturate(e, type.lane(), bits) : rectify(e, type.lane(), bits);
  });
  e.write(type == ptx::f32 && !e.use(e.operand(0)).computed_float ? e.canonical_nan(result) : result);
}

template <Operation operation, std::size_t count>
void basic(Emitter& e) {
  const Type type = e.take_type(all_floats);
  const Rounding rounding = take_rounding(e).value_or(Rounding::nearest);
  if (type.width < 32 && rounding != Rounding::nearest) e.fail("the type rounds only to nearest");
  const bool subtracts = e.instruction().opcode == "sub";
  arithmetic(e, type, count, [&](const Value* x) {
    if (subtracts && type == ptx::f64 && rounding == Rounding::nearest) {
      return e.as_bits(e.op("fsub", e.as_real(x[0]), e.as_real(x[1])));
    }
    Value b = subtracts ? e.op("xor", x[1], sign_bit(type)) : x[1];
    if (subtracts && type == ptx::f64) b = e.select(is_nan(e, type, b), x[1], b);
    return rounded_or_flushed(e, type.lane(), operation, rounding, x[0], b, x[2]);
  });
}

Rounding rounding_or_approximation(Emitter& e) {
  if (const auto rounding = take_rounding(e)) return *rounding;
  e.require({"approx", "full", "rn"});
  return Rounding::nearest;
}

void divide(Emitter& e) {
  const Type type = e.take_type(wide_floats);
  const bool by_reciprocal = type == ptx::f32 && e.instruction().has("approx");
  const Rounding rounding = rounding_or_approximation(e);
  arithmetic(e, type, 2, [&](const Value* x) {
    Value divisor = x[1];
    if (by_reciprocal) {  // The reciprocal of a divisor above 2^126 is flushed to zero.
      const Value huge = e.fcmp("ogt", e.as_real(magnitude(e, type, divisor)), real_constant(32, 0x1p126));
      divisor = e.select(huge, e.op("or", e.op("and", divisor, sign_bit(type)), infinity(type)), divisor);
    }
    return rounded_or_flushed(e, type, Operation::divide, rounding, x[0], divisor);
  });
}

/// rcp, sqrt and rsqrt.
void root_or_reciprocal(Emitter& e) {
  const std::string_view opcode = e.instruction().opcode;
  const Type type = e.take_type(wide_floats);
  // The coarse approximations for f64 see and give only the upper word.
  const bool coarse = type == ptx::f64 && e.instruction().has("ftz");
  const Rounding rounding = rounding_or_approximation(e);
  arithmetic(e, type, 1, [&](const Value* x) {
    constexpr Word upper = 0xffff'ffff'0000'0000;
    Value bits = coarse ? e.op("and", x[0], upper) : x[0];
    if (opcode != "rcp") bits = rounded(e, type, Operation::sqrt, rounding, bits);
    if (opcode != "sqrt")
      bits = rounded_or_flushed(e, type, Operation::divide, rounding, constant(bits.type, one(type)), bits);
    return coarse ? e.op("and", e.select(is_nan(e, type, bits), word(sign_bit(type) - 1), bits), upper) : bits;
  });
}

void transcendental(Emitter& e) {
  const std::string_view opcode = e.instruction().opcode;

  e.require({"approx"});
  const Type type = e.take_type("f16 f16x2 bf16 bf16x2 f32");
  arithmetic(e, type, 1, [&](const Value* x) {
    const Value number = to_real(e, type.lane(), x[0]);
    return from_real(
        e, type.lane(),
        opcode == "ex2" ? power_of_two(e, number) : e.intrinsic(opcode == "lg2" ? "log2" : opcode, {number}));
  });
}

void change_sign(Emitter& e) {
  const Type type = e.take_type(all_floats);
  const bool negates = e.instruction().opcode == "neg";
  arithmetic(e, type, 1, [&](const Value* x) {
    const Value bits = negates ? e.op("xor", x[0], sign_bit(type)) : magnitude(e, type, x[0]);
    if (type.width == 32) return bits;
    const Value nan = type.width == 64 ? e.op("or", x[0], Word{1} << 51) : constant(bits.type, 0x7fff);
    return e.select(is_nan(e, type, bits), nan, bits);
  });
}

void extremum(Emitter& e) {
  const Type type = e.take_type(all_floats);
  const bool is_max = e.instruction().opcode == "max";
  const bool keeps_nan = e.take("NaN");
  const bool xor_sign = e.take("xorsign") && e.take("abs");
  arithmetic(e, type, 2, [&](const Value* x) {
    const Value a = xor_sign ? magnitude(e, type, x[0]) : x[0];
    const Value b = xor_sign ? magnitude(e, type, x[1]) : x[1];
    Value bits = float_extremum(e, type.lane(), is_max, a, b);
    if (!keeps_nan && !xor_sign) return bits;
    if (xor_sign) bits = e.op("or", bits, e.op("and", e.op("xor", x[0], x[1]), sign_bit(type)));
    const Value nan = e.op(keeps_nan ? "or" : "and", is_nan(e, type, a), is_nan(e, type, b));
    return e.select(nan, constant(bits.type, sign_bit(type) - 1), bits);
  });
}

void copy_sign(Emitter& e) {
  const Type type = e.take_type(wide_floats);
  e.write(e.op("or", e.op("and", e.read(1, type), sign_bit(type)), magnitude(e, type, e.read(2, type))));
}

void classify(Emitter& e) {
  // The masks of llvm.is.fpclass. Zero counts as normal.
  static constexpr unsigned classes[] = {0x1f8, 0x204, 0x3fc, 0x003, 0x168, 0x090};
  const int test = e.require({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Value arguments[] = {e.as_real(e.read(1, e.take_type(wide_floats))), constant(i32, classes[test])};
  e.write(e.call(i1, "@llvm.is.fpclass", arguments));
}

constexpr Rule rules[] = {
    {"add", basic<Operation::add, 2>},
    {"sub", basic<Operation::add, 2>},
    {"mul", basic<Operation::multiply, 2>},
    {"fma", basic<Operation::fma, 3>},
    {"mad", basic<Operation::fma, 3>},
    {"div", divide},
    {"rcp", root_or_reciprocal},
    {"sqrt", root_or_reciprocal},
    {"rsqrt", root_or_reciprocal},
    {"sin", transcendental},
    {"cos", transcendental},
    {"lg2", transcendental},
    {"ex2", transcendental},
    {"tanh", transcendental},
    {"abs", change_sign},
    {"neg", change_sign},
    {"min", extremum},
    {"max", extremum},
    {"copysign", copy_sign},
    {"testp", classify},
};

}  // namespace

std::span<const Rule> float_rules() { return rules; }

Format format_of(Type type) {
  switch (type.kind) {
    case Type::Kind::ieee:
      return type.width == 16 ? Format::f16 : type.width == 32 ? Format::f32 : Format::f64;
    case Type::Kind::bfloat:
      return Format::bf16;
    case Type::Kind::tensor:
      return Format::tf32;
    case Type::Kind::e4m3:
      return Format::e4m3;
    case Type::Kind::e5m2:
      return Format::e5m2;
    default:
      return type.is_signed() ? Format::s64 : Format::u64;
  }
}

Word sign_bit(Type type) { return Word{1} << (type.width - 1); }
Word one(Type type) { return infinity(type) >> 1 & infinity(type); }

std::optional<Rounding> take_rounding(Emitter& e) {
  const int index = e.choose({"rn", "rz", "rm", "rp"});
  return index < 0 ? std::nullopt : std::optional(static_cast<Rounding>(index));
}

Value compute(Emitter& e, Recipe recipe, unsigned result_bits, Value a, Value b, Value c) {
  return e.resize(e.helper("compute", {word(std::bit_cast<Word>(recipe)), a, b, c}), result_bits);
}

Value to_real(Emitter& e, Type type, Value bits) {
  if (type.width >= 32) return e.as_real(bits);
  const Value wide = e.resize(bits, 32);
  if (type.kind == Type::Kind::bfloat) return e.as_real(e.op("shl", wide, 16));
  if (type.kind != Type::Kind::ieee) return e.as_real(compute(e, {.from = format_of(type)}, 32, bits));
  // The fields move to their places in a float, and the exponent is rebased. A subnormal is its integer, scaled.
  const Value size = magnitude(e, type, wide);
  const Value rebase = e.select(e.icmp("uge", size, infinity(type)), constant(i32, 224 << 23), 112 << 23);
  const Value normal = e.op("add", e.op("shl", size, 13), rebase);
  const Value subnormal = e.as_bits(e.op("fmul", e.cast("sitofp", size, real(32)), real_constant(32, 0x1p-24)));
  const Value sign = e.op("shl", e.op("and", wide, sign_bit(type)), 16);
  return e.as_real(e.op("or", sign, e.select(e.icmp("ult", size, 0x400), subnormal, normal)));
}

Value from_real(Emitter& e, Type type, Value number) {
  const Value bits = e.as_bits(number);
  if (type.width >= 32) return bits;
  const auto drop = [&](Value value, unsigned count) {
    const Value odd = e.op("and", e.op("lshr", value, count), 1);
    return e.op("lshr", e.op("add", e.op("add", value, (1U << (count - 1)) - 1), odd), count);
  };
  Value result;
  if (type.kind == Type::Kind::bfloat) {
    result = drop(bits, 16);
  } else {
    // Adding a half leaves a subnormal's digits at the end of the sum.
    const Value size = magnitude(e, ptx::f32, bits);
    const Value half = real_constant(32, 0.5);
    const Value subnormal = e.op("sub", e.as_bits(e.op("fadd", e.as_real(size), half)), e.as_bits(half));
    const Value normal = e.intrinsic("umin", {drop(e.op("sub", size, 112 << 23), 13), constant(i32, infinity(type))});
    const Value sign = e.op("and", e.op("lshr", bits, 16), sign_bit(type));
    result = e.op("or", sign, e.select(e.icmp("ult", size, 113 << 23), subnormal, normal));
  }
  return e.resize(e.select(e.fcmp("ord", number, number), result, 0x7fff), 16);
}

Value flush(Emitter& e, Type type, Value bits) {
  return e.select(e.icmp("eq", e.op("and", bits, infinity(type)), 0), e.op("and", bits, sign_bit(type)), bits);
}

Value saturate(Emitter& e, Type type, Value bits) {
  const Value limited = e.intrinsic("umin", {bits, constant(bits.type, one(type))});
  return e.select(e.icmp("ule", bits, infinity(type)), limited, 0);
}

Value rectify(Emitter& e, Type type, Value bits) { return e.select(e.icmp("ult", bits, sign_bit(type)), bits, 0); }

Value float_sum(Emitter& e, Type type, Value a, Value b, bool in_global_memory) {
  if (in_global_memory && type == ptx::f32)
    return flush(e, type, float_sum(e, type, flush(e, type, a), flush(e, type, b), false));
  const Value sum = rounded(e, type, Operation::add, Rounding::nearest, a, b);
  if (in_global_memory && type == ptx::f64)
    return e.select(is_nan(e, type, b), b, e.select(is_nan(e, type, a), a, sum));
  return type == ptx::f32 ? e.canonical_nan(sum) : sum;
}

Value float_extremum(Emitter& e, Type type, bool is_max, Value a, Value b) {
  // As integers in sign-magnitude form, floats are ordered, with -0 below +0.
  const auto key = [&](Value bits) { return e.op("xor", bits, e.op("lshr", e.op("ashr", bits, type.width - 1), 1)); };
  const Value ordered = e.select(e.icmp(is_max ? "sgt" : "slt", key(a), key(b)), a, b);
  const Value b_is_nan = is_nan(e, type, b);
  const Value nan = type.width == 64 ? e.op("or", b, Word{1} << 51) : constant(a.type, sign_bit(type) - 1);
  return e.select(is_nan(e, type, a), e.select(b_is_nan, nan, b), e.select(b_is_nan, a, ordered));
}

}  // namespace cupola::cpu::translate
