// Arithmetic that the host lacks: small formats, and rounding in a given direction.
#include "cpu/runtime/numeric.hpp"

#include <bit>
#include <cfenv>
#include <cmath>

namespace cupola::cpu {
namespace {

/// A number as the nearest double, and the side on which the rest lies.
struct Exact {
  double value = 0;
  double rest = 0;
};

struct Encoding {
  int exponent_bits;
  int fraction_bits;
  int padding = 0;  ///< Zero bits below the fraction.
  bool has_infinity = true;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  Word sign() const { return Word{1} << (exponent_bits + fraction_bits); }
  Word nan() const { return sign() - 1; }
  /// The first code that is not a finite number.
  Word overflow() const { return has_infinity ? sign() - (Word{1} << fraction_bits) : nan(); }
};

Encoding encoding_of(Format format) {
  static constexpr Encoding encodings[] = {{5, 10}, {8, 7}, {8, 10, 13}, {8, 23}, {11, 52}, {4, 3, 0, false}, {5, 2}};
  return encodings[static_cast<int>(format)];
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<Word>(exponent + 1023) << 52); }

Exact decode(Format format, Word bits) {
  if (format != Format::s64 && format != Format::u64) return {decode_float(format, bits)};
  const double high = format == Format::s64 ? static_cast<double>(static_cast<std::int64_t>(bits) >> 32)
                                            : static_cast<double>(bits >> 32);
  const auto low = static_cast<double>(bits & 0xffff'ffff);
  const double value = high * 0x1p32 + low;
  return {value, low - (value - high * 0x1p32)};
}

Word encode(Exact exact, const Recipe& recipe) {
  const Encoding encoding = encoding_of(recipe.to);
  const bool negative = std::signbit(exact.value);
  const auto finish = [&](Word size) { return ((negative ? encoding.sign() : 0) | size) << encoding.padding; };
  if (std::isnan(exact.value)) {  // Only a NaN of f64 keeps its sign and what fits of its payload.
    if (recipe.from != Format::f64) return encoding.nan() << encoding.padding;
    const Word payload = (std::bit_cast<Word>(exact.value) << 12 | Word{1} << 63) >> (64 - encoding.fraction_bits);
    return finish(encoding.overflow() | payload);
  }
  if (std::isinf(exact.value)) return finish(encoding.overflow() - recipe.finite);
  if (exact.value == 0) return finish(0);

  // The significand gains two bits, and is nudged towards the rest.
  const Word bits = std::bit_cast<Word>(std::fabs(exact.value));
  int exponent = std::max(static_cast<int>(bits >> 52), 1) - 1023;
  Word significand = (bits - (static_cast<Word>(exponent + 1022) << 52)) << 2;
  if (exact.rest != 0) significand += (exact.rest < 0) == negative ? 1 : -1;
  if (exact.rest != 0 && significand < Word{1} << 54) significand = significand << 1 | 1, --exponent;

  const int biased = std::max(exponent + encoding.bias(), 1);
  const int dropped = std::min(54 - encoding.fraction_bits + biased - (exponent + encoding.bias()), 63);
  const Word kept = significand >> dropped;
  const Word lost = significand - (kept << dropped);
  const Word half = Word{1} << (dropped - 1);
  const bool outwards = recipe.rounding == (negative ? Rounding::down : Rounding::up);
  const bool to_nearest = recipe.rounding == Rounding::nearest;
  const bool up = to_nearest ? lost > half || (lost == half && kept % 2 != 0) : outwards && lost != 0;
  const Word size = (static_cast<Word>(biased - 1) << encoding.fraction_bits) + kept + up;
  return finish(std::min(size, encoding.overflow() - ((to_nearest || outwards) && recipe.finite == 0 ? 0 : 1)));
}

/// Knuth's error-free sum.
Exact sum(double a, double b) {
  const double value = a + b;
  const double part = value - a;
  return {value, (a - (value - part)) + (b - part)};
}

/// The volatile accesses keep the operation between the changes of mode.
Word apply_to_doubles(const Recipe& recipe, Word a, Word b, Word c) {
  static constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const volatile double x = std::bit_cast<double>(a);
  const volatile double y = std::bit_cast<double>(b);
  const Operation op = recipe.operation;
  std::fesetround(modes[static_cast<int>(recipe.rounding)]);
  const volatile double result = op == Operation::add        ? x + y
                                 : op == Operation::multiply ? x * y
                                 : op == Operation::fma      ? std::fma(x, y, std::bit_cast<double>(c))
                                 : op == Operation::divide   ? x / y
                                                             : std::sqrt(x);
  std::fesetround(FE_TONEAREST);
  return std::bit_cast<Word>(double{result});
}

}  // namespace

double decode_float(Format format, Word bits) {
  if (format == Format::f64) return std::bit_cast<double>(bits);
  if (format == Format::f32 || format == Format::tf32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const Encoding encoding = encoding_of(format);
  const Word size = bits & encoding.nan();
  const int exponent = std::max(static_cast<int>(size >> encoding.fraction_bits), 1);
  const Word significand = size - (static_cast<Word>(exponent - 1) << encoding.fraction_bits);
  double value = static_cast<double>(significand) * power_of_two(exponent - encoding.bias() - encoding.fraction_bits);
  if (size >= encoding.overflow()) value = size == encoding.overflow() && encoding.has_infinity ? INFINITY : NAN;
  return (bits & encoding.sign()) != 0 ? -value : value;
}

Word encode_float(Format format, double value) {
  if (format == Format::f32 && !std::isnan(value)) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return encode({value}, {.to = format});
}

Word abi::compute(Word packed, Word a, Word b, Word c) {
  const auto recipe = std::bit_cast<Recipe>(packed);
  if (recipe.operation == Operation::convert) return encode(decode(recipe.from, a), recipe);
  if (recipe.from == Format::f64) return apply_to_doubles(recipe, a, b, c);
  const double product = decode_float(recipe.from, a) * decode_float(recipe.from, b);  // It is exact.
  return encode(recipe.operation == Operation::fma ? sum(product, decode_float(recipe.from, c)) : Exact{product},
                recipe);
}

Word abi::find_nth_bit(Word mask, Word base, Word offset) {
  constexpr Word absent = 0xffff'ffff;
  const std::int64_t wanted = static_cast<std::int32_t>(offset);
  if (wanted == 0) return base < 32 && (mask >> base & 1) != 0 ? base : absent;
  std::int64_t left = std::abs(wanted);
  for (Word position = base; position < 32; position += wanted > 0 ? 1 : -1) {
    if ((mask >> position & 1) != 0 && --left == 0) return position;
  }
  return absent;
}

}  // namespace cupola::cpu
