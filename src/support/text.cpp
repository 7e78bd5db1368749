#include "support/text.hpp"

#include <charconv>

namespace cupola {
namespace {

template <class T>
void append_digits(std::string& out, T number, int base) {
  char digits[24];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, number, base).ptr);
}

}  // namespace

void append_signed(std::string& out, std::int64_t number) { append_digits(out, number, 10); }

void append_unsigned(std::string& out, std::uint64_t number) { append_digits(out, number, 10); }

std::string hex(std::uint64_t number) {
  std::string out = "0x";
  append_digits(out, number, 16);
  return out;
}

}  // namespace cupola
