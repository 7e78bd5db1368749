// Building blocks for arithmetic instructions. Values are the bits of one lane unless said otherwise.
#pragma once

#include "cpu/translate/emitter.hpp"

namespace cupola::cpu::translate {

/// Applies `lane`, which takes an array of at most three values, to each lane of a packed or plain type.
template <class Lane>
Value lanewise(Emitter& e, Type type, std::span<const Value> inputs, Lane lane) {
  Value results[2];
  for (unsigned i = 0; i < type.lanes; ++i) {
    Value parts[3];
    for (std::size_t k = 0; k < inputs.size(); ++k) parts[k] = e.extract(inputs[k], i * type.width, type.width);
    results[i] = lane(parts);
  }
  return e.pack(std::span(results, type.lanes));
}

template <class Lane>
Value lanewise(Emitter& e, Type type, std::initializer_list<Value> inputs, Lane lane) {
  return lanewise(e, type, std::span(inputs), lane);
}

/// Clamps an integer to a range of `bits` bits.
Value clamp_integer(Emitter& e, Value value, bool from_signed, unsigned bits, bool to_signed);

Format format_of(Type type);
Word sign_bit(Type type);
Word one(Type type);

/// `.rn` and its kin, if present.
std::optional<Rounding> take_rounding(Emitter& e);

/// The exact value, as a float or a double.
Value to_real(Emitter& e, Type type, Value bits);
/// Rounds a float to the nearest f16 or bf16; for the wider types, takes a number of that type.
Value from_real(Emitter& e, Type type, Value number);
Value compute(Emitter& e, Recipe recipe, unsigned result_bits, Value a, Value b = word(0), Value c = word(0));

/// A subnormal becomes a zero of its sign.
Value flush(Emitter& e, Type type, Value bits);
/// Clamps to [0, 1]; NaN becomes 0.
Value saturate(Emitter& e, Type type, Value bits);
/// What is negative becomes 0.
Value rectify(Emitter& e, Type type, Value bits);

/// The sum of an atomic. In global memory, f32 has no subnormals, and a NaN of f64 passes through unchanged.
Value float_sum(Emitter& e, Type type, Value a, Value b, bool in_global_memory);
/// The minimum or maximum that ignores NaN.
Value float_extremum(Emitter& e, Type type, bool is_max, Value a, Value b);

}  // namespace cupola::cpu::translate
