#include "python/cuda/numbers.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace cupola::python {
namespace {

/// Holds every 64-bit integer and every double exactly, so a conversion rounds once.
using Wide = long double;

template <class T>
T load(const void* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

template <class T>
void store(void* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

Wide load_real(const char* place, unsigned code, unsigned bits) {
  if (code == kDLBfloat) return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(place)} << 16);
  if (code == kDLFloat || code == kDLComplex) {
    return bits == 16 ? PyFloat_Unpack2(place, 1) : bits == 32 ? load<float>(place) : load<double>(place);
  }
  const std::uint64_t high = load<std::uint64_t>(place) << (64 - bits);
  if (code == kDLInt) return static_cast<std::int64_t>(high) >> (64 - bits);
  return high >> (64 - bits);
}

void store_real(char* place, Wide value, unsigned code, unsigned bits) {
  if (code == kDLBool) {
    store(place, value != 0);
  } else if (code == kDLInt || code == kDLUInt) {
    if (!(value >= -0x1p63L && value < 0x1p64L)) {
      throw std::invalid_argument("a float argument is NaN or too large for the integer that the signature declares");
    }
    store(place,
          value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value));
  } else if (code == kDLBfloat) {
    const auto word = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    store<std::uint16_t>(place, std::isnan(value) ? 0x7fff : (word + 0x7fff + ((word >> 16) & 1)) >> 16);
  } else if (bits == 16) {
    constexpr Wide overflow = 65520;
    PyFloat_Pack2(static_cast<double>(std::abs(value) >= overflow ? value * INFINITY : value), place, 1);
  } else if (bits == 32) {
    store(place, static_cast<float>(value));
  } else {
    store(place, static_cast<double>(value));
  }
}

unsigned part_bits(DLDataType type) { return type.code == kDLComplex ? type.bits / 2 : type.bits; }

}  // namespace

void convert_number(void* place, DLDataType from, DLDataType to) {
  char* const bytes = static_cast<char*>(place);
  const Wide real = load_real(bytes, from.code, part_bits(from));
  const Wide imaginary = from.code == kDLComplex ? load_real(bytes + from.bits / 16, from.code, part_bits(from)) : 0;
  store_real(bytes, real, to.code, part_bits(to));
  if (to.code == kDLComplex) store_real(bytes + to.bits / 16, imaginary, to.code, part_bits(to));
}

}  // namespace cupola::python
