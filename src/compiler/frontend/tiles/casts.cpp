// Conversions between dtypes, by value and by bits.
#include <algorithm>
#include <cmath>

#include "compiler/frontend/tiles/operands.hpp"

namespace cupola::compiler::tiles {
namespace {

/// A float with fewer bits than float32.
struct Format {
  std::string_view dtype, ptx;
  int fraction_bits, least_exponent;
  double greatest;
  bool saturates;
};

constexpr Format formats[] = {{"float16", "f16", 10, -14, 65504, false},
                              {"bfloat16", "bf16", 7, -126, 0x1.fep127, false},
                              {"tfloat32", "tf32", 10, -126, 0x1.ffcp127, false},
                              {"float8_e4m3fn", "e4m3", 3, -6, 448, true},
                              {"float8_e5m2", "e5m2", 2, -14, 57344, true}};

const Format* format_of(const Type& dtype) {
  const Format* found = std::ranges::find(formats, dtype->name, &Format::dtype);
  return found == std::end(formats) ? nullptr : found;
}

/// The nearest number of the format, as a `repr`. One of 8 bits is its code.
Reg nearest(const Format& format, Repr repr, double number) {
  double size = std::fabs(number);
  std::int64_t code = std::isinf(size) && format.fraction_bits == 2 ? 0x7c : 0x7f;
  if (std::isfinite(size) || (format.fraction_bits == 3 && !std::isnan(size))) {
    if (format.saturates) size = std::min(size, format.greatest);
    const int exponent = std::max(std::ilogb(size), format.least_exponent);
    const double steps = std::nearbyint(std::ldexp(size, format.fraction_bits - exponent));
    size = std::ldexp(steps, exponent - format.fraction_bits);
    if (size > format.greatest) size = INFINITY;
    code = ((exponent - format.least_exponent) << format.fraction_bits) + static_cast<int>(steps);
  }
  return is_float(repr) ? real(repr, std::copysign(size, number)) : integer(repr, code | std::signbit(number) << 7);
}

Reg round_to_tf32(Scope& e, Reg x, std::string_view rounding) {
  return for_each(e, concat("tf32.", rounding.empty() ? "rn" : rounding), {x}, [&](const Regs& in) {
    const Reg bits = e.reinterpret(in[0], Repr::i32);
    Reg bias = i32(rounding == "rna" ? 0x1000 : 0);
    if (rounding.empty()) bias = e.add(e.bit_and(e.shift_right(bits, i32(13), false), i32(1)), i32(0xfff));
    const Reg rounded = e.reinterpret(e.bit_and(e.add(bits, bias), i32(~0x1fff)), Repr::f32);
    return e.select(e.is_nan(in[0]), real(Repr::f32, NAN), rounded);
  });
}

/// The instructions take two at a time.
Reg encode_byte(Scope& e, Reg x, const Format& format) {
  return for_each(e, concat("to_", format.ptx), {x}, [&](const Regs& in) {
    const std::string text = concat("cvt.rn.satfinite.", format.ptx, "x2.f32 $0, $1, $1;");
    return e.resize(e.assembly(text, "=h,f", {Repr::i16}, in, true)[0], Repr::i8, false);
  });
}

Reg decode_byte(Scope& e, Reg x, const Format& format) {
  return for_each(e, concat("from_", format.ptx), {x}, [&](const Regs& in) {
    const std::string text = concat("cvt.rn.f16x2.", format.ptx, "x2 $0, $1;");
    const Reg pair = e.assembly(text, "=r,h", {Repr::i32}, {e.resize(in[0], Repr::i16, false)}, true)[0];
    return e.reinterpret(e.resize(pair, Repr::i16, false), Repr::f16);
  });
}

Reg round_float(Scope& e, Reg x, Repr to, std::string_view rounding) {
  if (rounding.empty() || element_of(x.repr) == to || bit_width(to) > bit_width(x.repr)) return e.float_to_float(x, to);
  // Rounding twice in one direction is rounding once.
  if (bit_width(to) < 32) x = round_float(e, x, Repr::f32, rounding);
  if (to == Repr::bf16 && rounding != "rz" && e.module.compute_capability < 90) {
    fail_as(Cause::feature, "rounding to bfloat16 up or down needs compute capability 9.0");
  }
  return instruction(e, concat("cvt.", rounding, ".", to, ".", element_of(x.repr)), to, {x});
}

Value as_type(Call& c) {
  const Type from = dtype_of(numeric(c[0], "what is converted")), to = fixed_dtype(c.e, c[1]);
  std::string_view rounding;
  if (c.has(2)) {
    if (!is_floating(from) || !is_floating(to)) fail("rounding_mode is only for conversions between floats");
    const bool is_exact =
        to.is(Kind::real) && (from == to || (bit_width(to.repr()) >= 32 && from != float64) || to == float64);
    const char* roundings = is_exact                 ? "RN RZ RM RP RA"
                            : to.is(Kind::real)      ? "RN RZ RM RP"
                            : to.repr() == Repr::f32 ? (from == float64 ? "RN RZ" : "RN RZ RA")
                                                     : "RN";
    rounding = Modes::of(c, float32, roundings).rounding;
  }
  return tile_value(c.e, to, shape_of(c[0]), cast(c.e, c[0], to, rounding == "rn" ? "" : rounding));
}

/// A call of a dtype.
Value construct(Call& c) {
  const Type dtype = fixed_dtype(c.e, c[0]);
  const Value value = c[1].is(Kind::text) ? c.e.evaluate(is_floating(dtype) ? "float" : "int", {c[1]})
                      : c.has(1)          ? c[1]
                                          : loose(0);
  if (numeric(value, "what is converted").is(Kind::tile))
    fail(dtype, "() takes a scalar, not ", value.type, "; use astype()");
  return scalar(dtype, cast(c.e, value, dtype));
}

unsigned width_in_memory(const Type& dtype) {
  if (dtype.is(Kind::boolean)) fail("the bits of a bool cannot be taken for another dtype, nor the reverse");
  return bit_width(dtype.repr());
}

Value bitcast(Call& c) {
  const Value x = settled(c.e, numeric(c[0], "what is converted"));
  const Type from = dtype_of(x), to = fixed_dtype(c.e, c[1]);
  if (width_in_memory(from) != width_in_memory(to)) fail("cannot bitcast ", from, " to ", to, ": their widths differ");
  return tile_value(c.e, to, shape_of(x), c.e.reinterpret(x.reg(), to.repr()));
}

/// For a shape of elements by their bytes, how far each byte is shifted.
Reg byte_shifts(Scope& e, const Shape& shape, Repr repr) {
  const Reg places = e.resize(positions(e, shape, 1), repr, false);
  return e.mul(places, integer(places.repr, 8));
}

Value pack(Call& c) {
  Scope& e = c.e;
  const Value x = settled(e, numeric(c[0], "what is packed"));
  const unsigned width = width_in_memory(dtype_of(x));
  const Shape shape{std::int64_t{1} << bits_of(shape_of(x)), width / 8};
  const Reg words = broadcast(e, e.reinterpret(x.reg(), integer_repr(width)), {shape[0], 1}, shape);
  const Reg shifted = e.shift_right(words, byte_shifts(e, shape, words.repr), false);
  return tile_value(e, uint8, {shape[0] * shape[1]}, e.resize(shifted, Repr::i8, false));
}

Value unpack(Call& c) {
  Scope& e = c.e;
  if (!c[0].is(Kind::tile) || shape_of(c[0]).size() != 1 || dtype_of(c[0]) != uint8) {
    c.refuse("it takes a tile of uint8 with one axis");
  }
  const Type to = fixed_dtype(e, c[1]), word = integer_type(width_in_memory(to), false);
  const Shape shape{shape_of(c[0])[0] / size_of(word), size_of(word)};
  if (shape[0] == 0) fail(shape_of(c[0])[0], " bytes are too few for one ", to);
  const Reg shifted = e.shift_left(cast(e, c[0], word), byte_shifts(e, shape, word.repr()));
  const Value words = e.apply("tile.sum", {tile_value(e, word, shape, shifted), loose(1)});
  return tile_value(e, to, {shape[0]}, e.reinterpret(words.reg(), to.repr()));
}

constexpr Builtin table[] = {
    {"tile.astype", "x dtype rounding_mode?", as_type},
    {"cast", "dtype x?", construct},
    {"tile.bitcast", "x dtype", bitcast},
    {"tile.pack_to_bytes", "x", pack},
    {"tile.unpack_from_bytes", "x dtype", unpack},
};

}  // namespace

constexpr std::span<const Builtin> cast_builtins = table;

Reg cast(Scope& e, const Value& value, const Type& to, std::string_view rounding) {
  const Type from = dtype_of(value);
  if (from == to && !is_loose(value)) return value.reg();
  const bool is_signed = (is_loose(value) ? value.type : from)->is_signed;
  Reg x = value.reg();
  if (from.is(Kind::packed_float) && !is_float(x.repr)) x = decode_byte(e, x, *format_of(from));
  if (to.is(Kind::boolean)) return e.compare(Test::ne, x, zero(x.repr));
  if (to.is(Kind::integer)) {
    if (!is_float(x.repr)) return e.resize(x, to.repr(), is_signed);
    return for_each(e, concat("to_", to), {x},
                    [&](const Regs& in) { return e.float_to_int(in[0], to.repr(), to->is_signed); });
  }
  const Format* format = format_of(to);
  if (format && x.known() && rounding.empty()) {
    const Reg exact = is_float(x.repr) ? x : e.int_to_float(x, Repr::f64, is_signed);
    return nearest(*format, with_element(x.repr, to.repr()), exact.real());
  }
  const Repr repr = to.is(Kind::real) ? to.repr() : Repr::f32;
  x = is_float(x.repr) ? round_float(e, x, repr, rounding) : e.int_to_float(x, repr, is_signed);
  if (to.is(Kind::real)) return x;
  return to.repr() == Repr::f32 ? round_to_tf32(e, x, rounding) : encode_byte(e, x, *format);
}

}  // namespace cupola::compiler::tiles
