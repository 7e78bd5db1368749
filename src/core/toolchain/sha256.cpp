#include "core/toolchain/sha256.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace cupola {
namespace {

using Word = std::uint32_t;

/// The first 32 bits of the fractions of the square and cube roots of the first primes.
struct Constants {
  Constants() {
    const auto fraction = [](double root) { return static_cast<Word>(std::ldexp(root - std::floor(root), 32)); };
    for (unsigned found = 0, number = 2; found < rounds.size(); ++number) {
      unsigned divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor != number) continue;
      if (found < start.size()) start[found] = fraction(std::sqrt(number));
      rounds[found++] = fraction(std::cbrt(number));
    }
  }
  std::array<Word, 8> start{};
  std::array<Word, 64> rounds{};
};

void absorb(std::array<Word, 8>& state, const char* block, const Constants& constants) {
  using std::rotr;
  Word words[64] = {};
  for (int i = 0; i < 64; ++i) words[i / 4] = words[i / 4] << 8 | static_cast<unsigned char>(block[i]);
  for (int i = 16; i < 64; ++i) {
    const Word far = words[i - 15];
    const Word near = words[i - 2];
    words[i] = words[i - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ far >> 3) + words[i - 7] +
               (rotr(near, 17) ^ rotr(near, 19) ^ near >> 10);
  }
  std::array<Word, 8> working = state;
  for (int i = 0; i < 64; ++i) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const Word first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants.rounds[i] + words[i];
    const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {first + second, a, b, c, d + first, e, f, g};
  }
  for (int i = 0; i < 8; ++i) state[i] += working[i];
}

}  // namespace

std::string sha256(std::string message) {
  static const Constants constants;
  const std::uint64_t bits = 8 * message.size();
  message += '\x80';
  message.resize((message.size() + 8 + 63) / 64 * 64 - 8);
  for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(bits >> shift);

  std::array<Word, 8> state = constants.start;
  for (std::size_t at = 0; at < message.size(); at += 64) absorb(state, message.data() + at, constants);
  std::string digits;
  for (const Word word : state) {
    for (int shift = 28; shift >= 0; shift -= 4) digits += "0123456789abcdef"[word >> shift & 15];
  }
  return digits;
}

}  // namespace cupola
