// Instructions that move, choose, compare and convert values of any type.
#include "cpu/translate/arithmetic.hpp"

namespace cupola::cpu::translate {
namespace {

constexpr std::string_view scalars = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
constexpr std::string_view comparable = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

/// A copy into a register that may hold the host's NaN leaves it as it is.
Value read_copy(Emitter& e, std::size_t index, Type type) {
  return e.use(e.operand(0)).computed_float ? e.read_number(e.operand(index), type) : e.read(index, type);
}

void move(Emitter& e) {
  const int vector = e.choose({"v2", "v4"});
  const Type type = e.take_type();
  const Operand& to = e.operand(0);
  const Operand& from = e.operand(1);
  const bool unpacks = to.kind == Operand::Kind::vector;
  if (vector < 0 && !unpacks && from.kind != Operand::Kind::vector) return e.write(read_copy(e, 1, type));

  const std::size_t count = vector >= 0 ? 2 << vector : (unpacks ? to : from).items.size();
  if ((count != 1 && count != 2 && count != 4) || (vector < 0 && type.bits() < 8 * count))
    e.fail("cannot split the type so");
  const Type part = vector >= 0 ? type : Type{.width = static_cast<unsigned>(type.bits() / count)};
  std::vector<Value> parts;
  if (vector >= 0 || !unpacks) {
    for (const Operand& item : e.elements(from, count)) parts.push_back(e.read(item, part));
  } else {
    const Value whole = e.read(from, type);
    for (unsigned i = 0; i < count; ++i) parts.push_back(e.extract(whole, i * part.width, part.width));
  }
  if (vector < 0 && !unpacks) return e.write(e.pack(parts));
  for (std::size_t i = 0; i < count; ++i) e.write(e.elements(to, count)[i], parts[i]);
}

void choose(Emitter& e) {
  const Type type = e.take_type(scalars);
  e.write(e.select(e.read(3, ptx::pred), read_copy(e, 1, type), read_copy(e, 2, type)));
}

void choose_by_sign(Emitter& e) {
  const Type type = e.take_type(scalars);
  const Type tested = e.take_type("s32 f32");
  Value c = e.read(3, tested);
  if (tested.is_float() && e.take("ftz")) c = flush(e, tested, c);
  const Value first = tested.is_float() ? e.fcmp("oge", e.as_real(c), 0) : e.icmp("sge", c, 0);
  e.write(e.select(first, e.read(1, type), e.read(2, type)));
}

/// Two predicates: those of the two lanes, or the comparison and its complement. Each is joined with operand 3.
std::array<Value, 2> compare(Emitter& e, Type type, bool want_second) {
  static constexpr std::string_view ordered[] = {"oeq", "one", "olt", "ole", "ogt", "oge", "ueq",
                                                 "une", "ult", "ule", "ugt", "uge", "ord", "uno"};
  static constexpr std::string_view with_sign[] = {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"};
  static constexpr std::string_view without[] = {"eq", "ne", "ult", "ule", "ugt", "uge", "ult", "ule", "ugt", "uge"};
  std::array<Value, 2> results;
  if (type.is_float()) {
    const int test =
        e.require({"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"});
    const bool ftz = e.take("ftz");
    for (unsigned i = 0; i < type.lanes; ++i) {
      const auto side = [&](std::size_t index) {
        const Value bits = e.extract(e.read_number(e.operand(index), type), i * type.width, type.width);
        return to_real(e, type.lane(), ftz ? flush(e, type.lane(), bits) : bits);
      };
      results[i] = e.fcmp(ordered[test], side(1), side(2));
    }
  } else {
    const int test = e.require({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
    results[0] = e.icmp((type.is_signed() ? with_sign : without)[test], e.read(1, type), e.read(2, type));
  }
  if (type.lanes == 1 && want_second) results[1] = e.invert(results[0]);
  if (const int join = e.choose({"and", "or", "xor"}); join >= 0) {
    for (Value& result : results) {
      if (result) result = e.op(join == 0 ? "and" : join == 1 ? "or" : "xor", result, e.read(3, ptx::pred));
    }
  }
  return results;
}

void set_predicate(Emitter& e) {
  const auto [first, second] = compare(e, e.take_type(comparable), e.operand(0).kind == Operand::Kind::pair);
  e.write_pair(first, second);
}

void set_value(Emitter& e) {
  const Type to = e.take_type("u16 s16 u32 s32 f16 f16x2 bf16 bf16x2 f32");
  const Type from = e.take_type(comparable);
  if (from.lanes < to.lanes || (from.lanes == 2 && to.bits() != 32)) e.fail("the types differ in lanes");
  auto results = compare(e, from, false);
  const Value truth = constant(integer(to.bits() / from.lanes), to.is_float() ? one(to) : ~Word{0});
  for (unsigned i = 0; i < from.lanes; ++i) results[i] = e.select(results[i], truth, 0);
  e.write(e.pack(std::span(results).first(from.lanes)));
}

void convert_and_pack(Emitter& e) {
  e.require({"sat"});
  const int small = e.choose({"u2", "s2", "u4", "s4"});
  const Type to = small < 0 ? e.take_type("u8 s8 u16 s16")
                            : Type{small % 2 != 0 ? Type::Kind::signed_int : Type::Kind::unsigned_int, 2U << small / 2};
  const Type from = e.take_type("s32");
  const auto part = [&](std::size_t index) {
    return clamp_integer(e, e.read(index, from), true, to.width, to.is_signed());
  };
  const Value parts[] = {part(2), part(1)};
  const Value low = e.resize(e.pack(parts), 32);
  e.write(to.width == 16 ? low : e.op("or", low, e.op("shl", e.read(3, e.take_type("b32")), 2 * to.width)));
}

/// One lane of `cvt`.
class Conversion {
 public:
  Conversion(Emitter& e, Type to, Type from)
      : e_(e),
        to_(to),
        from_(from),
        whole_(from.is_float() ? e.choose({"rni", "rzi", "rmi", "rpi"}) : -1),
        rounding_(to.is_float() ? take_rounding(e).value_or(Rounding::nearest) : Rounding::nearest),
        away_(to.kind == Type::Kind::tensor && from == ptx::f32 && e.take("rna")),
        ftz_(e.take("ftz")),
        sat_(e.take("sat")),
        relu_(to.is_float() && e.take("relu")),
        finite_(to.is_float() && e.take("satfinite")) {}

  Value operator()(Value bits) const {
    if (ftz_ && from_ == ptx::f32) bits = e_.canonical_nan(flush(e_, from_, bits));
    if (!to_.is_float()) {
      if (from_.is_float()) return float_to_integer(bits);
      return sat_ ? clamp_integer(e_, bits, from_.is_signed(), to_.width, to_.is_signed())
                  : e_.resize(bits, to_.width, from_.is_signed());
    }
    if (away_) return round_away(bits);
    bits = from_.is_float() ? float_to_float(bits) : integer_to_float(bits);
    if (ftz_ && to_ == ptx::f32) bits = flush(e_, to_, bits);
    return sat_ ? saturate(e_, to_, bits) : relu_ ? rectify(e_, to_, bits) : bits;
  }

 private:
  Value whole_number(Value bits) const {
    static constexpr std::string_view functions[] = {"roundeven", "trunc", "floor", "ceil"};
    if (whole_ < 0) e_.fail("expected one of .rni .rzi .rmi .rpi");
    return e_.intrinsic(functions[whole_], {to_real(e_, from_, bits)});
  }

  /// To tf32, with ties away from zero. The GPU treats a NaN as it does an infinity.
  Value round_away(Value bits) const {
    constexpr Word exponent = 0x7f80'0000;
    constexpr Word last_digit = 0x2000;
    const auto is_finite = [&](Value x) { return e_.icmp("ne", e_.op("and", x, exponent), exponent); };
    const Value result =
        e_.op("and", e_.select(is_finite(bits), e_.op("add", bits, last_digit / 2), bits), ~(last_digit - 1));
    return finite_ ? e_.select(is_finite(result), result, e_.op("sub", result, last_digit)) : result;
  }

  Value by_runtime(Format from, Value bits) const {
    return compute(e_, {Operation::convert, from, format_of(to_), rounding_, finite_}, to_.width, bits);
  }

  bool is_native() const { return (to_ == ptx::f32 || to_ == ptx::f64) && rounding_ == Rounding::nearest && !finite_; }

  Value float_to_integer(Value bits) const {
    const Value number = whole_number(bits);
    const Value result =
        e_.call(integer(to_.width), to_.is_signed() ? "@llvm.fptosi.sat" : "@llvm.fptoui.sat", {&number, 1});
    if (from_.width < 64 && to_.width < 64) return result;
    return e_.select(e_.fcmp("ord", number, number), result, sign_bit(to_));
  }

  Value integer_to_float(Value bits) const {
    if (!is_native()) return by_runtime(format_of(from_), e_.resize(bits, 64, from_.is_signed()));
    return e_.as_bits(e_.cast(from_.is_signed() ? "sitofp" : "uitofp", bits, real(to_.width)));
  }

  Value float_to_float(Value bits) const {
    if (from_ == ptx::f32 && to_.width == 16 && whole_ < 0 && rounding_ == Rounding::nearest && !finite_) {
      return from_real(e_, to_, e_.as_real(bits));
    }
    if (whole_ < 0 && !is_native()) return by_runtime(format_of(from_), bits);
    Value number = whole_ < 0 ? to_real(e_, from_, bits) : whole_number(bits);
    if (!is_native()) return by_runtime(number.bits() == 64 ? Format::f64 : Format::f32, number);
    if (number.bits() != to_.width)
      return e_.as_bits(e_.cast(to_.width == 64 ? "fpext" : "fptrunc", number, real(to_.width)));
    const bool keeps_nan =
        to_.width == 64 || ((from_.kind == Type::Kind::bfloat || from_ == to_) && whole_ < 0 && !ftz_);
    return keeps_nan ? e_.as_bits(number) : e_.canonical_nan(e_.as_bits(number));
  }

  Emitter& e_;
  const Type to_;
  const Type from_;
  const int whole_;
  const Rounding rounding_;
  const bool away_;
  const bool ftz_;
  const bool sat_;
  const bool relu_;
  const bool finite_;
};

void convert(Emitter& e) {
  if (e.take("pack")) return convert_and_pack(e);
  constexpr std::string_view types = "u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 bf16x2 tf32 f32 f64 e4m3x2 e5m2x2";
  const Type to = e.take_type(types);
  const Type from = e.take_type(types);
  if (from.lanes > to.lanes) e.fail("the types differ in lanes");
  const Conversion conversion(e, to.lane(), from.lane());
  if (from.lanes == to.lanes) {
    const Value source = e.read_low(e.operand(1), from);
    return e.write_extended(e.operand(0), lanewise(e, from, {source}, [&](const Value* x) { return conversion(x[0]); }),
                            to);
  }
  const Value lanes[] = {conversion(e.read(2, from)), conversion(e.read(1, from))};
  e.write_extended(e.operand(0), e.pack(lanes), to);
}

constexpr Rule rules[] = {
    {"mov", move},           {"selp", choose},   {"slct", choose_by_sign},
    {"setp", set_predicate}, {"set", set_value}, {"cvt", convert},
};

}  // namespace

std::span<const Rule> movement_rules() { return rules; }

}  // namespace cupola::cpu::translate
