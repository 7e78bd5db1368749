// The formats of floats, for the runtime's own use.
#pragma once

#include "cpu/runtime/abi.hpp"

namespace cupola::cpu {

double decode_float(Format format, Word bits);
/// Rounds to the nearest f16, bf16 or f32. Every NaN becomes the GPU's.
Word encode_float(Format format, double value);

}  // namespace cupola::cpu
